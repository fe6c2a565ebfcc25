"""Damaged requests on tf.Examples, compared with protobuf's reading of them, and damaged warm-up files."""

from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
from google.protobuf.message import DecodeError

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.server.core.memory import Budget
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Traffic
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving import example_service, warm_up
from support import mutation, tf_examples
from support.serving import PATIENCE_S
from support.tf_examples import CLASSIFY, REGRESS, measuring, tf_records
from support.tf_serving import predict_request

MESSAGES = {
    "Classify": (pb.ClassificationRequest, pb.ClassificationResponse),
    "Regress": (pb.RegressionRequest, pb.RegressionResponse),
    "MultiInference": (pb.MultiInferenceRequest, pb.MultiInferenceResponse),
}
_LOGS = {"Classify": "classify_log", "Regress": "regress_log", "MultiInference": "multi_inference_log"}


def request(random, method):
    def features():
        values = ["", "x" * random.choice([1, 1, 200, 3000, 40_000]), 1.5, [1, -1]]
        return {name: random.choice(values) for name in random.sample("abc", random.randrange(3))}

    examples = [features() for _ in range(random.choice([0, 1, 1, 2, 5, 20]))]
    context = random.choice([None, features()])
    if method == "Classify":
        message = tf_examples.classification("m", examples, context)
    elif method == "Regress":
        message = tf_examples.regression("m", examples, context, signature="outputs")
    else:
        message = tf_examples.multi_inference(
            "m", {"scores": CLASSIFY, "outputs": REGRESS}, examples, context
        )
    return message.SerializeToString()


def _damaged(random, payload, kind):
    if random.random() < 0.5:
        return mutation.in_message(random, kind.FromString(payload)).SerializeToString()
    return mutation.in_bytes(random, payload)


def _examples_of(message):
    """Return each example, with its context, as protobuf reads them."""
    with_context = message.input.example_list_with_context
    examples = []
    for own in [*message.input.example_list.examples, *with_context.examples]:
        examples.append(tf.Example())
        examples[-1].MergeFrom(with_context.context)
        examples[-1].MergeFrom(own)
    return examples


def check_request(method, payload):
    """Return the reply. Whatever reaches the model is what protobuf reads, and nothing stays reserved."""
    traffic = Traffic(Budget(1 << 30), 1 << 26)
    replies = SimpleQueue()
    with measuring() as (servable, backends):
        repository = SimpleNamespace(servable=lambda *_: servable, labelled=lambda *_: servable)
        example_service.methods(Dispatcher(repository, traffic, None))[method].start(payload, replies.put, ())
        reply = replies.get(timeout=PATIENCE_S)
    assert replies.empty() and traffic.held == traffic.in_transit == 0
    request_type, response_type = MESSAGES[method]
    if isinstance(reply, StatusError):
        assert reply.code.name != "INTERNAL", reply
    else:
        response_type.FromString(reply)
    try:
        expected = _examples_of(request_type.FromString(payload))
    except DecodeError:  # perhaps inside an example, which is for the model to refuse
        return reply
    if isinstance(reply, StatusError):
        assert not (expected and str(reply) == "Input is empty.")
    else:
        given = next(backend.last_inputs for backend in backends.values() if backend.runs)
        assert [tf.Example.FromString(each) for each in given] == expected
    return reply


def requests(random, folder):
    method = random.choice(list(MESSAGES))
    payload = b"".join(request(random, method) for _ in range(random.choice([1, 1, 1, 2])))
    reply = check_request(method, _damaged(random, payload, MESSAGES[method][0]))
    if isinstance(reply, StatusError):
        raise reply


def warm_up_file(random, folder):
    prediction = predict_request("m", {"inputs": np.array([b"a", b""], object)})
    logs = [pb.PredictionLog(predict_log={"request": prediction}).SerializeToString()]
    for method, log_type in _LOGS.items():
        message = MESSAGES[method][0].FromString(request(random, method))
        if _examples_of(message):
            logs.append(pb.PredictionLog(**{log_type: {"request": message}}).SerializeToString())
    random.shuffle(logs)
    if random.random() < 0.2:
        content = mutation.in_bytes(random, tf_records(*logs))
    else:  # with the right checksums, which would hide any other damage
        content = tf_records(*logs[1:], _damaged(random, logs[0], pb.PredictionLog))
    (folder / "requests").write_bytes(content)
    with measuring() as (servable, _):
        warm_up.replay(servable, folder / "requests", lambda: False)


TARGETS = {"tf-examples": requests, "tf-warm-up": warm_up_file}
