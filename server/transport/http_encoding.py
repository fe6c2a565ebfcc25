"""Compressed HTTP bodies. aiohttp would take gzip that ends before its checksum."""

import zlib

from aiohttp import StreamReader

from graphferry.server.core.status import invalid

ENCODINGS = ("gzip", "deflate", "br", "zstd")  # that change a body's bytes

_PIECE_BYTES = 256 << 10
_GIVEN_BYTES = 16 << 10  # zlib copies what it leaves over
_GZIP = zlib.MAX_WBITS | 16
_DAMAGED = "the body is cut short or wrongly encoded"


class Expanded:
    """Reads like the stream that it expands, but a piece may be empty before the end."""

    def __init__(self, content: StreamReader, encoding: str) -> None:
        if encoding not in ("gzip", "deflate"):
            raise invalid(f"the Content-Encoding {encoding} is not supported; expected gzip or deflate")
        self._content = content
        self._encoding = encoding
        self._member: zlib._Decompress | None = None  # until its end. Another may follow it.
        self._rest = b""

    def at_eof(self) -> bool:
        return not self._member and not self._rest and self._content.at_eof()

    async def readany(self) -> bytes:
        given = self._rest or await self._content.read(_GIVEN_BYTES)
        if not given and not self._member:
            return b""
        member = self._member or zlib.decompressobj(self._window_bits(given[0]))
        try:
            piece = member.decompress(given, _PIECE_BYTES)
        except zlib.error:
            raise invalid(_DAMAGED) from None
        if not (given or piece or member.eof):
            raise invalid(_DAMAGED)
        self._member, self._rest = (
            (None, member.unused_data) if member.eof else (member, member.unconsumed_tail)
        )
        return piece

    def _window_bits(self, first_byte: int) -> int:
        if self._encoding == "gzip":
            return _GZIP
        has_header = first_byte & 0xF == zlib.DEFLATED  # Some clients leave it out.
        return zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
