"""Random operators draw afresh, from the right distributions, and resume from a save."""

import math

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from graphferry.ir.building.control_flow import map_steps
from support.differences import slow_if
from support.programs import run, types_in

SIZE = 64
HALVES = np.full((1, SIZE), 0.5, "float32")
DRAWS = {
    "RandomNormal": lambda x: ops.random_normal(shape=[1, SIZE]),
    "RandomNormalLike": lambda x: ops.random_normal_like(x, seed=3),
    "RandomUniform": lambda x: ops.random_uniform(shape=[1, SIZE]),
    "RandomUniformLike": ops.random_uniform_like,
    "Bernoulli": ops.bernoulli,
    "Multinomial": lambda x: ops.cast(ops.multinomial(x, sample_size=SIZE), to="float32"),
    "Dropout": lambda x: ops.dropout(x, 0.5, True),
}


def rows_of(results):
    return [row.tobytes() for result in results for row in result.reshape(-1, SIZE)]


@pytest.mark.parametrize("op_type", slow_if(DRAWS, "RandomNormal", "RandomUniform", "Bernoulli"))
def test_each_call_step_and_run_draws_afresh_and_a_save_resumes(op_type, tmp_path):
    with ir.Program() as program:
        x, noisy = ir.data("x", (1, SIZE)), ir.function(DRAWS[op_type])
        scanned = ir.scan(lambda *_: (None, noisy(x)), None, np.zeros(2))[1]
        results = [noisy(x), noisy(x), scanned, map_steps(ir.constant(2), lambda i: noisy(x))]
    session, feeds = graphferry.Session(program), {"x": HALVES}
    first = session.run(feeds, results)
    program.save(tmp_path / "noisy.gfp")
    second = session.run(feeds, results)
    assert len(set(rows_of(first + second))) == 12
    assert rows_of(run(graphferry.load(tmp_path / "noisy.gfp"), feeds, results)) == rows_of(second)

    pruned = program.prune(results, inputs=[x])
    inference = graphferry.Session(pruned)
    rows = rows_of(inference.run(feeds) + inference.run(feeds))
    if op_type == "Dropout":
        assert set(rows) == {HALVES.tobytes()}
    else:
        assert len(set(rows)) == 12
        assert op_type in types_in(pruned) and "BitShift" not in types_in(pruned)


def test_calls_keep_their_own_seeds_once_they_are_inlined_for_gradients():
    with ir.Program() as program:
        x, noisy = ir.data("x", (4,)), ir.function(lambda v: v * ops.random_normal_like(v))
        a, b = noisy(x), noisy(x)
        (gradient,) = ir.gradients(ops.reduce_sum(a + b), [x])
    for runs in (program, program.prune([a, b, gradient])):
        first, second, slope = run(runs, {"x": np.ones(4)}, [a, b, gradient])
        assert (first != second).all()
        np.testing.assert_allclose(slope, first + second, 1e-6)


def test_distributions():
    count = 20000
    chances = np.array([[0.1, 0, 0.2, 0.7, 0], [0, 0.5, 0.25, 0, 0.25]])
    with ir.Program(seed=0) as program, np.errstate(divide="ignore"):
        results = [
            ops.random_normal(shape=[count], mean=2, scale=3, dtype="float64"),
            ops.random_uniform_like(np.zeros(count, "int32"), low=-1, high=3, dtype="float32"),
            ops.bernoulli(np.tile(np.float32([0, 0.3, 1]), (count, 1)), dtype="bool"),
            ops.multinomial(np.log(chances) + 5, sample_size=count, dtype="int64"),
            *ops.dropout(np.ones(count, "float32"), 0.2, True, outputs=2),
            ops.dropout(np.ones(count, "float32"), 0.2, ir.data("training", (), "bool")),
        ]
    normal, uniform, coins, classes, dropped, mask, kept = run(program, {"training": False}, results)
    assert [x.dtype for x in (normal, uniform, coins, classes)] == ["float64", "float32", "bool", "int64"]
    for z in (-2, -1, 0, 0.5, 2):
        assert (normal < 2 + 3 * z).mean() == pytest.approx(0.5 + math.erf(z / 2**0.5) / 2, abs=0.012)
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.25, 0.5, 1]), [-1, 0, 1, 3], atol=0.05)
    np.testing.assert_allclose(coins.mean(0), [0, 0.3, 1], rtol=0.04)
    np.testing.assert_allclose([np.bincount(row, minlength=5) / count for row in classes], chances, rtol=0.07)
    np.testing.assert_allclose(dropped, mask * 1.25)
    assert mask.mean() == pytest.approx(0.8, abs=0.012) and (kept == 1).all()


