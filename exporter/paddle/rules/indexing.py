"""Operators that pick elements."""

from graphferry.exporter.helpers import indexing, scans, slicing
from graphferry.exporter.helpers.layout import along
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.ir.types import Kind

# How the table is stored and updated in training.
_TABLE_TRAINING = "epmap height_sections is_distributed is_sparse remote_prefetch slot table_names trainer_id"


@pir.rule("slice", ignores="infer_flags")
@legacy.rule(
    "slice",
    "Input, StartsTensor|StartsTensorList|starts, EndsTensor|EndsTensorList|ends -> Out",
    ignores="infer_flags",
)
@partwise
def slice_(
    op: Emitter,
    x: Value,
    starts: Ints,
    ends: Ints,
    *,
    axes: list[int],
    decrease_axis: list[int] | None = None,
) -> Value:
    if x.type.kind is Kind.TENSOR_ARRAY:
        raise Unsupported("slices a tensor array")
    # x[-1] is saved as the slice from -1 to 0.
    is_index = op.constant([axis in (decrease_axis or ()) for axis in axes], "bool")
    if decrease_axis:
        ends = op.Where(is_index & op.Equal(starts, -1) & op.Equal(ends, 0), 2**63 - 1, ends)
    return slicing.slice_axes(op, x, axes, starts, ends, decrease_axis or ())


@pir.rule("strided_slice")
@legacy.rule(
    "strided_slice",
    "Input, StartsTensor|StartsTensorList|starts, EndsTensor|EndsTensorList|ends, "
    "StridesTensor|StridesTensorList|strides -> Out",
    ignores="infer_flags",
)
@partwise
def strided_slice(
    op: Emitter,
    x: Value,
    starts: Ints,
    ends: Ints,
    steps: Ints,
    *,
    axes: list[int],
    decrease_axis: list[int] | None = None,
) -> Value:
    if x.type.kind is Kind.TENSOR_ARRAY:
        raise Unsupported("slices a tensor array")
    if decrease_axis:
        is_index = op.constant([axis in decrease_axis for axis in axes], "bool")
        ends, steps = (
            op.Where(is_index, op.Where(op.Equal(starts, -1), 2**62, starts + 1), ends),
            op.Where(is_index, 1, steps),
        )
    if release(op) < (3, 0):  # Going backwards, an end of -1, and no other, passed the first element.
        backwards = op.Where(op.Equal(ends, -1), -(2**62), op.Max(ends, -op.Gather(op.Shape(x), axes)))
        ends = op.Where(steps < 0, backwards, ends)
    return slicing.slice_axes(op, x, axes, starts, ends, decrease_axis or (), steps)


@pir.rule("gather_nd")
@legacy.rule("gather_nd", "X, Index -> Out")
def gather_nd(op: Emitter, x: Value, index: Value) -> Value:
    if index.shape[-1] == 0:  # no coordinates pick the whole tensor
        return op.Expand(x, op.ints(op.Shape(index, end=-1), op.Shape(x)))
    return op.GatherND(x, op.cast(index, "int64"))


@pir.rule("repeat_interleave", ignores="output_size")
def repeat_interleave(op: Emitter, x: Value, *, repeats: int, axis: int = 0) -> Value:
    return op.Gather(x, op.Range(0, op.size(x, axis) * repeats, 1) / max(repeats, 1), axis=axis)


@pir.rule("repeat_interleave_with_tensor_index", ignores="output_size")
@legacy.rule("repeat_interleave", "X, RepeatsTensor -> Out", axis="dim", each="Repeats")
def repeat_each(op: Emitter, x: Value, repeats: Ints | None = None, *, axis: int = 0, each: int = 0) -> Value:
    if repeats is None:
        return repeat_interleave(op, x, repeats=each, axis=axis)
    return op.Gather(x, indexing.owners(op, op.Expand(repeats, op.ints(op.size(x, axis)))), axis=axis)


