"""The tuned 3x3 convolution, against its definition in float64."""

import numpy as np
import pytest

from graphferry.custom_ops import tuned
from graphferry.runtime.tuning.panels import as_panels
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
    unblocked,
)

pytestmark = needs_kernels


class Convolution:
    def __init__(
        self,
        random,
        block,
        shape,
        out_channels,
        pads=(1, 1, 1, 1),
        has_sum=False,
        activation=None,
        doubles=False,
    ):
        images, channels, height, width = shape
        self.block, self.pads = block, pads
        self.x = random.standard_normal(shape, np.float32)
        self.filters = np.float32(random.normal(0, 1 / 3 / channels**0.5, (out_channels, channels, 3, 3)))
        self.bias = random.standard_normal(out_channels, np.float32)
        self.out_shape = (images, out_channels, height + pads[0] + pads[2] - 2, width + pads[1] + pads[3] - 2)
        self.doubles = doubles
        self.sum = random.standard_normal(self.out_shape, np.float32) if has_sum else None
        self.attributes = {
            "block": block,
            "pads": list(pads),
            "has_sum": int(has_sum),
            "doubles": int(doubles),
        }
        self.attributes |= {"square_taps": [0o777] * 4}
        self.attributes |= activation or {"activation": "Identity"}

    def inputs(self):
        out_channels, channels = self.filters.shape[:2]
        panels = as_panels(self.filters.reshape(out_channels, -1).T, self.block)
        x = np.pad(self.x, [(0, 0), (0, -channels % self.block), (0, 0), (0, 0)], constant_values=np.nan)
        return [
            blocked(x, self.block),
            panels.reshape(channels, 3, 3, -1),
            np.pad(self.bias, (0, -out_channels % self.block)),
            UNUSED if self.sum is None else blocked(self.spread(self.sum), self.block),
        ]

    def expected(self):
        top, left, bottom, right = self.pads
        padded = np.pad(np.float64(self.x), [(0, 0), (0, 0), (top, bottom), (left, right)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        with np.errstate(invalid="ignore"):
            y = np.einsum("nchwij,kcij->nkhw", windows, np.float64(self.filters), optimize=True)
        y += self.bias[:, None, None] + (0 if self.sum is None else self.sum)
        return self.spread(activated(y, self.attributes))

    def spread(self, y):
        if not self.doubles:
            return y
        images, channels, height, width = y.shape
        squares = y.reshape(images, -1, 2, 2, self.block, height, width).transpose(0, 1, 4, 5, 2, 6, 3)
        return squares.reshape(images, channels // 4, 2 * height, 2 * width)

    def check(self, y):
        expected = self.expected()
        result = unblocked(y, self.block)[:, : expected.shape[1]]
        np.testing.assert_allclose(result, expected, 2e-5, 2e-5, err_msg=str(self.attributes))


def drawn(seed, block, largest):
    random = np.random.default_rng([seed, block])
    pads = random.integers(0, 4, 4).tolist() if seed % 2 else [1, 1, 1, 1]
    least = [max(1, 3 - pads[axis] - pads[axis + 2]) for axis in (0, 1)]
    height, width = (int(random.integers(size, random.choice([5, largest, largest]))) for size in least)
    images, channels, out_channels = random.integers(1, [4, 3 * block, 5 * block]).tolist()
    shape = (images, channels, height, width)
    if doubles := seed % 5 == 0:
        out_channels = int(random.choice([4, 8])) * block
    return Convolution(
        random, block, shape, out_channels, pads, seed % 3 == 0, drawn_activation(random), doubles
    )


def under_asan(sanitized, cases):
    return sanitized("address").run("Winograd", CPU, [(case.inputs(), case.attributes) for case in cases])


@every_block
def test_equals_the_definition_under_the_address_sanitizer(block, sanitized):
    random = np.random.default_rng(0)
    cases = [
        *(drawn(seed, block, 14) for seed in range(DRAWS)),
        Convolution(random, block, (1, block + 2, 22, 21), 4 * block, has_sum=True),  # tasks of tiles
        Convolution(random, block, (1, 70, 9, 10), 4 * block),  # panels, each in two parts
        Convolution(random, block, (0, block, 9, 9), block),
        Convolution(random, block, (1, block, 0, 5), block, pads=(9, 9, 9, 9)),
    ]
    cases.append(Convolution(random, block, (2, block, 11, 12), 2 * block, has_sum=True))
    cases[-1].x[1, 0, 5, 5] = np.nan
    for case, reply in zip(cases, under_asan(sanitized, cases), strict=True):
        assert reply.error == ""
        case.check(*reply.outputs)


def test_threads_do_not_race(sanitized):
    random = np.random.default_rng(0)
    cases = [Convolution(random, 8, (1, 32, 24, 24), 64), Convolution(random, 8, (1, 128, 16, 16), 32)]
    replies = sanitized("thread").run("Winograd", CPU, [(case.inputs(), case.attributes) for case in cases])
    for case, reply in zip(cases, replies, strict=True):
        case.check(*reply.outputs)


@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_onnxruntime_gives_one_answer_on_any_number_of_threads(block):
    many_panels = Convolution(np.random.default_rng(0), block, (2, 170, 22, 22), 176)  # in two runs of tiles
    for case in [many_panels, *(drawn(seed, block, 40) for seed in range(DRAWS))]:
        alone, together = (
            run_in_onnxruntime("Winograd", case.inputs(), case.attributes, 1, n) for n in (1, 3)
        )
        case.check(*alone)
        np.testing.assert_array_equal(alone, together)


@pytest.mark.parametrize("block", tuned.usable_blocks())
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, 3e38, 1e20, -1e9])
@pytest.mark.parametrize("size", [12, 24])
def test_an_extreme_value_reaches_only_the_outputs_that_read_it(block, value, size):
    case = Convolution(
        np.random.default_rng(0), block, (2, 20, size, size), 20, activation={"activation": "Relu"}
    )
    case.x[1, 3, 5, 6] = value
    case.check(*run_in_onnxruntime("Winograd", case.inputs(), case.attributes))


@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_inputs_that_are_all_large_still_go_by_tiles(block):
    """A power of two changes no digit of either method's results, but the two round differently."""
    case = Convolution(np.random.default_rng(0), block, (1, 16, 16, 15), 30)
    case.bias[:] = 0
    (small,) = run_in_onnxruntime("Winograd", case.inputs(), case.attributes)
    case.x *= 2**40
    (large,) = run_in_onnxruntime("Winograd", case.inputs(), case.attributes)
    np.testing.assert_array_equal(large, small * 2**40)


@pytest.mark.parametrize("block", tuned.usable_blocks())
@pytest.mark.parametrize("size", [3, 9, 23])
def test_an_image_does_not_depend_on_the_others(block, size):
    case = Convolution(np.random.default_rng(0), block, (5, 80, size, size), 32, has_sum=True)
    case.x[2, 0, 0, 0] = np.nan
    x, filters, bias, addend = case.inputs()
    (together,) = run_in_onnxruntime("Winograd", case.inputs(), case.attributes)
    case.check(together)
    (alone,) = run_in_onnxruntime("Winograd", [x[3:4], filters, bias, addend[3:4]], case.attributes)
    np.testing.assert_array_equal(alone, together[3:4])


@pytest.mark.parametrize(
    ("position", "shape", "attributes", "message"),
    [
        (0, (8, 6, 6), {}, "must have four axes"),
        (0, (1, 9, 6, 6), {}, "must fill whole blocks"),
        (0, (1, 16, 6, 6), {}, "must end in the last block of x"),
        (0, (1, 8, 0, 6), {}, "at least 3 by 3"),
        (1, (8, 1, 9, 8), {}, "expected filters [8, 3, 3, 8]; got [8, 1, 9, 8]"),
        (2, (16,), {}, "expected bias [8]; got [16]"),
        (3, (1, 8, 1, 1), {"has_sum": 1}, "expected sum [1, 8, 6, 6]; got [1, 8, 1, 1]"),
        (3, (0,), {"pads": [1, 1, -1, 1]}, "pads must be four sizes"),
        (3, (0,), {"pads": [2**30] * 4}, "is too large"),
        (3, (0,), {"doubles": 1}, "must fill whole blocks"),
        (3, (0,), {"doubles": 1, "square_taps": [1]}, "square_taps must be four numbers"),
        (3, (0,), {"block": 4}, "no kernel for blocks of 4"),
        (3, (0,), {"activation": "Tanh"}, "activation Tanh is unknown"),
        (3, (0,), {"activation": "Clip", "activation_params": [0.5]}, "Clip needs 2 in activation_params"),
    ],
)
def test_refuses_what_does_not_fit(position, shape, attributes, message, sanitized):
    case = Convolution(np.random.default_rng(0), 8, (1, 8, 6, 6), 8)
    inputs = case.inputs()
    inputs[position] = np.zeros(shape, np.float32)
    (reply,) = sanitized("address").run("Winograd", CPU, [(inputs, case.attributes | attributes)])
    assert message in reply.error
