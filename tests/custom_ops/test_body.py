"""The builder of standard bodies."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from graphferry.custom_ops import CustomOp
from support.native_models import runner


def run(body, x, output="int64[]"):
    op = CustomOp("Test", {"x": "int64[]"}, {"y": output}, body=body)
    return runner("function", op, {}, [()])(np.array(x, np.int64))[0].tolist()


@pytest.mark.parametrize(
    ("start", "limit", "steps"), [(1, 200, 0), (6, 200, 8), (27, 200, 111), (27, 50, 50)]
)
def test_branch_inside_a_loop_counts_collatz_steps(start, limit, steps):
    def body(op, x):
        def step(n, count):
            n = op.branch(n % 2 > 0, lambda: 3 * n + 1, lambda: n / 2)
            return [n > 1, n, count + 1]

        return op.loop(limit, x > 1, step, x, 0)[1]

    assert run(body, start) == steps


def test_repeat_stacks_further_results():
    def body(op, x):
        return op.repeat(x, lambda turn, total: [total + turn, 10 - total], 0)[1]

    assert run(body, 5, "int64[turns]") == [10, 10, 9, 7, 4]


def test_require_fails_the_run_with_its_message():
    def body(op, x):
        return op.require(x > 0, x, otherwise="x must be positive")

    assert run(body, 3) == 3
    with pytest.raises(InvalidArgument, match="x must be positive"):
        run(body, -3)


def test_mistakes_are_caught_while_writing():
    with pytest.raises(AttributeError, match="ONNX has no op Sort"):
        run(lambda op, x: op.Sort(x), 1)
    with pytest.raises(TypeError, match=r"use Body\.branch"):
        run(lambda op, x: x if x > 0 else -x, 1)
