"""The models of the "fast" operators. Each is a FlatBuffer around tries, and becomes plain tables here."""

from __future__ import annotations

import contextlib
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Array

MAX_TRIE_NODES = 1 << 22
MAX_KEY_BYTES = 1 << 9


@contextlib.contextmanager
def opened(op: Emitter, model: Value) -> Iterator[Fields]:
    """Give a model's root table, and refuse the operator if reading it fails."""
    data = op.known(model)
    if data is None:
        raise Unsupported("needs a constant model", "Fix what it depends on:  --bind NAME=VALUE")
    try:
        buffer = data.tobytes()
        yield Fields(buffer, struct.unpack_from("<I", buffer)[0])
    except (IndexError, TypeError, ValueError, struct.error) as error:
        raise Unsupported(f"has a damaged model: {error!s:.100}") from None


class Fields:
    """A table of a FlatBuffer, whose fields go by their place in its schema."""

    def __init__(self, buffer: bytes, position: int) -> None:
        import flatbuffers  # here, so that other exports start no slower

        self._buffer, self._table = buffer, flatbuffers.Table(buffer, position)

    def number(self, field: int, code: str, default: int = 0) -> Any:
        """`code` is the number's format in `struct`."""
        offset = self._offset(field)
        return (
            struct.unpack_from(f"<{code}", self._buffer, self._table.Pos + offset)[0] if offset else default
        )

    def array(self, field: int, dtype: str) -> Array:
        offset = self._offset(field)
        if not offset:
            return np.empty(0, dtype)
        return np.frombuffer(self._buffer, dtype, self._table.VectorLen(offset), self._table.Vector(offset))

    def string(self, field: int) -> bytes:
        return self.array(field, "u1").tobytes()

    def strings(self, field: int) -> list[bytes]:
        count = len(self.array(field, "<u4"))
        first = self._table.Vector(self._offset(field)) if count else 0
        strings, total = [], 0
        for place in range(first, first + 4 * count, 4):
            strings.append(self._table.String(place))
            if (total := total + len(strings[-1])) > len(self._buffer):
                raise ValueError("its strings overlap")
        return strings

    def trie(self, field: int) -> Array:
        """Return the units of a field that is a table of nothing else."""
        offset = self._offset(field)
        if not offset:
            return np.empty(0, np.int32)
        return Fields(self._buffer, self._table.Indirect(self._table.Pos + offset)).array(0, "<i4")

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))


class Trie:
    """A double-array trie, as darts-clone lays it out. The child by `byte` is the unit at `base ^ byte`."""

    def __init__(self, units: Array) -> None:
        units, places = units.astype(np.int64), np.arange(len(units))
        self._units = units.tolist()
        self._bases = (places ^ (units >> 10 << ((units & 0x200) >> 6))).tolist()
        self._children = defaultdict(list)
        labels = units & 0x800000FF  # The high bit marks a unit that holds a value.
        for node in np.flatnonzero((labels > 0) & (labels < 256)).tolist():
            self._children[node ^ (self._units[node] & 0xFF)].append(node)

    def entries(self, root: int = 0, prefix: bytes = b"") -> Iterator[tuple[bytes, int, int]]:
        """Yield each key below a node, with its value and the node where it ends."""
        pending = [(root, prefix)]
        for _ in range(MAX_TRIE_NODES):
            if not pending:
                return
            node, key = pending.pop()
            if len(key) > MAX_KEY_BYTES:
                raise ValueError(f"its trie has a key of more than {MAX_KEY_BYTES} bytes")
            base = self._bases[node]
            if self._units[node] & 0x100:
                yield key, self._units[base] & 0x7FFFFFFF, node
            pending += [(child, key + bytes([child ^ base])) for child in self._children.get(base, ())]
        raise ValueError(f"its trie has more than {MAX_TRIE_NODES:,} nodes")


