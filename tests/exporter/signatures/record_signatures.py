"""Record SavedModels of many signatures, and what TensorFlow Serving would answer.

Needs TensorFlow and tf_keras.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
sys.path.append(str(Path(__file__).parents[2]))

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from support import other_shapes

raw, layers = tf.raw_ops, keras.layers
ROWS, COLUMN, STEPS, IMAGES = ([None, 3], [None, 1], [None, 2, 3], [None, 4, 4, 2])
IDS, WORDS = tf.TensorSpec([None, 3], "int32"), tf.TensorSpec([None, 1], "string")
FEATURES = {"a": tf.io.FixedLenFeature([1], "float32", [2.0])}
UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Inv Log Log1p Neg OnesLike
Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh ZerosLike IsFinite IsInf IsNan"""
ACTIVATIONS = "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign"
BINARY = """Add AddV2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum
Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub Atan2 Xdivy Xlogy"""


def numbers(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype("float32")


def total(*terms):
    return sum(tf.cast(term, "float32") for term in terms)


def unary(x):
    plain = [getattr(raw, name)(x=x) for name in UNARY.split()]
    activated = [getattr(raw, name)(features=x) for name in ACTIVATIONS.split()]
    return total(*plain, *activated, tf.acosh(x + 1), tf.nn.gelu(x))


def binary(x, y):
    logic = ~(x > y), (x > y) & (y > 0.3), (x > y) | (y > 0.3), tf.where(x > y, x, y)
    return total(*(getattr(raw, name)(x=x, y=y) for name in BINARY.split()), *logic)


def text(x):
    written = tf.strings.lower(tf.strings.as_string(tf.strings.to_number(x)))
    return tf.strings.to_hash_bucket_fast(written, 100)


def parse_as_v1(x):
    names = tf.constant([], "string")
    dense = {"dense_keys": ["a"], "dense_defaults": [[2.0]], "dense_shapes": [[1]]}
    return raw.ParseExample(serialized=x, names=names, sparse_keys=[], sparse_types=[], **dense).dense_values[
        0
    ]


def batch_norm(x):
    return tf.compat.v1.nn.fused_batch_norm(x, [1, 2.0], [0, 1.0], [0, 0.5], [1, 2.0], is_training=False)[0]


def asserted(x):
    tf.debugging.assert_less(tf.size(x[:1]), 4)
    return x + 1


def shapes_model():
    """Each signature is called with every shape of `other_shapes`."""
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1", "3"], [7, 8]), -1)
    module.embeddings = tf.Variable(numbers(5, 2))
    module.models = []

    def model(shape, *stack, dtype="float32"):
        built = keras.Sequential([keras.Input(shape[1:], dtype=dtype), *stack])
        for weight in built.weights:
            weight.assign(numbers(*weight.shape) / 2 + ("variance" in weight.name))
        module.models.append(built)
        return lambda x: built(x), tf.TensorSpec(shape, dtype)

    attention = layers.MultiHeadAttention(1, 2)
    attention(*[numbers(1, 2, 3)] * 2)
    module.models.append(attention)
    cases = {
        "half_plus_two": (lambda x: x * 0.5 + 2, COLUMN),
        "one_element": (lambda x: x * 0.5 + 2, [1]),
        "unary": (unary, COLUMN),
        "binary": (binary, ROWS, ROWS),
        "unused": (lambda x, y: x @ numbers(3, 2), ROWS, ROWS),
        "text": (text, WORDS),
        "look_up": (module.table.lookup, WORDS),
        "examples": (lambda x: tf.io.parse_example(x, FEATURES)["a"], tf.TensorSpec([1], "string")),
        "examples_v1": (parse_as_v1, tf.TensorSpec([1], "string")),
        "dense": model(ROWS, layers.Dense(2, "relu"), layers.Dense(2, "softmax")),
        "dense_of_one_row": (lambda x: x @ numbers(3, 2), [1, 3]),
        "transposed_product": (lambda x: tf.matmul(x, numbers(2, 3), True, True), [3, 2]),
        "dense_of_steps": model(STEPS, layers.Dense(2), layers.LayerNormalization()),
        "tensordot": (lambda x: tf.tensordot(x, numbers(3, 2), 1), STEPS),
        "products": (lambda x, y: tf.matmul(x, y, transpose_b=True), STEPS, STEPS),
        "einsum": (lambda x, y: tf.einsum("ab,ab->a", x, y), ROWS, ROWS),
        "attention": (lambda x: attention(x, x), STEPS),
        "bias": (lambda x: tf.nn.bias_add(x, [1, 2, 3.0]), ROWS),
        "bias_first": (lambda x: tf.nn.bias_add(x, [1, 2.0], "NCHW"), STEPS),
        "softmax": (lambda x: tf.nn.softmax(x) + tf.nn.log_softmax(x), ROWS),
        "reshape": (lambda x: tf.reshape(x, [-1, 6]) @ numbers(6, 2), [None, 6]),
        "reshape_by_rows": (lambda x: tf.reshape(x, [tf.shape(x)[0], 3, 2]), [None, 6]),
        "reshape_the_rest": (lambda x: tf.reshape(x, [tf.shape(x)[0], -1, 3]), [None, 6]),
        "flat_image": (
            lambda x: tf.nn.conv2d(tf.reshape(x, [-1, 2, 2, 1]), numbers(2, 2, 1, 2), 1, "SAME"),
            [None, 4],
        ),
        "convolutions": model(
            IMAGES, layers.Conv2D(2, 3, 2, "same"), layers.BatchNormalization(), layers.GlobalMaxPool2D()
        ),
        "classifier": model(
            IMAGES, layers.Conv2D(2, 3), layers.MaxPool2D(), layers.Flatten(), layers.Dense(2)
        ),
        "strided": (lambda x: tf.nn.conv2d(x, numbers(3, 3, 2, 1), 2, "VALID"), IMAGES),
        "depthwise": (lambda x: tf.nn.depthwise_conv2d(x, numbers(2, 2, 2, 1), [1] * 4, "SAME"), IMAGES),
        "convolution_1d": model([None, 4, 3], layers.Conv1D(2, 2), layers.GlobalAveragePooling1D()),
        "max_pool": (lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), IMAGES),
        "average_pool": (lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"), IMAGES),
        "batch_norm": (batch_norm, IMAGES),
        "resize": (lambda x: tf.image.resize(x, [3, 2]) + tf.image.resize(x, [3, 2], "nearest"), IMAGES),
        "resize_to_integers": (lambda x: tf.cast(tf.image.resize(x * 64, [2, 2]), "int32"), IMAGES),
        "embedding": model(
            ROWS, layers.Embedding(5, 2), layers.GlobalAveragePooling1D(), layers.Dense(2), dtype="int32"
        ),
        "gather": (lambda x: module.embeddings.sparse_read(x) + tf.one_hot(x, 2), IDS),
        "columns": (lambda x: tf.gather(x, [2, 0], axis=1), ROWS),
        "recurrent": model(STEPS, layers.LSTM(2)),
        "sequences": model(STEPS, layers.GRU(2, return_sequences=True), layers.Dense(1)),
        "sum": (lambda x: tf.reduce_sum(x, 1), ROWS),
        "mean": (lambda x: tf.reduce_mean(x, -2, keepdims=True), ROWS),
        "extremes": (
            lambda x: total(tf.reduce_max(x, -1), tf.reduce_min(x, -1), tf.reduce_prod(x, -1)),
            ROWS,
        ),
        "truth": (lambda x: total(tf.reduce_all(x > 0.2, 1), tf.reduce_any(x > 0.5, 1)), ROWS),
        "sum_of_all": (tf.reduce_sum, ROWS),
        "positions": (lambda x: tf.argmax(x, 1) * 10 + tf.argmin(x, 1), ROWS),
        "top": (lambda x: tf.math.top_k(x, 2).values, ROWS),
        "unsorted_top": (lambda x: tf.math.top_k(x, 3, sorted=False).values, ROWS),
        "sizes": (lambda x: tf.concat([raw.Shape(input=x), [raw.Size(input=x), raw.Rank(input=x)]], 0), ROWS),
        "expand": (lambda x: tf.expand_dims(x, 2), ROWS),
        "squeeze": (lambda x: tf.squeeze(x, 1), COLUMN),
        "squeeze_all": (tf.squeeze, [2, 1]),
        "transpose": (tf.transpose, ROWS),
        "pad": (lambda x: tf.pad(x, [[0, 0], [1, 0]]) + tf.pad(x, [[0, 0], [0, 1]], constant_values=2), ROWS),
        "tile": (lambda x: tf.tile(x, [1, 2]), ROWS),
        "column": (lambda x: x[:, 1], ROWS),
        "everything": (lambda x: x[:, :] + 1, ROWS),
        "last_axis": (lambda x: x[..., None, 1:], ROWS),
        "concatenate": (lambda x, y: tf.concat([x, y], -1), ROWS, ROWS),
        "concatenate_rows": (lambda x, y: tf.concat([x, y], 0), ROWS, ROWS),
        "stack": (lambda x, y: tf.stack([x, y], 1), ROWS, ROWS),
        "held_after_reshape": (lambda x: tf.cumsum(tf.reshape(x, [-1, 3]), 1), ROWS),
        "held_and_folded": (lambda x: tf.shape(tf.reverse(x + numbers(3), [0]))[1:], ROWS),
        "branch": (lambda x: tf.cond(tf.reduce_sum(x) > 1, lambda: x * 2, lambda: x[::-1]), ROWS),
        "clip": (lambda x: raw.ClipByValue(t=x, clip_value_min=0.2, clip_value_max=0.5), ROWS),
        "held_to_equal_sizes": (lambda x: tf.add_n([x + numbers(1, 3), tf.reshape(x, [-1, 3])]), ROWS),
        "asserted": (asserted, ROWS),
        "ensured": (lambda x: tf.ensure_shape(x, ROWS) + 1, ROWS),
    }
    return module, {name: signature(*case) for name, case in cases.items()}


def signature(function, *shapes):
    specs = [shape if isinstance(shape, tf.TensorSpec) else tf.TensorSpec(shape) for shape in shapes]
    named = [tf.TensorSpec(spec.shape, spec.dtype, name) for spec, name in zip(specs, "xy", strict=False)]
    return tf.function(lambda *inputs: {"z": function(*inputs)}).get_concrete_function(*named)


def answers(folder):
    """Python's `Session.run` compares a feed with its placeholder's shape. A callable, like C++, does not."""
    recorded = {}
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], folder)
        for name, definition in graph.signature_def.items():
            if not definition.inputs:
                continue
            inputs = dict(sorted(definition.inputs.items()))
            run = session._make_callable_from_options(
                CallableOptions(feed=[x.name for x in inputs.values()], fetch=[definition.outputs["z"].name])
            )
            dtypes = {key: tf.as_dtype(x.dtype).name for key, x in inputs.items()}
            if name.startswith("examples"):
                dtypes = {"x": "example"}
            runs = [answer(run, feeds) for feeds in other_shapes.feeds(dtypes)]
            recorded[name] = {"dtypes": dtypes, "runs": runs}
    return recorded


