"""Gradients through branches and loops, against finite differences."""

import os
import random

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from graphferry.ir.building.control_flow import map_steps
from support.differences import check_gradients, slow_if, weighed
from support.programs import floats, run

CASES = {}


def case(function):
    """Each takes x [time, batch, 2], w [2, 2] and a number of steps, which is at most the time."""
    CASES[function.__name__] = function
    return function


def repeated(count, body, *values):
    return ir.while_loop(lambda i, *_: i < count, lambda i, *now: (i + 1, *body(i, *now)), [0, *values])[1:]


@case
def branch(x, w, n):
    return ir.cond(n > 1, lambda: (ops.tanh(x @ w), w), lambda: (x * x, x[0, :2]))


@case
def branch_that_assigns(x, w, n):
    h = ops.sin(x)
    before = h * h
    ir.cond(n > 1, lambda: ir.assign(h, ops.tanh(h @ w)))
    return before, h


@case
def loop_over_outer_variables(x, w, n):
    return repeated(n, lambda i, h, total: (ops.tanh(h @ w + x[i]), total + h * x[:, 0][-1 - i]), x[0], x[1])


@case
def branch_that_guards_an_index(x, w, n):
    rows = x[:n]
    return repeated(
        2, lambda i, h: [ir.cond(i < n, lambda: ops.sin(h @ w) * rows[i], lambda: h * x[:, i][0])], x[0]
    )


@case
def state_that_a_gradient_reaches_late(x, w, n):
    zeros = np.zeros((2, 2))
    return repeated(n, lambda i, a, b, c: (b * 2, ops.sin(c), c * w + w), zeros, zeros, zeros)[0]


@case
def loop_that_assigns(x, w, n):
    h = x[0] * 2
    repeated(n, lambda i: ir.assign(h, ops.sin(h @ w)) or ir.assign(w, w * 0.5) or ())
    return h, w


@case
def nested(x, w, n):
    turn = ir.function(lambda v: ops.tanh(v @ w))

    def inner(j, h):
        return [ir.cond(j > 0, lambda: turn(turn(h)) * x[j], lambda: h + 1)]

    return repeated(n, lambda i, h: repeated(i + 1, inner, h), x[0])


@case
def state_that_grows(x, w, n):
    return repeated(n, lambda i, h: [ops.concat(ops.sin(h @ w), x[i, :1], axis=0)], x[0, :0])


@case
def state_that_is_handed_on(x, w, n):
    return repeated(n, lambda i, h, same: (ops.sin(h @ same), ops.identity(same)), x[0], w)


@case
def until_a_value_is_reached(x, w, n):
    return ir.while_loop(
        lambda v: ops.reduce_sum(v) < ops.cast(n, to="float64") * 9, lambda v: v + w * w, [w * w]
    )


@case
def scan(x, w, n):
    def step(h, rows):
        return ops.tanh(h @ w + rows[0]), (h * rows[1], rows[0])

    last, ys = ir.scan(step, x[0], [x[:n], ops.cos(x[:n])], reverse=True)
    return last, *ys


@case
def scan_in_a_scan(x, w, n):
    def step(h, rows):
        return ir.scan(lambda v, row: (ops.sin(v @ w + row), v), h, rows)

    return ir.scan(step, w[0], x[:n])


@case
def second_order(x, w, n):
    loss = weighed(scan(x, w, n)) + weighed(state_that_grows(x, w, n))
    return ir.gradients(loss, [x, w])


@case
def steps_that_are_stacked_and_joined(x, w, n):
    return map_steps(n, lambda i: (ops.sin(x[i] @ w), x[i, :i] * w[0]), joined=[1])


@case
def onnx_loop(x, w, n):
    def body(i, h):
        return i < 1, ops.sin(h @ w), h * x[i]

    return ops.loop(n + 1, True, x[0], body=body, scan_dtypes=["float64"])


@case
def tensor_array(x, w, n):
    (array,) = repeated(
        n, lambda i, rows: [ops.sequence_insert(rows, x[i, :i] @ w)], ops.sequence_construct(w)
    )
    return ops.concat_from_sequence(ops.sequence_insert(array, x[0]), axis=0), array[-1]


@case
def noise(x, w, n):
    def body(i, h):
        return [nn.dropout(ops.sin(h @ w + x[i]), 0.4) * ops.random_normal_like(h)]

    scanned = ir.scan(lambda _, row: (None, ops.dropout(row @ w, 0.5, True)), None, x)[1]
    mapped = map_steps(n, lambda i: nn.dropout(x[i]))
    return *repeated(n, body, x[0]), scanned, mapped, ir.cond(n > 1, lambda: nn.dropout(x), lambda: x)