@pir.rule("send_u_recv")
@legacy.rule("graph_send_recv", "X, Src_index, Dst_index, Out_size|out_size -> Out")
def send_u_recv(
    op: Emitter,
    x: Value,
    sources: Value,
    targets: Ints,
    out_size: Ints | None = None,
    *,
    reduce_op: str = "SUM",
) -> Value:
    if reduce_op not in ("SUM", "MEAN", "MAX", "MIN"):
        raise Unsupported(f"has reduce_op={reduce_op!r}")
    rows = op.size(x, 0) if out_size is None else op.scalar(op.Where(out_size > 0, out_size, op.size(x, 0)))
    messages = op.Gather(x, op.ints(sources))
    counts = along(op, indexing.count_at(op, targets, rows), 0, x.rank)
    if reduce_op in ("MAX", "MIN"):
        worst = indexing.worst_value(x.dtype, of_maximum=reduce_op == "MAX")
        return op.Where(
            counts > 0, indexing.combine_at(op, messages, 0, targets, rows, reduce_op.lower(), worst), 0
        )
    sums = indexing.combine_at(op, messages, 0, targets, rows)
    return sums if reduce_op == "SUM" else sums / op.cast(op.Max(counts, 1), x.dtype)


@pir.rule("gather_tree")
@legacy.rule("gather_tree", "Ids, Parents -> Out")
def gather_tree(op: Emitter, ids: Value, parents: Value) -> Value:
    """Follow each beam's parents back from the last step."""
    steps, times = op.size(ids, 0), op.Range(0, op.size(ids, 0), 1)
    own_beam = op.Expand(op.Range(0, op.size(ids, 2), 1), op.Shape(ids))
    # beams[t] maps a beam at step t + reach to its ancestor at step t. Each round doubles the reach.
    beams = op.Concat(op.Slice(op.cast(parents, "int64"), [1], [2**62]), op.Slice(own_beam, [0], [1]), axis=0)

    def further(reach: Value, beams: Value) -> list[Value]:
        return [op.GatherElements(beams, op.Gather(beams, op.Min(times + reach, steps - 1)), axis=2)]

    return op.GatherElements(ids, scans.doubling(op, steps, [beams], further)[0], axis=2)


@pir.rule("embedding", ignores="sparse")
@legacy.rule("lookup_table_v2", "Ids, W -> Out", ignores=_TABLE_TRAINING)
def embedding(op: Emitter, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    ids = ids if ids.dtype in ("int32", "int64") else op.cast(ids, "int64")
    # Paddle refuses a negative id, where Gather would count from the end. Out of range, it fails too.
    rows = op.Gather(table, op.Where(ids < 0, 2**31 - 1, ids))
    if padding_idx == -1:
        return rows
    return op.Where(op.Unsqueeze(op.Equal(ids, padding_idx), [-1]), 0, rows)


@pir.rule("gather")
@legacy.rule("gather", "X, Index, Axis|axis -> Out", ignores="overwrite")
def gather(op: Emitter, x: Value, index: Value, axis: Const[int] = 0) -> Value:
    return op.Gather(x, op.Squeeze(index, [1]) if index.rank == 2 else index, axis=axis)


@pir.rule("index_select")
@legacy.rule("index_select", "X, Index -> Out", axis="dim")
def index_select(op: Emitter, x: Value, index: Ints, *, axis: int = 0) -> Value:
    return op.Gather(x, index, axis=axis)


@pir.rule("take_along_axis")
@legacy.rule("take_along_axis", "Input, Index -> Result", axis="Axis")
def take_along_axis(op: Emitter, x: Value, index: Value, *, axis: int) -> Value:
    return op.GatherElements(x, index, axis=axis)


@pir.rule("index_sample")
@legacy.rule("index_sample", "X, Index -> Out")
def index_sample(op: Emitter, x: Value, index: Value) -> Value:
    return op.GatherElements(x, index, axis=1)


@pir.rule("masked_select")
@legacy.rule("masked_select", "X, Mask -> Y")
def masked_select(op: Emitter, x: Value, mask: Value) -> Value:
    return op.Compress(op.Expand(x, op.Shape(mask)), op.Reshape(op.Expand(mask, op.Shape(x)), [-1]))


@pir.rule("nonzero")
@legacy.rule("where_index", "Condition -> Out")
def nonzero(op: Emitter, x: Value) -> Value:
    if x.rank == 0:
        raise Unsupported("takes a tensor of rank 0")
    return op.Transpose(op.NonZero(op.cast(x, "bool")), perm=[1, 0])


@pir.rule("segment_pool")
@legacy.rule("segment_pool", "X, SegmentIds -> Out")
def segment_pool(op: Emitter, x: Value, segments: Ints, *, pooltype: str = "SUM") -> Value:
    rows = op.ReduceMax(op.ints(segments + 1, 0))
    return send_u_recv(op, x, op.Range(0, op.size(x, 0), 1), segments, rows, reduce_op=pooltype)
