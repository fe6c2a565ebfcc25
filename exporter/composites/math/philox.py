"""The counter-based generator Philox4x32-10 (Salmon and others, 2011), on 32-bit words held in uint64s."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.lowering import Emitter, Value

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 2**32


def words(op: Emitter, x: Value) -> list[Value]:
    """Return the low and the high word."""
    return [op.BitwiseAnd(x, _WORD - 1), op.BitShift(x, 32, direction="RIGHT")]


def joined(low: Value, high: Value) -> Value:
    return low + high * _WORD


def block(op: Emitter, key: Value, counter: Sequence[Value]) -> list[Value]:
    """Return the four words for a 64-bit key and the two halves of a counter, the low one first."""
    a, b, c, d = (word for half in counter for word in words(op, half))
    keys = words(op, key)
    for round_number in range(10):
        first, second = (
            op.BitwiseAnd(k + step * round_number, _WORD - 1)
            for k, step in zip(keys, _KEY_STEPS, strict=True)
        )
        (low_a, high_a), (low_c, high_c) = words(op, a * _MULTIPLIERS[0]), words(op, c * _MULTIPLIERS[1])
        a, c = op.BitwiseXor(op.BitwiseXor(high_c, b), first), op.BitwiseXor(op.BitwiseXor(high_a, d), second)
        b, d = low_c, low_a
    return [a, b, c, d]


def advanced(op: Emitter, counter: Sequence[Value], steps: Value) -> list[Value]:
    low = counter[0] + op.cast(steps, "uint64")
    return [low, counter[1] + op.cast(low < counter[0], "uint64")]


def blocks(op: Emitter, key: Value, counter: Sequence[Value], offsets: Value) -> Value:
    """Return the block at each offset from the counter, with its words along a new last axis."""
    drawn = block(op, key, advanced(op, counter, offsets))
    return op.Concat(*(op.Unsqueeze(word, [-1]) for word in drawn), axis=-1)
