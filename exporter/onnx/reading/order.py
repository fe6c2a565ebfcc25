"""Put a graph's nodes in an order in which they can run. ONNX asks for that, but onnxruntime does not."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Sequence

import onnx

from graphferry.errors import GraphferryError


def in_running_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    writer = {name: position for position, node in enumerate(nodes) for name in node.output if name}
    needs = {
        position: [writer[name] for name in reads(node) if name in writer]
        for position, node in enumerate(nodes)
    }
    if all(need < position for position, earlier in needs.items() for need in earlier):
        return list(nodes)
    try:
        return [nodes[position] for position in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = next(filter(None, nodes[error.args[1][0]].output))
        raise GraphferryError(f"{name!r} is computed from itself") from None


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """Yield its inputs, and what its subgraphs read of the graphs around them."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from outer_reads(attribute.g)


def outer_reads(graph: onnx.GraphProto) -> list[str]:
    names = [
        *(name for node in graph.node for name in reads(node)),
        *(output.name for output in graph.output),
    ]
    own = set(defined_in(graph))
    return [name for name in names if name and name not in own]


def defined_in(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (value.name for value in graph.input)
    yield from (tensor.name for tensor in graph.initializer)
    yield from (tensor.values.name for tensor in graph.sparse_initializer)
    yield from (name for node in graph.node for name in node.output if name)
