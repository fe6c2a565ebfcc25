"""A version's samples.npz, replayed before the version takes calls."""

import io
import re
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from graphferry import Client, GraphferryError, custom_ops
from graphferry.server import Server, Settings, samples
from graphferry.server.samples import Run, Samples
from support.native_build import need
from support.serving import COUNTER, FOREVER, adder, metric, serve, wait_until, write_model

X = np.array([[1, np.nan], [np.inf, 0]], np.float32)
GOOD = {"format": 1, "rtol": 1e-3, "atol": 1e-6, "0/in/x": X, "0/out/y": X + 2}


def start(folder, **settings):
    with Server(Settings(folder, grpc_port=0, http_port=0, **settings)):
        pass


def test_a_version_with_other_answers_never_takes_calls(tmp_path):
    def publish(version, amount, promised):
        write_model(tmp_path / "add/.new/model.onnx", adder(amount))
        np.savez(tmp_path / "add/.new/samples.npz", **GOOD | {"0/out/y": X + promised})
        (tmp_path / "add/.new").rename(tmp_path / f"add/{version}")

    publish(1, amount=1, promised=1)
    with serve(tmp_path, "--poll-seconds=0.05") as server, Client(server.grpc_address) as client:
        assert "gives the answers of 1 run(s)" in server.log
        publish(2, amount=2, promised=3)
        refusal = "output 'y' differs in 2 of 4 elements: at [0, 0] it is 3.0; expected 4.0"
        server.wait_for_log(re.escape(f"version 2: run 0 of samples.npz: {refusal}"))
        assert client.infer("add", {"x": X})["y"][0, 0] == 2
        assert metric(server, "graphferry_loads_total", outcome="failure") == 1

        samples.write(tmp_path / "add/2/samples.npz", Samples([Run({"x": X}, {"y": X + 2})], 0, 0))
        wait_until(lambda: client.infer("add", {"x": X})["y"][0, 0] == 3)


def test_a_file_of_format_1_stays_readable():
    stored = samples.read(Path(__file__).parents[1] / "samples" / "samples-1.npz")
    (run,) = stored.runs
    assert (stored.rtol, stored.atol, list(run.inputs["words"])) == (1e-3, 1e-6, ["é".encode(), b"\xff\0"])
    np.testing.assert_array_equal([run.inputs["x"], run.outputs["y"]], [X, X + 2])


