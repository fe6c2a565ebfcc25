"""TensorFlow Serving's REST API, through a real server."""

import base64
import gzip
import json
import math
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from grpc import StatusCode

import graphferry
from graphferry.protos.tensorflow import Example
from graphferry.protos.tf_serving import ModelSpec
from graphferry.server import Server, Settings
from graphferry.server.core.contents import Tensor, to_raw
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving.rest import documents, outputs
from graphferry.server.protocols.tf_serving.rest.predict import JsonPredictCall
from graphferry.server.transport.json_bodies import reader, writer
from support.serving import adder, http_call, metric, write_model
from support.tf_examples import ESTIMATOR, RECORDED

TOKEN = {"Authorization": "Bearer open-sesame"}
VALUES = {
    "bool": [True, False],
    **{f"int{bits}": [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1] for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": [0, 2**bits - 1] for bits in (8, 16, 32, 64)},
    "float16": [65504.0, -0.375],
    "bfloat16": [256.0, -0.375],
    "float": [0.1, 3.4028235e38],
    "double": [0.1, 5e-324],
    "string": ['é"\n\0😀', {"b64": "/wA="}],
}
GRAPHS = {
    "add/2": adder(2),
    "add/10": adder(10),
    "a b.é:1/1": adder(1),
    "pair/1": "g (float[N] a, int64[N, 2] b) => (float[N] x, int64[N, 2] y) { x = Neg(a)  y = Neg(b) }",
    "uneven/1": "g (float[N] a) => (float[N] x, int64[1] size) { x = Neg(a)  size = Shape(a) }",
    "files/1": """
        g (string[N] a) => (string[N] text, string[N] a_bytes) {
            text = Identity(a)
            a_bytes = Identity(a)
        }""",
    "biased/1": "g (float[N] x, optional(float[1]) hint) => (bool y) { y = OptionalHasElement(hint) }",
    "scaled/1": "g (float[N] x, float[1] by) => (float[N] y) <float[1] by = {2}> { y = Mul(x, by) }",
    # Each example's label is the example itself.
    "labels/1": """
        g (string[N] inputs) => (string[N, 1] classes) <int64[1] last = {1}> {
            classes = Unsqueeze(inputs, last)
        }""",
    "scores/1": """
        g (string[N] inputs) => (string[N, 2] classes, float[N, 2] scores)
        <string[2] names = {"cat", "dog"}, float[2] odds = {0.2, 0.8}, int64[1] two = {2}> {
            count = Shape(inputs)
            shape = Concat<axis = 0>(count, two)
            classes = Expand(names, shape)
            scores = Expand(odds, shape)
        }""",
    "tenth/1": """
        g (string[N] inputs) => (float[N] outputs) <float tenth = {0.1}> {
            count = Shape(inputs)
            outputs = Expand(tenth, count)
        }""",
} | {f"{kind}/1": f"g ({kind}[] x) => ({kind}[] y) {{ y = Identity(x) }}" for kind in VALUES}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for folder, graph in GRAPHS.items():
        write_model(root / folder / "model.onnx", graph)
    (root / "add/config.pbtxt").write_text("version_policy { all {} }")
    shutil.copytree(ESTIMATOR, root / "estimator/1")
    settings = local(root, max_request_bytes=20_000_000, memory_bytes=8 << 30)
    with Server(settings, convert=graphferry.export) as server:
        yield server


def local(path, **settings):
    return Settings(path, grpc_port=0, http_port=0, in_process=True, poll_seconds=0, threads=1, **settings)


def call(server, route, body=None, headers=None):
    status, text = http_call(server.http_address, f"/v1/models/{route}", body, headers)
    return status, json.loads(text)


def answer(server, route, body=None, headers=None):
    status, document = call(server, route, body, headers)
    assert status == 200, document
    return document


ROWS = [{"a": 1, "b": [2, 3]}, {"b": [5, 6], "a": 4.5}]


@pytest.mark.parametrize(
    ("route", "body", "expected"),
    [
        ("add", {"instances": [[1, 2.5]]}, {"predictions": [[11.0, 12.5]]}),
        ("add", {"instances": [{"x": [1, 2]}, {"x": [3, 4]}]}, {"predictions": [[11.0, 12.0], [13.0, 14.0]]}),
        ("add", {"inputs": [[1, 2]], "signature_name": "serving_default"}, {"outputs": [[11.0, 12.0]]}),
        (
            "add",
            {"inputs": {"x": [[1, 2]], "unused": None}, "signature_name": ""},
            {"outputs": [[11.0, 12.0]]},
        ),
        ("add/versions/02", {"inputs": [[1, 2]]}, {"outputs": [[3.0, 4.0]]}),
        ("a%20b.%C3%A9%3A1", {"inputs": [[1, 2]]}, {"outputs": [[2.0, 3.0]]}),
        (
            "pair",
            {"instances": ROWS},
            {"predictions": [{"x": -1.0, "y": [-2, -3]}, {"x": -4.5, "y": [-5, -6]}]},
        ),
        ("pair", {"inputs": {"b": [[2, 3]], "a": [1]}}, {"outputs": {"x": [-1.0], "y": [[-2, -3]]}}),
        ("uneven", {"inputs": [1, 2]}, {"outputs": {"x": [-1.0, -2.0], "size": [2]}}),
        ("biased", {"inputs": [1]}, {"outputs": False}),
        ("biased", {"inputs": {"x": [1], "hint": [2]}}, {"outputs": True}),
        ("scaled", {"instances": [4]}, {"predictions": [8.0]}),
        ("scaled", {"inputs": {"x": [4], "by": [3]}}, {"outputs": [12.0]}),
        ("float", {"inputs": 7}, {"outputs": 7.0}),
        ("float", {"inputs": [[], []]}, {"outputs": [[], []]}),
        (
            "float",
            {"inputs": [math.nan, -math.inf, 1e39, -0.0]},
            {"outputs": [math.nan, -math.inf, math.inf, -0.0]},
        ),
        ("float", {"inputs": [1435774380, -(10**39)]}, {"outputs": [1435774300.0, -math.inf]}),
        ("string", {"inputs": {"b64": "aGk="}}, {"outputs": "hi"}),
        (
            "files",
            {"instances": [{"b64": "aGk="}]},
            {"predictions": [{"text": "hi", "a_bytes": {"b64": "aGk="}}]},
        ),
    ],
)
def test_predict(server, route, body, expected):
    assert repr(answer(server, f"{route}:predict", body)) == repr(expected)  # which tells 1 from 1.0


@pytest.mark.parametrize("kind", VALUES)
def test_every_datatype_comes_back_as_it_was_sent(server, kind):
    assert repr(answer(server, f"{kind}:predict", {"instances": VALUES[kind]})["predictions"]) == repr(
        VALUES[kind]
    )


@pytest.mark.parametrize(
    ("route", "body", "explanation"),
    [
        ("add:predict", b"", "JSON Parse error: The document is empty"),
        ("add:predict", b"instances = [1, 2]", "JSON Parse error: Invalid value"),
        ("add:predict", b'{"inputs": [[1, 2]]}\n{"inputs": [[3, 4]]}', "Extra data: line 2"),
        ("add:predict", [[1, 2]], "the body must be an object"),
        ("add:predict", {}, "Missing 'inputs' or 'instances' key"),
        ("add:predict", {"inputs": [], "instances": []}, "only one of"),
        ("add:predict", {"instances": 1}, "to be a list/array"),
        ("add:predict", {"instances": []}, "No values in 'instances'"),
        ("add:predict", {"signature_name": None}, "'signature_name' key must be a string value."),
        ("add:predict", {"signature_name": "other"}, 'Serving signature name: "other" not found'),
        ("add:predict", {"instances": [[1, 2, 3]]}, "has shape [1, 3]; expected [-1, 2]"),
        ("add:predict", {"instances": [[1, 2], [3]]}, "Expecting shape"),
        ("add:predict", {"instances": [["x", "y"]]}, "not of expected type: float"),
        ("add:predict", {"instances": [[1, True]]}, "not of expected type: float"),
        ("add:predict", {"instances": [{"x": [1, 2]}, [1, 2]]}, "Expecting object but got list"),
        ("add:predict", {"instances": [{"z": [1, 2]}]}, "there is no input 'z'; expected 'x'"),
        ("int32:predict", {"instances": [1.0]}, "not of expected type: int32"),
        ("uint8:predict", {"instances": [256]}, "out of range for UINT8"),
        ("bool:predict", {"instances": [1]}, "not of expected type: bool"),
        ("string:predict", {"instances": [{"b64": "*"}]}, "not base64"),
        ("string:predict", {"instances": ["\ud800"]}, "surrogate"),
        ("pair:predict", {"instances": [1]}, "name the inputs: 'a', 'b'"),
        ("pair:predict", {"instances": [*ROWS, {"a": 1}]}, "item 2 of 'instances' has 'a'; its keys must be"),
        ("pair:predict", {"instances": [{"a": 1}]}, "Missing but required: {b}"),
        ("pair:predict", {"inputs": {"a": [1]}}, "Missing named input: b"),
        ("biased:predict", {"inputs": {"x": [1], "hnit": [2]}}, "there is no input 'hnit'"),
        ("scaled:predict", {"inputs": {"x": [1], "bye": [2]}}, "there is no input 'bye'"),
        ("biased:predict", {"instances": [1]}, "y has no shape information"),
        ("uneven:predict", {"instances": [1, 2]}, "size has inconsistent batch size: 1 expecting: 2"),
        ("labels:classify", {}, "'examples' to be a list/array"),
        ("labels:classify", {"examples": []}, "No values in 'examples'"),
        ("labels:classify", {"examples": [1]}, "Example must be JSON object"),
        ("labels:classify", {"examples": [{}], "context": None}, "Example must be JSON object"),
        ("labels:classify", {"examples": [{"a": [1, 2.5]}]}, "feature: a expecting type: int64"),
        ("labels:classify", {"examples": [{"a": None}]}, "a has element with unexpected JSON type: Null"),
        ("labels:classify", {"examples": [{"a": [[1]]}]}, "unexpected JSON type: Array"),
        ("labels:classify", {"examples": [{"a": {"b": "c"}}]}, "unexpected JSON type: Object"),
        ("labels:classify", {"examples": [{"a": 2**63}]}, "Only int64_t is supported"),
        ("add:regress", {"examples": [{}]}, "No regression inputs found"),
        ("add:predict", None, "Malformed request: GET /v1/models/add:predict"),
        ("add/metadata", {}, "Malformed request: POST"),
        ("add/version/2:predict", {}, "Malformed request"),
        ("add/versions/2/labels/a:predict", {}, "Malformed request"),
        ("add/versions/-2", None, "Malformed request"),
        ("add/%0A", None, "Malformed request"),
        (f"add/versions/{2**63}:predict", {}, "Failed to convert version"),
        ("add/labels/none:predict", {}, "Unrecognized servable version label"),
    ],
)
def test_a_mistake_is_named(server, route, body, explanation):
    status, document = call(server, route, body)
    assert (status, list(document)) == (400, ["error"])
    assert explanation in document["error"]


@pytest.mark.parametrize(
    "route",
    ["none", "none/metadata", "none:predict", "%FF:regress", "add/versions/3", "add/versions/3:predict"],
)
def test_what_is_not_served_is_not_found(server, route):
    assert call(server, route, {"instances": [1], "examples": [{}]} if ":" in route else None)[0] == 404


def test_json_values_become_features(server):
    example = {"whole": [1, True], "real": 2.0, "text": ["é", {"b64": "/w=="}], "none": []}
    document = answer(server, "labels:classify", {"context": {"shared": 7}, "examples": [example]})
    [[[label, score]]] = document["results"]
    expected = {
        "shared": {"int64_list": {"value": [7]}},
        "whole": {"int64_list": {"value": [1, 1]}},
        "real": {"float_list": {"value": [2]}},
        "text": {"bytes_list": {"value": ["é".encode(), b"\xff"]}},
        "none": {},
    }
    assert Example.FromString(base64.b64decode(label["b64"])) == Example(features={"feature": expected})
    assert score == 0


@pytest.mark.parametrize("count", [1, 5000])
def test_classify_and_regress(server, count):
    body = {"examples": [{"x": 1}] * count}
    assert answer(server, "scores:classify", body) == {"results": [[["cat", 0.2], ["dog", 0.8]]] * count}
    assert answer(server, "tenth:regress", body) == {"results": [0.1] * count}


@pytest.mark.parametrize("has_context", [False, True])
def test_an_estimator_gives_tensorflows_answers(server, has_context):
    expected = RECORDED["answers_with_context" if has_context else "answers"]
    body = {"examples": RECORDED["examples"]} | ({"context": RECORDED["context"]} if has_context else {})

    def results(verb, signature):
        return np.array(
            answer(server, f"estimator:{verb}", body | {"signature_name": signature})["results"], object
        )

    both, best, scores = (results("classify", name) for name in ("", "best_classes", "scores"))
    assert both[..., 0].tolist() == expected["serving_default"]["classes"]
    assert best.tolist() == [[[label, 0] for label in row] for row in expected["best_classes"]["classes"]]
    assert set(scores[..., 0].flat) == {""}
    for found, name, output in [
        (both[..., 1], "serving_default", "scores"),
        (scores[..., 1], "scores", "scores"),
        (results("regress", "regression")[:, None], "regression", "outputs"),
    ]:
        np.testing.assert_allclose(found.astype(float), expected[name][output], rtol=1e-5)


def test_a_context_that_multiplies_past_the_memory_is_refused(server):
    body = {"context": {"x": "a" * 1_000_000}, "examples": [{}] * 10_000}
    assert call(server, "labels:classify", body)[0] == 429


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("FAILED_PRECONDITION", 400),
        ("DATA_LOSS", 500),
        ("UNIMPLEMENTED", 501),
    ],
)
def test_codes_have_tensorflow_servings_statuses(server, monkeypatch, code, status):
    async def fail(*_):
        raise StatusError(StatusCode[code], "the cause")

    monkeypatch.setattr(Dispatcher, "answer", fail)
    assert call(server, "add:predict", {"inputs": [[1, 2]]}) == (status, {"error": "the cause"})


