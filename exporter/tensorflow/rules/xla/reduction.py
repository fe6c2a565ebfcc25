"""XLA's reductions and sorts. Each takes any function of scalars, and we translate the usual ones."""

import math

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import indexing, ordering
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow import xla
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, is_float

_REDUCTIONS = {"add": Over.sum, "mul": Over.product, "max": Over.max, "min": Over.min}
_COMBINATIONS = {"add": "Add", "mul": "Mul", "max": "Max", "min": "Min"}
_IS_FALLING = {"Less(0,1)": False, "Greater(1,0)": False, "Greater(0,1)": True, "Less(1,0)": True}


def _as_number(op: Emitter, x: Value) -> Value:
    return op.cast(x, "int32") if x.dtype == "bool" else x


def _neutral(op: Emitter, how: str, dtype: DType) -> Value:
    if how in ("add", "mul"):
        return op.constant(int(how == "mul"), dtype)
    return op.constant(indexing.worst_value(dtype, of_maximum=how == "max"), dtype)


def _starting_from(op: Emitter, first: Value, how: str, reduced: Value) -> Value:
    return op.cast(op.apply(_COMBINATIONS[how], _as_number(op, first), reduced), first.dtype)


@tf.rule("XlaVariadicReduce XlaVariadicReduceV2", axes="dimensions_to_reduce")
def reduce_each(
    op: Emitter, operands: list[Value], firsts: list[Value], *, axes: list[int], reducer: list[str]
) -> list[Value]:
    results = []
    for i, (x, first, formula) in enumerate(zip(operands, firsts, reducer, strict=True)):
        how = xla.combination(formula, i, len(operands) + i)
        results.append(_starting_from(op, first, how, _REDUCTIONS[how](Over(op, axes), _as_number(op, x))))
    return results


@tf.rule("XlaReduce", axes="dimensions_to_reduce")
def reduce(op: Emitter, x: Value, first: Value, *, axes: list[int], reducer: list[str]) -> Value:
    return reduce_each(op, [x], [first], axes=axes, reducer=reducer)[0]


@tf.rule("XlaReduceWindow")
def reduce_window(
    op: Emitter,
    x: Value,
    first: Value,
    sizes: Ints,
    strides: Ints,
    input_dilations: Ints,
    dilations: Ints,
    padding: Ints,
    *,
    computation: list[str],
) -> Value:
    """The order does not matter, so it reduces one axis after another."""
    how, x = xla.combination(computation[0]), _as_number(op, x)
    neutral = _neutral(op, how, x.dtype)
    before, after = (op.Gather(op.Reshape(padding, [-1, 2]), side, axis=1) for side in (0, 1))
    x = xla.padded(op, xla.spread(op, x, neutral, input_dilations - 1, range(x.rank)), neutral, before, after)
    for axis in range(x.rank):
        size, stride, dilation = (op.Gather(vector, axis) for vector in (sizes, strides, dilations))
        if size.constant == 1 and stride.constant == 1:
            continue
        starts = op.Range(0, op.size(x, axis) - (size - 1) * dilation, stride)
        windows = op.Gather(x, op.Unsqueeze(starts, [1]) + op.Range(0, size, 1) * dilation, axis=axis)
        x = _REDUCTIONS[how](Over(op, [axis + 1]), windows)
    return _starting_from(op, first, how, x)


def _sorted_by_first(op: Emitter, operands: list[Value], axis: int, *, falling: bool = False) -> list[Value]:
    keys = _as_number(op, operands[0])

    def order_of(numbers: Value) -> Value:
        return ordering.top_k(op, numbers, op.ints(op.size(keys, axis)), axis, largest=falling)[1]

    if is_float(keys.dtype):  # TopK has no place for NaN. A second sort puts it beyond infinity.
        order = order_of(op.Where(op.IsNaN(keys), math.inf, keys))
        is_nan = op.cast(op.IsNaN(op.GatherElements(keys, order, axis=axis)), "int32")
        order = op.GatherElements(order, order_of(is_nan), axis=axis)
    else:
        order = order_of(keys)
    return [op.GatherElements(x, order, axis=axis) for x in operands]


@tf.rule("XlaSort")
def sort(op: Emitter, x: Value) -> Value:
    return _sorted_by_first(op, [x], -1)[0]


@tf.rule("XlaKeyValueSort")
def sort_by_keys(op: Emitter, keys: Value, values: Value) -> tuple[Value, ...]:
    return tuple(_sorted_by_first(op, [keys, values], -1))


@tf.rule("XlaVariadicSort", ignores="is_stable")
def sort_together(
    op: Emitter, operands: list[Value], axis: Const[int], *, comparator: list[str]
) -> list[Value]:
    if comparator[0] not in _IS_FALLING:
        raise Unsupported(
            f"compares by {comparator[0]}, which is not `<` or `>` on its first operand",
            "Compute one key, and sort by it",
        )
    return _sorted_by_first(op, operands, axis, falling=_IS_FALLING[comparator[0]])
