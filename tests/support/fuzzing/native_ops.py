"""The native ops of pipelines, given their suites' draws with odd shapes and values."""

import functools

import numpy as np
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from graphferry.custom_ops.catalog import OPS
from graphferry.runtime.errors import classify
from support import mutation
from support.native_models import runner
from support.op_suites import SUITES

SIZES = (0, 1, 1, 2, 3, 5, 33, 300, 5000, 2**20 + 1)
FLOATS = (
    np.nan,
    np.inf,
    -np.inf,
    0,
    -1,
    0.5,
    1,
    1e-30,
    1e-6,
    1e3,
    -1e4,
    1e6,
    2**24,
    2**31,
    -(2**31),
    1e19,
    3e38,
)
MOST_ELEMENTS = 2**22


def reshaped(random, op, inputs):
    """Give one named axis another size, in every input that has it."""
    axis, size = random.choice(op.input_sizes), random.choice(SIZES)
    shapes = [
        [size if name == axis else own for name, own in zip(tensor.axes, x.shape, strict=True)]
        for tensor, x in zip(op.input_tensors, inputs, strict=True)
    ]
    if max(map(np.prod, shapes)) > MOST_ELEMENTS:
        return inputs
    return [np.resize(x, shape) for x, shape in zip(inputs, shapes, strict=True)]


def spoilt(random, x):
    rng = np.random.default_rng(random.getrandbits(32))
    odd = np.array(
        random.sample(FLOATS if x.dtype.kind == "f" else mutation.NUMBERS, random.choice((1, 2, 6)))
    )
    with np.errstate(all="ignore"):
        if x.dtype.kind == "f" and random.random() < 0.3:
            return (x * odd[0]).astype(x.dtype)
        where = rng.random(x.shape) < random.choice((0.1, 0.5, 1))
        return np.where(where, rng.choice(odd, x.shape).astype(x.dtype), x)


def run_oddly(name, random, folder):
    op, (inputs, attributes) = OPS[name], SUITES[name].drawn(random.getrandbits(32))
    for _ in range(random.choice((0, 1, 2))):
        inputs = reshaped(random, op, inputs)
    for position in random.choices(range(len(inputs)), k=random.choice((0, 1, 1, 3))):
        inputs[position] = spoilt(random, inputs[position])
    try:
        runner("kernel", op, attributes, dtype=inputs[0].dtype)(*inputs)
    except InvalidArgument as error:
        raise classify(error) from None


TARGETS = {
    target: functools.partial(run_oddly, name)
    for target, name in [
        ("resize", "ResizePicture"),
        ("warp", "WarpPicture"),
        ("text-boxes", "FindTextBoxes"),
        ("line-crops", "CropLines"),
    ]
}
