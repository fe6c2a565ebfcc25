"""`DecodePicture` and `EncodePng`, against the pixels that went into each file, or Pillow's own readers."""

import base64
import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from graphferry import GraphferryError, ir
from graphferry.custom_ops.ops.media.decode_picture import decode_picture
from graphferry.custom_ops.ops.media.encode_png import encode_png
from support import media_files as files

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
PHOTO = Image.fromarray(RANDOM.integers(0, 256, (5, 7, 3), "uint8")).resize((37, 21))


def decode(data):
    return decode_picture(np.array(data, object))


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def assert_same(got, want):
    np.testing.assert_array_equal(got, np.asarray(want, "uint8"), strict=True)


JPEG, PNG, BMP, GIF, WEBP = FILES = [saved(PHOTO, kind) for kind in ("JPEG", "PNG", "BMP", "GIF", "WEBP")]
TABLES, FRAME, SCAN = (JPEG.index(marker) for marker in (b"\xff\xdb", b"\xff\xc0", b"\xff\xda"))


def test_the_ops_undo_each_other_in_a_graph():
    assert_same(ir.ops.decode_picture(ir.ops.encode_png(np.asarray(PHOTO))), PHOTO)


def test_every_format_and_mode_gives_rgb():
    modes = {
        "JPEG": "L RGB",
        "PNG": "1 L LA P RGB RGBA",
        "BMP": "1 L P RGB RGBA",
        "GIF": "L P",
        "WEBP": "RGB RGBA",
    }
    for kind, names in modes.items():
        for mode in names.split():
            data = saved(PHOTO.convert(mode), kind, progressive=mode == "RGB")
            assert_same(decode(data), by_pillow(data))


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_an_animation_gives_its_first_frame(kind):
    data = saved(PHOTO, kind, save_all=True, append_images=[ImageOps.invert(PHOTO)])
    assert_same(decode(data), by_pillow(data))


def test_a_gif_shows_its_background_where_it_has_no_pixel():
    frame = files.gif_frame(np.array([[1, 2]]), left=1, transparent=2)
    data = files.gif(1, 3, bytes(range(128)) * 3, frame, background=3)
    assert_same(decode(data), [[[9, 10, 11], [3, 4, 5], [9, 10, 11]]])


def test_every_kind_of_png_gives_its_high_bits():
    for colour_type, depth in files.PNG_KINDS:
        stored = RANDOM.integers(0, 2**depth, (9, 11, files.PNG_CHANNELS[colour_type]))
        palette = RANDOM.integers(0, 256, (256, 3), "uint8")
        want = stored >> 8 if depth == 16 else stored * 255 // (2**depth - 1)
        want = {0: want[..., [0] * 3], 3: palette[stored[..., 0] % 256], 4: want[..., [0] * 3]}.get(
            colour_type, want
        )
        for interlaced in (False, True):
            assert_same(
                decode(files.png(stored, colour_type, depth, interlaced, PLTE=palette.tobytes())),
                want[..., :3],
            )


