"""Triton's ensembles, through tritonclient."""

import threading

import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.http
from tritonclient.utils import InferenceServerException

from graphferry import GraphferryError
from graphferry.server import Server, Settings
from support.serving import (
    COUNTER,
    FOREVER,
    adder,
    http_call,
    metric,
    serve,
    tensors,
    wait_until,
    write_model,
)

X = np.array([[1, 2], [3, 4]], np.float32)
MEMBERS = {
    "add": adder(10),
    "pair": "pair (float[N, 2] a, float[N, 2] b) => (float[N, 2] sum, float[N, 2] difference)"
    "{ sum = Add(a, b) difference = Sub(a, b) }",
    "one_row": "one_row (float[2] x) => (float[2] y) { y = Neg(x) }",
    "lookup": "lookup (int64[N] ids) => (float[N] y) <float[3] t = {5, 6, 7}> { y = Gather(t, ids) }",
    "count": COUNTER,
}


def step(model, inputs, outputs, version=-1):
    pairs = [("input", pair) for pair in inputs.items()] + [("output", pair) for pair in outputs.items()]
    maps = " ".join(f'{side}_map {{ key: "{theirs}" value: "{ours}" }}' for side, (theirs, ours) in pairs)
    return f'step {{ model_name: "{model}" model_version: {version} {maps} }}'


def tensor(side, name, datatype="FP32", dims="2", more=""):
    return f'{side} {{ name: "{name}" data_type: TYPE_{datatype} dims: [{dims}] {more} }}'


X_TO_Y = (tensor("input", "X"), tensor("output", "Y"))


def write_ensemble(folder, steps, ends=X_TO_Y, max_batch_size=8):
    (folder / "1").mkdir(parents=True, exist_ok=True)
    head = f'platform: "ensemble" max_batch_size: {max_batch_size} {" ".join(ends)}'
    (folder / "config.pbtxt").write_text(f"{head} ensemble_scheduling {{ {' '.join(steps)} }}")


def write_members(root):
    for name, graph in MEMBERS.items():
        write_model(root / name / "1/model.onnx", graph)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("ensembles")
    write_members(root)
    diamond = [  # not in the order in which they can run
        step("pair", {"a": "twice", "b": "X"}, {"sum": "Y", "difference": "D"}),
        step("add", {"x": "once"}, {"y": "twice"}),
        step("add", {"x": "X"}, {"y": "once"}),
    ]
    write_ensemble(root / "a_diamond", diamond, (*X_TO_Y, tensor("output", "D"), tensor("output", "once")))
    write_ensemble(root / "a_nest", [step("a_diamond", {"X": "X"}, {"once": "Y"})])
    write_ensemble(root / "rows", [step("one_row", {"x": "X"}, {"y": "Y"})])
    scalar = "reshape { shape: [] }"
    ends = [tensor("input", "ids", "INT64", "-1"), tensor("input", "steps", "INT64", "1", scalar)]
    ends += [tensor("output", "Y", dims="-1"), tensor("output", "total", "INT64", "1", scalar)]
    branches = [
        step("count", {"steps": "steps"}, {"total": "total"}),
        step("lookup", {"ids": "ids"}, {"y": "Y"}),
    ]
    write_ensemble(root / "branches", branches, ends, max_batch_size=0)

    write_model(root / "moving/1/model.onnx", adder(1))
    twice = [step("moving", {"x": "X"}, {"y": "T"}), step("moving", {"x": "T"}, {"y": "Y"})]
    write_ensemble(root / "follows", twice)
    return root


@pytest.fixture(scope="module")
def server(root):
    with serve(root, "--threads=1", "--poll-seconds=0.02", "--model-control") as server:
        assert "ERROR" not in server.log  # as it would, if an ensemble did not wait for its members
        yield server


def infer(client, model, outputs=None, **inputs):
    wanted = outputs and [triton.InferRequestedOutput(name) for name in outputs]
    result = client.infer(model, tensors(**inputs), outputs=wanted)
    return {each.name: result.as_numpy(each.name).tolist() for each in result.get_response().outputs}


