"""Runs the tuned ops, under the stand-in host and in onnxruntime, and has what their references share."""

import math
import os

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from graphferry import custom_ops
from graphferry.custom_ops import tuned

DRAWS = int(os.environ.get("GF_KERNEL_DRAWS", "12"))  # of each property test
UNUSED = np.zeros(0, np.float32)

needs_kernels = pytest.mark.skipif(not tuned.usable_blocks(), reason="this processor has no tuned kernels")
# The host's build makes blocks of 16 out of generic vectors, so it needs no AVX-512.
every_block = pytest.mark.parametrize("block", tuned.INSTRUCTION_SETS)


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = {
    "Identity": lambda x: x,
    "Relu": lambda x: np.maximum(x, 0),
    "Clip": np.clip,
    "LeakyRelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Sigmoid": _sigmoid,
    "Swish": lambda x: x * _sigmoid(x),
    "Gelu": lambda x: x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2,
    "TanhGelu": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}
_PARAMETERS = {"Clip": [-0.5, 1.5], "LeakyRelu": [0.125], "HardSigmoid": [0.25, 0.5]}


def activation_attributes(kind, name="activation"):
    return {name: kind} | ({f"{name}_params": _PARAMETERS[kind]} if kind in _PARAMETERS else {})


def drawn_activation(random, name="activation"):
    return activation_attributes(str(random.choice(list(ACTIVATIONS))), name)


def activated(x, attributes, name="activation"):
    return ACTIVATIONS[attributes[name]](np.asarray(x, np.float64), *attributes.get(f"{name}_params", ()))


def blocked(x, block):
    """Return [N, C, H, W] in the blocked layout, with channels of zeros to fill the last block."""
    x = np.pad(x, [(0, 0), (0, -x.shape[1] % block), (0, 0), (0, 0)]).astype(np.float32)
    images, channels, height, width = x.shape
    return np.moveaxis(x.reshape(images, channels // block, block, height, width), 2, 4).reshape(x.shape)


def unblocked(x, block):
    images, channels, height, width = x.shape
    return np.moveaxis(x.reshape(images, channels // block, height, width, block), 4, 2).reshape(x.shape)


def run_in_onnxruntime(op, inputs, attributes, outputs=1, threads=1):
    """Run one node with the installed library, whose instructions are the real ones."""
    feeds = {f"x{number}": x for number, x in enumerate(inputs)}
    results = [f"y{number}" for number in range(outputs)]

    def declared(name, dtype=np.float32):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)

    node = helper.make_node(op, feeds, results, domain=tuned.DOMAIN, **attributes)
    model = helper.make_model(
        helper.make_graph(
            [node], op, [declared(name, x.dtype) for name, x in feeds.items()], [*map(declared, results)]
        ),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(tuned.DOMAIN, 1)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.register_custom_ops_library(str(custom_ops.library_path()))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return session.run(None, feeds)
