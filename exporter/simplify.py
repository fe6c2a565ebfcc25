"""Clean up a lowered model."""

from __future__ import annotations

import onnx_ir
from onnx_ir.passes import common

from graphferry.ir.onnx.emit.graph import INLINE


def simplify(model: onnx_ir.Model) -> None:
    common.RemoveUnusedNodesPass()(model)
    if any(function.meta[INLINE] for function in model.functions.values()):
        common.InlinePass(lambda function: bool(function.meta[INLINE]))(model)
        common.NameFixPass()(model)
    common.RemoveUnusedFunctionsPass()(model)  # type: ignore[no-untyped-call]
    common.RemoveUnusedOpsetsPass()(model)
