"""`graphferry serve` as a process."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from graphferry import GraphferryError, ir
from graphferry.cli.serve import serve as command
from graphferry.server import Client
from support.serving import PATIENCE_S, SERVE, adder, serve, wait_until, write_model

ZEROS = {"x": np.zeros((1, 2), np.float32)}


def error_of(*arguments):
    """Return the one message, besides the log, of a server that exits with status 1."""
    done = subprocess.run([*SERVE, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1, done.stderr
    (message,) = (line for line in done.stderr.splitlines() if " INFO " not in line)
    return message


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True, timeout=PATIENCE_S).split())


def test_a_corrupt_model_stops_only_itself_until_it_is_mended(tmp_path, path_flag):
    write_model(tmp_path / "good/1/model.onnx", adder(1))
    write_model(tmp_path / "bad/2/model.onnx", adder(3)).write_bytes(b"half a file")
    with (
        serve(tmp_path, path_flag, "--poll-seconds=0.05", ready=False) as server,
        Client(server.grpc_address) as client,
    ):
        assert client.infer("good", ZEROS)["y"].tolist() == [[1, 1]]
        with pytest.raises(GraphferryError, match="UNAVAILABLE: model 'bad' failed to load"):
            client.infer("bad", ZEROS)
        assert server.http_status("/v2/models/good/ready") == 200
        assert server.http_status("/v2/models/bad/ready") == 400
        assert "ERROR cannot load model 'bad'" in server.log

        write_model(tmp_path / "bad/2/model.onnx", adder(3))
        wait_until(lambda: server.http_status("/v2/health/ready") == 200)
        assert client.infer("bad", ZEROS)["y"].tolist() == [[3, 3]]


def test_nothing_to_serve(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"half a file")
    message = error_of(tmp_path, "--name=bad", "--grpc-port=0", "--http-port=0")
    assert message.startswith("error: cannot load model 'bad' version 1: it is not an ONNX file")


@pytest.mark.parametrize(("protocol", "other"), [("gRPC", "http"), ("HTTP", "grpc")])
def test_a_taken_port(repository, protocol, other):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        message = error_of(repository, f"--{protocol.lower()}-port={port}", f"--{other}-port=0")
    assert message == f"error: cannot listen for {protocol} on 127.0.0.1:{port}: Address already in use"


def test_flags_are_also_variables(repository):
    env = {"GRAPHFERRY_NAME": "mine", "GRAPHFERRY_THREADS": "3", "GRAPHFERRY_FAST_PATH": "0"}
    env["GRAPHFERRY_LOG_FORMAT"] = "json"
    with serve(repository / "add", env=env) as server, Client(server.grpc_address) as client:
        assert client.infer("mine", ZEROS)["y"].tolist() == [[10, 10]]
        assert "with 3 thread(s)" in server.log
        assert "(fallback)" in server.log
        events = [json.loads(line) for line in server.log.splitlines()]
        assert (events[-1]["level"], events[-1]["message"]) == ("INFO", "ready")


def test_a_saved_program_is_exported_at_load_with_plugins_in_place(tmp_path):
    with ir.Program() as program:
        ir.ops.identity(ir.data("x", ("batch", 2)) + 4.0, name="y")
    (tmp_path / "repo/four/3").mkdir(parents=True)
    program.prune(outputs=["y"]).save(tmp_path / "repo/four/3/net.gfp")
    (tmp_path / "plugin.py").write_text("import logging; logging.warning('plugged\\nin')")
    with (
        serve(tmp_path / "repo", "--plugin", tmp_path / "plugin.py") as server,
        Client(server.grpc_address) as client,
    ):
        assert client.infer("four", ZEROS, version="3")["y"].tolist() == [[4, 4]]
        assert "WARNING plugged\\nin\n" in server.log  # one event is one line


@pytest.mark.parametrize("arguments", [[], ["model", "--demo"]])
def test_it_takes_either_a_path_or_the_demo(arguments):
    result = CliRunner().invoke(command, arguments)
    assert result.exit_code == 2
    assert "either PATH or --demo" in result.output


@pytest.mark.parametrize("in_process", [False, True])
def test_serving_onnx_imports_no_exporter(repository, in_process):
    modules = modules_after(
        "from graphferry.server import Client, Server, Settings\n"
        f"path, in_process = {str(repository / 'count')!r}, {in_process}\n"
        "with Server(Settings(path, grpc_port=0, http_port=0, in_process=in_process)) as server:\n"
        "    assert Client(server.grpc_address).infer('count', {'steps': 4})['total'] == 4"
    )
    assert ("onnxruntime" in modules) == in_process
    assert not modules & {"onnx", "onnx_ir", "ml_dtypes", "graphferry.exporter", "graphferry.ir"}


def test_the_declarations_of_custom_ops_are_read_without_onnx():
    modules = modules_after("from graphferry.custom_ops.catalog import OPS; assert OPS['Inverse'].row_axis")
    assert not modules & {"onnx", "onnx_ir", "ml_dtypes", "graphferry.exporter", "graphferry.ir"}


def test_help_and_the_client_stay_light():
    assert not modules_after("import graphferry.cli.serve") & {"onnxruntime", "grpc", "numpy", "aiohttp"}
    assert not modules_after("from graphferry.server import Client") & {"onnxruntime", "aiohttp"}
