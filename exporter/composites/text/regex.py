"""Compiles RE2's regular expressions into programs for the ops ReplaceMatches and SplitAtMatches.

onnxruntime holds RE2 but offers only its full match. That is enough to ask it whether a pattern is valid, and
which characters a class takes; so only a pattern's structure is read here.
"""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphferry.exporter.lowering import Unsupported
from graphferry.ir.onnx.emit import eager
from graphferry.ir.types import STRING, Array
from graphferry.runtime.errors import RuntimeFailure

# Both are numbered as in custom_ops/src/text/regex.cc.
_Action = enum.IntEnum("_Action", "ACCEPT CHARACTER FORK JUMP MARK ASSERT BYTE", start=0)
_PLACES = {r"\A": 0, r"\z": 1, "^": 2, "$": 3, r"\b": 4, r"\B": 5}

_LAST_GROUP = 9  # that a rewrite can name
_END_OF_UNICODE = 0x110000

_PROPERTY = r"\\[pP](?:\{[^}]*\}|.)"
_ESCAPE = r"\\(?:x\{\w+\}|x\w\w|[0-7]{1,3}|.)"
_MEMBER = rf"\[:\^?\w+:\]|\\[dswDSW]|{_PROPERTY}|(?:{_ESCAPE}|[^\]])(?:-(?:{_ESCAPE}|[^\]]))?"
_NUMBER = r"(?:0|[1-9][0-9]{0,8})"
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<place>[$^]|\\[AzbB])"
    r"|\(\?(?P<flags>[-imsU]*)(?P<flags_end>[:)])"
    r"|(?P<group>\((?:\?P?<[^>]*>)?)"
    rf"|(?:(?P<repeat>[*+?])|\{{(?P<least>{_NUMBER})(?P<most>,{_NUMBER}?)?\}})(?P<lazy>\?)?"
    rf"|(?P<set>\.|{_PROPERTY}|{_ESCAPE}|\[\^?+(?:\](?:-(?:{_ESCAPE}|[^\]]))?)?+(?>{_MEMBER})*+\])"
    r"|.",
    re.DOTALL,
)

_Step = tuple[int, int, int]  # forks and jumps count from themselves, so that steps can be moved


class Compiled(NamedTuple):
    program: Array
    ranges: Array
    groups: int
    may_be_empty: bool

    @property
    def is_one_group(self) -> bool:
        """Whether the first group encloses the whole pattern."""
        marks = [[_Action.MARK, 2, 0], [_Action.MARK, 3, 0]]
        edges = self.program[[0, -2]].tolist() if len(self.program) > 1 else []
        return edges == marks and self.program.tolist().count(marks[0]) == 1


class _Piece(NamedTuple):
    steps: Sequence[_Step]
    may_be_empty: bool


@dataclass
class _Group:
    flags: set[str]
    number: int | None = None
    alternatives: list[list[_Piece]] = field(default_factory=lambda: [[]])

    def closed(self) -> _Piece:
        *earlier, steps = ([step for piece in pieces for step in piece.steps] for pieces in self.alternatives)
        remaining, tried_first = len(steps) + sum(len(way) + 2 for way in earlier), []
        for way in earlier:
            remaining -= len(way) + 2
            tried_first += [(_Action.FORK, 1, len(way) + 2), *way, (_Action.JUMP, remaining + 1, 0)]
        steps = tried_first + steps
        if self.number is not None and self.number <= _LAST_GROUP:
            steps = [(_Action.MARK, 2 * self.number, 0), *steps, (_Action.MARK, 2 * self.number + 1, 0)]
        return _Piece(steps, any(all(piece.may_be_empty for piece in pieces) for pieces in self.alternatives))


def check_syntax(pattern: str) -> None:
    try:
        _full_matches(pattern, [""])
    except RuntimeFailure:
        raise Unsupported(f"has the pattern {pattern!r:.80}, which RE2 does not accept") from None


def any_of(codes: Iterable[int]) -> str:
    """Return a pattern for one of these code points."""
    members = np.unique(np.fromiter(codes, np.int64))
    runs = np.split(members, np.flatnonzero(np.diff(members) > 1) + 1)
    ranges = "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs if run.size)
    return f"[{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"


def compiled(pattern: str) -> Compiled:
    check_syntax(pattern)
    compiler = _Compiler()
    for token in _TOKEN.finditer(pattern):
        compiler.take(token)
    return compiler.finished()


