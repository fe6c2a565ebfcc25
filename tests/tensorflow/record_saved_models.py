"""Record SavedModels as TensorFlow 2 writes them, with its answers. Needs TensorFlow."""

import contextlib
import json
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

X = np.arange(6, dtype="float32").reshape(2, 3) / 4
ROWS = tf.TensorSpec([None, 3])
CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def trainable():
    """Its `train` signature changes the weights, and reads them afterwards."""
    module = tf.Module()
    module.kernel, module.steps = tf.Variable(tf.random.normal([3, 3], seed=1)), tf.Variable(0)

    @tf.function
    def layer(x):
        return tf.tanh(x @ module.kernel)

    @tf.function(input_signature=[ROWS])
    def infer(x):
        for _ in tf.range(2):
            x = layer(x)
        return {"y": layer(x), "x_again": x}

    @tf.function(input_signature=[ROWS])
    def train(x):
        module.kernel.assign_sub(tf.transpose(x) @ layer(x))
        module.steps.assign_add(1)
        return {"y": layer(x)}

    return module, {"infer": infer, "train": train}, {"x": X}, {"signature": "infer"}


@case
def sharded():
    """Shards of at most 600 bytes cut its variable into slices."""
    module = tf.Module()
    module.table = tf.Variable(tf.reshape(tf.range(450.0), [150, 3]))
    serve = tf.function(lambda x: {"y": x @ tf.transpose(module.table)}, input_signature=[ROWS])
    policy = tf.train.experimental.MaxShardSizePolicy(600)
    return (
        module,
        {"serving_default": serve},
        {"x": X},
        {},
        tf.saved_model.SaveOptions(experimental_sharding_callback=policy),
    )


@case
def tables():
    module = tf.Module()
    Path("words.txt").write_text("red\ngreen\n")
    module.known = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer("words.txt", "string", -2, "int64", -1), -1
    )
    module.learned = tf.lookup.experimental.MutableHashTable("string", "float32", 0.5)
    module.learned.insert(["blue", "red"], [2.0, 3.0])

    @tf.function(input_signature=[tf.TensorSpec([None], "string")])
    def serve(words):
        return {"known": module.known.lookup(words), "learned": module.learned.lookup(words)}

    return (
        module,
        {"serving_default": serve},
        {"words": np.array(["green", "blue", "red", "grey"], object)},
        {},
    )


def _randomized(model):
    keras.utils.set_random_seed(0)
    for weight in model.weights:
        weight.assign(keras.random.uniform(weight.shape, 0.25, 1))
    return model


@case
def keras_trained():
    """The saver restores copies of Keras 3's variables. Two layers of one name have other values."""
    x = keras.Input([3])
    shared = keras.layers.Dense(3)
    twins = [keras.Sequential([keras.layers.Dense(3, name="twin")]) for _ in range(2)]
    y = keras.layers.BatchNormalization()(twins[0](shared(shared(x))) - twins[1](x))
    model = _randomized(keras.Model(x, keras.layers.Dropout(0.5)(y)))
    model.compile("adam", "mse", jit_compile=False)
    model.train_on_batch(X, X)
    return model, None, {"inputs": X}, {}


@case
def keras_in_a_module():
    """Its signature captures a constant and a plain variable too, and reads Keras's in a loop."""
    module = tf.Module()
    layers = [keras.Input([None], dtype="int32"), keras.layers.Embedding(5, 2), keras.layers.SimpleRNN(2)]
    module.model = _randomized(keras.Sequential(layers))
    module.scale, shift = tf.Variable([2.0, 3.0]), tf.constant([0.5, -0.5])

    @tf.function(input_signature=[tf.TensorSpec([None, None], "int32")])
    def serve(ids):
        return {"y": shift + module.model(ids) * module.scale}

    return module, {"serving_default": serve}, {"ids": np.array([[4, 0, 2], [1, 1, 3]], "int32")}, {}


def _sampler(shows_its_state=False):
    """Keras draws two seeds, one of them in a loop. The first call's answers come from the saved states."""
    module = tf.Module()
    seeds, module.generator = keras.random.SeedGenerator(7), tf.random.Generator.from_seed(2**64 - 300)
    module.state = seeds.state.value

    @tf.function(input_signature=[ROWS])
    def serve(x):
        y = x + keras.random.uniform(tf.shape(x), seed=seeds)
        for _ in tf.range(tf.shape(x)[0]):
            y += keras.random.uniform(tf.shape(x), seed=seeds)
        noise = [module.generator.normal(tf.shape(x)) for _ in range(2)]
        shown = {"state": module.state + 0} if shows_its_state else {}
        return {"keras": y, "generator": tf.stack(noise), **shown}

    states = {state.name: state.numpy().tolist() for state in (module.state, module.generator.state)}
    return module, {"serving_default": serve}, {"x": X}, {"bind": states}


@case
def sampler():
    return _sampler()


@case
def sampler_that_shows_its_state():
    return _sampler(shows_its_state=True)


@case
def lstm_that_could_use_cudnn():
    """tf_keras saves it as a function, with another for the GPU beside it."""
    tf_keras.utils.set_random_seed(1)
    layer = tf_keras.layers.LSTM(2, go_backwards=True, bias_initializer="random_normal")
    layer.build((None, None, 1))
    module = tf.Module()
    module.weights = layer.weights
    serve = tf.function(lambda x: {"y": layer(x[..., None], mask=tf.not_equal(x, 1))}, input_signature=[ROWS])
    return module, {"serving_default": serve}, {"x": X}, {}


def record(module, signatures, feeds, options, save_options=None):
    tf.saved_model.save(module, "saved", signatures, save_options)
    loaded = tf.saved_model.load("saved")
    answers = loaded.signatures[options.get("signature", "serving_default")](
        **{k: tf.constant(v) for k, v in feeds.items()}
    )
    return {
        "options": np.array(json.dumps({"source": "saved", **options})),
        "tolerance": np.array(1e-5),
        "may_refuse": np.array(""),
        **{f"in0:{name}": storable(value) for name, value in feeds.items()},
        **{f"out0:{i}": storable(answers[key].numpy()) for i, key in enumerate(sorted(answers))},
        **{f"file:{f}": np.fromfile(f, np.uint8) for f in sorted(Path("saved").rglob("*")) if f.is_file()},
    }


if __name__ == "__main__":
    entries = {}
    for build in CASES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            entries |= {f"{build.__name__}/{key}": value for key, value in record(*build()).items()}
    source = case_sources.Source(Path(__file__), Path(__file__).parent)
    entries |= case_sources.entry({build.__name__: source.hash(build.__name__) for build in CASES})
    np.savez_compressed(Path(__file__).parent / "recorded" / "saved_models.npz", **entries)
