"""Import onnx-ir without SymPy, which is a fifth of the CPU time of a typical export.

onnx-ir needs SymPy only for arithmetic on named sizes, which we never ask of it. This is for our commands
alone, since it changes what an import means for a moment.
"""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

_LISTED_AT_IMPORT = ("Max", "Min", "Mod", "floor", "sqrt")  # onnx-ir puts these functions into a table


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # The import system asks for these.
            raise AttributeError(name)
        return getattr(_real_sympy(), name)


def import_onnx_ir() -> None:
    if "sympy" in sys.modules:
        return
    stand_in = sys.modules["sympy"] = _StandIn("sympy")
    for name in _LISTED_AT_IMPORT:
        setattr(stand_in, name, functools.partial(_call, name))
    try:
        importlib.import_module("onnx_ir")
    finally:
        _withdraw_stand_in()


def _call(name: str, *arguments: Any) -> Any:
    return getattr(_real_sympy(), name)(*arguments)


def _real_sympy() -> ModuleType:
    _withdraw_stand_in()
    return importlib.import_module("sympy")


def _withdraw_stand_in() -> None:
    if isinstance(sys.modules.get("sympy"), _StandIn):
        del sys.modules["sympy"]
