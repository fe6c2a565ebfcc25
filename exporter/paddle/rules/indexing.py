"""Operators that pick elements."""

from graphferry.exporter.helpers import slicing
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.lowering.control_flow import branch
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.types import Kind

# How the table is stored and updated in training.
_TABLE_TRAINING = "epmap height_sections is_distributed is_sparse remote_prefetch slot table_names trainer_id"


@pir.rule("slice", ignores="infer_flags")
@legacy.rule(
    "slice",
    "Input, StartsTensor|StartsTensorList|starts, EndsTensor|EndsTensorList|ends -> Out",
    ignores="infer_flags",
)
def slice_(
    op: Emitter,
    x: Value,
    starts: Ints,
    ends: Ints,
    *,
    axes: list[int],
    decrease_axis: list[int] | None = None,
) -> Value:
    if x.type.kind is Kind.TENSOR_ARRAY:
        raise Unsupported("slices a tensor array")
    # x[-1] is saved as the slice from -1 to 0.
    is_index = op.constant([axis in (decrease_axis or ()) for axis in axes], "bool")
    if decrease_axis:
        ends = op.Where(is_index & op.Equal(starts, -1) & op.Equal(ends, 0), 2**63 - 1, ends)
    return slicing.slice_axes(op, x, axes, starts, ends, decrease_axis or ())


@pir.rule("embedding", ignores="sparse")
@legacy.rule("lookup_table_v2", "Ids, W -> Out", ignores=_TABLE_TRAINING)
def embedding(op: Emitter, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    ids = ids if ids.dtype in ("int32", "int64") else op.cast(ids, "int64")
    # Paddle refuses a negative id, where Gather would count from the end. Out of range, it fails too.
    rows = op.Gather(table, op.Where(ids < 0, 2**31 - 1, ids))
    if padding_idx == -1:
        return rows
    return op.Where(op.Unsqueeze(op.Equal(ids, padding_idx), [-1]), 0, rows)


@legacy.rule("select_input", "X, Mask -> Out")
def select_input(op: Emitter, choices: list[Value], mask: Value) -> Value | None:
    if len(choices) != 2:
        raise Unsupported(f"chooses among {len(choices)} inputs, not two")
    return branch(op, op.cast(mask, "bool"), lambda: [choices[1]], lambda: [choices[0]])[0]
