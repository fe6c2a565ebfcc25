"""Hard swish, GELU and layer norm are recognised in any spelling, and their near misses are not."""

import math

import numpy as np
import pytest

from graphferry.ir import ops
from support.rewriting import rewritten

SEEDS = pytest.mark.parametrize("seed", range(16))


def multiplied(s, *factors):
    """Multiply in any order and grouping."""
    factors = [factors[i] for i in s.random.permutation(len(factors))]
    while len(factors) > 1:
        at = s.random.integers(len(factors) - 1)
        a, b = factors[at : at + 2]
        factors[at : at + 2] = [a / (1 / b) if isinstance(b, float) and s.pick(True, False) else a * b]
    return factors[0]


def argument(s):
    """An input, or arithmetic that a pattern must not take for part of itself."""
    x = s.input(3, 5, 5)
    return s.pick(
        lambda: x, lambda: x * 3, lambda: x * 2 + 1, lambda: x * s.input(5), lambda: x - s.input(3, 5, 5)
    )()


def hard_swish(s, offset=3, top=6, divisor=6):
    x = argument(s)
    return s.pick(
        lambda: multiplied(s, x, ops.clip(x + offset, 0, top), 1 / divisor),
        lambda: multiplied(s, x, ops.clip(x / divisor + offset / 6, 0, top / 6)),
        lambda: multiplied(s, x, ops.hard_sigmoid(x, alpha=1 / divisor, beta=offset / top)),
    )()


def gelu(s, half=0.5, one=1, root=math.sqrt(0.5)):  # noqa: B008
    x, slope = argument(s), root * 2 / math.sqrt(math.pi)
    gate = s.pick(
        lambda: one + ops.erf(multiplied(s, x, root)),
        lambda: one - ops.erf(multiplied(s, -x, root)),
        lambda: ops.tanh(slope * (x + 0.044715 * ops.pow(x, 3.0))) + one,
        lambda: ops.tanh(multiplied(s, x, slope) + multiplied(s, x, x, x, 0.044715 * slope)) + one,
    )()
    return s.pick(multiplied(s, x, half, gate), x * (gate * half))


def layer_norm(s, mean_axes=None, power=2, mean_sign=1, uncentred=False):
    x, axes = argument(s), s.pick([-1], [2], [1, 2])
    mean = ops.reduce_mean(x, mean_axes or axes)
    centred = x - mean
    square = s.pick(ops.pow(centred, float(power)), multiplied(s, *[centred] * power))
    variance, residue = ops.reduce_mean(square, axes), ops.reduce_mean(x if uncentred else centred, axes)
    if uncentred or s.pick(True, False):
        difference = variance - residue * residue
        variance = s.pick(ops.max(difference, 0), ops.relu(difference))
    deviation = ops.sqrt(variance + 1e-3)
    gain, bias = s.normal(5), s.normal(*[5] * len(axes))
    inverse = ops.reciprocal(deviation) * gain
    if mean_sign != 1:
        return x * inverse + (bias + mean * inverse)
    return s.pick(
        centred / deviation * gain + s.normal(5),
        centred * ops.reciprocal(deviation),
        x * inverse + (bias - mean * inverse),
        x * inverse + (-mean * inverse + bias),
    )


PATTERNS = {"HardSwish": hard_swish, "Gelu": gelu, "LayerNormalization": layer_norm}
NEAR_MISSES = {
    "HardSwish": [{"offset": 2}, {"top": 5}, {"divisor": 6.001}],
    "Gelu": [{"half": 0.51}, {"one": 2}, {"root": 0.707}, {"root": -math.sqrt(0.5)}],
    "LayerNormalization": [{"mean_axes": [1]}, {"power": 4}, {"mean_sign": -1}, {"uncentred": True}],
}


@SEEDS
@pytest.mark.parametrize("name", PATTERNS)
def test_every_spelling_is_recognised(name, seed):
    left = rewritten(PATTERNS[name], seed)
    assert left[name] == 1
    assert not {"Clip", "Erf", "HardSigmoid", "ReduceMean", "Tanh"} & set(left)


@SEEDS
@pytest.mark.parametrize("name", PATTERNS)
def test_a_near_miss_is_left_alone(name, seed):
    flaw = NEAR_MISSES[name][seed % len(NEAR_MISSES[name])]
    assert rewritten(lambda s: PATTERNS[name](s, **flaw), seed)[name] == 0


@pytest.mark.parametrize("name", ["HardSwish", "Gelu"])
@pytest.mark.parametrize("seed", range(4))
def test_infinities_and_nan_give_what_they_gave(name, seed):
    def build(s):
        y = PATTERNS[name](s)
        s.feeds["x0"][0, 0, :3] = np.inf, -np.inf, np.nan
        return y

    assert rewritten(build, seed)[name] == 1


@pytest.mark.parametrize("flaw", [None, "gain", "axes", "width"])
@pytest.mark.parametrize("batch", [1, 2])
def test_batch_norm_over_rows_is_layer_norm(flaw, batch):
    def build(s):
        x = s.input(batch, 3, 4, unknown=(0, 1))
        rows = ops.reshape(x, [1, -1, 6 if flaw == "width" else 4, 1])
        mean = ops.reduce_mean(rows, [0, 2, 3])
        centred = rows - (ops.reduce_mean(rows) if flaw == "axes" else mean)
        moments = ops.squeeze(mean, [0, 2, 3]), ops.reduce_mean(centred * centred, [0, 2, 3], keepdims=0)
        gain, bias = (ops.expand(n, ops.shape(moments[0])) for n in (2.0 if flaw == "gain" else 1.0, 0.0))
        y = ops.batch_normalization(rows, gain, bias, *moments, epsilon=0.01)
        return ops.reshape(y, ops.shape(x), allowzero=1) * s.normal(4) + s.normal(4)

    left = rewritten(build)
    assert left["BatchNormalization"] == 1 if flaw else left == {"LayerNormalization": 1}


def test_a_constant_that_adds_an_axis_is_not_dropped():
    def build(s):
        x = s.input(2, 3)
        return x * ops.clip(x + 3, 0, 6) / s.weight(np.full((1, 1, 1), 6, "float32"))

    assert rewritten(build)["HardSwish"] == 0


def test_layer_norm_keeps_its_precision_far_from_zero():
    def build(s):
        x = s.input(4, 64, values=s.floats(4, 64) + 1000)
        centred = x - ops.reduce_mean(x, [-1])
        return centred / ops.sqrt(ops.reduce_mean(centred * centred, [-1]) + 1e-5)

    assert rewritten(build, tolerance=2e-4)["LayerNormalization"] == 1
