"""The tuned product with a constant matrix, against NumPy's in float64."""

import numpy as np
import pytest

from graphferry.custom_ops import tuned
from graphferry.runtime.tuning.panels import as_panels
from support.native_host import CPU
from support.native_tuned import (
    ACTIVATIONS,
    DRAWS,
    UNUSED,
    activated,
    activation_attributes,
    drawn_activation,
    every_block,
    needs_kernels,
    run_in_onnxruntime,
)

pytestmark = needs_kernels


class Product:
    def __init__(self, random, block, shape, columns, sum_shape=None, activation=None):
        self.block = block
        self.x = random.standard_normal(shape, np.float32)
        self.weights = np.float32(random.normal(0, shape[-1] ** -0.5, (shape[-1], columns)))
        self.bias = random.standard_normal(columns, np.float32)
        self.sum = None if sum_shape is None else np.asarray(random.standard_normal(sum_shape), np.float32)
        self.attributes = {"block": block, "columns": columns, "has_sum": int(sum_shape is not None)}
        self.attributes |= activation or {"activation": "Identity"}

    def inputs(self):
        bias = np.pad(self.bias, (0, -len(self.bias) % self.block))
        return [self.x, as_panels(self.weights, self.block), bias, UNUSED if self.sum is None else self.sum]

    def check(self, y, tolerance=1e-5):
        with np.errstate(invalid="ignore"):
            expected = activated(np.float64(self.x) @ self.weights + self.bias, self.attributes)
        expected = expected + (0 if self.sum is None else self.sum)
        np.testing.assert_allclose(
            np.float64(y), expected, tolerance, tolerance, err_msg=str(self.attributes), strict=True
        )


def drawn(seed, block, largest):
    random = np.random.default_rng([seed, block])
    leading = [*random.integers(1, 4, random.integers(0, 2)), random.integers(1, largest)][: seed % 7]
    depth, columns = random.integers(1, [3 * largest, 7 * block]).tolist()
    broadcast = [random.choice([1, size]) if size > 1 else 2 for size in (1, *leading, columns)]
    sum_shape = [None, (*leading, columns), broadcast[random.integers(0, len(broadcast) + 1) :]][seed % 3]
    return Product(random, block, (*leading, depth), columns, sum_shape, drawn_activation(random))


def check_under(host, cases):
    replies = host.run("Linear", CPU, [(case.inputs(), case.attributes) for case in cases])
    for case, reply in zip(cases, replies, strict=True):
        assert reply.error == ""
        case.check(*reply.outputs)


@every_block
def test_equals_numpy_under_the_address_sanitizer(block, sanitized):
    random = np.random.default_rng(0)
    cases = [
        *(drawn(seed, block, 20) for seed in range(2 * DRAWS)),
        Product(random, block, (261, 5), 4 * block + 1, (261, 4 * block + 1)),  # three bands
        Product(random, block, (11, 1001), 20),  # two parts of the depth
        Product(random, block, (3, 4), 1, (2, 3, 5)),
        Product(random, block, (2, 0, 4), 9, (2, 0, 9)),
        Product(random, block, (1, 4), 9, (0, 1)),
    ]
    check_under(sanitized("address"), cases)


def test_threads_do_not_race(sanitized):
    check_under(sanitized("thread"), [Product(np.random.default_rng(0), 8, (140, 240), 48, (140, 48))])


@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_onnxruntime_gives_one_answer_on_any_number_of_threads(block):
    for case in (drawn(seed, block, 400) for seed in range(DRAWS)):
        alone, together = (run_in_onnxruntime("Linear", case.inputs(), case.attributes, 1, n) for n in (1, 3))
        case.check(*alone)
        np.testing.assert_array_equal(alone, together)


@pytest.mark.parametrize("block", tuned.usable_blocks())
def test_a_row_does_not_depend_on_the_others(block):
    case = Product(np.random.default_rng(0), block, (7, 300), 50)
    case.x[2, 5], case.x[6, 0] = np.nan, np.inf
    (together,) = run_in_onnxruntime("Linear", case.inputs(), case.attributes)
    case.check(together)
    (alone,) = run_in_onnxruntime("Linear", [case.x[3], *case.inputs()[1:]], case.attributes)
    np.testing.assert_array_equal(alone, together[3])


@pytest.mark.parametrize("block", tuned.usable_blocks())
@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activations_are_accurate_everywhere(block, kind):
    case = Product(np.random.default_rng(0), block, (1, 1), 1, activation=activation_attributes(kind))
    case.weights[:], case.bias[:] = 1, 0
    sizes = np.concatenate([np.linspace(0, 12, 4000), np.geomspace(1e-30, 3e38, 1000), [np.nan]])
    case.x = np.float32([*sizes, *-sizes, np.inf])[:, None]
    case.check(*run_in_onnxruntime("Linear", case.inputs(), case.attributes), tolerance=5e-7)


@pytest.mark.parametrize(
    ("position", "shape", "attributes", "message"),
    [
        (0, (), {}, "x must have a last axis"),
        (0, (3, 5), {}, "expected weights [5, 16]; got [4, 16]"),
        (2, (9,), {}, "expected bias [16]; got [9]"),
        (3, (2, 9), {"has_sum": 1}, "sum [2, 9] does not broadcast with the product [3, 9]"),
        (3, (0,), {"columns": 17}, "expected weights [4, 24]"),
        (3, (0,), {"columns": 0}, "columns must be positive"),
    ],
)
def test_refuses_what_does_not_fit(position, shape, attributes, message, sanitized):
    case = Product(np.random.default_rng(0), 8, (3, 4), 9)
    inputs = case.inputs()
    inputs[position] = np.zeros(shape, np.float32)
    (reply,) = sanitized("address").run("Linear", CPU, [(inputs, case.attributes | attributes)])
    assert message in reply.error
