"""Operators that pass messages along a graph's edges, or combine the rows of each segment."""

from graphferry.exporter.composites.tensor import indexing, ordering, segments, slicing
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


def _combined(op: Emitter, rows: Value, targets: Value, count: Value, how: str) -> Value:
    if how not in ("SUM", "MEAN", "MAX", "MIN"):
        raise Unsupported(f"combines rows by {how!r}")
    return segments.combine(op, rows, indexing.from_the_front(op, targets), count, how.lower())


def _node_count(op: Emitter, x: Value, out_size: Value | None) -> Value:
    return op.size(x, 0) if out_size is None else op.scalar(op.Where(out_size > 0, out_size, op.size(x, 0)))


def _messages(op: Emitter, x: Value, y: Value, message_op: str) -> Value:
    """The first axis of both is the edges; the others broadcast."""
    if message_op not in ("ADD", "MUL"):
        raise Unsupported(f"has message_op={message_op!r}")
    rank = max(x.rank, y.rank)
    x, y = (op.Unsqueeze(v, list(range(1, 1 + rank - v.rank))) if v.rank < rank else v for v in (x, y))
    return x + y if message_op == "ADD" else x * y


@pir.rule("segment_pool")
@legacy.rule("segment_pool", "X, SegmentIds -> Out")
def segment_pool(op: Emitter, x: Value, ids: Ints, *, pooltype: str = "SUM") -> Value:
    return _combined(op, x, ids, segments.count_of(op, ids), pooltype)


@pir.rule("send_u_recv")
@legacy.rule("graph_send_recv", "X, Src_index, Dst_index, Out_size|out_size -> Out", pooltype="pool_type")
def send_u_recv(
    op: Emitter,
    x: Value,
    sources: Ints,
    targets: Ints,
    out_size: Ints | None = None,
    *,
    reduce_op: str = "SUM",
    pooltype: str = "",  # its name before Paddle 2.4
) -> Value:
    return _combined(op, op.Gather(x, sources), targets, _node_count(op, x, out_size), pooltype or reduce_op)


@pir.rule("send_ue_recv")
@legacy.rule("graph_send_ue_recv", "X, Y, Src_index, Dst_index, Out_size|out_size -> Out")
def send_ue_recv(
    op: Emitter,
    x: Value,
    edges: Value,
    sources: Ints,
    targets: Ints,
    out_size: Ints | None = None,
    *,
    message_op: str = "ADD",
    reduce_op: str = "SUM",
) -> Value:
    messages = _messages(op, op.Gather(x, sources), edges, message_op)
    return _combined(op, messages, targets, _node_count(op, x, out_size), reduce_op)


@pir.rule("send_uv")
@legacy.rule("graph_send_uv", "x, y, src_index, dst_index -> out")
def send_uv(
    op: Emitter, x: Value, y: Value, sources: Ints, targets: Ints, *, message_op: str = "ADD"
) -> Value:
    return _messages(op, op.Gather(x, sources), op.Gather(y, targets), message_op)


@pir.rule("reindex_graph")
@legacy.rule("graph_reindex", "X, Neighbors, Count -> Reindex_Src, Reindex_Dst, Out_Nodes")
def reindex_graph(op: Emitter, nodes: Value, neighbors: Value, counts: Ints) -> tuple[Value, Value, Value]:
    """Number the nodes in the order in which they appear. `counts` has a round for each kind of edge."""
    found = ordering.unique(op, op.Concat(op.Reshape(nodes, [-1]), op.Reshape(neighbors, [-1]), axis=0))
    sources = op.Slice(found.inverse, op.ints(op.Size(nodes)), [slicing.END])
    targets = op.Mod(indexing.segment_ids(op, counts), op.Size(nodes))
    return op.cast(sources, nodes.dtype), op.cast(targets, nodes.dtype), found.values
