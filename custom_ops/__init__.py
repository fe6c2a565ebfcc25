"""Operators that ONNX lacks, as a library for onnxruntime. `catalog` describes them.

The server imports this module, so it must not import onnx, onnx_ir or onnxruntime.
"""

import ctypes
import os
import sys
from collections.abc import Iterable
from importlib import import_module, resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphferry.errors import GraphferryError

if TYPE_CHECKING:
    from graphferry.custom_ops.body import Body, BodyValue
    from graphferry.custom_ops.catalog import register
    from graphferry.custom_ops.declaration import CustomOp

__all__ = [
    "Body",
    "BodyValue",
    "CustomOp",
    "describe_library",
    "has_library",
    "include_dir",
    "library_path",
    "register",
]

_LAZY = {"Body": "body", "BodyValue": "body", "CustomOp": "declaration", "register": "catalog"}
_FILE_NAME = "libgraphferry_ops" + (".dll" if sys.platform == "win32" else ".so")


def has_library() -> bool:
    """Return whether the package was installed with its native library."""
    return library_file().is_file()


def library_path() -> Path:
    """Return the file to pass to `SessionOptions.register_custom_ops_library`.

    In this process, the library then also has the kernels that are written in Python.
    """
    from graphferry.custom_ops.python_bridge import offer_kernels  # which imports this module

    if not has_library():
        raise GraphferryError(
            "graphferry was installed without its custom-op library, because the library could not be built. "
            "Install a C++17 compiler and reinstall graphferry (pip's -v shows the build's errors), or leave "
            "the library out: exported models then run the standard-ONNX bodies of their custom ops."
        )
    offer_kernels()
    return library_file()


def with_our_library(others: Iterable[str | os.PathLike[str]] = ()) -> list[Path]:
    """Return the kernel libraries to load: ours, if it is installed, and the user's."""
    ours = [library_path()] if has_library() else []
    # A bare name would be looked up on the system's path.
    return ours + [Path(other).absolute() for other in others]


def describe_library() -> str:
    """Return one line that says which devices the library was built for, and by which compilers."""
    if not has_library():
        return "not installed"
    describe_build = ctypes.CDLL(str(library_path())).gf_describe_build
    describe_build.restype = ctypes.c_char_p
    return str(describe_build(), "utf-8")


def include_dir() -> Path:
    """Return the folder of the C++ headers that a library of one's own ops is built with."""
    return Path(__file__).with_name("include")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def library_file() -> Path:
    """Return where the library is, if it is installed."""
    # In an editable install the library is not beside this file.
    return Path(str(resources.files(__name__) / _FILE_NAME))
