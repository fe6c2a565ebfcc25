"""The tuned kernels of light networks, against their definitions in float64."""

from typing import NamedTuple

import numpy as np
import pytest

from graphferry.custom_ops import tuned
from support.native_host import CPU
from support.native_tuned import (
    DRAWS,
    UNUSED,
    activated,
    blocked,
    drawn_activation,
    every_block,
    needs_kernels,
    run_in_onnxruntime,
)

pytestmark = needs_kernels


class Case(NamedTuple):
    inputs: list
    attributes: dict
    outputs: list

    def check(self, outputs):
        for result, expected in zip(outputs, self.outputs, strict=True):
            assert result.shape == expected.shape, self.attributes
            np.testing.assert_allclose(result, expected, 2e-5, 2e-5, err_msg=str(self.attributes))


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def sizes(random, low, *highs):
    return [int(random.integers(low, high + 1)) for high in highs]


def laid_out(x, block, channels_last):
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)) if channels_last else blocked(x, block)


def ended(random, block, sums, channels_last=False):
    """Return the inputs, the attributes and the outputs of a drawn ending to a convolution's sums."""
    channels = sums.shape[1]
    bias, affine = normal(random, channels), normal(random, 2, channels) if random.integers(2) else UNUSED
    attributes = {"block": block, "with_mean": int(random.integers(2)), **drawn_activation(random)}
    y = activated(sums + bias[:, None, None], attributes)
    if affine.size:
        y = y * affine[0, :, None, None] + affine[1, :, None, None]
    mean = y.mean((2, 3), keepdims=True) if attributes["with_mean"] else UNUSED
    return Case([bias, affine], attributes, [laid_out(y, block, channels_last), mean])


