"""Measures what one step of a TensorFlow loop costs, in a short sequence and in a long one.

    TENSORFLOW/bin/python benchmarks/loops.py FOLDER --make
    python benchmarks/loops.py FOLDER

The time is CPU time on one thread, and the least of several runs.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

STEPS = (200, 8000)
WIDTH = 64
ROUNDS = 7


def make(folder: Path) -> None:
    import keras
    import tensorflow as tf

    layers, matrix = keras.layers, tf.random.normal([WIDTH, WIDTH], stddev=0.1)

    def step(state: Any, row: Any) -> Any:
        return tf.nn.l2_normalize(state @ matrix + row, axis=1)

    class Cell(layers.Layer):  # type: ignore[name-defined,misc]
        state_size = WIDTH

        def call(self, row: Any, states: Any) -> Any:
            state = step(states[0], row)
            return state, [state]

    def decoder(x: Any) -> Any:
        def goes_on(i: Any, state: Any, _: Any) -> Any:
            return (i < tf.shape(x)[1]) & (tf.reduce_max(state) < 100)

        def write(i: Any, state: Any, written: Any) -> Any:
            return i + 1, step(state, x[:, i]), written.write(i, state)

        written = tf.TensorArray("float32", 0, dynamic_size=True)
        return tf.while_loop(goes_on, write, (0, x[:, 0], written))[2].stack()

    lstm, gru = layers.LSTM(WIDTH, return_sequences=True), layers.GRU(WIDTH, return_sequences=True)
    custom = layers.RNN(Cell(), return_sequences=True)
    models: dict[str, Callable[[Any], Any]] = {
        "lstm": lstm,
        "masked_gru": lambda x: gru(x, mask=x[..., 0] > -1),
        "custom_cell": custom,
        "map_fn": lambda x: tf.map_fn(lambda row: step(row, row), tf.transpose(x, [1, 0, 2])),
        "scan": lambda x: tf.scan(step, tf.transpose(x, [1, 0, 2]), x[:, 0]),
        "scan_in_reverse": lambda x: tf.scan(step, tf.transpose(x, [1, 0, 2]), x[:, 0], reverse=True),
        "decoder": decoder,
    }
    for name, model in models.items():
        function = tf.function(lambda x, model=model: {"y": model(x)})
        signature = function.get_concrete_function(tf.TensorSpec([None, None, WIDTH], name="x"))
        module = tf.Module()
        module.weights = list(signature.variables)
        tf.saved_model.save(module, str(folder / name), signature)


def microseconds_a_step(model: Path) -> list[float]:
    import graphferry

    with tempfile.TemporaryDirectory() as folder:
        graphferry.export(model, folder)
        session = graphferry.Session(folder, threads=1)
    inputs = [np.random.default_rng(0).normal(size=(1, steps, WIDTH)).astype("float32") for steps in STEPS]
    least = [np.inf] * len(STEPS)
    for _ in range(ROUNDS):
        for position, x in enumerate(inputs):
            start = time.process_time()
            session.run({"x": x})
            least[position] = min(least[position], time.process_time() - start)
    return [seconds / steps * 1e6 for seconds, steps in zip(least, STEPS, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="of SavedModels")
    parser.add_argument("--make", action="store_true", help="write the SavedModels; needs TensorFlow")
    arguments = parser.parse_args()
    if arguments.make:
        make(arguments.folder)
        return
    print(f"| Model | µs a step, of {STEPS[0]:,} | of {STEPS[1]:,} | Ratio |\n| --- | ---: | ---: | ---: |")
    for model in sorted(arguments.folder.iterdir()):
        short, long = microseconds_a_step(model)
        print(f"| {model.name} | {short:.1f} | {long:.1f} | {long / short:.2f} |")


if __name__ == "__main__":
    main()
