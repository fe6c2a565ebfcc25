"""The whole path from a model to an exported folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx_ir

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.exporter import folder
from graphferry.exporter.dialects import DIALECTS
from graphferry.exporter.fusions import FUSIONS
from graphferry.exporter.loading import load
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.simplify import simplify
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.passes.report import PruneReport
from graphferry.ir.program import Program, Reference, name_of
from graphferry.ir.types import Dim, Type


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    path: Path
    inputs: Mapping[str, Type]
    outputs: Mapping[str, Type]
    custom_ops: tuple[str, ...]
    report: PruneReport | None


def export(
    source: str | os.PathLike[str] | Program,
    out_dir: str | os.PathLike[str],
    *,
    inputs: Sequence[Reference] | None = None,
    outputs: Sequence[Reference] | None = None,
    signature: str | None = None,
    tag: str | None = None,
    bind: Mapping[Any, Any] | None = None,
    shapes: Mapping[Any, Sequence[Dim]] | None = None,
    portable: bool = False,
    op_libraries: Sequence[str | os.PathLike[str]] = (),
) -> Export:
    """Prune a model or a program for inference and write `out_dir/model.onnx`.

    `inputs`, `outputs` and `bind` are those of `Program.prune`. `shapes` narrows the inputs' shapes.
    `portable` writes standard operators only. `op_libraries` hold the kernels of the user's own ops,
    for the check that the result loads. If anything is refused, `out_dir` stays as it was.
    """
    if isinstance(source, Program) and (signature or tag):
        raise GraphferryError("a program has one signature: give `signature` and `tag` to graphferry.load")
    program = source if isinstance(source, Program) else load(source, signature=signature, tag=tag)
    try:
        pruned = program.prune(outputs, inputs, bind)
        interface = Signature(pruned, {name_of(name): shape for name, shape in (shapes or {}).items()})
        model = to_onnx(interface, portable=portable)
        path = folder.write(model, Path(out_dir), with_our_library(op_libraries))
    except GraphferryError as error:
        raise GraphferryError(
            f"cannot export {'the program' if source is program else source}: {error}"
        ) from None
    custom_ops = sorted({node.op_type for node in model.graph.all_nodes() if node.domain})
    return Export(
        path, _types(model.graph.inputs), _types(model.graph.outputs), tuple(custom_ops), pruned.report
    )


def to_onnx(signature: Signature, *, portable: bool) -> onnx_ir.Model:
    model = lower(signature, DIALECTS, FUSIONS, portable=portable)
    simplify(model)
    return model


def _types(values: Sequence[onnx_ir.Value]) -> dict[str, Type]:
    return {str(value.name): type_from_proto(onnx_ir.serde.serialize_value(value).type) for value in values}
