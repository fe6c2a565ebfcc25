"""Cut an ONNX file as it is, so that `verify` has a reference that we did not lower."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
from onnx import helper

from graphferry.errors import GraphferryError
from graphferry.exporter.onnx.reading import order
from graphferry.ir.types import Array
from graphferry.runtime import output_names

_LARGEST = 2_000_000_000  # bytes; a protobuf message ends at 2 GiB


def values_of(path: Path) -> set[str]:
    """Return the names in the main graph, which are all that can be fed or fetched."""
    return set(order.defined_in(onnx.load(path, "protobuf", load_external_data=False).graph))


def cut(path: Path, feeds: Mapping[str, Array], fetch: Sequence[str]) -> bytes:
    """Return the part of the model that computes `fetch` from `feeds`, with its weights inside."""
    model = onnx.load(path, "protobuf", load_external_data=False)
    graph = model.graph
    needed, kept = set(fetch), []
    for node in reversed(order.in_running_order(graph.node)):
        if any(name in needed and name not in feeds for name in filter(None, node.output)):
            needed.update(order.reads(node))
            node.output[:] = [f"{name} before the cut" if name in feeds else name for name in node.output]
            kept.append(node)
    stored = needed - feeds.keys()
    declared = {value.name: value for value in graph.input}
    inputs = [
        declared.get(name)
        or helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    part = helper.make_graph(
        kept[::-1],
        "part",
        inputs,
        [onnx.ValueInfoProto(name=name) for name in fetch],
        [tensor for tensor in graph.initializer if tensor.name in stored],
        sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in stored],
    )
    graph.CopyFrom(part)
    model.ir_version = max(model.ir_version, 4)  # An initializer need not be an input.
    for entry in list(model.metadata_props):
        if entry.key.startswith(output_names.KEY_PREFIX):
            model.metadata_props.remove(entry)
    apart = (entry.value for t in graph.initializer for entry in t.external_data if entry.key == "length")
    if model.ByteSize() + sum(map(int, apart)) > _LARGEST:
        raise GraphferryError(f"{path} is over 2 GB, so onnxruntime can show only its own inputs and outputs")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise GraphferryError(f"cannot cut {path} for onnxruntime: {error}") from None
    return bytes(model.SerializeToString())
