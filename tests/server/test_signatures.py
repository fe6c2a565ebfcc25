"""A version with several signatures. Its folder is built here, so that each graph can have its own fault."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import grpc
import numpy as np
import onnx
import psutil
import pytest

import graphferry
from graphferry.errors import GraphferryError
from graphferry.server import Server, Settings
from graphferry.server.repository.outline import Outline, read_outline_of, with_further_graphs
from graphferry.server.repository.reasons import without_paths
from graphferry.server.workers.model import Model
from support import misbehaving
from support.serving import http_call, metric, serve, wait_until
from support.tensorflow_files import constant, node, placeholder, write_saved_model
from support.tf_serving import Stub, refusal

X = {"x": np.array([[1, 2]], np.float32)}
FLAT = {"x": np.array([1, 2], np.float32)}
WIDTH = 1536  # so that four graphs would copy more than is allowed


def times(factor, shape="[N, 2]"):
    return f"g (float{shape} x) => (float{shape} y) <float k = {{{factor}}}> {{ y = Mul(x, k) }}"


OBEY = "g (int64[N] x) => (int64[N] y, int64[N] pid, int64[N] rows) { y, pid, rows = com.example.Obey(x) }"
CRASHES_ON_ONES = (
    """g (int64[N] x) => (int64[N] y) { minus = Neg(x) y, pid, rows = com.example.Obey(minus) }"""
)
NO_KERNEL = "g (float[] x) => (float[] y) { y = com.example.Unknown(x) }"


def parsed(graph):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.example": 1]> {graph}')
    model.metadata_props.add(key="graphferry.format", value="1")
    return model


def write_folder(folder, graphs, default="serving_default", number="2", **entries):
    """`graphs` are by their files' names, and each entry has the fields of the index."""
    definition = {"definition": ""}
    index = {"default": default, "signatures": {name: definition | each for name, each in entries.items()}}
    draft = folder.with_name(f".{folder.name}")
    draft.mkdir(parents=True)
    for name, graph in graphs.items():
        model = parsed(graph) if isinstance(graph, str) else graph
        if name == "model.onnx":
            model.metadata_props[0].value = number
            model.metadata_props.add(key="graphferry.signatures", value=json.dumps(index))
        (draft / name).write_bytes(model.SerializeToString())
    return draft.rename(folder)


def write_scales(folder):
    return write_folder(
        folder,
        {"model.onnx": times(2), "3.onnx": times(3), "any.onnx": times(2, "[]"), "bad.onnx": NO_KERNEL},
        serving_default={"file": "model.onnx", "lenient_file": "any.onnx"},
        twin={"file": "model.onnx"},
        triple={"file": "3.onnx", "lenient_file": "bad.onnx"},
        refused={"problem": "cannot read /home/someone/model/assets/words.txt"},
    )


