"""Random operators. Their seeds only start a stream that moves on with each call, so they are ignored."""

import math

from graphferry.exporter.composites.math import philox
from graphferry.exporter.composites.tensor import indexing, movement
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite.borrowing import tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import as_dtype

_SEEDS = "seed seed2"
_THREEFRY_PARITY = 0x1BD11BDA
_THREEFRY_ROTATIONS = ((17, 29, 16, 24), (13, 15, 26, 6))


@tflite.rule("RANDOM_UNIFORM", ignores=_SEEDS)
def uniform(op: Emitter, shape: Value, *, output_dtypes: list[str]) -> Value:
    return tf_op(op, "RandomUniform", shape, dtype=output_dtypes[0])


@tflite.rule("RANDOM_STANDARD_NORMAL", ignores=_SEEDS)
def normal(op: Emitter, shape: Value, *, output_dtypes: list[str]) -> Value:
    return tf_op(op, "RandomStandardNormal", shape, dtype=output_dtypes[0])


@tflite.rule("MULTINOMIAL", ignores=_SEEDS)
def multinomial(op: Emitter, logits: Value, count: Value, *, output_dtypes: list[str]) -> Value:
    return tf_op(op, "Multinomial", logits, count, output_dtype=output_dtypes[0])


def _threefry(op: Emitter, key: Value, counters: Value) -> Value:
    """Threefry-2x32 with 20 rounds (Salmon and others, 2011), with its two words along a new last axis."""

    def wrapped(word: Value) -> Value:
        return op.BitwiseAnd(word, 2**32 - 1)

    keys = philox.words(op, key)
    keys.append(op.BitwiseXor(op.BitwiseXor(*keys), _THREEFRY_PARITY))
    a, b = (wrapped(word + k) for word, k in zip(philox.words(op, counters), keys, strict=False))
    for n in range(1, 6):
        for rotation in _THREEFRY_ROTATIONS[n % 2]:
            a = wrapped(a + b)
            b = op.BitwiseXor(op.BitwiseOr(*philox.words(op, b * 2**rotation)), a)
        a, b = wrapped(a + keys[n % 3]), wrapped(b + keys[(n + 1) % 3] + n)
    return movement.stack(op, [a, b], -1)


@tflite.rule("STABLEHLO_RNG_BIT_GENERATOR")
def random_bits(
    op: Emitter, state: Value, *, algorithm: str, output_dtypes: list[str], output_shapes: list[list[int]]
) -> tuple[Value, Value]:
    """Return the next state, and the bits. The state is a key, a counter, and perhaps its upper half."""
    dtype, shape = as_dtype(output_dtypes[1]), output_shapes[1]
    if min(shape, default=0) < 0:
        raise Unsupported("needs a result of a known size")
    word_count, has_upper_half = math.prod(shape) * dtype.itemsize // 4, indexing.length(state, "state") == 3
    block_count = math.ceil(word_count / (2 if algorithm == "THREEFRY" else 4))
    key, counter, upper = (op.Gather(state, i) for i in (0, 1, 2 if has_upper_half else 0))
    counters = counter + op.cast(op.Range(0, block_count, 1), "uint64")
    if algorithm == "THREEFRY":
        blocks = _threefry(op, key, counters)
    else:
        blocks = movement.stack(op, philox.block(op, key, [counters, upper]), -1)
    drawn = op.Slice(op.Reshape(blocks, [-1]), [0], [word_count])
    if dtype.itemsize == 8:
        drawn = philox.joined(*(op.Slice(drawn, [first], [word_count], [0], [2]) for first in (0, 1)))
    steps = op.constant([0, block_count, 0] if has_upper_half else [0, block_count], "uint64")
    return state + steps, op.reshape(op.cast(drawn, dtype), shape)
