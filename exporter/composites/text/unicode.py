"""Between strings and code points, and Unicode's changes of case."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ragged import (
    kept,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.composites.text.strings import flat, packed
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import Array

REPLACEMENT = 0xFFFD
_SIGMA, _FINAL_SIGMA = "\u03a3", "\u03c2"
_LONGEST_CASE_CHANGE = 3  # in code points
_MAY_AFFECT_CASE = [range(0x20000), range(0xE0000, 0xE0200)]


class Decoded(NamedTuple):
    codes: Value  # int32; -1 for each run of bytes that is malformed
    offsets: Value  # of each one's first byte, in its string
    rows: Sequences


def decoded(op: Emitter, strings: Value) -> Decoded:
    codes, offsets, lengths = op.custom("DecodeUtf8", flat(op, strings))
    return Decoded(codes, offsets, Sequences.of_lengths(op, lengths))


def encoded(op: Emitter, codes: Value, rows: Sequences, encoding: str) -> Value:
    """Return a string for each row of valid int32 code points, in UTF-8, UTF-16-BE or UTF-32-BE."""
    x = op.Unsqueeze(codes, [1])
    # Four bytes for each code point, of which the last `sizes` count.
    if encoding == "UTF-8":
        sizes = sum(
            (op.cast(x >= start, "int32") for start in (0x80, 0x800, 0x10000)), op.constant(1, "int32")
        )
        marks = [[0] * 4, [0] * 4, [0, 0, 0xC0, 0x80], [0, 0xE0, 0x80, 0x80], [0xF0, 0x80, 0x80, 0x80]]
        data = op.Mod(x / [1 << 18, 1 << 12, 1 << 6, 1], 64) + op.Gather(
            op.constant(marks, "int32"), flat(op, sizes)
        )
        data = op.Where(x < 0x80, x, data)
    elif encoding == "UTF-16-BE":
        is_pair, beyond = codes >= 0x10000, codes - 0x10000
        sizes = op.cast(x >= 0x10000, "int32") * 2 + 2
        first, second = beyond / 1024 + 0xD800, op.Where(is_pair, op.Mod(beyond, 1024) + 0xDC00, codes)
        data = op.Mod(stack(op, [first, first, second, second], 1) / [256, 1, 256, 1], 256)
    else:
        sizes, data = x * 0 + 4, op.Mod(x / [1 << 24, 1 << 16, 1 << 8, 1], 256)
    counted = flat(op, sizes >= [4, 3, 2, 1])
    return packed(op, kept(op, flat(op, data), counted), rows.filtered(sizes))


def with_case(op: Emitter, codes: Value, rows: Sequences, *, upper: bool) -> tuple[Value, Sequences]:
    """Apply the full case mapping, with no language's exceptions, of Python's version of Unicode."""
    changing, results = _case_changes(upper)
    found = position_among(op, changing, op.cast(codes, "int64"))
    unchanged = op.Pad(op.Unsqueeze(codes, [1]), [0, 0, 0, _LONGEST_CASE_CHANGE - 1], -1)
    changed = op.Where(op.Unsqueeze(found >= 0, [1]), op.Gather(op.constant(results), found), unchanged)
    if not upper:
        final = op.Equal(codes, ord(_SIGMA)) & _ends_a_word(op, codes, rows)
        changed = op.Where(op.Unsqueeze(final, [1]), [ord(_FINAL_SIGMA), -1, -1], changed)
    sizes = op.ReduceSum(op.cast(changed >= 0, "int32"), [1], keepdims=0)
    return kept(op, flat(op, changed), flat(op, changed >= 0)), rows.filtered(sizes)


def _ends_a_word(op: Emitter, codes: Value, rows: Sequences) -> Value:
    """Whether, marks and the like aside, a cased letter comes before a letter and none after it."""
    cased, ignorable = (position_among(op, kind, op.cast(codes, "int64")) >= 0 for kind in _case_contexts())
    cased_rows = op.ints(-1, kept(op, op.Where(cased, rows.segment_ids, -1), ~ignorable), -1, -1)
    earlier = op.CumSum(op.cast(~ignorable, "int64"), 0, exclusive=1)
    before, after = (op.Equal(op.Gather(cased_rows, earlier + step), rows.segment_ids) for step in (0, 2))
    return before & ~after


@functools.cache
def _case_changes(upper: bool) -> tuple[Array, Array]:
    change = str.upper if upper else str.lower
    changes = {c: change(c) for c in map(chr, _MAY_AFFECT_CASE[0]) if change(c) != c}
    results = [[*map(ord, text), -1, -1][:_LONGEST_CASE_CHANGE] for text in changes.values()]
    return np.array(list(map(ord, changes)), np.int64), np.array(results, np.int32)


@functools.cache
def _case_contexts() -> tuple[Array, Array]:
    """Return the cased and the case-ignorable characters. Python shows them only in how it lowers a sigma."""

    def makes_final(before: str) -> bool:
        return (before + _SIGMA).lower().endswith(_FINAL_SIGMA)

    either = [code for codes in _MAY_AFFECT_CASE for code in codes if makes_final("a" + chr(code))]
    cased = [code for code in either if makes_final(chr(code))]
    return np.array(cased, np.int64), np.setdiff1d(either, cased).astype(np.int64)
