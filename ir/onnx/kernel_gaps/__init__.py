"""Other ways to compute what onnxruntime's CPU provider has no kernel for, or gets wrong.

They are written against any `Several`, so that an exported graph and a direct call agree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphferry.ir.onnx.kernel_gaps import float64, integers, movement, windows
from graphferry.ir.onnx.kernel_gaps.terms import Op, Several, Term, type_of
from graphferry.ir.onnx.kernel_gaps.widening import wider_dtype
from graphferry.ir.onnx.schemas import Schema

_REWRITES = float64.REWRITES | integers.REWRITES | movement.REWRITES | windows.REWRITES
_DATA_POSITION = {"Where": 1, "OneHot": 2}  # the input whose dtype picks the kernel, if not the first


def work_around(
    several: Several, schema: Schema, count: int, inputs: Sequence[Any], attributes: Mapping[str, Any]
) -> list[Any] | None:
    """Return the operator's results, computed another way, or None if its own kernel will do."""
    name, position = schema.name, _DATA_POSITION.get(schema.name, 0)
    if position >= len(inputs) or inputs[position] is None or isinstance(inputs[position], list):
        return None
    if name == "ReduceMean" and _is_another_power_than_a_square(inputs[0]):
        # onnxruntime takes any power before a mean for the square of a layer norm.
        return several("Neg", 1, *several(name, 1, *several("Neg", 1, inputs[0]), *inputs[1:], **attributes))
    dtype = type_of(inputs[position]).dtype
    if dtype is None or (dtype == "float32" and name not in ("MatMul", "Pad")):
        return None
    constraint = schema.input_constraint(position)
    data = [i for i, x in enumerate(inputs) if x is not None and schema.input_constraint(i) == constraint]
    if any(type_of(inputs[i]).dtype != dtype for i in data):
        return None  # for inference to refuse
    op = Op(several)
    terms: list[Any] = [None if x is None else Term(op, x) for x in inputs]
    if name == "MatMul" and any(len(type_of(x).shape or ()) == 1 for x in inputs):
        return [_product_with_vector(op, *terms).value]
    if (
        name == "Pad"
        and len(inputs) == 4
        and type_of(inputs[0]).shape is not None
        and type_of(inputs[1]).constant is not None
    ):
        return [movement.pad_every_axis(op, *terms, **attributes).value]
    rewrite = _REWRITES.get((name, dtype.name))
    if rewrite and (rewritten := rewrite(op, *terms, **attributes)) is not None:
        return [y.value for y in (rewritten if isinstance(rewritten, list) else [rewritten])]
    if wider := wider_dtype(name, dtype.name, attributes):
        wide = [
            x.to(wider) if x is not None and (i in data or name == "Pow") else x for i, x in enumerate(terms)
        ]
        results = enumerate(op.several(name, count, *wide, **attributes))
        return [(y.to(dtype) if schema.output_constraint(i) == constraint else y).value for i, y in results]
    return None


def _is_another_power_than_a_square(x: Any) -> bool:
    origin = getattr(x, "origin", None)  # Only the values of an exported graph have one.
    if origin is None or origin.op_type != "Pow" or type_of(x).dtype not in ("float16", "float32", "float64"):
        return False
    exponent = type_of(origin.inputs[1]).constant
    return exponent is None or not (exponent == 2).all()


def _product_with_vector(op: Op, a: Term, b: Term) -> Term:
    """onnxruntime fuses a Transpose into a MatMul, then ignores it if the other side is a vector."""
    if len(type_of(b.value).shape or ()) == 1:
        return op.Squeeze(a @ op.Unsqueeze(b, [1]), [-1])
    return op.Squeeze(op.Unsqueeze(a, [0]) @ b, [-2])
