"""Subgraphs, functions, other domains, and what a file declares."""

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.custom_ops import CustomOp, catalog, register
from graphferry.verification import Tolerance, verify
from support.onnx_models import answers, assert_export_agrees, floats, parsed, written

LOOP = """g (float[n, 2] x, int64 count) => (float[] total, float[] grown, float[] rows) <int64 zero = {0}> {
    start = Gather(x, zero)
    total, grown, rows = Loop(count, , start, start) <body = b (int64 i, bool on, float[2] sum, float[] all)
        => (bool again, float[] next, float[] longer, float[2] row) <int64 two = {2}> {
        row = Gather(x, i)
        is_early = Less(i, two)
        next = If(is_early) <
            then_branch = a () => (float[] t) { t = Add(sum, row) },
            else_branch = b () => (float[] t) { t = Mul(sum, row) }>
        longer = Concat <axis = 0> (all, row)
        again = Identity(on)
    }>
}"""
FUNCTIONS = """g (float[n, 3] x) => (float[] y) { t = local.Outer <slope = 0.5> (x)  y = local.Outer(t, x) }
    <domain: "local", opset_import: ["" : 11, "local" : 1]> Outer <slope: float = 3.0> (x, more) => (y) {
        t = local.Inner <alpha: float = @slope> (x)
        y = local.Inner:soft(t)
    }
    <domain: "local", opset_import: ["" : 11]> Inner <alpha> (x) => (y) {
        y = LeakyRelu <alpha: float = @alpha> (x)
    }
    <domain: "local", overload: "soft", opset_import: ["" : 11]> Inner <alpha> (x) => (y) {
        y = Elu <alpha: float = @alpha> (x)
    }"""
CHAIN = """g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}>
    { h = MatMul(x, w)  r = Relu(h)  y = Softmax(r) }"""


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_with_a_branch_growing_state_and_rows(count, tmp_path):
    assert_export_agrees(written(tmp_path, LOOP), {"x": floats(4, 2), "count": np.array(count)})


@pytest.mark.parametrize("output", ["total", "rows"])
def test_a_loop_is_saved_included_and_pruned_to_one_output(output, tmp_path):
    file, feeds = written(tmp_path, LOOP), {"x": floats(4, 2), "count": np.array(3)}
    graphferry.load(file).save(tmp_path / "loop.gfp")
    with ir.Program() as program:
        inputs = {"x": ir.data("x", ("n", 2), "float32"), "count": ir.data("count", (), "int64")}
        y = ir.include(graphferry.load(tmp_path / "loop.gfp"), inputs)[output]
    pruned = program.prune([y])
    pruned.verify()
    assert "Concat" not in {operator.type for operator in pruned.operators()}
    expected = dict(zip(["total", "grown", "rows"], answers(file, feeds), strict=True))[output]
    np.testing.assert_array_equal(graphferry.Session(pruned).run(feeds)[0], expected)


def test_a_scan_along_other_axes_and_backwards(tmp_path):
    text = """g (float[2] start, float[2, n] x) => (float[] last, float[] rows) {
        last, rows = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] sum, float[2] column) => (float[2] next, float[2] row)
                { next = Sub(column, sum)  row = Neg(next) }> }"""
    assert_export_agrees(written(tmp_path, text, 11), {"start": floats(2), "x": floats(2, 3)})


def test_functions_with_overloads_and_attributes_that_are_passed_on(tmp_path):
    x = floats(2, 3)
    expected = x
    for slope in (0.5, 3):
        expected = np.where(expected > 0, expected, np.expm1(expected * slope))
    program = graphferry.load(written(tmp_path, FUNCTIONS, 11))
    np.testing.assert_allclose(graphferry.Session(program).run({"x": x})[0], expected, rtol=1e-5)


def test_nodes_may_come_in_any_order(tmp_path):
    model = parsed(LOOP)
    model.graph.node.reverse()
    assert_export_agrees(written(tmp_path, model), {"x": floats(4, 2), "count": np.array(2)})


def test_sizes_of_one_name_need_not_be_equal_nor_declared_shapes_true(tmp_path):
    text = """g (float[N, N] x, float[N] z, seq(float[7]) list) => (int64[] y, bool[] same, int64[] first)
        <float[9, 9, 9] t, int64 zero = {0}, int64 one = {1}> {
        t = Relu(x)  s = Shape(t)  n = Shape(z)  y = Concat <axis = 0> (s, n)
        a = Gather(s, zero)  b = Gather(s, one)  same = Equal(a, b)
        element = SequenceAt(list, zero)  first = Shape(element) }"""
    program = graphferry.load(written(tmp_path, text))
    results = graphferry.Session(program).run({"x": floats(2, 3), "z": floats(4), "list": [floats(5)]})
    assert [result.tolist() for result in results] == [[2, 3, 4], False, [5]]


def test_a_session_runs_a_file_that_gives_all_its_sizes_one_name(tmp_path):
    file = written(tmp_path, "g (float[N, N] x) => (float[N, N] y) { y = Neg(x) }")
    assert graphferry.Session(file).run({"x": [[1, 2]]})[0].tolist() == [[-1, -2]]


@pytest.mark.parametrize(("ir_version", "inputs"), [(3, ["x"]), (10, ["x", "gain"])])
def test_an_input_with_an_initializer_is_optional(ir_version, inputs, tmp_path):
    text = "g (float[2] x, float gain) => (float[2] y) <float gain = {2}> { y = Mul(x, gain) }"
    exported = graphferry.export(written(tmp_path, parsed(text, 9, ir_version)), tmp_path / "out")
    session = graphferry.Session(exported.path)
    assert list(exported.inputs) == inputs
    assert session.run({"x": [1, 2]})[0].tolist() == [2, 4]
    if "gain" in inputs:
        assert session.run({"x": [1, 2], "gain": 3})[0].tolist() == [3, 6]


