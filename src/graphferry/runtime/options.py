"""How a model is opened. This module imports nothing large, so the command line's help can use it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True, kw_only=True)
class Options:
    device: Device = "cpu"  # "auto" is CUDA where that works
    threads: int | None = None  # for one run; by default, onnxruntime chooses
    libraries: Sequence[Path] = ()  # of custom kernels
    # Our exports have no repeated nodes, and onnxruntime's search for them is quadratic on deep graphs.
    merge_repeated_nodes: bool = False
    optimize: bool = True  # whether onnxruntime's optimizer runs at all
    passes_off: Collection[str] = ()  # of that optimizer
    is_guarded: bool = False  # the model has been searched for the optimizer's faults, so `Runner` need not
