"""Compressed gRPC messages. gRPC would expand any number of them at once, before they could be counted.

It does not say which messages it has left compressed, but their first two bytes do: no message of ours has
a field that starts as gzip or zlib does.
"""

import zlib

from grpc import StatusCode

from graphferry.server.core.aside import Pause
from graphferry.server.core.status import StatusError, invalid
from graphferry.server.core.traffic import Hold, no_room

COMPRESSED_STARTS = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_PIECE_BYTES = 1 << 20


def expand(message: bytes, limit: int, hold: Hold, pause: Pause = lambda: None) -> bytes:
    """Return what `message` expands to, which `hold` then counts. Raises `StatusError`."""
    decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
    pieces = []
    size = position = 0
    while not decompressor.eof:
        pause()
        given = message[position : position + _PIECE_BYTES]
        try:
            pieces.append(decompressor.decompress(given, _PIECE_BYTES))
        except zlib.error:
            raise invalid("the compressed message is damaged") from None
        if not given and not pieces[-1]:
            raise invalid("the compressed message is cut short")
        position += len(given) - len(decompressor.unconsumed_tail)
        size += len(pieces[-1])
        if size > limit:
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the message expands to over {limit} bytes")
        if not hold.reserve(size, len(message) + 2 * size):  # the pieces, and then the whole
            raise no_room("request")
    if position - len(decompressor.unused_data) != len(message):
        raise invalid("the compressed message has bytes after its end")
    return b"".join(pieces)
