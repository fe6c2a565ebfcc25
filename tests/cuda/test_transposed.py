"""A transposed convolution becomes a plain one, whose plans onnxruntime keeps."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.transposed import replace_transposed_convolutions


def transposed(kernel, *, has_bias=True, shape=("n", 2, "h", "w"), is_overridable=False, **attributes):
    random = np.random.default_rng(0)
    stored = {"w": (2, 3, *kernel), "b": (3 * attributes.get("group", 1),)}
    names = ["w", "b"] if has_bias else ["w"]
    weights = [numpy_helper.from_array(random.integers(-9, 9, stored[x]).astype("f"), x) for x in names]
    shapes = {"x": shape, "w": stored["w"], "y": None}
    x, w, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name]) for name in shapes)
    node = helper.make_node("ConvTranspose", ["x", *names], ["y"], **attributes)
    graph = helper.make_graph([node], "g", [x, w] if is_overridable else [x], [y], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    return model.SerializeToString()


def replaced(source):
    model = graphs.read(source)
    replace_transposed_convolutions(model)
    return graphs.serialized(model), {node.op_type for node in model.graph}


def answer(model, x):
    return ort.InferenceSession(model, providers=["CPUExecutionProvider"]).run(["y"], {"x": x})[0]


def test_the_answers_stay_the_same():
    random = np.random.default_rng(1)
    for _ in range(60):
        stride, kernel = int(random.integers(1, 4)), random.integers(1, 6, 2)
        before = random.integers(0, kernel)
        source = transposed(
            kernel.tolist(),
            has_bias=random.random() < 0.7,
            strides=[stride] * 2,
            pads=[*before.tolist(), *random.integers(0, kernel - before).tolist()],
            output_padding=random.integers(0, stride, 2).tolist(),
        )
        model, op_types = replaced(source)
        assert "ConvTranspose" not in op_types
        x = random.integers(-9, 9, (2, 2, *random.integers(1, 5, 2))).astype("f")
        np.testing.assert_array_equal(answer(model, x), answer(source, x), strict=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": (1, 2, 4, 4)},
        {"is_overridable": True},
        {"strides": [1, 2]},
        {"dilations": [2, 2]},
        {"group": 2},
        {"auto_pad": "SAME_UPPER"},
        {"output_shape": [5, 5]},
        {"pads": [1, 0, 1, 0]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_forms_are_left_alone(settings):
    assert replaced(transposed([2, 2], **settings))[1] == {"ConvTranspose"}
