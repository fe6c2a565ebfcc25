"""What a session checks, and what it says when a run fails."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run

FEEDS = {"a": floats(1, 2, 3, 3), "b": floats(1, 3, 3, 3)}


def joined(a, b):
    return ops.concat(a, b, axis=0)


def convolved(a, b):
    return ops.conv(b, floats(8, 2, 1, 1))


def multiplied(a, b):
    return ops.reshape(b, [1, -1]) @ floats(4, 4)


@pytest.mark.parametrize(
    ("culprit", "around"),
    [
        (joined, lambda f, a, b: f(a, b)),
        (joined, lambda f, a, b: ir.function(f)(a, b)),
        (joined, lambda f, a, b: ir.cond(ops.size(a) > 0, lambda: f(a, b), lambda: a)),
        (joined, lambda f, a, b: ir.while_loop(lambda v: ops.size(v) < 99, lambda v: f(v, b), [a])[0]),
        # onnxruntime fuses these.
        (convolved, lambda f, a, b: ops.relu(f(a, b))),
        (multiplied, lambda f, a, b: ops.relu(f(a, b) + floats(4))),
        (multiplied, lambda f, a, b: ir.cond(ops.size(a) > 0, lambda: f(a, b) * 3, lambda: a[0, 0])),
    ],
)
def test_a_failed_run_names_the_line_that_built_the_operator(culprit, around):
    with ir.Program() as program:
        y = around(culprit, ir.data("a", (1, None, 3, 3)), ir.data("b", (1, None, 3, 3)))
    with pytest.raises(GraphferryError) as caught:
        run(program, FEEDS, [y])
    assert str(caught.value).endswith(f"built at {__file__}:{culprit.__code__.co_firstlineno + 1}")


def test_a_training_step_of_a_saved_program_names_the_line_too(tmp_path):
    with ir.Program() as program:
        ir.optim.SGD(0.1).minimize(ops.reduce_mean(nn.embedding(ir.data("ids", (1,), "int64"), 4, 2)))
    program.save(tmp_path / "saved.gfp")
    with pytest.raises(GraphferryError, match=r"in Gather, which was built at .*test_run_errors.py:\d+"):
        run(graphferry.load(tmp_path / "saved.gfp"), {"ids": [4]}, [])


def test_an_input_without_need_check_feed_takes_other_sizes():
    with ir.Program() as program:
        x, checked = ir.data("x", (2, "n"), need_check_feed=False), ir.data("checked", (2, "n"))
        fetch = [ops.reduce_sum(x, [0], keepdims=0), ops.shape(x), -checked]
    session, fitting = graphferry.Session(program), floats(2, 3)
    for value in (fitting, floats(5, 3), floats(1, 4), fitting):
        total, shape, _ = session.run({x: value, checked: fitting}, fetch)
        np.testing.assert_allclose(total, value.sum(0), atol=1e-6)
        assert tuple(shape) == value.shape
    for feeds in ({x: floats(3)}, {x: np.ones((2, 3), "int64")}, {checked: floats(5, 3)}):
        with pytest.raises(GraphferryError, match="was fed"):
            session.run({x: fitting, checked: fitting} | feeds, fetch)
    checked.need_check_feed = False
    assert session.run({x: fitting, checked: floats(5, 3)}, fetch)[2].shape == (5, 3)


def test_a_program_with_gradients_keeps_to_the_declared_sizes():
    with ir.Program() as program:
        x = ir.data("x", (1, 3), need_check_feed=False)
        loss = ops.reduce_mean(nn.batch_norm(x))
        ir.optim.SGD(0.1).minimize(loss)
    with pytest.raises(GraphferryError, match="was fed"):
        run(program, {x: floats(4, 3)}, [loss])
    assert run(program.prune([loss]), {"x": floats(4, 3)})[0].size == 1
