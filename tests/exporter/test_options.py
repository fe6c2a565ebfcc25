"""The options that change an export's names, layouts, opset and precision."""

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, ir
from graphferry.cli import main
from graphferry.exporter.rewrites import constants
from graphferry.exporter.writing import folder
from graphferry.ir import ops
from graphferry.ir.types import Type
from support.programs import floats, run

IMAGE, FILTER = floats(2, 4, 5, 3), floats(6, 3, 1, 1)
FEATURES = np.maximum(IMAGE @ FILTER[:, :, 0, 0].T, 0)


@pytest.fixture
def channels_last():
    with ir.Program() as program:
        x = ops.transpose(ir.data("image:0", (None, None, None, 3)), perm=[0, 3, 1, 2])
        y = ops.relu(
            ops.transpose(ops.conv(x, ir.parameter("filter", FILTER)), perm=[0, 2, 3, 1]), name="features"
        )
        ops.reduce_sum(y, [1, 2], keepdims=0, name="total")
    return program.prune(["features", "total"])


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize("shape", [(2, 3, -1, -1), (2, -1, -1, 3)])
def test_nchw_leaves_no_transposes_and_takes_a_shape_in_either_order(channels_last, tmp_path, shape):
    rename = {"image": "x", "features": "y"}
    result = graphferry.export(
        channels_last, tmp_path, rename=rename, nchw=["image", "y"], shapes={"x": shape}
    )
    assert result.inputs["x"].shape == (2, 3, "x.2", "x.3")
    assert list(result.outputs) == ["y", "total"]
    assert "Transpose" not in op_types(result.path)
    y, total = run(tmp_path, {"x": IMAGE.transpose(0, 3, 1, 2)})
    np.testing.assert_allclose(y, FEATURES.transpose(0, 3, 1, 2), atol=1e-5)
    np.testing.assert_allclose(total, FEATURES.sum((1, 2)), atol=1e-4)


