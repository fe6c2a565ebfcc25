"""The shapes of inputs that are cut in the middle of a graph, where its file records none."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.ir.program import Program
from graphferry.ir.types import Shape


def shapes_at_cuts(source: Program, pruned: Program, bind: Mapping[Any, Any] | None) -> dict[str, Shape]:
    """Infer each one from the part that was cut off. Where that part cannot be exported, it stays unknown."""
    shapes: dict[str, Shape] = {}
    for name in pruned.inputs:
        if pruned[name].shape is None and not source[source.canonical_name(name)].is_data:
            with contextlib.suppress(GraphferryError):
                before = lower(Signature(source.prune([name], None, bind)), find_dialect, portable=False)
                _, outputs = exported_types(before)
                if (shape := outputs[name].without_symbols().shape) is not None:
                    shapes[name] = shape
    return shapes