def test_tensors_flow_through_the_members(client, server):
    assert infer(client, "a_diamond", X=X) == {
        "Y": [[22, 24], [26, 28]],
        "D": [[20, 20], [20, 20]],
        "once": [[11, 12], [13, 14]],
    }
    with tritonclient.http.InferenceServerClient(server.http_address) as http:
        assert (
            http.infer("a_nest", tensors(tritonclient.http, X=X)).as_numpy("Y").tolist() == (X + 10).tolist()
        )
    assert http_call(server.http_address, "/v1/models/a_nest:predict", {"instances": [[1, 2]]})[0] == 200
    metadata = client.get_model_metadata("a_diamond")
    assert (metadata.platform, metadata.inputs[0].shape) == ("ensemble", [-1, 2])
    assert len(client.get_model_config("a_diamond").config.ensemble_scheduling.step) == 3


def test_a_batch_of_one_passes_a_member_without_a_batch_axis(client):
    assert infer(client, "rows", X=X[:1]) == {"Y": [[-1, -2]]}
    with pytest.raises(InferenceServerException, match=r"in member 'one_row': input 'x' has shape \[2, 2\]"):
        infer(client, "rows", X=X)


def test_only_the_steps_that_the_outputs_need_are_run(client):
    assert infer(client, "branches", ["Y"], ids=np.array([2]), steps=np.array([FOREVER])) == {"Y": [7]}
    assert infer(client, "branches", ids=np.array([0]), steps=np.array([4])) == {"Y": [5], "total": [4]}


def test_a_failure_or_a_hang_up_ends_the_other_steps(client, server):
    def queued():
        return metric(server, "graphferry_queued_calls")

    with pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*in member 'lookup'"):
        infer(client, "branches", ids=np.array([9]), steps=np.array([FOREVER]))
    wait_until(lambda: not queued())
    call = client.async_infer(
        "branches", tensors(ids=np.array([0]), steps=np.array([FOREVER])), lambda **_: None
    )
    wait_until(lambda: queued() >= 2)
    call.cancel()
    wait_until(lambda: not queued())


def test_new_versions_are_followed_and_no_call_mixes_two(root, server):
    added = []
    has_ended = threading.Event()

    def keep_calling():
        with triton.InferenceServerClient(server.grpc_address) as client:
            while not has_ended.is_set():
                added.append(infer(client, "follows", X=0 * X)["Y"][0][0])

    callers = [threading.Thread(target=keep_calling) for _ in range(4)]
    for caller in callers:
        caller.start()
    try:
        for version, amount in ((2, 10), (3, 100)):
            wait_until(lambda amount=amount: amount / 5 in added)
            write_model(root / f"moving/{version}/model.onnx", adder(amount))
        wait_until(lambda: 200 in added)
        assert all(caller.is_alive() for caller in callers)
    finally:
        has_ended.set()
        for caller in callers:
            caller.join()
    assert set(added) == {2, 20, 200}


def test_an_ensemble_waits_for_its_members_and_loads_them(root, client, server):
    write_ensemble(
        root / "early", [step("late", {"x": "X"}, {"y": "T"}, 1), step("add", {"x": "T"}, {"y": "Y"})]
    )
    server.wait_for_log(
        "cannot load model 'early' version 1: a member is not served: there is no model 'late'"
    )
    write_model(root / "late/1/model.onnx", adder(1))
    wait_until(lambda: client.is_model_ready("early"))

    client.unload_model("late")
    assert not client.is_model_ready("early")
    with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*'late' has been unloaded"):
        infer(client, "early", X=X)
    client.unload_model("early")
    client.load_model("early")
    assert infer(client, "early", X=X)["Y"] == (X + 11).tolist()

    client.unload_model("early", unload_dependents=True)
    assert (client.is_model_ready("late"), client.is_model_ready("add")) == (False, True)


