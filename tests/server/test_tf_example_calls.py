"""The calls on tf.Examples from the inside: their bytes, their memory, and swaps and cancellations."""

import threading
from queue import SimpleQueue
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from grpc import StatusCode

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.server.core.calls import Value
from graphferry.server.core.contents import to_raw
from graphferry.server.core.datatypes import BY_NUMPY_NAME
from graphferry.server.core.memory import Budget
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Traffic
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving import example_service
from graphferry.server.protocols.tf_serving.example_results import Classified, Regressed
from support.fuzzing import tf_examples as fuzzing
from support.serving import PATIENCE_S, wait_until
from support.tf_examples import CLASSIFY, REGRESS, classification, measuring, multi_inference, regression

BOTH = {"scores": CLASSIFY, "outputs": REGRESS}


class Front:
    """Its repository finds each of `servables` in turn, and then keeps to the last."""

    def __init__(self, *servables, memory=1 << 30):
        unfound = list(servables)
        self.threads = []

        def servable(name, version):
            self.threads.append(threading.current_thread())
            return unfound.pop(0) if unfound else servables[-1]

        self.traffic = Traffic(Budget(memory), 1 << 30)
        self.methods = example_service.methods(
            Dispatcher(SimpleNamespace(servable=servable), self.traffic, None)
        )
        self.replies = SimpleQueue()

    def start(self, method, request):
        return self.methods[method].start(request.SerializeToString(), self.replies.put, ())

    def reply(self):
        return self.replies.get(timeout=PATIENCE_S)

    def call(self, method, request):
        self.start(method, request)
        return self.reply()


def value(array):
    datatype = BY_NUMPY_NAME[array.dtype.name]
    return Value(datatype, array.shape, to_raw(array, datatype))


def test_requests_that_are_merged_on_the_wire_are_read_as_protobuf_reads_them():
    random = Random(0)
    for _ in range(60):
        fuzzing.check_request("Classify", b"".join(fuzzing.request(random, "Classify") for _ in range(3)))


@pytest.mark.parametrize("names", [["scores"], ["classes"], ["classes", "scores"]], ids="+".join)
@pytest.mark.parametrize("shape", [(1, 1), (3, 0), (2, 19), (3, 2500)], ids=str)
def test_a_result_is_what_protobuf_would_write(names, shape):
    random = np.random.default_rng(0)
    words = np.array([b"", b"a", "\u00e9".encode() * 70], object)
    numbers = np.array([0, -0.0, 0.25, np.inf], np.float32)
    arrays = {"classes": random.choice(words, shape), "scores": random.choice(numbers, shape)}
    expected = pb.ClassificationResult()
    for row in range(shape[0]):
        classes = expected.classifications.add().classes
        for column in range(shape[1]):
            label = arrays["classes"][row, column] if "classes" in names else b""
            classes.add(label=label, score=arrays["scores"][row, column] if "scores" in names else 0)
    result = Classified.checked(pb.ModelSpec(), shape[0], {name: value(arrays[name]) for name in names})
    assert pb.ClassificationResult.FromString(bytes(result.serialized())) == expected
    assert len(result.serialized()) <= result.most_bytes


def floats(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("outputs", "start"),
    [
        ({"scores": floats(2)}, "Expected Tensor shape: [batch_size num_classes] but got [2]"),
        ({"scores": floats(3, 1)}, "Expected scores output batch size of 2. Got: 3"),
        ({"scores": np.zeros((2, 1))}, "Expected scores Tensor of DT_FLOAT. Got: DT_DOUBLE"),
        ({"classes": np.zeros((2, 1), np.int64)}, "Expected classes Tensor of DT_STRING. Got: DT_INT64"),
        (
            {"classes": np.full((2, 1), b"", object), "scores": floats(2, 3)},
            "Tensors class and score should match in dim_size(1). Got 1 vs. 3",
        ),
        ({"outputs": floats()}, "Expected output Tensor shape to be either [batch_size] or [batch_size, 1]"),
        ({"outputs": floats(2, 2)}, "Expected output Tensor shape to be either"),
        ({"outputs": floats(2, 1, 1)}, "Expected output Tensor shape to be either"),
        ({"outputs": floats(3)}, "Input batch size did not match output batch size: 2 vs. 3"),
        ({"outputs": np.zeros(2)}, "Expected output Tensor of DT_FLOAT.  Got: DT_DOUBLE"),
    ],
)
def test_outputs_that_do_not_fit_two_examples_are_refused(outputs, start):
    kind = Regressed if "outputs" in outputs else Classified
    with pytest.raises(StatusError) as raised:
        kind.checked(pb.ModelSpec(), 2, {name: value(array) for name, array in outputs.items()})
    assert raised.value.code.name == "INVALID_ARGUMENT" and str(raised.value).startswith(start)


