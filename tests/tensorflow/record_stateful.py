"""Record SavedModels that keep state, with TensorFlow's answers to a stream of calls. Needs tf_keras too."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
sys.path.append(str(Path(__file__).parents[1]))

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from support import case_sources
from support.recordings import storable

STREAMS = np.random.default_rng(0).normal(size=(2, 5, 1, 2, 3)).astype("float32")  # each of five calls
FRAMES = tf.TensorSpec([1, None, 3], name="x")
CASES = []


def case(function):
    CASES.append(function)
    return function


def save(module, step):
    signature = tf.function(lambda x: {"y": step(x)}, input_signature=[FRAMES])
    tf.saved_model.save(module, "saved", {"serving_default": signature})


def recurrent(library, kind, seed):
    """It has run once before it is saved, so its state does not start from zeros."""
    library.utils.set_random_seed(seed)
    x = library.Input(batch_shape=(1, None, 3), name="x")
    hidden = getattr(library.layers, kind)(4, stateful=True)(x)
    model = library.Model(x, {"y": library.layers.Dense(2, name="y")(hidden)})
    model(STREAMS[0, 0])
    if library is keras:
        model.export("saved", verbose=False, input_signature=[FRAMES])
    else:
        module = tf.Module()
        module.state = model.variables + model.layers[1].states
        save(module, lambda x: model(x)["y"])


@case
def lstm():
    recurrent(keras, "LSTM", seed=1)


@case
def lstm_retrained():
    recurrent(keras, "LSTM", seed=2)


@case
def gru():
    recurrent(keras, "GRU", seed=3)


@case
def tf_keras_lstm():
    recurrent(tf_keras, "LSTM", seed=4)


@case
def tf_keras_gru():
    recurrent(tf_keras, "GRU", seed=5)


@case
def ring_buffer():
    """The position reaches the answer only through the buffer, and `calls` not at all."""
    module = tf.Module()
    module.ring, module.position = tf.Variable(tf.ones([3, 3])), tf.Variable(1)
    module.calls = tf.Variable(0)

    def step(x):
        before = tf.identity(module.ring)
        for frame in x[0]:
            module.ring.scatter_nd_update([[module.position]], [frame])
            module.position.assign((module.position + 1) % 3)
        module.calls.assign_add(1)
        return before

    save(module, step)


@case
def growing_cache():
    module = tf.Module()
    module.cache = tf.Variable(tf.ones([1, 3]), shape=[None, 3])

    def step(x):
        module.cache.assign(tf.concat([module.cache, x[0]], 0))
        return tf.reduce_mean(module.cache, 0) * tf.cast(tf.shape(module.cache)[0], "float32")

    save(module, step)


@case
def text_and_table():
    module = tf.Module()
    module.text = tf.Variable("signs:")
    module.counts = tf.lookup.experimental.MutableHashTable("int64", "int64", 0)
    module.counts.insert(tf.constant([1], "int64"), tf.constant([5], "int64"))

    def step(x):
        key = tf.cast(x[0, :1, 0] > 0, "int64")
        count = module.counts.lookup(key) + 1
        module.counts.insert(key, count)
        module.text.assign(module.text + tf.strings.as_string(count[0]))
        return tf.identity(module.text)

    save(module, step)


@case
def local_variable():
    """TensorFlow 1 leaves it out of the checkpoint, and sets it as it loads the model."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", FRAMES.shape)
        total = v1.Variable([1.0, 2.0, 3.0], collections=[v1.GraphKeys.LOCAL_VARIABLES], use_resource=False)
        y = v1.assign_add(total, tf.reduce_sum(x, [0, 1])) * 2
        builder = v1.saved_model.Builder("saved")
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=total.initializer)
        builder.save()


def answers(stream):
    loaded = tf.saved_model.load("saved")
    return [storable(loaded.signatures["serving_default"](x=tf.constant(x))["y"].numpy()) for x in stream]


if __name__ == "__main__":
    entries = {}
    for save_model in CASES:
        name = save_model.__name__
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            save_model()
            entries[f"{name}/x"] = STREAMS
            entries[f"{name}/y"] = np.array([answers(stream) for stream in STREAMS])
            files = [file for file in sorted(Path("saved").rglob("*")) if file.is_file()]
            entries |= {f"{name}/file:{file}": np.fromfile(file, np.uint8) for file in files}
    source = case_sources.Source(Path(__file__), Path(__file__).parent)
    entries |= case_sources.entry({each.__name__: source.hash(each.__name__) for each in CASES})
    np.savez_compressed(Path(__file__).parent / "recorded" / "streams" / "stateful.npz", **entries)
