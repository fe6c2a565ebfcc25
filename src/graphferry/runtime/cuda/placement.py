"""Which nodes stay on the host."""

import onnx_ir as ir

_DEVICE = "graphferry.device"  # which `ir.device_scope` sets
_ANNOTATION = "layer_ann"  # onnxruntime's
_HOST = "graphferry.host"
CONFIG = {"session.layer_assignment_settings": f"cpu({_HOST})"}


def keep_on_host(node: ir.Node) -> None:
    node.metadata_props[_DEVICE] = "cpu"


def is_on_host(node: ir.Node) -> bool:
    return node.metadata_props.get(_DEVICE) == "cpu"


def place(model: ir.Model) -> None:
    for node in model.graph.all_nodes():
        if is_on_host(node):
            node.metadata_props[_ANNOTATION] = _HOST