def drawn_windows(random, channels, largest):
    """Return x, the attributes of a window, and what it shows of x as [N, C, H, W, filter height, width]."""
    is_usual = random.random() < 0.7
    taps = [int(random.choice([3, 5, 7] if is_usual else [1, 2, 3, 4, 9])) for _ in range(2)]
    strides, dilations = (sizes(random, 1, n, n) for n in ((2, 1) if is_usual else (4, 3)))
    pads = sizes(random, 0, *[size - 1 if is_usual else 11 for size in taps * 2])
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(taps, dilations, strict=True)]
    size = [max(n, spans[i] - pads[i] - pads[i + 2]) for i, n in enumerate(sizes(random, 1, *largest))]
    auto_pad = str(random.choice(["NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER"]))
    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "auto_pad": auto_pad}
    widths = [pads[::2], pads[1::2]]
    if auto_pad != "NOTSET":
        totals = [max((size[i] - 1) // strides[i] * strides[i] + spans[i] - size[i], 0) for i in (0, 1)]
        widths = [sorted([n // 2, n - n // 2], reverse=auto_pad == "SAME_LOWER") for n in totals]
    x = normal(random, *sizes(random, 1, 2), channels, *size)
    padded = np.pad(np.float64(x), [(0, 0), (0, 0), *widths])
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    return x, attributes, windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def depthwise(random, block, scale):
    channels = block * sizes(random, 1, 3)[0]
    x, window, windows = drawn_windows(random, channels, (6 * scale**2, 30 * scale))
    filters = normal(random, channels, *windows.shape[4:]) / 4
    x_last, y_last = sizes(random, 0, 1, 1)
    ending = ended(random, block, np.einsum("nchwij,cij->nchw", windows, filters), y_last)
    packed = blocked(filters[None], block).reshape(channels, 1, *filters.shape[1:])
    layouts = {"x_channels_last": x_last, "y_channels_last": y_last}
    inputs = [laid_out(x, block, x_last), packed, *ending.inputs]
    return Case(inputs, window | layouts | ending.attributes, ending.outputs)


def stem(random, block, scale):
    blocks, depth = sizes(random, 1, 3, 4)
    x, window, windows = drawn_windows(random, depth, (5 * scale**2, 20 * scale))
    filters = normal(random, blocks * block, depth, *windows.shape[4:]) / 8
    ending = ended(random, block, np.einsum("nchwij,kcij->nkhw", windows, filters, optimize=True))
    packed = filters.reshape(blocks, block, -1).transpose(0, 2, 1).reshape(filters.shape)
    is_last = int(random.integers(2))
    x_affine = np.float32(random.uniform(0.5, 2, (2, depth))) if random.integers(2) else UNUSED
    if x_affine.size:
        x = (x - x_affine[1, :, None, None]) / x_affine[0, :, None, None]
    inputs = [laid_out(x, block, is_last) if is_last else x, packed, *ending.inputs, x_affine]
    return Case(inputs, window | {"x_channels_last": is_last} | ending.attributes, ending.outputs)


def with_nan_as_padding(x, block):
    padding = [(0, 0), (0, -x.shape[1] % block), (0, 0), (0, 0)]
    return blocked(np.pad(x, padding, constant_values=np.nan), block)


def pointwise(random, block, scale):
    images, blocks, depth, height, width = sizes(random, 1, 3, 7, 20 * scale**2, 4 * scale, 9 * scale)
    has_gate, has_addend = sizes(random, 0, 1, 1)
    x_images, gate_images = (
        random.permutation([images, random.choice([1, images])]) if has_gate else (images, 1)
    )
    x, gate = normal(random, x_images, depth, height, width), normal(random, gate_images, depth, 1, 1)
    filters = normal(random, blocks * block, depth) / np.float32(depth**0.5)
    addend = normal(random, images, blocks * block, height, width)
    sums = np.einsum("nchw,kc->nkhw", np.float64(x) * (gate if has_gate else 1), filters, optimize=True)
    ending = ended(random, block, sums + has_addend * addend)
    inputs = [
        with_nan_as_padding(x, block),
        np.ascontiguousarray(filters.reshape(blocks, block, depth).transpose(0, 2, 1)),
        *ending.inputs,
        with_nan_as_padding(gate, block) if has_gate else UNUSED,
        blocked(addend, block) if has_addend else UNUSED,
    ]
    return ending._replace(inputs=inputs)


def multiply_add(random, block, scale):
    images, blocks, height, width = sizes(random, 1, 3, 3, 6 * scale**2, 9 * scale)

    scales = sizes(random, 1, 3, 3) if random.integers(2) else [1, 1]

    def operand(rows=1, columns=1):
        n, h, w = (random.choice([1, size, size]) for size in (images, height * rows, width * columns))
        return normal(random, n, blocks * block, h, w)

    x, factor = operand(*scales), operand(*scales)
    addend = operand() if scales == [1, 1] else normal(random, images, blocks * block, height, width)
    has_factor, has_addend = random.integers(2), scales != [1, 1] or random.integers(2)
    attributes = {"block": block, "addend_scales": scales, **drawn_activation(random)}
    repeated = addend.repeat(scales[0], 2).repeat(scales[1], 3) if has_addend else 0
    y = activated(np.float64(x) * (factor if has_factor else 1) + repeated, attributes)
    inputs = [blocked(x, block), blocked(factor, block) if has_factor else UNUSED]
    return Case([*inputs, blocked(addend, block) if has_addend else UNUSED], attributes, [blocked(y, block)])


def resize(random, block, scale):
    images, blocks, height, width = sizes(random, 1, 2, 3, 5 * scale, 7 * scale)
    x = normal(random, images, blocks * block, height, width)
    mode = str(random.choice(["nearest", "linear", "linear"]))
    choices = ["asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"]
    coordinates = str(random.choice(choices)) if mode == "linear" else "asymmetric"
    scales, has_sizes = sizes(random, 1, 4, 4), mode == "linear" and random.integers(2)
    wanted = sizes(random, 1, 4 * scale, 12 * scale) if has_sizes else [height * scales[0], width * scales[1]]
    y = np.float64(x)
    for axis, new in enumerate(wanted, 2):
        old, steps = x.shape[axis], np.arange(new)
        at = {
            "asymmetric": steps * old / new,
            "align_corners": np.linspace(0, old - 1, new),
            "half_pixel": (steps + 0.5) * old / new - 0.5,
            "pytorch_half_pixel": ((steps + 0.5) * old / new - 0.5) * (new > 1),
        }[coordinates]
        at = np.floor(at) if mode == "nearest" else at
        weights = np.array([np.interp(at, np.arange(old), unit) for unit in np.eye(old)])
        y = np.moveaxis(np.tensordot(y, weights, (axis, 0)), 3, axis)
    attributes = {
        "block": block,
        "mode": mode,
        "coordinate_transformation_mode": coordinates,
        "scales": scales,
    }
    given = np.int64([0, 0, *wanted] if has_sizes else [])
    return Case([blocked(x, block), given], attributes, [blocked(y, block)])


def pick_channels(random, block, scale):
    count, images, blocks, height, width = sizes(random, 1, 4, 3, 4, 4 * scale**2, 5 * scale**2)
    parts = [normal(random, images, n * block, height, width) for n in sizes(random, 1, *[2] * count)]
    offered = np.concatenate([*parts, np.zeros((images, 1, height, width))], 1)
    picks = random.integers(-1, offered.shape[1] - 1, blocks * block).tolist()
    inputs = [blocked(part, block) for part in parts] + [UNUSED] * (4 - count)
    return Case(inputs, {"block": block, "picks": picks}, [blocked(offered[:, picks], block)])


def layer_norm(random, block, scale):
    *rows, width = sizes(random, 1, 3, 6 * scale**2, 50 * scale**2)
    x, gain, shift = 3 + normal(random, *rows, width + 3), *normal(random, 2, width + 3)
    centred = x - x.mean(-1, np.float64, keepdims=True)
    y = centred / np.sqrt(centred.var(-1, keepdims=True) + 0.125) * gain + shift
    return Case([x, gain, shift], {"block": block, "epsilon": 0.125}, [y])


KERNELS = {
    "LayerNorm": layer_norm,
    "Depthwise": depthwise,
    "Pointwise": pointwise,
    "Stem": stem,
    "MultiplyAdd": multiply_add,
    "Resize": resize,
    "PickChannels": pick_channels,
}
every_kernel = pytest.mark.parametrize("op", KERNELS)


def drawn(op, seed, block, scale=1):
    return KERNELS[op](np.random.default_rng([seed, block, scale]), block, scale)


def on_host(host, op, cases):
    return host.run(op, CPU, [(case.inputs, case.attributes) for case in cases])


@every_kernel
@every_block
def test_equals_the_definition_under_the_address_sanitizer(op, block, sanitized):
    cases = [drawn(op, seed, block) for seed in range(DRAWS)]
    cases += [drawn(op, seed, block, scale=3) for seed in range(DRAWS // 12)]
    for case, reply in zip(cases, on_host(sanitized("address"), op, cases), strict=True):
        assert reply.error == ""
        case.check(reply.outputs)


@every_kernel
@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_equals_the_definition_on_any_number_of_threads(op, block):
    for seed in range(DRAWS):
        case = drawn(op, seed, block, scale=[1, 2, 4][seed % 3])
        one, three = (run_in_onnxruntime(op, *case[:2], len(case.outputs), threads) for threads in (1, 3))
        case.check(one)
        for a, b in zip(one, three, strict=True):
            np.testing.assert_array_equal(a, b)


def zeros(*shapes):
    return [np.zeros(shape, np.float32) for shape in shapes]


X = (1, 8, 4, 4)
ENDING = {"block": 8, "activation": "Relu", "with_mean": 1}
WINDOW = ENDING | {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "auto_pad": "NOTSET"}
WINDOW |= {"x_channels_last": 0, "y_channels_last": 0}
RESIZE = {"block": 8, "mode": "linear", "coordinate_transformation_mode": "half_pixel", "scales": [2, 2]}
GOOD = {
    "LayerNorm": (zeros((2, 5), 5, 5), {"block": 8, "epsilon": 0.5}),
    "Depthwise": (zeros(X, (8, 1, 3, 3), 8, 0), WINDOW),
    "Stem": (zeros((1, 3, 4, 4), (8, 3, 3, 3), 8, 0, 0), WINDOW),
    "Pointwise": (zeros(X, (1, 8, 8), 8, 0, 0, 0), ENDING),
    "MultiplyAdd": (zeros(X, 0, 0), ENDING | {"addend_scales": [1, 1]}),
    "Resize": ([*zeros(X), np.int64([])], RESIZE),
    "PickChannels": (zeros(X, 0, 0, 0), {"block": 8, "picks": [0] * 8}),
}
# An input's position and its shape or elements, or an attribute and its value; then words of the refusal.
BAD = {
    "LayerNorm": [(0, (), "nothing"), (0, (2, 0), "nothing"), (0, (2, 6), "scale"), (2, (1,), "shift")],
    "Depthwise": [
        (0, (1, 8, 4), "4 axes"),
        (0, (1, 4, 4, 4), "whole blocks"),
        (0, (1, 16, 4, 4), "expected filters"),
        (0, (1, 8, 2, 4), "does not fit"),
        (1, (8, 1, 0, 3), "empty"),
        (2, (7,), "expected bias"),
        (3, (1, 8), "expected affine"),
        ("strides", [1, 0], "strides must be"),
        ("dilations", [1], "dilations must be"),
        ("pads", [0, -1, 0, 0], "pads must be"),
        ("pads", [2**30] * 4, "too large"),
        ("auto_pad", "SAME", "unknown"),
    ],
    "Stem": [
        (0, (1, 2, 4, 4), "expected filters"),
        (0, (1, 0, 4, 4), "no channels"),
        (1, (4, 3, 3, 3), "whole"),
        (4, (2, 4), "expected x_affine"),
    ],
    "Pointwise": [
        (0, (1, 16, 4, 4), "do not suit"),
        (1, (1, 9, 8), "do not suit"),
        (1, (1, 8, 4), "expected filters"),
        (4, (1, 8, 4, 1), "expected gate"),
        (5, (1, 8, 1, 1), "expected addend"),
    ],
    "MultiplyAdd": [
        ("addend_scales", [3, 1], "broadcast"),
        (1, (1, 16, 4, 4), "differ"),
        (2, (1, 8, 4, 3), "broadcast"),
        (0, (0,), "4 axes"),
    ],
    "Resize": [
        (1, np.int64([4, 4]), "4 numbers"),
        (1, np.int64([1, 8, -1, 4]), "cannot resize"),
        (1, np.int64([1, 8, 2**62, 4]), "too large"),
        ("mode", "cubic", "unknown"),
    ],
    "PickChannels": [
        ("picks", [8] * 8, "no channel 8"),
        ("picks", [0], "whole"),
        (2, (1, 8, 4, 5), "expected"),
    ],
}


def changed(op, where, value):
    inputs, attributes = GOOD[op]
    if isinstance(where, str):
        return Case(inputs, attributes | {where: value}, [])
    given = np.zeros(value, np.float32) if isinstance(value, tuple) else value
    return Case([*inputs[:where], given, *inputs[where + 1 :]], attributes, [])


@every_kernel
def test_refuses_what_does_not_fit_and_takes_an_empty_batch(op, sanitized):
    empty = changed(op, 0, (0, *GOOD[op][0][0].shape[1:]))
    cases = [empty, *(changed(op, where, value) for where, value, _ in BAD[op])]
    answer, *refusals = on_host(sanitized("address"), op, cases)
    assert answer.error == ""
    assert len(answer.outputs[0]) == 0
    for (*_, words), refusal in zip(BAD[op], refusals, strict=True):
        assert words in refusal.error
