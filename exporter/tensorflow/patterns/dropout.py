"""Dropout that is told to keep everything, which is how TensorFlow's graphs switch it off."""

from __future__ import annotations

from dataclasses import replace

from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.ir.operator import Operator

_ADD = ("Add", "AddV2")


def mask_by_keep_prob(match: Matcher, floor: Operator) -> Operator | None:
    """TensorFlow 1's mask is not random when it keeps every element.

    Before:  Floor(keep_prob + RandomUniform(shape))
    After:   ones of that shape

    `keep_prob` must be a constant 1 of rank 0. The draw may be multiplied by 1 and added to 0 on the way,
    which is how `tf.random.uniform` gives it its range.
    """
    drawn = match.operand_beside(1, floor.inputs[0], *_ADD)
    uniform = _uniform(match, drawn) if drawn else None
    return _ones(floor, uniform, attribute(uniform, "dtype")) if uniform else None


def mask_by_rate(match: Matcher, comparison: Operator) -> Operator | None:
    """TensorFlow 2's mask is not random when it drops no element.

    Before:  RandomUniform(shape) >= rate
    After:   True in that shape

    `rate` must be a constant 0 of rank 0. The draw may be multiplied by 1 and added to 0 on the way.
    """
    drawn, rate = comparison.inputs
    uniform = _uniform(match, drawn)
    return _ones(comparison, uniform, "bool") if uniform and match.is_scalar(rate, 0) else None


def _uniform(match: Matcher, name: str) -> Operator | None:
    """Return the RandomUniform whose draw a variable holds, unchanged."""
    while operand := match.operand_beside(0, name, *_ADD) or match.operand_beside(1, name, "Mul"):
        name = operand
    return match.made_by(name, "RandomUniform")


def _ones(mask: Operator, uniform: Operator, dtype: str) -> Operator:
    return replace(mask, type="full_mask", inputs=uniform.inputs, attributes={"dtype": dtype})


@tf.rule("full_mask")
def _full_mask(op: Emitter, shape: Ints, *, dtype: str) -> Value:
    return op.Expand(op.constant(1, dtype), shape)
