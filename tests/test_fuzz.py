"""A short, seeded run of fuzz.py."""

import pytest

from graphferry.server.protocols.open_inference import http_upload, typed_contents, wire
from graphferry.server.protocols.tf_serving import tensor_values
from graphferry.server.protocols.tf_serving.example_input import example_tensor
from graphferry.server.transport.json_bodies import elements
from support.fuzzing import GROUPS, TARGETS, configs, models, try_one
from support.fuzzing.bodies import echo

SLOW = [*configs.TARGETS, "tensorflow-text", "keras-hdf5"]  # each case is an export and a run
TOO_SLOW = ["onnx-operators"]  # the onnx package takes seconds to make its models


@pytest.fixture(scope="module", autouse=True)
def stop_the_server():
    yield
    echo.stop()


@pytest.mark.slow
@pytest.mark.parametrize("target", [target for target in TARGETS if target not in SLOW + TOO_SLOW])
def test_damaged_input_is_accepted_or_refused(target):
    cases = 120 if target in models.TARGETS else 20 if target in GROUPS["pipelines"] else 30
    assert {try_one(target, seed) for seed in range(cases)} == {True, False}


@pytest.mark.parametrize("target", SLOW)
def test_damaged_input_is_refused_until_some_runs(target):
    assert any(try_one(target, seed) for seed in range(60))


def fail(*_, **__):
    raise KeyError("planted")


def changed(function, change):
    return lambda *arguments: change(function(*arguments))


def without_context(examples, context):
    return example_tensor(examples)


# The first of these give wrong results without any error, so only a target's own check can find them.
PLANTED = {
    "config-pbtxt": ("server.repository.config.Config.max_batch_size", 3),
    "onnx-outline": ("server.repository.outline._in_attributes", lambda attributes: ()),
    "onnx-rows": ("server.row_analysis.facts.Fact.axis", lambda self, axis: axis % self.rank),
    "samples-npz": ("samples.file._number", lambda arrays, key: 1),
    "grpc-raw": (
        "server.protocols.open_inference.wire._cut",
        changed(wire._cut, lambda parts: (*parts[:2], [bytes(len(raw)) for raw in parts[2]])),
    ),
    "grpc-typed": (
        "server.protocols.open_inference.typed_contents.elements",
        changed(typed_contents.elements, lambda array: array[::-1]),
    ),
    "http-json": (
        "server.transport.json_bodies.elements._from_base64",
        changed(elements._from_base64, bytes.lower),
    ),
    "http-binary": ("server.protocols.open_inference.http_inference._json_end", lambda body, _: len(body)),
    "http-uploads": (
        "server.protocols.open_inference.http_upload._parts",
        changed(http_upload._parts, lambda spans: [(start, end + 2) for start, end in spans]),
    ),
    "rest-predict": (
        "server.transport.json_bodies.writer.with_names",
        lambda text, _: text.replace(b"-", b""),
    ),
    "rest-examples": ("server.protocols.tf_serving.rest.routes.example_tensor", without_context),
    "tf-examples": ("server.protocols.tf_serving.example_messages.example_tensor", without_context),
    "tf-predict": (
        "server.protocols.tf_serving.tensor_values._narrowed",
        changed(tensor_values._narrowed, lambda raw: raw[::-1]),
    ),
    "models-config": ("server.repository.version_policy.choose", lambda _, versions: (versions, 1)),
    "tf-warm-up": ("server.protocols.tf_serving.warm_up._read_log", fail),
    "onnx-search": ("runtime.optimizer.ranks._rank", fail),
    "onnx-opening": ("runtime.optimizer.search._contents", fail),
    "grpc-control": ("server.protocols.open_inference.service._check_repository", fail),
    "http-control": ("server.protocols.open_inference.http._control_parameters", fail),
}


@pytest.mark.parametrize("target", [*GROUPS["server"], *GROUPS["tf-serving"]])
def test_a_planted_fault_is_found(monkeypatch, target):
    name, fault = PLANTED[target]
    monkeypatch.setattr(f"graphferry.{name}", fault)
    with pytest.raises((AssertionError, KeyError)):
        for seed in range(300):
            try_one(target, seed)
