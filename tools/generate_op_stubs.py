"""Write ir/ops.pyi from the schemas that `ir.ops` is made of: generate_op_stubs.py [OUT]."""

import sys
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path

from onnx import AttributeProto

from graphferry.custom_ops.catalog import OUR_OPS
from graphferry.ir.building import everyday, op_functions
from graphferry.ir.onnx.schemas import DTYPE_ATTRIBUTES, Schema

HEADER = """\
# Written by tools/generate_op_stubs.py.
# Outside a program, and given only arrays, these functions return arrays instead of variables.
from collections.abc import Sequence
from typing import Any, TypeAlias, overload

from numpy.typing import ArrayLike, DTypeLike

{imports}
from graphferry.ir.variable import Axes, Variable

_Operand: TypeAlias = Variable | ArrayLike | Sequence[_Operand | None]
_Variables: TypeAlias = tuple[Variable, ...]
"""
ATTRIBUTE_TYPES = {
    AttributeProto.INT: "int",
    AttributeProto.FLOAT: "float",
    AttributeProto.STRING: "str",
    AttributeProto.INTS: "Sequence[int]",
    AttributeProto.FLOATS: "Sequence[float]",
    AttributeProto.STRINGS: "Sequence[str]",
    AttributeProto.TENSOR: "ArrayLike",
}


def parameters(schema: Schema) -> list[str]:
    inputs, attributes = [], []
    for p in op_functions.signature_of(schema).parameters.values():
        optional = " | None = None" if p.default is None else ""
        if p.kind is Parameter.KEYWORD_ONLY:
            kind = ATTRIBUTE_TYPES.get(schema.attribute_types[p.name], "Any")
            attributes.append(
                f"{p.name}: {'DTypeLike | int' if p.name in DTYPE_ATTRIBUTES else kind}{optional}"
            )
        elif p.kind is Parameter.VAR_POSITIONAL:
            inputs.append(f"*{p.name}: _Operand | Sequence[_Operand]")
        else:
            inputs.append(f"{p.name}: _Operand{optional}")
    star = [] if inputs and inputs[-1].startswith("*") else ["*"]
    return [*inputs, *star, *attributes, "name: str | None = None"]


def onnx_stubs(schema: Schema) -> Iterator[str]:
    start = f"def {op_functions.python_name(schema.name)}({', '.join(parameters(schema))}"
    if op_functions.usual_output_count(schema) != 1:
        yield f"{start}, outputs: int | None = None) -> _Variables: ..."
    elif schema.name in everyday.REDUCTIONS:
        keywords = "axis: Axes = ..., dtype: DTypeLike | None = ..., keepdims: bool = ..."
        yield f"{start}, {keywords}) -> Variable: ..."
    elif schema.native.max_output == 1:
        yield f"{start}) -> Variable: ..."
    else:
        yield f"@overload\n{start}) -> Variable: ...\n@overload\n{start}, outputs: int) -> _Variables: ..."


def custom_stubs() -> Iterator[str]:
    for op in OUR_OPS.values():
        inputs = [f"{name}: _Operand" for name in op.inputs]
        attributes = [
            f"{name}: {op.attribute_type(name)} = {value!r}" for name, value in op.attributes.items()
        ]
        result = "Variable" if len(op.outputs) == 1 else "_Variables"
        arguments = ", ".join([*inputs, "*", *attributes, "name: str | None = None"])
        yield f"def {op_functions.python_name(op.name)}({arguments}) -> {result}: ..."


def stubs() -> str:
    written = op_functions.FROM_NUMPY | op_functions.WITH_GRAPHS
    imports = "\n".join(f"from {f.__module__} import {name} as {name}" for name, f in written.items())
    lines = [HEADER.format(imports=imports)]
    lines += [line for schema in op_functions.plain_schemas() for line in onnx_stubs(schema)]
    lines += [*custom_stubs(), "", *(f"{alias} = {name}" for alias, name in op_functions.ALIASES.items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    out = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "ir" / "ops.pyi"
    out.write_text(stubs())
