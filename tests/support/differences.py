"""Gradients against finite differences, along random directions."""

import numpy as np
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops


def slow_if(names, *slow):
    return [pytest.param(name, marks=pytest.mark.slow) if name in slow else name for name in names]


def weighed(results, phase=1):
    """A loss to which each element of each result matters differently."""
    total = 0
    for number, y in enumerate(results if isinstance(results, list | tuple) else [results]):
        flat = ops.reshape(y, [-1])
        weights = ops.sin(ops.cast(ops.range(0, ops.size(y), 1), to=y.dtype) + (phase + number))
        total = total + ops.reduce_sum(flat * weights, keepdims=0)
    return total


def check_gradients(loss, variables, *feeds, program=None):
    """The variables are float64 inputs. Every run starts from the same weights, and so the same noise."""
    gradients = ir.gradients(loss, variables)
    loss.program.verify()
    program = program(loss, *gradients) if program else loss.program
    session, random = graphferry.Session(program, tuning=False), np.random.default_rng(0)
    weights = {v: v.weight for v in program.variables() if v.persistable}

    def run(arrays):
        for variable, weight in weights.items():
            variable.weight = weight
        return session.run(arrays, [loss, *gradients])

    for arrays in feeds:
        for variable, gradient in zip(variables, run(arrays)[1:], strict=True):
            x = np.asarray(arrays[variable.name])
            assert gradient.shape == x.shape
            for _ in range(2):
                nudge = random.normal(size=x.shape)
                above, below = (run({**arrays, variable.name: x + nudge * step})[0] for step in (1e-6, -1e-6))
                want = (above - below) / 2e-6
                np.testing.assert_allclose((gradient * nudge).sum(), want, 1e-5, 1e-6, err_msg=variable.name)