def test_a_seed_of_its_own_decides_an_operators_numbers():
    def drawn(program_seed, seed):
        with ir.Program(seed=program_seed) as program:
            y = ops.random_uniform(shape=[4], seed=seed)
        return run(program, {}, [y])[0].tobytes()

    assert drawn(1, 5) == drawn(2, 5) != drawn(1, 6)
    assert drawn(1, None) == drawn(1, None) != drawn(2, None)


def test_a_run_does_not_need_the_inputs_of_draws_that_nothing_reads():
    with ir.Program() as program:
        y, other = nn.dropout(ir.data("x", (4,))), ir.data("other", (4,))
        ir.while_loop(lambda v: v[0] < 9, lambda v: nn.dropout(v) + 1, [ops.bernoulli(other)])
    assert set(run(program, {"x": np.ones(4)}, [y])[0]) <= {0, 2}


def test_an_override_passes_a_gradient_straight_through_a_draw():
    with ir.Program() as program:
        x = ir.data("x", (2,))
        with ir.gradient_override({"Bernoulli": "Identity"}):
            through = ops.bernoulli(x)
        gradients = ir.gradients(ops.reduce_sum(through * 3 + ops.bernoulli(x)), [x])
    assert run(program, {"x": [0.5, 0.5]}, gradients)[0].tolist() == [3, 3]


def test_a_gradient_is_refused_where_a_branch_would_draw_other_numbers():
    with ir.Program() as program:
        x = ir.data("x", (2,))
        y = ir.cond(x[0] > 0, lambda: x * ops.random_normal_like(x), lambda: x)
        gradients = ir.gradients(ops.reduce_sum(y), [x])
    with pytest.raises(GraphferryError, match="would draw other numbers"):
        program.prune(gradients)
    with ir.Program(), pytest.raises(GraphferryError, match="cannot be drawn again"):
        x = ir.data("x", (2,))
        (included,) = ir.include(program, {"x": x}, outputs=[y]).values()
        ir.gradients(ops.reduce_sum(included), [x])


def test_a_seed_gives_dropout_the_same_masks_in_every_release():
    """The masks were recorded with the first release."""
    with ir.Program(seed=1) as program:
        x = ir.data("x", (16,))
        results = [nn.dropout(x), nn.dropout(x)]
    session = graphferry.Session(program)
    masks = [y > 0 for _ in range(2) for y in session.run({"x": np.ones(16)}, results)]
    assert np.packbits(masks).tobytes().hex() == "760a821f0039725f"


def test_drawing_takes_no_names_from_the_users_operators():
    with ir.Program():
        x = ir.data("x", (2,))
        ir.cond(True, lambda: nn.dropout(x), lambda: ops.random_normal_like(x))
        ops.dropout(ops.random_normal_like(x), 0.5, True)
        assert [y.name for y in (x + x, x * x, x.astype("int32"))] == ["add", "mul", "cast"]


def test_calls_of_a_shared_layer_with_a_seed_draw_apart_in_inference():
    with ir.Program() as program:
        x, noisy = ir.data("x", (4,)), nn.shared(DRAWS["RandomNormalLike"], "noise")
        results = [noisy(x), noisy(x)]
    first, second = run(program.prune(results), {"x": np.ones(4)})
    assert (first != second).all()
