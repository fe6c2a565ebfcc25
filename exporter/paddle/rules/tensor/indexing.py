"""Operators that pick elements."""

from graphferry.exporter.composites.math import scans
from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, slicing
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle import layers
from graphferry.exporter.paddle.axes import slice_with_steps
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import Kind

# How the table is stored and updated in training.
_TABLE_TRAINING = (
    "entry entry_config epmap grad_inplace height_sections is_distributed is_sparse is_test "
    "remote_prefetch slot table_class table_names trainer_id"
)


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
    return slice_with_steps(op, x, starts, ends, steps, axes=axes, decrease_axis=decrease_axis)


@pir.rule("gather_nd")
@legacy.rule("gather_nd", "X, Index -> Out")
@partwise
def gather_nd(op: Emitter, x: Value, index: Value) -> Value:
    return indexing.gather_nd(op, x, index)


@pir.rule("repeat_interleave", ignores="output_size")
@partwise
def repeat_interleave(op: Emitter, x: Value, *, repeats: int, axis: int = 0) -> Value:
    return op.Gather(x, op.Range(0, op.size(x, axis) * repeats, 1) / max(repeats, 1), axis=axis)


@pir.rule("repeat_interleave_with_tensor_index", ignores="output_size")
@legacy.rule("repeat_interleave", "X, RepeatsTensor -> Out", axis="dim", each="Repeats")
@partwise
def repeat_each(op: Emitter, x: Value, repeats: Ints | None = None, *, axis: int = 0, each: int = 0) -> Value:
    if repeats is None:
        return repeat_interleave(op, x, repeats=each, axis=axis)
    return op.Gather(x, indexing.segment_ids(op, op.Expand(repeats, op.ints(op.size(x, axis)))), axis=axis)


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


@pir.rule("embedding embedding_with_scaled_gradient", ignores="sparse")
@legacy.rule("lookup_table_v2", "Ids, W -> Out", ignores=_TABLE_TRAINING)
@partwise_in("table")
def embedding(op: Emitter, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    return layers.embedding(op, ids, table, padding_idx=padding_idx)


@pir.rule("gather")
@legacy.rule("gather", "X, Index, Axis|axis -> Out", ignores="overwrite")
@partwise
def gather(op: Emitter, x: Value, index: Value, axis: Const[int] = 0) -> Value:
    return op.Gather(x, op.Squeeze(index, [1]) if index.rank == 2 else index, axis=axis)


@pir.rule("index_select")
@legacy.rule("index_select", "X, Index -> Out", axis="dim")
@partwise
def index_select(op: Emitter, x: Value, index: Ints, *, axis: int = 0) -> Value:
    return op.Gather(x, index, axis=axis)


@pir.rule("index_sample")
@legacy.rule("index_sample", "X, Index -> Out")
@partwise
def index_sample(op: Emitter, x: Value, index: Value) -> Value:
    return op.GatherElements(x, index, axis=1)


@pir.rule("masked_select")
@legacy.rule("masked_select", "X, Mask -> Y")
@partwise
def masked_select(op: Emitter, x: Value, mask: Value) -> Value:
    return op.Compress(op.Expand(x, op.Shape(mask)), op.Reshape(op.Expand(mask, op.Shape(x)), [-1]))


@pir.rule("nonzero restrict_nonzero", ignores="total_true_num")
@legacy.rule("where_index", "Condition -> Out")
def nonzero(op: Emitter, x: Value) -> Value:
    return indexing.nonzero(op, x)


@pir.rule("multiplex")
@legacy.rule("multiplex", "X, Ids -> Out")
@partwise_in("choices")
def multiplex(op: Emitter, choices: list[Value], index: Ints) -> Value:
    rows = indexing.positions_along(op, index, 0)
    coordinates = movement.stack(op, [indexing.from_the_front(op, index), rows], 1)
    return op.GatherND(movement.stack(op, choices, 0), coordinates)


@legacy.rule("lookup_table", "W, Ids -> Out", ignores=_TABLE_TRAINING)
def lookup_table(op: Emitter, table: Value, ids: Value, *, padding_idx: int = -1) -> Value:
    return embedding(op, op.Squeeze(ids, [-1]), table, padding_idx=padding_idx)


@pir.rule("c_embedding", ignores="vocab_size")
@legacy.rule("c_embedding", "W, Ids -> Out", ignores="vocab_size")
def embedding_shard(op: Emitter, table: Value, ids: Value, *, start_index: int = 0) -> Value:
    """Zeros for the ids that other shards hold."""
    rows = ids - start_index
    is_here = (rows >= 0) & (op.cast(rows, "int64") < op.size(table, 0))
    return op.Where(op.Unsqueeze(is_here, [-1]), op.Gather(table, op.Where(is_here, rows, 0)), 0)


@pir.rule("shard_index")
@legacy.rule("shard_index", "X -> Out")
def shard_index(
    op: Emitter, x: Value, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Value:
    size = -(-index_num // nshards)
    return op.Where(op.Equal(x / size, shard_id), op.Mod(x, size), ignore_value)


@pir.rule("one_hot")
@legacy.rule("one_hot_v2", "X, depth_tensor|depth -> Out")
def one_hot(
    op: Emitter, x: Value, depth: Value, *, dtype: Spelling = "float32", allow_out_of_range: bool = False
) -> Value:
    depth = op.scalar(depth, "int64")
    index = x if allow_out_of_range else indexing.below(op, x, depth)
    return op.cast(indexing.one_hot(op, index, depth), dtype_of(dtype))


@legacy.rule("one_hot", "X, depth_tensor|depth -> Out")
def one_hot_of_a_column(
    op: Emitter, x: Value, depth: Value, *, dtype: Spelling = "float32", allow_out_of_range: bool = False
) -> Value:
    return one_hot(op, op.Squeeze(x, [-1]), depth, dtype=dtype, allow_out_of_range=allow_out_of_range)


@pir.rule("tdm_child")
@legacy.rule("tdm_child", "X, TreeInfo -> Child, LeafMask")
def tree_children(
    op: Emitter, nodes: Value, tree: Value, *, child_nums: int, dtype: Spelling = "int32"
) -> tuple[Value, Value]:
    """A row of the tree holds a node's item, layer, parent and children. Node 0 stands for none."""
    children = op.Slice(op.Gather(tree, indexing.from_the_front(op, nodes)), [3], [3 + child_nums], [-1])
    has_any = layout.with_trailing_axes(op, nodes > 0, 1) & ~op.Equal(op.Gather(children, [0], axis=-1), 0)
    is_item = has_any & ~op.Equal(op.Gather(op.Gather(tree, 0, axis=1), children), 0)
    return op.cast(op.Where(has_any, children, 0), dtype_of(dtype)), op.cast(is_item, dtype_of(dtype))
