"""Sequences through a real server and tritonclient."""

import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import tritonclient.grpc as triton
import tritonclient.http
from tritonclient.grpc import service_pb2 as pb
from tritonclient.utils import InferenceServerException

import graphferry
from support.serving import PATIENCE_S, metric, serve, tensors, wait_until, write_model
from support.streams import assert_is_answer, recorded

SUM = """
    sum (int32[N, M] x, int32[N, K] past) => (int32[N, 1] y, int32[N, 1] now) <int64[1] one = {1}> {
        all = Concat<axis = 1>(x, past)
        now = ReduceSum(all, one)
        y = Identity(now)
    }"""
SUM_STATE = 'input_name: "past" output_name: "now" data_type: TYPE_INT32 dims: -1'
PATIENT = "max_sequence_idle_microseconds: 600000000"
CONTROLS = """
    control_input [
        { name: "start" control { kind: CONTROL_SEQUENCE_START int32_false_true: [5, 6] } },
        { name: "end" control { kind: CONTROL_SEQUENCE_END fp32_false_true: [0.5, -2] } },
        { name: "ready" control { kind: CONTROL_SEQUENCE_READY bool_false_true: [false, true] } },
        { name: "id" control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_%s } }
    ]"""


def echo(shape, id_type):
    """Return a graph that answers with its controls."""
    kinds = {"x": "int32", "start": "int32", "end": "float", "ready": "bool", "id": id_type}
    inputs = ", ".join(f"{kind}[{shape}] {name}" for name, kind in kinds.items())
    outputs = ", ".join(f"{kind}[{shape}] was_{name}" for name, kind in kinds.items())
    return f"echo ({inputs}) => ({outputs}) {{ {' '.join(f'was_{x} = Identity({x})' for x in kinds)} }}"


def stage(model, source, target):
    maps = f'input_map {{ key: "x" value: "{source}" }} output_map {{ key: "y" value: "{target}" }}'
    return f'step {{ model_name: "{model}" model_version: -1 {maps} }}'


