"""Random operators. Their seeds only start a stream that moves on with each call, so they are ignored."""

from graphferry.exporter.composites.math import randomness
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType

_SEEDS = "seed seed2"


@tf.rule("RandomUniform", ignores=_SEEDS)
def uniform(op: Emitter, shape: Ints, *, dtype: DType) -> Value:
    return randomness.uniform(op, shape, dtype)


@tf.rule("RandomUniformInt", ignores=_SEEDS)
def integers(op: Emitter, shape: Ints, low: Value, high: Value) -> Value:
    return randomness.integers(op, shape, low, high)


@tf.rule("RandomStandardNormal", ignores=_SEEDS)
def normal(op: Emitter, shape: Ints, *, dtype: DType) -> Value:
    return randomness.normal(op, shape, dtype)


@tf.rule("TruncatedNormal", ignores=_SEEDS)
def truncated_normal(op: Emitter, shape: Ints, *, dtype: DType) -> Value:
    return op.cast(
        randomness.truncated_normal(op, shape, *(op.constant(n, "float64") for n in (-2, 2))), dtype
    )


@tf.rule("ParameterizedTruncatedNormal", ignores=_SEEDS)
def bounded_normal(op: Emitter, shape: Ints, mean: Value, deviation: Value, low: Value, high: Value) -> Value:
    """Each parameter is one number, or one for each position on the first axis."""
    dtype, column = mean.dtype, op.ints(-1, op.Expand(1, op.Shape(shape) - 1))
    mean, deviation, low, high = (
        op.Reshape(op.cast(x, "float64"), column) for x in (mean, deviation, low, high)
    )
    drawn = randomness.truncated_normal(op, shape, (low - mean) / deviation, (high - mean) / deviation)
    return op.cast(drawn * deviation + mean, dtype)


@tf.rule("RandomGamma", ignores=_SEEDS)
def gamma(op: Emitter, shape: Ints, alpha: Value) -> Value:
    return randomness.gamma(op, op.Expand(alpha, op.ints(shape, op.Shape(alpha))))


@tf.rule("RandomPoissonV2", ignores=_SEEDS)
def poisson(op: Emitter, shape: Ints, rate: Value, *, dtype: DType) -> Value:
    return op.cast(randomness.poisson(op, op.Expand(rate, op.ints(shape, op.Shape(rate)))), dtype)


@tf.rule("RandomShuffle", ignores=_SEEDS)
def shuffle(op: Emitter, x: Value) -> Value:
    return x if x.type.shape == () else op.Gather(x, randomness.permutation(op, op.size(x, 0)))


@tf.rule("Multinomial", ignores=_SEEDS)
def multinomial(op: Emitter, logits: Value, count: Ints, *, output_dtype: DType) -> Value:
    return op.cast(randomness.categorical(op, op.Softmax(op.cast(logits, "float64")), count), output_dtype)