def write_products(folder):
    """Five signatures that multiply by one matrix of halves, and then by 1 to 5."""
    graphs = {}
    for factor in range(1, 6):
        model = parsed(
            f"g (float[N, {WIDTH}] x) => (float[N, {WIDTH}] y) <float k = {{{factor}}}>"
            "{ product = MatMul(x, w) positive = Relu(product) y = Mul(positive, k) }"
        )
        weight = model.graph.initializer.add(name="w", dims=[WIDTH, WIDTH], data_type=1, data_location=1)
        weight.external_data.add(key="location", value="w.data")
        graphs["model.onnx" if factor == 1 else f"{factor}.onnx"] = model
    write_folder(folder, graphs, "1", **{str(n + 1): {"file": file} for n, file in enumerate(graphs)})
    np.full((WIDTH, WIDTH), 0.5, np.float32).tofile(folder / "w.data")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root, gate = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("gate")
    write_scales(root / "scales/1")
    write_products(root / "products/1")
    write_folder(
        root / "moody/1",
        {"model.onnx": OBEY, "b.onnx": OBEY, "crash.onnx": CRASHES_ON_ONES, "bad.onnx": NO_KERNEL},
        serving_default={"file": "model.onnx"},
        crash={"file": "crash.onnx"},
        unknown={"file": "bad.onnx"},
        other={"file": "b.onnx"},
    )
    write_folder(root / "nameless/1", {"model.onnx": times(2)}, None, a={"file": "model.onnx"})
    write_folder(
        root / "lame/1",
        {"model.onnx": NO_KERNEL, "3.onnx": times(3)},
        serving_default={"file": "model.onnx"},
        triple={"file": "3.onnx"},
    )
    flags = ["--plugin", misbehaving.__file__, "--max-queued-calls=2", "--poll-seconds=0", "--threads=1"]
    with (
        serve(root, *flags, "--workers=2", env={"GATE": str(gate)}) as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        gatekeeper = misbehaving.Obedient(server, None, gate, None)
        yield SimpleNamespace(server=server, predict=Stub(channel).predict, gate=gatekeeper)


def obey(served, signature, value):
    outputs = served.predict("moody", {"x": np.array([value])}, signature=signature)
    return {name: int(array[0]) for name, array in outputs.items()}


def check_scales(predict, name="scales"):
    for signature, factor in {"": 2, "twin": 2, "triple": 3}.items():
        assert predict(name, X, signature=signature)["y"].tolist() == [[factor, 2 * factor]]
    assert predict(name, FLAT)["y"].tolist() == [2, 4]


def test_each_call_reaches_its_own_graph_and_is_counted_once(served):
    before = metric(served.server, "graphferry_calls_total", model="scales")
    check_scales(served.predict)
    assert metric(served.server, "graphferry_calls_total", model="scales") == before + 4


@pytest.mark.parametrize(
    ("model", "signature", "inputs", "reason"),
    [
        ("scales", "refused", X, "cannot read words.txt"),
        ("scales", "triple", FLAT, "there is no kernel for the op com.example.Unknown"),
        ("moody", "unknown", X, "there is no kernel for the op com.example.Unknown"),
        ("moody", "crash", {"x": np.array([1])}, "the worker process died of SIGSEGV"),
        ("lame", "serving_default", X, "there is no kernel for the op com.example.Unknown"),
    ],
)
def test_a_signature_that_does_not_work_gives_its_reason(served, model, signature, inputs, reason):
    code, details = refusal(served.predict, model, inputs, signature=signature)
    assert code == "UNIMPLEMENTED"
    assert details.startswith(f"signature {signature!r} of model {model!r} cannot be served: {reason}")
    assert reason in served.server.log


def test_a_signature_that_was_not_exported_counts_against_its_model(served):
    def failures():
        return metric(served.server, "graphferry_calls_total", model="scales", status="UNIMPLEMENTED")

    before = failures()
    refusal(served.predict, "scales", X, signature="refused")
    body = {"signature_name": "refused", "inputs": [[1, 2]]}
    assert http_call(served.server.http_address, "/v1/models/scales:predict", body)[0] == 501
    assert failures() == before + 2


def test_a_version_needs_no_default_signature(served):
    assert served.predict("lame", X, signature="triple")["y"].tolist() == [[3, 6]]
    assert served.predict("nameless", X, signature="a")["y"].tolist() == [[2, 4]]
    assert refusal(served.predict, "nameless", X)[1].endswith("'a'")
    told = pytest.raises(GraphferryError, match="has no default signature; name one of 'a'")
    with graphferry.Client(served.server.grpc_address) as client, told:
        client.infer("nameless", X)


def test_the_limit_on_the_queue_is_for_all_signatures_together(served):
    with ThreadPoolExecutor() as callers, served.gate.gate_shut():
        waiting = [callers.submit(obey, served, name, misbehaving.WAIT) for name in ("", "other")]
        wait_until(lambda: len(served.gate.waiting()) == 2)
        assert metric(served.server, "graphferry_queued_calls", model="moody") == 2
        for name in ("", "other"):
            assert refusal(obey, served, name, 1)[0] == "RESOURCE_EXHAUSTED"
    assert [each.result()["y"] for each in waiting] == [-10, -10]
    assert obey(served, "other", 1)["y"] == 2


def test_further_signatures_read_the_weights_where_they_lie(served):
    def private_bytes():
        processes = psutil.Process(served.server.process.pid).children(recursive=True)
        return {each.pid: each.memory_info().rss - each.memory_info().shared for each in processes}

    wait_until(lambda: metric(served.server, "graphferry_workers") == 2)
    before = private_bytes()
    for factor in range(1, 6):
        y = served.predict("products", {"x": np.ones((1, WIDTH), np.float32)}, signature=str(factor))["y"]
        assert (y == factor * WIDTH / 2).all()
    wait_until(lambda: private_bytes().keys() == before.keys())
    after = private_bytes()
    assert sum(after.values()) - sum(before.values()) < 4 * WIDTH**2  # four copies would be four times that


def test_signatures_share_a_worker_and_all_come_back_from_its_death(served):
    check_scales(served.predict)
    (pid,) = {obey(served, name, 1)["pid"] for name in ("", "other")}
    for worker in psutil.Process(pid).parent().children():
        os.kill(worker.pid, signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(pid))
    check_scales(served.predict)
    assert len({obey(served, name, 1)["pid"] for name in ("", "other")}) == 1


@contextmanager
def started(path, convert=None, **settings):
    settings = Settings(path, grpc_port=0, http_port=0, **{"poll_seconds": 0, "in_process": True} | settings)
    with Server(settings, convert=convert) as server, grpc.insecure_channel(server.grpc_address) as channel:
        yield Stub(channel).predict


def test_graphs_are_opened_from_a_copy_on_their_first_call(tmp_path, monkeypatch):
    opened, open_it = [], Model.__init__
    monkeypatch.setattr(Model, "__init__", lambda *a: opened.append(a[1].model_file.name) or open_it(*a))
    write_scales(tmp_path / "scales/1")
    with started(tmp_path) as predict:
        assert opened == ["model.onnx"]
        shutil.rmtree(tmp_path / "scales/1")
        for _ in range(2):
            check_scales(predict)
            assert refusal(predict, "scales", FLAT, signature="triple")[0] == "UNIMPLEMENTED"
        assert opened[1:] == ["3.onnx", "any.onnx", "bad.onnx"]


def test_a_version_whose_default_fails_does_not_replace_one_whose_default_works(tmp_path, caplog):
    write_scales(tmp_path / "scales/1")
    with started(tmp_path, poll_seconds=0.02) as predict:
        entries = {"serving_default": {"problem": "No rule for tf.A"}, "triple": {"file": "model.onnx"}}
        write_folder(tmp_path / "scales/2", {"model.onnx": times(30)}, **entries)
        wait_until(lambda: "that works, as version 1 has: No rule for tf.A" in caplog.text)
        check_scales(predict)


def test_a_version_waits_for_its_graphs_and_follows_them(tmp_path):
    write_scales(tmp_path / "scales/1")
    late = write_scales(tmp_path / "scales/2") / "3.onnx"
    late.unlink()
    with started(tmp_path, poll_seconds=0.02) as predict:
        assert refusal(predict, "scales", X, version=2)[0] == "NOT_FOUND"
        for factor in (4, 5):
            late.write_bytes(parsed(times(factor)).SerializeToString())
            wait_until(lambda: predict("scales", X, signature="triple")["y"][0, 0] == factor)  # noqa: B023


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"number": "3"}, "format 3, and this release reads up to 2"),
        ({"a": {"file": "../../outside.onnx"}}, "'../../outside.onnx' is not the plain name"),
        ({"a": {"file": "model.onnx", "lenient_file": "/a.onnx"}}, "'/a.onnx' is not the plain name"),
        ({"a": {"file": "link.onnx"}}, "leads outside the repository"),
        ({"a": {"file": "absent.onnx"}}, "its graph 'absent.onnx' is missing"),
        ({"a": {"file": "half.onnx"}}, "its graph 'half.onnx': it is not an ONNX file"),
    ],
)
def test_a_folder_that_is_not_sound_is_refused(tmp_path, fields, problem):
    (tmp_path / "outside.onnx").write_bytes(parsed(times(3)).SerializeToString())
    folder = write_folder(
        tmp_path / "m/1", {"model.onnx": times(2)}, serving_default={"file": "model.onnx"}, **fields
    )
    (folder / "link.onnx").symlink_to(tmp_path / "outside.onnx")
    (folder / "half.onnx").write_bytes((tmp_path / "outside.onnx").read_bytes()[:30])
    with pytest.raises(GraphferryError, match=problem), started(tmp_path / "m"):
        pass


