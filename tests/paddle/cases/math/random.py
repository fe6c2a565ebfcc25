"""Draws differ, so these compare moments, with a tolerance of at least six standard errors."""

import paddle

from support.draws import legacy_only

N = 10_000


def _moments(d, *samples):
    d.tolerance = 0.1
    samples = [x.astype("float64").reshape([-1]) for x in samples]
    return [paddle.stack([x.mean(), (x - x.mean()).abs().mean()]) for x in samples]


def _many(d, low, high):
    return d.floats(1, low=low, high=high).tile([N])


def continuous(d):
    dtype, x = d.each("float32", "float64"), _many(d, 0, 1)
    rate, (low, high) = d.float(1, 3), (d.float(-2, 0), d.float(0.5, 2))
    if d.pir:
        ops = paddle._C_ops
        others = [
            ops.exponential_(x * 2, rate),
            ops.uniform_inplace(x, low, high, 0, 0, 0, 1.0),
            ops.gaussian_inplace(x, low, 0.5, 0),
            ops.uniform_random_batch_size_like(x, [2, 1], 0, 1, low, high, 0, N // 2, 1, 3.0, paddle.float32),
            ops.truncated_gaussian_random([N], 0.5, 2.0, 0, low, high, paddle.float32, paddle.CPUPlace()),
        ]
    else:
        out, bounds = {"Out": "float32"}, {"min": low, "max": high}
        diagonal = {"diag_num": N // 2, "diag_step": 1, "diag_val": 3.0}
        others = [
            *d.legacy_op("exponential", {"X": x}, out, **{"lambda": rate}),
            *d.legacy_op("uniform_random_inplace", {"X": x}, out, **bounds),
            *d.legacy_op("gaussian_inplace", {"x": x}, {"out": "float32"}, mean=low, std=0.5),
            *d.legacy_op(
                "uniform_random_batch_size_like", {"Input": x}, out, shape=[1, 2], **bounds, **diagonal
            ),
            *d.legacy_op("truncated_gaussian_random", {}, out, shape=[N], mean=low, std=high),
        ]
    return _moments(
        d, paddle.uniform(paddle.shape(x), dtype, low, high), paddle.normal(low, 0.7, [N]), *others
    )


def discrete(d):
    chance, rate = _many(d, 0, 1), _many(d, 0, d.each(2, 90))
    samples = [
        paddle.randint(4, 9, [N], d.each("int32", "int64")),
        paddle.bernoulli(chance),
        paddle.poisson(rate),
    ]
    if d.pir:
        samples += [paddle.binomial(rate.floor(), chance), paddle._C_ops.random(chance, 1, 4)]
    return [*_moments(d, *samples), paddle.randperm(7).sort()]


def gamma(d):
    alpha = d.floats(1, 3, low=0.2, high=5).tile([N, 1])
    samples = [paddle.distribution.Dirichlet(alpha).sample()[:, 0]] + (
        [paddle.standard_gamma(alpha)] if d.pir else []
    )
    return _moments(d, *samples)


def choices(d):
    weights = d.floats(1, 4, low=0.1).tile([N, 1])
    noisy = [paddle.nn.functional.gumbel_softmax(weights, 2.0, hard)[:, 1] * 3 for hard in (False, True)]
    return _moments(
        d, *(paddle.multinomial(weights, 2, replacement)[:, 1] for replacement in (False, True)), *noisy
    )


def seeded(d):
    d.may_refuse = "has seed=7"
    return paddle.uniform([2], seed=7) + d.floats(2)


@legacy_only
def sampling_id(d):
    chances = d.floats(1, 3, low=0.1, high=0.5).tile([N, 1])
    return _moments(d, *d.legacy_op("sampling_id", {"X": chances}, {"Out": "float32"}, min=0.1, max=0.9))


continuous.draws = gamma.draws = choices.draws = seeded.draws = sampling_id.draws = 1