def test_names_can_be_swapped(channels_last, tmp_path):
    graphferry.export(channels_last, tmp_path, rename={"features": "total", "total": "features"})
    np.testing.assert_allclose(run(tmp_path, {"image:0": IMAGE}, ["total"])[0], FEATURES, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"featurs": "y"}}, "no input or output. Did you mean 'features'"),
        ({"rename": {"features": "total"}}, "two inputs or outputs would be called 'total'"),
        ({"rename": {"features": ""}}, "cannot be the name"),
        ({"nchw": ["total"]}, "cannot become NCHW"),
        ({"nchw": ["image"], "shapes": {"image": (1, 4, 4, 4)}}, "cannot have the shape"),
        ({"opset": 12}, "must be from 13"),
        ({"precision": "int4"}, "must be 'fp32', 'fp16' or 'int8'"),
        ({"signature": "serving_default"}, "a program has one signature"),
    ],
)
def test_a_wrong_option_is_refused(channels_last, tmp_path, options, message):
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(channels_last, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_input_of_unknown_rank_takes_any(tmp_path):
    with ir.Program() as program:
        x = program.add(ir.Variable(program, "x", Type(np.dtype("float32")), is_data=True))
        y = ops.abs(x)
    graphferry.export(program, tmp_path, outputs=[y])
    for x in (floats(3), floats(2, 2)):
        np.testing.assert_array_equal(run(tmp_path, {"x": x})[0], abs(x))


def test_the_command_passes_every_flag_on(channels_last, tmp_path):
    channels_last.save(tmp_path / "model.gfp")
    flags = "--rename image=x --nchw x --shape x=1,3,-1,-1 --opset 13 --precision fp16 --no-check".split()
    result = CliRunner().invoke(main, ["export", str(tmp_path / "model.gfp"), "-o", str(tmp_path), *flags])
    assert "float32[1, 3, x.2, x.3]" in result.output
    model = onnx.load(tmp_path / "model.onnx")
    assert (model.opset_import[0].version, model.ir_version) == (13, 7)
    assert onnx.TensorProto.FLOAT16 in [tensor.data_type for tensor in model.graph.initializer]
    np.testing.assert_allclose(
        run(tmp_path, {"x": IMAGE[:1].transpose(0, 3, 1, 2)})[0], FEATURES[:1], atol=1e-2
    )


def test_the_summary_prints_no_escape_code_from_a_name(channels_last, tmp_path):
    channels_last.save(tmp_path / "model.gfp")
    arguments = ["export", str(tmp_path / "model.gfp"), "-o", str(tmp_path), "--rename", "total=a\x1b]0;b"]
    assert r"a\x1b]0;b" in CliRunner().invoke(main, arguments).output


@pytest.mark.parametrize("portable", [False, True])
def test_a_custom_ops_body_follows_the_opset(tmp_path, portable):
    boxes, scores = np.sort(abs(floats(1, 9, 4))), abs(floats(1, 2, 9))
    with ir.Program() as program:
        outputs = ops.multiclass_nms(ir.data("boxes", boxes.shape), ir.data("scores", scores.shape))
    feeds = {"boxes": boxes, "scores": scores}
    path = graphferry.export(program, tmp_path, outputs=outputs, opset=13, portable=portable).path
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for got, expected in zip(stock.run(None, feeds), run(program, feeds, outputs), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_half_precision_spares_the_edges_and_what_needs_range(tmp_path):
    with ir.Program(seed=1) as program:
        x = ops.relu(ir.nn.linear(ir.data("x", (None, 80)), 80))
        x = ops.softmax(x * 1e6) + ops.exp(x + 12) / 1e6
        with ir.precision_scope("fp32"):
            x = x @ ir.parameter("pinned", floats(80, 80) / 9)
        y = ir.nn.linear(ops.tanh(ops.abs(x @ ir.parameter("huge", floats(80, 80) * 1e5)) / 1e6), 80)
    result = graphferry.export(program, tmp_path, outputs=[y], precision="fp16")
    assert {str(t.dtype) for t in (*result.inputs.values(), *result.outputs.values())} == {"float32"}
    matrices = [t for t in onnx.load(result.path).graph.initializer if len(t.dims) == 2]
    wide = sorted(t.name.split("_")[0] for t in matrices if t.data_type == onnx.TensorProto.FLOAT)
    assert (len(matrices), "pinned" in wide, len(wide)) == (4, True, 2)
    feeds = {"x": floats(4, 80)}
    np.testing.assert_allclose(run(tmp_path, feeds)[0], run(program, feeds, [y])[0], atol=2e-2)


def test_half_precision_still_finds_peaks(tmp_path):
    with ir.Program() as program:
        heat = ops.sigmoid(ops.conv(ir.data("x", (1, 1, 1, 5)), np.float32([[[[1]]]])))
        highest = ops.max_pool(heat, kernel_shape=[1, 3], pads=[0, 2, 0, 2])[..., 1:-1]
        peaks = heat * ops.cast(heat == highest, to="float32")
        y = peaks @ np.eye(5, dtype="float32")[::-1]
    graphferry.export(program, tmp_path, outputs=[y], precision="fp16")
    (found,) = run(tmp_path, {"x": np.float32([[[[0.3, 0.1, 0.2, 0.7, 0.4]]]])})
    assert (found.ravel() > 0).tolist() == [False, True, False, False, True]


@pytest.mark.parametrize("largest_embedded", [1000, 10**9])
def test_weights_are_copied_in_pieces_with_progress(tmp_path, monkeypatch, largest_embedded):
    monkeypatch.setattr(folder, "_LARGEST_EMBEDDED", largest_embedded)
    monkeypatch.setattr(constants, "_PIECE", 7000)
    table, shares = floats(101, 53), []
    with ir.Program() as program:
        y = ops.gather(ir.parameter("table", table), ir.data("ids", (None,), "int64"))
    program.prune([y]).save(tmp_path / "model.gfp")
    graphferry.export(tmp_path / "model.gfp", tmp_path, progress=lambda stage, share: shares.append(share))
    np.testing.assert_array_equal(run(tmp_path, {"ids": np.arange(101)})[0], table)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert [round(share, 1) for share in shares if share] == [0.3, 0.6, 1.0, 1.0]


def test_without_the_check_a_model_is_not_loaded(tmp_path, monkeypatch, channels_last):
    loads = []
    monkeypatch.setattr(folder, "try_and_mend", lambda *arguments: loads.append(arguments))
    for check in (True, False):
        assert graphferry.export(channels_last, tmp_path, check=check).path.exists()
    assert len(loads) == 1
