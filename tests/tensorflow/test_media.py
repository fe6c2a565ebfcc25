"""What recorded answers cannot show of the rules for pictures and sound: errors, cutting and portability."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.exporter.example_inputs import generate
from graphferry.ir.types import STRING, Type
from support import media_files as files
from support.tensorflow_files import constant, node, recording, write_graph

ONES = np.ones((2, 3, 1), int)
PNG = files.png(ONES, 0)
FRAME = files.gif_frame(ONES[..., 0])
JPEG = ir.ops.encode_jpeg(np.zeros((8, 8, 3), "uint8"), np.int32(50)).item()
WAV = files.wav(np.ones((4, 1)), 8000)


def graph(folder, op_type, *more, **attributes):
    file = node("x", "Placeholder", dtype="type: DT_STRING", shape="shape {}")
    return write_graph(folder, file, node("y", op_type, "x", **attributes), *more)


def scalar(data):
    return np.array(data, object)


def test_a_png_op_refuses_what_tensorflow_does_and_then_goes_on(tmp_path):
    graphferry.export(graph(tmp_path, "DecodePng"), tmp_path / "out", inputs=["x"])
    session = graphferry.Session(tmp_path / "out")
    for data, message in [
        (files.gif(2, 3, bytes(384), FRAME, FRAME), "takes no animated GIF"),
        (files.bmp(ONES, 8), "reads only JPEG, PNG, GIF, but the data looks like a BMP picture"),
        (JPEG[:-8], "JPEG file: it is cut short"),
    ]:
        with pytest.raises(GraphferryError, match=message):
            session.run({"x": scalar(data)})
    assert session.run({"x": scalar(PNG)})[0].tolist() == ONES.tolist()


def test_a_gif_fails_where_the_model_promises_a_still_picture(tmp_path):
    """The last axis would be taken for the third."""
    rank_3 = "list { shape { dim { size: -1 } dim { size: -1 } dim { size: 3 } } }"
    cast = node("z", "Cast", "y", SrcT="type: DT_UINT8", DstT="type: DT_FLOAT", _output_shapes=rank_3)
    graphferry.export(graph(tmp_path, "DecodeImage", cast), tmp_path / "out", inputs=["x"])
    session = graphferry.Session(tmp_path / "out")
    assert session.run({"x": scalar(PNG)})[0].shape == (2, 3, 1)
    with pytest.raises(GraphferryError, match="takes rank 3, but GIF and WebP have 4"):
        session.run({"x": scalar(files.gif(2, 3, bytes(384), FRAME))})


@pytest.mark.parametrize(
    ("data", "window", "options", "message"),
    [
        (JPEG, [], {"channels": 4}, "channels=4, which a JPEG file cannot give"),
        (JPEG, [4, 0, 5, 8], {}, r"window \[4, 0, 5, 8\] does not lie in a picture 8 high"),
        # libjpeg does not scale these, and would write past the end of the smaller picture.
        (JPEG.replace(b"\xff\xc0", b"\xff\xc3"), [], {"ratio": 2}, "it is lossless"),
        (files.bmp(ONES, 4, table=bytes(64)), [], {}, "reads only 8, 24 or 32"),
        (files.png(np.ones((1, 1, 3)), 2, 16, sRGB=b"\0"), [], {"channels": 1}, "16-bit colour and a gamma"),
        (files.gif(2, 3, bytes(384), *[FRAME] * 10_001), [], {}, "more than 10,000 frames"),
        (
            files.gif(2, 3, bytes(384), *[FRAME.replace(b"\3\0\2\0", b"\0\x10\0\x10")] * 5),
            [],
            {},
            "5 frames of 4096 x 4096 pixels, and the limit is 67,108,864",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_picture_that_cannot_be_given_names_the_cause(data, window, options, message):
    with pytest.raises(GraphferryError, match=message):
        ir.ops.decode_image(scalar(data), np.int32(window), np.uint8(0), **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ID3\4", "expected a WAV file, but the data looks like an MP3 file"),
        (WAV[:30], "it is cut short"),
        (WAV[:-1], "fewer samples than its header says"),
        (files.wav(np.ones((4, 1)), 8000, bits=32), "32 bits to a sample"),
        (files.wav(np.ones((4, 1)), 8000, bits=32, code=3), "as plain 16-bit PCM"),
        (files.wav(np.ones((0, 30_000)), 8000), "the limit is 134,217,728"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_sound_that_cannot_be_given_names_the_cause(data, message):
    with pytest.raises(GraphferryError, match=message):
        ir.ops.decode_wav(scalar(data), samples=16_000)


def test_a_portable_export_refuses_a_decoder_and_may_start_after_it(tmp_path):
    cast = node("z", "Cast", "y", SrcT="type: DT_UINT8", DstT="type: DT_FLOAT")
    source = graph(tmp_path, "DecodeJpeg", cast, channels="i: 3")
    with pytest.raises(
        GraphferryError, match=r"(?s)DecodeJpeg has no form in standard ONNX.*without --portable"
    ):
        graphferry.export(source, tmp_path / "out", portable=True)
    exported = graphferry.export(source, tmp_path / "out", inputs=["y"], portable=True)
    assert not exported.custom_ops
    assert graphferry.Session(tmp_path / "out").run({"y": np.ones((1, 2, 3), "uint8")})[0].sum() == 6


def test_a_cut_after_a_decoder_takes_a_whole_batch(tmp_path):
    axis = constant("axis", "int_val: 0", dtype="DT_INT32")
    batch = node("batch", "ExpandDims", "y", "axis", T="type: DT_UINT8")
    cast = node("z", "Cast", "batch", SrcT="type: DT_UINT8", DstT="type: DT_FLOAT")
    graphferry.export(graph(tmp_path, "DecodeJpeg", axis, batch, cast), tmp_path / "out", inputs=["batch"])
    assert graphferry.Session(tmp_path / "out").run({"batch": np.ones((2, 1, 1, 3), "uint8")})[0].sum() == 6


def test_a_constant_file_may_be_kept_or_be_an_input(tmp_path):
    """The first Inception graphs hold a photo, in place of a placeholder."""
    escaped = "".join(f"\\{byte:03o}" for byte in PNG)
    photo = constant("x", f'string_val: "{escaped}"', dtype="DT_STRING")
    source = write_graph(tmp_path, photo, node("y", "DecodeJpeg", "x"))
    for feeds, value in [({}, 1), ({"x": scalar(files.png(ONES * 2, 0))}, 2)]:
        graphferry.export(source, tmp_path / "out", inputs=list(feeds), outputs=["y"])
        assert graphferry.Session(tmp_path / "out").run(feeds)[0].tolist() == (ONES * value).tolist()


def test_verify_makes_up_records_that_hold_a_picture(tmp_path):
    exported = graphferry.export(
        **recording("media", "detector_of_examples-0").arguments(tmp_path), out_dir=tmp_path / "out"
    )
    session = graphferry.Session(tmp_path / "out")
    plain, _, examples, *_ = generate({"x0": Type(STRING, (None,))}, 0, exported.custom_ops)
    assert len(session.run(examples)[0]) == len(examples["x0"]) == 2
    with pytest.raises(GraphferryError):
        session.run(plain)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ir.ops.decode_wav(scalar(files.wav(np.zeros((0, 1)), 8000)), channels=2**31 - 1),
            "limit is 32,767",
        ),
        (lambda: ir.ops.encode_wav(np.zeros((1, 2), "float32"), np.int32(2**30)), "cannot hold 2 channels"),
        (lambda: ir.ops.encode_png(np.zeros((1, 1, 3), "uint8"), thorough=True, level=10), "from -1 to 9"),
        (lambda: ir.ops.encode_jpeg(np.zeros((1, 1, 3), "uint8"), np.int32(9), density=(1, 2)), "density is"),
    ],
)
def test_a_setting_that_no_file_can_hold_is_refused(call, message):
    with pytest.raises(GraphferryError, match=message):
        call()
