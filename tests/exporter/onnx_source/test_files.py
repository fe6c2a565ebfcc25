"""Where an ONNX file and its weights lie, and files that are damaged or too large."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphferry
from graphferry import GraphferryError
from graphferry.ir.weights import StoredArray
from support.onnx_models import assert_export_agrees, floats, parsed, written

TABLE = floats(200, 100)
IDS = {"x": np.array([3, 199])}
NEGATION = "g (float[n] x) => (float[n] y) { y = Neg(x) }"


def lookup(table=None):
    model = parsed("g (int64[n] x) => (float[n, 100] y) { y = Gather(table, x) }")
    if table is not None:
        model.graph.initializer.append(table)
    return model


def stored_in(location, **more):
    table = onnx.TensorProto(
        name="table", dims=TABLE.shape, data_type=1, data_location=onnx.TensorProto.EXTERNAL
    )
    for key, value in {"location": location, **more}.items():
        table.external_data.add(key=key, value=str(value))
    return lookup(table)


@pytest.mark.parametrize("form", ["raw", "floats", "node", "beside"])
def test_large_weights_stay_on_disk(form, tmp_path):
    raw = numpy_helper.from_array(TABLE, "table")
    model = {
        "raw": lookup(raw),
        "floats": lookup(helper.make_tensor("table", 1, TABLE.shape, TABLE.ravel())),
        "node": lookup(),
        "beside": stored_in("weights", offset=3),
    }[form]
    if form == "node":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["table"], value=raw))
    (tmp_path / "weights").write_bytes(b"pad" + TABLE.tobytes())
    program = graphferry.load(written(tmp_path, model))
    assert isinstance(program["table"].weight, StoredArray)
    np.testing.assert_array_equal(graphferry.Session(program).run(IDS)[0], TABLE[IDS["x"]])


def test_large_weights_of_four_bits(tmp_path):
    model = parsed("g (float step) => (float[] y) { y = DequantizeLinear(w, step) }")
    model.graph.initializer.append(numpy_helper.from_array((np.arange(140_001) % 15 - 7).astype("int4"), "w"))
    graphferry.load(written(tmp_path, model)).save(tmp_path / "saved.gfp")
    (y,) = graphferry.Session(graphferry.load(tmp_path / "saved.gfp")).run({"step": 2})
    np.testing.assert_array_equal(y, (np.arange(140_001) % 15 - 7) * 2)


@pytest.mark.parametrize("indices", [[301, 19_999], [[3, 1], [199, 99]]])
def test_a_sparse_initializer(indices, tmp_path):
    model = lookup()
    parts = numpy_helper.from_array(floats(2), "table"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, TABLE.shape))
    assert_export_agrees(written(tmp_path, model), IDS)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../weights", "not inside the model's folder"),
        ("{top}/weights", "not inside the model's folder"),
        ("..\\weights", "not inside the model's folder"),
        ("link", "a link that leaves the model's folder"),
        ("absent", "'absent', which is missing"),
        ("short", "short is cut off"),
    ],
)
def test_weights_must_lie_whole_in_the_models_folder(location, message, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "weights").write_bytes(TABLE.tobytes())
    (folder / "short").write_bytes(TABLE.tobytes()[:-1])
    (folder / "link").symlink_to(tmp_path / "weights")
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(written(folder, stored_in(location.format(top=tmp_path))))


def test_links_may_lead_to_a_caches_blobs(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir(), snapshot.mkdir()
    (blobs / "1").write_bytes(TABLE.tobytes())
    (snapshot / "weights").symlink_to(blobs / "1")
    (snapshot / "model.onnx").symlink_to(written(blobs, stored_in("weights")))
    np.testing.assert_array_equal(graphferry.load(snapshot)["table"].numpy(), TABLE)


def test_which_file_is_taken(tmp_path):
    file = written(tmp_path, NEGATION)
    for path in (file, tmp_path, tmp_path / "source", shutil.copy(file, tmp_path / "wrong.bin")):
        assert graphferry.load(path).inputs == ("x",)
    shutil.copy(file, tmp_path / "other.onnx")
    with pytest.raises(GraphferryError, match=r"several models; name one: other\.onnx, source\.onnx"):
        graphferry.load(tmp_path)
    onnx.save(parsed(NEGATION.replace("x", "usual")), tmp_path / "model.onnx")
    assert graphferry.load(tmp_path).inputs == ("usual",)
    (tmp_path / "below").mkdir()
    shutil.copy(Path(__file__).parents[2] / "samples" / "program-1.gfp", tmp_path / "below")
    assert "usual" not in graphferry.load(tmp_path)


def test_an_export_does_not_replace_its_source(tmp_path):
    onnx.save(parsed(NEGATION), tmp_path / "model.onnx")
    with pytest.raises(GraphferryError, match="would replace its source"):
        graphferry.export(tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (parsed(NEGATION).SerializeToString()[:40], "cut off"),
        (
            parsed(NEGATION.replace("Neg(x)", "Neg(z)")).SerializeToString(),
            "'z' is read, but nothing computes it",
        ),
        (parsed(NEGATION.replace("Neg(x)", "Neg(y)")).SerializeToString(), "'y' is computed from itself"),
        (
            parsed(NEGATION.replace("Neg(x)", "Add(x)")).SerializeToString(),
            r"Add \(y\): it lacks its input `B`",
        ),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_named_with_its_fault(content, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(GraphferryError, match=rf"model\.onnx.* {message}"):
        graphferry.load(tmp_path)


def calling(count, body):
    """Return a model whose function F0 calls F1, and so on. `body` has NEXT in place of that name."""
    head = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    functions = [
        f"{head} F{i} (x, on) => (y) {{ {body.replace('NEXT', f'local.F{i + 1}')} }}" for i in range(count)
    ]
    last = f"{head} F{count} (x, on) => (y) {{ y = Neg(x) }}"
    return " ".join(["g (float[2] x, bool on) => (float[2] y) { y = local.F0(x, on) }", *functions, last])


BRANCHING = """y = If(on) <then_branch = a () => (float[2] t) { t = NEXT(x, on) },
    else_branch = b () => (float[2] t) { t = Abs(x) }>"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (calling(1, "y = local.F0(x, on)"), "a function calls itself"),
        (calling(40, BRANCHING), "nest over 64 deep"),
        (calling(40, "t = NEXT(x, on)  y = NEXT(t, on)"), "over 1,000,000 nodes"),
    ],
    ids=range(3),
)
def test_limits(text, message, tmp_path):
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(written(tmp_path, text))


def test_the_deepest_nesting_is_exported(tmp_path):
    exported = graphferry.export(written(tmp_path, calling(31, BRANCHING)), tmp_path / "out", check=False)
    assert graphferry.Session(exported.path).run({"x": [1, 2], "on": True})[0].tolist() == [-1, -2]
