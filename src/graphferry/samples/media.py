"""Made-up files, for a model that decodes its strings."""

from __future__ import annotations

import base64
import io
from collections.abc import Collection, Iterator

import numpy as np

from graphferry.custom_ops.ops.media.wav import encode_wav
from graphferry.samples.pictures import made_up_picture

_SIDE = 224
_SAMPLE_RATE = 16_000


def made_up_files(custom_ops: Collection[str], random: np.random.Generator) -> Iterator[list[bytes]]:
    """Yield some files in each form that the ops of a model may want. A run finds which it takes."""
    if "DecodeWav" in custom_ops:
        sounds = [_sound(random) for _ in range(3)]
        yield sounds
        yield [base64.urlsafe_b64encode(file) for file in sounds]
    if "DecodePicture" in custom_ops:  # A pipeline's, which may look for text.
        yield [made_up_picture()]
    if not {"DecodeImage", "DecodePicture", "JpegShape"}.isdisjoint(custom_ops):
        photos = [_picture(random, "JPEG") for _ in range(3)]
        yield photos
        yield [_example(file) for file in photos]
        yield [base64.urlsafe_b64encode(file) for file in photos]
        for kind in ("BMP", "WEBP"):
            yield [_picture(random, kind)]


def _picture(random: np.random.Generator, kind: str) -> bytes:
    """It has no flat areas, in which a detector's scores would tie."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8)).resize((_SIDE, _SIDE)).save(file, kind)
    return file.getvalue()


def _sound(random: np.random.Generator) -> bytes:
    noise = random.uniform(-0.5, 0.5, (_SAMPLE_RATE, 1)).astype(np.float32)
    return encode_wav(noise, np.array(_SAMPLE_RATE, np.int32))


def _example(file: bytes) -> bytes:
    """Return a tf.Example with the one feature that TensorFlow's own vision models require."""
    feature = _field(1, _field(1, file))  # a list of bytes
    return _field(1, _field(1, _field(1, b"image/encoded") + _field(2, feature)))


def _field(number: int, body: bytes) -> bytes:
    length, header = len(body), bytearray([number << 3 | 2])
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body
