"""The random functions of `ir.ops`. They draw from a counter in training, and are ONNX's own in inference."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import randomness
from graphferry.ir.building import builder, control_flow, scopes
from graphferry.ir.building.builder import single
from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.operator import CORE, ONNX, Operator, OperatorMeta
from graphferry.ir.types import DType, Type, as_dtype
from graphferry.ir.variable import Variable


def apply(
    op_type: str, operands: Sequence[Any], attributes: Mapping[str, Any], *, count: int, name: str | None
) -> list[Variable]:
    if op_type == "Dropout" and operands[2] is None:  # With no `training_mode`, it draws nothing.
        return builder.apply(op_type, operands, attributes, count=count, name=name)
    with builder.program_of(operands) as program:
        schema = schema_of(op_type)
        typed = schema.typed_attributes(attributes)
        dtypes = [x.dtype if isinstance(x, Variable) else None for x in operands]
        given = schema.with_arrays(operands, dtypes)
        known = [x if x is None else x.type if isinstance(x, Variable) else Type.of(x) for x in given]
        types = infer(op_type, known, typed, count)
        inputs: list[Any] = [builder.constant(x) if isinstance(x, np.ndarray) else x for x in given]
        draws = randomness.counter(typed.get("seed"))
        if op_type == "Dropout":
            with randomness.own_names():
                forms = _dropout(draws, *inputs)
        else:
            dtype = np.dtype(types[0].dtype)
            with randomness.own_names():
                drawn = single("Cast", _drawn(op_type, draws, inputs, typed, dtype), to=dtype)
            names = tuple(x.name for x in inputs)
            settings = {**typed, "seed": _seed_in_inference(typed.get("seed"))}
            note = OperatorMeta(note="is random, so answers differ from call to call")
            forms = [(drawn, Operator(ONNX, op_type, names, (), settings, meta=note))]

        outputs = []
        for (value, inference), result in zip(forms, types, strict=False):
            meta = OperatorMeta(inference=inference)
            if op_type in scopes.current().gradients and op_type != "Dropout":
                meta["gradient"] = scopes.current().gradients[op_type]
            wanted = builder.snake_case(op_type) if name is None else name
            outputs += builder.emit(program, CORE, "copy", [value], [result], name=wanted, meta=meta)
        return outputs


def _seed_in_inference(own: float | None) -> float:
    """In onnxruntime, two operators with one seed draw the same numbers: calls of a shared layer must not."""
    program, sharing = scopes.default_program(), scopes.current().sharing
    if own is not None and not (sharing and sharing.has_weights):
        return own
    origin = f"{program.seed if own is None else own} {program.version}"
    return float(zlib.crc32(origin.encode()) >> 8)  # a float32 holds 24 bits


def _drawn(
    op_type: str, draws: Variable, inputs: Sequence[Variable], attributes: Mapping[str, Any], dtype: DType
) -> Variable:
    if op_type == "Multinomial":
        return _classes(draws, inputs[0], attributes.get("sample_size", 1))
    shape = single("Shape", inputs[0]) if inputs else builder.constant(attributes["shape"], "int64")
    if op_type == "Bernoulli":
        precision = _precision(inputs[0].dtype)
        return randomness.uniform(draws, shape, precision) < single("Cast", inputs[0], to=precision)
    u = randomness.uniform(draws, shape, _precision(dtype))
    if op_type.startswith("RandomUniform"):
        low, high = float(attributes.get("low", 0)), float(attributes.get("high", 1))
        return u * (high - low) + low
    angle = randomness.uniform(draws, shape, u.dtype) * (2 * math.pi)
    normal = single("Sqrt", single("Log", 1 - u) * -2) * single("Cos", angle)  # Box and Muller's
    return normal * float(attributes.get("scale", 1)) + float(attributes.get("mean", 0))


def _precision(dtype: DType) -> DType:
    return dtype if dtype == "float64" else as_dtype("float32")


def _classes(draws: Variable, logits: Variable, count: int) -> Variable:
    """Bisect each row's cumulative probabilities."""
    cumulative = single("CumSum", single("Softmax", single("Cast", logits, to="float64")), 1)
    sizes = single("Shape", logits)
    shape = single("Concat", sizes[:1], [count], axis=0)
    targets = randomness.uniform(draws, shape, cumulative.dtype) * cumulative[:, -1:]

    def halve(first: Variable, remaining: Variable) -> list[Variable]:
        half = remaining / 2
        is_beyond = single("GatherElements", cumulative, first + half - 1, axis=1) <= targets
        return [single("Where", is_beyond, first + half, first), remaining - half]

    start = [single("Expand", builder.constant(0), shape), sizes[1]]
    classes: Variable = control_flow.while_loop(lambda _, remaining: remaining > 1, halve, start)[0]
    return classes


def _dropout(
    draws: Variable, x: Variable, ratio: Variable | None, is_training: Variable
) -> list[tuple[Variable, Operator]]:
    """Return the result and the mask, each with its form in inference."""
    ratio = builder.constant(0.5) if ratio is None else ratio
    if (known := ratio.type.constant) is not None and not ((known >= 0) & (known < 1)).all():
        raise GraphferryError(f"a dropout ratio is at least 0 and less than 1, not {known}")
    rate = single("Cast", ratio, to="float32") * single("Cast", is_training, to="float32")
    shape = single("Shape", x)
    mask = randomness.uniform(draws, shape) >= rate
    y = x * single("Cast", single("Cast", mask, to="float32") / (1 - rate), to=x.dtype)
    all_kept = single("Expand", builder.constant(True), shape)
    return [(y, builder.copy_of(x)), (mask, builder.copy_of(all_kept))]
