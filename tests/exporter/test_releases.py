"""One program whose operators were saved by different releases of Paddle."""

import numpy as np
import pytest

import graphferry
from graphferry import ir
from graphferry.ir.passes.inline import inline_calls
from graphferry.ir.types import Type

HALVES = [0.5, 1.5, 2.5, -0.5]
PADDLE_3_0, AWAY_FROM_ZERO = {"pir_version": 1}, [1, 2, 3, -1]
PADDLE_3_1, TO_EVEN = {"pir_version": 2}, [0, 2, 2, 0]


def rounding(output):
    return ir.Operator("pd_op", "round", ("x",), (output,))


def call(saved_by, *operators):
    meta = {} if saved_by is None else {"saved_by": saved_by}
    return ir.Operator("core", "call", blocks=(ir.Block(operators),), meta=meta)


def branch(*operators):
    return ir.Operator("core", "if", ("flag",), blocks=(ir.Block(operators), ir.Block(operators)))


EXPECTED = {
    "before": TO_EVEN,
    "called": AWAY_FROM_ZERO,
    "in_a_plain_call": AWAY_FROM_ZERO,
    "in_another_programs_call": TO_EVEN,
    "in_a_branch": AWAY_FROM_ZERO,
    "after": TO_EVEN,
    "of_no_known_release": AWAY_FROM_ZERO,
}


@pytest.fixture
def program():
    with ir.Program() as program:
        ir.data("x", (4,))
        ir.data("flag", (), "bool")
    for name in EXPECTED:
        program.add(ir.Variable(program, name, Type(np.dtype("float32"), (4,))))
    program.meta.update(PADDLE_3_1)
    older = [
        rounding("called"),
        call(None, rounding("in_a_plain_call")),
        call(PADDLE_3_1, rounding("in_another_programs_call")),
        branch(rounding("in_a_branch")),
    ]
    program.append(rounding("before"), call(PADDLE_3_0, *older), rounding("after"))
    program.append(call({}, rounding("of_no_known_release")))
    return program


def check(source):
    answers = graphferry.Session(source).run({"x": HALVES, "flag": True}, list(EXPECTED))
    assert {name: y.tolist() for name, y in zip(EXPECTED, answers, strict=True)} == EXPECTED


def test_each_operator_follows_the_release_that_saved_it(program, tmp_path):
    check(program)
    check(program.clone(for_test=True))
    graphferry.export(program, tmp_path, outputs=list(EXPECTED))
    check(tmp_path)


def test_inlining_keeps_each_operators_release(program):
    inline_calls(program)
    check(program)


@pytest.mark.parametrize("pruned", [False, True])
def test_saving_keeps_each_operators_release(program, pruned, tmp_path):
    (program.prune(list(EXPECTED)) if pruned else program).save(tmp_path / "both.gfp")
    graphferry.export(tmp_path / "both.gfp", tmp_path / "out", outputs=list(EXPECTED))
    check(tmp_path / "out")
