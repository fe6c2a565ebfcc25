"""The server decides once for a version, and no fault in tuning costs it the model."""

import json
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

from graphferry.runtime.tuning import machine
from graphferry.server import samples
from support.onnx_models import answers
from support.serving import http_call, serve
from support.tuning import CONV, PICTURE, picture, saved

pytestmark = pytest.mark.skipif(bool(machine.obstacle()), reason="no model is tuned on this machine")

PLUGIN = f"""
import sys

sys.path.append({str(Path(__file__).parents[1])!r})
from support import tuning

tuning.force(setattr, tuning.nudged, tuning.crashing)
"""
X = picture()


def infer(server, name):
    tensor = {"name": "x", "datatype": "FP32", "shape": X.shape, "data": X.ravel().tolist()}
    status, body = http_call(server.http_address, f"/v2/models/{name}/infer", {"inputs": [tensor]})
    assert status == 200, body
    return np.float32(json.loads(body)["outputs"][0]["data"]).reshape(X.shape)


def kill_workers(server):
    (fork_server,) = psutil.Process(server.process.pid).children()
    workers = fork_server.children()
    for worker in workers:
        worker.kill()
    psutil.wait_procs(workers)


def test_a_version_keeps_its_kernels(tmp_path):
    models, scratch = tmp_path / "models", tmp_path / "tmp"
    (plain,) = answers(saved(models / "good/1/model.onnx"), {"x": X})
    saved(
        models / "crashing/1/model.onnx",
        f"net ({PICTURE} x) => ({PICTURE} y) {{ z = {CONV} (x, w) y = Neg(z) }}",
    )
    strict = saved(models / "strict/1/model.onnx").with_name(samples.FILE_NAME)
    samples.write(strict, samples.Samples([samples.Run({"x": X}, {"y": plain})], rtol=0, atol=0))
    scratch.mkdir()
    (tmp_path / "plugin.py").write_text(PLUGIN)
    flags = [
        "--plugin",
        tmp_path / "plugin.py",
        "--cache-dir",
        tmp_path / "cache",
        "--threads=1",
        "--device=cpu",
    ]

    with serve(models, *flags, env={"TMPDIR": str(scratch)}) as server:
        tuned = infer(server, "good")
        assert not np.array_equal(tuned, plain)
        np.testing.assert_allclose(tuned, plain, atol=1e-2)
        np.testing.assert_array_equal(infer(server, "strict"), plain)
        np.testing.assert_array_equal(infer(server, "crashing"), -plain)
        server.wait_for_log("'strict' version 1 keeps onnxruntime's kernels: with ours, run 0 of samples.npz")
        server.wait_for_log("'crashing' version 1 keeps onnxruntime's kernels: .* died of SIGSEGV")

        kill_workers(server)
        np.testing.assert_array_equal(infer(server, "good"), tuned)
        (data,) = scratch.rglob("model.data")
        shutil.rmtree(data.parent)
        kill_workers(server)
        np.testing.assert_array_equal(infer(server, "good"), tuned)
        assert server.log.count("runs with graphferry's") == 1
    assert not list(scratch.iterdir())

    shutil.rmtree(models / "crashing")
    with serve(models, *flags, "--in-process") as server:
        np.testing.assert_array_equal(infer(server, "good"), tuned)
        np.testing.assert_array_equal(infer(server, "strict"), plain)
        assert server.log.count("as the cache has it") == 2

    with serve(models / "good", *flags, "--in-process", "--no-tuning") as server:
        np.testing.assert_array_equal(infer(server, "good"), plain)