def test_rare_bmps_give_opencvs_pixels():
    greys = bytes(value for level in range(16) for value in (level, level, level, 0))
    assert_same(decode(files.bmp(np.array([[0, 9]]), 4, table=greys)), [[[0] * 3, [9] * 3]])
    white = np.array([[0xFFFF]])
    assert_same(decode(files.bmp(white, 16)), [[[248, 248, 248]]])
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    assert_same(decode(files.bmp(white, 16, table=masks, compression=3)), [[[248, 252, 248]]])


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:0"])  # simplejpeg cannot read the second in CMYK
def test_cmyk_is_near_pillows_colours(subsampling):
    inks = Image.merge("CMYK", [*PHOTO.split(), PHOTO.convert("L")])
    data = saved(inks, "JPEG", subsampling=subsampling)
    assert abs(decode(data).astype(int) - by_pillow(data)).max() <= 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_photo_is_turned_upright(kind):
    for orientation in range(10):
        data = saved(PHOTO, kind, exif=b"Exif\0\0" + files.exif(orientation, "<>"[orientation % 2]))
        assert_same(decode(data), ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


HARMLESS = {
    "a second picture": JPEG + saved(PHOTO.rotate(90), "JPEG"),
    "no end marker": JPEG[:-2],
    "bytes before the end": JPEG[:-2] + bytes(20) + JPEG[-2:],
    "bytes between segments": JPEG[:TABLES] + b"abc\xff" + JPEG[TABLES:],
    "an unknown JFIF version": JPEG[:11] + b"\2" + JPEG[12:],
    "a scan of no coefficients": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
    "half a colour profile": files.with_segment(JPEG, 0xE2, b"ICC_PROFILE\0\2\1abc"),
    "damaged EXIF": files.with_segment(JPEG, 0xE1, b"Exif\0\0" + files.exif(6)[:20]),
    "a thumbnail": files.with_segment(
        JPEG, 0xE1, b"Exif\0\0" + files.exif(1) + saved(PHOTO.reduce(4), "JPEG")
    ),
}


@pytest.mark.parametrize("fault", HARMLESS)
def test_the_harmless_faults_of_cameras_change_nothing(fault, capfd):
    assert_same(decode(HARMLESS[fault]), by_pillow(JPEG))
    assert capfd.readouterr() == ("", "")


def test_a_damaged_comment_and_trailing_bytes_change_nothing():
    comment = files.png_chunk(b"zTXt", b"a\0\0b")
    assert_same(decode(PNG[:33] + comment + comment[:-1] + b"?" + PNG[33:]), PHOTO)
    for data in FILES:
        assert_same(decode(data + b"\r\n"), by_pillow(data))


LIMIT = "and the limit is 67,108,864 pixels"
REFUSED = [
    (b"", "the data is empty"),
    (b"\1\2", "starts with the bytes 01 02"),
    *((base64.b64encode(data), "still in base64") for data in FILES),
    (b"data:image/png;base64,iVBOR", "a data: URL"),
    (b"photos/cat.JPG\n", "a file's name"),
    (JPEG.decode(errors="replace").encode(), "mangled as text"),
    (b"%PDF-1.7", "a PDF document"),
    (b"\0\0\0\x18ftypheic", "a HEIC picture"),
    (saved(PHOTO, "TIFF"), "a TIFF picture"),
    (JPEG[:-50], "JPEG file: it is cut short"),
    (JPEG[:-50] + JPEG[-2:], "premature end of data"),
    (JPEG[:-2] + JPEG[SCAN:-2] * 500 + JPEG[-2:], "501 scans, and the limit is 500"),
    (JPEG[:2] + b"\xff\xfe\0\2" * 200_000 + JPEG[2:], "more than 200,000 parts"),
    (
        files.bmp(np.ones((1, 1)), 8, table=bytes(1024), compression=1).replace(
            b"\1\0\0\0", b"\0\x10\0\0", 2
        ),
        "run-length",
    ),
    (PNG[:99] + b"?" + PNG[100:], "wrong checksum"),
    (files.png(np.ones((2, 2, 1)), 0, size=(3, 2)), "fewer rows than its header says"),
    (files.png(np.ones((2, 2, 1)), 0, size=(0, 2)), "has no pixels"),
    (files.png(np.ones((2, 2, 1)), 0, size=(8193, 8192)), f"8192 x 8193 pixels, {LIMIT}"),
    (JPEG[: FRAME + 5] + b"\xf0" * 4 + JPEG[FRAME + 9 :], LIMIT),
    (BMP[:18] + struct.pack("<ii", 99_999, 99_999) + BMP[26:], LIMIT),
    (GIF[:6] + b"\xff" * 4 + GIF[10:], LIMIT),
    (WEBP[:26] + b"\xff\x3f" * 2 + WEBP[30:], LIMIT),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(GraphferryError, match=cause):
        decode(data)


@pytest.mark.parametrize("data", FILES, ids=["JPEG", "PNG", "BMP", "GIF", "WebP"])
def test_a_file_that_is_cut_anywhere_is_refused(data):
    for length in [*range(60), *range(60, len(data) - 12, 37)]:
        with pytest.raises(GraphferryError):
            decode(data[:length])


@pytest.mark.parametrize("thorough", [False, True])
def test_pillow_reads_the_pngs_that_we_write(thorough):
    for dtype, channels in [("uint8", 1), ("uint8", 2), ("uint8", 3), ("uint8", 4), ("uint16", 1)]:
        for size in [(1, 1), (1, 9), (9, 1), (70, 90)]:
            pixels = RANDOM.integers(0, 5, (*size, channels)).cumsum(0).cumsum(1).astype(dtype)
            written = Image.open(io.BytesIO(encode_png(pixels, thorough=thorough, level=-1)))
            np.testing.assert_array_equal(np.atleast_3d(np.asarray(written)), pixels, strict=True)
