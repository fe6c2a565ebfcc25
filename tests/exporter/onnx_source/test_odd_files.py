"""Files that no exporter writes, but that the format allows or that damage makes."""

import numpy as np
import onnx
import pytest

import graphferry


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "graphferry" : 1]> {graph}')


def export(model, folder):
    onnx.save(model, folder / "model.onnx")
    return graphferry.export(folder / "model.onnx", folder / "out", check=False)


def test_a_huge_declared_size_costs_no_memory(tmp_path):
    shape = f"float[1, {2**40}, 2, 2]"
    model = parsed(f"g ({shape} x) => ({shape} y) <float two = {{2}}> {{ y = Mul(x, two) }}")
    assert [node.op_type for node in onnx.load(export(model, tmp_path).path).graph.node] == ["Mul"]


def test_an_attribute_is_read_by_its_type_whatever_else_it_holds(tmp_path):
    model = parsed("g (float[1, 2] x) => (float[2, 1] y) { y = Transpose <perm = [1, 0]> (x) }")
    model.graph.node[0].attribute[0].strings.append(b"stray")
    export(model, tmp_path)
    assert graphferry.Session(tmp_path / "out").run({"x": np.float32([[1, 2]])})[0].tolist() == [[1], [2]]


def test_a_custom_op_with_an_input_left_out_is_refused(tmp_path):
    node = 'y = graphferry.ResizePicture <method = "area"> (x, "", scale)'
    model = parsed(f"g (uint8[h, w, 3] x, double[2] scale) => (uint8[?, ?, 3] y) {{ {node} }}")
    with pytest.raises(graphferry.GraphferryError, match=r"ResizePicture.* lacks one of its inputs"):
        export(model, tmp_path)


def test_a_size_that_float32_cannot_hold_is_resized(tmp_path):
    node = 'y = Resize <mode = "linear"> (x, "", scales)'
    model = parsed(f"g (float[1, {2**40 - 1}] x) => (float[] y) <float[2] scales = {{1, 2}}> {{ {node} }}")
    assert export(model, tmp_path).outputs["y"].shape == (1, 2**41 - 2)


@pytest.mark.parametrize(
    ("opset", "nodes", "message"),
    [
        (21, f"t = Transpose(x)  y = Softmax <axis = {2**40}> (t)", "cannot have the axis"),
        (
            21,
            "o = Optional <type: type_proto = seq(map(int64, float))> ()  y = OptionalHasElement(o)",
            "no tensor",
        ),
        (29, "n = Size(x)  u = Cast <to = 12> (x)  y = Unpack <axis = 9, bits = 5> (u, n)", "out of range"),
    ],
)
def test_an_attribute_that_means_nothing_is_refused(opset, nodes, message, tmp_path):
    model = parsed(f"g (float[2, 3] x) => (y) {{ {nodes} }}")
    model.opset_import[0].version = opset
    with pytest.raises(graphferry.GraphferryError, match=message):
        export(model, tmp_path)
