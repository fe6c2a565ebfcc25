"""The form of a gap, and writing the nodes that fill it."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda import graphs, placement

Operand = Any  # a value, None, or what NumPy makes an array of

_NUMBERS = itertools.count()  # A graph's own names for new values may be taken in its subgraphs.


class Gap(NamedTuple):
    op_types: str
    applies: Callable[[ir.Node], bool]
    # It returns the new results, or None, having added nothing, to leave the node to the host.
    write: Callable[["Builder", ir.Node], ir.Value | list[ir.Value] | None]
    since: int = 11  # the first opset that has what it writes

    def covers(self, node: ir.Node) -> bool:
        return not node.domain and node.op_type in self.op_types.split() and self.applies(node)


class Builder:
    """Adds typed nodes in front of one node, and in its scopes."""

    def __init__(self, node: ir.Node, opset: int) -> None:
        self.opset = opset
        self.nodes: list[ir.Node] = []
        self._node = node
        self._is_on_host = False

    def __call__(self, op_type: str, *operands: Operand, **attributes: Any) -> ir.Value:
        return self._add(op_type, operands, attributes, 1).outputs[0]

    def again(self, *operands: Operand, **changes: Any) -> list[ir.Value]:
        """Add the node's own operator, under its name, which errors quote. None removes an attribute."""
        node = self._node
        added = self._add(node.op_type, operands, {**node.attributes, **changes}, len(node.outputs))
        added.name = node.name
        return list(added.outputs)

    def _add(
        self, op_type: str, operands: Sequence[Operand], attributes: dict[str, Any], count: int
    ) -> ir.Node:
        inputs = [x if x is None or isinstance(x, ir.Value) else self.constant(x) for x in operands]
        results = [ir.Value(name=f"graphferry.gap.{next(_NUMBERS)}") for _ in range(count)]
        node = ir.node(op_type, inputs, attributes, outputs=results)
        node.metadata_props.update(self._node.metadata_props)
        if self._is_on_host:
            placement.keep_on_host(node)
        assert self._node.graph is not None
        self._node.graph.insert_before(self._node, node)
        graphs.infer_types(node, self.opset)
        self.nodes.append(node)
        return node

    def replace_with(self, results: Sequence[ir.Value]) -> None:
        node = self._node
        assert node.graph is not None
        for old, new in zip(node.outputs, results, strict=True):
            new.name, new.type, new.shape = old.name, old.type, old.shape
            new.meta.update(old.meta)
            old.replace_all_uses_with(new, replace_graph_outputs=True)
        node.graph.remove(node, safe=True)

    @contextlib.contextmanager
    def on_host(self) -> Iterator[None]:
        self._is_on_host = True
        yield
        self._is_on_host = False

    def constant(self, array: Any, dtype: ir.DataType | None = None) -> ir.Value:
        return self("Constant", value=ir.tensor(np.asarray(array, dtype.numpy() if dtype else None)))

    def cast(self, x: ir.Value, dtype: ir.DataType | None) -> ir.Value:
        return x if x.dtype == dtype else self("Cast", x, to=dtype)

    def size(self, x: ir.Value, axis: int) -> ir.Value:
        shape = self("Shape", x)
        with self.on_host():
            return self("Gather", shape, axis)

    def squeeze(self, x: ir.Value, axes: Operand) -> ir.Value:
        return self("Squeeze", x, axes) if self.opset >= 13 else self("Squeeze", x, axes=axes)
