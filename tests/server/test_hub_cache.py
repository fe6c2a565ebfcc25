"""What `serve` says of a Hugging Face cache folder works when it is followed."""

import shlex
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from graphferry import Client, GraphferryError
from graphferry.cli import main
from graphferry.server import Server, Settings
from support.hub_cache import add_snapshot
from support.serving import write_model
from support.tensorflow_files import node, placeholder, write_graph

NEGATE = "g (float[N] x) => (float[N] y) { y = Neg(x) }"


def start(path, name=None):
    return Server(Settings(path, name=name, grpc_port=0, http_port=0))


def commands(path):
    with pytest.raises(GraphferryError, match="Hugging Face cache") as error, start(path):
        pass
    return [shlex.split(line)[1:] for line in str(error.value).splitlines()[1:]]


def answer(server, name, key):
    with Client(server.grpc_address) as client:
        (y,) = client.infer(name, {key: np.float32([1, 2])}).values()
    return y.tolist()


@pytest.fixture
def files(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.mark.parametrize("inside", ["", "snapshots/a1"])
def test_a_frameworks_model_is_exported_first(files, tmp_path, inside, monkeypatch):
    write_graph(files, placeholder("x", -1), node("y", "Neg", "x"))
    add_snapshot(cache := tmp_path / "my cache" / "models--org--tiny", "a1", files)
    export, (_, path) = commands(cache / inside)
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, export).exit_code == 0
    with start(path) as server:
        assert answer(server, "tiny", "x:0") == [-1, -2]


@pytest.mark.parametrize("inside", ["", "snapshots/a1", "snapshots/a1/onnx"])
def test_an_onnx_file_is_served_by_its_own_path(files, tmp_path, inside):
    write_model(files / "onnx" / "model.onnx", NEGATE)
    add_snapshot(cache := tmp_path / "models--org--tiny", "a1", files)
    ((_, path, _, name),) = commands(cache / inside)
    with start(path, name) as server:
        assert answer(server, "tiny", "x") == [-1, -2]


def test_a_repository_needs_the_files_themselves(files, tmp_path):
    write_model(files / "model.onnx", NEGATE)
    snapshot = add_snapshot(tmp_path / "models--org--tiny", "a1", files)
    (version := tmp_path / "repo" / "tiny" / "1").parent.mkdir(parents=True)
    version.symlink_to(snapshot)
    with (
        pytest.raises(GraphferryError, match=r"leads outside.*cp -RL"),
        start(tmp_path / "repo"),
    ):
        pass
    version.unlink()
    shutil.copytree(snapshot, version)
    with start(tmp_path / "repo") as server:
        assert answer(server, "tiny", "x") == [-1, -2]
