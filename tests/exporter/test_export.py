"""What `export` writes, and what it refuses."""

import numpy as np
import onnx
import onnxruntime
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.exporter.writing import folder
from graphferry.ir import ops
from support.paddle_files import LegacyModel
from support.programs import floats, foreign, run

X = floats(2, 3)


def refusal(source, tmp_path, **options):
    with pytest.raises(GraphferryError) as caught:
        graphferry.export(source, tmp_path / "new" / "out", **options)
    assert not (tmp_path / "new").exists()
    return str(caught.value)


def test_an_output_that_only_training_computes_is_refused(tmp_path):
    model = LegacyModel().data("x").op("dropout", {"X": "x"}, {"Mask": "mask", "Out": "y"}).save(tmp_path)
    assert "paddle.dropout has its output Mask read" in refusal(model, tmp_path, outputs=["mask"])


def test_problems_inside_blocks_are_found_behind_other_problems(tmp_path):
    with ir.Program() as program:
        first = foreign(program, "first", [ir.data("x", ())], "a")
        y = ir.cond(first > 0, lambda: ops.abs(first), lambda: first)
    *before, branch = program.main.operators
    then = ir.Block((ir.Operator("other", "second", ("a",), ("abs",)),), results=("abs",))
    program.rewrite(
        [*before, ir.Operator("core", "if", branch.inputs, branch.outputs, blocks=(then, branch.blocks[1]))]
    )
    message = refusal(program, tmp_path, outputs=[y])
    assert "other.first has no rule" in message
    assert "other.second has no rule" in message


def test_a_model_that_does_not_load_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.ir.onnx.emit.emitter.work_around", lambda *_: None)  # a gap unfilled
    with ir.Program() as program:
        x = ir.data("x", (3,), "float64")
        good, bad = -x, ops.atan(x)
    before = graphferry.export(program, tmp_path, outputs=[good]).path.read_bytes()
    with pytest.raises(GraphferryError, match=r"onnxruntime cannot load the result.*Atan"):
        graphferry.export(program, tmp_path, outputs=[bad])
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"model.onnx": before}
    with pytest.raises(GraphferryError, match="cannot write to"):
        graphferry.export(program, tmp_path / "model.onnx", outputs=[good])


def test_large_weights_go_beside_the_model_and_old_ones_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_LARGEST_EMBEDDED", 1000)
    (tmp_path / "labels.txt").write_text("the user's own")
    for seed in range(2):
        weight = floats(3, 10_000, seed=seed)
        with ir.Program() as program:
            y = ir.data("x", (2, 3)) @ ir.parameter("w", weight)
        assert graphferry.export(program, tmp_path, outputs=[y]).path.stat().st_size < 1000
        assert sorted(file.suffix for file in tmp_path.iterdir()) == [".data", ".onnx", ".txt"]
        np.testing.assert_allclose(run(tmp_path, {"x": X})[0], X @ weight, atol=1e-5)


def test_shapes_narrow_the_inputs(tmp_path):
    model = (
        LegacyModel().data("x", (-1, -1, 3)).op("relu", {"X": "x"}, {"Out": "y"}).fetch("y").save(tmp_path)
    )
    result = graphferry.export(model, tmp_path / "out", shapes={"x": (-1, 5, -1)})
    assert result.inputs["x"].shape == result.outputs["y"].shape == ("x.0", 5, 3)
    assert "cannot have the shape [1, 5, 4]" in refusal(model, tmp_path, shapes={"x": (1, 5, 4)})
    assert "'z', which is no input" in refusal(model, tmp_path, shapes={"z": (1,)})


@pytest.mark.parametrize("portable", [False, True])
def test_custom_ops_run_on_a_stock_runtime_with_their_own_attributes(portable, tmp_path):
    with ir.Program() as program:
        boxes, scores = ir.data("boxes", (1, 2, 4)), ir.data("scores", (1, 1, 2))
        counts = [
            ops.multiclass_nms(boxes, scores, nms_threshold=t, background_label=-1)[2]
            for t in (0.1, 0.9, 0.9)
        ]
    path = graphferry.export(program, tmp_path, outputs=counts, portable=portable).path
    model = onnx.load(path)
    assert (len(model.functions), len(model.opset_import)) == ((0, 1) if portable else (2, 2))
    assert {p.key: p.value for p in model.metadata_props} == {"graphferry.format": "1"}
    feeds = {"boxes": np.float32([[[0, 0, 2, 2], [0, 0, 2, 1]]]), "scores": np.float32([[[0.9, 0.8]]])}
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert stock.run(None, feeds) == run(tmp_path, feeds) == [1, 2, 2]


def test_an_input_that_is_overwritten_gives_its_new_value_under_the_same_name(tmp_path):
    with ir.Program() as program:
        x = ir.data("x", (3,))
        ir.assign(x, -x)
    assert list(graphferry.export(program, tmp_path, outputs=[x]).outputs) == ["x"]
    np.testing.assert_array_equal(graphferry.Session(tmp_path).run({"x": X[0]}), [-X[0]])


@pytest.mark.parametrize("centred", [True, False])
def test_a_fourth_power_is_not_taken_for_a_layer_norm(centred, tmp_path):
    gain, data = floats(5, seed=1), floats(2, 3, 5) * 3
    with ir.Program() as program:
        d = ir.data("x", (2, 3, 5), "float32")
        d = d - ops.reduce_mean(d, [-1]) if centred else d
        y = d / ops.sqrt(ops.reduce_mean(d**4.0, [-1]) + 1e-5) * gain + gain
    graphferry.export(program, tmp_path, outputs=[y])
    d = data - data.mean(-1, keepdims=True) * centred
    expected = d / np.sqrt((d**4).mean(-1, keepdims=True) + 1e-5) * gain + gain
    np.testing.assert_allclose(graphferry.Session(tmp_path).run({"x": data})[0], expected, atol=1e-5)
