"""Damaged pictures and sounds for the decoders, and odd arrays for the encoders."""

import functools
import io
import re
import struct

import numpy as np
from PIL import Image

from support import media_files, mutation
from support.fuzzing.python_ops import call_oddly


def _by_pillow(rng, kind, mode, **options):
    frames = [Image.fromarray(rng.integers(0, 256, (19, 21, 3), np.uint8)).convert(mode) for _ in range(2)]
    file = io.BytesIO()
    frames[0].save(file, kind, **options, **({"append_images": frames[1:]} if "save_all" in options else {}))
    return file.getvalue()


@functools.cache
def pictures():
    """Return small files, by format."""
    rng = np.random.default_rng(0)
    pillow, turned = functools.partial(_by_pillow, rng), b"Exif\0\0" + media_files.exif(6)

    def noise(depth, *channels):
        return rng.integers(0, 2**depth, (9, 11, *channels))

    def png(colour_type, depth):
        chunks = {
            3: {"PLTE": rng.bytes(3 << min(depth, 8)), "tRNS": b"\0"},
            0: {"tRNS": bytes(2)},
            2: {"tRNS": bytes(6)},
        }
        samples, extra = noise(depth, media_files.PNG_CHANNELS[colour_type]), chunks.get(colour_type, {})
        return media_files.png(samples, colour_type, depth, rng.random() < 0.5, eXIf=turned[6:], **extra)

    frame = functools.partial(media_files.gif_frame, noise(7))
    runs = np.frombuffer(b"\3\1\0\3\1\2\3\0\0\0\0\2\1\1\2\5\0\1\0\0", np.uint8).reshape(1, -1)
    return {
        "JPEG": [
            *(pillow("JPEG", mode, progressive=p) for mode in ("L", "RGB", "CMYK") for p in (False, True)),
            pillow("JPEG", "RGB", subsampling=0, exif=turned),
            pillow("JPEG", "RGB", subsampling=1, restart_marker_blocks=1),
        ],
        "PNG": [*(png(*kind) for kind in media_files.PNG_KINDS), pillow("PNG", "RGBA", save_all=True)],
        "BMP": [
            *(pillow("BMP", mode) for mode in ("1", "L", "P", "RGB", "RGBA")),
            media_files.bmp(noise(16), 16, True, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), compression=3),
            media_files.bmp(runs, 8, table=rng.bytes(1024), compression=1),
        ],
        "GIF": [
            pillow("GIF", "P", save_all=True),
            media_files.gif(
                12, 14, rng.bytes(384), frame(disposal=2), frame(2, 1, rng.bytes(384), 5, 3, True)
            ),
        ],
        "WebP": [
            pillow("WEBP", "RGB"),
            pillow("WEBP", "RGBA", lossless=True, exif=turned),
            pillow("WEBP", "RGBA", save_all=True),
        ],
    }


def _with_true_checksums(png):
    """Or nearly all damage would be found by the first check."""
    chunks, at = [png[:8]], 8
    while at + 12 <= len(png) and (end := at + 8 + int.from_bytes(png[at : at + 4])) + 4 <= len(png):
        chunks.append(media_files.png_chunk(png[at + 4 : at + 8], png[at + 8 : end]))
        at = end + 4
    return b"".join(chunks) + png[at:]


def _in_header(random, data):
    """Put an odd number where sizes and lengths are: near the start, or after a marker or a chunk's name."""
    marks = [m.start() for m in re.finditer(rb"\xff[\xc0-\xfe]|[A-Z][A-Za-z8]{2}|data|fmt|\x00,|\x00!", data)]
    at, length = random.choice([0, 0, 20, *marks[:16]]) + random.randrange(24), random.choice((1, 2, 4))
    number = random.choice([*mutation.NUMBERS, 8000, 65500]) % 256**length
    field = number.to_bytes(length, random.choice(["big", "little"])) * random.choice((1, 1, 2))
    return data[:at] + field + data[at + len(field) :]


def damaged(random, data):
    for _ in range(random.choice((0, 1, 1, 1, 1, 2, 2, 4))):
        data = random.choice([mutation.in_bytes, _in_header])(random, data)
    return _with_true_checksums(data) if data.startswith(b"\x89PNG") and random.random() < 0.8 else data


def damaged_picture(random):
    return damaged(random, random.choice(random.choice(list(pictures().values()))))


def damaged_sound(random):
    samples = np.arange(random.choice((0, 6, 60))).reshape(-1, random.choice((1, 2, 3)))
    chunks = {place: media_files.riff_chunk(b"LIST", b"odd") for place in ("before", "between", "after")}
    kept = {place: chunk for place, chunk in chunks.items() if random.random() < 0.2}
    return damaged(random, media_files.wav(samples, 16000, **kept))


def decode_picture(random, folder):
    call_oddly(random, "DecodePicture", damaged_picture)


def decode_as_tensorflow(random, folder):
    window = random.choice([[], [], [], random.choices([0, 1, 8, 11, -1, 2**31 - 1], k=4)])
    usual = {"channels": random.choice((0, 0, 1, 3, 4)), "ratio": random.choice((1, 1, 2, 4, 8))}
    given = usual | {"window": np.int32(window)} if random.random() < 0.9 else {}
    call_oddly(random, random.choice([*["DecodeImage"] * 9, "JpegShape"]), damaged_picture, **given)


def decode_sound(random, folder):
    call_oddly(random, "DecodeWav", damaged_sound)


def encode(random, folder):
    names = ["EncodePng", "EncodeJpeg", "EncodeWav", "EncodeMasks", "ResizeWithPillow", "LimitPictures"]
    call_oddly(random, random.choice(names), damaged_picture)


TARGETS = {
    "pictures": decode_picture,
    "tensorflow-pictures": decode_as_tensorflow,
    "sounds": decode_sound,
    "encoders": encode,
}
