"""Record Keras's answers for the cases in cases/. Run it with a Python that has TensorFlow and tf_keras.

    python tests/keras/record.py [FAMILY ...] [--only CASE ...] [--draws N] [--seed N] [--out FOLDER]
    TF_USE_LEGACY_KERAS=1 python tests/keras/record.py ...    # Keras 2

An older release records under its own number, as in masks-3.15.npz: tests/test_recordings.py lists those.

A case returns a Functional model's outputs, or a whole model. Its weights are then drawn, and it is saved as
.keras or .h5 in turn, unless the case sets `d.container`. The answers are those of the file, loaded again.
"""

import json
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import tensorflow as tf
from tensorflow import keras

from support import draws
from support.recordings import storable

RELEASE = tuple(map(int, sys.modules[keras.Model.__module__.partition(".")[0]].__version__.split(".")[:2]))
GENERATION = RELEASE[0]
SUFFIX = f"-{GENERATION}" if RELEASE in ((2, 22), (3, 16)) else f"-{GENERATION}.{RELEASE[1]}"


class Draw(draws.Draw):
    generation, release = GENERATION, RELEASE

    def __init__(self, seed, number):
        super().__init__(seed, number)
        self.container = ["keras", "h5"][(number + number // 2 + seed) % 2]
        self.keeps = []  # the layers whose weights are not to be drawn
        self.load = lambda model, file: keras.models.load_model(file, compile=False)  # what gives the answers

    def declare(self, name, shape, dtype):
        dtype = "string" if dtype is object else dtype
        return keras.Input(shape[1:], batch_size=shape[0], dtype=dtype, name=name)

    def strings(self, *shape, choices):
        pool = np.array(list(choices), object)
        return self.tensor(lambda s: pool[self.random.integers(len(pool), size=s)], *shape, dtype=object)


def draw_weights(draw, model):
    kept = {id(weight) for layer in draw.keeps for weight in layer.weights}
    for weight in model.weights:
        dtype = tf.as_dtype(getattr(weight, "dtype", "string"))
        if id(weight) not in kept and dtype.is_floating:
            low = 0.25 if "variance" in weight.name else -1
            values = np.round(draw.random.uniform(low, 1, tuple(weight.shape)) * 64) / 64
            weight.assign(tf.cast(values, dtype))


def answers(model, arrays):
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
    inputs = tf.nest.pack_sequence_as(structure, [tf.constant(array) for array in arrays])
    return [y.numpy() for y in tf.nest.flatten(model(inputs, training=False))]


def name_of(x):
    return x._keras_history[0].name


def record(case, seed, number):
    draw = Draw(seed, number)
    keras.backend.clear_session()
    model = case(draw)
    if not isinstance(model, keras.Model):
        model = keras.Model(draw.inputs, model)
    draw_weights(draw, model)
    with tempfile.TemporaryDirectory() as folder:
        # Keras cannot save or load some layers as .h5, and had no other such file before 2.13.
        containers = [draw.container, "keras"] if RELEASE >= (2, 13) else ["h5"]
        for container in containers:
            file = Path(folder, f"model.{container}")
            try:
                model.save(file)
                loaded = draw.load(model, file)
                break
            except Exception:
                if container == containers[-1]:
                    raise
        entries = {"options": np.array(json.dumps({"source": file.name}))}
        entries[f"file:{file.name}"] = np.fromfile(file, np.uint8)
    names = [name_of(x) for x in model.inputs]
    for run, arrays in enumerate(draw.runs):
        by_name = {name_of(x): array for x, array in zip(draw.inputs, arrays, strict=True)}
        entries |= {f"in{run}:{name}": storable(by_name[name]) for name in names}
        results = answers(loaded, [by_name[name] for name in names])
        entries |= {f"out{run}:{i}": storable(y) for i, y in enumerate(results)}
    return draw, entries


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    logging.getLogger("absl").setLevel("ERROR")
    assert keras.Model and keras.layers  # imported once, and not in each draw's process
    draws.main(Path(__file__).resolve().parent, __doc__, record, SUFFIX)