MODELS = {
    "sum": (SUM, f"max_batch_size: 8 sequence_batching {{ {PATIENT} oldest {{}} state {{ {SUM_STATE} }} }}"),
    "brief": (SUM, f"sequence_batching {{ max_sequence_idle_microseconds: 1000 state {{ {SUM_STATE} }} }}"),
    "from_file": (
        SUM,
        f"""max_batch_size: 4 output {{ name: "now" data_type: TYPE_INT32 dims: 1 }}
        sequence_batching {{ {PATIENT} direct {{}} state {{ {SUM_STATE}
            initial_state {{ name: "i" data_type: TYPE_INT32 dims: 2 data_file: "first" }} }} }}""",
    ),
    "words": (
        "words (string[N] x, string[K] past) => (string[M] y, string[M] now)"
        "{ now = Concat<axis = 0>(past, x) y = Identity(now) }",
        f"""max_batch_size: 0 sequence_batching {{ {PATIENT} state {{
            input_name: "past" output_name: "now" data_type: TYPE_STRING dims: -1
            initial_state {{ name: "i" data_type: TYPE_STRING dims: 2 data_file: "first" }} }} }}""",
    ),
    "echo_rows": (
        echo("N, 1", "int32"),
        f"max_batch_size: 2 sequence_batching {{ {PATIENT} {CONTROLS % 'INT32'} }}",
    ),
    "echo_long": (echo("1", "uint64"), f"sequence_batching {{ {PATIENT} {CONTROLS % 'UINT64'} }}"),
    "echo_text": (echo("1", "string"), f"sequence_batching {{ {PATIENT} {CONTROLS % 'STRING'} }}"),
    "tenfold": ("f (int32[N, M] x) => (int32[N, M] y) <int32[3] t = {0, 10, 20}> { y = Gather(t, x) }", ""),
}
CHAIN = f"""
    platform: "ensemble" max_batch_size: 8
    input {{ name: "x" data_type: TYPE_INT32 dims: -1 }} output {{ name: "y" data_type: TYPE_INT32 dims: 1 }}
    ensemble_scheduling {{ {stage("tenfold", "x", "tens")} {stage("sum", "tens", "y")} }}"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sequences")
    for name, (graph, config) in MODELS.items():
        write_model(root / name / "1/model.onnx", graph)
        (root / name / "config.pbtxt").write_text(config)
    for name, data in {"from_file": np.int32([100, 20, 3]).tobytes(), "words": b"\1\0\0\0a\0\0\0\0"}.items():
        (root / name / "initial_state").mkdir()
        (root / name / "initial_state/first").write_bytes(data)
    (root / "chain/1").mkdir(parents=True)
    (root / "chain/config.pbtxt").write_text(CHAIN)
    shutil.copytree(Path(__file__).parents[1] / "samples/exported-stateful-1", root / "sample/1")
    source, *_ = recorded("lstm", tmp_path_factory.mktemp("lstm"))
    graphferry.export(source, root / "lstm/1", stateful=True, check=False)
    shutil.move(root / "lstm/1/config.pbtxt", root / "lstm")
    return root


@pytest.fixture(scope="module")
def server(root):
    with serve(root, "--threads=1", "--workers=1", "--model-control", "--poll-seconds=0") as server:
        yield server


def step(client, model, sequence_id, x, flags="", protocol=None):
    options = {"sequence_id": sequence_id, "sequence_start": "<" in flags, "sequence_end": ">" in flags}
    return client.infer(model, tensors(protocol, x=x), **options)


def add(client, model, sequence_id, number, flags="", protocol=None):
    return step(client, model, sequence_id, np.int32([[number]]), flags, protocol).as_numpy("y").item()


def typed(model, sequence_id, numbers, flags=""):
    """Many typed numbers are unpacked aside."""
    request = pb.ModelInferRequest(model_name=model)
    request.inputs.add(name="x", datatype="INT32", shape=[1, len(numbers)]).contents.int_contents[:] = numbers
    request.parameters["sequence_id"].int64_param = sequence_id
    request.parameters["sequence_start"].bool_param = "<" in flags
    return request


def pipelined(stub, requests):
    return [
        response.error_message
        or np.frombuffer(response.infer_response.raw_output_contents[0], "int32").item()
        for response in stub.ModelStreamInfer(iter(requests))
    ]


def test_a_sequence_goes_on_over_either_port_until_its_end(server, client, http_client):
    assert [add(client, "sum", each, 1, "<") for each in (1, "1")] == [1, 1]
    assert add(http_client, "sum", 1, 2, protocol=tritonclient.http) == 3
    assert add(client, "sum", "1", 5, ">") == 6
    assert metric(server, "graphferry_sequences", model="sum") == 1
    assert metric(server, "graphferry_state_bytes", model="sum") == 4
    assert add(client, "sum", 1, 7, "<") == 7
    assert add(client, "sum", 1, 1, ">") == 8
    with pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*must specify the START flag"):
        add(client, "sum", 1, 1)
    assert metric(server, "graphferry_state_bytes", model="sum") == 0


def test_callers_see_only_their_own_tensors(client):
    for model, outputs in {"sum": ["y"], "from_file": ["now", "y"], "sample": ["y"]}.items():
        metadata = client.get_model_metadata(model)
        assert ([x.name for x in metadata.inputs], [y.name for y in metadata.outputs]) == (["x"], outputs)
        assert client.get_model_config(model).config.HasField("sequence_batching")


@pytest.mark.parametrize(
    ("model", "sequence_id", "shape", "message"),
    [
        ("sum", 0, (1, 1), "must specify a non-zero or non-empty correlation ID"),
        ("sum", 2, (2, 1), "must specify batch-size 1"),
        ("sum", "a" * 129, (1, 1), "128"),
        ("echo_rows", "a", (1, 1), "must be a number"),
        ("echo_text", 2, (1,), "must be a string"),
    ],
)
def test_refusals(client, model, sequence_id, shape, message):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{message}"):
        step(client, model, sequence_id, np.zeros(shape, "int32"), "<" * bool(sequence_id))


def test_first_values_from_files_and_state_that_changes_size(client):
    assert step(client, "from_file", 1, np.int32([[1]]), "<").as_numpy("now").tolist() == [[121]]
    assert add(client, "from_file", 1, 1, ">") == 122
    step(client, "words", 1, np.array([b"b", b"\xff\0"], object), "<")
    words = step(client, "words", 1, np.array([b"c"], object), ">").as_numpy("y")
    assert words.tolist() == [b"a", b"", b"b", b"\xff\0", b"c"]


@pytest.mark.parametrize(
    ("model", "shape", "sequence_id", "seen"),
    [
        ("echo_rows", (1, 1), 2**33 - 2, -2),
        ("echo_long", (1,), 2**40, 2**40),
        ("echo_text", (1,), "é", "é".encode()),
    ],
)
def test_controls(client, model, shape, sequence_id, seen):
    for flags, start, end in (("<", 6, 0.5), ("", 5, 0.5), (">", 5, -2), ("<>", 6, -2)):
        result = step(client, model, sequence_id, np.zeros(shape, "int32"), flags)
        controls = [result.as_numpy(f"was_{name}") for name in ("start", "end", "ready", "id")]
        assert [control.item() for control in controls] == [start, end, True, seen]
        assert {control.shape for control in controls} == {shape}


def test_an_idle_sequence_is_lost(server, client):
    assert add(client, "brief", 1, 1, "<") == 1
    wait_until(lambda: not metric(server, "graphferry_sequences", model="brief"))
    with pytest.raises(InferenceServerException, match=r"idle for over 0\.001 s"):
        add(client, "brief", 1, 1)


def test_pipelined_sequences_share_batches(client, stub):
    def runs():
        return client.get_inference_statistics("sum").model_stats[0].execution_count

    before = runs()
    requests = [typed("sum", 10 + each, [each], "<" * (not turn)) for turn in range(20) for each in range(8)]
    assert pipelined(stub, requests) == [each * turn for turn in range(1, 21) for each in range(8)]
    assert runs() - before < len(requests)


def test_a_small_step_does_not_overtake_a_large_one(stub):
    large = [1] * 200_000
    steps = [(large, "<"), ([1],), (large,), ([1],)]
    assert pipelined(stub, [typed("sum", 20, *each) for each in steps]) == [
        200_000,
        200_001,
        400_001,
        400_002,
    ]


@pytest.mark.parametrize("size", [1, 20_000])
def test_a_step_that_is_refused_on_a_stream_ends_its_sequence(stub, size):
    requests = [typed("sum", 21, [1] * size, flags) for flags in ("<", "", "", "<")]
    requests[1].inputs[0].shape[1] += 1
    first, refused, behind, again = pipelined(stub, requests)
    assert (first, again) == (size, size)
    assert refused.startswith("INVALID_ARGUMENT: input 'x'")
    assert "an earlier step failed with INVALID_ARGUMENT (input 'x'" in behind


def test_an_ensemble_keeps_the_order_and_ends_a_sequence_that_misses_a_step(stub):
    steps = [([1] * 1000, "<"), ([2],), ([1],), ([99],), ([1],)]
    *sums, failed, behind = pipelined(stub, [typed("chain", 22, *each) for each in steps])
    assert sums == [10_000, 10_020, 10_030]
    assert "tenfold" in failed
    assert "an earlier step failed" in behind


def test_our_client_and_a_version_folder_with_no_config_beside_it(server):
    with graphferry.Client(server.grpc_address) as client:
        x = {"x": np.ones(2, "float32")}
        flags = [{"sequence_start": True}, {}, {"sequence_end": True}]
        assert [client.infer("sample", x, sequence_id="a", **each)["y"][0] for each in flags] == [11, 12, 25]
        with pytest.raises(graphferry.GraphferryError, match="no state for sequence 'a'"):
            client.infer("sample", x, sequence_id="a")
        with pytest.raises(graphferry.GraphferryError, match="keeps state"):
            client.infer("sample", x)


def test_two_streams_through_an_lstm_with_a_killed_worker_and_a_new_version(server, client, root, tmp_path):
    _, xs, old = recorded("lstm", tmp_path / "old")
    source, _, new = recorded("lstm_retrained", tmp_path / "new")
    results = queue.SimpleQueue()
    client.start_stream(lambda result, error: results.put(error or result.as_numpy("y")))

    def both(turn):
        for each in (0, 1):
            x = tensors(x=xs[each, turn])
            client.async_stream_infer("lstm", x, sequence_id=each + 1, sequence_start=turn == 0)
        return [results.get(timeout=PATIENCE_S) for _ in range(2)]

    def check(turn, answers):
        for actual, expected in zip(both(turn), answers[:, turn], strict=True):
            assert_is_answer(actual, expected)

    def another_sequence(sequence_id):
        with triton.InferenceServerClient(server.grpc_address) as other:
            for turn, x in enumerate(xs[0]):
                y = step(other, "lstm", sequence_id, x, "<" * (turn == 0)).as_numpy("y")
                assert_is_answer(y, old[0, turn])

    with ThreadPoolExecutor(4) as pool:
        load = pool.map(another_sequence, range(10, 30))
        check(0, old)
        check(1, old)
        for process in psutil.Process(server.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.ppid() != server.process.pid:  # a worker, and not their fork server
                    process.kill()
        check(2, old)
        check(3, old)
        list(load)
    assert metric(server, "graphferry_worker_deaths_total") >= 1

    graphferry.export(source, root / "lstm/2", stateful=True, check=False)
    client.load_model("lstm")
    for error in both(4):
        assert "version 1, on which it began, has been replaced" in str(error)
    for turn in range(5):
        check(turn, new)
    client.stop_stream()


@pytest.mark.parametrize(("first", "second"), [("chain", "sum"), ("sum", "chain")])
def test_callers_of_an_ensemble_and_of_its_member_never_share_a_state(client, first, second):
    add(client, first, 77, 1, "<")
    begun = add(client, second, 77, 2, "<")
    with pytest.raises(InferenceServerException, match=f"a caller of model '{second}' has started one"):
        add(client, first, 77, 1)
    assert add(client, second, 77, 2, ">") == 2 * begun
