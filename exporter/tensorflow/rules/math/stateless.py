"""Stateless random operators. A seed fixes their numbers, so they are TensorFlow's own, bit for bit."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes

from graphferry.exporter.composites.math import elementary, philox, scans
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, as_dtype

_PHILOX, _AUTOMATIC = 1, 3  # which on a CPU is Philox too
_KEY_FOR_SEEDS = 0x02461E29_3EC8F720
_CANDIDATES = 20  # for a group of four truncated normals; that fewer than four are in range does not happen


@dataclass(frozen=True)
class _Stream:
    op: Emitter
    key: Value
    counter: list[Value]

    @classmethod
    def of_seed(cls, op: Emitter, seed: Value) -> "_Stream":
        halves = [op.cast(op.cast(op.Gather(seed, i), "int64"), "uint64") for i in (0, 1)]
        a, b, c, d = philox.block(op, op.constant(_KEY_FOR_SEEDS, "uint64"), halves)
        return cls(op, philox.joined(a, b), [op.constant(0, "uint64"), philox.joined(c, d)])

    @classmethod
    def of_key(cls, op: Emitter, key: Value, counter: Value, algorithm: int) -> "_Stream":
        if algorithm not in (_PHILOX, _AUTOMATIC):
            raise Unsupported(f"has alg={algorithm}, which is not Philox", "Save the model with alg='philox'")
        return cls(op, op.scalar(key), [op.Gather(counter, i) for i in (0, 1)])

    def blocks(self, offsets: Value) -> Value:
        return philox.blocks(self.op, self.key, self.counter, offsets)

    def groups(self, shape: Value, dtype: DType) -> Value:
        """Return the number of each block that a tensor needs. A 64-bit element takes two words."""
        per_block = 2 if dtype.itemsize == 8 else 4
        return self.op.Range(0, (self.op.ReduceProd(shape, keepdims=0) + (per_block - 1)) / per_block, 1)

    def fill(self, shape: Value, dtype: DType, convert: Callable[[Emitter, Value, DType], Value]) -> Value:
        return _first(self.op, convert(self.op, self.blocks(self.groups(shape, dtype)), dtype), shape)


def _first(op: Emitter, numbers: Value, shape: Value) -> Value:
    return op.reshape(op.Slice(op.Reshape(numbers, [-1]), [0], op.ReduceProd(shape, keepdims=1)), shape)


def _pairs(op: Emitter, x: Value) -> list[Value]:
    return [op.Gather(op.Reshape(x, [-1, 2]), [i], axis=1) for i in (0, 1)]


def _bits(op: Emitter, words: Value, dtype: DType) -> Value:
    return philox.joined(*_pairs(op, words)) if dtype.itemsize == 8 else words


def _fractions(op: Emitter, words: Value, dtype: DType) -> Value:
    digits = ml_dtypes.finfo(dtype).nmant  # type: ignore[no-untyped-call]
    bits = philox.joined(*reversed(_pairs(op, words))) if dtype.itemsize == 8 else words
    return op.cast(op.cast(op.BitwiseAnd(bits, 2**digits - 1), "float64") / 2.0**digits, dtype)


def _normals(op: Emitter, words: Value, dtype: DType) -> Value:
    """Box and Muller's transform, in float32 at least."""
    first, second = _pairs(op, _fractions(op, words, dtype if dtype.itemsize == 8 else as_dtype("float32")))
    radius, angle = op.Sqrt(op.Log(op.Max(first, 1e-7)) * -2), second * math.tau
    return op.Concat(op.Sin(angle) * radius, op.Cos(angle) * radius, axis=1)