@pytest.mark.parametrize("is_checked", [False, True])
def test_method_names_count_only_if_that_is_asked_for(is_checked):
    definitions = {name: tf.SignatureDef(method_name=REGRESS).SerializeToString() for name in BOTH}
    with measuring(definitions=definitions, checks_method_names=is_checked) as (servable, _):
        front = Front(servable)
        assert isinstance(front.call("Regress", regression("m", [{}], signature="outputs")), bytes)
        reply = front.call("Classify", classification("m", [{}]))
    words = f"Expected classification signature method_name to be {CLASSIFY}. Was: {REGRESS}"
    assert str(reply) == words if is_checked else isinstance(reply, bytes)


def test_a_swap_between_two_tasks_moves_both_to_the_new_version():
    with measuring("1") as (old, _), measuring("2") as (new, _):
        old.schedulers["outputs"].retire()
        front = Front(old, new)
        response = pb.MultiInferenceResponse.FromString(
            front.call("MultiInference", multi_inference("m", BOTH, [{}]))
        )
    assert [each.model_spec.version.value for each in response.results] == [2, 2]
    assert front.replies.empty()


def test_a_cancelled_multi_inference_ends_every_task_and_replies_once():
    with measuring() as (servable, backends):
        for backend in backends.values():
            backend.may_run.clear()
        front = Front(servable)
        cancel = front.start("MultiInference", multi_inference("m", BOTH, [{}] * 100, {"a": "x" * 5000}))
        wait_until(lambda: all(backend.runs for backend in backends.values()))
        assert front.traffic.held > 100 * 5000
        cancel()
        assert front.reply().code.name == "CANCELLED"
        assert servable.totals().queued_calls == 0
    assert front.replies.empty() and front.traffic.held == front.traffic.in_transit == 0


def test_only_a_small_request_is_read_on_the_thread_that_accepts_it():
    with measuring() as (servable, _):
        front = Front(servable)
        for count in (1, 2000):
            assert isinstance(front.call("Classify", classification("m", [{}] * count)), bytes)
    assert [thread is threading.current_thread() for thread in front.threads] == [True, False]


@pytest.mark.parametrize(("context", "what"), [({"a": "x" * 1000}, "request"), (None, "answer")])
def test_what_a_call_grows_to_needs_room(context, what):
    with measuring() as (servable, _):
        front = Front(servable, memory=500_000)
        reply = front.call("Classify", classification("m", [{}] * 10_000, context))
    assert reply.code.name == "RESOURCE_EXHAUSTED" and f"no room for the {what}" in str(reply)
    assert front.traffic.held == front.traffic.in_transit == 0


def test_a_task_that_outlasts_its_refused_call_keeps_no_memory(monkeypatch):
    def refuse(job):
        wait_until(lambda: backends["scores"].runs)
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, "the queue is full")

    with measuring() as (servable, backends):
        backends["scores"].may_run.clear()
        monkeypatch.setattr(servable.schedulers["scores"], "cancel", lambda job: None)  # It comes too late.
        monkeypatch.setattr(servable.schedulers["outputs"], "submit", refuse)
        front = Front(servable)
        assert str(front.call("MultiInference", multi_inference("m", BOTH, [{}] * 10_000))).endswith("full")
        backends["scores"].may_run.set()
        wait_until(lambda: not servable.totals().queued_calls)
    assert front.traffic.held == 0
