"""Random programs with rewrites, branches, loops and calls give the answers of the same code run in NumPy."""

import random

import numpy as np
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops
from support.programs import floats, run

NAMES = ["x", "y", "a", "b", "c"]


def draw_statements(draw, depth):
    statements = []
    for _ in range(draw.randint(0 if depth else 4, 4 if depth else 7)):
        kind = draw.choice(["set"] * 3 + (["if", "pick", "while"] if depth < 3 else []))
        target, p, q = draw.choices(NAMES, k=3)
        blocks = [draw_statements(draw, depth + 1) for _ in range({"set": 0, "while": 1}.get(kind, 2))]
        statements.append((kind, target, p, q, draw.randrange(4), blocks))
    return statements


def interpret(statements, env):
    for kind, target, p, q, n, blocks in statements:
        if kind == "set":
            env[target] = [np.sin(env[p]) + env[q], np.tanh(env[p] * env[q]), env[p], np.cos(env[p]) - 1][n]
        elif kind == "while":
            carried = env[p]
            for _ in range(n):
                interpret(blocks[0], env)
                carried = np.sin(carried + env[q])
            env[target] = carried
        else:
            holds = env["flag"] if n == 0 else env[p].sum() > 0.123
            interpret(blocks[0 if holds else 1], env)
            if kind == "pick":
                env[target] = env[p if holds else q]


@ir.function
def shifted_cosine(value):
    return ops.cos(value) - 1


def build(statements, env):
    for statement in statements:
        build_one(env, *statement)


def build_one(env, kind, target, p, q, n, blocks):
    def run_then(block, result):
        build(block, env)
        return result()

    if kind == "set":
        makers = [lambda u, v: ops.sin(u) + v, lambda u, v: ops.tanh(u * v), lambda u, v: u]
        value = shifted_cosine(env[p]) if n == 3 else makers[n](env[p], env[q])
    elif kind == "while":
        _, value = ir.while_loop(
            lambda i, _: i < n,
            lambda i, v: run_then(blocks[0], lambda: (i + 1, ops.sin(v + env[q]))),
            [0, env[p]],
        )
    else:
        first, second = (env[p], env[q]) if kind == "pick" else (None, None)
        holds = env["flag"] if n == 0 else ops.reduce_sum(env[p]) > 0.123
        value = ir.cond(
            holds, lambda: run_then(blocks[0], lambda: first), lambda: run_then(blocks[1], lambda: second)
        )
    if kind != "if":
        ir.assign(env[target], value)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_whole_pruned_bound_and_reloaded_programs_agree(seed, tmp_path):
    draw = random.Random(seed)
    statements, wanted = draw_statements(draw, 0), draw.sample(NAMES, 2)
    with ir.Program() as program:
        x, y = (ir.data(name, (3,), "float64") for name in "xy")
        env = {"x": x, "y": y, "a": x + y, "b": x - y, "c": x * y, "flag": ir.data("flag", (), "bool")}
        build(statements, env)
    program.verify()
    outputs = [env[name].name for name in wanted]
    program.save(tmp_path / "whole.gfp")
    reloaded, small = graphferry.load(tmp_path / "whole.gfp"), program.prune(outputs)
    small.save(tmp_path / "small.gfp")
    assert str(reloaded) == str(program)
    assert str(small.prune()) == str(small) == str(reloaded.prune(outputs))

    for flag in (False, True):
        x, y = floats(2, 3, seed=seed + flag, dtype="float64")
        feeds = {"x": x, "y": y, "flag": flag}
        expected = {**feeds, "a": x + y, "b": x - y, "c": x * y}
        interpret(statements, expected)
        others = [reloaded, program.prune(outputs, bind={"flag": flag})] if flag else [program, small]
        for version in [*others, graphferry.load(tmp_path / "small.gfp")]:
            fed = {name: value for name, value in feeds.items() if name in version and version[name].is_data}
            np.testing.assert_allclose(
                run(version, fed, outputs), [expected[name] for name in wanted], atol=1e-9
            )
