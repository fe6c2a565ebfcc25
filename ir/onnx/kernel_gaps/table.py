"""The form of a table of work-arounds."""

from __future__ import annotations

from collections.abc import Callable

from graphferry.ir.onnx.emit.value import Value

# Takes (op, *inputs, **attributes), like a rule. It returns None where the operator's own kernel will do.
WorkAround = Callable[..., Value | list[Value] | None]
Table = dict[tuple[str, str], WorkAround]  # by operator and dtype


def for_each(op_types: str, dtypes: str, work_around: WorkAround) -> Table:
    return {(op_type, dtype): work_around for op_type in op_types.split() for dtype in dtypes.split()}
