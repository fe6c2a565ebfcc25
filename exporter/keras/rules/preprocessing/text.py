"""TextVectorization. A loop takes each text by itself, so that the server can batch the calls."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphferry.exporter.composites.tensor.slicing import END
from graphferry.exporter.composites.text.strings import concatenated, flat, string_constant
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.encoding import mode_named, stored
from graphferry.exporter.keras.vocabulary import VOCABULARY_SETTINGS, Vocabulary, idf_state
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.onnx.emit.control_flow import map_steps
from graphferry.ir.types import Type, as_dtype

_PUNCTUATION = f"[{re.escape(string.punctuation)}]"
_MAX_NGRAM = 32  # Each token of each width is a node.
_STANDARDIZATIONS = ("lower_and_strip_punctuation", "lower", "strip_punctuation")


@keras.layer("TextVectorization", state=idf_state, autocast=False, ignores=VOCABULARY_SETTINGS)
def text_vectorization(
    op: Emitter,
    x: Value,
    *,
    tokens: Value,
    idf_weights: Value | None,
    standardize: Any,
    split: Any,
    output_mode: str | None,
    ngrams: int | Sequence[int] | None = None,
    output_sequence_length: int | None = None,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    ragged: bool = False,
) -> Value:
    _require_built_in("standardize", standardize, _STANDARDIZATIONS)
    _require_built_in("split", split, ("whitespace", "character"))
    if ragged and split:
        raise Unsupported("has ragged=True, and ONNX has no ragged tensors", "Save it with ragged=False")
    mode, size = mode_named(output_mode), max_tokens if pad_to_max_tokens else None
    if mode == "one_hot" and split:
        raise Unsupported("has output_mode='one_hot' and a split, which Keras cannot run")
    vocabulary = Vocabulary(op, stored(op, tokens), mode, "", padded_size=size, idf_weights=idf_weights)
    if "punctuation" in (standardize or ""):
        x = raw_op(op, "StaticRegexReplace", x, pattern=_PUNCTUATION, rewrite="")

    is_lowered = "lower" in (standardize or "")

    def lowered(texts: Value) -> Value:
        return raw_op(op, "StringLower", texts) if is_lowered else texts

    def result(tokens: Value, length: Value | int | None) -> Value:
        y = vocabulary.encoded(vocabulary.indices_of(tokens), as_dtype("float32"))
        return y if length is None or mode != "int" else _cut_or_padded(op, y, length)

    if not split:
        x = _for_each_text(op, x, lambda text: op.scalar(lowered(text))) if is_lowered else x
        return result(_ngrams(op, x, ngrams), output_sequence_length)

    def tokens_of(text: Value) -> Value:
        return _ngrams(op, _split(op, lowered(text), split), ngrams)

    texts = op.Squeeze(x, [-1]) if x.rank > 1 else x
    length: Value | int | None = output_sequence_length
    if length is None and mode == "int":
        counts = _for_each_text(op, texts, lambda text: op.size(tokens_of(text), 0))
        length = op.ReduceMax(op.ints(counts, 0), keepdims=0)
    return _for_each_text(op, texts, lambda text: result(tokens_of(text), length))


def _require_built_in(setting: str, given: Any, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        name = given.get("registered_name") or given.get("config") if isinstance(given, Mapping) else given
        raise Unsupported(
            f"has the function {name if isinstance(name, str) else 'lambda'!r:.80} as its `{setting}`, "
            "whose code is never run",
            "Export a SavedModel, which holds the graph of that code:  model.export(FOLDER)",
        )


def _for_each_text(op: Emitter, texts: Value, compute: Callable[[Value], Value]) -> Value:
    """`compute` gets a vector of one string."""
    if texts.rank > 1:
        return _for_each_row(op, texts, lambda row: _for_each_text(op, row, compute))
    return _for_each_row(op, texts, lambda text: compute(flat(op, text)))


def _for_each_row(op: Emitter, x: Value, compute: Callable[[Value], Value]) -> Value:
    (y,) = map_steps(op, op.size(x, 0), lambda step: [compute(op.Gather(x, step[0]))], {})
    return replace(y, type=Type(y.dtype, (x.shape[0], *y.shape[1:])))


def _split(op: Emitter, text: Value, split: str) -> Value:
    if split == "whitespace":
        _, tokens, _ = raw_op(op, "StringSplitV2", text, string_constant(op, ""))
    else:
        _, codes = raw_op(op, "UnicodeDecode", text, input_encoding="UTF-8")
        splits = op.Range(0, op.size(codes, 0) + 1, 1)
        tokens = raw_op(op, "UnicodeEncode", codes, splits, output_encoding="UTF-8")
    assert isinstance(tokens, Value)
    return tokens


def _ngrams(op: Emitter, tokens: Value, ngrams: int | Sequence[int] | None) -> Value:
    """Along the last axis: all those of one width, then those of the next."""
    if ngrams is None:
        return tokens
    widths = range(1, ngrams + 1) if isinstance(ngrams, int) else ngrams
    if len(widths) > _MAX_NGRAM or max(widths) > _MAX_NGRAM:
        raise Unsupported(f"has ngrams={ngrams!r:.60}, and the limit is {_MAX_NGRAM}")
    groups = []
    for width in widths:
        shifted = [op.Slice(tokens, [i], [i + 1 - width or END], [-1]) for i in range(width)]
        groups.append(concatenated(op, shifted, string_constant(op, " ")))
    return op.Concat(*groups, axis=-1)


def _cut_or_padded(op: Emitter, indices: Value, length: Value | int) -> Value:
    y = op.Slice(op.Pad(indices, op.ints(0, length), None, [-1]), [0], op.ints(length), [-1])
    return replace(y, type=Type(y.dtype, (*y.shape[:-1], length))) if isinstance(length, int) else y
