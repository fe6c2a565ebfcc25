"""The tuned steps of an LSTM and a GRU, against NumPy's in float64."""

import numpy as np
import pytest

from graphferry.custom_ops import tuned
from support.native_host import CPU
from support.native_tuned import ACTIVATIONS, DRAWS, UNUSED, every_block, needs_kernels, run_in_onnxruntime

pytestmark = needs_kernels

sigmoid = ACTIVATIONS["Sigmoid"]


class Layer:
    def __init__(self, random, block, gates, steps, rows, units):
        def normal(*shape):
            return random.standard_normal(shape, np.float32)

        flags = "is_reversed", "has_lengths", "has_first_h", "has_first_c"
        self.attributes = {"block": block, "gates": gates, "units": units}
        self.attributes |= {name: int(random.integers(2)) for name in flags}
        self.sums, self.bias = normal(steps, rows, gates, units), normal(units)
        self.weights = normal(units, gates, units) / np.float32(units**0.5)
        self.lengths = random.integers(0, steps + 1, rows, np.int32)
        self.firsts = [normal(1, rows, units) if self.attributes[name] else UNUSED for name in flags[2:]]

    def _in_blocks(self, x):
        """Turn [..., gates, units] into [..., blocks, gates, block]."""
        block = self.attributes["block"]
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % block)])
        return x.reshape(*x.shape[:-1], x.shape[-1] // block, block).swapaxes(-2, -3)

    def inputs(self):
        sums = self._in_blocks(self.sums)
        return [
            sums.reshape(*sums.shape[:2], np.prod(sums.shape[2:])),
            self._in_blocks(self.weights).swapaxes(0, 1).copy(),
            self._in_blocks(self.bias[None]).ravel(),
            self.lengths,
            *self.firsts,
        ]

    def _step(self, sums, h, c):
        of_h = np.tensordot(h, self.weights, 1)
        gates = sigmoid(sums + of_h)
        if len(gates) == 3:
            return gates[0] * h + (1 - gates[0]) * np.tanh(sums[2] + gates[1] * (of_h[2] + self.bias)), c
        c = gates[2] * c + gates[0] * np.tanh(sums[3] + of_h[3])
        return gates[1] * np.tanh(c), c

    def check(self, results, rtol=1e-5, atol=1e-5):
        steps, rows, _, units = self.sums.shape
        y, lasts = np.zeros((steps, 1, rows, units)), np.zeros((2, 1, rows, units))
        for row in range(rows):
            h, c = (np.float64(first[0, row]) if first.size else np.zeros(units) for first in self.firsts)
            times = range(self.lengths[row] if self.attributes["has_lengths"] else steps)
            for t in reversed(times) if self.attributes["is_reversed"] else times:
                lasts[:, 0, row] = h, c = self._step(self.sums[t, row], h, c)
                y[t, 0, row] = h
        for actual, expected in zip(results, [y, *lasts], strict=True):
            np.testing.assert_allclose(np.float64(actual), expected, rtol, atol, strict=True)


def drawn(seed, block, most_units):
    random = np.random.default_rng([seed, block])
    return Layer(random, block, 3 + seed % 2, *random.integers([0, 0, 1], [6, 9, most_units]).tolist())


def check_under(host, cases):
    replies = host.run("Recurrent", CPU, [(case.inputs(), case.attributes) for case in cases])
    for case, reply in zip(cases, replies, strict=True):
        assert reply.error == ""
        case.check(reply.outputs)


@every_block
def test_equals_numpy_under_the_address_sanitizer(block, sanitized):
    random = np.random.default_rng(0)
    sizes = [(0, 2, 3), (2, 0, 3), (2, 11, 190)]  # The last has bands of more rows.
    cases = [drawn(seed, block, 40) for seed in range(2 * DRAWS)]
    check_under(sanitized("address"), cases + [Layer(random, block, 4, *each) for each in sizes])


def test_threads_do_not_race(sanitized):
    check_under(sanitized("thread"), [Layer(np.random.default_rng(0), 8, 4, 5, 10, 60)])


@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_onnxruntime_gives_one_answer_on_any_number_of_threads(block):
    for case in (drawn(seed, block, 200) for seed in range(DRAWS)):
        alone, together = (
            run_in_onnxruntime("Recurrent", case.inputs(), case.attributes, 3, n) for n in (1, 3)
        )
        case.check(alone)
        np.testing.assert_array_equal(alone[0], together[0])


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_the_tangent_is_accurate_at_every_size(block):
    sizes = np.concatenate([np.linspace(0, 12, 500), np.geomspace(1e-30, 3e38, 200), [np.inf, np.nan]])
    case = Layer(np.random.default_rng(0), block, 3, 1, 2 * len(sizes), 1)
    case.attributes |= {"has_lengths": 0, "has_first_h": 0, "has_first_c": 0}
    case.firsts, case.bias[:] = [UNUSED, UNUSED], 0
    case.sums[0, :, 0], case.sums[0, :, 2, 0] = -200, [*sizes, *-sizes]  # The update gate keeps nothing.
    case.check(run_in_onnxruntime("Recurrent", case.inputs(), case.attributes, 3), rtol=2e-6, atol=0)


@pytest.mark.parametrize(
    ("position", "given", "attributes", "message"),
    [
        (0, np.zeros((2, 32), np.float32), {}, "sums must have three axes"),
        (0, np.zeros((2, 3, 24), np.float32), {}, "expected sums [2, 3, 32]; got [2, 3, 24]"),
        (1, UNUSED, {}, "expected weights [1, 5, 4, 8]"),
        (2, UNUSED, {}, "expected bias [8]"),
        (3, np.int32([1, 1]), {"has_lengths": 1}, "one number for each row"),
        (3, np.int32([1, 3, 1]), {"has_lengths": 1}, "from 0 to the number of steps"),
        (3, np.int32([1, -1, 1]), {"has_lengths": 1}, "from 0 to the number of steps"),
        (4, UNUSED, {"has_first_h": 1}, "expected first_h [1, 3, 5]"),
        (5, UNUSED, {"has_first_c": 1}, "expected first_c [1, 3, 5]"),
        (5, UNUSED, {"gates": 2}, "gates must be 3 or 4"),
    ],
)
def test_refuses_what_does_not_fit(position, given, attributes, message, sanitized):
    case = Layer(np.random.default_rng(0), 8, 4, 2, 3, 5)
    inputs = case.inputs()
    inputs[position] = given
    (reply,) = sanitized("address").run("Recurrent", CPU, [(inputs, case.attributes | attributes)])
    assert message in reply.error
