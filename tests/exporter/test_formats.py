"""The seam for kinds of model file, tried with one that the package does not know."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, ir
from graphferry.cli import main
from graphferry.exporter.formats import table
from graphferry.exporter.formats.format import Format, Model
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.lowering.rules import Dialect
from graphferry.exporter.tensorflow.reading import wire
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.program import Output
from graphferry.ir.types import Type
from support import recordings, tensorflow_files

toy = Dialect("toy")


@toy.rule("scale")
def scale(op: Emitter, x: Value, *, by: float = 1.0) -> Value:
    return x * by


class ToyModel(Model):
    """A zip, as a .keras file is. It gives each signature one operator, as [type, attributes]."""

    has_signatures = True

    def read(self, *, signature, tag):
        with zipfile.ZipFile(self.main_file) as archive:
            operators = json.loads(archive.read("toy"))
        signature = signature or next(iter(operators))
        op_type, attributes = operators[signature]
        program = ir.Program()
        program.add(ir.Variable(program, "x", Type(np.dtype("float32"), (2,)), is_data=True))
        program.add(ir.Variable(program, "y", Type()))
        program.append(ir.Operator("toy", op_type, ("x",), ("y",), attributes))
        program.inputs, program.outputs = ("x",), (Output("y", "y"),)
        program.meta.update(signatures=list(operators), signature=signature)
        return program

    def tags(self):
        return ["play"]


class ToyFormat(Format):
    description = "a toy"
    file_names = r".*\.toy"

    def from_file(self, file):
        if not zipfile.is_zipfile(file):
            return None
        with zipfile.ZipFile(file) as archive:
            return ToyModel(file) if archive.namelist() == ["toy"] else None

    def why_incomplete(self, file):
        return "holds a toy's batteries alone" if file.read_bytes() == b"batteries" else None

    def dialect(self, name):
        return toy if name == "toy" else None


@pytest.fixture
def toy_file(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "ROWS", [*table.ROWS, [ToyFormat()]])
    file = tmp_path / "models" / "1" / "model.toy"
    file.parent.mkdir(parents=True)
    operators = {"triple": ["scale", {"by": 3.0}], "halve": ["scale", {"by": 0.5}], "odd": ["juggle", {}]}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("toy", json.dumps(operators))
    return file


def exported_answer(source, out, **options):
    graphferry.export(source, out, **options)
    return graphferry.Session(out).run({"x": [1.0, 2.0]})[0].tolist()


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).output


def test_a_new_format_is_found_and_exported_by_its_own_rules(toy_file, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "models")
    for source in (toy_file, toy_file.parent, toy_file.parent.parent, archive):
        assert exported_answer(source, tmp_path / "out") == [3, 6]
    assert exported_answer(toy_file, tmp_path / "out", signature="halve") == [0.5, 1]


def test_a_new_formats_program_is_saved_and_exported(toy_file, tmp_path):
    graphferry.load(toy_file).save(tmp_path / "toy.gfp")
    assert exported_answer(tmp_path / "toy.gfp", tmp_path / "out") == [3, 6]


def test_a_new_format_is_inspected(toy_file):
    summary = json.loads(command("inspect", toy_file, "--json", "--signature", "odd"))
    assert (summary["tags"], summary["signatures"]) == (["play"], ["triple", "halve", "odd"])
    assert [problem["cause"] for problem in summary["unsupported"]] == ["toy.juggle has no rule"]
    assert "can be exported" in command("inspect", toy_file)
    assert "has no framework to be compared with" in command("verify", toy_file)


def test_a_new_format_has_its_say_in_refusals(toy_file):
    shutil.copy(toy_file, toy_file.with_stem("other"))
    with pytest.raises(GraphferryError, match=r"several models; name one: model\.toy, other\.toy"):
        graphferry.load(toy_file.parent)
    toy_file.with_stem("other").unlink()
    for content, message in [(b"batteries", "holds a toy's batteries alone"), (b"?", "or a toy$")]:
        toy_file.write_bytes(content)
        with pytest.raises(GraphferryError, match=message):
            graphferry.load(toy_file.parent)


def test_a_new_format_does_not_change_which_model_a_folder_gives(toy_file):
    ir.Program(seed=41).save(toy_file.parent / "deeper" / "model.gfp")
    assert graphferry.load(toy_file.parent).seed == 41


def test_in_one_folder_paddle_comes_first_then_tensorflow_then_a_saved_program(tmp_path):
    saved = tmp_path / "model"  # which is also the prefix of the others
    ir.Program(seed=41).save(saved)
    assert graphferry.load(tmp_path).seed == 41
    tensorflow_files.recording("pruning", "checked_numerics-0").arguments(tmp_path)
    assert "tensorflow_version" in graphferry.load(tmp_path).meta
    recordings.recording("convolution", "pir", "conv2d-0").arguments(tmp_path)
    assert "pir_version" in graphferry.load(tmp_path).meta
    assert graphferry.load(saved).seed == 41


@pytest.mark.parametrize("arguments", [["inspect"], ["verify", "--python", "no-such-python"]])
def test_a_command_parses_its_model_once(arguments, tmp_path, monkeypatch):
    source = tensorflow_files.recording("saved_models", "sharded").arguments(tmp_path)["source"]
    parsed, parse = [], wire.parse_binary
    monkeypatch.setattr(wire, "parse_binary", lambda path, kind: parsed.append(path) or parse(path, kind))
    command(*arguments, source)
    assert len(parsed) == 1


@pytest.mark.parametrize(
    ("recording", "used", "unused"),
    [
        (recordings.recording("convolution", "pir", "conv2d-0"), "paddle", "tensorflow"),
        (tensorflow_files.recording("pruning", "checked_numerics-0"), "tensorflow", "paddle"),
    ],
    ids=["paddle", "tensorflow"],
)
def test_only_the_models_own_reader_and_rules_are_imported(recording, used, unused, tmp_path):
    script = "import sys, graphferry; graphferry.export(*sys.argv[1:]); print(*sys.modules)"
    arguments = [recording.arguments(tmp_path)["source"], tmp_path / "out"]
    modules = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    for part in ("reading.reader", "rules"):
        assert f"graphferry.exporter.{used}.{part}" in modules
        assert f"graphferry.exporter.{unused}.{part}" not in modules


def test_a_rules_own_mistake_is_not_blamed_on_the_model():
    faulty = Dialect("faulty")

    @faulty.rule("scale")
    def misspelt(op: Emitter, x: Value) -> Value:
        return x.rnak

    op, operator = Emitter(GraphWriter()), ir.Operator("faulty", "scale", ("x",), ("y",))
    with pytest.raises(AttributeError, match="rnak"):
        faulty.rule_for(operator).apply(op, operator, [op.constant([1.0])])
