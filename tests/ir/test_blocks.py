"""`ir.scan`, functions with weights, and the depth of nesting."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_carries_its_state_and_stacks_its_results(reverse, tmp_path):
    with ir.Program() as program:
        x, first = ir.data("x", ("time", "batch", 2)), ir.data("first", ("batch", 2))
        (total, count), sums = ir.scan(
            lambda state, row: ((state[0] + row, state[1] + 1), state[0] + row),
            (first, 0),
            x,
            reverse=reverse,
        )
    assert sums.shape == x.shape
    graphferry.export(program, tmp_path, outputs=[total, count, sums])
    session, start = graphferry.Session(tmp_path), floats(3, 2)
    for steps in (0, 1, 4):
        rows, order = floats(steps, 3, 2), -1 if reverse else 1
        expected = [start + rows.sum(0), np.int64(steps), (start + rows[::order].cumsum(0))[::order]]
        for got, want in zip(session.run({"x": rows, "first": start}), expected, strict=True):
            np.testing.assert_allclose(got, want, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("step", "xs", "message"),
    [
        (lambda s, x: s, np.zeros(2), "returns a pair"),
        (lambda s, x: ((s, s), None), np.zeros(2), "one has 1 values and the other 2"),
        (lambda s, x: (s, None), (np.zeros(2), np.zeros(3)), "differ in length"),
        (lambda s, x: (s, None), 1.0, "needs a first axis"),
        (lambda s, x: (s, "text"), np.zeros(2), "a tensor of numbers"),
    ],
)
def test_a_wrong_scan_is_refused(step, xs, message):
    with ir.Program(), pytest.raises(GraphferryError, match=message):
        ir.scan(step, 0.0, xs)


def test_a_scan_checks_its_sizes_as_it_runs():
    with ir.Program() as program:
        a, b, m = ir.data("a", (None,)), ir.data("b", (None,)), ir.data("m", (None, None))
        _, y = ir.scan(lambda state, _: (ops.transpose(state), state), m, (a, b))
    session = graphferry.Session(program)
    with pytest.raises(GraphferryError, match="differ in length"):
        session.run({"a": [1, 2], "b": [1, 2, 3], "m": floats(2, 2)}, [y])
    with pytest.raises(GraphferryError, match="differ in shape"):
        session.run({"a": [1, 2], "b": [1, 2], "m": floats(2, 3)}, [y])


def test_a_function_has_the_same_weights_at_every_shape():
    with ir.Program() as program:
        inner = ir.function(lambda v: nn.linear(v, 4))
        block = ir.function(lambda v: nn.layer_norm(inner(v) + inner(v * 2)))
        x = ir.data("x", ("batch", "time", 4))
        results = [block(x)[:, -1], block(x[:, -1]), block(x[:, -1:])[:, 0]]
    assert len(program.parameters()) == 4
    whole, *last = run(program, {"x": floats(2, 3, 4)}, results)
    np.testing.assert_allclose(last, [whole, whole], atol=1e-5)


def nested(v, depth, innermost=ops.neg):
    if not depth:
        return innermost(v)
    if depth % 2:
        return ir.cond(v[0] > 0, lambda: nested(v + 1, depth - 1, innermost), lambda: v)
    return ir.scan(lambda state, _: (nested(state + 1, depth - 1, innermost), None), v, v)[0]


def test_the_deepest_nesting_is_saved_exported_and_loaded(tmp_path):
    with ir.Program() as program:
        y = nested(ir.data("x", (1,)), 30)
    program.save(tmp_path / "deep.gfp")
    graphferry.export(graphferry.load(tmp_path / "deep.gfp"), tmp_path / "deep", outputs=[y.name])
    assert run(graphferry.load(tmp_path / "deep"), {"x": [1]}) == [-31]


def test_deeper_nesting_is_refused_also_through_functions_and_includes():
    with ir.Program() as part:
        y = nested(ir.data("x", (1,)), 16)
    shared = ir.function(lambda v: nested(v, 16))
    for innermost in (
        lambda v: nested(v, 16),
        shared,
        lambda v: ir.include(part, {"x": v}, outputs=[y])[y.name],
    ):
        with ir.Program(), pytest.raises(GraphferryError, match="more than 30 deep"):
            nested(ir.data("x", (1,)), 15, innermost)


def test_an_export_that_protobuf_could_not_read_is_refused(tmp_path):
    with ir.Program() as program:
        x, flag = ir.data("x", (1,)), ir.data("flag", (), "bool")
        block = ir.Block(results=("x",))
        for depth in range(32):
            y = program.add(ir.Variable(program, f"y{depth}", x.type))
            branch = ir.Operator(
                "core", "if", (flag.name,), (y.name,), blocks=(block, ir.Block(results=("x",)))
            )
            block = ir.Block((branch,), results=(y.name,), local=frozenset([y.name]))
        program.append(branch)
    with pytest.raises(GraphferryError, match="nest over 30 deep"):
        graphferry.export(program, tmp_path, outputs=[y])


def test_blocks_take_and_return_variables_in_tuples_and_dicts():
    @ir.function
    def accumulated(state, *, row):
        total, largest = state["so far"]
        return {"so far": (total + row, ops.max(largest, row)), "last": row}

    with ir.Program() as program:
        x = ir.data("x", ("time", 2))
        first = {"last": x[0], "so far": (x[0] * 0, x[0])}
        state, rows = ir.scan(lambda s, row: (accumulated(s, row=row), {"last": s["last"]}), first, x)
        _, pair = ir.while_loop(lambda i, _: i < 3, lambda i, p: (i + 1, p[::-1]), [0, state["so far"]])
        chosen = ir.cond(x[0, 0] > 9, lambda: {"a": x, "b": (x[0], x[0])}, lambda: {"b": pair, "a": -x})
        with pytest.raises(GraphferryError, match=r"keys \['a'\] and the other \['b'\]"):
            ir.cond(True, lambda: {"a": x}, lambda: {"b": x})
        with pytest.raises(GraphferryError, match=r"keys \['a'\] and the other \['b'\]"):
            ir.while_loop(lambda _: False, lambda s: {"b": s["a"]}, [{"a": x}])
    x = floats(3, 2)
    found = run(program, {"x": x}, [rows["last"], chosen["a"], *chosen["b"]])
    for got, want in zip(found, [x[[0, 0, 1]], -x, x.max(0), x.sum(0)], strict=True):
        np.testing.assert_allclose(got, want, atol=1e-6)
