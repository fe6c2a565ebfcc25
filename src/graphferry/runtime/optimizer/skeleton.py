"""A model without its weights, which onnxruntime optimizes in a moment. It names no other file."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphferry.protos import onnx_outline as pb

MAX_RANK = 64  # NumPy's limit
_MAX_ELEMENTS = 256  # of a constant that stays: enough for any scalar, shape or list of axes
_MAX_CHANNELS = 4096  # of a vector that stays, such as a bias or the steps of quantized weights


@dataclass(frozen=True)
class Skeleton:
    model: pb.Model
    weights: frozenset[str]  # the inputs that stand for constants


def read(model: bytes | Path) -> pb.Model:
    return pb.Model.FromString(model if isinstance(model, bytes) else model.read_bytes())


def strip(model: pb.Model, stripped: Iterable[str] = ()) -> Skeleton:
    """Turn the large constants into inputs, in place. `stripped` names those that already are."""
    declared = {value.name for value in model.graph.input}
    weights = set(stripped)

    def stand_in(tensor: pb.Tensor, name: str) -> pb.Node:
        weight = model.graph.input.add(name=f"graphferry.weight.{len(weights)}")
        weight.type.tensor_type.elem_type = tensor.data_type
        weight.type.tensor_type.shape.SetInParent()
        weight.type.tensor_type.shape.dim.extend(pb.Shape.Dimension(dim_value=size) for size in tensor.dims)
        weights.add(weight.name)
        return pb.Node(op_type="Identity", input=[weight.name], output=[name])

    for graph in list(blocks(model.graph)):
        for node in graph.node:
            if (
                node.op_type == "Constant"
                and node.attribute
                and node.output
                and _is_heavy(node.attribute[0].t)
            ):
                node.CopyFrom(stand_in(node.attribute[0].t, node.output[0]))
        for position, tensor in reversed(list(enumerate(graph.initializer))):
            if _is_heavy(tensor):
                if tensor.name in declared:  # as old files declare every initializer
                    weights.add(tensor.name)
                else:
                    graph.node.insert(0, stand_in(tensor, tensor.name))
                del graph.initializer[position]
    # A message keeps the memory of its deleted fields, and a copy does not.
    return Skeleton(pb.Model.FromString(model.SerializeToString()), frozenset(weights))


def all_graphs(model: pb.Model) -> Iterator[pb.Graph]:
    """Yield the main graph, a copy of each function's body, and all that are nested in those."""
    bodies = [pb.Graph(node=function.node) for function in model.functions]
    return (graph for root in (model.graph, *bodies) for graph in blocks(root))


def blocks(graph: pb.Graph) -> Iterator[pb.Graph]:
    """Yield a graph, and the branches and loop bodies in it at any depth."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from blocks(inner)


def subgraphs(node: pb.Node) -> Iterator[pb.Graph]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _is_heavy(tensor: pb.Tensor) -> bool:
    limit = _MAX_CHANNELS if len(tensor.dims) == 1 else _MAX_ELEMENTS
    return bool(tensor.external_data) or len(tensor.dims) > MAX_RANK or math.prod(tensor.dims) > limit
