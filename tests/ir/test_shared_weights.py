"""Layers that are called again with the same weights."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run


def names(program):
    return [weight.name for weight in program.parameters()]


def mlp(x):
    return nn.linear(ops.relu(nn.linear(x, 5, bias=False)), 4, bias=False)


def test_calls_at_any_shape_and_from_any_scope_have_the_same_weights():
    with ir.Program() as program:
        x, block = ir.data("x", ("batch", 3, 4)), nn.shared(mlp, "block")
        first = block(x)
        with ir.name_scope("elsewhere"):
            second = block(x[:, -1])
        with ir.name_scope("block"):
            nn.linear(x, 2, bias=False)
    assert names(program) == ["block/linear/weight", "block/linear_1/weight", "block_1/linear/weight"]
    a, b, _ = (weight.numpy() for weight in program.parameters())
    whole, last = run(program, {"x": floats(2, 3, 4)}, [first, second])
    np.testing.assert_allclose(whole, np.maximum(floats(2, 3, 4) @ a, 0) @ b, atol=1e-5)
    np.testing.assert_allclose(last, whole[:, -1], atol=1e-5)


def test_shared_functions_nest_and_hold_parameters_of_their_own():
    def model(x):
        twice = nn.shared(nn.layer_norm, "norm")
        return twice(twice(x)) * ir.parameter("gain", np.random.default_rng().random(4, "float32"))

    with ir.Program() as program:
        call = nn.shared(model, "model")
        call(call(ir.data("x", (2, 4))))
    assert names(program) == ["model/norm/layer_norm/scale", "model/norm/layer_norm/bias", "model/gain"]


def test_a_loop_that_is_traced_twice_numbers_its_layers_as_one_that_is_traced_once():
    def grow(x):
        def step(i, rows):
            return i + 1, ops.concat(rows, mlp(rows), axis=0)

        return ir.while_loop(lambda i, _: i < 2, step, [0, x])[1]

    with ir.Program() as program:
        call = nn.shared(grow, "grow")
        results = [call(ir.data("fixed", (1, 4))), call(ir.data("open", (None, 4)))]
    assert names(program) == ["grow/linear/weight", "grow/linear_1/weight"]
    np.testing.assert_allclose(*run(program, {"fixed": floats(1, 4), "open": floats(1, 4)}, results))


def test_a_loaded_program_has_its_weights_found_by_name(tmp_path):
    with ir.Program() as program:
        nn.shared(mlp, "block")(ir.data("x", (2, 4)))
    program.save(tmp_path / "saved.gfp")
    with graphferry.load(tmp_path / "saved.gfp") as loaded:
        nn.shared(mlp, "block")(ir.data("other", (7, 4)))
    assert names(loaded) == names(program)


def test_a_call_that_needs_other_weights_is_refused_and_leaves_nothing():
    with ir.Program() as program:
        x, head = ir.data("x", (2, 4)), nn.shared(nn.linear, "head")
        head(x, 3, bias=False)
        before = list(program)
        with pytest.raises(GraphferryError, match=r"'head/linear/weight' is float32\[4, 3\].*\[4, 5\]"):
            head(x, 5, bias=False)
        with pytest.raises(GraphferryError, match="the first made no 'head/linear/bias'"):
            head(x, 3)
    assert list(program) == before


def test_a_shared_scope_may_follow_one_whose_name_lies_inside_it(tmp_path):
    with ir.Program() as program:
        nn.shared(nn.linear, "enc/in")(ir.data("x", (2, 4)), 4, bias=False)
    program.save(tmp_path / "saved.gfp")
    for each in (program, graphferry.load(tmp_path / "saved.gfp")):
        with each:
            encode = nn.shared(nn.linear, "enc")
            encode(encode(each["x"], 4, bias=False), 4, bias=False)
            with pytest.raises(GraphferryError, match="the first made no 'enc/linear/bias'"):
                encode(each["x"], 4)
        assert names(each) == ["enc/in/linear/weight", "enc/linear/weight"]
