"""Fractional pooling. With a seed, TensorFlow draws the same regions in every call, and so can we."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from graphferry.exporter.composites.nn import pooling_ranges
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import from_nchw, to_nchw
from graphferry.ir.types import static

_WORD = 2**32


def _philox(seed: int, seed2: int) -> Iterator[list[int]]:
    """Yield the blocks of four words of Philox 4x32-10."""
    for counter in itertools.count():
        (b, a), (d, c), (key1, key0) = (divmod(n % _WORD**2, _WORD) for n in (counter, seed2, seed))
        for _ in range(10):
            (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, _WORD), divmod(0xCD9E8D57 * c, _WORD)
            a, b, c, d = high1 ^ b ^ key0, low1, high0 ^ d ^ key1, low0
            key0, key1 = (key0 + 0x9E3779B9) % _WORD, (key1 + 0xBB67AE85) % _WORD
        yield [a, b, c, d]


def _shuffled_bounds(size: int, count: int, blocks: Iterator[list[int]]) -> list[int]:
    shortest, longer = divmod(size, count)
    lengths = [shortest + 1] * longer + [shortest] * (count - longer)
    words = [word for block in itertools.islice(blocks, math.ceil(count / 4)) for word in block]
    for i in range(count - 1):
        other = i + words[i] % (count - i)
        lengths[i], lengths[other] = lengths[other], lengths[i]
    return [0, *itertools.accumulate(lengths)]


def _evenly_spaced_bounds(size: int, count: int, blocks: Iterator[list[int]]) -> list[int]:
    step, shortest, (high, low, *_) = size / count, size // count, next(blocks)
    latest = min((shortest + 2) / step - 1, (size + 1 - shortest) / step - (count - 1))
    phase = (high % 2**20 * _WORD + low) / 2**52 * latest
    return [0, *(math.ceil(step * (i + phase)) - 1 for i in range(1, count)), size]


def _rule(op_type: str, *, average: bool) -> None:
    @tf.rule(op_type, ignores="deterministic")
    def fractional_pool(
        op: Emitter,
        x: Value,
        *,
        pooling_ratio: Sequence[float],
        pseudo_random: bool,
        overlapping: bool,
        seed: int,
        seed2: int,
    ) -> tuple[Value, ...]:
        if not (seed or seed2):
            raise Unsupported("draws its regions at random", "Give it a seed, and save the model again")
        x = to_nchw(op, x)
        if (sizes := static(x.shape[2:])) is None:
            raise Unsupported(
                "needs to know its image's size", "Fix the inputs' shapes:  --shape NAME=-1,224,224,3"
            )
        draw, blocks = _evenly_spaced_bounds if pseudo_random else _shuffled_bounds, _philox(seed, seed2)
        bounds = [
            draw(size, int(np.float32(size) / np.float32(ratio)), blocks)
            for size, ratio in zip(sizes, pooling_ratio[1:3], strict=True)
        ]
        ranges = [pooling_ranges.Ranges(op.ints(b[:-1]), op.ints(b[1:]) + int(overlapping)) for b in bounds]
        return from_nchw(op, pooling_ranges.pool(op, x, ranges, average=average)), *map(op.ints, bounds)


_rule("FractionalMaxPool", average=False)
_rule("FractionalAvgPool", average=True)
