"""The likeliest pieces of a text under a SentencePiece unigram model, with the rounding of release 0.1.96.

tensorflow-text holds that release. From 0.2.2 the library breaks ties another way, as in "###", and the
releases before that crash on some damaged models. So the library normalizes, and the search is here.
"""

import math
from array import array
from collections.abc import Iterator
from typing import Any

from graphferry.errors import GraphferryError

Piece = tuple[bytes, int, int, int]  # its text, its id, and where it starts and ends in the source

MAX_SQUARED_LENGTHS = 1 << 28  # of all pieces, in bytes: each start of a piece is kept
_UNKNOWN_PENALTY = 10


def _float32(number: float) -> float:
    return array("f", [number])[0]


class Unigram:
    def __init__(self, processor: Any, model: Any) -> None:
        """`model` is the message that the library's `processor` has loaded."""
        if sum(len(piece.text) ** 2 for piece in model.pieces) > MAX_SQUARED_LENGTHS:
            raise GraphferryError("the model's pieces are too long: their squared lengths may total 2^28")
        self._processor, self._has_bytes = processor, model.training.byte_fallback
        normal = [piece.score for piece in model.pieces if piece.type == piece.NORMAL]
        highest, lowest = max([0, *normal]), min(normal, default=math.inf)
        self._unknown_id, self._unknown_score = processor.unk_id(), _float32(lowest - _UNKNOWN_PENALTY)
        # The id and the score of each piece. What only starts a piece has neither.
        self._pieces: dict[str, tuple[int, float] | tuple[()]] = {}
        for number, piece in enumerate(model.pieces):
            if piece.type in (piece.NORMAL, piece.USER_DEFINED):
                text = piece.text.decode()
                is_normal = piece.type == piece.NORMAL
                score = piece.score if is_normal else _float32(len(piece.text) * highest) - 0.1
                self._pieces[text] = number, score
                while (text := text[:-1]) and text not in self._pieces:
                    self._pieces[text] = ()

    def encode(self, source: bytes) -> list[Piece]:
        normalized, places = self._processor.normalize(source, with_offsets=True)
        pieces: list[Piece] = []
        start = 0
        for characters, number in self._best_pieces(normalized.decode()):
            text = characters.encode()
            first, last = places[start], places[start + len(text)]
            start += len(text)
            if number == self._unknown_id and self._has_bytes:
                pieces += self._as_bytes(text, first, last)
            else:
                pieces.append((text, number, first, last))
        return pieces

    def _as_bytes(self, text: bytes, first: int, last: int) -> Iterator[Piece]:
        for count, byte in enumerate(text, 1):
            name = f"<0x{byte:02X}>"
            end = last if count == len(text) else first
            yield name.encode(), self._processor.piece_to_id(name), first, end

    def _best_pieces(self, text: str) -> list[tuple[str, int]]:
        starts, ids = self._best_paths(text)
        pieces, end = [], len(text)
        while end:
            start, number = starts[end], ids[end]
            # Unknown characters in a row are one piece, unless each becomes its bytes.
            while start and number == ids[start] == self._unknown_id and not self._has_bytes:
                start = starts[start]
            pieces.append((text[start:end], number))
            end = start
        return pieces[::-1]

    def _best_paths(self, text: str) -> tuple[list[int], list[int]]:
        """For each end, return the start and the id of the last piece on the best path that leads there."""
        size, find = len(text), self._pieces.get
        starts, ids = [-1] * (size + 1), [-1] * (size + 1)
        totals = array("f", [0]) * (size + 1)  # Each is stored as float32, but compared as float64.
        for start in range(size):
            before = totals[start]
            for end in range(start + 1, size + 1):
                if found := find(text[start:end]):
                    number, total = found[0], before + found[1]
                elif end == start + 1:
                    number, total = self._unknown_id, _float32(before + self._unknown_score)
                elif found is None:
                    break
                else:
                    continue
                if starts[end] < 0 or total > totals[end]:
                    totals[end], starts[end], ids[end] = total, start, number
        return starts, ids