def answer(run, feeds):
    try:
        (z,) = map(np.asarray, run(*feeds.values()))
    except tf.errors.OpError:
        return None
    return {"shape": z.shape, "values": [float(f"{value:.6g}") for value in z.flat]}


def varied_model():
    """The signatures that the tests call by name."""
    module = tf.Module()
    module.kernel = tf.Variable(np.arange(80 * 64, dtype="float32").reshape(80, 64) % 7)
    module.twin = tf.Variable(module.kernel)
    module.count, module.unseen = tf.Variable(5.0, name="count"), tf.Variable(0.0)
    rows, constant = tf.TensorSpec([None, 80]), tf.constant(np.arange(5000, dtype="float32") % 3)

    def product(x):
        return {"y": x @ module.kernel}

    def edges(x, unused):
        doubled = x * 2
        return {"a": doubled, "b": doubled, "x": x, "same": x, "fixed": tf.constant([7, 8])}

    def counted(x):
        module.unseen.assign_add(1)
        return {"y": x + 1}

    def reset():
        module.count.assign(0)
        return {"done": tf.constant(True)}

    def scaled(x, scale=tf.constant(3.0), shift=constant):  # noqa: B008
        return {"y": x * scale + shift[:2]}

    pair = tf.TensorSpec([2])
    functions = {
        "serving_default": (product, rows),
        "serve": (product, rows),
        "twin": (lambda x: {"y": tf.reshape(x, [-1, 80]) @ module.twin + 1}, rows),
        "edges": (edges, pair, pair),
        "counted": (counted, pair),
        "count": (lambda: {"count": module.count + 0},),
        "increase": (lambda: {"count": module.count.assign_add(1)},),
        "reset": (reset,),
        "scaled": (scaled, pair, tf.TensorSpec([]), tf.TensorSpec([5000])),
        "python": (lambda x: {"y": tf.numpy_function(np.sin, [x], "float32")}, pair),
    }
    return module, {name: tf.function(f, input_signature=specs) for name, (f, *specs) in functions.items()}


if __name__ == "__main__":
    entries = {}
    for name, build in (("shapes", shapes_model), ("varied", varied_model)):
        with tempfile.TemporaryDirectory() as folder:
            module, signatures = build()
            tf.saved_model.save(module, folder, signatures)
            for file in filter(Path.is_file, sorted(Path(folder).rglob("*"))):
                entries[f"{name}/{file.relative_to(folder)}"] = np.fromfile(file, np.uint8)
            if name == "shapes":
                entries["answers.json"] = np.frombuffer(json.dumps(answers(folder)).encode(), np.uint8)
    np.savez_compressed(Path(__file__).with_name("recorded.npz"), **entries)