def inputs(shape=("time", "batch", 2)):
    return ir.data("x", shape, "float64"), ir.data("w", (2, 2), "float64"), ir.data("n", (), "int64")


def feeds():
    arrays = {"x": floats(4, 3, 2, dtype="float64"), "w": floats(2, 2, seed=1, dtype="float64")}
    return [{**arrays, "n": n} for n in (0, 1, 3)]


@pytest.mark.parametrize("name", slow_if(CASES, "second_order", "noise", "scan_in_a_scan", "tensor_array"))
def test_gradient(name):
    with ir.Program(seed=0):
        x, w, n = inputs()
        check_gradients(weighed(CASES[name](x, w, n)), [x, w], *feeds())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["branch", "loop_over_outer_variables", "nested", "scan", "onnx_loop"])
def test_gradient_with_open_sizes_after_saving(name, tmp_path):
    def saved(loss, *_):
        loss.program.save(tmp_path / "program.gfp")
        return graphferry.load(tmp_path / "program.gfp")

    with ir.Program(seed=0):
        x, w, n = inputs((None, None, 2))
        check_gradients(weighed(CASES[name](x, w, n)), [x, w], *feeds(), program=saved)


@pytest.mark.parametrize("mode", slow_if(["training", "pruned", "for_test"], "training", "for_test"))
def test_batch_norm_and_dropout_in_a_loop_follow_the_mode(mode):
    programs = {
        "pruned": lambda *outputs: program.prune(outputs, ["x", "w", "n"]),
        "for_test": lambda *outputs: for_test(outputs),
    }

    def for_test(outputs):
        with ir.role_scope(ir.Role.FORWARD):
            ops.sum(*(ops.reduce_sum(y, keepdims=0) for y in outputs))
        return program.clone(for_test=True)

    with ir.Program(seed=0) as program:
        x, w, _ = inputs()
        _, ys = ir.scan(lambda _, row: (None, nn.dropout(ops.sin(nn.batch_norm(row @ w + 3)))), None, x)
        check_gradients(weighed(ys), [x, w], feeds()[0], program=programs.get(mode))


def test_weights_in_a_loop_learn_and_statistics_move_once_a_step():
    with ir.Program(seed=0) as program:
        x = ir.data("x", (2, 8, 3))
        last, _ = ir.scan(lambda h, row: (h + nn.linear(nn.batch_norm(row), 3), None), x[0] * 0, x)
        loss = nn.mse_loss(last, x[0] * 0 + 2)
        ir.optim.Adam(0.1).minimize(loss)
    session, batch = graphferry.Session(program), floats(2, 8, 3)
    losses = [session.run({"x": batch}, [loss])[0]]
    means = batch.mean(1)
    np.testing.assert_allclose(program["batch_norm/mean"].numpy(), 0.09 * means[0] + 0.1 * means[1], 1e-4)
    losses += [session.run({"x": batch}, [loss])[0] for _ in range(60)]
    assert losses[-1] < losses[0] / 100


def test_a_step_does_no_work_on_the_whole_of_a_sequence():
    with ir.Program() as program:
        x, w, n = inputs((50, 3, 2))
        outputs = repeated(
            n, lambda i, h: [ops.tanh(h @ w + x[i] + ir.cond(i > 0, lambda: x[i - 1], lambda: h))], x[0]
        )
        last, ys = ir.scan(lambda h, row: (h * row, h), outputs[0], x)
        pruned = program.prune(
            ir.gradients(weighed([last, ys]), [w, outputs[0]]) + ir.gradients(weighed(ys), [x])
        )
    inner = [op for loop in pruned.main.operators for block in loop.blocks for op in block.walk()]
    sizes = {pruned[op.outputs[0]].shape for op in inner if op.type != "copy"}
    assert (3, 2) in sizes and (50, 3, 2) not in sizes


