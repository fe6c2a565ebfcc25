"""One function for each ONNX operator and each custom op, made from their schemas.

Inputs are positional and attributes are keywords. `name=` names the output, and `outputs=N` asks
for optional outputs too. Given only arrays, outside any program, a function runs at once.
"""

from graphferry.errors import suggest as _suggest
from graphferry.ir.building import op_functions as _op_functions

_functions = _op_functions.onnx_functions()


def __getattr__(name: str) -> object:
    """Look each name up afresh, since a plugin may register an op after this module is imported."""
    if name == "__all__":
        return __dir__()
    if name not in _op_functions.ALIASES and (op := _op_functions.custom_ops().get(name)):
        return _op_functions.custom_function(op)
    if name in _functions:
        return _functions[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}.{_suggest(name, __dir__())}")


def __dir__() -> list[str]:
    return sorted({*_functions, *_op_functions.custom_ops()})
