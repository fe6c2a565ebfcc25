"""The samples that an export takes, and the error that it reports."""

import numpy as np
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, ir, pipelines
from graphferry.cli import main
from graphferry.exporter.precision.accuracy import OutputError, compare, worst
from graphferry.ir import ops
from graphferry.samples import file as samples_file
from graphferry.samples.pictures import made_up_picture
from support.programs import floats
from support.tensorflow_files import constant, node, placeholder, write_saved_model

MATRIX, ROWS = floats(256, 256), floats(64, 256, seed=1)


def pruned(build, *shape, dtype="float32"):
    with ir.Program() as program:
        ops.identity(build(ir.data("x", shape, dtype)), name="y")
    return program.prune(["y"])


@pytest.fixture(scope="module")
def dense():
    return pruned(lambda x: x @ MATRIX, None, 256)


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_the_reported_error_is_that_of_the_export(dense, tmp_path, precision):
    accuracy = graphferry.export(dense, tmp_path, precision=precision, samples={"x": ROWS}).accuracy
    differences = graphferry.Session(tmp_path).run({"x": ROWS})[0] - ROWS.astype("float64") @ MATRIX
    relative = np.linalg.norm(differences) / np.linalg.norm(ROWS @ MATRIX)
    assert (accuracy.runs, accuracy.on_samples) == (1, True)
    assert accuracy.errors["y"].relative == pytest.approx(relative, rel=0.01)
    assert accuracy.errors["y"].largest == pytest.approx(abs(differences).max(), rel=0.01)


def test_the_command_says_what_it_measured_on(dense, tmp_path):
    dense.save(tmp_path / "model.gfp")
    export = "export", tmp_path / "model.gfp", "-o", tmp_path / "out"
    assert "rror" not in command(*export).output
    assert "on made-up inputs" in command(*export, "--precision", "fp16").output
    assert "not measured: --no-check" in command(*export, "--precision", "int8", "--no-check").output

    for folder in ("plain", "recorded"):
        (tmp_path / folder).mkdir()
    np.savez(tmp_path / "plain/a.npz", x=ROWS.astype("float64"))
    (tmp_path / "plain/.DS_Store").write_text("clutter")
    run = samples_file.Run({"x": ROWS}, {"y": ROWS})
    samples_file.write(tmp_path / "recorded/samples.npz", samples_file.Samples([run, run], 0, 0))
    (tmp_path / "recorded/model.onnx").write_text("as verify leaves it")
    samples = "--samples", tmp_path / "plain", "--samples", tmp_path / "recorded"
    output = command(*export, "--precision", "int8", *samples).output
    assert "Layers in int8: 1\nError against float32, on 3 samples:\n  y: 1" in output
    assert "1 kept in float32" in command(*export, "--precision", "int8", *samples, "--max-error", 0).output


def test_a_pipeline_takes_pictures(tmp_path):
    def row(file):
        return ops.cast(ops.decode_picture(file)[:, :256, 0], to="float32") @ MATRIX

    program = pruned(lambda x: pipelines.each_row([x], row), None, dtype="string")
    (tmp_path / "page.jpg").write_bytes(made_up_picture())
    for samples in (None, tmp_path / "page.jpg"):
        accuracy = graphferry.export(program, tmp_path / "out", precision="int8", samples=samples).accuracy
        assert 0 < accuracy.errors["y"].relative < 0.02
    (tmp_path / "notes.txt").write_text("no picture")
    with pytest.raises(GraphferryError, match=r"fails on .*notes\.txt"):
        graphferry.export(program, tmp_path / "out", precision="int8", samples=tmp_path)


def test_it_says_why_it_cannot_measure(tmp_path):
    program = pruned(lambda x: ops.reshape(x, [7, 256]) @ MATRIX, None)
    accuracy = graphferry.export(program, tmp_path, precision="int8").accuracy
    assert (len(accuracy.quantized), accuracy.errors) == (1, {})
    assert "takes no made-up inputs, so give --samples" in accuracy.problem


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": {"z": ROWS}}, "sample 0: 'z' is not an input"),
        ({"samples": [{"x": ROWS}, {"x": ROWS.T}]}, r"sample 1: the input 'x' is float32\[.*, 256\]"),
        ({"samples": []}, "hold no inputs"),
        ({"samples": [ROWS]}, "sample 0 is of type ndarray"),
        ({"samples": "missing.npz"}, "cannot read missing.npz"),
        ({"samples": __file__}, "no .npz file"),
        ({"samples": {"x": ROWS}, "precision": "fp32"}, "`samples` are for"),
        ({"samples": {"x": ROWS}, "stateful": True}, "`samples` .* `stateful`"),
        ({"samples": {"x": ROWS}, "all_signatures": True}, "`samples` is for the export of one signature"),
        ({"samples": {"x": ROWS}, "max_error": float("nan")}, "must be a share"),
        ({"max_error": 0.1}, "`max_error` needs `samples`"),
    ],
)
def test_wrong_samples_are_refused(dense, tmp_path, options, message):
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(dense, tmp_path / "out", **{"precision": "int8"} | options)
    assert not (tmp_path / "out").exists()


def test_a_stateful_model_is_measured_too(tmp_path):
    with ir.Program() as program:
        state = ir.parameter("state", ROWS[:1])
        ir.assign(state, ops.tanh((ir.data("x", (1, 256)) + state) @ (MATRIX / 16), name="y"))
    result = graphferry.export(program, tmp_path, outputs=["y"], stateful=True, precision="int8")
    assert set(result.accuracy.errors) == set(result.outputs)
    assert 0 < result.accuracy.errors["y"].relative < 0.03


def test_all_signatures_share_the_levels(tmp_path):
    content = "".join(f"\\{byte:03o}" for byte in MATRIX.tobytes())
    source = write_saved_model(
        tmp_path / "source",
        placeholder("x", -1, 256),
        constant("w", f'tensor_content: "{content}"', 256, 256),
        node("y", "MatMul", "x", "w", T="type: DT_FLOAT"),
        inputs={"x": "x:0"},
        outputs={"y": "y:0"},
    )
    result = graphferry.export(source, tmp_path / "out", all_signatures=True, precision="int8")
    assert result.accuracy_by_signature == {"serving_default": result.accuracy}
    assert 0 < result.accuracy.errors["y"].relative < 0.02
    assert sum(file.stat().st_size for file in (tmp_path / "out").iterdir()) < 0.35 * MATRIX.nbytes


def test_each_kind_of_output_is_compared():
    def run(scores, words, boxes):
        return {"scores": np.float32(scores), "words": np.array(words, object), "boxes": [np.zeros(boxes)]}

    expected = [run([3, np.nan, -np.inf], [b"a", b"b"], 0), run([4], [b"c", b"d"], 2)]
    actual = [run([3, np.nan, -np.inf], [b"a", b"x"], 0), run([4.5], [b"c", b"d"], 3)]
    errors = compare(expected, actual)
    assert errors == {
        "scores": OutputError(0.1, 0.5),
        "words": OutputError(0.25),
        "boxes": OutputError(None, None, other_shapes=1),
    }
    assert worst(errors, runs=2) == 0.5
    assert compare(expected[1:], [run([np.nan], [b"c", b"d"], 2)])["scores"].relative == np.inf
