"""Models and matchers that test tuning itself, with no need of a kernel."""

import os
import signal

import numpy as np
import onnx

from graphferry.runtime.tuning import contest, limits, tuner
from graphferry.runtime.tuning.graph import BLOCKED
from graphferry.runtime.tuning.matcher import matcher
from support.onnx_models import floats, parsed

CHANNELS = 32
PICTURE = f"float[N, {CHANNELS}, H, W]"
CONV = "Conv <pads = [1, 1, 1, 1]>"
NETWORK = f"net ({PICTURE} x) => ({PICTURE} y) {{ y = {CONV} (x, w) }}"


def saved(file, text=NETWORK, ir_version=10, opset=21, **weights):
    """The weights are `w`, of a convolution, unless others are given."""
    model = parsed(text, opset, ir_version)
    weights = weights or {"w": floats(CHANNELS, CHANNELS, 3, 3)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    file.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, file)
    return file


def picture(rows=1, size=6):
    return floats(rows, CHANNELS, size, size)


def scaling(factor):
    """Return a matcher that makes each convolution's result so many times as large."""

    @matcher(BLOCKED + "Conv", "Conv")
    def scaled(edit, conv):
        inputs = [conv.input(0), edit.constant(conv.input(1).array * np.float32(factor)), *conv.inputs[2:]]
        edit.replace(conv.output, edit.add(conv.op_type, inputs, **conv.attributes))

    return scaled


ROUNDING = 1 + 2e-5  # within the tolerance, and yet enough to tell which model has answered
nudged = scaling(ROUNDING)


@matcher("Neg")
def crashing(edit, node):
    os.kill(os.getpid(), signal.SIGSEGV)


def force(set_attribute, *matchers):
    """Have these matchers win any race, however small the model."""
    set_attribute(tuner, "MATCHERS", matchers)
    set_attribute(limits, "MIN_RUN_SECONDS", 0)
    set_attribute(contest, "time_ratio", lambda *_: 0.5)
