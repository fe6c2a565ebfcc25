"""Requests on tf.Examples, files of warm-up requests, and models that take them."""

import json
import struct
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import google_crc32c
import numpy as np

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.protos.records import masked
from graphferry.server.core.batcher import Batcher
from graphferry.server.core.contents import from_raw
from graphferry.server.core.cores import Cores
from graphferry.server.core.datatypes import BY_NAME, BYTES
from graphferry.server.core.scheduler import Policy
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import cancelled
from support.serving import PATIENCE_S
from support.tf_serving import model_spec

ESTIMATOR = Path(__file__).parents[1] / "server/recorded/estimator"  # by record_estimator.py
RECORDED = json.loads(ESTIMATOR.with_suffix(".json").read_text())
WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
CLASSIFY, REGRESS = "tensorflow/serving/classify", "tensorflow/serving/regress"


def example(features):
    """A feature is a number, a string, or a list of one of those."""
    message = tf.Example()
    for name, value in features.items():
        values = value if isinstance(value, list) else [value]
        feature = message.features.feature[name]
        if isinstance(values[0], str):
            feature.bytes_list.value.extend(text.encode() for text in values)
        else:
            (feature.float_list if isinstance(values[0], float) else feature.int64_list).value.extend(values)
    return message


def input_of(examples, context=None):
    messages = [example(features) for features in examples]
    if context is None:
        return pb.Input(example_list={"examples": messages})
    return pb.Input(example_list_with_context={"examples": messages, "context": example(context)})


def classification(name, examples, context=None, **spec):
    return pb.ClassificationRequest(model_spec=model_spec(name, **spec), input=input_of(examples, context))


def regression(name, examples, context=None, **spec):
    return pb.RegressionRequest(model_spec=model_spec(name, **spec), input=input_of(examples, context))


def multi_inference(name, methods, examples, context=None):
    """`methods` has the method's name for each signature."""
    tasks = [
        pb.InferenceTask(model_spec=model_spec(name, signature=signature), method_name=method)
        for signature, method in methods.items()
    ]
    return pb.MultiInferenceRequest(tasks=tasks, input=input_of(examples, context))


def tf_records(*records):
    def checked(data):
        return data + struct.pack("<I", masked(google_crc32c.value(data)))

    return b"".join(checked(struct.pack("<Q", len(record))) + checked(record) for record in records)


class Lengths:
    """A backend that runs in this process. Its one output has the length of each of its `inputs`."""

    is_suspect = False
    most_calls = 1
    batch_sizes = ()

    def __init__(self, output):
        inputs = {"inputs": TensorSpec("inputs", BYTES, (-1,))}
        self.signature = Signature(inputs, {output: TensorSpec(output, BY_NAME["FP32"], (-1, 1))}, {})
        self.runs = 0
        self.last_inputs = None
        self.may_run = threading.Event()
        self.may_run.set()

    def run(self, batch):
        self.runs += 1
        batch.when_abandoned(self.may_run.set)
        assert self.may_run.wait(PATIENCE_S)
        if batch.is_abandoned:
            raise cancelled()
        [(_, shape, [raw])] = batch.inputs()
        self.last_inputs = from_raw(raw, BYTES, shape)
        lengths = np.array([len(each) for each in self.last_inputs], np.float32).tobytes()
        batch.finish([([len(lengths)], (*shape, 1), lengths)], 0, 0)

    def close(self):
        pass


@contextmanager
def measuring(version="1", **more):
    """Yield a servable whose signatures "scores" and "outputs" run `Lengths`, and those backends by name."""
    backends = {name: Lengths(name) for name in ("scores", "outputs")}
    policy = Policy(
        max_rows=0, instances=1, borrows_cores=False, is_on_cpu=True, max_calls=8, max_bytes=1 << 26
    )
    schedulers = {name: Batcher("m", version, each, policy, Cores(2)) for name, each in backends.items()}
    with closing(Servable("m", version, schedulers, "scores", **more)) as servable:
        yield servable, backends
