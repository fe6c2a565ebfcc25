"""Random numbers that depend only on the program's seed and on how many were drawn before."""

from __future__ import annotations

import zlib

import numpy as np

from graphferry.ir import ops
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import Role
from graphferry.ir.variable import Variable

_BITS = 24  # as many as a float32 holds


def generator() -> np.random.Generator:
    """Return the generator for the first values of the weights in this name scope."""
    seed = scopes.default_program().seed % 2**64
    return np.random.default_rng([seed, zlib.crc32(scopes.current().path.encode())])


def uniform_like(x: Variable) -> Variable:
    """Return new float32 numbers in [0, 1) on each run.

    onnxruntime's generators keep their state to themselves. These numbers are a hash (SplitMix64) of
    a counter that is a weight, so a saved program draws the same ones as if it had never stopped.
    """
    program = x.program
    if program.meta.get("random_counter", "") not in program:
        with scopes.changed(path=""):
            program.meta["random_counter"] = builder.new_weight("random_counter", np.int64(0)).name
    counter = program[program.meta["random_counter"]]
    end = counter + ops.size(x)
    bits = ops.cast(ops.range(counter, end, 1), to="uint64") * np.uint64(0x9E3779B97F4A7C15)
    bits = bits + np.random.default_rng(program.seed % 2**64).integers(2**63, dtype=np.uint64)
    with scopes.role_scope(Role.SCHEDULE):
        builder.assign(counter, end)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = ops.bitwise_xor(bits, ops.bit_shift(bits, shift, direction="RIGHT")) * np.uint64(factor)
    fractions = ops.cast(ops.bit_shift(bits, 64 - _BITS, direction="RIGHT"), to="float32") * 2.0**-_BITS
    return ops.reshape(fractions, ops.shape(x), allowzero=1)