ADD = step("add", {"x": "X"}, {"y": "Y"})
WRONG = {
    "has more than one source": [ADD, ADD],
    "no step writes the ensemble's tensor 'Y'": [step("add", {"x": "X"}, {"y": "T"})],
    "no step writes the ensemble's tensor 'T'": [step("add", {"x": "T"}, {"y": "Y"})],
    "steps wait for each other": [step("add", {"x": "T"}, {"y": "Y"}), step("add", {"x": "Y"}, {"y": "T"})],
    "step of model 'pair': input 'b' is missing": [step("pair", {"a": "X"}, {"sum": "Y"})],
    "step of model 'add': there is no output 'z'": [step("add", {"x": "X"}, {"z": "Y"})],
    "'X' is written as FP32, but 'ids' is INT64": [step("lookup", {"ids": "X"}, {"y": "Y"})],
    "version '5' of model 'add' is not served": [step("add", {"x": "X"}, {"y": "Y"}, 5)],
    "from 1 to 256 steps": [],
    "among its own members": [step("wrong9", {"X": "X"}, {"Y": "Y"})],
    "'steps' keeps state": [step("steps", {"x": "X"}, {"y": "T"}), step("of_steps", {"X": "T"}, {"Y": "Y"})],
    "only one step": [step("steps", {"x": "X"}, {"y": "T"}), step("steps", {"x": "T"}, {"y": "Y"}, 1)],
    "model 'zz_broken' failed to load": [step("zz_broken", {"x": "X"}, {"y": "Y"})],
}


def test_wrong_wiring_is_refused_with_the_cause(tmp_path):
    write_members(tmp_path)
    write_model(tmp_path / "steps/1/model.onnx", adder(1))
    (tmp_path / "steps/config.pbtxt").write_text("sequence_batching {}")
    write_ensemble(tmp_path / "of_steps", [step("steps", {"x": "X"}, {"y": "Y"})])
    write_model(tmp_path / "zz_broken/1/model.onnx", adder(1).replace("Add", "Unknown"))
    for number, steps in enumerate(WRONG.values()):
        write_ensemble(tmp_path / f"wrong{number}", steps)
    settings = Settings(tmp_path, grpc_port=0, http_port=0, in_process=True, threads=1, poll_seconds=0)
    with Server(settings) as server, triton.InferenceServerClient(server.grpc_address) as client:
        reasons = {model.name: model.reason for model in client.get_model_repository_index().models}
    for number, words in enumerate(WRONG):
        assert words in reasons[f"wrong{number}"]


def test_ensembles_of_each_other_never_load(tmp_path):
    for name, other in ("ab", "ba"):
        write_ensemble(tmp_path / name, [step(other, {"X": "X"}, {"Y": "Y"})])
    settings = Settings(tmp_path, grpc_port=0, http_port=0, in_process=True)
    with pytest.raises(GraphferryError, match="a member is not served"), Server(settings):
        pass


def test_an_output_has_the_labels_of_its_member_unless_it_has_its_own(root, client):
    def best(model):
        wanted = [triton.InferRequestedOutput("Y", class_count=1)]
        return client.infer(model, tensors(X=X[:1]), outputs=wanted).as_numpy("Y").item()

    write_model(root / "pets/1/model.onnx", adder(1))
    (root / "pets/config.pbtxt").write_text('output { name: "y" label_filename: "labels" }')
    reshaped = tensor("output", "Y", dims="1, 2", more="reshape { shape: 2 }")
    write_ensemble(root / "inner", [step("pets", {"x": "X"}, {"y": "Y"})], (X_TO_Y[0], reshaped))
    for name, more in {"outer": "", "own": 'label_filename: "labels"'}.items():
        ends = (X_TO_Y[0], tensor("output", "Y", dims="1, 2", more=more))
        write_ensemble(root / name, [step("inner", {"X": "X"}, {"Y": "Y"})], ends)
    (root / "own/labels").write_text("chat\nchien")
    for label in ("dog", "hound"):
        (root / "pets/labels").write_text(f"cat\n{label}")
        for name in ("pets", "own", "outer"):
            client.load_model(name)
        assert (best("outer"), best("own")) == (f"3.000000:1:{label}".encode(), b"3.000000:1:chien")
