"""WordPiece: cut each word, from the left, into the longest pieces that a vocabulary has."""

import bisect
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.text.stored_models import parsed_once
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError

UNKNOWN = -1
# As in DecodeUtf8, the longest start of a valid sequence counts as one character.
_CHARACTER = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]"
    rb"|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xef](?<!\xed)[\x80-\xbf])[\x80-\xbf]?"
    rb"|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}"
    rb"|.",
    re.DOTALL,
)

_Piece = tuple[bytes, int, int, int]  # its text, its id, and where it starts and ends in its word


class _Vocabulary(NamedTuple):
    ids: Mapping[bytes, int]
    longest: int  # in bytes


def vocabulary_attribute(ids: Mapping[bytes, int]) -> str:
    return json.dumps({piece.decode(errors="surrogateescape"): number for piece, number in ids.items()})


@parsed_once
def _vocabulary(attribute: str) -> _Vocabulary:
    try:
        given = json.loads(attribute).items()
        ids = {piece.encode(errors="surrogateescape"): int(number) for piece, number in given}
    except (ValueError, AttributeError, TypeError, OverflowError, RecursionError) as error:
        raise GraphferryError(
            f"`vocabulary` must be a JSON object of pieces and their ids: {error}"
        ) from None
    return _Vocabulary(ids, max(map(len, ids), default=0))


def split_word_pieces(
    words: Array, *, vocabulary: str, prefix: str, max_bytes: int, max_characters: int, split_unknown: bool
) -> tuple[Any, ...]:
    known, mark = _vocabulary(vocabulary), prefix.encode()
    pieces: list[_Piece] = []
    counts = []
    for word in words:
        if len(word) > max_bytes:
            found = [(word, UNKNOWN, 0, len(word))]
        elif word and word in known.ids and max_characters <= 0:
            found = [(word, known.ids[word], 0, len(word))]
        else:
            found = _longest_pieces(word, known, mark, max_characters, split_unknown)
        pieces += found
        counts.append(len(found))
    return *([piece[column] for piece in pieces] for column in range(4)), counts


def _longest_pieces(
    word: bytes, known: _Vocabulary, mark: bytes, max_characters: int, split_unknown: bool
) -> list[_Piece]:
    edges = range(len(word) + 1) if word.isascii() else [0, *(c.end() for c in _CHARACTER.finditer(word))]
    pieces = []
    first = 0
    while (start := edges[first]) < len(word):
        last = max(bisect.bisect(edges, start + known.longest) - 1, first + 1)
        if max_characters > 0:
            last = min(last, first + max_characters)
        before = mark if start else b""
        while (text := before + word[start : edges[last]]) not in known.ids and last > first + 1:
            last -= 1
        if text not in known.ids and not split_unknown:
            return [(word, UNKNOWN, 0, len(word))]
        pieces.append((text, known.ids.get(text, UNKNOWN), start, edges[last]))
        first = last
    return pieces


SPLIT_WORD_PIECES = CustomOp(
    name="SplitWordPieces",
    inputs={"words": "string[count]"},
    outputs={
        "pieces": "string[total]",
        "ids": "int64[total]",
        "starts": "int64[total]",
        "ends": "int64[total]",
        "piece_counts": "int64[count]",
    },
    attributes={
        "vocabulary": "{}",
        "prefix": "##",
        "max_bytes": 100,
        "max_characters": 0,
        "split_unknown": False,
    },
    python=split_word_pieces,
    prepare=lambda vocabulary, **_: _vocabulary(vocabulary),
)
