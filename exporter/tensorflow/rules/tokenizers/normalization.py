"""Normal forms and case folding."""

from __future__ import annotations

import numpy as np

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.ragged import kept, rows_by_splits
from graphferry.exporter.composites.tensor.sequences import Sequences, runs
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.composites.text.strings import flat, packed, shaped_like, string_constant, unpacked
from graphferry.exporter.composites.text.unicode import decoded
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.text import compiled_models


def _normalized(op: Emitter, x: Value, form: str) -> Value:
    return shaped_like(op, op.custom("NormalizeStrings", flat(op, x), form=form)[0], x)


@tf.rule("CaseFoldUTF8")
def case_fold(op: Emitter, x: Value) -> Value:
    return _normalized(op, x, "NFKC_Casefold")


@tf.rule("NormalizeUTF8")
def normalize(op: Emitter, x: Value, *, normalization_form: str) -> Value:
    if normalization_form.upper() not in ("NFC", "NFD", "NFKC", "NFKD"):
        raise Unsupported(f"has normalization_form={normalization_form!r:.40}, which TensorFlow refuses too")
    return _normalized(op, x, normalization_form.upper())


@tf.rule("NormalizeUTF8WithOffsetsMap")
def normalize_with_map(op: Emitter, x: Value, *, normalization_form: str) -> tuple[Value, Value]:
    """A map is here the form and the string, from which SourceOffsets works out the edits."""
    form = normalization_form.upper()
    if form not in ("NFC", "NFKC"):
        raise Unsupported(f"has normalization_form={normalization_form!r:.40}, which TensorFlow refuses too")
    return _normalized(op, x, form), op.StringConcat(string_constant(op, f"{form}:"), x)


@tf.rule("FindSourceOffsets")
def find_source_offsets(op: Emitter, maps: Value, offsets: Value, splits: Value) -> Value:
    """TensorFlow wants no map for a row that has no offsets."""
    given = rows_by_splits(op, splits)
    rows = Sequences.of_lengths(op, kept(op, given.lengths, given.lengths > 0))
    holds = op.Equal(rows.count, op.Size(maps))
    offsets = checked(op, offsets, holds, "there must be one map for each row of offsets")
    return op.custom("SourceOffsets", flat(op, maps), offsets, rows.segment_ids)[0]


@tf.rule("FastBertNormalize")
def fast_bert_normalize(op: Emitter, x: Value, model: Value, *, get_offsets: bool) -> tuple[Value, ...]:
    with compiled_models.opened(op, model) as fields:
        changes = compiled_models.normalizer_changes(fields)
    changes = changes or {-2: b""}  # which is no code point: a table may not be empty
    pool = np.frombuffer(b"".join(changes.values()), np.uint8)
    new_lengths = np.array([len(text) for text in changes.values()])

    data, strings = unpacked(op, x)
    codes, offsets, characters = decoded(op, x)
    old = Sequences(op, op.ints(characters.for_each_row(strings.starts) + offsets, strings.total))
    found = position_among(op, np.array(list(changes)), op.cast(codes, "int64"))
    is_changed = found >= 0
    # Each character's bytes come from the pool, or from the text that lies after it.
    new_starts = op.Gather(op.constant(np.cumsum(new_lengths) - new_lengths), found)
    starts = op.Where(is_changed, new_starts, old.starts + len(pool))
    lengths = op.Where(is_changed, op.Gather(op.constant(new_lengths), found), old.lengths)
    result, new = runs(op, op.Concat(op.constant(pool), data, axis=0), starts, lengths)
    rows = characters.filtered(lengths)
    if not get_offsets:
        return packed(op, result, rows), op.ints(), rows.offsets * 0

    # Every byte has its source's offset, and each string's length follows them.
    sources = new.for_each_row(offsets) + op.Where(new.for_each_row(is_changed), 0, new.positions)
    longer = Sequences.of_lengths(op, rows.lengths + 1)
    places = op.Range(0, rows.total, 1) + rows.segment_ids
    mapping = op.ScatterElements(longer.for_each_row(strings.lengths), places, sources)
    return packed(op, result, rows), mapping, longer.offsets
