"""A fault of onnxruntime's optimizer that the table does not know is caught by running without it."""

import random

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import graphferry
from graphferry import ir
from graphferry.exporter import barriers
from graphferry.ir import ops
from graphferry.runtime.optimizer import search
from graphferry.runtime.optimizer.blame import fewest_needed
from graphferry.runtime.optimizer.table import Fault
from graphferry.runtime.optimizer.trial import checked
from graphferry.runtime.runner import Runner
from graphferry.samples.file import Run
from graphferry.verification import Tolerance
from graphferry.verification.culprit import find_faulty_pass
from support.serving import serve

X = np.arange(6, dtype="float32").reshape(3, 2)
FEEDS = {"x": X, "n": np.array(2)}
REVERSING = """(float[3,2] x, int64 n) => (float[?,2] y) <int64 m = {-1}> {
    i = Range(n, m, m)  y = Gather(x, i) }"""


@pytest.fixture(autouse=True)
def empty_table(monkeypatch):
    monkeypatch.setattr(search, "FAULTS", [])


def serialized(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}').SerializeToString()


def export_reversal(folder, **options):
    with ir.Program() as program:
        x, n = ir.data("x", (3, 2)), ir.data("n", (), "int64")
        y = ops.abs(ops.gather(ops.relu(x), ops.range(n, -1, -1)))
    return graphferry.export(program, folder, outputs=[y], **options)


def stock_answer(path, **options):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"], **options)
    return session.run(None, FEEDS)[0]


def test_only_the_faulty_pass_is_turned_off():
    runner = Runner(serialized(REVERSING))
    assert runner.run(None, FEEDS)[0].size == 0
    mended = checked(runner)
    assert mended.options.passes_off == ["GatherToSliceFusion"]
    np.testing.assert_array_equal(mended.run(None, FEEDS)[0], X[::-1])


def test_a_file_that_only_the_optimizer_refuses_is_loaded():
    runner = Runner(
        serialized("""(float[3,2] x) => (float[3,2] y) <float one = {1}> {
        m = Cast<to=1>(x)  e = Exp(x)  q = Div(one, e)  y = Mul(q, m) }""")
    )
    assert runner.options.passes_off
    np.testing.assert_allclose(runner.run(None, {"x": X})[0], X / np.exp(X), rtol=1e-6)


def test_a_random_model_keeps_every_pass():
    runner = Runner(serialized("(float[64] x) => (float[64] y) { r = RandomNormalLike(x)  y = Add(x, r) }"))
    assert checked(runner) is runner


def test_a_session_is_tried_on_its_first_inputs(tmp_path):
    (tmp_path / "model.onnx").write_bytes(serialized(REVERSING))
    np.testing.assert_array_equal(graphferry.Session(tmp_path).run(FEEDS)[0], X[::-1])


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_session_keeps_the_model_that_it_loaded(is_replaced, tmp_path):
    file = tmp_path / "model.onnx"
    file.write_bytes(serialized("(float[3,2] x) => (float[3,2] y) { y = Neg(x) }"))
    session = graphferry.Session(file)
    file.unlink()
    if is_replaced:
        file.write_bytes(serialized("(float[3,2] x) => (float[3,2] y) { y = Abs(x) }"))
    np.testing.assert_array_equal(session.run({"x": X})[0], -X)


def test_an_export_gets_one_barrier(tmp_path):
    assert stock_answer(export_reversal(tmp_path, check=False).path).size == 0
    exported = export_reversal(tmp_path)
    np.testing.assert_array_equal(stock_answer(exported.path), X[::-1])
    assert [node.op_type for node in onnx.load(exported.path).graph.node].count("Max") == 1
    assert not exported.report.notes


def test_where_no_barrier_helps_the_export_names_the_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(barriers, "can_take_barrier", lambda edge: False)
    exported = export_reversal(tmp_path)
    assert exported.report.notes[-1].endswith("disabled_optimizers=['GatherToSliceFusion']")
    following_the_note = stock_answer(exported.path, disabled_optimizers=["GatherToSliceFusion"])
    np.testing.assert_array_equal(following_the_note, X[::-1])
    np.testing.assert_array_equal(Runner(exported.path).run(None, FEEDS)[0], X[::-1])


def test_a_fault_that_no_barrier_breaks_gets_only_one(tmp_path, monkeypatch):
    stubborn = Fault(("SomePass",), frozenset(["Abs"]), frozenset(), lambda node: (node, 0))
    monkeypatch.setattr(search, "FAULTS", [stubborn])
    with ir.Program() as program, ir.name_scope("layer"):
        y = ops.abs(ir.data("x", (3,)))
    exported = graphferry.export(program, tmp_path, outputs=[y])
    assert [node.op_type for node in onnx.load(exported.path).graph.node] == ["Max", "Abs"]
    assert "SomePass" in exported.report.notes[-1]


def test_the_server_tries_a_model_as_it_loads(tmp_path):
    (tmp_path / "model.onnx").write_bytes(serialized(REVERSING))
    (tmp_path / "forgetful.py").write_text(
        "from graphferry.runtime.optimizer import search\nsearch.FAULTS.clear()"
    )
    with serve(tmp_path / "model.onnx", "--plugin", tmp_path / "forgetful.py") as server:
        server.wait_for_log("may change its answers: GatherToSliceFusion")


def test_verify_names_the_pass_and_only_if_it_is_the_cause():
    runner, tolerance = Runner(serialized(REVERSING)), Tolerance(1e-5, 1e-5)
    assert "['GatherToSliceFusion']" in find_faulty_pass(runner, Run(FEEDS, {"y": X[::-1]}), tolerance)
    assert find_faulty_pass(runner, Run(FEEDS, {"y": X}), tolerance) is None


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_exactly_the_remedies_that_are_needed(seed):
    chance = random.Random(seed)
    remedies = range(chance.randint(3, 70))
    needed = set(chance.sample(remedies, chance.randint(0, 3)))
    assert sorted(fewest_needed(remedies, needed.issubset)) == sorted(needed)
    assert fewest_needed(remedies, (needed | {-1}).issubset) is None
