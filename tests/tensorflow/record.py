"""Record TensorFlow's answers for the cases in cases/. Run it with a Python that has TensorFlow.

    python tests/tensorflow/record.py [FAMILY ...] [--only CASE ...] [--draws N] [--seed N] [--out FOLDER]

Each case builds a graph, which runs with TensorFlow's optimizers off and is saved as a GraphDef, unless the
case sets `d.form`. A complex result is recorded as its two parts.
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import tensorflow as tf

from support import draws
from support.recordings import storable

v1 = tf.compat.v1


class Draw(draws.Draw):
    def __init__(self, seed, number):
        super().__init__(seed, number)
        self.form = "graph"  # or "text", "checkpoint" or "saved_model"
        self.bind = {}  # placeholders that are not inputs, by name, with their values
        self.files = {}  # that lie beside the model, by name

    def declare(self, name, shape, dtype):
        return v1.placeholder(tf.string if dtype is object else dtype, shape, name)

    def strings(self, *shape, choices):
        """An input whose elements are drawn from `choices`, which are text or any bytes."""
        pool = np.array(list(choices), object)
        return self.tensor(
            lambda s: np.array(pool[self.random.integers(len(pool), size=s)], object), *shape, dtype=object
        )

    def complex(self, *shape, dtype="float32"):
        return tf.complex(self.floats(*shape, dtype=dtype), self.floats(*shape, dtype=dtype))

    def weight(self, *shape, low=-1, high=1, dtype="float32"):
        return tf.constant((np.round(self.random.uniform(low, high, shape) * 64) / 64).astype(dtype))

    def cut(self, tensor):
        """Make an input of a tensor that the graph computes."""
        self.floats(*tensor.shape)
        self.inputs[-1] = tensor
        return tensor

    def file(self, name, content):
        """Write a file for the graph to read, and return its name."""
        self.files[name] = content
        Path(name).write_bytes(content)
        return name


def real_tensors(results):
    for result in map(tf.convert_to_tensor, tf.nest.flatten(results, expand_composites=True)):
        yield from (tf.math.real(result), tf.math.imag(result)) if result.dtype.is_complex else [result]


def spelled(tensor):
    return tensor.name.removesuffix(":0")


def save(session, draw, outputs):
    """Write the model into the current folder, and return how to export it."""
    if draw.form == "saved_model":
        inputs = {tensor.op.name: tensor for tensor in draw.inputs}
        signature = v1.saved_model.predict_signature_def(
            inputs, {f"y{i:02}": y for i, y in enumerate(outputs)}
        )
        builder = v1.saved_model.Builder("saved")
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.save()
        for name in draw.files:
            Path(name).unlink()
        return {"source": "saved"}
    names = {"inputs": [spelled(x) for x in draw.inputs], "outputs": [y.op.name for y in outputs]}
    if draw.form == "checkpoint":
        v1.train.Saver(sharded=draw.flag()).save(
            session, "./model", write_state=False, strip_default_attrs=True
        )
        return {"source": "model.meta", **names}
    file = "model.pbtxt" if draw.form == "text" else "model.pb"
    tf.io.write_graph(session.graph.as_graph_def(), ".", file, as_text=draw.form == "text")
    return {"source": file, **names}


def record(case, seed, number):
    draw = Draw(seed, number)
    config = v1.ConfigProto(
        allow_soft_placement=True, intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), tf.Graph().as_default():
        v1.enable_control_flow_v2()  # A case may have turned it off.
        v1.set_random_seed(seed % 2**31)
        outputs = [tf.identity(y, f"y{i}") for i, y in enumerate(real_tensors(case(draw)))]
        with v1.Session(config=config) as session:
            if variables := v1.global_variables():
                session.run(v1.variables_initializer(variables))
            session.run(v1.get_collection(v1.GraphKeys.TABLE_INITIALIZERS))
            options = save(session, draw, outputs) | {"bind": draw.bind}
            entries = {"options": np.array(json.dumps(options))}
            for run, arrays in enumerate(draw.runs):
                feeds = dict(zip(draw.inputs, arrays, strict=True))
                try:
                    answers = session.run(outputs, feeds | draw.bind)
                except tf.errors.OpError as error:  # Its own message is mostly a stack trace.
                    raise ValueError(error.__context__) from None
                entries |= {f"in{run}:{spelled(x)}": storable(array) for x, array in feeds.items()}
                entries |= {f"out{run}:{i}": storable(answer) for i, answer in enumerate(answers)}
        files = sorted(file for file in Path().rglob("*") if file.is_file())
        return draw, entries | {f"file:{file}": np.fromfile(file, np.uint8) for file in files}


if __name__ == "__main__":
    tf.get_logger().setLevel("ERROR")
    draws.main(Path(__file__).resolve().parent, __doc__, record)
