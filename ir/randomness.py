"""Random numbers that depend only on a seed and on how many draws came before.

onnxruntime's generators keep their state to themselves. These numbers are a hash (SplitMix64) of a counter
that is a weight, so a saved program draws the same ones as if it had never stopped.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from graphferry.ir.building import builder, scopes
from graphferry.ir.building.builder import single
from graphferry.ir.operator import Block, Role
from graphferry.ir.types import DType, as_dtype
from graphferry.ir.variable import Variable

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FLOAT32 = as_dtype("float32")


def generator() -> np.random.Generator:
    """Return the generator for the first values of the weights in this name scope."""
    seed = scopes.default_program().seed % 2**64
    return np.random.default_rng([seed, zlib.crc32(scopes.current().path.encode())])


def own_names() -> AbstractContextManager[None]:
    """Keep the operators that draw from taking names such as `add`, which a user's output would have had."""
    return scopes.changed(path=scopes.current().qualify("random"))


def counter(seed: float | None = None) -> Variable:
    """Return the program's counter of draws, or a new one for an operator with a seed of its own."""
    program = scopes.default_program()
    if seed is not None:
        own = _new_counter(zlib.crc32(str(float(seed)).encode()))
        program.meta["seeded_counters"] = sorted({*program.meta.get("seeded_counters", ()), own.name})
        return own
    if program.meta.get("random_counter", "") not in program:
        with scopes.changed(path=""):
            program.meta["random_counter"] = _new_counter(program.seed % 2**64).name
    return program[program.meta["random_counter"]]


def _new_counter(seed: int) -> Variable:
    """Start it at the count whose strides lead to the seed's own state."""
    state = int(np.random.default_rng(seed).integers(2**63, dtype=np.uint64))
    count = state * pow(int(_STRIDE), -1, 2**64) % 2**64
    return builder.new_weight("random_counter", np.uint64(count).view(np.int64))


def uniform_like(x: Variable) -> Variable:
    """Return new float32 numbers in [0, 1) each time that it runs, and count each of them as a draw.

    These decide the masks that a seed gives to dropout, so they must be the same in every release.
    """
    with x.program:
        draws = counter()
        start = single("Cast", draws, to="uint64")
        _advance(draws, single("Size", x))
        return _fractions(start, single("Shape", x), _FLOAT32)


def uniform(draws: Variable, shape: Variable, dtype: DType = _FLOAT32) -> Variable:
    """Return numbers in [0, 1), in float32 or float64, and count one more draw."""
    start = _hashed(draws)
    _advance(draws)
    return _fractions(start, shape, dtype)


def _fractions(start: Variable, shape: Variable, dtype: DType) -> Variable:
    positions = single("Range", 0, single("ReduceProd", shape, keepdims=0), 1)
    bits = _mixed((start + single("Cast", positions, to="uint64")) * _STRIDE)
    precision = np.finfo(dtype).nmant + 1
    fractions = single("Cast", _shifted(bits, 64 - precision), to=dtype) * 2.0**-precision
    return single("Reshape", fractions, shape, allowzero=1)


def counters_written_by(blocks: Sequence[Block]) -> list[Variable]:
    program = scopes.default_program()
    counters = {program.meta.get("random_counter"), *program.meta.get("seeded_counters", ())}
    written = dict.fromkeys(name for block in blocks for name in block.outer_writes())
    return [program[name] for name in written if name in counters]


def branch_off(draws: Variable) -> Variable:
    """Count one draw, and return a counter for all the draws of a branch or a loop."""
    with own_names():
        own = far_from(draws)
        _advance(draws)
        return own


def far_from(draws: Variable) -> Variable:
    return single("Cast", _shifted(_hashed(draws), 2), to="int64")


def _advance(draws: Variable, count: Variable | int = 1) -> None:
    with scopes.role_scope(Role.SCHEDULE):
        builder.assign(draws, draws + count)


def _hashed(number: Variable) -> Variable:
    return _mixed(single("Cast", number, to="uint64") * _STRIDE)


def _mixed(bits: Variable) -> Variable:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = single("BitwiseXor", bits, _shifted(bits, shift)) * np.uint64(factor)
    return bits


def _shifted(bits: Variable, count: int) -> Variable:
    return single("BitShift", bits, count, direction="RIGHT")
