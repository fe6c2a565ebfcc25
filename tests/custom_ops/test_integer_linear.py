"""The tuned product of `--precision int8`, against the same rounding in NumPy."""

import numpy as np
import pytest

from graphferry.runtime.tuning.matchers.integer_linear import as_panels
from support.native_host import CPU
from support.native_tuned import DRAWS, activated, drawn_activation, needs_kernels, run_in_onnxruntime

pytestmark = needs_kernels


class Product:
    def __init__(self, seed, shape, columns):
        random = np.random.default_rng(seed)
        self.x = random.standard_normal(shape, np.float32)
        self.matrix = random.integers(-64, 65, (shape[-1], columns), np.int8)
        self.steps = np.float32(random.uniform(0.5, 1, columns) / 5000 / shape[-1] ** 0.5)
        self.bias = random.standard_normal(columns, np.float32)
        self.zero = int(random.choice([1, 32, 128, 254]))
        self.attributes = {"block": 8, "columns": columns, "zero": self.zero} | drawn_activation(random)

    def inputs(self):
        offsets = -self.zero * self.matrix.sum(axis=0, dtype=np.int32)
        rows = (np.pad(row, (0, -len(row) % 16)) for row in (offsets, self.steps, self.bias))
        return [self.x, as_panels(self.matrix), *rows]

    def check(self, y):
        above = 255 - self.zero
        peaks = np.maximum(self.x.max(-1), self.x.min(-1) * np.float32(-above / self.zero))[..., None]
        peaks = np.maximum(peaks, np.finfo("float32").tiny)
        levels = np.rint(self.x * (1 / peaks) / np.float32(1 / above)).astype("int64")
        expected = activated(levels @ self.matrix * self.steps * peaks + self.bias, self.attributes)
        np.testing.assert_allclose(
            np.float64(y), expected, 1e-5, 1e-5, err_msg=str(self.attributes), strict=True
        )


def drawn(seed, largest):
    random = np.random.default_rng(seed)
    leading = [*random.integers(1, 4, random.integers(0, 2)), random.integers(1, largest)][: seed % 7]
    depth, columns = random.integers(1, [5 * largest, 100]).tolist()
    return Product(seed, (*leading, depth), columns)


def check_under(host, cases):
    replies = host.run("IntegerLinear", CPU, [(case.inputs(), case.attributes) for case in cases])
    for case, reply in zip(cases, replies, strict=True):
        assert reply.error == ""
        case.check(*reply.outputs)


def test_equals_numpy_under_the_address_sanitizer(sanitized):
    extreme = Product(0, (2, 40), 2)
    extreme.x[:], extreme.matrix[:] = [[1], [0]], [64, -64]
    cases = [drawn(seed, 20) for seed in range(2 * DRAWS)]
    check_under(sanitized("address"), [*cases, extreme, Product(1, (261, 5), 17), Product(2, (2, 0, 4), 9)])


def test_threads_do_not_race(sanitized):
    check_under(sanitized("thread"), [Product(0, (140, 240), 80)])


def test_onnxruntime_gives_one_answer_on_any_number_of_threads():
    for case in (drawn(seed, 200) for seed in range(DRAWS)):
        alone, together = (
            run_in_onnxruntime("IntegerLinear", case.inputs(), case.attributes, 1, n) for n in (1, 3)
        )
        case.check(*alone)
        np.testing.assert_array_equal(alone, together)


def test_a_row_that_is_not_finite_gives_nan_and_spoils_no_other():
    case = Product(0, (5, 43), 20)
    case.x[0, 0], case.x[1, 12], case.x[2, 42], case.x[3, 20] = np.nan, np.nan, np.inf, -np.inf
    (y,) = run_in_onnxruntime("IntegerLinear", case.inputs(), case.attributes)
    assert np.isnan(y[:4]).all()
    case.x = case.x[4:]
    case.check(y[4:])


@pytest.mark.parametrize(
    ("position", "shape", "attributes", "message"),
    [
        (0, (), {}, "x must have a last axis"),
        (0, (3, 5), {}, "expected weights [1, 2, 16, 4]"),
        (2, (9,), {}, "expected offsets [16]"),
        (3, (9,), {}, "expected steps [16]; got [9]"),
        (4, (9,), {}, "expected bias [16]; got [9]"),
        (0, (3, 4), {"columns": 17}, "expected weights [2, 1, 16, 4]"),
        (0, (3, 4), {"zero": 0}, "zero must be from 1 to 254"),
        (0, (3, 4), {"block": 16}, "block must be 8"),
    ],
)
def test_refuses_what_does_not_fit(position, shape, attributes, message, sanitized):
    case = Product(0, (3, 4), 9)
    inputs = case.inputs()
    inputs[position] = np.zeros(shape, inputs[position].dtype)
    (reply,) = sanitized("address").run("IntegerLinear", CPU, [(inputs, case.attributes | attributes)])
    assert message in reply.error
