"""What happens to a model between lowering and writing. Each stage changes it in place."""

from __future__ import annotations

import functools
from collections.abc import Callable

import onnx_ir
from onnx_ir.passes import common

from graphferry.custom_ops.declaration import OPSET
from graphferry.exporter.barriers import break_faulty_patterns
from graphferry.exporter.nesting import refuse_deep_subgraphs
from graphferry.exporter.rewrites import keep_precision, speed_up, use_custom_ops
from graphferry.exporter.rewrites.crashes import guard_against_crashes
from graphferry.exporter.rewrites.guards import guard_against_optimizer
from graphferry.exporter.rewrites.layout.local_weights import localize_weights
from graphferry.exporter.rewrites.opsets.conversion import change_opset
from graphferry.exporter.rewrites.precision.half_precision import use_half_precision
from graphferry.exporter.rewrites.precision.int8 import use_int8
from graphferry.exporter.rewrites.shared_tables import share_tables
from graphferry.ir.onnx.emit.graph import declare
from graphferry.ir.onnx.emit.value import type_of

Stage = Callable[[onnx_ir.Model], None]

PRECISIONS: dict[str, list[Stage]] = {
    "fp32": [keep_precision],
    "fp16": [use_half_precision],
    "int8": [keep_precision, use_int8],
}


def stages(
    *, portable: bool, for_speed: bool = False, precision: str = "fp32", opset: int = OPSET
) -> list[Stage]:
    """Return the stages in order. `Session` and `verify` run a program with the defaults."""
    return [
        *first_stages(portable=portable, for_speed=for_speed),
        *PRECISIONS[precision],
        *last_stages(portable=portable, for_speed=for_speed, opset=opset),
    ]


def first_stages(*, portable: bool, for_speed: bool) -> list[Stage]:
    return _wanted(
        (not portable, use_custom_ops),
        (True, remove_unused),  # Rewrites count a value's readers, so none may be dead.
        (for_speed, speed_up),
    )


def last_stages(*, portable: bool, for_speed: bool, opset: int) -> list[Stage]:
    return _wanted(
        (True, guard_against_crashes),
        (True, guard_against_optimizer),
        (opset != OPSET, functools.partial(change_opset, opset=opset)),  # The others emit the rules' opset.
        (True, declare_resize_sizes),
        (True, refuse_deep_subgraphs),  # The guards add branches, and the next stage serializes the model.
        (True, break_faulty_patterns),
        (for_speed, localize_weights),
        (for_speed and not portable, share_tables),
    )


def _wanted(*candidates: tuple[bool, Stage]) -> list[Stage]:
    return [stage for is_wanted, stage in candidates if is_wanted]


def remove_unused(model: onnx_ir.Model) -> None:
    common.RemoveUnusedNodesPass()(model)
    common.RemoveUnusedFunctionsPass()(model)  # type: ignore[no-untyped-call]
    common.RemoveUnusedOpsetsPass()(model)


def declare_resize_sizes(model: onnx_ir.Model) -> None:
    """ONNX's checker refuses a Resize unless it can count the sizes. In a subgraph it sees no constants."""
    for node in model.graph.all_nodes():
        sizes = node.inputs[3] if node.op_type == "Resize" and len(node.inputs) > 3 else None
        if sizes is not None and sizes.producer() is not None:
            declare(sizes, type_of(sizes).without_symbols())
