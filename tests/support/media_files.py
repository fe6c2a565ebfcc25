"""Writers of the PNG, BMP, GIF and WAV variants that libraries read but do not write."""

import struct
import zlib

import numpy as np

PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
PNG_KINDS = [(0, d) for d in (1, 2, 4, 8, 16)] + [(3, d) for d in (1, 2, 4, 8)]
PNG_KINDS += [(colour_type, d) for colour_type in (2, 4, 6) for d in (8, 16)]


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _packed(row, depth):
    if depth >= 8:
        return row.astype(f">u{depth // 8}").tobytes()
    return np.packbits(np.unpackbits(row.astype("uint8").reshape(-1, 1), axis=1)[:, -depth:]).tobytes()


def png(samples, colour_type, depth=8, interlaced=False, size=None, **chunks):
    """`samples` is [height, width, channels]. `size` is the height and width that the header claims."""
    height, width = size or samples.shape[:2]
    passes = [samples]
    if interlaced:
        starts = [
            (0, 0, 8, 8),
            (0, 4, 8, 8),
            (4, 0, 8, 4),
            (0, 2, 4, 4),
            (2, 0, 4, 2),
            (0, 1, 2, 2),
            (1, 0, 2, 1),
        ]
        passes = [samples[top::down, left::across] for top, left, down, across in starts]
    rows = b"".join(b"\0" + _packed(row, depth) for part in passes for row in part if row.size)
    header = struct.pack(">IIBBxxB", width, height, depth, colour_type, interlaced)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(kind.encode(), body) for kind, body in chunks.items())


def bmp(samples, bits, top_down=False, table=b"", compression=0):
    """`samples` is [height, width, ...], as stored. `table` is the palette or the masks."""
    height, width = samples.shape[:2]
    rows = [row.astype("<u2").tobytes() if bits == 16 else _packed(row, min(bits, 8)) for row in samples]
    body = b"".join(row + bytes(-len(row) % 4) for row in (rows if top_down else rows[::-1]))
    header = (
        struct.pack("<IiiHHI20x", 40, width, -height if top_down else height, 1, bits, compression) + table
    )
    return struct.pack("<2sI4xI", b"BM", 14 + len(header) + len(body), 14 + len(header)) + header + body


def gif_frame(indices, left=0, top=0, palette=b"", transparent=None, disposal=0, interlaced=False):
    """A palette has 128 colours, so that each code is a byte as long as the table is often cleared."""
    height, width = indices.shape
    if interlaced:
        indices = np.concatenate([indices[0::8], indices[4::8], indices[2::4], indices[1::2]])
    pixels = indices.astype("uint8").tobytes()
    blocks = [b"\x80" + pixels[start : start + 100] for start in range(0, len(pixels), 100)] + [b"\x81"]
    control = struct.pack(
        "<3sB2xBx", b"!\xf9\x04", disposal << 2 | (transparent is not None), transparent or 0
    )
    flags = (0x86 if palette else 0) | (0x40 if interlaced else 0)
    start = struct.pack("<cHHHHB", b",", left, top, width, height, flags) + palette + b"\x07"
    return control + start + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"


def gif(height, width, palette, *frames, background=0):
    return (
        struct.pack("<6sHHBBx", b"GIF89a", width, height, 0xF6, background)
        + palette
        + b"".join(frames)
        + b";"
    )


def riff_chunk(kind, body):
    return struct.pack("<4sI", kind, len(body)) + body + bytes(len(body) % 2)


def wav(samples, rate, before=b"", between=b"", after=b"", bits=16, code=1, extension=b""):
    """`samples` is [time, channels]. Other chunks may come before, between and after the two that matter."""
    frame = samples.shape[1] * bits // 8
    layout = struct.pack("<HHIIHH", code, samples.shape[1], rate, rate * frame, frame, bits) + extension
    sound = riff_chunk(b"data", samples.astype(f"<i{bits // 8}").tobytes())
    return riff_chunk(b"RIFF", b"WAVE" + before + riff_chunk(b"fmt ", layout) + between + sound + after)


def exif(orientation, order="<"):
    """TIFF data with another tag before the orientation."""
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, 2)
    return start + struct.pack(order + "HHII HHIHxx I", 0x0100, 4, 1, 7, 0x0112, 3, 1, orientation, 0)


def with_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]