def _truncated_normal(stream: _Stream, shape: Value, dtype: DType) -> Value:
    """Each group has a stretch of the stream to itself, and keeps its first normals that are in range."""
    op, size = stream.op, 2 if dtype.itemsize == 8 else 4
    offsets = op.Unsqueeze(stream.groups(shape, dtype), [1]) * (64 * size) + [*range(_CANDIDATES // size)]
    candidates = op.Reshape(_normals(op, stream.blocks(offsets), dtype), [-1, _CANDIDATES])
    order = op.several("TopK", 2, op.cast(op.Abs(candidates) < 2, "float32"), [size])[1]
    return op.cast(_first(op, op.GatherElements(candidates, order, axis=1), shape), dtype)


def _integers(stream: _Stream, shape: Value, low: Value, high: Value) -> Value:
    op = stream.op
    span = op.cast(op.cast(high, "int64") - op.cast(low, "int64"), "uint64")
    return op.cast(op.Mod(stream.fill(shape, low.dtype, _bits), span), low.dtype) + low


def _both_versions(op_type: str, draw: Callable[[_Stream, Value, DType], Value]) -> None:
    @tf.rule(op_type)
    def from_seed(op: Emitter, shape: Ints, seed: Value, *, dtype: DType) -> Value:
        return op.cast(draw(_Stream.of_seed(op, seed), shape, dtype), dtype)

    @tf.rule(f"{op_type}V2")
    def from_key(
        op: Emitter, shape: Ints, key: Value, counter: Value, alg: Const[int], *, dtype: DType
    ) -> Value:
        return op.cast(draw(_Stream.of_key(op, key, counter, alg), shape, dtype), dtype)


_both_versions("StatelessRandomUniform", lambda stream, shape, dtype: stream.fill(shape, dtype, _fractions))
_both_versions("StatelessRandomUniformFullInt", lambda stream, shape, dtype: stream.fill(shape, dtype, _bits))
_both_versions("StatelessRandomNormal", lambda stream, shape, dtype: stream.fill(shape, dtype, _normals))
_both_versions("StatelessTruncatedNormal", _truncated_normal)


@tf.rule("StatelessRandomUniformInt")
def integers_from_seed(op: Emitter, shape: Ints, seed: Value, low: Value, high: Value) -> Value:
    return _integers(_Stream.of_seed(op, seed), shape, low, high)


@tf.rule("StatelessRandomUniformIntV2")
def integers_from_key(
    op: Emitter, shape: Ints, key: Value, counter: Value, alg: Const[int], low: Value, high: Value
) -> Value:
    return _integers(_Stream.of_key(op, key, counter, alg), shape, low, high)


@tf.rule("StatelessMultinomial")
def multinomial(op: Emitter, logits: Value, count: Ints, seed: Value, *, output_dtype: DType) -> Value:
    """The draws of one thread. With more, TensorFlow's depend on how they share the rows."""
    finite = op.Where(elementary.is_finite(op, logits), op.cast(logits, "float64"), -math.inf)
    weights = op.Where(finite > -math.inf, op.Exp(finite - op.ReduceMax(finite, [1])), 0)
    totals = op.CumSum(weights, 1)
    shape = op.ints(op.size(logits, 0), count)
    targets = _Stream.of_seed(op, seed).fill(shape, totals.dtype, _fractions) * op.Gather(
        totals, [-1], axis=1
    )
    return op.cast(scans.count_before(op, totals, targets, or_equal=True), output_dtype)


@tf.rule("XlaRngBitGenerator")
def bits_and_next_state(
    op: Emitter, alg: Const[int], state: Value, shape: Ints, *, dtype: DType
) -> tuple[Value, Value]:
    """The state is the key, and then the counter."""
    if alg != _PHILOX or state.shape != (3,) or dtype.itemsize < 4:
        raise Unsupported(
            f"draws {dtype} by the algorithm {alg} from {state.type}",
            "Draw 32 or 64 bits by Philox, from a state of three numbers",
        )
    key, counter = op.Slice(state, [0], [1]), op.Slice(state, [1], [3])
    stream = _Stream.of_key(op, key, counter, alg)
    moved_on = philox.advanced(op, stream.counter, op.Shape(stream.groups(shape, dtype)))
    return op.Concat(key, *moved_on, axis=0), op.cast(stream.fill(shape, dtype, _bits), dtype)


@tf.rule("RngReadAndSkip")
def read_and_skip(op: Emitter, state: Value, alg: Const[int], count: Value) -> tuple[Value, Value]:
    """`tf.random.Generator` holds a counter and then a key, and sets 256 blocks aside for each number."""
    words = op.cast(state, "uint64")
    stream = _Stream.of_key(op, op.Gather(words, 2), words, alg)
    moved_on = philox.advanced(op, stream.counter, op.scalar(count) * 256)
    return state, op.ints(*moved_on, stream.key)


@tf.rule("StatelessRandomGetAlg")
def algorithm(op: Emitter) -> Value:
    return op.constant(_PHILOX, "int32")


@tf.rule("StatelessRandomGetKeyCounter")
def key_and_counter(op: Emitter, seed: Value) -> tuple[Value, Value]:
    stream = _Stream.of_seed(op, seed)
    return op.Reshape(stream.key, [1]), op.Concat(*(op.Reshape(half, [1]) for half in stream.counter), axis=0)


@tf.rule("StatelessRandomGetKeyCounterAlg")
def key_counter_and_algorithm(op: Emitter, seed: Value) -> tuple[Value, Value, Value]:
    return *key_and_counter(op, seed), algorithm(op)
