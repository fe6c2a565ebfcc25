"""Writing a standard body."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import graphferry
from graphferry import ir
from graphferry.custom_ops import CustomOp
from graphferry.custom_ops.catalog import OPS
from graphferry.ir.building.builder import apply_custom
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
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


def test_a_condition_may_be_a_vector_of_one_element():
    assert run(lambda op, x: op.require(op.Unsqueeze(x, [0]) > 0, x, otherwise="x is not positive"), 3) == 3


def test_filled_is_int64_for_any_integer():
    assert run(lambda op, x: op.filled(op.shape(2), np.int32(4)) + x, 1, "int64[2]") == [5, 5]


def test_mistakes_are_caught_while_writing():
    with pytest.raises(AttributeError, match="ONNX has no op Sort"):
        run(lambda op, x: op.Sort(x), 1)
    with pytest.raises(TypeError, match=r"use Body\.branch"):
        run(lambda op, x: x if x > 0 else -x, 1)


def run_on(body, x, tmp_path, *, portable, monkeypatch):
    """Export a user's op, which has no kernel, and run it on a stock runtime."""
    axes = ", ".join(f"size{i}" for i in range(x.ndim))
    op = CustomOp("Own", {"x": f"{x.dtype}[{axes}]"}, {"y": f"{x.dtype}[found]"}, body=body, domain="own")
    monkeypatch.setitem(OPS, op.name, op)
    with ir.Program() as program:
        (y,) = apply_custom(op.name, [ir.data("x", [None] * x.ndim, x.dtype)], {})
    path = graphferry.export(program, tmp_path, outputs=[y], portable=portable).path
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"x": x})[0]


@pytest.fixture(params=[False, True], ids=["function", "inlined"])
def run_body(request, tmp_path, monkeypatch):
    return lambda body, x: run_on(body, x, tmp_path, portable=request.param, monkeypatch=monkeypatch)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_literal_takes_the_dtype_beside_it(run_body, dtype):
    x = np.array([1, -2, 3], dtype)
    y = run_body(lambda op, x: op.Where(x > 0, x * 2 + 1, 7), x)
    np.testing.assert_array_equal(y, np.array([3, 7, 7], dtype), strict=True)


def test_a_body_gets_the_work_arounds_for_missing_and_wrong_kernels(run_body):
    x = np.array([0.5, -3.0])
    np.testing.assert_allclose(run_body(lambda op, x: op.Atan(x), x), np.arctan(x), rtol=1e-14)
    large = np.array([2**31 + i for i in range(16)] + [2**53 + 1])
    assert run_body(lambda op, x: op.ReduceSum(op.Max(x, 5)), large).tolist() == [sum(large.tolist())]


def test_a_body_is_guarded_against_the_optimizer(run_body):
    x = np.arange(9, dtype="float32").reshape(3, 3)
    y = run_body(lambda op, x: op.Transpose(x, perm=[1, 0]) @ x[0], x)
    np.testing.assert_array_equal(y, x.T @ x[0])


def test_attributes_may_be_onnxs_own_messages(run_body):
    total, item, out, row = (helper.make_tensor_value_info(n, TensorProto.FLOAT, []) for n in "abcd")
    nodes = [helper.make_node("Add", ["a", "b"], ["c"]), helper.make_node("Identity", ["c"], ["d"])]
    running_sum = helper.make_graph(nodes, "sum", [total, item], [out, row])

    def body(op, x):
        start = op.Constant(value=helper.make_tensor("start", TensorProto.FLOAT, [], [10]), name="start")
        _, sums = op.node(
            "Scan", start, op.Cast(x, to=TensorProto.FLOAT), outputs=2, body=running_sum, num_scan_inputs=1
        )
        return sums * op.Constant(value_float=2.0)

    assert run_body(body, np.array([1, 2, 3], "float32")).tolist() == [22, 26, 32]


def test_a_body_that_returns_another_dtype_is_refused(run_body):
    with pytest.raises(graphferry.GraphferryError, match=r"Own's body returns bool\[.*declares float32"):
        run_body(lambda op, x: x > 0, np.zeros(2, "float32"))


ARITHMETIC = "x ** 2, 2 ** abs(x), x // 2, x // -2, 7 // x, x % 3, x % -3, 7 % x, 1 - x, 1 + x * -2"


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_pythons_arithmetic_means_what_it_does_in_numpy(run_body, dtype):
    expressions = ARITHMETIC + (", abs(x) ** 0.1, x // 0.1, x % 0.75, 3 / x" if "float" in dtype else "")
    x = np.array([-7, -6, -1, 1, 2, 5], dtype)
    y = run_body(lambda op, x: op.Concat(*eval(expressions, {"x": x}), axis=0), x)
    expected = np.concatenate(eval(expressions, {"x": x}))
    np.testing.assert_allclose(y, expected, rtol=1e-6 if dtype == "float32" else 1e-14, strict=True)


def test_a_body_has_the_short_forms_of_a_rule(run_body):
    def body(op, x):
        first, second = op.several("Split", 2, x, num_outputs=2)
        kept = op.Where((x > 1) ^ (x > 2), x, op.scalar(first) + second * op.constant(10, x.dtype))
        return op.Reshape(kept, op.ints(-1))

    assert run_body(body, np.array([1.0, 2.0])).tolist() == [21, 2]


def test_a_body_may_return_a_literal(run_body):
    np.testing.assert_array_equal(run_body(lambda op, x: np.arange(2), np.zeros(1)), [0.0, 1.0], strict=True)


def test_a_body_that_returns_nothing_is_refused(run_body):
    with pytest.raises(graphferry.GraphferryError, match="Own's body must return y"):
        run_body(lambda op, x: None, np.zeros(2))


def test_a_rule_may_give_a_custom_op_a_literal():
    (inverse,) = Emitter(GraphWriter()).custom("Inverse", [[[0, 2], [4, 0]]])
    assert (inverse.dtype, inverse.shape) == ("float32", (1, 2, 2))