class _Compiler:
    def __init__(self) -> None:
        self._open = [_Group(set())]
        self._groups = 0
        self._ranges: list[int] = []

    def take(self, token: re.Match[str]) -> None:
        group, text = self._open[-1], token[0]
        pieces = group.alternatives[-1]
        if token["quoted"] is not None:
            pieces += map(self._literal, token["quoted"])
        elif token["place"]:
            place = text if "m" in group.flags else {"^": r"\A", "$": r"\z"}.get(text, text)
            pieces.append(_Piece([(_Action.ASSERT, _PLACES[place], 0)], True))
        elif token["flags_end"]:
            if token["flags_end"] == ":":
                self._open.append(_Group(group.flags))
            on, _, off = token["flags"].partition("-")
            self._open[-1].flags = (group.flags | set(on)) - set(off)
        elif token["group"]:
            self._groups += 1
            self._open.append(_Group(group.flags, self._groups))
        elif text == ")":
            self._open.pop()
            self._open[-1].alternatives[-1].append(group.closed())
        elif text == "|":
            group.alternatives.append([])
        elif token["repeat"] or token["least"]:
            pieces[-1] = _repeated(
                pieces[-1], *_bounds(token), lazy=bool(token["lazy"]) != ("U" in group.flags)
            )
        elif text == r"\C":
            pieces.append(_Piece([(_Action.BYTE, 0, 0)], False))
        else:
            pieces.append(self._one_of(text) if token["set"] else self._literal(text))

    def finished(self) -> Compiled:
        whole = self._open[0].closed()
        program = np.array([*whole.steps, (_Action.ACCEPT, 0, 0)], np.int32)
        actions, positions = program[:, 0], np.arange(len(program), dtype=np.int32)
        program[:, 1] += positions * np.isin(actions, [_Action.FORK, _Action.JUMP])
        program[:, 2] += positions * (actions == _Action.FORK)
        return Compiled(program, np.array(self._ranges, np.int32), self._groups, whole.may_be_empty)

    def _literal(self, character: str) -> _Piece:
        if "i" in self._open[-1].flags:
            return self._one_of(rf"\x{{{ord(character):x}}}")
        return self._character([ord(character), ord(character) + 1])

    def _one_of(self, characters: str) -> _Piece:
        return self._character(_changes(characters, "".join(sorted(self._open[-1].flags & {"i", "s"}))))

    def _character(self, changes: Sequence[int]) -> _Piece:
        self._ranges += changes
        return _Piece([(_Action.CHARACTER, len(self._ranges) - len(changes), len(self._ranges))], False)


def _bounds(token: re.Match[str]) -> tuple[int, int | None]:
    if token["repeat"]:
        return {"*": (0, None), "+": (1, None), "?": (0, 1)}[token["repeat"]]
    least, most = token["least"], token["most"]
    return int(least), None if most == "," else int(most[1:] if most else least)


def _repeated(piece: _Piece, least: int, most: int | None, *, lazy: bool) -> _Piece:
    def fork(again: int, onwards: int) -> _Step:
        return (_Action.FORK, onwards, again) if lazy else (_Action.FORK, again, onwards)

    once = list(piece.steps)
    if most is not None:
        steps = once * least
        for left in range(most - least, 0, -1):
            steps += [fork(1, left * (len(once) + 1)), *once]
    elif piece.may_be_empty:  # What such a loop prefers depends on RE2's version and on its optimiser.
        raise Unsupported(
            "has a pattern that repeats, without limit, a part that can match nothing",
            "Make that part take a character: (a*)* can be a*",
        )
    else:
        steps = [*once * max(least, 1), fork(-len(once), 1)]
        steps = steps if least else [fork(1, len(steps) + 1), *steps]
    return _Piece(steps, piece.may_be_empty or least == 0)


@functools.cache
def _changes(characters: str, flags: str) -> list[int]:
    """Return the code points at which being one of these characters starts or stops."""
    samples = np.array(_samples(characters, flags))
    taken = _full_matches(f"(?{flags}:{characters})", map(chr, samples))
    changes: list[int] = samples[np.diff(taken, prepend=False)].tolist()
    takes_irregular_forms = taken[samples >= 0x80].all()
    return changes + [_END_OF_UNICODE] * bool(taken[-1] and not takes_irregular_forms)


def _samples(characters: str, flags: str) -> list[int]:
    """Return code points, each of which can stand for all up to the next."""
    named = [*range(0o1000), *map(ord, characters)]
    named += [int(digits, 16) for digits in re.findall(r"\\x\{([0-9a-fA-F]+)\}", characters)]
    if re.search(_PROPERTY, characters):  # the planes in use, and the ends of the private ones
        named += [*range(0x40000), *range(0xE0000, 0xE1000), 0xF0000, 0xFFFFD, 0x100000, 0x10FFFD]
    elif "i" in flags:
        named += _cased()
    samples = {code + step for code in [*named, 0xE000] for step in (0, 1)}
    return sorted(code for code in samples if code < 0xD800 or 0xE000 <= code < _END_OF_UNICODE)


@functools.cache
def _cased() -> list[int]:
    return [ord(c) for c in map(chr, range(0x20000)) if c.lower() != c.upper()]


def _full_matches(pattern: str, texts: Iterable[str]) -> Array:
    matches: Array = eager.run("RegexFullMatch", 1, np.fromiter(texts, STRING), pattern=pattern)[0]
    return matches
