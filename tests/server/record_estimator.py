"""Record a SavedModel as an Estimator exports it, with warm-up requests and TensorFlow's answers.

Needs TensorFlow, tf_keras and tensorflow-serving-api.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow_serving.apis import prediction_log_pb2

RECORDED = Path(__file__).parent / "recorded"
# As a REST call gives them. The context's features yield to an example's own.
EXAMPLES = [
    {"age": 31.0, "colour": "red", "tags": ["soft", "ripe", "soft"], "shop": 2},
    {"age": 7.5, "tags": "sour"},
    {"colour": "mauve", "shop": [0, 3]},
    {},
]
CONTEXT = {"age": 60.0, "colour": "green", "tags": ["dry"]}


def serialized(features):
    example = tf.train.Example()
    for name, value in features.items():
        values = value if isinstance(value, list) else [value]
        feature = example.features.feature[name]
        if isinstance(values[0], str):
            feature.bytes_list.value.extend(text.encode() for text in values)
        else:
            (feature.float_list if isinstance(values[0], float) else feature.int64_list).value.extend(values)
    return example.SerializeToString()


def signatures():
    column = tf.feature_column
    age = column.numeric_column("age", default_value=20.0, normalizer_fn=lambda x: x / 40)
    colour = column.categorical_column_with_vocabulary_list("colour", ["red", "green"], num_oov_buckets=1)
    columns = [
        age,
        column.indicator_column(colour),
        column.indicator_column(column.categorical_column_with_identity("shop", 4)),
        column.embedding_column(column.categorical_column_with_hash_bucket("tags", 7), 2),
    ]
    examples = tf.placeholder(tf.string, [None], "input_example_tensor")
    features = column.input_layer(
        tf.parse_example(examples, column.make_parse_example_spec(columns)), columns
    )
    logits = features @ tf.get_variable("kernel", [features.shape[1], 3])
    scores = tf.nn.softmax(logits)
    names = tf.constant(["apple", "pear", "p\u00eache"])
    every_class = tf.tile(names[None], [tf.shape(scores)[0], 1])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.arange(3), names), "?")
    best = table.lookup(tf.cast(tf.nn.top_k(scores, 2).indices, tf.int64))
    made = tf.saved_model
    return {
        "serving_default": made.classification_signature_def(examples, every_class, scores),
        "best_classes": made.classification_signature_def(examples, best, None),
        "scores": made.classification_signature_def(examples, None, scores),
        "regression": made.regression_signature_def(examples, logits[:, :1]),
        "predict": made.predict_signature_def({"examples": examples}, {"logits": logits}),
    }


def warm_up_logs():
    """Their model's name and version are not those that it is served under, as is usual."""
    logs = [prediction_log_pb2.PredictionLog() for _ in range(4)]
    classify, regress = logs[0].classify_log.request, logs[1].regress_log.request
    multi, predict = logs[2].multi_inference_log.request, logs[3].predict_log.request
    classify.model_spec.name = "in_training"
    classify.model_spec.version.value = 99
    regress.model_spec.signature_name = "regression"
    for signature, method in (("scores", "classify"), ("regression", "regress")):
        spec = {"name": "in_training", "signature_name": signature}
        multi.tasks.add(model_spec=spec, method_name=f"tensorflow/serving/{method}")
    for request in (classify, regress, multi):
        request.input.example_list.examples.add().ParseFromString(serialized(EXAMPLES[0]))
    predict.model_spec.signature_name = "predict"
    predict.inputs["examples"].CopyFrom(tf.make_tensor_proto([serialized(EXAMPLES[1])]))
    return logs


def answers(session, definitions, examples):
    def run(info):
        values = session.run(info.name, {"input_example_tensor:0": examples})
        return (np.vectorize(bytes.decode)(values) if values.dtype == object else values).tolist()

    return {key: {name: run(x) for name, x in each.outputs.items()} for key, each in definitions.items()}


def record(folder):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(1)
        definitions = signatures()
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session, ["serve"], definitions, main_op=tf.tables_initializer(), strip_default_attrs=True
        )
        builder.save()
        plain = [serialized(example) for example in EXAMPLES]
        recording = {
            "examples": EXAMPLES,
            "context": CONTEXT,
            "answers": answers(session, definitions, plain),
            "answers_with_context": answers(session, definitions, [serialized(CONTEXT) + x for x in plain]),
        }
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as writer:
        for log in warm_up_logs():
            writer.write(log.SerializeToString())
    return recording


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recording = record(Path(scratch, "estimator"))
        shutil.rmtree(RECORDED / "estimator", ignore_errors=True)
        shutil.copytree(Path(scratch, "estimator"), RECORDED / "estimator")
    (RECORDED / "estimator.json").write_text(json.dumps(recording, sort_keys=True) + "\n")
