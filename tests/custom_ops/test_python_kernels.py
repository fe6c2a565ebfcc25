"""Kernels in Python, as the native library calls them inside a graph."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.custom_ops import CustomOp, catalog, library_path, register
from graphferry.custom_ops.declaration import PYTHON_DTYPES
from graphferry.runtime.errors import OutOfMemory


@pytest.fixture
def declare():
    """Return a function that registers the op `Mine`, until the test ends."""

    def declare(python, inputs=None, outputs=None, **more):
        inputs, outputs = inputs or {"x": "float32[n]"}, outputs or {"y": "float32[n]"}
        return register(CustomOp("Mine", inputs, outputs, domain="com.example", python=python, **more))

    yield declare
    catalog.OPS.pop("Mine", None)


def program_of(build, shape=("n",), dtype="float32"):
    with ir.Program() as program:
        y = ir.ops.identity(build(ir.data("x", shape, dtype)), name="y")
    return program.prune([y])


def answer(*values):
    return graphferry.Session(program_of(ir.ops.mine)).run({"x": np.float32(values)})[0]


def test_an_op_is_in_ir_ops_once_it_is_registered(declare):
    assert not hasattr(ir.ops, "mine")
    declare(np.cumsum)
    assert "mine" in dir(ir.ops) and "mine" in ir.ops.__all__
    assert ir.ops.mine(np.float32([1, 2, 3])).tolist() == [1, 3, 6]


def test_a_saved_program_asks_for_the_plugin_of_its_op(declare, tmp_path):
    declare(np.cumsum)
    program_of(ir.ops.mine).save(tmp_path / "mine.gfp")
    del catalog.OPS["Mine"]
    with pytest.raises(GraphferryError, match=r"Mine .* is not registered: .* --plugin"):
        graphferry.load(tmp_path / "mine.gfp")


def test_an_op_is_not_hidden_by_an_onnx_operator_with_a_like_name(monkeypatch):
    op = CustomOp("RELU", {"x": "float32[n]"}, {"y": "float32[n]"}, domain="com.example", python=np.negative)
    monkeypatch.setitem(catalog.OPS, op.name, op)
    assert ir.ops.relu(np.float32([2])).tolist() == [-2]


def test_an_export_runs_on_a_stock_session_with_the_library(declare, tmp_path):
    options = onnxruntime.SessionOptions()
    library = str(library_path())  # before the op is there
    declare(np.cumsum)
    graphferry.export(program_of(lambda x: ir.ops.mine(x * 2) + 1), tmp_path)
    options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", options, ["CPUExecutionProvider"])
    assert session.run(None, {"x": np.float32([1, 2, 3])})[0].tolist() == [3, 7, 13]


@pytest.mark.parametrize("dtype", [dtype for dtype in PYTHON_DTYPES if dtype != "string"])
def test_every_dtype_crosses_unchanged(declare, dtype):
    declare(np.transpose, {"x": f"{dtype}[a, b]"}, {"y": f"{dtype}[b, a]"})
    random = np.random.default_rng(0)
    for shape in [(2, 3), (0, 4), (1, 1)]:
        x = random.integers(0, 2 if dtype == "bool" else 127, shape).astype(dtype)
        np.testing.assert_array_equal(ir.ops.mine(x), x.T, strict=True)


def test_a_choice_of_dtypes_follows_the_input(declare):
    declare(lambda x: x / 3, {"x": "float32|float64[]"}, {"y": "float32|float64[]"})
    for dtype in (np.float32, np.float64):
        np.testing.assert_array_equal(ir.ops.mine(np.array(1, dtype)), np.array(1 / 3, dtype), strict=True)


@pytest.mark.parametrize("items", [[], [b""], [b"a\0\xff", b"", b"\0", bytes(range(256)) * 4096]])
def test_strings_are_any_bytes(declare, items):
    declare(lambda x: [b"\xfe" + item[::-1] for item in x], {"x": "string[n]"}, {"y": "string[n]"})
    session = graphferry.Session(program_of(ir.ops.mine, dtype="string"))
    (y,) = session.run({"x": np.array(items, object)})
    assert y.tolist() == [b"\xfe" + item[::-1] for item in items]


def test_attributes_arrive_in_their_declared_types(declare):
    seen = []
    defaults = {"flag": False, "count": 1, "rate": 0.5, "word": "", "axes": (), "means": (0.0,)}
    declare(lambda x, **attributes: seen.append(attributes) or x, attributes=defaults)
    given = {"flag": True, "count": -7, "rate": 0.25, "word": "né", "axes": (2**40, 1), "means": (1.5, 2.0)}
    for attributes in (given, defaults):
        ir.ops.mine(np.float32([1]), **attributes)
        assert repr(seen.pop()) == repr(attributes)


def test_a_kernel_finds_sizes_and_runs_in_a_loop(declare):
    outputs = {"values": "float32[found]", "counts": "int32[found]"}
    declare(lambda x: list(np.unique(x, return_counts=True)), outputs=outputs)

    def build(x):
        def step(i, total):
            return i + 1, total + ir.ops.reduce_sum(ir.ops.mine(x + total)[0], keepdims=0)

        return ir.while_loop(lambda i, total: i < 2, step, [ir.constant(0), ir.constant(0.0)])[1]

    assert graphferry.Session(program_of(build)).run({"x": np.float32([1, 1, 2])})[0] == 12


@pytest.mark.parametrize(
    ("python", "message"),
    [
        (lambda x: x[1:], r"returned \[1\] for y \[n\], which is \[2\] here"),
        (lambda x: x[None], r"returned \[1, 2\] for y \[n\]"),
        (lambda x: (x, x), "must return an array for y, not 2 results"),
        (lambda x: None, "must return an array for y, not a NoneType"),
        (lambda x: x * 1j, "returned complex64 for `y`, which is float32"),
        (lambda x: {}["k"], r"Mine: KeyError: 'k' \(at test_python_kernels.py:\d+\)"),
        (lambda x: sys.exit(3), "SystemExit: 3"),
    ],
)
def test_a_faulty_kernel_fails_its_call(declare, python, message):
    declare(python)
    with pytest.raises(GraphferryError, match=message):
        answer(1, 2)


@pytest.mark.parametrize(
    ("result", "message"), [([0.5], "returned float64"), (np.array([300]), "that uint8 cannot hold")]
)
def test_no_integer_is_changed_on_its_way_out(declare, result, message):
    declare(lambda x: result, outputs={"y": "uint8[n]"})
    with pytest.raises(GraphferryError, match=message):
        answer(1)


def test_found_sizes_must_agree(declare):
    declare(lambda x: (x, x[1:]), outputs={"a": "float32[found]", "b": "float32[found]"})
    with pytest.raises(GraphferryError, match=r"returned \[1\] for b \[found\], which is \[2\] here"):
        ir.ops.mine(np.float32([1, 2]))


def test_inputs_are_held_to_the_declaration_as_the_graph_runs(declare):
    declare(np.add, {"a": "float32[n]", "b": "float32[n]"})
    session = graphferry.Session(program_of(lambda x: ir.ops.mine(x, x[1:])))
    with pytest.raises(GraphferryError, match=r"Mine: expected a \[n\], b \[n\]; got a \[2\], b \[1\]"):
        session.run({"x": np.float32([1, 2])})


def test_lack_of_memory_is_told_apart(declare):
    declare(lambda x: np.empty(1 << 60, np.uint8))
    with pytest.raises(OutOfMemory):
        answer(1)


def test_ctrl_c_in_a_kernel_reaches_the_program(declare):
    declare(lambda x: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        with pytest.raises(KeyboardInterrupt):
            answer(1)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_threads_get_their_own_answers_and_errors(declare):
    def checked_square(x):
        if x[0] % 3 == 0:
            raise GraphferryError(f"not {x[0]:.0f}")
        return x * x

    declare(checked_square)
    session = graphferry.Session(program_of(ir.ops.mine))

    def ask(number):
        try:
            return session.run({"x": np.float32([number])})[0].item()
        except GraphferryError as error:
            return str(error).splitlines()[0]  # The next says where the op was built.

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(200))) == [n * n if n % 3 else f"Mine: not {n}" for n in range(200)]


def test_a_portable_export_needs_a_body(declare, tmp_path):
    declare(np.cumsum)
    with pytest.raises(GraphferryError, match=r"(?s)Mine.*without --portable"):
        graphferry.export(program_of(ir.ops.mine), tmp_path, portable=True)


def test_preparing_comes_before_any_call_and_can_fail_the_load(declare):
    seen = []

    def prepare(step):
        seen.append(step)
        if step < 0:
            raise GraphferryError("it goes backwards")

    declare(lambda x, step: x + step, attributes={"step": 1}, prepare=prepare)
    assert ir.ops.mine(np.float32([1]), step=2).tolist() == [3]
    assert seen == [2]
    with pytest.raises(GraphferryError, match="Mine: it goes backwards"):
        ir.ops.mine(np.float32([1]), step=-1)
