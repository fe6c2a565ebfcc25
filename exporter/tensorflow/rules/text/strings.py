"""Measuring, cutting, splitting, joining and matching strings."""

from __future__ import annotations

import re

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import count_at
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ragged import (
    coordinates_of,
    equal_rows,
    kept,
    rows_by_splits,
    running_count,
    true_at,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.tensor.sparse import product, sizes_of, stable_order
from graphferry.exporter.composites.text import regex
from graphferry.exporter.composites.text.strings import (
    Text,
    by_byte,
    concatenated,
    cut,
    flat,
    joined,
    known_text,
    shaped_like,
    string_constant,
    unpacked,
)
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf

_Sparse = tuple[Value, Value, Value]


def _starts_a_character(op: Emitter, data: Value) -> Value:
    return by_byte(op, data, lambda byte: byte >> 6 != 2, "bool")


@tf.rule("StringLength")
def string_length(op: Emitter, x: Value, *, unit: str) -> Value:
    data, rows = unpacked(op, x)
    if unit == "UTF8_CHAR":
        rows = rows.filtered(_starts_a_character(op, data))
    return shaped_like(op, op.cast(rows.lengths, "int32"), x)


@tf.rule("Substr")
def substr(op: Emitter, x: Value, position: Value, length: Value, *, unit: str) -> Value:
    data, rows = unpacked(op, x)
    if unit == "UTF8_CHAR":
        is_start = _starts_a_character(op, data) | op.Equal(rows.positions, 0)
        offsets, rows = op.ints(true_at(op, is_start), rows.total), rows.filtered(is_start)
    starts, sizes = (shaped_like(op, vector, x) for vector in (rows.starts, rows.lengths))
    position, length = op.cast(position, "int64"), op.cast(length, "int64")
    position = op.Where(position < 0, position + sizes, position)
    position = checked(op, position, (position >= 0) & (position <= sizes), "pos lies outside its string")
    rest = sizes - position
    first = starts + position
    # A negative length takes all the bytes that are left, but no characters.
    end = first + op.Where(length < 0, rest if unit == "BYTE" else 0, op.Min(length, rest))
    if unit == "UTF8_CHAR":
        first, end = op.Gather(offsets, first), op.Gather(offsets, end)
    return shaped_like(op, cut(op, data, flat(op, first), flat(op, end - first)), end)


@tf.rule("StringStrip")
def string_strip(op: Emitter, x: Value) -> Value:
    data, rows = unpacked(op, x)
    is_solid = by_byte(op, data, lambda byte: not bytes([byte]).isspace(), "bool")
    solid, offsets = rows.filtered(is_solid), op.ints(true_at(op, is_solid), 0)
    first, last = op.Gather(offsets, solid.starts), op.Gather(offsets, solid.starts + solid.lengths - 1)
    return shaped_like(op, cut(op, data, first, op.Where(solid.lengths > 0, last + 1 - first, 0)), x)


def _split_by_onnx(op: Emitter, x: Value, separator: str, max_splits: int) -> tuple[Value, Sequences]:
    """ONNX finds no token in an empty string, so each string is given a first one that is then dropped."""
    marked = op.StringConcat(string_constant(op, separator), x)
    limit = None if max_splits < 0 else max_splits + 1
    table, counts = op.several("StringSplit", 2, marked, delimiter=separator, maxsplit=limit)
    rows = Sequences.of_lengths(op, counts - 1)
    return op.Gather(flat(op, table), rows.segment_ids * op.size(table, 1) + rows.positions + 1), rows


def _split(
    op: Emitter, x: Value, separator: Value, *, at_any_byte: bool, skip_empty: bool, max_splits: int
) -> _Sparse:
    text = None if separator.constant is None else separator.constant.item()
    # ONNX pads every row to the longest, so the kernel is the better way.
    if op.portable and text and isinstance(text, str) and (len(text.encode()) == 1 or not at_any_byte):
        tokens, rows = _split_by_onnx(op, x, text, max_splits)
        if at_any_byte:
            stays = ~op.Equal(tokens if skip_empty else rows.for_each_row(x), string_constant(op, ""))
            tokens, rows = kept(op, tokens, stays), rows.filtered(stays)
    else:
        tokens, counts = op.custom(
            "SplitStrings",
            x,
            op.scalar(separator),
            at_any_byte=at_any_byte,
            skip_empty=skip_empty,
            max_splits=max_splits,
        )
        rows = Sequences.of_lengths(op, counts)
    return coordinates_of(rows), tokens, op.ints(rows.count, rows.longest)


@tf.rule("StringSplit")
def string_split(op: Emitter, x: Value, delimiters: Value, *, skip_empty: bool) -> _Sparse:
    return _split(op, x, delimiters, at_any_byte=True, skip_empty=skip_empty, max_splits=-1)


@tf.rule("StringSplitV2")
def string_split_v2(op: Emitter, x: Value, separator: Value, *, maxsplit: int) -> _Sparse:
    return _split(op, x, separator, at_any_byte=False, skip_empty=False, max_splits=max(maxsplit, -1))


@tf.rule("StringJoin")
def string_join(op: Emitter, parts: list[Value], *, separator: Text) -> Value:
    return concatenated(op, parts, string_constant(op, separator)) if parts else string_constant(op, "")


@tf.rule("ReduceJoin")
def reduce_join(op: Emitter, x: Value, axes: Const[list[int]], *, keep_dims: bool, separator: Text) -> Value:
    reduced = [x.axis(axis) for axis in reversed(axes)]  # the first that is named varies fastest
    others = [axis for axis in range(x.rank) if axis not in reduced]
    sizes = sizes_of(op, op.Shape(x))
    count, length = (product(op, [sizes[axis] for axis in group]) for group in (others, reduced))
    strings = flat(op, op.Transpose(x, perm=others + reduced) if x.rank > 1 else x)
    shape = [1 if axis in reduced else sizes[axis] for axis in (range(x.rank) if keep_dims else others)]
    return op.reshape(joined(op, strings, equal_rows(op, count, length), separator, length), *shape)


@tf.rule("UnsortedSegmentJoin")
def unsorted_segment_join(op: Emitter, x: Value, segments: Value, count: Value, *, separator: Text) -> Value:
    inner, count = op.Shape(x, start=segments.rank), op.scalar(count, "int64")
    width = product(op, sizes_of(op, inner))
    segments = op.cast(op.Reshape(segments, [-1, 1]), "int64")
    segments = checked(op, segments, (segments >= 0) & (segments < count), "a segment id is out of range")
    targets = flat(op, segments * width + op.Range(0, width, 1))
    rows = Sequences.of_lengths(op, count_at(op, targets, count * width))
    strings = op.Gather(flat(op, x), stable_order(op, targets))
    # TensorFlow adds no separator to a result that is still empty.
    has_begun = running_count(rows, ~op.Equal(strings, string_constant(op, ""))) > 0
    strings, rows = kept(op, strings, has_begun), rows.filtered(has_begun)
    return op.reshape(joined(op, strings, rows, separator, rows.longest), count, inner)


@tf.rule("StringNGrams")
def string_ngrams(
    op: Emitter,
    tokens: Value,
    splits: Value,
    *,
    separator: Text,
    ngram_widths: list[int],
    left_pad: Text,
    right_pad: Text,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Value, Value]:
    if min(ngram_widths, default=1) < 1 or (pad_width < 0 and not ngram_widths):
        raise Unsupported(f"has ngram_widths={ngram_widths}, which TensorFlow refuses too")
    sentences = rows_by_splits(op, splits)
    # A column for each width, and one for the n-gram that is a whole short sentence.
    pads = [width - 1 if pad_width < 0 else min(pad_width, width - 1) for width in ngram_widths]
    has_tokens = op.cast(op.Size(tokens) > 0, "int64")  # or not even padding makes n-grams
    counts = [
        op.Max(sentences.lengths + (2 * pad - width + 1), 0) * has_tokens
        for width, pad in zip(ngram_widths, pads, strict=True)
    ]
    totals = sum(counts, sentences.lengths * 0)
    widths = [sentences.lengths * 0 + width for width in ngram_widths]
    widest = op.constant(max(ngram_widths, default=0))
    if preserve_short_sequences and pad_width >= 0:
        counts.append(op.cast(op.Equal(totals, 0) & (sentences.lengths > 0), "int64"))
        widths.append(sentences.lengths + 2 * pad_width)
        totals, pads = totals + counts[-1], [*pads, pad_width]
        widest = (widest if ngram_widths else sentences.longest) + 2 * pad_width
    if not counts:
        return string_constant(op, []), splits * 0

    cells = Sequences.of_lengths(op, flat(op, stack(op, counts, 1)))
    ngrams = Sequences.of_lengths(op, cells.for_each_row(flat(op, stack(op, widths, 1))))
    first = cells.positions - op.Gather(op.ints(pads), op.Mod(cells.segment_ids, len(pads)))
    place, sentence = (
        ngrams.for_each_row(first) + ngrams.positions,
        ngrams.for_each_row(cells.segment_ids / len(pads)),
    )
    is_inside = place < op.Gather(sentences.lengths, sentence)
    index = op.Where(place < 0, -2, op.Where(is_inside, op.Gather(sentences.starts, sentence) + place, -1))
    words = op.Gather(op.Concat(tokens, string_constant(op, [left_pad, right_pad]), axis=0), index)
    return joined(op, words, ngrams, separator, widest), op.cast(
        Sequences.of_lengths(op, totals).offsets, splits.dtype
    )


@tf.rule("StaticRegexFullMatch")
def static_regex_full_match(op: Emitter, x: Value, *, pattern: Text) -> Value:
    text = known_text(op, pattern, "pattern")
    regex.check_syntax(text)
    return op.RegexFullMatch(x, pattern=text)


@tf.rule("RegexFullMatch")
def regex_full_match(op: Emitter, x: Value, pattern: Value) -> Value:
    return static_regex_full_match(op, x, pattern=known_text(op, pattern, "pattern"))


@tf.rule("StaticRegexReplace")
def static_regex_replace(
    op: Emitter, x: Value, *, pattern: Text, rewrite: Text, replace_global: bool
) -> Value:
    program, ranges, groups, _ = regex.compiled(known_text(op, pattern, "pattern"))
    rewrite = known_text(op, rewrite, "rewrite")
    escaped = set(re.findall(r"\\(.?)", rewrite, re.DOTALL)) - {"\\"}
    if not escaped <= set("0123456789"):
        raise Unsupported(f"has rewrite={rewrite!r:.60}, in which a \\ comes before neither a digit nor a \\")
    if any(int(digit) > groups for digit in escaped):  # RE2 then replaces nothing
        return x
    inputs = flat(op, x), op.constant(program), op.constant(ranges)
    return shaped_like(op, op.custom("ReplaceMatches", *inputs, rewrite=rewrite, every=replace_global)[0], x)


@tf.rule("RegexReplace")
def regex_replace(op: Emitter, x: Value, pattern: Value, rewrite: Value, *, replace_global: bool) -> Value:
    old, new = known_text(op, pattern, "pattern"), known_text(op, rewrite, "rewrite")
    return static_regex_replace(op, x, pattern=old, rewrite=new, replace_global=replace_global)
