"""Record TFLite's answers for the cases in cases/. Run it with a Python that has TensorFlow.

    python tests/tflite/record.py [FAMILY ...] [--only CASE ...] [--draws N] [--seed N] [--out FOLDER]

A case builds a TensorFlow graph, which the converter turns into a file. Or it writes the file's operators
itself, with `d.builtin`, for options that the converter seldom emits. Or it returns a function that gives
the file, which is called outside the graph. The interpreter then runs the file without a delegate, anew for
each run. A complex result of a graph is recorded as its two parts.
"""

import contextlib
import json
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.append(str(Path(__file__).parents[1]))

import by_hand
import numpy as np
import tensorflow as tf

from support import draws
from support.recordings import storable

v1 = tf.compat.v1
Kernels = tf.lite.experimental.OpResolverType


class Draw(draws.Draw):
    def __init__(self, seed, number):
        super().__init__(seed, number)
        self.converter = {}  # attributes to set on the converter, such as "target_spec.supported_ops"
        self.kernels = Kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.file = by_hand.File()
        self.options = {}  # of the export
        self.edit = bytes  # changes the finished file
        self.reference = None  # maps inputs to (feeds by name, outputs), in the interpreter's place
        self.has_state = False  # whether to record the answers to a second call too

    def convert(self, converter):
        for path, value in self.converter.items():
            owner, _, name = path.rpartition(".")
            setattr(getattr(converter, owner) if owner else converter, name, value)
        return converter.convert()

    def saved(self, root, **functions):
        """Convert a SavedModel whose signatures are these functions of the inputs, and return the file."""
        specs = [tf.TensorSpec(x.shape, x.dtype, x.op.name) for x in self.inputs]
        signatures = {key: tf.function(each).get_concrete_function(*specs) for key, each in functions.items()}
        tf.saved_model.save(root, "saved", signatures)
        return self.convert(tf.lite.TFLiteConverter.from_saved_model("saved"))

    def declare(self, name, shape, dtype):
        return v1.placeholder(tf.string if dtype is object else dtype, shape, name)

    def strings(self, *shape, choices):
        pool = np.array(list(choices), object)
        return self.tensor(lambda s: pool[self.random.integers(len(pool), size=s)], *shape, dtype=object)

    def weight(self, *shape, low=-1, high=1, dtype="float32"):
        """An array, which both TensorFlow and `builtin` take as a constant."""
        return (np.round(self.random.uniform(low, high, shape) * 64) / 64).astype(dtype)

    def builtin(self, op_type, *operands, out=None, options=None, **fields):
        """Add an operator to the file. See `by_hand.File.add`."""
        return self.file.add(op_type, operands, out, options, fields)


def real_tensors(results):
    for result in map(tf.convert_to_tensor, results):
        yield from (tf.math.real(result), tf.math.imag(result)) if result.dtype.is_complex else [result]


def converted(draw, results):
    outputs = [tf.identity(y, f"y{i}") for i, y in enumerate(real_tensors(results))]
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        converter = v1.lite.TFLiteConverter.from_session(session, draw.inputs, outputs)
    return draw.convert(converter)


def opened(draw, content):
    interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=draw.kernels)
    signatures = interpreter.get_signature_list()
    if not signatures:
        return lambda arrays: call_first_subgraph(interpreter, arrays)
    runner = interpreter.get_signature_runner(draw.options.get("signature", "serving_default"))

    def call(arrays):
        feeds = {f"x{i}": array for i, array in enumerate(arrays)}
        return feeds, [y for _, y in sorted(runner(**feeds).items())]

    return call


def call_first_subgraph(interpreter, arrays):
    """Return the feeds by name, and the outputs in the file's order."""
    inputs = list(zip(interpreter.get_input_details(), arrays, strict=True))
    for detail, array in inputs:
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in inputs:
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    outputs = [
        np.zeros(y["shape"], y["dtype"]) if 0 in y["shape"] else interpreter.get_tensor(y["index"])
        for y in interpreter.get_output_details()
    ]
    return {detail["name"]: array for detail, array in inputs}, outputs


def as_stored(array):
    return storable(array.astype(object) if array.dtype.kind == "S" else array)


def record(case, seed, number):
    draw = Draw(seed, number)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with tf.Graph().as_default():
            results = case(draw)
            if draw.file.operators:
                content = draw.file.content(draw, tf.nest.flatten(results))
            elif not callable(results):
                content = converted(draw, tf.nest.flatten(results))
        if callable(results):
            content = results()
    content = draw.edit(content)
    entries = {
        "options": np.array(json.dumps({"source": "model.tflite", **draw.options})),
        "file:model.tflite": np.frombuffer(content, np.uint8),
    }
    for run, arrays in enumerate(draw.runs):
        call = draw.reference or opened(draw, content)
        feeds, outputs = call(arrays)
        entries |= {f"in{run}:{name}": storable(array) for name, array in feeds.items()}
        entries |= {f"out{run}:{i}": as_stored(output) for i, output in enumerate(outputs)}
        if draw.has_state:
            entries |= {f"again{run}:{i}": as_stored(output) for i, output in enumerate(call(arrays)[1])}
    return draw, entries


if __name__ == "__main__":
    tf.get_logger().setLevel("ERROR")
    warnings.filterwarnings("ignore", module="tensorflow")
    draws.main(Path(__file__).resolve().parent, __doc__, record)
