"""TensorFlow Serving's Classify, Regress, MultiInference and GetModelMetadata, through a real server."""

import shutil

import grpc
import numpy as np
import pytest

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from support.serving import adder, metric, serve, write_model
from support.tf_examples import (
    CLASSIFY,
    ESTIMATOR,
    RECORDED,
    REGRESS,
    classification,
    example,
    multi_inference,
    regression,
)
from support.tf_serving import Stub, model_spec, refusal

EXAMPLES = RECORDED["examples"]
with_and_without_context = pytest.mark.parametrize(
    ("context", "answers"),
    [(None, RECORDED["answers"]), (RECORDED["context"], RECORDED["answers_with_context"])],
    ids=["plain", "context"],
)
GRAPHS = {
    "add": adder(2),
    "echo": """
        echo (string[N] inputs) => (string[N, 1] classes) <int64[1] axis = {1}> {
            classes = Unsqueeze(inputs, axis)
        }""",
    "count": """
        count (string[N] inputs) => (float[N] outputs) {
            shape = Shape(inputs)
            size = Cast<to = 1>(shape)
            outputs = Expand(size, shape)
        }""",
    "numbers": "numbers (float[N] inputs) => (float[N] outputs) { outputs = Neg(inputs) }",
    "flat": "flat (string[N] inputs) => (string[N] classes) { classes = Identity(inputs) }",
    "two": "two (string[N] inputs, string[N] b) => (string[N] outputs) { outputs = StringConcat(inputs, b) }",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    shutil.copytree(ESTIMATOR, root / "fruit/7")
    for name, graph in GRAPHS.items():
        write_model(root / name / "1/model.onnx", graph)
    with serve(root, "--threads=1", "--workers=1", "--max-queued-bytes=20000000") as server:
        server.runs_when_ready = metric(server, "graphferry_batch_rows_count", model="fruit")
        yield server


@pytest.fixture(scope="module")
def stub(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield Stub(channel)


def check_classes(result, expected):
    rows = [each.classes for each in result.classifications]
    shape = np.shape(next(iter(expected.values())))
    assert [[x.label for x in row] for row in rows] == expected.get("classes", np.full(shape, "").tolist())
    scores = [[x.score for x in row] for row in rows]
    np.testing.assert_allclose(scores, expected.get("scores", np.zeros(shape)), atol=1e-6)


def check_values(result, expected):
    np.testing.assert_allclose([[x.value] for x in result.regressions], expected["outputs"], atol=1e-6)


def test_tensorflows_warm_up_file_is_replayed_and_not_counted(server, stub):
    assert "model 'fruit' version 7 answered 4 warm-up request(s)" in server.log
    assert server.runs_when_ready == 0
    stub.Classify(classification("fruit", EXAMPLES))
    assert metric(server, "graphferry_batch_rows_count", model="fruit") > 0


@with_and_without_context
@pytest.mark.parametrize("signature", ["", "best_classes", "scores"])
def test_classify_gives_tensorflows_answers(stub, signature, context, answers):
    response = stub.Classify(classification("fruit", EXAMPLES, context, signature=signature))
    assert response.model_spec == model_spec("fruit", 7, signature=signature or "serving_default")
    check_classes(response.result, answers[signature or "serving_default"])


@with_and_without_context
def test_regress_gives_tensorflows_answers(stub, context, answers):
    response = stub.Regress(regression("fruit", EXAMPLES, context, signature="regression", version=7))
    assert response.model_spec == model_spec("fruit", 7, signature="regression")
    check_values(response.result, answers["regression"])


@with_and_without_context
def test_multi_inference_answers_its_tasks_in_order(stub, context, answers):
    methods = {"scores": CLASSIFY, "regression": REGRESS, "": CLASSIFY}
    request = multi_inference("fruit", methods, EXAMPLES, context)
    request.tasks[1].model_spec.version.value = 99  # only the first task's counts
    results = stub.MultiInference(request).results
    names = ["scores", "regression", "serving_default"]
    assert [each.model_spec for each in results] == [model_spec("fruit", 7, signature=name) for name in names]
    check_classes(results[0].classification_result, answers["scores"])
    check_values(results[1].regression_result, answers["regression"])
    check_classes(results[2].classification_result, answers["serving_default"])


def test_a_large_request_gets_the_same_answers(stub):
    request = classification("fruit", EXAMPLES * 300, RECORDED["context"])
    expected = RECORDED["answers_with_context"]["serving_default"]
    check_classes(stub.Classify(request).result, {name: rows * 300 for name, rows in expected.items()})


def test_any_model_gets_each_example_as_it_came_after_the_context(stub):
    examples, context = [{"a": "x"}, {}, {"b": 1}], {"a": "y"}
    result = stub.Classify(classification("echo", examples, context)).result
    before = example(context).SerializeToString()
    expected = [[(before + example(each).SerializeToString()).decode()] for each in examples]
    check_classes(result, {"classes": expected})


def test_many_small_examples_are_one_run(stub):
    result = stub.Regress(regression("count", [{}] * 20_000, {"text": "x" * 100})).result
    assert [each.value for each in result.regressions] == [20_000] * 20_000


def test_a_context_that_multiplies_past_the_queue_is_refused(stub):
    code, details = refusal(stub.Regress, regression("count", [{}] * 10_000, {"text": "x" * 1_000_000}))
    assert code == "RESOURCE_EXHAUSTED" and "--max-queued-bytes" in details


@pytest.mark.parametrize(
    ("message", "start"),
    [
        (pb.ClassificationRequest(), "Missing ModelSpec"),
        (classification("fruit", []), "Input is empty."),
        (classification("fruit", [], {"age": 1.0}), "Input is empty."),
        (classification("fruit", [{}], signature="x"), "No signature was found with the name: x"),
        (
            classification("fruit", [{}], signature="predict"),
            "No classification inputs found in SignatureDef",
        ),
        (classification("fruit", [{}], signature="regression"), "Expected classification signature outputs"),
        (classification("two", [{}]), "Expected one input Tensor."),
        (classification("flat", [{}]), "Expected Tensor shape: [batch_size num_classes] but got [1]"),
        (classification("echo", [{"a": -1.0}]), "the label b'"),
        (regression("fruit", [{}]), "Expected one output Tensor."),
        (regression("fruit", [{}], signature="scores"), "No regression outputs found in SignatureDef"),
        (regression("add", [{}]), "No regression inputs found in SignatureDef"),
        (regression("numbers", [{}]), "input 'inputs' is 'BYTES'; expected FP32"),
        (pb.MultiInferenceRequest(), "Missing ModelSpec"),
        (multi_inference("fruit", {"": CLASSIFY}, []), "Input is empty."),
        (multi_inference("fruit", {"x": CLASSIFY}, [{}]), "Requested signature not found in model graph: x"),
        (multi_inference("fruit", {"scores": CLASSIFY, "": REGRESS}, [{}]), "Expected one output Tensor."),
        (
            multi_inference("fruit", {"": CLASSIFY, "serving_default": CLASSIFY}, [{}]),
            "Duplicate evaluation of signature: serving_default",
        ),
        (pb.GetModelMetadataRequest(metadata_field=["signature_def"]), "Missing ModelSpec"),
        (pb.GetModelMetadataRequest(model_spec={"name": "add"}), "GetModelMetadataRequest must specify at"),
        (
            pb.GetModelMetadataRequest(model_spec={"name": "add"}, metadata_field=["signature_def", "x"]),
            "Metadata field x is not supported",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_invalid_calls_are_refused_in_tensorflow_servings_words(stub, message, start):
    methods = {"Classification": "Classify", "Regression": "Regress"}
    kind = type(message).__name__.removesuffix("Request")
    code, details = refusal(getattr(stub, methods.get(kind, kind)), message)
    assert code == "INVALID_ARGUMENT" and details.startswith(start), details


@pytest.mark.parametrize(
    ("change", "code", "start"),
    [
        (
            {"model_spec": {"name": "add"}},
            "INVALID_ARGUMENT",
            "All ModelSpecs in a MultiInferenceRequest must",
        ),
        ({}, "INVALID_ARGUMENT", "Found ModelSpec with an empty model name."),
        (
            {"model_spec": {"name": "fruit"}, "method_name": "x"},
            "UNIMPLEMENTED",
            "Unsupported signature method",
        ),
    ],
)
def test_every_task_is_checked(stub, change, code, start):
    request = multi_inference("fruit", {"scores": CLASSIFY}, [{}])
    request.tasks.add(**change)
    found, details = refusal(stub.MultiInference, request)
    assert found == code and details.startswith(start), details


def test_a_missing_version_is_not_found(stub):
    code, details = refusal(stub.Classify, classification("fruit", [{}], version=8))
    assert code == "NOT_FOUND" and details.startswith("Servable not found for request: Specific(fruit, 8)")


def test_a_feature_of_the_wrong_type_is_the_callers_fault(stub):
    request = multi_inference("fruit", {"scores": CLASSIFY, "regression": REGRESS}, [{"age": "old"}])
    code, details = refusal(stub.MultiInference, request)
    assert code == "INVALID_ARGUMENT" and "age" in details


def signatures(stub, name):
    request = pb.GetModelMetadataRequest(model_spec={"name": name}, metadata_field=["signature_def"])
    response = stub.GetModelMetadata(request)
    packed = response.metadata["signature_def"]
    assert packed.type_url == "type.googleapis.com/tensorflow.serving.SignatureDefMap"
    return response.model_spec, dict(pb.SignatureDefMap.FromString(packed.value).signature_def)


def test_a_saved_models_metadata_is_its_own_signatures(stub):
    [graph] = tf.SavedModel.FromString((ESTIMATOR / "saved_model.pb").read_bytes()).meta_graphs
    assert signatures(stub, "fruit") == (model_spec("fruit", 7), dict(graph.signature_def))


def test_any_other_model_has_a_default_signature(stub):
    rows = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": -1}, {"size": 2}]}}
    expected = tf.SignatureDef(
        inputs={"x": {"name": "x:0", **rows}},
        outputs={"y": {"name": "y:0", **rows}},
        method_name="tensorflow/serving/predict",
    )
    assert signatures(stub, "add") == (model_spec("add", 1), {"serving_default": expected})
