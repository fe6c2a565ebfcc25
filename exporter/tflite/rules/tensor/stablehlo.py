"""The operators of StableHLO that the converters of JAX and PyTorch leave in a file. They are XLA's."""

from collections.abc import Sequence

from graphferry.exporter.composites.tensor import layout
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow import xla
from graphferry.exporter.tflite.borrowing import tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.protos import tensorflow as messages

Numbers = Sequence[int]

# As TensorFlow's rules spell them. A function goes by the name of its one operator.
_FORMULAS = {
    **dict.fromkeys(["ADD", "STABLEHLO_ADD"], "Add(0,1)"),
    **dict.fromkeys(["MUL", "STABLEHLO_MULTIPLY"], "Mul(0,1)"),
    **dict.fromkeys(["MAXIMUM", "STABLEHLO_MAXIMUM"], "Maximum(0,1)"),
    **dict.fromkeys(["MINIMUM", "STABLEHLO_MINIMUM"], "Minimum(0,1)"),
    **dict.fromkeys(["ALL", "LOGICAL_AND", "STABLEHLO_AND"], "LogicalAnd(0,1)"),
    **dict.fromkeys(["ANY", "LOGICAL_OR", "STABLEHLO_OR"], "LogicalOr(0,1)"),
}


def _formula(body: Sequence[str]) -> str:
    if len(body) != 1 or body[0] not in _FORMULAS:
        raise Unsupported(
            f"combines values by {list(body)}, and not by their sum, product, maximum, minimum, `and` or `or`"
        )
    return _FORMULAS[body[0]]


@tflite.rule("DILATE")
def dilate(op: Emitter, x: Value, dilations: Ints, filler: Value) -> Value:
    return xla.spread(op, x, op.scalar(filler), dilations - 1, range(x.rank))


@tflite.rule(
    "STABLEHLO_PAD", before="edge_padding_low", after="edge_padding_high", between="interior_padding"
)
def pad(op: Emitter, x: Value, filler: Value, *, before: Numbers, after: Numbers, between: Numbers) -> Value:
    return tf_op(op, "XlaPad", x, op.scalar(filler), list(before), list(after), list(between))


def _reduce_windows(
    op: Emitter, x: Value, first: Value, sizes: Value, strides: Value, dilations: Value, formula: str
) -> Value:
    window = sizes, strides, [1] * x.rank, dilations, [0, 0] * x.rank
    return tf_op(op, "XlaReduceWindow", x, op.scalar(first), *window, computation=[formula])


@tflite.rule("REDUCE_WINDOW")
def reduce_window(
    op: Emitter, x: Value, first: Value, sizes: Ints, strides: Ints, dilations: Ints, *, reduce_function: str
) -> Value:
    return _reduce_windows(op, x, first, sizes, strides, dilations, _formula([reduce_function]))


@tflite.rule("STABLEHLO_REDUCE_WINDOW")
def reduce_padded_window(
    op: Emitter,
    x: Value,
    first: Value,
    *,
    window_dimensions: Numbers,
    window_strides: Numbers = (),
    base_dilations: Numbers = (),
    window_dilations: Numbers = (),
    padding: Numbers = (),
    body: Sequence[str],
) -> Value:
    """Unlike in XLA, each place in the padding counts as one more `first`."""
    ones, padding = [1] * x.rank, padding or [0, 0] * x.rank
    between = [dilation - 1 for dilation in base_dilations or ones]
    x = pad(op, x, first, before=padding[::2], after=padding[1::2], between=between)
    sizes, strides, dilations = (
        op.ints(list(n or ones)) for n in (window_dimensions, window_strides, window_dilations)
    )
    return _reduce_windows(op, x, first, sizes, strides, dilations, _formula(body))


@tflite.rule("STABLEHLO_GATHER", ignores="indices_are_sorted")
def gather(
    op: Emitter,
    x: Value,
    indices: Value,
    *,
    offset_dims: Numbers = (),
    collapsed_slice_dims: Numbers = (),
    start_index_map: Numbers = (),
    index_vector_dim: int,
    slice_sizes: Numbers,
) -> Value:
    numbers = messages.GatherDimensionNumbers(
        offset_dims=offset_dims,
        collapsed_slice_dims=collapsed_slice_dims,
        start_index_map=start_index_map,
        index_vector_dim=index_vector_dim,
    )
    return tf_op(
        op, "XlaGather", x, indices, list(slice_sizes), dimension_numbers=numbers.SerializeToString()
    )


@tflite.rule(
    "STABLEHLO_SCATTER", ignores="indices_are_sorted unique_indices", indexed="scatter_dims_to_operand_dims"
)
def scatter(
    op: Emitter,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    update_window_dims: Numbers = (),
    inserted_window_dims: Numbers = (),
    indexed: Numbers = (),
    index_vector_dim: int,
    body: Sequence[str],
) -> Value:
    """Of a box that sticks out, TFLite writes what is inside, and XLA nothing. So x gets a margin for it."""
    box_axes = [axis for axis in range(x.rank) if axis not in inserted_window_dims]
    margins = [op.constant(0)] * x.rank
    for axis, own in zip(box_axes, update_window_dims, strict=True):
        if axis in indexed:
            margins[axis] = op.Max(op.size(updates, own) - 1, 0)
    margin, filler = op.ints(*margins), op.constant(0, x.dtype)
    shifts = op.Gather(margin, op.ints(list(indexed)))
    if index_vector_dim < indices.rank:
        shifts = layout.along(op, shifts, index_vector_dim, indices.rank)
    else:
        shifts = op.scalar(shifts)

    numbers = messages.ScatterDimensionNumbers(
        update_window_dims=update_window_dims,
        inserted_window_dims=inserted_window_dims,
        scatter_dims_to_operand_dims=indexed,
        index_vector_dim=index_vector_dim,
    )
    written = tf_op(
        op,
        "XlaScatter",
        xla.padded(op, x, filler, margin, margin),
        op.cast(indices, "int64") + shifts,
        updates,
        dimension_numbers=numbers.SerializeToString(),
        update_computation=[_formula(body) if body else "1"],
    )
    return xla.padded(op, written, filler, -margin, -margin)
