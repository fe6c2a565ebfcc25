"""Paddle 1's beam search. The outer LoD groups prefixes by source; the inner one, candidates by prefix."""

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy
from graphferry.exporter.paddle.sequences import sequences_in
from graphferry.ir.onnx.emit.control_flow import repeat


def _stably_sorted(op: Emitter, items: Value, keys: Value, *, falling: bool = False) -> Value:
    """Order `items`, which are positions in `keys`, by their keys."""
    own = op.Gather(keys, items)
    return op.Gather(items, op.several("TopK", 2, own, op.Shape(own), largest=int(falling))[1])


def _with_latest_tie(op: Emitter, order: Value, ranked: Sequences, beam_size: int, *keys: Value) -> Value:
    """Paddle fills a beam item by item, and one that equals the last in a full beam takes its place."""
    edge = op.Gather(order, ranked.for_each_row(ranked.starts + op.Min(ranked.lengths, beam_size) - 1))
    ties = op.And(*(op.Equal(op.Gather(key, order), op.Gather(key, edge)) for key in keys))
    latest_tie, latest_kept = (
        ranked.for_each_row(ranked.reduced(op.Where(among, order, -1), "max", -1))
        for among in (ties, ranked.positions < beam_size)
    )
    return op.Where(op.Equal(order, edge) & (latest_tie > latest_kept), latest_tie, order)


@legacy.rule(
    "beam_search",
    "pre_ids, pre_scores, ids, scores, scores.lod, scores.lod2 -> selected_ids, selected_scores, parent_idx, "
    "selected_ids.lod, selected_ids.lod2, selected_scores.lod, selected_scores.lod2",
)
def beam_search(
    op: Emitter,
    last_ids: Value,
    last_scores: Value,
    ids: Value | None,
    scores: Value,
    inner: Value | None,
    outer: Value | None,
    *,
    level: int,
    beam_size: int,
    end_id: int,
    is_accumulated: bool = True,
) -> tuple[Value, ...]:
    """Keep each source's best candidates. A finished prefix has only one: itself."""
    sources = sequences_in(op, scores, inner)
    if outer is not None and level == 0:
        sources = Sequences(op, op.Gather(sources.offsets, outer))
    scores, last_scores = op.Flatten(scores), op.Reshape(last_scores, [-1, 1])
    rows, width = op.size(scores, 0), op.size(scores, 1)
    column, is_finished = op.Range(0, width, 1), op.Equal(op.Reshape(last_ids, [-1, 1]), end_id)
    scores = op.Where(is_finished, last_scores, scores if is_accumulated else last_scores + op.Log(scores))
    ids = op.Where(is_finished, end_id, column if ids is None else op.Flatten(ids))
    ids, scores = op.Reshape(ids, [-1]), op.Reshape(scores, [-1])
    prefix = op.Range(0, rows * width, 1) / width
    source = op.Gather(sources.segment_ids, prefix)

    # Of equal scores, a later prefix's wins. A source ends when only finished prefixes are left.
    order = op.Compress(op.Range(0, rows * width, 1), op.Reshape(~is_finished | op.Equal(column, 0), [-1]))
    order = _stably_sorted(op, _stably_sorted(op, order, prefix, falling=True), scores, falling=True)
    order = _stably_sorted(op, order, source)
    ranked = Sequences.of_lengths(op, indexing.count_at(op, op.Gather(source, order), sources.count))
    is_best = ranked.positions < beam_size
    order = _with_latest_tie(op, order, ranked, beam_size, prefix, scores)
    goes_on = is_best & ~op.Gather(op.Reshape(is_finished, [-1]), op.Gather(prefix, order))
    is_alive = ranked.for_each_row(ranked.filtered(goes_on).lengths > 0)
    chosen = _stably_sorted(op, op.Compress(order, is_best & is_alive), prefix)

    parents = op.Gather(prefix, chosen)
    lod = Sequences.of_lengths(op, indexing.count_at(op, parents, rows)).offsets, sources.offsets
    ids, scores = (op.Unsqueeze(op.Gather(x, chosen), [1]) for x in (ids, scores))
    return ids, scores, op.cast(parents, "int32"), *lod, *lod


@legacy.rule(
    "beam_search_decode",
    "Ids, Scores, Ids.lod, Ids.lod2 -> SentenceIds, SentenceScores, "
    "SentenceIds.lod, SentenceIds.lod2, SentenceScores.lod, SentenceScores.lod2",
)
def beam_search_decode(
    op: Emitter, ids: Value, scores: Value, inner: Value, outer: Value, *, beam_size: int, end_id: int
) -> tuple[Value, ...]:
    """Follow each source's last candidates back to the start. Its sentences come out best first."""
    steps, source_count = op.SequenceLength(ids), op.size(op.SequenceAt(outer, 0), 0) - 1
    shape, beam = op.ints(source_count, beam_size), op.Range(0, beam_size, 1)

    def step_back(done: Value, parents: Value, best: Value, *traces: Value) -> list[Value]:
        """`parents` has each sentence's candidate at this step, or -1 if it has none."""
        step_ids, step_scores, by_prefix, by_source = (
            op.Reshape(op.SequenceAt(array, steps - 1 - done), [-1]) for array in (ids, scores, inner, outer)
        )
        sources = Sequences(op, op.Gather(by_prefix, by_source))
        starts, lengths = op.Unsqueeze(sources.starts, [1]), op.Unsqueeze(sources.lengths, [1])
        is_last = op.Slice(parents, [0], [1], [1]) < 0
        current = op.Where(is_last, op.Where(beam < lengths, starts + beam, -1), parents)
        word, score = (op.Gather(op.Pad(x, [0, 1]), current) for x in (step_ids, step_scores))
        is_kept = (current >= 0) & (is_last | ~op.Equal(word, end_id))
        parents = op.Gather(op.ints(Sequences(op, by_prefix).segment_ids, -1), current)
        best = op.Where(is_last & is_kept, score, best)
        columns = word, score, op.cast(is_kept, "int64")
        return [parents, best, *(op.SequenceInsert(t, c, 0) for t, c in zip(traces, columns, strict=True))]

    worst = op.Expand(op.constant(float("-inf"), scores.dtype), shape)
    empty = [op.SequenceEmpty(dtype=dtype) for dtype in (ids.dtype, scores.dtype, ids.dtype)]
    _, best, *traces = repeat(op, steps, [op.Expand(-1, shape), worst, *empty], step_back)
    bounds = op.Range(0, source_count + 1, 1) * beam_size
    order = op.several("TopK", 2, best, [beam_size])[1] + op.Unsqueeze(op.Slice(bounds, [0], [-1]), [1])
    words, word_scores, kept = (
        op.Gather(
            op.Reshape(op.ConcatFromSequence(trace, axis=2, new_axis=1), op.ints(-1, steps)), op.ints(order)
        )
        for trace in traces
    )
    lod = Sequences.of_lengths(op, op.ReduceSum(kept, [1], keepdims=0)).offsets, bounds
    keep = op.cast(op.Reshape(kept, [-1]), "bool")
    return op.Compress(words, keep), op.Compress(word_scores, keep), *lod, *lod
