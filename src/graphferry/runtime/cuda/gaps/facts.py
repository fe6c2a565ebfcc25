"""What is known of a node's operands as the model loads."""

from typing import Any

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import FEW_ELEMENTS, operand

_SELECTIONS = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_FOLLOWS = "graphferry.follows_a_selection"  # kept, or each layer would search all those before it


def optional(node: ir.Node, position: int) -> ir.Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def rank(x: ir.Value | None) -> int | None:
    return None if x is None or x.shape is None else len(x.shape)


def is_integer(x: ir.Value) -> bool:
    return x.dtype is not None and x.dtype.is_integer()


def constant(x: ir.Value | None) -> Any:
    """Return the array of a small constant that no caller can override, or None."""
    tensor = None if x is None or x.is_graph_input() else ir.convenience.get_const_tensor(x)
    return None if tensor is None or tensor.size > FEW_ELEMENTS else tensor.numpy()


def may_be_empty(x: ir.Value, axes: list[int] | None = None) -> bool:
    if x.shape is None:
        return True
    sizes = [size for axis, size in enumerate(x.shape) if not axes or {axis, axis - len(x.shape)} & {*axes}]
    return not all(isinstance(size, int) and size > 0 for size in sizes)


def follows_a_selection(node: ir.Node) -> bool:
    """Whether it may get no rows although the model gets some, as when a detector finds nothing."""
    if not may_be_empty(operand(node), [0]):
        return False
    seen, queue = {node}, [node]
    for reader in queue:
        for earlier in set(reader.predecessors()) - seen:
            if earlier.op_type in _SELECTIONS or earlier.domain or earlier.meta.get(_FOLLOWS):
                node.meta[_FOLLOWS] = True
                return True
            if _FOLLOWS not in earlier.meta:
                seen.add(earlier)
                queue.append(earlier)
    for earlier in seen:
        earlier.meta[_FOLLOWS] = False
    return False
