"""Faults in the passes that fuse activations."""

from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault

_ARITHMETIC = "Add Div Mul Pow"
_MAX_STEPS = 6  # of arithmetic, from a Gelu's input to its Tanh


@fault("FuseReluClip", at="Clip", needs="Relu")
def clipped_relu_of_another_dtype(node: Node) -> Edge | None:
    """The two are merged only for float32 and float16. With another dtype, the model fails to load."""
    is_merged = node.input(0).made_by("Relu") and node.input(1).is_constant and not node.output.is_constant
    return (node, 0) if is_merged and node.input(1).dtype not in ("float16", "float32") else None


@fault("GeluFusionL1 GeluFusionL2 FastGeluFusion QuickGeluFusion", at="Erf Sigmoid Tanh", needs="Mul")
def gated_scalar(node: Node) -> Edge | None:
    """A Gelu or a Swish of a scalar fails to run, or loses the axis that one of its constants adds."""
    is_gate = any(value.read_by("Mul") for value in node.output.after("Add"))
    return (node, 0) if is_gate and _may_come_from_scalar(node.input(0)) else None


@fault("FastGeluFusion", at="Tanh", needs="Add Mul")
def gelu_whose_half_is_shared(node: Node) -> Edge | None:
    """The `x / 2` of a Gelu is fused away, though something else needs it."""
    gates = [add.output for add in node.output.read_by("Add")]
    factors = [product.other_input(gate) for gate in gates for product in gate.read_by("Mul")]
    halves = [x for x in factors if (mul := x.made_by("Mul")) and 0.5 in (c.scalar for c in mul.inputs)]
    is_shared = any(x.is_output or len(x.readers) > 1 for x in halves)
    return (node, 0) if is_shared and not node.input(0).is_barrier else None


def _may_come_from_scalar(value: Value) -> bool:
    if value.is_constant or value.is_barrier or value.shape not in (None, (), (1,)):
        return False
    for _ in range(_MAX_STEPS):
        node = value.made_by(f"{_ARITHMETIC} Abs Cast Neg")
        if value.rank == 0 or node is None:
            break
        value = node.input(1) if node.input(0).is_constant else node.input(0)
    # Deep in a model, a rank is unknown because inference has lost it, and not because it varies.
    return value.rank == 0 or (value.rank is None and value.producer is None)
