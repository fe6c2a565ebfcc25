"""Repositories as Triton's users lay them out, called through tritonclient on both ports."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException

from support.paddle_files import LegacyModel
from support.serving import COUNTER, FOREVER, PATIENCE_S, adder, http_call, metric, serve, tensors, wait_until
from support.serving import write_model as write_onnx
from support.tensorflow_files import constant, node, placeholder

FLOAT = "type: DT_FLOAT"
SAME = "same (float[N, M] x) => (float[N, M] y) { y = Identity(x) }"
LABELS = "cat\ndog\n\nsea: lion\n"

ONNX_MODELS = {
    # As Triton's own example, whose model has a batch of one that callers do not see.
    "picture": (
        "net (float[1, 3, 2, 2] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }",
        """max_batch_size: 0
        input { name: "x" format: FORMAT_NCHW dims: [3, 2, 2] reshape { shape: [1, 3, 2, 2] } }
        output { name: "y" dims: 3 reshape { shape: [1, 3, 1, 1] } label_filename: "labels.txt" }""",
    ),
    "squeezed": (
        "net (float[N] x) => (float[N] y, float[N] plain) { y = Neg(x) plain = Identity(x) }",
        """max_batch_size: 8
        input { name: "x" dims: 1 reshape { shape: [] } } output { name: "y" dims: 1 reshape {} }""",
    ),
    "variable": (
        "net (float[N, 4, T] x) => (float[N, T, 4] y) { y = Transpose<perm = [0, 2, 1]>(x) }",
        """input { name: "x" dims: [2, 2, -1] reshape { shape: [4, -1] } }
        output { name: "y" dims: [-1, 1, 2, 2] reshape { shape: [-1, 4] } }""",
    ),
    "misshapen": (SAME, 'max_batch_size: 8 output { name: "y" dims: [2, 2] reshape { shape: 4 } }'),
    "count": (COUNTER, 'max_batch_size: 0 input { name: "steps" dims: 1 } output { name: "total" dims: 1 }'),
    "rows": (
        SAME,
        """max_batch_size: 8 parameters { key: "owner" value { string_value: "us" } }
        input { name: "x" dims: 5 } output { name: "y" dims: 5 label_filename: "labels.txt" }""",
    ),
    "whole": (SAME, "max_batch_size: 0"),
    "unlabelled": (SAME, 'output { name: "y" label_filename: "missing.txt" }'),
    "converted": (
        SAME,
        """backend: "onnxruntime" input { name: "x" } parameters { key: "TF_INIT_OPS_FILE" }
        parameters { key: "TF_SIGNATURE_DEF" value { string_value: "predict" } }""",
    ),
    "spare": (adder(1), ""),
    "tf.v2.minus": (adder(100), ""),
    "sum": (
        "sum (float[N] x, float[N] so_far) => (float[N] total) { total = Add(x, so_far) }",
        """max_batch_size: 4
        input { name: "x" dims: [1, 1] reshape { shape: [] } }
        output { name: "total" dims: [1, 1] reshape { shape: [] } }
        sequence_batching { state {
            input_name: "so_far" output_name: "total" data_type: TYPE_FP32
            initial_state { name: "ten" data_type: TYPE_FP32 data_file: "ten" }
        } }""",
    ),
}
ENSEMBLE = """platform: "ensemble" max_batch_size: 4
    input { name: "x" data_type: TYPE_FP32 dims: [1, 2] reshape { shape: 2 } }
    output { name: "y" data_type: TYPE_FP32 dims: 2 label_filename: "labels.txt" }
    ensemble_scheduling { step {
        model_name: "spare" model_version: -1
        input_map { key: "x" value: "x" } output_map { key: "y" value: "y" }
    } }"""


def graph(factor):
    return "".join(
        [
            placeholder("x", -1, 2),
            constant("factor", f"float_val: {factor}"),
            node("times", "Mul", "x", "factor", T=FLOAT),
            node("minus", "Neg", "times", T=FLOAT),
            node("square", "Square", "minus", T=FLOAT),
        ]
    )


def write_saved_model(folder):
    """Its graphs, by tag, multiply by 2 and by 3."""
    signatures = "".join(
        f"""signature_def {{ key: "{name}" value {{
            inputs {{ key: "x" value {{ name: "x:0" }} }}
            outputs {{ key: "{key}" value {{ name: "{end}:0" }} }}
        }} }}"""
        for name, key, end in [
            ("serving_default", "y", "times"),
            ("minus", "y", "minus"),
            ("to.square", "z", "square"),
        ]
    )
    folder.mkdir(parents=True)
    (folder / "saved_model.pbtxt").write_text(
        "".join(
            f"""meta_graphs {{
                meta_info_def {{ tags: "{tag}" }} graph_def {{ {graph(factor)} }} {signatures}
            }}"""
            for tag, factor in [("serve", 2), ("other", 3)]
        )
    )


def write_frameworks_models(root):
    write_saved_model(root / "tf.v2/1/model.savedmodel")
    (root / "tf.v2/config.pbtxt").write_text('platform: "tensorflow_savedmodel" max_batch_size: 4')
    write_saved_model(root / "chosen/1/model.savedmodel")
    (root / "chosen/config.pbtxt").write_text(
        """backend: "tensorflow" max_batch_size: 4 output { name: "z" dims: [1, 2] reshape { shape: 2 } }
        parameters { key: "TF_GRAPH_TAG" value { string_value: "other" } }
        parameters { key: "TF_SIGNATURE_DEF" value { string_value: "to.square" } }"""
    )
    (root / "frozen/1").mkdir(parents=True)
    shapeless = graph(2).replace(placeholder("x", -1, 2), node("x", "Placeholder", dtype=FLOAT))
    (root / "frozen/1/model.graphdef").write_text(shapeless)
    (root / "frozen/config.pbtxt").write_text(
        """backend: "tensorflow" max_batch_size: 4
        input { name: "x" data_type: TYPE_FP32 dims: 2 }
        output { name: "minus" data_type: TYPE_FP32 dims: 2 }"""
    )
    paddle = LegacyModel().data("x", (-1, 2)).variable("y", (-1, 2)).op("relu", {"X": "x"}, {"Out": "y"})
    paddle.fetch("y").save(root / "paddle/1")
    (root / "paddle/config.pbtxt").write_text('backend: "paddle"')
    for decoy in ("tf.v2", "paddle"):  # The platform says which of two models is meant.
        write_onnx(root / decoy / "1/model.onnx", adder(1000))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("triton")
    for name, (model, config) in ONNX_MODELS.items():
        write_onnx(root / name / "1/model.onnx", model)
        (root / name / "config.pbtxt").write_text(config)
        (root / name / "labels.txt").write_text(LABELS)
    (root / "sum/initial_state").mkdir()
    (root / "sum/initial_state/ten").write_bytes(np.float32(10).tobytes())
    (root / "chain/1").mkdir(parents=True)
    (root / "chain/config.pbtxt").write_text(ENSEMBLE)
    (root / "chain/labels.txt").write_text(LABELS)
    write_frameworks_models(root)
    return root


@pytest.fixture(scope="module")
def server(root):
    with serve(root, "--threads=1", "--poll-seconds=0", "--model-control") as server:
        yield server


class Caller:
    def __init__(self, protocol, client):
        self.protocol, self.client = protocol, client

    def __call__(self, model, x, output="y", classes=0, **options):
        inputs = tensors(self.protocol, x=np.array(x, "float32"))
        wanted = self.protocol.InferRequestedOutput(output, class_count=classes)
        return self.client.infer(model, inputs, outputs=[wanted], **options).as_numpy(output).tolist()


@pytest.fixture(params=["grpc", "http"])
def call(request, client, http_client):
    if request.param == "grpc":
        return Caller(tritonclient.grpc, client)
    return Caller(tritonclient.http, http_client)


def described(server, route):
    status, body = http_call(server.http_address, f"/v2/models/{route}")
    assert status == 200, body
    return json.loads(body)


def shapes(server, model):
    metadata = described(server, model)
    return {tensor["name"]: tensor["shape"] for tensor in metadata["inputs"] + metadata["outputs"]}


def test_a_reshape_without_a_batch_axis(call):
    assert call("picture", np.arange(12).reshape(3, 2, 2)) == [1.5, 5.5, 9.5]
    with pytest.raises(InferenceServerException, match=r"has shape \[1, 3, 2, 2\]; expected \[3, 2, 2\]"):
        call("picture", np.zeros((1, 3, 2, 2)))


def test_an_empty_reshape_leaves_the_batch_axis(call):
    assert call("squeezed", [[1], [2], [3]]) == [[-1], [-2], [-3]]
    assert call("squeezed", [[1], [2], [3]], "plain") == [1, 2, 3]


def test_a_reshape_keeps_the_variable_axes(call):
    x = np.arange(24).reshape(2, 2, 2, 3)
    assert call("variable", x) == x.reshape(2, 4, 3).transpose(0, 2, 1).reshape(2, 3, 1, 2, 2).tolist()


def test_an_output_that_its_reshape_does_not_fit(call):
    assert call("misshapen", [[1, 2, 3, 4]]) == [[[1, 2], [3, 4]]]
    with pytest.raises(InferenceServerException, match=r"has shape \[1, 3\] in the model, but the `reshape`"):
        call("misshapen", [[1, 2, 3]])


@pytest.mark.parametrize("steps", [3, [3]])
def test_a_scalar_has_the_dims_of_its_config(client, steps):
    assert client.infer("count", tensors(steps=np.array(steps))).as_numpy("total").tolist() == [3]


def test_reshaped_calls_share_batches(server, client):
    def call(number):
        return Caller(tritonclient.grpc, client)("squeezed", [[number]])

    def has_batched():
        with ThreadPoolExecutor(16) as threads:
            assert list(threads.map(call, range(64))) == [[[-number]] for number in range(64)]
        batches = described(server, "squeezed/stats")["model_stats"][0]["batch_stats"]
        return any(batch["batch_size"] > 3 for batch in batches)  # which no single call has

    wait_until(has_batched)


def test_a_reshaped_call_can_be_cancelled(server, client):
    call = client.async_infer("count", tensors(steps=np.array([FOREVER])), lambda result, error: None)
    wait_until(lambda: metric(server, "graphferry_queued_calls", model="count") == 1)
    call.cancel()
    answer = client.infer("count", tensors(steps=np.array([2])), client_timeout=PATIENCE_S)
    assert answer.as_numpy("total").tolist() == [2]


@pytest.mark.parametrize("sequence_id", [2**63 - 1, "seven"])
def test_the_steps_of_a_reshaped_sequence(call, sequence_id):
    def step(x, **flags):
        return call("sum", [[[x]]], "total", sequence_id=sequence_id, **flags)

    assert [step(1, sequence_start=True), step(2), step(3, sequence_end=True)] == [
        [[[n]]] for n in (11, 13, 16)
    ]
    with pytest.raises(
        InferenceServerException, match="'sequence_id' is not supported: model 'rows' keeps no"
    ):
        call("rows", [[1]], sequence_id=sequence_id)


def test_classes_by_row(call):
    assert call("rows", [[0.5, 2, -1, 7, 3], [9, 0, 8, 0, 0]], classes=3) == [
        [b"7.000000:3:sea: lion", b"3.000000:4", b"2.000000:1:dog"],
        [b"9.000000:0:cat", b"8.000000:2", b"0.000000:1:dog"],
    ]


def test_classes_without_a_batch_axis(call):
    assert call("whole", [[1, 4], [3, 2]], classes=2) == [b"4.000000:1", b"3.000000:2"]
    expected = [b"9.500000:2", b"5.500000:1:dog", b"1.500000:0:cat"]
    assert call("picture", np.arange(12).reshape(3, 2, 2), classes=100) == expected


def test_classes_in_json_beside_a_harmless_parameter(server):
    x = {
        "name": "x",
        "datatype": "FP32",
        "shape": [1, 2],
        "data": [1, 2],
        "parameters": {"content_type": "np"},
    }
    body = {"inputs": [x], "outputs": [{"name": "y", "parameters": {"classification": 1}}]}
    answer = json.loads(http_call(server.http_address, "/v2/models/rows/infer", body)[1])
    assert answer["outputs"] == [
        {"name": "y", "datatype": "BYTES", "shape": [1, 1], "data": ["2.000000:1:dog"]}
    ]


def test_a_missing_label_file_fails_only_classification(server, call):
    assert call("unlabelled", [[1]]) == [[1]]
    with pytest.raises(InferenceServerException, match="has no labels to classify with"):
        call("unlabelled", [[1]], classes=1)
    assert "cannot classify output 'y': cannot read 'missing.txt'" in server.log


def test_a_changed_label_file_is_a_changed_model(root, client):
    (root / "picture/labels.txt").write_text("red\ngreen\nblue")
    client.load_model("picture")
    try:
        assert Caller(tritonclient.grpc, client)("picture", np.ones((3, 2, 2)), classes=1) == [
            b"1.000000:0:red"
        ]
    finally:
        (root / "picture/labels.txt").write_text(LABELS)
        client.load_model("picture")


def test_an_ensemble_is_reshaped_labelled_and_unloaded_with_its_members(server, call):
    assert call("chain", [[[1, 2]]], classes=1) == [[b"3.000000:1:dog"]]
    config = described(server, "chain/config")
    assert (config["platform"], config["ensemble_scheduling"]["step"][0]["input_map"]) == (
        "ensemble",
        {"x": "x"},
    )
    for dependents in (False, True):
        call.client.unload_model("chain", unload_dependents=dependents)
        assert call.client.is_model_ready("spare") != dependents
        call.client.load_model("spare")
        call.client.load_model("chain")


def test_metadata_has_the_shapes_of_the_config(server):
    assert shapes(server, "picture") == {"x": [3, 2, 2], "y": [3]}
    assert shapes(server, "squeezed") == {"x": [-1, 1], "y": [-1, 1], "plain": [-1]}
    assert shapes(server, "variable") == {"x": [-1, 2, 2, -1], "y": [-1, -1, 1, 2, 2]}
    assert shapes(server, "rows") == {"x": [-1, 5], "y": [-1, 5]}


def test_the_config_is_described_as_its_file_has_it(server, client):
    picture = client.get_model_config("picture").config
    (x,), (y,) = picture.input, picture.output
    assert (picture.max_batch_size, x.format, x.dims, x.reshape.shape) == (
        0,
        x.FORMAT_NCHW,
        [3, 2, 2],
        [1, 3, 2, 2],
    )
    assert y.label_filename == "labels.txt"
    rows = described(server, "rows/config")
    assert (rows["max_batch_size"], rows["input"][0]["dims"]) == (8, [5])
    assert rows["parameters"] == {"owner": {"string_value": "us"}}
    stateful = described(server, "sum/config")
    assert "dynamic_batching" not in stateful and [x["name"] for x in stateful["input"]] == ["x"]
    assert stateful["sequence_batching"]["state"][0]["initial_state"] == [
        {"name": "ten", "data_type": "TYPE_FP32", "dims": [], "data_file": "ten"}
    ]
    assert {"classification", "sequence"} <= set(client.get_server_metadata().extensions)


def test_the_frameworks_platforms(server, call):
    assert call("tf.v2", [[1, -2]]) == [[2, -4]]
    assert call("paddle", [[1, -2]]) == [[1, 0]]
    assert call("frozen", [[1, -2]], "minus") == [[-2, 4]]
    assert shapes(server, "frozen") == {"x": [-1, 2], "minus": [-1, 2]}
    platforms = [described(server, name)["platform"] for name in ("chosen", "frozen", "paddle")]
    assert platforms == ["tensorflow_savedmodel", "tensorflow_graphdef", "paddle"]


def test_an_onnx_model_may_keep_tensorflows_parameters(call):
    assert call("converted", [[1, 2]]) == [[1, 2]]


def test_parameters_choose_the_graph_and_the_signature(call):
    assert call("chosen", [[1, -2]], "z") == [[[9, 36]]]
    assert call("chosen.serving_default", [[1, -2]]) == [[3, -6]]


def test_a_signature_by_the_models_name_or_by_parameter(call):
    assert call("tf.v2.to.square", [[1, -2]], "z") == [[4, 16]]
    assert call("tf.v2", [[1, -2]], parameters={"signature_name": "minus"}) == [[-2, 4]]
    assert call("tf.v2.minus", [[1, -2]]) == [[101, 98]]  # a model has that very name


@pytest.mark.parametrize(
    ("model", "signature", "message"),
    [
        ("tf.v2.plus", "", "model 'tf.v2' has no signature 'plus'"),
        ("tf.v2.", "", "model 'tf.v2' has no signature ''"),
        ("tf.v2", "plus", "model 'tf.v2' has no signature 'plus'"),
        ("rows", "minus", "model 'rows' has no signature 'minus'"),
        ("tf.v2.to.square", "minus", "names two signatures"),
        ("tf.v2", 1, "must be a string"),
        ("tf", "", "Request for unknown model: there is no model 'tf'"),
    ],
)
def test_an_unknown_signature_never_gets_the_defaults_answer(call, model, signature, message):
    with pytest.raises(InferenceServerException, match=message):
        call(model, [[1, 2]], parameters={"signature_name": signature})


def test_a_signature_is_described_as_a_model(server, call):
    name = "chosen.minus"
    assert call.client.is_model_ready(name) and call.client.is_model_ready(name, "1")
    assert not call.client.is_model_ready("chosen.plus") and not call.client.is_model_ready(name, "2")
    assert shapes(server, name) == {"x": [-1, 2], "y": [-1, 2]}
    assert [y["name"] for y in described(server, f"{name}/config")["output"]] == ["y"]

    (before,) = described(server, f"{name}/stats")["model_stats"]
    call(name, [[1, 2]] * 3)
    call("chosen", [[1, 2]], "z")
    (after,) = described(server, f"{name}/stats")["model_stats"]
    assert (after["name"], after["inference_count"] - before["inference_count"]) == (name, 3)


def test_a_saved_models_metadata_has_the_shapes_of_a_reshape(server):
    document = json.loads(http_call(server.http_address, "/v1/models/chosen/metadata")[1])
    outputs = document["metadata"]["signature_def"]["signature_def"]["to.square"]["outputs"]
    assert [each["size"] for each in outputs["z"]["tensor_shape"]["dim"]] == ["-1", "1", "2"]
