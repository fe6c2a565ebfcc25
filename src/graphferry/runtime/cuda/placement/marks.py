"""The marks that say where a node runs."""

import onnx_ir as ir

_DEVICE = "graphferry.device"  # which `ir.device_scope` sets too
CAPTURE = "graphferry.capture"  # which `ir.cuda_graph_scope` sets
STREAM = "graphferry.stream"  # which `ir.stream_scope` sets


def keep_on_host(node: ir.Node) -> None:
    node.metadata_props[_DEVICE] = "cpu"


def release_from_host(node: ir.Node) -> None:
    node.metadata_props.pop(_DEVICE, None)


def is_on_host(node: ir.Node) -> bool:
    return node.metadata_props.get(_DEVICE) == "cpu"


def is_in_a_scope(node: ir.Node) -> bool:
    """Whether it has been said where this node should run."""
    return any(key in node.metadata_props for key in (_DEVICE, CAPTURE, STREAM))
