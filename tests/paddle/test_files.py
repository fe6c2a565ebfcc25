"""Finding and reading Paddle's files."""

import json
import os
import pickle

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir.weights import StoredArray
from support.paddle_files import LegacyModel, record
from support.programs import floats, run
from support.recordings import recording

PROGRAM = {"legacy": "model.pdmodel", "pir": "model.json"}
both = pytest.mark.parametrize("dialect", PROGRAM)


def conv(dialect):
    return recording("convolution", dialect, "conv2d-1")


def training(dialect):
    return recording("training/adam", dialect, "cnn")


def edit_json(folder, change):
    document = json.loads((folder / "model.json").read_text())
    change(document)
    (folder / "model.json").write_text(json.dumps(document))


@both
@pytest.mark.parametrize("which", ["", "model", "model.pdiparams", "PROGRAM"])
def test_any_file_the_folder_or_the_prefix_names_a_model(dialect, which, tmp_path):
    folder = conv(dialect).unpack(tmp_path / "модель")
    (folder / "labels.json").write_text('{"0": "cat"}')
    conv(dialect).check(
        graphferry.Session(graphferry.load(folder / which.replace("PROGRAM", PROGRAM[dialect]))).run
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_again_by_an_editor(encoding, tmp_path):
    file = conv("pir").unpack(tmp_path) / "model.json"
    document = dict(reversed(json.loads(file.read_text()).items()))
    file.write_text(json.dumps(document, indent=2), encoding, newline="\r\n")
    file.rename(file.with_suffix(".JSON"))
    conv("pir").check(graphferry.Session(graphferry.load(tmp_path)).run)


@pytest.mark.parametrize("layout", ["__params__", "params", "separate"])
def test_paddle_1_folders(layout, tmp_path):
    model = LegacyModel().data("x").weight("w_2", [1, 2, 3]).weight("w_10", [10, 20, 30])
    model.op("elementwise_mul", {"X": "x", "Y": "w_2"}, {"Out": "p"})
    model.op("elementwise_add", {"X": "p", "Y": "w_10"}, {"Out": "y"}).fetch("y").save(tmp_path)
    (tmp_path / "model.pdmodel").rename(tmp_path / "__model__")
    (tmp_path / "model.pdiparams").rename(tmp_path / layout)
    for name, weight in model.weights.items() if layout == "separate" else ():
        (tmp_path / name).write_bytes(record(weight))
    assert run(graphferry.load(tmp_path), {"x": np.ones((1, 3))})[0].tolist() == [[11, 22, 33]]


@both
def test_a_training_program_exports_its_predictions(dialect, tmp_path):
    program = graphferry.load(training(dialect).unpack(tmp_path))
    assert {ir.Role.BACKWARD, ir.Role.OPTIMIZE} <= {operator.role for operator in program.operators()}
    result = graphferry.export(
        program, tmp_path / "out", outputs=[str(training(dialect).entries("output")[""])]
    )
    assert (list(result.inputs), result.report.removed_inputs) == (["image"], ("label",))
    training(dialect).check(graphferry.Session(tmp_path / "out").run)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"w": MakesAFolder()}, r"holds a pickled \w+\.mkdir, and only arrays are read"),
        ({"w": np.array([1, "a"], object)}, "not of numbers"),
        ([1, 2], "not a dictionary of arrays"),
    ],
)
def test_pickles_may_hold_only_arrays(content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(training("legacy").unpack(tmp_path))
    (tmp_path / "model.pdparams").write_bytes(pickle.dumps(content, protocol=4))
    with pytest.raises(GraphferryError, match=f"model.pdparams: .*{message}"):
        graphferry.load(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_pickles_of_a_state_dict(protocol, tmp_path):
    a, b = np.asfortranarray(floats(2, 3)), floats(2, 2).astype(">f4")
    LegacyModel().weight("a", a).weight("b", b).save(tmp_path)
    (tmp_path / "model.pdiparams").unlink()
    pieces = ["layer.b@@.0", "layer.b@@.1"]
    saved = {
        "layer.a": ("a", a), "layer.b@@.0": b.ravel()[:3], "layer.b@@.1": b.ravel()[3:],
        "UnpackBigParamInfor@@": {"layer.b": {"OriginShape": (2, 2), "slices": pieces}},
        "StructuredToParameterName@@": {"layer.a": "a", "layer.b": "b"},
    }  # fmt: skip
    (tmp_path / "model.pdparams").write_bytes(pickle.dumps(saved, protocol=protocol))
    program = graphferry.load(tmp_path)
    assert (program["a"].numpy().tolist(), program["b"].numpy().tolist()) == (a.tolist(), b.tolist())


def test_weights_stay_on_disk_and_a_changed_file_is_noticed(tmp_path):
    program = graphferry.load(conv("legacy").unpack(tmp_path))
    assert {type(variable.weight) for variable in program.variables()} == {StoredArray, type(None)}
    with (tmp_path / "model.pdiparams").open("ab") as file:
        file.write(b"more")
    with pytest.raises(GraphferryError, match="has changed since the model was loaded"):
        graphferry.export(program, tmp_path / "out")


@both
@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.pdiparams", None, "weights of .* are missing: expected model.pdiparams"),
        ("model.pdiparams", lambda data: data[:-1], "ends inside weight 2: it has been cut off"),
        ("model.pdiparams", lambda data: data * 2, "holds 4 weights, but .* has 2"),
        ("model.pdiparams", lambda data: record(floats(9)) * 2, r"its saved weight is float32\[9\]"),
        ("model.pdiparams", lambda data: b"some other kind of file", "damaged at weight 1"),
        ("PROGRAM", lambda data: data[: len(data) // 2], "damaged or cut off"),
    ],
)
def test_damage_is_named(dialect, file, damage, message, tmp_path):
    path = conv(dialect).unpack(tmp_path) / file.replace("PROGRAM", PROGRAM[dialect])
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(tmp_path)


def test_what_is_not_one_model(tmp_path):
    for path, message in ((tmp_path / "nowhere", "does not exist"), (tmp_path, "holds no model")):
        with pytest.raises(GraphferryError, match=message):
            graphferry.load(path)
    (conv("legacy").unpack(tmp_path) / "model.pdmodel").rename(tmp_path / "other.pdmodel")
    conv("pir").unpack(tmp_path)
    with pytest.raises(GraphferryError, match=r"several models; name one: model\.json, other\.pdmodel"):
        graphferry.load(tmp_path)


def test_a_newer_pir_version_is_refused(tmp_path):
    edit_json(conv("pir").unpack(tmp_path), lambda document: document["base_code"].update(version=5))
    with pytest.raises(GraphferryError, match="PIR version 5"):
        graphferry.load(tmp_path)


def test_nesting_has_a_limit(tmp_path):
    model = LegacyModel()
    for index in range(1, 100):
        model.message.blocks[-1].ops.add(type="while").attrs.add(name="sub_block", kind=8, block=index)
        model.message.blocks.add(idx=index)
    with pytest.raises(GraphferryError, match="nested more than 64 deep"):
        graphferry.load(model.save(tmp_path))
    (tmp_path / "model.json").write_text('{"base_code": {"magic": "pir"}, "program": ' + "[" * 100_000)
    with pytest.raises(GraphferryError, match="nested too deep"):
        graphferry.load(tmp_path / "model.json")
