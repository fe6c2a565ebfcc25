"""Without VNNI, x86's quick products of bytes add each pair in 16 bits, and saturate on large weights.

onnxruntime has a setting that makes such weights unsigned, for slower kernels that are exact.
"""

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.skeleton import all_graphs

SAFE_LEVELS_KEY = "graphferry.safe_levels"  # in the metadata of a model whose weights cannot saturate


def should_unsign_weights(model: pb.Model) -> bool:
    if any(entry.key == SAFE_LEVELS_KEY for entry in model.metadata_props):
        return False
    nodes = (node for graph in all_graphs(model) for node in graph.node)
    # With the setting, a missing zero point becomes a scalar, which then fails beside a vector of steps.
    return not any(node.op_type == "DequantizeLinear" and _lacks_zero_point(node) for node in nodes)


def _lacks_zero_point(node: pb.Node) -> bool:
    return len(node.input) < 3 or not node.input[2]
