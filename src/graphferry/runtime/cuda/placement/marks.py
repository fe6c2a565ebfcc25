"""The mark of a node that stays on the host."""

import onnx_ir as ir

_DEVICE = "graphferry.device"  # which `ir.device_scope` sets too
_FOR_THE_GPU = ("graphferry.capture", "graphferry.stream")


def keep_on_host(node: ir.Node) -> None:
    node.metadata_props[_DEVICE] = "cpu"


def release_from_host(node: ir.Node) -> None:
    node.metadata_props.pop(_DEVICE, None)


def is_on_host(node: ir.Node) -> bool:
    return node.metadata_props.get(_DEVICE) == "cpu"


def is_in_a_scope(node: ir.Node) -> bool:
    """Whether it has been said where this node should run."""
    return any(key in node.metadata_props for key in (_DEVICE, *_FOR_THE_GPU))
