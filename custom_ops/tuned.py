"""The private ops of `src/tuned`, which replace nodes of a model as it is loaded for a CPU."""

import ctypes

from graphferry.custom_ops import has_library, library_file

DOMAIN = "graphferry.tuned"
INSTRUCTION_SETS = {8: "AVX2", 16: "AVX-512"}  # by the floats in a vector: each op's attribute `block`


def usable_blocks() -> list[int]:
    """Return the blocks for which the library has kernels on this processor, the narrowest first."""
    if not has_library():
        return []
    has_kernels = ctypes.CDLL(str(library_file())).gf_has_tuned_kernels
    has_kernels.restype = ctypes.c_bool
    return [block for block in INSTRUCTION_SETS if has_kernels(block)]