def test_samples_and_the_config_are_for_the_default_signature(tmp_path):
    for name, factor in {"right": 2, "wrong": 3}.items():
        file = write_scales(tmp_path / name / "1") / "samples.npz"
        np.savez(file, format=1, rtol=0, atol=0, **{"0/in/x": X["x"], "0/out/y": factor * X["x"]})
    write_scales(tmp_path / "misnamed/1")
    write_folder(tmp_path / "nameless/1", {"model.onnx": times(2)}, None, a={"file": "model.onnx"})
    for name, tensor in {"right": "x", "misnamed": "z", "nameless": "x"}.items():
        (tmp_path / name / "config.pbtxt").write_text(f'input {{ name: "{tensor}" data_type: TYPE_FP32 }}')
    write_scales(tmp_path / "chosen/1")
    shutil.copy(tmp_path / "wrong/1/samples.npz", tmp_path / "chosen/1")
    (tmp_path / "chosen/config.pbtxt").write_text(
        'parameters { key: "TF_SIGNATURE_DEF" value { string_value: "triple" } }'
    )
    with started(tmp_path) as predict:
        check_scales(predict, "right")
        assert predict("chosen", X)["y"].tolist() == [[3, 6]]
        for name, signature in {"wrong": "triple", "misnamed": "triple", "nameless": "a"}.items():
            assert "failed to load" in refusal(predict, name, X, signature=signature)[1]


