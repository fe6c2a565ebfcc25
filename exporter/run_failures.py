"""From a run that failed in onnxruntime back to the operator of the program."""

from __future__ import annotations

import re

import onnx_ir

from graphferry.ir.onnx.emit.graph import source_operator
from graphferry.ir.operator import Operator
from graphferry.runtime.errors import PROBE_SUFFIX, RuntimeFailure

_RUNNING = re.compile(
    rf"while running (\w+) node\. Name:'(.*?)(?:{PROBE_SUFFIX}\d+)*' Status Message", re.DOTALL
)


class NodeSources:
    """The operator that each node of a lowered model came from."""

    def __init__(self, model: onnx_ir.Model) -> None:
        # onnxruntime may give a fused node the name of one of its parts, so the type must agree too.
        self._operators = {
            (node.op_type, node.name): source_operator(node) for node in model.graph.all_nodes()
        }

    def failed(self, failure: RuntimeFailure) -> list[Operator | None]:
        """Return the loops and branches that were running, then the operator. None is onnxruntime's own."""
        as_reported = str(failure.__context__)  # Our wording leaves some names out.
        return [self._operators.get(node) for node in _RUNNING.findall(as_reported)]
