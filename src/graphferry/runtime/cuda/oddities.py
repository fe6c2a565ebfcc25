"""What onnxruntime takes in a file, and onnx_ir cannot hold. It is written another way, or put aside."""

import math
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

_HIDDEN_TYPE = "graphferry.hidden_type"
_TRANSCODED = "graphferry.transcoded"  # as an attribute's doc string
_BYTES = "latin-1"  # which has a letter for each


def put_aside(model: onnx.ModelProto, folder: str) -> None:
    """`folder` holds the model's external data."""
    model.ClearField("doc_string")  # These may be in any encoding.
    for opset in (*model.opset_import, *(x for function in model.functions for x in function.opset_import)):
        if opset.domain == "ai.onnx":
            opset.domain = ""
    for body in _bodies(model):
        body.ClearField("doc_string")
        for value in _declared(body):
            _hide_map(value)
        if isinstance(body, onnx.GraphProto):
            body.initializer.extend(_dense(tensor, folder) for tensor in body.sparse_initializer)
        for node in body.node:
            node.ClearField("doc_string")
            if isinstance(name := node.name, bytes):
                node.name = name.decode(_BYTES)
            for attribute in node.attribute:
                if node.op_type == "Constant":
                    _store_as_tensor(attribute, folder)
                _transcode(attribute)


def bring_back(model: onnx.ModelProto) -> None:
    for body in _bodies(model):
        for value in _declared(body):
            for entry in value.metadata_props:
                if entry.key == _HIDDEN_TYPE:
                    value.type.ParseFromString(bytes.fromhex(entry.value))
        for attribute in (x for node in body.node for x in node.attribute if x.doc_string == _TRANSCODED):
            _recode(attribute, "utf-8", _BYTES)


def _bodies(model: onnx.ModelProto) -> Iterator[onnx.GraphProto | onnx.FunctionProto]:
    bodies: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    for body in bodies:
        yield body
        bodies += [x.g for node in body.node for x in node.attribute if x.type == AttributeProto.GRAPH]


def _declared(body: onnx.GraphProto | onnx.FunctionProto) -> list[onnx.ValueInfoProto]:
    return [*body.value_info, *((*body.input, *body.output) if isinstance(body, onnx.GraphProto) else ())]


def has_map(kind: onnx.TypeProto) -> bool:
    while (field := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
        kind = getattr(kind, field).elem_type
    return kind.HasField("map_type")


def _hide_map(value: onnx.ValueInfoProto) -> None:
    """A value without a type stays on the host, since only operators of other domains handle a map."""
    if has_map(value.type):
        value.metadata_props.add(key=_HIDDEN_TYPE, value=value.type.SerializeToString().hex())
        value.ClearField("type")


def _store_as_tensor(attribute: AttributeProto, folder: str) -> None:
    if attribute.ref_attr_name:
        return
    match attribute.name:
        case "sparse_value":
            tensor = _dense(attribute.sparse_tensor, folder)
        case "value_string":
            tensor = onnx.TensorProto(data_type=onnx.TensorProto.STRING, string_data=[attribute.s])
        case "value_strings":
            words = attribute.strings
            tensor = onnx.TensorProto(data_type=onnx.TensorProto.STRING, dims=[len(words)], string_data=words)
        case _:
            return
    attribute.CopyFrom(helper.make_attribute("value", tensor))


def _dense(tensor: onnx.SparseTensorProto, folder: str) -> onnx.TensorProto:
    values, indices = (numpy_helper.to_array(part, folder) for part in (tensor.values, tensor.indices))
    array = np.full(math.prod(tensor.dims), "" if values.dtype == object else 0, values.dtype)
    places = np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims)) if indices.ndim == 2 else indices
    array[places] = values
    return numpy_helper.from_array(array.reshape(tensor.dims), tensor.values.name)


def _transcode(attribute: AttributeProto) -> None:
    """Make text of bytes that are not UTF-8, such as the keys of a table or a tokenizer's model."""
    try:
        for string in (attribute.s, *attribute.strings):
            string.decode()
    except UnicodeDecodeError:
        _recode(attribute, _BYTES, "utf-8")
        attribute.doc_string = _TRANSCODED


def _recode(attribute: AttributeProto, old: str, new: str) -> None:
    if attribute.HasField("s"):
        attribute.s = attribute.s.decode(old).encode(new)
    attribute.strings[:] = [string.decode(old).encode(new) for string in attribute.strings]
