"""Requests on tf.Examples, files of warm-up requests, and a recorded model that takes them."""

import json
import struct
from pathlib import Path

import google_crc32c

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.protos.records import masked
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
