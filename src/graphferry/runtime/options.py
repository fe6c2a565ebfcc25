"""How a model is opened. This module imports nothing large, so the command line's help can use it."""

import ctypes
import functools
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "cuda"]
Search = Literal["HEURISTIC", "EXHAUSTIVE"]
EVERY_PASS = "all"  # among `passes_off`, turns the whole optimizer off


@dataclass(frozen=True, kw_only=True)
class CudaOptions:
    card: int = 0
    memory_bytes: int | None = None  # for all of this process's models on the card
    # The numbers of rows that batches are padded to, in rising order. Empty if rows are no batch.
    batch_sizes: tuple[int, ...] = ()
    convolution_search: Search | None = None  # None is the first, until `cuda/convolutions.py` has timed both
    captures_graphs: bool | None = None  # None is wherever that is safe, and shapes repeat
    subject: str | None = None  # what the log calls the model, in place of its file


@dataclass(frozen=True, kw_only=True)
class Options:
    device: Device = "cpu"  # "auto" is CUDA where that works
    cuda: CudaOptions = CudaOptions()
    threads: int | None = None  # for one run; by default, onnxruntime chooses
    spins: bool = False  # whether those threads spin between operators: a run ends sooner, for more CPU
    has_arena: bool = True  # which keeps for the model as much memory as its largest run has needed
    # Whether external data is read where it lies, so that all who open it share one copy. Otherwise the
    # weights of products and convolutions are copied into a faster layout.
    shares_weights: bool = False
    libraries: Sequence[Path] = ()  # of custom kernels
    # Our exports have no repeated nodes, and onnxruntime's search for them is quadratic on deep graphs.
    merge_repeated_nodes: bool = False
    passes_off: Collection[str] = ()  # of onnxruntime's optimizer, by name
    unsigns_weights: bool = False  # which `Runner` decides, as `optimizer/saturation.py` explains
    is_guarded: bool = False  # `passes_off` already has all that this model needs, so `Runner` looks for none


@functools.cache
def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