def test_options_cut_fix_and_rename(tmp_path):
    options = {
        "inputs": ["h"],
        "outputs": ["r"],
        "shapes": {"h": (3, 2)},
        "rename": {"r": "out"},
        "opset": 13,
    }
    exported = graphferry.export(written(tmp_path, CHAIN, 9), tmp_path / "out", **options)
    assert {name: str(value_type) for name, value_type in exported.outputs.items()} == {
        "out": "float32[3, 2]"
    }
    np.testing.assert_array_equal(answers(exported.path, {"h": floats(3, 2)})[0], floats(3, 2).clip(0))


@pytest.mark.parametrize("options", [{}, {"inputs": ["h"], "outputs": ["r"]}, {"precision": "fp16"}])
def test_verify_compares_with_onnxruntime(options, tmp_path):
    file, tolerance = written(tmp_path, CHAIN, 9), Tolerance(1e-2, 1e-2)
    verdict = verify(file, tmp_path / "out", python="none", data=(), seed=0, tolerance=tolerance, **options)
    assert verdict.culprit is None and len(verdict.runs) == 2 and "onnxruntime" in verdict.framework


def test_verify_names_the_operator_that_differs(tmp_path, monkeypatch):
    from graphferry.exporter.onnx import dialects

    file = written(tmp_path, "g (float[2, 3, 4] x) => (float[] y) { t = Softmax(x)  y = Neg(t) }", 9)
    graphferry.load(file)
    monkeypatch.delitem(dialects.named("onnx@1").rules, "Softmax")
    verdict = verify(file, tmp_path / "out", python="none", data=(), seed=0, tolerance=Tolerance(1e-3, 1e-4))
    assert "The first operator that differs is onnx.Softmax (t)" in verdict.culprit


# Other domains


def test_onnxruntimes_own_operators_stay(tmp_path):
    text = """g (float[n, 3, 2] x) => (float[] y, float[] sum) <float[2] gain = {1, 2}> {
        t = Transpose <perm = [1, 0, 2]> (x)  g = com.microsoft.Gelu(t)  b = Transpose <perm = [1, 0, 2]> (g)
        y, , , sum = com.microsoft.SkipLayerNormalization(b, x, gain) }"""
    file = written(tmp_path, text)
    assert graphferry.load(file)["g"].shape == (3, None, 2)
    assert_export_agrees(file, {"x": floats(4, 3, 2)})
    with pytest.raises(GraphferryError, match=r"com\.microsoft@1\.Gelu has no form in standard ONNX"):
        graphferry.export(file, tmp_path / "out", portable=True)


def test_a_classifier_with_labels_and_maps(tmp_path):
    text = """g (float[n, 2] x) => (string[n] name, seq(map(int64, float)) scores) {
        label, p = ai.onnx.ml.LinearClassifier <coefficients = [1.0, 2.0, -1.0, 0.5], intercepts = [0.0, 1.0],
            classlabels_ints = [0, 1]> (x)
        name = ai.onnx.ml.LabelEncoder <classes_strings = ["no", "yes"]> (label)
        scores = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (p) }"""
    assert_export_agrees(written(tmp_path, text, 12), {"x": floats(5, 2)}, portable=True)


def test_an_unknown_op_needs_a_kernel_unless_it_is_cut_off(tmp_path):
    file = written(tmp_path, "g (float[n] x) => (float[n] y) { h = Neg(x)  t = local.Twice(h)  y = Abs(t) }")
    with pytest.raises(
        GraphferryError, match=r"(?s)local@1\.Twice: there is no kernel.*--op-library.*--outputs h"
    ):
        graphferry.export(file, tmp_path / "out")
    register(
        CustomOp("Twice", {"x": "float32[n]"}, {"y": "float32[n]"}, domain="local", python=lambda x: 2 * x)
    )
    try:
        assert graphferry.Session(graphferry.load(file)).run({"x": [1, -2]})[0].tolist() == [2, 4]
    finally:
        del catalog.OPS["Twice"]


def test_a_library_gives_the_types_of_an_op_that_is_not_declared(tmp_path, monkeypatch):
    with ir.Program() as program:
        y = ir.ops.resize_picture(ir.data("x", (2, 2, 1), "float32"), [4, 4], np.zeros(2), method="nearest")
        z = -y
    model = onnx.load(graphferry.export(program, tmp_path / "first", outputs=[z], check=False).path)
    del model.graph.value_info[:], model.functions[:]
    for node in model.graph.node:
        node.overload = ""
    monkeypatch.delitem(catalog.OPS, "ResizePicture")
    exported = graphferry.export(written(tmp_path, model), tmp_path / "out")
    x = floats(2, 2, 1)
    np.testing.assert_array_equal(
        graphferry.Session(exported.path).run({"x": x})[0], -x.repeat(2, 0).repeat(2, 1)
    )


def test_metadata_and_an_output_with_an_inputs_name_survive(tmp_path):
    model = parsed("g (float[n] x) => (float[n] x_out) { x_out = Neg(x) }")
    onnx.helper.set_model_props(model, {"graphferry.output_name.x_out": "x", "labels": "cat dog"})
    exported = graphferry.export(written(tmp_path, model), tmp_path / "out", rename={"output:x": "y"})
    assert (list(exported.inputs), list(exported.outputs)) == (["x"], ["y"])
    assert {entry.key: entry.value for entry in onnx.load(exported.path).metadata_props}[
        "labels"
    ] == "cat dog"
    assert list(graphferry.export(tmp_path / "source.onnx", tmp_path / "out").outputs) == ["x"]
