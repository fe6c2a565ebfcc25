"""An ONNX file as a graph that can be changed, and back."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

_DECLARED_SHAPE = "graphferry.declared_shape"


def read(model: bytes | Path) -> ir.Model:
    """Return a model with its functions inlined, its nodes in order, and the types that onnx can infer."""
    if isinstance(model, Path):
        result = ir.load(model, "protobuf")
    else:
        result = ir.from_proto(onnx.ModelProto.FromString(model))
    if result.functions:
        passes.InlinePass()(result)
    result.graph.sort()
    for value in _values(result):
        value.meta[_DECLARED_SHAPE] = value.shape
    passes.ShapeInferencePass(check_type=False, strict_mode=False)(result)
    return result


def serialized(model: ir.Model) -> bytes:
    """Write only the shapes that the file declared: onnxruntime would trust ours, and callers see some."""
    inferred = {value: value.shape for value in _values(model) if _DECLARED_SHAPE in value.meta}
    try:
        for value in inferred:
            value.shape = value.meta[_DECLARED_SHAPE]
        return ir.to_proto(model).SerializeToString()
    finally:
        for value, shape in inferred.items():
            value.shape = shape


def _values(model: ir.Model) -> Iterator[ir.Value]:
    for graph in model.graphs():
        if graph is not model.graph:
            yield from graph.inputs
        for node in graph:
            yield from node.outputs
