"""CTC decoding and loss. Logits are [steps, sequences, classes], and labels are sparse tensors."""

from graphferry.exporter.composites.nn import ctc
from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf


def _sparse(op: Emitter, paths: Value, is_kept: Value) -> tuple[Value, Value, Value]:
    """Close the gaps in each row. Return the indices, the values and the dense shape."""
    steps = op.Transpose(op.NonZero(is_kept), perm=[1, 0])
    places = op.Unsqueeze(op.GatherND(op.CumSum(op.cast(is_kept, "int64"), 1, exclusive=1), steps), [1])
    longest = op.ReduceMax(op.ints(0, places + 1))
    indices = op.Concat(op.Gather(steps, [0], axis=1), places, axis=1)
    return indices, op.GatherND(paths, steps), op.ints(op.size(paths, 0), longest)


def _is_new(op: Emitter, paths: Value) -> Value:
    return ~op.Equal(paths, ctc.shifted(op, paths, 1, -1))


@tf.rule("CTCGreedyDecoder")
def greedy_decoder(
    op: Emitter, logits: Value, lengths: Ints, *, merge_repeated: bool, blank_index: int
) -> tuple[Value, ...]:
    paths = op.Transpose(op.ArgMax(logits, axis=2, keepdims=0), perm=[1, 0])
    best = op.Transpose(op.ReduceMax(logits, [2], keepdims=0), perm=[1, 0])
    is_within = op.Range(0, op.size(logits, 0), 1) < op.Unsqueeze(lengths, [1])
    is_label = is_within & ~op.Equal(
        paths, op.size(logits, 2) + blank_index if blank_index < 0 else blank_index
    )
    decoded = _sparse(op, paths, is_label & _is_new(op, paths) if merge_repeated else is_label)
    return *decoded, -op.ReduceSum(op.Where(is_within, best, 0), [1])


@tf.rule("CTCBeamSearchDecoder")
def beam_search_decoder(
    op: Emitter, logits: Value, lengths: Value, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> tuple[list[Value], list[Value], list[Value], Value]:
    ranked, scores = op.custom(
        "CtcBeamSearch", op.cast(logits, "float32"), lengths, beam_width=beam_width, top_paths=top_paths
    )
    decoded = (
        _sparse(op, paths, (paths >= 0) & _is_new(op, paths) if merge_repeated else paths >= 0)
        for paths in (op.Gather(ranked, rank) for rank in range(top_paths))
    )
    indices, values, shapes = map(list, zip(*decoded, strict=True))
    return indices, values, shapes, op.cast(scores, logits.dtype)


@tf.rule("CTCLoss")
def loss(
    op: Emitter,
    logits: Value,
    indices: Value,
    values: Ints,
    lengths: Ints,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> Value:
    """The last class is the blank, and in a row of labels it marks the end."""
    sequences, blank, rows = op.size(logits, 1), op.size(logits, 2) - 1, op.Gather(indices, 0, axis=1)
    given = indexing.count_at(op, rows, sequences)
    places = op.Range(0, op.size(rows, 0), 1) - op.Gather(op.CumSum(given, 0, exclusive=1), rows)
    padded = op.Expand(blank, op.ints(sequences, op.ReduceMax(op.ints(1, given))))
    labels = op.ScatterND(padded, op.Concat(*(op.Unsqueeze(x, [1]) for x in (rows, places)), axis=1), values)
    is_label = (labels < blank) & _is_new(op, labels) if preprocess_collapse_repeated else labels < blank
    # TopK is stable, so this moves the labels to the front in their order.
    flags, order = op.several("TopK", 2, op.cast(is_label, "int64"), op.Shape(labels, start=1))
    labels, counts = op.GatherElements(labels, order, axis=1), op.ReduceSum(flags, [1], keepdims=0)
    losses = ctc.loss(op, logits, lengths, labels, counts, blank=blank, merge_repeated=ctc_merge_repeated)
    return op.Where(lengths < (op.Max(given, 1) if ignore_longer_outputs_than_inputs else 1), 0, losses)
