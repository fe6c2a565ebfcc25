"""Decoding sequences."""

from graphferry.exporter.composites.math import scans
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.sequences import sequences_in
from graphferry.ir.onnx.emit.control_flow import repeat


@pir.rule("viterbi_decode")
@legacy.rule("viterbi_decode", "Input, Transition, Length -> Scores, Path")
def viterbi_decode(
    op: Emitter, potentials: Value, transitions: Value, lengths: Value, *, include_bos_eos_tag: bool = True
) -> tuple[Value, ...]:
    return tuple(
        op.custom(
            "ViterbiDecode",
            potentials,
            transitions,
            op.ints(lengths),
            include_bos_eos_tag=include_bos_eos_tag,
        )
    )


@pir.rule("crf_decoding")
@legacy.rule("crf_decoding", "Emission, Transition, Label, Length, Emission.lod -> ViterbiPath")
def crf_decoding(
    op: Emitter,
    emissions: Value,
    weights: Value,
    labels: Value | None,
    lengths: Ints | None,
    lod: Value | None,
) -> Value:
    """Return the best tags or, given `labels`, where those are right. Padding gets 0."""
    if lengths is None:
        sequences = sequences_in(op, emissions, lod)
        padded = sequences.padded(emissions, op.Max(sequences.longest, 1))
        tags = op.Unsqueeze(sequences.unpadded(_best_tags(op, padded, weights, sequences.lengths)), [1])
        return tags if labels is None else _are_right(op, tags, labels)
    tags = _best_tags(op, emissions, weights, lengths)
    is_inside = op.Range(0, op.size(tags, 1), 1) < op.Unsqueeze(lengths, [1])
    return op.Where(is_inside, tags if labels is None else _are_right(op, tags, labels), 0)


def _best_tags(op: Emitter, emissions: Value, weights: Value, lengths: Value) -> Value:
    """The first two rows of `weights` score the first and the last tag."""
    lengths, steps = op.Max(lengths, 1), op.size(emissions, 1)
    step = op.Unsqueeze(op.Range(0, steps, 1), [1])
    emissions += op.Where(op.Equal(step, 0), op.Gather(weights, 0), 0)
    emissions += op.Where(op.Equal(step + 1, op.Unsqueeze(lengths, [1, 2])), op.Gather(weights, 1), 0)
    transitions = op.Slice(weights, [2], op.Shape(weights, end=1))
    _, paths = viterbi_decode(op, emissions, transitions, lengths, include_bos_eos_tag=False)
    return op.Pad(paths, op.ints(0, 0, 0, steps - op.size(paths, 1)))


def _are_right(op: Emitter, tags: Value, labels: Value) -> Value:
    return op.cast(op.Equal(tags, op.Reshape(labels, op.Shape(tags), allowzero=1)), "int64")


@pir.rule("ctc_align")
@legacy.rule("ctc_align", "Input, InputLength, Input.lod -> Output, OutputLength, Output.lod")
def ctc_align(
    op: Emitter,
    x: Value,
    lengths: Ints | None,
    lod: Value | None,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Value, Value | None, Value]:
    """Drop blanks, and tokens that repeat the one before."""
    sequences = sequences_in(op, x, lod) if lengths is None else Sequences.of_lengths(op, lengths)
    tokens = op.Reshape(x if lengths is None else sequences.unpadded(x), [-1])
    keep = ~op.Equal(tokens, blank)
    if merge_repeated:
        keep &= ~op.Equal(tokens, op.Squeeze(sequences.windows(tokens, [-1], -1), [1]))
    tokens, aligned = op.Compress(tokens, keep), sequences.filtered(keep)
    if lengths is None:  # With no token left, the answer is a single -1.
        marker = op.cast(op.Equal(aligned.total, 0), "int64")
        tokens = op.Pad(tokens, op.ints(0, marker), op.constant(-1, x.dtype))
        return op.Unsqueeze(tokens, [1]), None, aligned.offsets
    padded = op.Reshape(aligned.padded(tokens, op.size(x, 1), padding_value), op.Shape(x), allowzero=1)
    return padded, op.cast(op.Unsqueeze(aligned.lengths, [1]), x.dtype), aligned.offsets


@pir.rule("edit_distance")
@legacy.rule("edit_distance", "Hyps, Refs, HypsLength, RefsLength, Hyps.lod, Refs.lod -> SequenceNum, Out")
def edit_distance(
    op: Emitter,
    guesses: Value,
    truths: Value,
    guess_lengths: Ints | None,
    truth_lengths: Ints | None,
    guess_lod: Value | None,
    truth_lod: Value | None,
    *,
    normalized: bool = False,
) -> tuple[Value, Value]:
    def padded(tokens: Value, lengths: Value | None, lod: Value | None) -> tuple[Value, Value]:
        if lengths is not None:
            return op.Flatten(tokens), op.Unsqueeze(lengths, [1])
        sequences = sequences_in(op, tokens, lod)
        return sequences.padded(op.Reshape(tokens, [-1]), sequences.longest), op.Unsqueeze(
            sequences.lengths, [1]
        )

    truths, truth_lengths = padded(truths, truth_lengths, truth_lod)
    table = _distances_to_prefixes(op, *padded(guesses, guess_lengths, guess_lod), truths)
    distances = op.GatherElements(table, truth_lengths, axis=1)
    return op.Shape(table, end=1), distances / op.cast(truth_lengths, "float32") if normalized else distances


def _distances_to_prefixes(op: Emitter, guesses: Value, lengths: Value, truths: Value) -> Value:
    """Fill Levenshtein's table a row at a time, for the whole batch."""
    width = op.size(truths, 1) + 1
    columns = op.Range(0, width, 1)

    def with_insertions(reach: Value, row: Value) -> list[Value]:
        return [op.Min(row, op.Gather(row, op.Max(columns - reach, 0), axis=1) + op.cast(reach, "float32"))]

    def next_row(i: Value, row: Value) -> list[Value]:
        differs = op.cast(~op.Equal(truths, op.Gather(guesses, op.ints(i), axis=1)), "float32")
        replaced = op.Pad(op.Slice(row, [0], [-1], [1]) + differs, [0, 1, 0, 0], float("inf"))
        (best,) = scans.doubling(op, width, [op.Min(row + 1, replaced)], with_insertions)
        return [op.Where(i < lengths, best, row)]

    first = op.Expand(op.cast(columns, "float32"), op.ints(op.size(truths, 0), width))
    last: Value = repeat(op, op.size(guesses, 1), [first], next_row)[0]
    return last
