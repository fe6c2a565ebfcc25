import onnx_ir


def has_only_standard_bodies(path):
    """Whether an exported model runs without the custom-op library."""
    model = onnx_ir.load(path)
    custom = (
        node for node in model.graph.all_nodes() if node.domain and not node.domain.startswith("ai.onnx")
    )
    return all(node.op_identifier() in model.functions for node in custom)
