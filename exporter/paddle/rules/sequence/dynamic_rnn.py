"""What Paddle 1's `DynamicRNN` and `IfElse` put around their blocks.

A rank table has two rows: the numbers of the sequences, longest first, and their lengths.
"""

from graphferry.exporter.composites.tensor import tensor_arrays
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy
from graphferry.exporter.paddle.sequences import sequences_in, sequences_or_rows


def _running(op: Emitter, table: Value, step: Value) -> Value:
    """Return how many sequences reach this step."""
    return op.ReduceSum(op.cast(op.Gather(table, 1) > step, "int64"), keepdims=0)


@legacy.rule("lod_rank_table", "X, X.lod -> Out", ignores="level")
def rank_table(op: Emitter, x: Value, lod: Value | None) -> Value:
    lengths = sequences_in(op, x, lod).lengths
    falling, order = op.several("TopK", 2, lengths, op.Shape(lengths))
    return op.Concat(op.Unsqueeze(order, [0]), op.Unsqueeze(falling, [0]), axis=0)


@legacy.rule("max_sequence_len", "RankTable -> Out")
def longest(op: Emitter, table: Value) -> Value:
    return op.Slice(op.Gather(table, 1), [0], [1])


@legacy.rule("lod_tensor_to_array", "X, RankTable, X.lod -> Out")
def by_step(op: Emitter, x: Value, table: Value, lod: Value | None) -> Value:
    starts = op.Gather(sequences_in(op, x, lod).starts, op.Gather(table, 0))

    def rows_at(step: Value) -> Value:
        return op.Gather(x, op.Slice(starts, [0], op.ints(_running(op, table, step))) + step)

    return tensor_arrays.built(op, op.scalar(longest(op, table)), x.dtype, rows_at)


@legacy.rule("array_to_lod_tensor", "X, RankTable -> Out, Out.lod")
def by_sequence(op: Emitter, steps: Value, table: Value) -> tuple[Value, Value]:
    order = op.Gather(table, 0)
    ranks = op.ScatterElements(order, order, op.Range(0, op.size(order, 0), 1))
    sequences = Sequences.of_lengths(op, op.Gather(op.Gather(table, 1), ranks))
    times = op.Range(0, sequences.longest, 1)
    running = op.ReduceSum(op.cast(op.Unsqueeze(sequences.lengths, [1]) > times, "int64"), [0], keepdims=0)
    rows = op.Gather(Sequences.of_lengths(op, running).starts, sequences.positions) + sequences.for_each_row(
        ranks
    )
    return op.Gather(op.ConcatFromSequence(steps, axis=0), rows), sequences.offsets


@legacy.rule("reorder_lod_tensor_by_rank", "X, RankTable, X.lod -> Out, Out.lod")
def longest_first(op: Emitter, x: Value, table: Value, lod: Value | None) -> tuple[Value, Value]:
    rows, sequences = sequences_or_rows(op, x, lod).picked(x, op.Gather(table, 0))
    return rows, sequences.offsets


@legacy.rule("shrink_rnn_memory", "X, RankTable, I, X.lod -> Out, Out.lod")
def still_running(op: Emitter, x: Value, table: Value, step: Value, lod: Value | None) -> tuple[Value, Value]:
    count = _running(op, table, op.scalar(step, "int64"))
    offsets = op.Slice(sequences_or_rows(op, x, lod).offsets, [0], op.ints(count + 1))
    return op.Slice(x, [0], op.Gather(offsets, [-1])), offsets


@legacy.rule("split_lod_tensor", "X, Mask, X.lod -> OutTrue, OutFalse", ignores="level")
def split_rows(op: Emitter, x: Value, mask: Value, lod: Value | None) -> tuple[Value, Value]:
    keep = sequences_or_rows(op, x, lod).for_each_row(op.Reshape(mask, [-1]))
    return op.Compress(x, keep, axis=0), op.Compress(x, ~keep, axis=0)


@legacy.rule(
    "merge_lod_tensor merge_lod_tensor_infer", "X, Mask, InTrue, InFalse, X.lod -> Out", ignores="level"
)
def merge_rows(op: Emitter, x: Value, mask: Value, chosen: Value, others: Value, lod: Value | None) -> Value:
    if lod is not None:
        raise Unsupported("merges whole sequences")
    mask = op.Reshape(mask, [-1])
    chosen_before, others_before = (op.CumSum(op.cast(m, "int64"), 0, exclusive=1) for m in (mask, ~mask))
    rows = op.Where(mask, chosen_before, others_before + op.size(chosen, 0))
    return op.Gather(op.Concat(chosen, others, axis=0), rows)
