"""The builder of standard bodies."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from graphferry.custom_ops.body import Body


def run(function, x):
    inputs = [helper.make_tensor_value_info("x", TensorProto.INT64, [])]
    graph = helper.make_graph(function.node, "test", inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=function.opset_import, ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.array(x, np.int64)})[0].item()


@pytest.mark.parametrize(
    ("start", "limit", "steps"), [(1, 200, 0), (6, 200, 8), (27, 200, 111), (27, 50, 50)]
)
def test_branch_inside_a_loop_counts_collatz_steps(start, limit, steps):
    op = Body("x")
    (x,) = op.inputs

    def step(n, count):
        n = op.branch(n % 2 > 0, lambda: n * 3 + 1, lambda: n / 2)
        return [n > 1, n, count + 1]

    _, count = op.loop(limit, x > 1, step, x, 0)
    assert run(op.function("Collatz", y=count), start) == steps


def test_require_fails_the_run_with_its_message():
    op = Body("x")
    (x,) = op.inputs
    function = op.function("Positive", y=op.require(x > 0, x, otherwise="x must be positive"))
    assert run(function, 3) == 3
    with pytest.raises(InvalidArgument, match="x must be positive"):
        run(function, -3)


def test_mistakes_are_caught_while_writing():
    op = Body("x")
    with pytest.raises(AttributeError, match="ONNX has no op Sort"):
        op.Sort(*op.inputs)
    with pytest.raises(TypeError, match=r"use Body\.branch"):
        bool(op.inputs[0] > 0)
