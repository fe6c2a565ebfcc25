"""Telling onnxruntime where nodes go.

It can be told by annotations, and hides from each provider the nodes that are annotated for another. But in
1.32 the CUDA provider crashes if a hidden node reads a shape (`GetCpuPreferredNodes`). So nothing is hidden
from it: the CPU's provider chooses first, and what is hidden from that one is meant for the GPU.

A node that the CUDA provider then declines needs another round of choosing. There is one whenever a function
has been inlined, so the model gains a call of functions that come to nothing.
"""

import onnx
import onnx_ir as ir
from onnx import helper

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.placement.marks import is_on_host

_ANNOTATION = "layer_ann"
_HOST, _GPU = "graphferry.host", "graphferry.gpu"
_DOMAIN = "graphferry.rounds"
_ROUNDS = 4  # ONNX's own operators may be functions of functions

CONFIG = {
    # No provider has an NPU, so that rule hides nothing. It keeps a node from following the loop around it.
    "session.layer_assignment_settings": f"cuda({_GPU}); npu({_HOST})",
    "session.disable_aot_function_inlining": "1",
}


def annotated(model: ir.Model) -> bytes:
    """Return the model for a session with `CONFIG`, whose first provider is the CPU's."""
    return graphs.serialized(model, annotate(model))


def annotate(model: ir.Model) -> bytes:
    """Return what must be added to the model's file."""
    for node in model.graph.all_nodes():
        node.metadata_props[_ANNOTATION] = _HOST if is_on_host(node) else _GPU
    return _rounds(model.opset_imports.get("", 1)).SerializeToString()


def _rounds(opset: int) -> onnx.ModelProto:
    imports = [helper.make_opsetid(_DOMAIN, 1), helper.make_opsetid("", opset)]
    node = helper.make_node(
        "Constant", [], [_DOMAIN], value=helper.make_tensor("", onnx.TensorProto.FLOAT, [], [0])
    )
    functions = []
    for number in range(_ROUNDS):
        functions.append(helper.make_function(_DOMAIN, f"Round{number}", [], [_DOMAIN], [node], imports))
        node = helper.make_node(f"Round{number}", [], [_DOMAIN], domain=_DOMAIN)
    return onnx.ModelProto(graph=onnx.GraphProto(node=[node]), functions=functions, opset_import=imports[:1])
