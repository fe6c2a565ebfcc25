"""Where a place in a normalized string lay before, as ICU's record of its edits says."""

import bisect
import functools
import itertools
import unicodedata
from collections.abc import Iterator
from typing import Any

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.text.normalization import normalized
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError

_APART: dict[str, Any] = {"NFC": "NFD", "NFKC": "NFKD"}
_JAMO_MIDDLE, _JAMO_LAST = range(0x1161, 0x1176), range(0x11A8, 0x11C3)


def source_offsets(sources: Array, offsets: Array, rows: Array) -> list[int]:
    """Each source starts with its form and a colon. `rows` gives each offset's source."""
    if rows.size and not 0 <= rows.min() <= rows.max() < len(sources):
        raise GraphferryError("`rows` must be positions in `sources`")
    edits = [_Edits(source) for source in sources]
    return [edits[row].source_of(offset) for row, offset in zip(rows.tolist(), offsets.tolist(), strict=True)]


class _Edits:
    """A string in segments, each of which is either kept or replaced as a whole."""

    def __init__(self, source: bytes) -> None:
        prefix, _, string = source.partition(b":")
        form = prefix.decode(errors="replace")
        if form not in _APART:
            raise GraphferryError("a source must start with NFC: or NFKC:")
        text = string.decode(errors="surrogateescape")
        old = [part.encode(errors="surrogateescape") for part in _segments(text, form)]
        new = [normalized(part, form) for part in old]
        self._is_kept = [a == b for a, b in zip(old, new, strict=True)]
        self._old, self._new = ([0, *itertools.accumulate(map(len, parts))] for parts in (old, new))

    def source_of(self, offset: int) -> int:
        if not 0 < offset < self._new[-1]:
            return self._old[-1] if offset > 0 else 0
        segment = bisect.bisect(self._new, offset) - 1
        inside = offset - self._new[segment]
        return self._old[segment] + inside if self._is_kept[segment] or not inside else self._old[segment + 1]


def _segments(text: str, form: str) -> Iterator[str]:
    """Cut wherever composing cannot reach across."""
    start = 0
    for at in range(1, len(text)):
        if _opens(text[at], form) or _closes(text[at - 1], form) or _is_whole_syllable(text, start, at):
            yield text[start:at]
            start = at
    yield text[start:]


def _is_whole_syllable(text: str, start: int, end: int) -> bool:
    """ICU composes Hangul by itself, without the marks that follow."""
    if end - start > 3 or ord(text[end - 1]) not in _JAMO_LAST:
        return False
    return len(unicodedata.normalize("NFC", text[start:end])) == 1 < end - start


@functools.lru_cache(maxsize=1 << 14)
def _opens(character: str, form: str) -> bool:
    first = unicodedata.normalize(_APART[form], character)[0]
    return not unicodedata.combining(first) and first not in _second_parts()


@functools.lru_cache(maxsize=1 << 14)
def _closes(character: str, form: Any) -> bool:
    """Whether nothing that follows can compose with it. For a character that it changes, ICU asks more."""
    whole, apart = (unicodedata.normalize(each, character) for each in (form, _APART[form]))
    if whole != character and (whole != apart or unicodedata.combining(apart[-1]) > 1):
        return False
    if not _starters(whole) or (len(_starters(apart)) == 1 and apart[0] in _second_parts()):
        return False
    longer = (whole + part for part in _second_parts())
    return all(_starters(unicodedata.normalize(form, text)) == _starters(text) for text in longer)


def _starters(text: str) -> list[str]:
    return [character for character in text if not unicodedata.combining(character)]


@functools.cache
def _second_parts() -> set[str]:
    """Return the characters that compose with an earlier one."""
    found = {*_JAMO_MIDDLE, *_JAMO_LAST}
    for character in map(chr, range(0x20000)):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", character):
            found.add(int(parts[1], 16))
    return set(map(chr, found))


SOURCE_OFFSETS = CustomOp(
    name="SourceOffsets",
    inputs={"sources": "string[count]", "offsets": "int64[total]", "rows": "int64[total]"},
    outputs={"source_offsets": "int64[total]"},
    python=source_offsets,
)
