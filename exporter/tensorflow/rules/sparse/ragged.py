"""Ragged tensors: flat values, and for each ragged axis the way in which they divide into rows."""

from __future__ import annotations

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.ragged import (
    coordinates_of,
    equal_rows,
    kept,
    placed,
    rows_by_segment_ids,
    rows_by_splits,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.tensor.sparse import product, sizes_of
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType


@tf.rule("RaggedRange", splits_type="Tsplits")
def ragged_range(
    op: Emitter, starts: Value, limits: Value, deltas: Value, *, splits_type: DType
) -> tuple[Value, Value]:
    dtype, shape = starts.dtype, op.Shape(flat(op, starts + limits + deltas))
    deltas = checked(op, deltas, ~op.Equal(deltas, 0), "a delta is 0")
    wide = "int64" if dtype.kind == "i" else dtype
    starts, limits, deltas = (op.Expand(op.cast(x, wide), shape) for x in (starts, limits, deltas))
    span, step = op.Where(deltas > 0, limits - starts, starts - limits), op.Abs(deltas)
    lengths = (span - 1) / step + 1 if dtype.kind == "i" else op.cast(op.Ceil(span / step), "int64")
    rows = Sequences.of_lengths(op, op.Where(span > 0, lengths, 0))
    if dtype.kind == "i":
        values = op.cast(rows.for_each_row(starts) + rows.for_each_row(deltas) * rows.positions, dtype)
    else:  # Each number is the one before it plus the step, rounded.
        addends = op.Where(op.Equal(rows.positions, 0), rows.for_each_row(starts), rows.for_each_row(deltas))
        values = rows.unpadded(op.CumSum(rows.padded(addends, rows.longest), 1))
    return op.cast(rows.offsets, splits_type), values


@tf.rule("RaggedGather", ignores="OUTPUT_RAGGED_RANK")
def ragged_gather(
    op: Emitter, nested: list[Value], values: Value, indices: Value
) -> tuple[list[Value], Value]:
    sizes = sizes_of(op, op.Shape(indices))
    splits = [op.Range(0, product(op, sizes[:axis]) + 1, 1) * sizes[axis] for axis in range(1, indices.rank)]
    chosen = op.cast(flat(op, indices), "int64")
    chosen = checked(op, chosen, chosen >= 0, "an index is negative")
    for given in nested:
        source = rows_by_splits(op, given)
        rows = Sequences.of_lengths(op, op.Gather(source.lengths, chosen))
        chosen = rows.for_each_row(op.Gather(source.starts, chosen)) + rows.positions
        splits.append(rows.offsets)
    if indices.rank == 0:  # the one row that is chosen is the result
        splits.pop(0)
    return [op.cast(x, nested[0].dtype) for x in splits], op.Gather(values, chosen)


@tf.rule("RaggedTensorToSparse")
def ragged_to_sparse(op: Emitter, nested: list[Value], values: Value) -> tuple[Value, Value, Value]:
    levels = [rows_by_splits(op, splits) for splits in nested]
    shape = op.ints(levels[0].count, *(rows.longest for rows in levels), op.Shape(values, start=1))
    sizes = sizes_of(op, op.Shape(values))
    levels += [equal_rows(op, product(op, sizes[:axis]), sizes[axis]) for axis in range(1, values.rank)]
    coordinates = coordinates_of(levels[0])
    for rows in levels[1:]:
        coordinates = op.Concat(rows.for_each_row(coordinates), op.Unsqueeze(rows.positions, [1]), axis=1)
    return coordinates, flat(op, values), shape


def _levels(op: Emitter, partitions: list[Value], kinds: list[str]) -> list[Sequences]:
    levels: list[Sequences] = []
    count = op.scalar(partitions[0], "int64") if kinds[:1] == ["FIRST_DIM_SIZE"] else None
    for partition, kind in list(zip(partitions, kinds, strict=True))[count is not None :]:
        if kind == "ROW_SPLITS":
            levels.append(rows_by_splits(op, partition))
        elif kind == "VALUE_ROWIDS" and count is not None:
            levels.append(rows_by_segment_ids(op, partition, count))
        else:
            raise Unsupported(f"has row_partition_types={kinds}, which TensorFlow refuses too")
        count = levels[-1].total
    return levels


@tf.rule("RaggedTensorToTensor")
def ragged_to_tensor(
    op: Emitter,
    shape: Value,
    values: Value,
    default: Value,
    partitions: list[Value],
    *,
    row_partition_types: list[str],
) -> Value:
    levels = _levels(op, partitions, row_partition_types)

    def size(axis: int) -> Value:
        wanted = op.Gather(op.cast(shape, "int64"), axis) if shape.rank else op.constant(-1)
        if wanted.constant is not None and wanted.constant >= 0:
            return wanted
        natural = levels[axis - 1].longest if axis else levels[0].count
        return natural if wanted.constant is not None else op.Where(wanted < 0, natural, wanted)

    sizes = [size(axis) for axis in range(len(levels) + 1)]
    positions = op.Range(0, levels[0].count, 1)
    fits = positions < sizes[0]
    for rows, width in zip(levels, sizes[1:], strict=True):
        positions = rows.for_each_row(positions) * width + rows.positions
        fits = rows.for_each_row(fits) & (rows.positions < width)
    dense = placed(op, kept(op, values, fits), kept(op, positions, fits), product(op, sizes), default)
    return op.reshape(dense, *sizes, op.Shape(values, start=1))
