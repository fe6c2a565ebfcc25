"""An ONNX file as a graph that can be changed, and back."""

import contextlib
import io
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from graphferry.custom_ops import library_file
from graphferry.custom_ops.declaration import DOMAIN
from graphferry.protos import onnx_outline as pb
from graphferry.runtime.cuda import oddities
from graphferry.runtime.optimizer.skeleton import blocks, strip

Use = tuple[ir.Node, int]  # a reader, and which of its inputs

FEW_ELEMENTS = 4096
_BODY = "body"  # how the overload of a custom op's body begins
_DECLARED_SHAPE = "graphferry.declared_shape"
_NEWEST = 1000  # as the version of an opset


def read(model: bytes | Path, libraries: Collection[Path] = ()) -> ir.Model:
    """Return a model with its functions inlined, its nodes in order, and the types that onnx can infer.

    A custom op's body stays a function if `libraries` may have its kernel.
    """
    folder = str(model.parent) if isinstance(model, Path) else ""
    proto = onnx.ModelProto.FromString(model.read_bytes() if isinstance(model, Path) else model)
    oddities.put_aside(proto, folder)
    result = ir.serde.deserialize_model(proto)
    ir.external_data.set_base_dir(result.graph, folder)
    if result.opset_imports.get("") == 7:  # 8 changes no meaning, and has the Expand of `copy_for`.
        result.opset_imports[""] = 8
    _inline(result, libraries)
    result.graph.sort()
    _store_in_subgraphs(result)
    _name_apart(result)
    for value in _values(result):
        value.meta[_DECLARED_SHAPE] = value.shape
    for value, found in infer(result).items():
        value.type = ir.serde.deserialize_type_proto_for_type(found)
        if (shape := ir.serde.deserialize_type_proto_for_shape(found)) is not None:
            value.shape = shape
    return result


def serialized(model: ir.Model, addition: bytes = b"") -> bytes:
    """Return the model's file, with the fields of another message added."""
    with _as_declared(model):
        proto = _with_blank_weights(model)
    oddities.bring_back(proto)
    proto.graph.ClearField("initializer")
    # Messages that follow each other are read as one. A single one would copy the weights many times.
    file = io.BytesIO()
    file.write(proto.SerializeToString() + addition)
    for value in model.graph.initializers.values():
        piece = onnx.ModelProto()
        assert value.const_value is not None
        ir.serde.serialize_tensor_into(tensor := piece.graph.initializer.add(), value.const_value)
        tensor.name = value.name or ""
        file.write(piece.SerializeToString())
    return file.getvalue()


def without_weights(model: ir.Model) -> pb.Model:
    """Return the model with inputs for its large constants."""
    with _as_declared(model):
        proto = _with_blank_weights(model)
    oddities.bring_back(proto)
    return _stripped(proto)


def infer(model: ir.Model) -> dict[ir.Value, onnx.TypeProto]:
    """Return the types and shapes that onnx finds for the results of nodes and the inputs of subgraphs."""
    skeleton = _stripped(_with_blank_weights(model))
    for graph in blocks(skeleton.graph):
        _keep_sure_constants(graph, has_defaults=model.ir_version >= 4)
    skeleton.ir_version = max(model.ir_version, 4)  # Before that, onnx sees only constants that are inputs.
    for domain in {node.domain for node in model.graph.all_nodes()} - model.opset_imports.keys():
        skeleton.opset_import.add(domain=domain, version=_NEWEST)  # as onnxruntime takes it
    graphs = [onnx.shape_inference.infer_shapes(skeleton.SerializeToString(), data_prop=True).graph]
    types: dict[str, onnx.TypeProto] = {}
    for typed in graphs:
        graphs += [x.g for node in typed.node for x in node.attribute if x.HasField("g")]
        types |= {x.name: x.type for x in (*typed.value_info, *typed.input, *typed.output)}
    found = {value: types.get(value.name or "", onnx.TypeProto()) for value in _values(model)}
    return {value: x for value, x in found.items() if x.WhichOneof("value") and not oddities.has_map(x)}


def infer_types(node: ir.Node, opset: int) -> None:
    """Type the results of a new node of ONNX's own, as `read` would have."""
    inputs = {str(x.name): x for x in node.inputs if x is not None}
    for value in node.outputs:
        value.meta[_DECLARED_SHAPE] = None
    if any(x.type is None for x in inputs.values()):
        return
    types = {name: ir.serde.serialize_value(x).type for name, x in inputs.items()}
    tensors = {
        name: ir.convenience.get_const_tensor(x) for name, x in inputs.items() if not x.is_graph_input()
    }
    known = {
        name: ir.serde.serialize_tensor(x) for name, x in tensors.items() if x is not None and x.size < 64
    }
    schema = onnx.defs.get_schema(node.op_type, opset)
    with contextlib.suppress(onnx.shape_inference.InferenceError):  # The run will fail, with its own words.
        found = onnx.shape_inference.infer_node_outputs(schema, ir.serde.serialize_node(node), types, known)
        for value in node.outputs:
            proto = found.get(str(value.name), onnx.TypeProto())
            value.type = ir.serde.deserialize_type_proto_for_type(proto)
            value.shape = ir.serde.deserialize_type_proto_for_shape(proto)


def operand(node: ir.Node, position: int = 0) -> ir.Value:
    """Return an input that is not optional."""
    value = node.inputs[position]
    assert value is not None
    return value


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    return [x.as_graph() for x in node.attributes.values() if x.type == ir.AttributeType.GRAPH]


