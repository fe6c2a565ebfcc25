"""One function for each ONNX operator and each custom op, made from their schemas.

Inputs are positional and attributes are keywords. `name=` names the output, and `outputs=N` asks
for optional outputs too. Given only arrays, outside any program, a function runs at once.
"""

from graphferry.ir.building.op_functions import all_functions as _all_functions

globals().update(_functions := _all_functions())
__all__ = sorted(_functions)
