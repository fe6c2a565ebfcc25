"""Faults in what the passes leave for branches and loops to read."""

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.table import Edge, fault
from graphferry.runtime.options import EVERY_PASS


@fault(EVERY_PASS, at="If Loop Scan", needs="Cast")
def lost_value(node: Node) -> Edge | None:
    """A cast and its reverse are removed though a subgraph reads them. Many passes can make them meet.

    That removal cannot be turned off, so here it has already happened.
    """
    return (node, 0) if any(not x.is_defined for inner in node.inner for x in inner.inputs) else None
