"""WordPiece, with a lookup table or with a compiled model."""

from __future__ import annotations

import re
import string
import unicodedata

import numpy as np

from graphferry.custom_ops.ops.text.word_pieces import UNKNOWN, vocabulary_attribute
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import from_the_front
from graphferry.exporter.composites.tensor.ragged import rows_by_splits
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text import regex
from graphferry.exporter.composites.text.splitting import Tokens, split_at_matches
from graphferry.exporter.composites.text.strings import (
    Text,
    flat,
    joined,
    known_text,
    string_constant,
    unpacked,
)
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow import tensors
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.text import compiled_models
from graphferry.exporter.tensorflow.text.compiled_models import WordPieceModel
from graphferry.exporter.tensorflow.text.unicode_tables import WHITESPACE
from graphferry.ir.types import STRING


@tf.rule("WordpieceTokenizeWithOffsets")
def word_pieces(
    op: Emitter,
    words: Value,
    table: list[Value],
    *,
    suffix_indicator: Text,
    max_bytes_per_word: int,
    max_chars_per_token: int,
    use_unknown_token: bool,
    unknown_token: Text,
    split_unknown_characters: bool,
    output_row_partition_type: str,
) -> tuple[Value, ...]:
    prefix = known_text(op, suffix_indicator, "suffix_indicator")
    pieces, ids, starts, ends, counts = op.custom(
        "SplitWordPieces",
        flat(op, words),
        vocabulary=vocabulary_attribute(_vocabulary(op, *table)),
        prefix=prefix,
        max_bytes=max_bytes_per_word,
        max_characters=max_chars_per_token,
        split_unknown=split_unknown_characters,
    )
    if op.known(table[1]) is None:
        counts = checked(op, counts, ~op.Equal(table[1], UNKNOWN), "a piece of the vocabulary has the id -1")
    rows = Sequences.of_lengths(op, counts)
    if use_unknown_token:
        unknown = known_text(op, unknown_token, "unknown_token")
        pieces = _with_unknown(op, pieces, op.Equal(ids, UNKNOWN), starts, prefix, unknown)
        # For a word that is too long, TensorFlow gives the length of the token that stands for it.
        is_too_long = rows.for_each_row(unpacked(op, words)[1].lengths > max_bytes_per_word)
        ends = op.Where(is_too_long, len(unknown.encode()), ends)
    return pieces, rows.offsets if output_row_partition_type == "row_splits" else counts, starts, ends


def _vocabulary(op: Emitter, keys: Value, values: Value) -> dict[bytes, int]:
    """Only the keys matter, except that TensorFlow takes one whose value is -1 to be missing."""
    pieces, numbers = op.known(keys), op.known(values)
    if pieces is None or pieces.dtype != STRING or pieces.ndim != 1:
        raise Unsupported(
            "needs a table whose strings are stored in the model",
            "Fill it from a list or a file, and do not change it in the model",
        )
    listed = [0] * len(pieces) if numbers is None else numbers.tolist()
    ids = {p.encode() if isinstance(p, str) else p: n for p, n in zip(pieces, listed, strict=True)}
    return {piece: 0 for piece, number in ids.items() if number != UNKNOWN}


def _with_unknown(
    op: Emitter, pieces: Value, is_unknown: Value, starts: Value, prefix: str, token: str
) -> Value:
    stand_ins = op.Gather(string_constant(op, [token, prefix + token]), op.ints(starts > 0))
    return op.Where(is_unknown, stand_ins, pieces)


@tf.rule("FastWordpieceTokenizeWithOffsets")
def fast_word_pieces(op: Emitter, texts: Value, compiled: Value) -> tuple[Value, ...]:
    with compiled_models.opened(op, compiled) as fields:
        model = compiled_models.word_piece_model(fields)
    _check_vocabulary(model)
    words = None if model.punctuation is None else _words(op, texts, model.punctuation, model.prefix)
    pieces, ids, starts, ends, counts = op.custom(
        "SplitWordPieces",
        words.texts if words else flat(op, texts),
        vocabulary=vocabulary_attribute(model.ids),
        prefix=model.prefix,
        max_bytes=model.max_bytes,
    )
    ids = op.Where(op.Equal(ids, UNKNOWN), model.unknown_id, ids)
    pieces = _with_unknown(
        op, pieces, op.Equal(ids, model.unknown_id), starts, model.prefix, model.unknown_token
    )
    rows = Sequences.of_lengths(op, counts)
    if words is None:
        return pieces, ids, rows.offsets, starts, ends
    shifts = rows.for_each_row(words.starts)
    return pieces, ids, words.rows.filtered(counts).offsets, starts + shifts, ends + shifts


def _check_vocabulary(model: WordPieceModel) -> None:
    """For a few vocabularies, TensorFlow's automaton does not give the longest pieces of each word."""
    if model.punctuation is not None and not model.prefix:
        raise Unsupported(
            "has an empty suffix indicator, with which TensorFlow drops the words before an unknown one",
            "Split the words first, and set no_pretokenization=True",
        )
    prefix = re.escape(model.prefix)
    odd = [rf"^{prefix}{re.escape(model.prefix[cut:])}." for cut in range(1, len(model.prefix))]
    if model.punctuation is not None:
        odd.append(f"[{''.join(map(chr, WHITESPACE))}]")
    pattern = re.compile("|".join(odd) or "(?!)", re.DOTALL)
    for piece in map(bytes.decode, model.ids):
        if pattern.search(piece):
            raise Unsupported(
                f"has the piece {piece!r:.40}, which holds a space or a second suffix indicator",
                "Give that id another spelling, such as [unused0], or use WordpieceTokenizer",
            )


def _words(op: Emitter, texts: Value, punctuation: list[int], prefix: str) -> Tokens:
    """Split at spaces and around punctuation. The model leaves a prefix such as "~" out of its list."""
    unlisted = [ord(c) for c in prefix if c in string.punctuation or unicodedata.category(c)[0] == "P"]
    spaces, marks = regex.any_of(WHITESPACE), regex.any_of([*punctuation, *unlisted])
    parts, _ = split_at_matches(op, texts, regex.compiled(f"{spaces}|{marks}"))
    return parts.where(~op.RegexFullMatch(parts.texts, pattern=spaces))


@tf.rule("TFText>FastWordpieceDetokenize")
def join_word_pieces(op: Emitter, ids: Value, splits: Value, compiled: Value) -> Value:
    with compiled_models.opened(op, compiled) as fields:
        pieces, continues, prefix = compiled_models.word_piece_spellings(fields)
    rows, ids = rows_by_splits(op, splits), from_the_front(op, ids)
    # What comes before a piece, by whether it continues a word and whether it is the first of its row.
    befores = op.constant(tensors.strings([b" ", b"", b"", prefix]))
    kinds = op.Gather(op.constant(continues.astype(np.int64)), ids) * 2 + op.ints(op.Equal(rows.positions, 0))
    spelled = op.StringConcat(op.Gather(befores, kinds), op.Gather(op.constant(tensors.strings(pieces)), ids))
    return joined(op, spelled, rows, "", rows.longest)
