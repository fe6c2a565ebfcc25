"""Random operators."""

from collections.abc import Sequence

from graphferry.exporter.composites.math import randomness
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.axes import with_batch_size
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import DType

_SHAPE = "ShapeTensor|ShapeTensorList|shape"


def _require_unseeded(seed: int) -> None:
    if seed:
        raise Unsupported(
            f"has seed={seed}, so it gives the same numbers each time, from Paddle's own generator",
            "Save the model with seed=0",
        )


def _uniform(op: Emitter, shape: Value, low: Value, high: Value, dtype: DType, seed: int) -> Value:
    _require_unseeded(seed)
    low, high = op.scalar(low, dtype), op.scalar(high, dtype)
    return randomness.uniform(op, shape, dtype) * (high - low) + low


def _with_diagonal(op: Emitter, x: Value, count: int, step: int, value: float) -> Value:
    """Set `count` elements, with `step` others between them."""
    if count <= 0:
        return x
    positions = op.reshape(op.Range(0, op.Size(x), 1), op.Shape(x))
    return op.Where(op.Equal(op.Mod(positions, step + 1), 0) & (positions < count * (step + 1)), value, x)


@pir.rule("uniform")
@legacy.rule("uniform_random", f"{_SHAPE}, min, max -> Out")
def uniform(
    op: Emitter,
    shape: Ints,
    low: Value,
    high: Value,
    *,
    dtype: Spelling = "float32",
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Value:
    return _with_diagonal(
        op, _uniform(op, shape, low, high, dtype_of(dtype), seed), diag_num, diag_step, diag_val
    )


@pir.rule("uniform_inplace", ignores="diag_num diag_step diag_val", low="min", high="max")
@legacy.rule(
    "uniform_random_inplace", "X -> Out", ignores="diag_num diag_step diag_val", low="min", high="max"
)
def uniform_like(op: Emitter, x: Value, *, low: Value, high: Value, seed: int = 0) -> Value:
    return _uniform(op, op.Shape(x), low, high, x.dtype, seed)


@pir.rule("uniform_random_batch_size_like", low="min", high="max")
@legacy.rule("uniform_random_batch_size_like", "Input -> Out", low="min", high="max")
def uniform_batch_size_like(
    op: Emitter,
    like: Value,
    *,
    shape: Sequence[int],
    low: Value,
    high: Value,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    dtype: Spelling = "float32",
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Value:
    sizes = with_batch_size(op, shape, like, input_dim_idx, output_dim_idx)
    return _with_diagonal(
        op, _uniform(op, sizes, low, high, dtype_of(dtype), seed), diag_num, diag_step, diag_val
    )


@pir.rule("gaussian")
@legacy.rule("gaussian_random", f"{_SHAPE} -> Out")
def gaussian(
    op: Emitter,
    shape: Ints,
    *,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: Spelling = "float32",
) -> Value:
    _require_unseeded(seed)
    if dtype_of(dtype).kind == "c":
        raise Unsupported(f"has dtype={dtype_of(dtype)}", "Draw the two parts, and join those in the model")
    return randomness.normal(op, shape, dtype_of(dtype)) * std + mean


@pir.rule("gaussian_inplace")
@legacy.rule("gaussian_inplace", "x -> out")
def gaussian_like(op: Emitter, x: Value, *, mean: float = 0.0, std: float = 1.0, seed: int = 0) -> Value:
    return gaussian(op, op.Shape(x), mean=mean, std=std, seed=seed, dtype=x.dtype.name)


@pir.rule("truncated_gaussian_random")
@legacy.rule("truncated_gaussian_random", "-> Out")
def truncated_gaussian(
    op: Emitter,
    *,
    shape: Ints,
    mean: float = 0.0,
    std: float = 1.0,
    a: float | None = None,
    b: float | None = None,
    seed: int = 0,
    dtype: Spelling = "float32",
) -> Value:
    _require_unseeded(seed)
    bounds = (-2, 2) if a is None or b is None else ((a - mean) / std, (b - mean) / std)
    drawn = randomness.truncated_normal(op, shape, *(op.constant(bound, "float64") for bound in bounds))
    return op.cast(drawn * std + mean, dtype_of(dtype))


@pir.rule("exponential")
@legacy.rule("exponential", "X -> Out", lam="lambda")
def exponential(op: Emitter, x: Value, *, lam: float = 1.0) -> Value:
    return op.cast(randomness.exponential(op, op.Shape(x)) / lam, x.dtype)


@pir.rule("randint")
@legacy.rule("randint", f"{_SHAPE} -> Out")
def randint(
    op: Emitter, shape: Ints, *, low: int, high: int, seed: int = 0, dtype: Spelling = "int64"
) -> Value:
    _require_unseeded(seed)
    return op.cast(randomness.integers(op, shape, op.constant(low), op.constant(high)), dtype_of(dtype))


@pir.rule("random", low="from", high="to")
def randint_like(op: Emitter, x: Value, *, low: int, high: int) -> Value:
    return randint(op, op.Shape(x), low=low, high=high, dtype=x.dtype.name)


@pir.rule("randperm")
@legacy.rule("randperm", "-> Out")
def permutation(op: Emitter, *, n: int, seed: int = 0, dtype: Spelling = "int64") -> Value:
    _require_unseeded(seed)
    return op.cast(randomness.permutation(op, op.constant(n)), dtype_of(dtype))


@pir.rule("bernoulli")
@legacy.rule("bernoulli", "X -> Out")
def bernoulli(op: Emitter, chance: Value) -> Value:
    return op.cast(randomness.uniform(op, op.Shape(chance)) < op.cast(chance, "float64"), chance.dtype)


@pir.rule("binomial")
def binomial(op: Emitter, count: Value, chance: Value) -> Value:
    return op.cast(randomness.binomial(op, count, chance), "int64")


@pir.rule("poisson")
@legacy.rule("poisson", "X -> Out")
def poisson(op: Emitter, rate: Value) -> Value:
    return op.cast(randomness.poisson(op, rate), rate.dtype)


@pir.rule("standard_gamma")
def standard_gamma(op: Emitter, alpha: Value) -> Value:
    return randomness.gamma(op, alpha)


@pir.rule("dirichlet")
@legacy.rule("dirichlet", "Alpha -> Out")
def dirichlet(op: Emitter, alpha: Value) -> Value:
    drawn = randomness.gamma(op, op.cast(alpha, "float64"))
    return op.cast(drawn / op.ReduceSum(drawn, [-1]), alpha.dtype)


@pir.rule("multinomial")
@legacy.rule("multinomial", "X, num_samples -> Out")
def multinomial(op: Emitter, weights: Value, count: Ints, *, replacement: bool = False) -> Value:
    if replacement:
        return randomness.categorical(op, weights, count)
    race = op.cast(weights, "float64") / randomness.exponential(op, op.Shape(weights))
    return op.several("TopK", 2, race, count)[1]


@pir.rule("gumbel_softmax")
@legacy.rule("gumbel_softmax", "X -> Out")
def gumbel_softmax(
    op: Emitter, x: Value, *, temperature: float = 1.0, hard: bool = False, axis: int = -1
) -> Value:
    if x.rank == 0:
        return op.constant(1, x.dtype)
    noisy = (x + op.cast(randomness.gumbel(op, op.Shape(x)), x.dtype)) / temperature
    return op.Hardmax(noisy, axis=axis) if hard else op.Softmax(noisy, axis=axis)


@legacy.rule("sampling_id", "X -> Out", low="min", high="max")
def sampling_id(op: Emitter, chances: Value, *, low: float = 0.0, high: float = 1.0, seed: int = 0) -> Value:
    """The chances are not normalized: a draw beyond their sum picks the last class."""
    drawn = _uniform(
        op, op.ints(op.size(chances, 0), 1), op.constant(low), op.constant(high), chances.dtype, seed
    )
    passed = op.ReduceSum(op.cast(op.CumSum(chances, 1) <= drawn, chances.dtype), [1], keepdims=0)
    return op.Min(passed, op.cast(op.size(chances, 1) - 1, chances.dtype))


@pir.rule("top_p_sampling")
@legacy.rule("top_p_sampling", "x, ps, threshold, topp_seed -> out, ids, topk_scores, topk_ids")
def top_p_sampling(
    op: Emitter,
    chances: Value,
    top_p: Value,
    threshold: Value | None = None,
    row_seeds: Value | None = None,
    *,
    seed: int = -1,
    random_seed: int = -1,  # its name before Paddle 3
    k: int = 0,
    mode: str = "truncated",
) -> tuple[Value, ...]:
    """Draw one of each row's likeliest classes, whose chances add up to `top_p`. Also return the best `k`."""
    if row_seeds is not None or (seed, random_seed) != (-1, -1):
        raise Unsupported(
            "is given a seed, so its draws are those of Paddle's own generator",
            "Save the model with seed=-1 and no topp_seed, or feed its result:  --inputs NAME",
        )
    ranked, classes = op.several("TopK", 2, chances, op.Shape(chances, start=1))
    wide, mass = op.cast(ranked, "float64"), op.Reshape(op.cast(top_p, "float64"), [-1, 1])
    # How much of the mass lies before each class. The one that crosses `top_p` is still a candidate.
    before = op.CumSum(wide, 1, exclusive=1)
    least = 0.0 if threshold is None else op.Reshape(op.cast(threshold, "float64"), [-1, 1])
    if mode == "truncated":  # A draw that lands on too unlikely a class takes the last that is not.
        target = randomness.uniform(op, op.ints(op.size(chances, 0), 1)) * mass
        reached = op.ReduceSum(op.cast((before < target) & (wide >= least), "int64"), [1])
        place = op.Max(reached - 1, 0)
    else:
        weights = op.Where((before < mass) & (wide >= least), wide, 0)
        place = op.ArgMax(weights / randomness.exponential(op, op.Shape(chances)), axis=1)
    drawn = (op.GatherElements(values, place, axis=1) for values in (ranked, classes))
    return *drawn, *(op.Slice(values, [0], [k], [1]) for values in (ranked, classes))
