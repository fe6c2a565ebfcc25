"""GIF files, as frames of palette indices. Pillow undoes the compression.

We read the blocks, since Pillow gives frames only as it would show them, and TensorFlow shows them otherwise.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphferry.custom_ops.ops.media.files import Pixels, check_size, parts

_EXTENSION, _FRAME, _END = b"!,;"
_GRAPHIC_CONTROL = 0xF9
_HAS_PALETTE, _INTERLACED = 0x80, 0x40


@dataclass
class Frame:
    left: int
    top: int
    width: int
    height: int
    palette: Pixels
    transparent: int | None
    is_interlaced: bool
    compressed: bytes

    def draw(self, canvas: Pixels) -> None:
        """Paint the pixels that are not transparent, as far as they lie on the canvas."""
        from PIL import Image

        check_size(self.height, self.width)
        code_size, blocks = self.compressed[0], self.compressed[1:]
        size = (self.width, self.height)
        indices = np.asarray(Image.frombytes("P", size, blocks, "gif", code_size, self.is_interlaced, -1))
        area = canvas[self.top : self.top + self.height, self.left : self.left + self.width]
        indices = indices[: area.shape[0], : area.shape[1]]
        is_opaque = indices != (-1 if self.transparent is None else self.transparent)
        if np.max(indices, where=is_opaque, initial=0) >= len(self.palette):
            raise ValueError("a pixel's colour is not in the palette")
        colours = self.palette.take(indices, axis=0, mode="clip")
        np.copyto(area, colours, where=self.transparent is None or is_opaque[..., None])


def screen(data: bytes) -> tuple[int, int, Pixels]:
    """Return the height, the width and the background colour."""
    width, height, flags, background = struct.unpack_from("<HHBB", data, 6)
    palette = _palette(data, 13, flags)
    return height, width, palette[background] if background < len(palette) else np.zeros(3, np.uint8)


def frames(data: bytes) -> Iterator[Frame]:
    """Yield one frame or more, still compressed."""
    shared_palette = _palette(data, 13, data[10])
    position = 13 + shared_palette.size
    transparent = None
    is_empty = True
    for _ in parts():
        kind = data[position] if position < len(data) else _END
        if kind == _END:
            break
        if kind == _EXTENSION:
            if data[position + 1] == _GRAPHIC_CONTROL:
                transparent = data[position + 6] if data[position + 3] & 1 else None
            position = _after_blocks(data, position + 2)
        elif kind == _FRAME:
            left, top, width, height, flags = struct.unpack_from("<HHHHB", data, position + 1)
            own_palette = _palette(data, position + 10, flags)
            start = position + 10 + own_palette.size
            position = _after_blocks(data, start + 1)
            palette = own_palette if own_palette.size else shared_palette
            is_interlaced = bool(flags & _INTERLACED)
            yield Frame(left, top, width, height, palette, transparent, is_interlaced, data[start:position])
            transparent, is_empty = None, False
        else:
            raise ValueError(f"there is an unknown block at byte {position}")
    if is_empty:
        raise ValueError("it holds no picture")


def _palette(data: bytes, position: int, flags: int) -> Pixels:
    colours = 2 << (flags & 7) if flags & _HAS_PALETTE else 0
    (table,) = struct.unpack_from(f"{3 * colours}s", data, position)
    return np.frombuffer(table, np.uint8).reshape(colours, 3)


def _after_blocks(data: bytes, position: int) -> int:
    while data[position]:
        position += 1 + data[position]
    return position + 1