def read_from_outside(graph: ir.Graph) -> dict[ir.Value, list[Use]]:
    """Return the values of the graphs around it that a subgraph's own nodes read."""
    found: dict[ir.Value, list[Use]] = {}
    for node in graph:
        for position, value in enumerate(node.inputs):
            if value is not None and value.graph is not graph:
                found.setdefault(value, []).append((node, position))
    return found


def copy_for(value: ir.Value, uses: Collection[Use], graph: ir.Graph | None = None) -> ir.Node:
    """Let these readers have a copy of a tensor, made in `graph` or else in its own.

    It is an Expand to the shape of a scalar, which no pass of onnxruntime's removes.
    """
    no_axes = ir.node("Constant", [], {"value": ir.tensor(np.zeros(0, np.int64))})
    result = ir.Value(type=value.type, shape=value.shape)
    result.meta[_DECLARED_SHAPE] = None
    copy = ir.node("Expand", [value, no_axes.outputs[0]], outputs=[result])
    if graph is None and (producer := value.producer()):
        producer.append([no_axes, copy])
    else:
        next(iter(graph or value.graph or ())).prepend([no_axes, copy])
    for reader, position in uses:
        reader.replace_input_with(position, result)
    return copy


@contextlib.contextmanager
def _as_declared(model: ir.Model) -> Iterator[None]:
    """Have only the shapes that the file declared: onnxruntime would trust ours, and callers see some."""
    _name_apart(model)
    _name_nodes_apart(model)
    shapes = {value: value.shape for value in _values(model) if _DECLARED_SHAPE in value.meta}
    try:
        for value in shapes:
            value.shape = value.meta[_DECLARED_SHAPE]
        yield
    finally:
        for value, shape in shapes.items():
            value.shape = shape


def _with_blank_weights(model: ir.Model) -> onnx.ModelProto:
    stored = {value: value.const_value for value in model.graph.initializers.values()}
    try:
        for value, tensor in stored.items():
            if tensor is not None and tensor.size > FEW_ELEMENTS:
                blank = onnx.TensorProto(data_type=tensor.dtype.value, dims=tensor.shape.numpy())
                value.const_value = ir.serde.TensorProtoTensor(blank)
        return ir.serde.serialize_model(model)
    finally:
        for value, tensor in stored.items():
            value.const_value = tensor


def _stripped(proto: onnx.ModelProto) -> pb.Model:
    return strip(pb.Model.FromString(proto.SerializeToString())).model


def _keep_sure_constants(graph: pb.Graph, *, has_defaults: bool) -> None:
    """Drop the defaults of inputs, which a run may replace, and correct the shapes declared for the rest."""
    defaults = {value.name for value in graph.input if has_defaults}
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.name in defaults:
            del graph.initializer[position]
    stored = {tensor.name: tensor.dims for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.name in stored:
            sizes = [pb.Shape.Dimension(dim_value=size) for size in stored[value.name]]
            value.type.tensor_type.shape.CopyFrom(pb.Shape(dim=sizes))


def _inline(model: ir.Model, libraries: Collection[Path]) -> None:
    versions = dict(model.opset_imports)
    for function in model.functions.values():  # onnxruntime reads a body in the model's opsets
        for domain, version in function.opset_imports.items():
            function.opset_imports[domain] = versions.setdefault(domain, version)
    if model.functions:
        passes.InlinePass(lambda function: not _may_have_kernel(function, libraries))(model)


def _store_in_subgraphs(model: ir.Model) -> None:
    """Give each its own copy of small constants. Inference sees no others, and placement needs them there."""
    for graph in model.graph.subgraphs():
        for value, uses in read_from_outside(graph).items():
            may_be_replaced = value.is_graph_input() and model.ir_version >= 4
            tensor = None if may_be_replaced else ir.convenience.get_const_tensor(value)
            if tensor is not None and tensor.size <= FEW_ELEMENTS:
                constant = ir.node("Constant", [], {"value": tensor})
                graph[0].prepend(constant)
                for reader, position in uses:
                    reader.replace_input_with(position, constant.outputs[0])


def _name_apart(model: ir.Model) -> None:
    """Each graph names its new values by itself, but none may share a name with one in a graph around it."""
    own = {*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values()}
    stored = (value for graph in model.graph.subgraphs() for value in list(graph.initializers.values()))
    values = [value for value in dict.fromkeys([*_values(model), *stored]) if value.name and value not in own]
    taken = {value.name for value in own}
    for number, value in enumerate(values):
        while value.name in taken:
            value.name = f"{value.name}.{number}"
        taken.add(value.name)


def _name_nodes_apart(model: ir.Model) -> None:
    """One that has no name keeps none, as in the CPU's errors."""
    for graph in model.graphs():
        taken = set()
        for number, node in enumerate(graph):
            while node.name and node.name in taken:
                node.name = f"{node.name}.{number}"
            taken.add(node.name)


def _may_have_kernel(function: ir.Function, libraries: Collection[Path]) -> bool:
    if function.domain == "com.microsoft":
        return True
    if function.domain == DOMAIN:
        return library_file() in libraries
    return function.overload.startswith(_BODY) and any(path != library_file() for path in libraries)


def _values(model: ir.Model) -> Iterator[ir.Value]:
    for graph in model.graphs():
        if graph is not model.graph:
            yield from graph.inputs
        for node in graph:
            yield from node.outputs