MISTAKES = {
    "run 1 of samples.npz: output 'y' differs": {"1/in/x": X, "1/out/y": (X + 2) * 1.002},
    "at [0, 1] it is nan; expected 0.0": {"0/out/y": np.where(np.isnan(X), 0, X + 2)},
    "output 'y' has shape [2, 2]; expected [1, 2]": {"0/out/y": X[:1] + 2},
    "output 'y' is float32; expected float64": {"0/out/y": np.float64(X + 2)},
    "there is no output 'z'": {"0/out/z": X},
    "there is no input 'w'": {"0/in/w": X},
    "input 'x' is missing": {"0/in/x": None},
    "input 'x' is 'FP64'; expected FP32": {"0/in/x": np.float64(X)},
    "input 'x' has shape [4]": {"0/in/x": X.ravel()},
    "it has format 2": {"format": 2},
    "'format' must be one finite number": {"format": None},
    "'rtol' must be one finite number": {"rtol": np.inf},
    "'atol' must be one finite number": {"atol": "1e-3"},
    "it has no output for run 0": {"0/in/x": None, "0/out/y": None},
    "it has no output for run 1": {"2/in/x": X, "2/out/y": X + 2},
    "it has the key '0/output/y'": {"0/output/y": X},
    "'0/in/x' is |S1": {"0/in/x": np.array([b"a"])},
    "not an .npz file of plain arrays: Object arrays": {"0/in/x": np.array([{}])},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(tmp_path, message):
    write_model(tmp_path / "model.onnx", adder(2))
    arrays = {key: value for key, value in (GOOD | MISTAKES[message]).items() if value is not None}
    np.savez(tmp_path / "samples.npz", **arrays)
    with pytest.raises(GraphferryError, match=re.escape(message)):
        start(tmp_path)


def test_tolerances_are_for_floats_in_any_layout(tmp_path):
    write_model(tmp_path / "model.onnx", adder(2))
    unusual = {"0/in/x": np.asfortranarray(X).astype(">f4"), "0/out/y": (X + 2) * 1.0005}
    np.savez(tmp_path / "samples.npz", **GOOD | unusual)
    start(tmp_path)
    assert "differs" in samples.difference({"n": np.array(1000)}, {"n": np.array(1001)}, 0.5, 5)


def test_strings_and_bfloat16_survive_the_file(tmp_path):
    need(custom_ops.has_library(), "the native library")
    graph = """g (string[N] s, bfloat16[N] b) => (string[N] t, bfloat16[N] c) {
        t = StringConcat(s, s)
        c = Identity(b)
    }"""
    write_model(tmp_path / "model.onnx", graph)
    s, b = np.array(["é".encode(), b"\xff\0"], object), np.array([1.5, -3], ml_dtypes.bfloat16)
    file = tmp_path / "samples.npz"
    samples.write(file, Samples([Run({"s": s, "b": b}, {"t": s + s, "c": b})], 0, 0))
    assert samples.read(file).runs[0].inputs["s"].tolist() == s.tolist()
    assert np.load(file)["0/out/t"][0] == "éé"
    start(tmp_path)
    samples.write(
        file, Samples([Run({"s": s, "b": b}, {"t": np.array([s[0] * 2, b"\xff\0\xff"], object)})], 0, 0)
    )
    with pytest.raises(GraphferryError, match=r"output 't' differs in 1 of 2 elements: at \[1\]"):
        start(tmp_path)


def test_samples_that_no_server_would_take_are_not_stored(tmp_path):
    (file := tmp_path / "samples.npz").write_bytes(b"earlier")
    with pytest.raises(GraphferryError, match="no output for run 0"):
        samples.write(file, Samples([], 0, 0))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_damaged_and_oversized_files(tmp_path, monkeypatch):
    np.savez_compressed(whole := io.BytesIO(), **GOOD)
    data, file = whole.getvalue(), tmp_path / "samples.npz"
    for at in range(len(data)):
        file.write_bytes(data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :])
        try:
            np.testing.assert_array_equal(samples.read(file).runs[0].outputs["y"], X + 2)
        except GraphferryError as error:
            assert str(error).startswith("samples.npz")

    with zipfile.ZipFile(file, "w") as archive, archive.open("0/in/x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
        )
    with pytest.raises(GraphferryError, match="of plain arrays"):
        samples.read(file)

    monkeypatch.setattr("graphferry.samples.file.MAX_BYTES", 1 << 20)
    np.savez_compressed(file, **GOOD | {"0/in/x": np.zeros(1 << 20)})
    with pytest.raises(GraphferryError, match="unpacks to more than 1 MiB"):
        samples.read(file)


def test_an_endless_run_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.server.workers.warmup._SAMPLE_TIMEOUT_S", 0.1)
    write_model(tmp_path / "model.onnx", COUNTER)
    samples.write(tmp_path / "samples.npz", Samples([Run({"steps": FOREVER}, {"total": FOREVER})], 0, 0))
    with pytest.raises(GraphferryError, match=r"it took more than 0\.1 s"):
        start(tmp_path, in_process=True)


def test_a_link_out_of_the_repository_is_refused(tmp_path):
    write_model(tmp_path / "add/model.onnx", adder(2))
    np.savez(tmp_path / "outside.npz", **GOOD)
    (tmp_path / "add/samples.npz").symlink_to(tmp_path / "outside.npz")
    with pytest.raises(GraphferryError, match="leads outside the repository"):
        start(tmp_path / "add")