def test_a_saved_model_gets_all_its_signatures_from_the_cache_and_without_room(
    tmp_path, monkeypatch, caplog, no_stray_registrations
):
    nodes = [
        placeholder("x", -1, 2),
        constant("k", "float_val: 1", 5000, 2),
        node("y", "Neg", "x", T="type: DT_FLOAT"),
        node("z", "Add", "x", "k", T="type: DT_FLOAT"),
    ]
    folder = write_saved_model(tmp_path / "repo/m/1", *nodes, inputs={"x": "x:0"}, outputs={"y": "y:0"})
    ends = 'inputs { key: "x" value { name: "x:0" } } outputs { key: "z" value { name: "z:0" } }'
    file = folder / "saved_model.pbtxt"
    file.write_text(f'{file.read_text()[:-1]} signature_def {{ key: "next" value {{ {ends} }} }} }}')
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    caplog.set_level("INFO")
    for cache in (None, tmp_path / "cache"):
        with started(tmp_path / "repo", graphferry.export, cache_dir=cache) as predict:
            assert predict("m", X)["y"].tolist() == [[-1, -2]]
            assert predict("m", X, signature="next")["z"].tolist() == [[2, 3]] * 5000
    assert caplog.text.count("comes from the cache") == 1  # for the first call of the second signature


def test_the_tag_of_a_config_reaches_the_export_and_the_caches_key(tmp_path, no_stray_registrations):
    graphs = []
    for tag, op in {"serve": "Neg", "other": "Square"}.items():
        nodes = placeholder("x", -1, 2), node("y", op, "x", T="type: DT_FLOAT")
        folder = write_saved_model(tmp_path / "repo/m/1", *nodes, inputs={"x": "x:0"}, outputs={"y": "y:0"})
        graphs.append((folder / "saved_model.pbtxt").read_text().replace('"serve"', f'"{tag}"'))
    (folder / "saved_model.pbtxt").write_text("".join(graphs))
    for tag, y in {"serve": [[-1, -2]], "other": [[1, 4]]}.items():
        (tmp_path / "repo/m/config.pbtxt").write_text(
            f'parameters {{ key: "TF_GRAPH_TAG" value {{ string_value: "{tag}" }} }}'
        )
        with started(tmp_path / "repo", graphferry.export, cache_dir=tmp_path / "cache") as predict:
            assert predict("m", X)["y"].tolist() == y
    with (
        pytest.raises(GraphferryError, match="chooses its 'tag'"),
        started(tmp_path / "repo", lambda a, b: 0),
    ):
        pass


def test_an_outline_is_the_same_after_its_way_through_the_cache(tmp_path):
    folder = write_scales(tmp_path / "1")
    outline = with_further_graphs(read_outline_of(folder / "model.onnx", False), folder, False)
    assert len(outline.further) == 3
    assert Outline.from_json(json.loads(json.dumps(outline.as_json()))) == outline


def test_a_reason_loses_its_paths_and_keeps_the_names_of_nodes(tmp_path):
    reason = f"dense/MatMul: cannot read '{tmp_path}/my models/1/a.txt' or /etc/words/b.txt (1/2)"
    assert (
        without_paths(reason, tmp_path / "my models") == "dense/MatMul: cannot read '1/a.txt' or b.txt (1/2)"
    )
