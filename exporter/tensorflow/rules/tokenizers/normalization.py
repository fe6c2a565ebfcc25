"""Normal forms and case folding."""

from __future__ import annotations

import numpy as np

from graphferry.exporter.composites.tensor.sequences import Sequences, runs
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.composites.text.strings import flat, packed, shaped_like, unpacked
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
