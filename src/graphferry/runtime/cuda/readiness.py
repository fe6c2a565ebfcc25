"""What stands in the way of CUDA on this machine."""

import contextlib
import functools
import io

import onnxruntime as ort

from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import Options, has_nvidia_driver


def require_cuda(options: Options) -> None:
    if not has_nvidia_driver():
        raise RuntimeFailure("CUDA is not available: there is no NVIDIA driver")
    _load_cuda_libraries()


@functools.cache
def _load_cuda_libraries() -> None:
    """Load the CUDA libraries that pip installed, which are not on the loader's path."""
    with contextlib.redirect_stdout(io.StringIO()):  # it prints a line for each that is missing
        ort.preload_dlls()
