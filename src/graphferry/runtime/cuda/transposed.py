"""A transposed convolution as a plain one.

onnxruntime keeps the plans of a `Conv` for eight shapes, but that of a `ConvTranspose` only for its last.
With a stride of s, each of the s * s phases of the output is a convolution of the input with some of the
kernel's taps. So one `Conv` computes them all as channels, and `DepthToSpace` interleaves them.
"""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.placement import is_on_host

_LEAST_OPSET = 11
_TO_THE_END = 2**63 - 1


def replace_transposed_convolutions(model: ir.Model) -> None:
    if model.opset_imports.get("", 0) >= _LEAST_OPSET:
        for node in list(model.graph.all_nodes()):
            if (node.domain, node.op_type) == ("", "ConvTranspose") and _can_be_replaced(node):
                _replace(node)


def _can_be_replaced(node: ir.Node) -> bool:
    x, *weights = [value for value in node.inputs if value]
    if is_on_host(node) or (x.shape and x.shape.is_static()):
        return False
    if any(value.is_graph_input() or ir.convenience.get_const_tensor(value) is None for value in weights):
        return False
    kernel, attributes = _array(weights[0]).shape[2:], node.attributes
    pads = attributes.get_ints("pads", [0] * 4)
    return (
        len(kernel) == 2
        and len(set(attributes.get_ints("strides", [1]))) == 1
        and set(attributes.get_ints("dilations", [1])) == {1}
        and attributes.get_int("group", 1) == 1
        and attributes.get_string("auto_pad", "NOTSET") == "NOTSET"
        and "output_shape" not in attributes
        and len(pads) == 4
        # Otherwise it refuses small pictures, which `Slice` would not.
        and all(size > before + after for size, before, after in zip(kernel, pads, pads[2:], strict=False))
    )


def _replace(node: ir.Node) -> None:
    x, kernel, *bias = [value for value in node.inputs if value]
    weights, (y,), attributes = _array(kernel), node.outputs, node.attributes
    stride = attributes.get_ints("strides", [1])[0]
    pads = attributes.get_ints("pads", [0] * 4)
    further = attributes.get_ints("output_padding", [0, 0])
    # How far the output reaches from the last input pixel's corner.
    reach = [size + more - pad for size, more, pad in zip(weights.shape[2:], further, pads[2:], strict=True)]
    taps = [math.ceil(max(pair) / stride) for pair in zip(weights.shape[2:], reach, strict=True)]
    ends = [wanted - count * stride for wanted, count in zip(reach, taps, strict=True)]
    nodes: list[ir.Node] = []

    def add(op_type: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        name = f"{y.name}/{op_type}_{len(nodes)}"
        nodes.append(ir.node(op_type, inputs, attributes, name=name, metadata_props={**node.metadata_props}))
        result = nodes[-1].outputs[0]
        result.name, result.type = name, y.type
        return result

    def constant(array: Any) -> ir.Value:
        tensor = ir.tensor(np.ascontiguousarray(array))
        result = add("Constant", value=tensor)
        result.type, result.shape = ir.TensorType(tensor.dtype), ir.Shape(array.shape)
        return result

    stored = [_by_phase(weights, stride, *taps), *(np.repeat(_array(each), stride**2) for each in bias)]
    result = add("Conv", x, *map(constant, stored), pads=[count - 1 for count in taps] * 2)
    if stride > 1:
        result = add("DepthToSpace", result, blocksize=stride, mode="CRD")
    if any(pads[:2]) or any(ends):
        bounds = (pads[:2], [end or _TO_THE_END for end in ends], [2, 3])
        result = add("Slice", result, *(constant(np.array(each, np.int64)) for each in bounds))
    result.meta.update(y.meta)
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(node.graph, node, [node], nodes, [y], [result])


def _by_phase(weights: Any, stride: int, rows: int, columns: int) -> Any:
    """Return a kernel with an output channel for each channel and phase, and so many taps."""
    inputs, outputs, height, width = weights.shape
    padded = np.pad(weights, [(0, 0), (0, 0), (0, rows * stride - height), (0, columns * stride - width)])
    flipped = padded.reshape(inputs, outputs, rows, stride, columns, stride)[:, :, ::-1, :, ::-1]
    return flipped.transpose(1, 3, 5, 0, 2, 4).reshape(-1, inputs, rows, columns)


def _array(value: ir.Value) -> Any:
    tensor = ir.convenience.get_const_tensor(value)
    assert tensor is not None
    return tensor.numpy()