def repository_with(input_name):
    """Its model declares [-1, 1], and has a lenient graph for any shape."""

    def scheduler(shape):
        signature = Signature({input_name: TensorSpec(input_name, BY_NAME["FP32"], shape)}, {}, {})
        return {"serving_default": SimpleNamespace(signature=signature)}

    servable = Servable("m", "1", scheduler((-1, 1)), lenient=scheduler(None))
    return SimpleNamespace(servable=lambda *_: servable)


def planned_input(instances, read_with, run_with):
    request = JsonPredictCall(ModelSpec(name="m"), {"instances": instances}, repository_with(read_with))
    [given] = request.make_job(request.route(repository_with(run_with)), print).plan.inputs
    return given.spec


def test_a_value_without_a_name_goes_to_the_input_of_a_new_version():
    assert planned_input([[1]], "input_1", "input_2").name == "input_2"


def test_only_other_shapes_than_the_declared_go_to_the_lenient_graph():
    assert planned_input([[1], [2]], "x", "x").shape == (-1, 1)
    assert planned_input([1, 2], "x", "x").shape is None


def test_status(server):
    def available(version):
        return {"version": version, "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}

    assert answer(server, "add") == {"model_version_status": [available("10"), available("2")]}
    assert answer(server, "add/versions/2") == {"model_version_status": [available("2")]}
    assert b"Missing model name" in http_call(server.http_address, "/v1/models")[1]


def test_metadata(server):
    def tensor(name):
        shape = {"dim": [{"size": "-1", "name": ""}, {"size": "2", "name": ""}], "unknown_rank": False}
        return {name: {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": f"{name}:0"}}

    method = "tensorflow/serving/predict"
    signature = {"inputs": tensor("x"), "outputs": tensor("y"), "method_name": method, "defaults": {}}
    assert answer(server, "add/versions/2/metadata") == {
        "model_spec": {"name": "add", "signature_name": "", "version": "2"},
        "metadata": {"signature_def": {"signature_def": {"serving_default": signature}}},
    }


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain; charset=latin-1"])
def test_a_body_is_json_whatever_it_is_called(server, content_type):
    body = gzip.compress('\ufeff{"instances":\r\n["é"]}\r\n'.encode())
    headers = {"Content-Type": content_type, "Content-Encoding": "gzip"}
    assert answer(server, "string:predict", body, headers) == {"predictions": ["é"]}


def test_large_calls(server):
    rows = [{"a": float(row), "b": [row, 1]} for row in range(5000)]
    expected = [{"x": -row, "y": [-row, -1]} for row in range(5000)]
    assert answer(server, "pair:predict", {"instances": rows})["predictions"] == expected
    file = {"b64": base64.b64encode(random.Random(0).randbytes(100_000)).decode()}
    document = answer(server, "files:predict", {"instances": [{"a": file}] * 2})
    assert document["predictions"] == [{"text": file, "a_bytes": file}] * 2
    columns = {f"unused {number}": [0] * 5000 for number in range(30)}
    assert answer(server, "int8:predict", {"inputs": columns | {"x": 1}}) == {"outputs": 1}
    assert call(server, "add:predict", bytes(20_000_001))[0] == 413


def test_calls_are_counted(server):
    def counts():
        return [
            metric(server, "graphferry_calls_total", model="uint16", status=code)
            for code in ("OK", "INVALID_ARGUMENT")
        ]

    answered, refused = counts()
    call(server, "uint16:predict", {"inputs": 1})
    call(server, "uint16:predict", {"inputs": -1})
    assert counts() == [answered + 1, refused + 1]


def test_the_token_and_labels(tmp_path):
    for version in (1, 2):
        write_model(tmp_path / f"add/{version}/model.onnx", adder(version))
    (tmp_path / "models.config").write_text(
        f"""model_config_list {{ config {{
            name: "add" base_path: "{tmp_path}/add" model_platform: "tensorflow"
            model_version_policy {{ all {{}} }} version_labels {{ key: "old one" value: 1 }}
        }} }}"""
    )
    (tmp_path / "token").write_text("open-sesame")
    settings = local(
        tmp_path / "models.config",
        model_config=True,
        labels_before_loading=True,
        token_file=tmp_path / "token",
    )
    body = {"inputs": [[1, 2]]}
    with Server(settings) as guarded:
        assert answer(guarded, "add/labels/old%20one:predict", body, TOKEN) == {"outputs": [[2, 3]]}
        assert answer(guarded, "add/labels/old%20one/metadata", None, TOKEN)["model_spec"]["version"] == "1"
        assert call(guarded, "add:predict", body)[0] == call(guarded, "add")[0] == 401


def written(write, arrays):
    specs, tensors = [], []
    for name, array in arrays.items():
        datatype = next(each for each in BY_NAME.values() if each.dtype == array.dtype)
        specs.append(TensorSpec(name, datatype, None))
        tensors.append(Tensor(array.shape, to_raw(array, datatype)))
    return json.loads(b"".join(writer.in_pieces(write(specs, tensors))))


@pytest.mark.parametrize("piece", [1, 4, 30])
def test_tensors_are_nested_as_numpy_nests_them(monkeypatch, piece):
    monkeypatch.setattr(writer, "NUMBERS_IN_A_PIECE", piece)
    rng = random.Random(piece)
    for _ in range(100):
        rows = rng.choice([0, 1, 2, 7])
        shapes = [[rows, *rng.choices([0, 1, 2, 3, 5], k=rng.randrange(4))] for _ in range(2)]
        numbers, digits = (np.arange(math.prod(shape)).reshape(shape) for shape in shapes)
        arrays = {"a": numbers, "b": digits.astype(bytes).astype(object)}
        a, b = numbers.tolist(), digits.astype(str).tolist()
        assert written(outputs.by_columns, arrays) == {"outputs": {"a": a, "b": b}}
        expected = [{"a": first, "b": second} for first, second in zip(a, b, strict=True)]
        assert written(outputs.by_rows, arrays) == {"predictions": expected}


@pytest.mark.parametrize("name", ["FP16", "BF16", "FP32", "FP64"])
def test_floats_read_back_exactly(name):
    dtype = BY_NAME[name].dtype
    floats = np.frombuffer(random.Random(0).randbytes(20_000 * dtype.itemsize), dtype)
    read = np.array(written(outputs.by_columns, {"y": floats})["outputs"]).astype(dtype)
    with np.errstate(invalid="ignore"):
        assert repr(read.tolist()) == repr(floats.tolist())


def test_json_may_be_longer_than_its_longest_value(monkeypatch):
    monkeypatch.setattr(reader, "MAX_VALUE_BYTES", 100_000)
    assert len(list(documents.read_document(json.dumps({"a": ["b" * 99_000] * 3}).encode())["a"])) == 3
    for value in ({"a": ["b" * 101_000]}, "b" * 101_000):
        with pytest.raises(StatusError, match="single value of over 100000 bytes"):
            documents.read_document(json.dumps(value).encode())
