"""Cutting strings into tokens that know where they lay."""

from __future__ import annotations

from typing import NamedTuple

from graphferry.exporter.composites.tensor.ragged import kept
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text import regex
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Emitter, Value


class Tokens(NamedTuple):
    texts: Value
    starts: Value  # in bytes, within the token's string
    ends: Value
    rows: Sequences  # one for each string

    def where(self, mask: Value) -> Tokens:
        texts, starts, ends = (kept(self.rows.op, x, mask) for x in (self.texts, self.starts, self.ends))
        return Tokens(texts, starts, ends, self.rows.filtered(mask))


def split_at_matches(op: Emitter, strings: Value, pattern: regex.Compiled) -> tuple[Tokens, Value]:
    """Return the matches and what lies between them, in order, and which are the matches."""
    inputs = flat(op, strings), op.constant(pattern.program), op.constant(pattern.ranges)
    texts, is_match, starts, ends, counts = op.custom("SplitAtMatches", *inputs)
    return Tokens(texts, starts, ends, Sequences.of_lengths(op, counts)), is_match