def test_state_that_no_gradient_needs_may_have_no_rule():
    with ir.Program() as program:
        x = ir.data("x", ())
        y, _ = repeated(3, lambda i, v, other: (v * x, ops.hardmax(other * x)), 1.0, [1.0])
        stopped, _ = ir.scan(lambda v, _: (setattr(v, "stop_gradient", True) or v * x, None), x, np.zeros(3))
        gradients = ir.gradients(y, [x]) + ir.gradients(stopped, [x])
    assert run(program, {"x": 2}, gradients) == [12, 8]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda i, a, x: [a, ops.unique(x)[0]],
            r"while .*cannot differentiate Unique \(unique\w* at .*gradients.py",
        ),
        (lambda i, a, x: [ops.sequence_insert(a, x), x * a[0]], "appends one element to and does not read"),
    ],
)
def test_a_refusal_leaves_the_program_as_it_was(body, message):
    with ir.Program() as program:
        x = ir.data("x", (2,))
        loss = weighed(repeated(2, body, ops.sequence_construct([1.0, 2.0]), x)[1])
        before = str(program)
        with pytest.raises(GraphferryError, match=message):
            ir.gradients(loss, [x])
    assert str(program) == before


def test_the_gradient_of_an_activation_is_clipped_as_a_whole():
    def step(h, _):
        following = h * 3
        following.meta["clip"] = 2
        return following, None

    with ir.Program() as program:
        x = ir.data("x", (3,))
        h = x * 10
        h.meta["clip"] = (-1, 4)
        outside = ir.gradients(ops.reduce_sum(h * [3.0, -3.0, 1.0] + h * [3.0, 1.0, 1.0]), [x, h])
        inside = ir.gradients(ops.reduce_sum(ir.scan(step, x, np.zeros(5))[0]), [x])
        h.meta["clip"] = -1
        with pytest.raises(GraphferryError, match="a positive number, or a pair"):
            ir.gradients(ops.reduce_sum(h), [x])
    got = run(program, {"x": np.ones(3)}, outside + inside)
    assert [g.tolist() for g in got] == [[40, -10, 20], [4, -1, 2], [6, 6, 6]]


def test_a_gradient_operator_knows_its_forward_operator(tmp_path):
    with ir.Program() as program:
        x = ir.data("x", (2,))
        (y,) = repeated(2, lambda i, v: [ops.sin(v, name="inner")], ops.log(x, name="outer"))
        ir.gradients(ops.reduce_sum(y), [x])
    program.save(tmp_path / "program.gfp")
    operators = graphferry.load(tmp_path / "program.gfp").operators()
    origins = {op.type: op.meta.get("forward") for op in operators if op.role is ir.Role.BACKWARD}
    assert (origins["Cos"], origins["Div"]) == (("Sin", "inner"), ("Log", "outer"))
    assert origins["for"][0] == "while"


def random_statements(draw, pool, n, depth):
    """Add to `pool`, and assign to its members. Each is [2, 2]."""
    for _ in range(draw.randint(1, 3)):
        a, b, c = draw.choices(pool, k=3)
        kind = draw.choice(["new", "assign", "noise"] + ["if", "while", "scan", "call"] * (depth < 3))

        def block(*arguments, seed=draw.random(), outer=pool[:2] if kind == "call" else pool):  # noqa: B008
            own, inner = random.Random(seed), [*outer, *arguments]
            random_statements(own, inner, n, depth + 1)
            return own.choice(inner), inner[-1]

        if kind == "new":
            pool.append(ops.sin(a @ b + c[1]))
        elif kind == "assign":
            ir.assign(a, ops.sin(b * c))
        elif kind == "noise":
            pool.append(nn.dropout(a, 0.3))
        elif kind == "if":
            pool += ir.cond(a[0, 0] > 0.1, block, lambda b=b, c=c: (b, c * c))
        elif kind == "while":
            pool += repeated(n, lambda i, *state: block(*state), a, b)
        elif kind == "scan":
            last, rows = ir.scan(lambda state, row: block(state, state * row), a, b)
            pool += [last, rows[0] * rows[1]]
        else:
            pool += ir.function(block)(a)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("GRADIENT_DRAWS", 5))))
def test_gradients_of_a_random_program(seed):
    with ir.Program(seed=seed):
        x, w, n = inputs((4, 3, 2))
        pool = [x[0, :2], w * 1]
        random_statements(random.Random(seed), pool, n, 0)
        check_gradients(weighed(pool), [x, w], *feeds())


@pytest.mark.parametrize("name", slow_if(["nested", "onnx_loop"], "nested"))
def test_the_loops_of_an_onnx_file_have_the_same_gradients(name, tmp_path):
    with ir.Program() as program:
        x, w, n = inputs()
        loss = ops.identity(weighed(CASES[name](x, w, n)), name="loss")
    graphferry.export(program, tmp_path, outputs=[loss])
    loaded = graphferry.load(tmp_path, trainable=True)
    check_gradients(loaded["loss"], [loaded["x"], loaded["w"]], *feeds())
