"""`ir.control_dependencies` and `ir.check`."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run

GOOD, BAD = {"x": [1.0, 2.0], "n": 2}, {"x": [1.0, 2.0], "n": -1}


@pytest.fixture
def inputs():
    with ir.Program():
        yield ir.data("x", (2,)), ir.data("n", (), "int64")


def test_every_kind_of_result_keeps_a_check_alive(inputs, tmp_path):
    x, n = inputs
    weight, array = ir.parameter("w", [3.0, 4.0]), ops.split_to_sequence(x)
    ignoring = ir.function(lambda _: x * 5)
    with ir.Program() as part:
        ops.neg(ir.data("a", (2,)), name="b")
    builders = [
        (lambda: x * 2 + 1, [3, 5]),
        (lambda: -weight, [-3, -4]),
        (lambda: ops.identity([5, 6]), [5, 6]),
        (lambda: ops.expand(7.0, ops.shape(x)), [7, 7]),
        (lambda: ops.cast_like(weight, x), [3, 4]),
        (lambda: nn.dropout(x, 0.5), [1, 2]),
        (lambda: ops.random_uniform(shape=[2]) * 0, [0, 0]),
        (lambda: ir.cond(True, lambda: x, lambda: -x), [1, 2]),
        (lambda: ir.while_loop(lambda i, _: i < 1, lambda i, v: (i + 1, v + v), [0, x])[1], [2, 4]),
        (lambda: ignoring(weight), [5, 10]),
        (lambda: ops.concat_from_sequence(array, axis=0), [1, 2]),
        (lambda: ir.include(part, {"a": x}, outputs=["b"])["b"], [-1, -2]),
    ]
    for build, expected in builders:
        with ir.control_dependencies([ir.check(n >= 0, "n is negative")]):
            y = build()
        graphferry.export(x.program, tmp_path, outputs=[y])
        session = graphferry.Session(tmp_path)
        feeds = {name: GOOD[name] for name in x.program.prune([y]).inputs}
        assert session.run(feeds)[0].tolist() == expected
        with pytest.raises(GraphferryError, match=r"^a check failed: n is negative$"):
            session.run(feeds | {"n": -1})
    x.program.verify()
    assert x.program.prune([ignoring(weight)]).inputs == ("x",)


def test_what_is_inside_does_not_run_first(inputs):
    x, n = inputs
    with ir.control_dependencies([ir.check(n < 100, "too long")]):
        y = ops.expand(x, [n, 2])
    with pytest.raises(GraphferryError, match="too long"):
        run(x.program, GOOD | {"n": 2**50}, [y])


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "string"])
def test_any_operator_that_can_fail_is_kept(inputs, dtype, tmp_path):
    x, n = inputs
    table = ir.constant([["a"], ["b"]]) if dtype == "string" else ir.constant([[1], [0]], dtype)
    with ir.control_dependencies([table[n]]):
        y = ops.identity(x)
    exported = graphferry.export(x.program, tmp_path, outputs=[y])
    assert str(exported.outputs[y.name]) == "float32[2]"
    session = graphferry.Session(tmp_path)
    assert session.run(GOOD | {"n": 0})[0].tolist() == [1, 2]
    with pytest.raises(GraphferryError, match="out of data bounds"):
        session.run(GOOD)


def test_scopes_add_up_and_none_clears_them(inputs):
    x, n = inputs
    with ir.control_dependencies([ir.check(n >= 0, "outer")]):
        with ir.control_dependencies(ir.check(x > 0, "inner")):
            both = -x
        with ir.control_dependencies([]):
            outer = -x
        with ir.control_dependencies(None):
            neither = -x
    session = graphferry.Session(x.program)
    assert session.run(BAD, [neither])[0].tolist() == [-1, -2]
    assert session.run(GOOD | {"x": [0.0, 1.0]}, [outer])[0].tolist() == [0, -1]
    for feeds, y, message in [
        (BAD, both, "outer"),
        (BAD, outer, "outer"),
        (GOOD | {"x": [0.0, 1]}, both, "inner"),
    ]:
        with pytest.raises(GraphferryError, match=message):
            session.run(feeds, [y])


def test_a_check_in_a_branch_runs_only_with_it(inputs, tmp_path):
    x, n = inputs

    def checked():
        with ir.control_dependencies([ir.check(n > 0, "n is 0")]):
            return x * x

    y = ir.cond(n >= 0, checked, lambda: -x)
    (gradient,) = ir.gradients(y.sum(), [x])
    x.program.save(tmp_path / "saved.gfp")
    session = graphferry.Session(graphferry.load(tmp_path / "saved.gfp"))
    assert [a.tolist() for a in session.run(GOOD, [y, gradient])] == [[1, 4], [2, 4]]
    assert session.run(BAD, [y])[0].tolist() == [-1, -2]
    with pytest.raises(GraphferryError, match="n is 0"):
        session.run(GOOD | {"n": 0}, [y])


def test_a_branch_may_always_fail(inputs):
    x, n = inputs

    def fail():
        with ir.control_dependencies([ir.check(False, "never here")]):
            return -x

    y, session = ir.cond(n > 0, lambda: x, fail), graphferry.Session(x.program)
    assert session.run(GOOD, [y])[0].tolist() == [1, 2]
    with pytest.raises(GraphferryError, match="never here"):
        session.run(BAD, [y])


def test_an_assignment_becomes_state_of_an_export(inputs, tmp_path):
    x, _ = inputs
    calls = ir.parameter("calls", 0)
    unaware = x * 2
    with ir.control_dependencies([ir.assign(calls, calls + 1)]):
        y = x * 2
    assert list(graphferry.export(x.program, tmp_path, outputs=[unaware]).inputs) == ["x"]
    with pytest.raises(GraphferryError, match=r"(?s)'calls' is read, then changed.*--stateful"):
        graphferry.export(x.program, tmp_path, outputs=[y])
    graphferry.export(x.program, tmp_path, outputs=[y], stateful=True)
    feeds = {"x": [1.0, 2.0], "sequence_start": [False], "state_in_0": 41}
    assert [a.tolist() for a in graphferry.Session(tmp_path).run(feeds)] == [[2, 4], 42]


def test_a_branch_may_be_an_assignment(inputs):
    x, n = inputs
    total = ir.parameter("total", [0.0, 0.0])
    assert ir.cond(n > 0, lambda: ir.assign(total, total + x)) == ()
    assert run(x.program, GOOD, [total])[0].tolist() == [1, 2]


@pytest.mark.slow
def test_training_is_the_same_inside():
    def weights_after_training(is_inside):
        with ir.Program(seed=3) as program:
            x = ir.data("x", ("batch", 4))
            with ir.control_dependencies([ir.check(x == x, "NaN")] if is_inside else []):
                hidden = nn.dropout(ops.tanh(nn.batch_norm(nn.linear(x, 5))), 0.3)
                loss = nn.mse_loss(nn.linear(hidden, 4), x)
                ir.optim.SGD(0.1, momentum=0.9).minimize(loss)
        session = graphferry.Session(program)
        for seed in range(3):
            session.run({"x": floats(6, 4, seed=seed)}, [])
        return [weight.numpy() for weight in program.parameters()]

    for inside, outside in zip(weights_after_training(True), weights_after_training(False), strict=True):
        np.testing.assert_allclose(inside, outside, atol=1e-6)


def test_mistakes_are_refused(inputs):
    x, _ = inputs
    with pytest.raises(GraphferryError, match="takes bools"):
        ir.check(x, "not bools")
    for needed, message in [([3], "expected a variable"), (["nothing"], "no variable")]:
        with pytest.raises(GraphferryError, match=message), ir.control_dependencies(needed):
            pass
