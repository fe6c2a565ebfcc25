"""The types of inputs that are cut in the middle of a graph, where its file records none."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN
from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.ir.program import Program
from graphferry.ir.types import Type


def types_at_cuts(source: Program, pruned: Program, bind: Mapping[Any, Any] | None) -> dict[str, Type]:
    """Infer each one from the part that was cut off. Where that part cannot be exported, it stays unknown."""
    types: dict[str, Type] = {}
    for name in pruned.inputs:
        if pruned[name].shape is None and not source[source.canonical_name(name)].is_data:
            with contextlib.suppress(GraphferryError):
                before = lower(Signature(source.prune([name], None, bind)), find_dialect, portable=False)
                if _has_python_kernel(before):
                    continue
                _, outputs = exported_types(before)
                types[name] = outputs[name].without_symbols()
    return types


def _has_python_kernel(model: onnx_ir.Model) -> bool:
    """What follows a decoder of one picture has a batch of 1, but callers feed such a cut any number."""
    return any(node.domain == DOMAIN and OPS[node.op_type].python for node in model.graph.all_nodes())
