"""The loop whose steps are independent."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir.building.control_flow import map_steps


def test_results_are_stacked_or_joined_also_when_saved_and_pruned(tmp_path):
    with ir.Program() as program:
        x = ir.data("x", ("rows", 3))
        results = map_steps(ir.ops.shape(x)[0], lambda i: (-x[i], x[i][x[i] > 1], x[i] * 2, i[None]), [1, 3])
    program.save(tmp_path / "map.gfp")
    pruned = graphferry.load(tmp_path / "map.gfp").prune([result.name for result in results[1:]])
    assert "Neg" not in [operator.type for operator in pruned.operators()]

    session = graphferry.Session(pruned)
    for rows in (0, 1, 4):
        array = np.arange(rows * 3, dtype="float32").reshape(rows, 3)
        for ours, expected in zip(
            session.run({"x": array}), [array[array > 1], array * 2, np.arange(rows)], strict=True
        ):
            np.testing.assert_array_equal(ours, expected, strict=True)


def test_results_that_could_differ_in_shape_but_not_in_length_are_not_stacked():
    with ir.Program(), pytest.raises(GraphferryError, match="at most one size may be open"):
        x = ir.data("x", (None, None, None))
        map_steps(ir.ops.shape(x)[0], lambda i: x[i])


def test_a_step_cannot_write_outside_itself():
    with ir.Program() as program:
        total = ir.parameter("total", np.int64(0))
        result = map_steps(ir.data("count", (), "int64"), lambda i: ir.assign(total, total + i) or i)
    with pytest.raises(GraphferryError, match="cannot write 'total'"):
        program.prune([result])
