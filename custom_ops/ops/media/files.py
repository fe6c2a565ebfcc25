"""What all picture formats share: telling them apart, the limits on size, and errors that name the cause."""

import contextlib
import re
import struct
import zlib
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError

Pixels = npt.NDArray[np.uint8]
Samples = npt.NDArray[np.uint8 | np.uint16]

MAX_PIXELS = 1 << 26  # in all frames together; a 64-megapixel photo fits
MAX_FRAMES = 10_000
MAX_PARTS = 200_000  # segments, chunks or blocks, each of which takes a step in Python

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WebP")

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF....WEBP",
}
_LOOKALIKES = {
    "a picture that is still in base64": rb"\s*\"?([/_]9j[/_]|iVBORw0K|R0lGOD|UklGR|Qk[0-3]\S{9})",
    "a data: URL, and not the file's own bytes": rb"data:",
    "a URL, and not the file's own bytes": rb"(https?|file|s3|gs)://",
    "a file's name, and not its bytes": rb"(?i:[^\0\n]{1,250}\.(jpe?g|png|bmp|gif|webp|wav)\s*\Z)",
    "Python's text for a `bytes` object": rb"b['\"]",
    "a picture that was mangled as text": rb"\xef\xbf\xbd|\xc3\xbf\xc3\x98|(\xc2\x89|\x89)PNG",
    "a multipart form, and not the file alone": rb"--[^\r\n]+\r?\n(?i:content-)",
    "a PDF document": rb"%PDF",
    "an AVIF picture": rb"....ftypavi",
    "a HEIC picture": rb"....ftyp(hei|hev|mif1|msf1)",
    "an MP4 or QuickTime file": rb"....ftyp",
    "a TIFF picture or a camera's raw file": rb"II[*+]\0|MM\0[*+]",
    "a JPEG XL picture": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG 2000 picture": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "a WAV file": rb"RIFF....WAVE",
    "an MP3 file": rb"ID3|\xff[\xf2\xf3\xfa\xfb]",
    "a FLAC file": rb"fLaC",
    "an Ogg file": rb"OggS",
    "a compressed archive": rb"PK\x03\x04|\x1f\x8b",
    "SVG, HTML or XML": rb"\s*<[?!a-zA-Z]",
    "JSON": rb"\s*[{\[]\s*[\"{\[]",
}


def format_of(data: bytes) -> str:
    """Return which of `FORMATS` a file starts as."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return name
    raise GraphferryError(f"expected a JPEG, PNG, BMP, GIF or WebP picture, but {describe(data)}")


def describe(data: bytes) -> str:
    """Return a clause that says what some unexpected bytes seem to be."""
    if not data:
        return "the data is empty"
    pictures = {f"a {name} picture": signature for name, signature in _SIGNATURES.items()}
    for description, signature in (pictures | _LOOKALIKES).items():
        if re.match(signature, data[:300], re.DOTALL):
            return f"the data looks like {description}"
    return f"the data starts with the bytes {data[:8].hex(' ')}"


def check_size(height: int, width: int, frames: int = 1) -> None:
    if height <= 0 or width <= 0:
        raise GraphferryError(f"the picture has no pixels: it is {width} wide and {height} high")
    if frames > MAX_FRAMES:
        raise GraphferryError(f"the picture has more than {MAX_FRAMES:,} frames, which is the limit")
    if frames * height * width > MAX_PIXELS:
        size = (
            f"{width} x {height} pixels" if frames == 1 else f"{frames} frames of {width} x {height} pixels"
        )
        raise GraphferryError(f"the picture has {size}, and the limit is {MAX_PIXELS:,} pixels in all")


def parts() -> Iterator[int]:
    """Count a file's parts, and refuse one too many."""
    yield from range(MAX_PARTS)
    raise ValueError(f"it has more than {MAX_PARTS:,} parts, which is the limit")


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Report what the libraries, and our own parsers, raise for a damaged file of the format `name`."""
    try:
        yield
    except (struct.error, IndexError) as error:
        raise GraphferryError(f"cannot decode the {name} file: it is cut short") from error
    except (ValueError, OSError, EOFError, SyntaxError, zlib.error) as error:
        raise GraphferryError(f"cannot decode the {name} file: {error}") from error
