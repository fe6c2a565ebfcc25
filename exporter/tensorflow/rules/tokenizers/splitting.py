"""Splitting text at patterns, at whitespace, where the script changes, and into bytes."""

from __future__ import annotations

import numpy as np

from graphferry.exporter.composites.math.scans import count_before
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.ragged import kept, rows_by_splits, running_count, true_at
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text import regex
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.composites.text.splitting import split_at_matches
from graphferry.exporter.composites.text.strings import cut, known_text, unpacked
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.text.unicode_tables import WHITESPACE, script_ranges


@tf.rule("RegexSplitWithOffsets")
def regex_split(op: Emitter, x: Value, pattern: Value, kept_pattern: Value) -> tuple[Value, ...]:
    delimiter = regex.compiled(known_text(op, pattern, "delim_regex_pattern"))
    if delimiter.may_be_empty:
        raise Unsupported("has a pattern that can match nothing, on which TensorFlow never returns")
    if not delimiter.is_one_group:
        raise Unsupported("has a pattern that is not one group", "Put it in parentheses, as regex_split does")
    parts, is_delimiter = split_at_matches(op, _up_to_nul(op, x), delimiter)
    is_token = ~is_delimiter
    if kept_text := known_text(op, kept_pattern, "keep_delim_regex_pattern"):
        regex.check_syntax(kept_text)
        is_token = is_token | op.RegexFullMatch(parts.texts, pattern=kept_text)
    texts, starts, ends, rows = parts.where(is_token)
    return texts, starts, ends, rows.offsets


def _up_to_nul(op: Emitter, x: Value) -> Value:
    """TensorFlow splits no more of a string than this."""
    data, rows = unpacked(op, x)
    is_read = op.Equal(running_count(rows, op.Equal(data, 0)), 0)
    return cut(op, data, rows.starts, rows.filtered(is_read).lengths)


@tf.rule("TFText>WhitespaceTokenizeWithOffsetsV2")
def split_at_whitespace(op: Emitter, x: Value, config: Value) -> tuple[Value, ...]:
    given = op.known(config)
    if given is None or given.size != 1:
        raise Unsupported("needs a constant `input_config`", "Fix what it depends on:  --bind NAME=VALUE")
    bits = given.item().encode() if isinstance(given.item(), str) else given.item()
    spaces = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little"))
    parts, is_space = split_at_matches(op, x, regex.compiled(regex.any_of(spaces)))
    data, strings = unpacked(op, x)
    # TensorFlow drops only the last byte of the space that ends a token, which keeps any others.
    following_ends = op.Slice(op.ints(parts.ends, 0), [1], [2**62])
    is_last = op.Equal(parts.ends, parts.rows.for_each_row(strings.lengths))
    _, starts, ends, rows = parts._replace(ends=op.Where(is_last, parts.ends, following_ends - 1)).where(
        ~is_space
    )
    tokens = cut(op, data, rows.for_each_row(strings.starts) + starts, ends - starts)
    return tokens, rows.offsets, op.cast(starts, "int32"), op.cast(ends, "int32")


# These two get code points, and their offsets count those.


@tf.rule("WhitespaceTokenizeWithOffsets")
def split_codes_at_whitespace(op: Emitter, codes: Value, splits: Value) -> tuple[Value, ...]:
    is_space = _is_space(op, codes)
    return _code_tokens(op, codes, splits, breaks=is_space, is_kept=~is_space)


@tf.rule("UnicodeScriptTokenizeWithOffsets")
def split_by_script(op: Emitter, codes: Value, splits: Value, *, keep_whitespace: bool) -> tuple[Value, ...]:
    changes, scripts = map(op.constant, script_ranges())
    breaks = _changes(op, op.Gather(scripts, count_before(op, changes, codes, or_equal=True)))
    is_space = _is_space(op, codes)
    if keep_whitespace:
        return _code_tokens(op, codes, splits, breaks | _changes(op, is_space), is_kept=is_space | True)
    return _code_tokens(op, codes, splits, breaks, is_kept=~is_space)


def _is_space(op: Emitter, codes: Value) -> Value:
    return position_among(op, WHITESPACE, op.cast(codes, "int64")) >= 0


def _changes(op: Emitter, x: Value) -> Value:
    """Whether each element differs from the one before it, which for the first is -1."""
    x = op.ints(x)
    return ~op.Equal(x, op.Slice(op.ints(-1, x), [0], [-1]))


def _code_tokens(
    op: Emitter, codes: Value, splits: Value, breaks: Value, is_kept: Value
) -> tuple[Value, ...]:
    """A token is the characters that are kept between two breaks."""
    strings = rows_by_splits(op, splits)
    groups = op.CumSum(op.ints(breaks | op.Equal(strings.positions, 0)), 0)
    codes, positions, groups = (kept(op, x, is_kept) for x in (codes, strings.positions, groups))
    is_first = _changes(op, groups)
    tokens = Sequences(op, op.ints(true_at(op, is_first), op.Size(codes)))
    return (
        codes,
        op.cast(tokens.offsets, splits.dtype),
        op.Gather(positions, tokens.starts),
        op.Gather(positions, tokens.ends - 1) + 1,
        op.cast(strings.filtered(is_kept).filtered(is_first).offsets, splits.dtype),
    )


@tf.rule("TFText>ByteSplitWithOffsets")
def split_into_bytes(op: Emitter, x: Value) -> tuple[Value, ...]:
    data, rows = unpacked(op, x)
    starts = op.cast(rows.positions, "int32")
    return data, rows.offsets, starts, starts + 1


@tf.rule("TFText>ByteSplitByOffsets")
def split_by_offsets(op: Emitter, x: Value, starts: Value, ends: Value, splits: Value) -> tuple[Value, Value]:
    (data, strings), rows = unpacked(op, x), rows_by_splits(op, splits)
    starts, ends = op.ints(starts), op.ints(ends)
    is_inside = (starts >= 0) & (starts <= ends) & (ends <= rows.for_each_row(strings.lengths))
    starts = checked(op, starts, is_inside, "offsets must be in order, and inside their string")
    return cut(op, data, rows.for_each_row(strings.starts) + starts, ends - starts), rows.offsets