@dataclass(frozen=True)
class WordPieceModel:
    ids: dict[bytes, int]
    prefix: str  # of the pieces that continue a word
    unknown_token: str
    unknown_id: int
    max_bytes: int
    punctuation: list[int] | None  # the characters that are words by themselves; None if it gets single words


def word_piece_model(fields: Fields) -> WordPieceModel:
    trie, links = Trie(fields.array(0, "<u4")), fields.array(1, "<u8") & 0xFFFFFFFF
    prefix, unknown_id, splits_words = fields.string(5), fields.number(7, "i"), fields.number(10, "?")
    after_punctuation = fields.number(9, "I")
    ids, punctuation = {}, []
    for key, value, node in (*trie.entries(), *trie.entries(fields.number(3, "I"), prefix)):
        text, number = key.decode(), _piece_id(value)
        is_punctuation = splits_words and links[node] == after_punctuation
        if is_punctuation:
            punctuation.append(ord(text))
        if number != unknown_id or not is_punctuation:  # It lists those that the vocabulary lacks, too.
            ids[key] = number
    # The bare prefix may be a piece, but is never in the trie.
    bare = fields.array(8, "<i4").tolist()
    if len(bare) == 1 and _piece_id(bare[0]) != unknown_id:
        ids[prefix] = _piece_id(bare[0])
    return WordPieceModel(
        ids,
        prefix.decode(),
        fields.string(6).decode(),
        unknown_id,
        fields.number(4, "i"),
        punctuation if splits_words else None,
    )


def _piece_id(value: int) -> int:
    return value >> 8 & 0x3FFFFF


def word_piece_spellings(fields: Fields) -> tuple[list[bytes], Array, bytes]:
    """Return each id's piece without its prefix, whether it continues a word, and that prefix."""
    if not fields.number(11, "?"):
        raise Unsupported("has a model that cannot detokenize", "Build it with support_detokenization=True")
    pieces, continues = fields.strings(12), fields.array(13, "u1") != 0
    if len(pieces) != len(continues):
        raise ValueError("its lists of pieces differ in length")
    return pieces, continues, fields.string(5)


def normalizer_changes(fields: Fields) -> dict[int, bytes]:
    """Return what FastBertNormalize puts in the place of each code point that it changes."""
    values = {ord(key.decode()): value for key, value, _ in Trie(fields.array(1, "<u4")).entries()}
    values[0] = fields.number(2, "i")
    pool, changes = fields.string(3), {}
    for code, value in sorted(values.items()):
        if value & 1 << 30:
            start, length = value >> 6 & 0xFFFFFF, value & 0x3F
            changes[code] = pool[start : start + length]
    return changes


@dataclass(frozen=True)
class UnigramModel:
    tables: tuple[Array, ...]  # SplitUnigrams' inputs
    settings: dict[str, Any]  # and its attributes
    first_id: int  # of the piece at position 0
    start_id: int
    end_id: int


def unigram_model(fields: Fields) -> UnigramModel:
    _check_version(fields)
    settings = {
        "unknown_id": fields.number(3, "i", -1),
        "unknown_score": fields.number(4, "f"),
        "merge_spaces": fields.number(8, "?"),
        "add_space": fields.number(9, "?"),
        "escape_spaces": fields.number(10, "?"),
    }
    tables = fields.trie(6), fields.array(7, "<f4"), fields.trie(11), fields.array(12, "u1")
    return UnigramModel(tables, settings, *(fields.number(field, "i") for field in (5, 1, 2)))


def unigram_spellings(fields: Fields) -> tuple[list[bytes], list[bytes], int]:
    """Return how each piece is spelled inside a text and at its start, and the first one's id."""
    _check_version(fields)
    pieces = [piece.partition(b"\0")[0] for piece in fields.strings(2)]
    at_start = [piece.removeprefix(b" ") for piece in pieces] if fields.number(5, "?") else pieces
    return pieces, at_start, fields.number(1, "i")


def _check_version(fields: Fields) -> None:
    if fields.number(0, "b"):
        raise ValueError("its version is not 0")
