"""One kernel for the dozen nodes of a product of `--precision int8`, with its bias and activation."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.activations import Activation, activation_after
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import FUSED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher

_BLOCK = 8  # The kernel is for AVX2 alone.
_WIDTH = 16  # of a panel
_GROUP = 4  # terms that lie side by side
_LARGEST_PAIR = 128  # of two neighbouring weights, whose products are added in 16 bits
_PRODUCT = FUSED + "MatMulIntegerToFloat"
_GELUS_WITH_BIAS = {FUSED + "BiasGelu": "Gelu", FUSED + "FastGelu": "TanhGelu"}


class _Rows(NamedTuple):
    x: Value
    peaks: Value


@matcher(_PRODUCT, given=["QuantizeLinear"])
def integer_linear(edit: Editor, product: Node) -> None:
    weights = product.input(1)
    matrix = weights.array
    if edit.block != _BLOCK or matrix is None or matrix.dtype != np.int8 or matrix.ndim != 2:
        return
    if (
        not matrix.size
        or np.abs(matrix[:-1:2].astype(np.int16) + matrix[1::2]).max(initial=0) > _LARGEST_PAIR
    ):
        return
    # All products with these weights go at once, so that they share one copy.
    panels = functools.cache(lambda: edit.constant(as_panels(matrix), np.int8))
    for twin in weights.read_by(_PRODUCT):
        if twin.input(1) is weights:
            _replace(edit, twin, matrix, panels)


def as_panels(matrix: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(matrix, [(0, -len(matrix) % _GROUP), (0, -matrix.shape[1] % _WIDTH)])
    return np.ascontiguousarray(
        padded.reshape(len(padded) // _GROUP, _GROUP, -1, _WIDTH).transpose(2, 0, 3, 1)
    )


def _replace(edit: Editor, product: Node, matrix: NDArray[Any], panels: Callable[[], Value]) -> None:
    levels, _, step, steps, zero, weights_zero, own_bias = map(product.input, range(7))
    columns, factors = matrix.shape[1], steps.array
    if factors is None or factors.shape != (columns,) or step.scalar is None or own_bias.name:
        return
    if (
        zero.dtype != "uint8"
        or zero.scalar in (None, 0, 255)
        or (weights_zero.name and weights_zero.scalar != 0)
    ):
        return
    found = _scaled_rows(levels, zero.scalar)
    scaling = product.output.read_only_by("Mul")
    if not found or not scaling or scaling.other_input(product.output) is not found.peaks:
        return
    bias, activation, result = _bias_and_activation(scaling.output, columns)
    offsets = -zero.scalar * matrix.sum(axis=0, dtype=np.int32)
    rows = (np.pad(row, (0, -columns % _WIDTH)) for row in (offsets, factors * np.float32(step.scalar), bias))
    inputs = [found.x, panels(), *(edit.constant(row, row.dtype) for row in rows)]
    attributes = {"block": _BLOCK, "columns": columns, "zero": zero.scalar}
    edit.replace(result, edit.add(TUNED + "IntegerLinear", inputs, **attributes, **activation))


def _scaled_rows(levels: Value, zero: int) -> _Rows | None:
    """Return x and its rows' peaks, if the levels are QuantizeLinear(x * Reciprocal(peaks))."""
    rounding = levels.made_by("QuantizeLinear")
    if (
        not rounding
        or not _is_scalar(rounding.input(1), 1 / (255 - zero))
        or rounding.input(2).scalar != zero
    ):
        return None
    division = rounding.input(0).made_by("Mul")
    inverse = division and division.input(1).made_by("Reciprocal")
    if not division or not inverse:
        return None
    x, peaks = division.input(0), inverse.input(0)
    return _Rows(x, peaks) if _are_peaks(peaks, x, zero) else None


def _are_peaks(peaks: Value, x: Value, zero: int) -> bool:
    largest = peaks.made_by("Max")
    if not largest or len(largest.inputs) != 4:
        return False
    highest, below, mean, least = largest.inputs
    stretch = below.made_by("Mul")
    return (
        stretch is not None
        and _is_scalar(stretch.input(1), -(255 - zero) / zero)
        and _is_scalar(least, float(np.finfo(np.float32).tiny))
        and _is_of_each_row(highest, "ReduceMax", x)
        and _is_of_each_row(stretch.input(0), "ReduceMin", x)
        and _is_of_each_row(mean, "ReduceMean", x)
    )


def _is_scalar(value: Value, number: float) -> bool:
    return value.dtype == "float32" and value.rank == 0 and value.scalar == float(np.float32(number))


def _is_of_each_row(value: Value, op_type: str, x: Value) -> bool:
    node = value.made_by(op_type)
    if not node or node.input(0) is not x or not node.attribute("keepdims", 1):
        return False
    axes = node.attribute("axes", [node.input(1).scalar])
    return bool(axes == [-1] or (x.rank and axes == [x.rank - 1]))


def _bias_and_activation(y: Value, columns: int) -> tuple[NDArray[Any], Activation, Value]:
    """Return what follows a product, and the result of that."""
    add = y.read_only_by("Add", *_GELUS_WITH_BIAS)
    bias = add.other_input(y).array if add and (add.op_type == "Add" or add.input(0) is y) else None
    if not add or bias is None or bias.shape != (columns,):
        return np.zeros(columns, np.float32), *activation_after(y)
    if add.op_type == "Add":
        return bias, *activation_after(add.output)
    return bias, {"activation": _GELUS_WITH_BIAS[add.op_type]}, add.output
