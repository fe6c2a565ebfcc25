"""Refuse, in the graph, the parts of a sparse or ragged input that do not fit together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphferry.ir import ops
from graphferry.ir.building import builder, checks, scopes
from graphferry.ir.operator import CORE, Operator, OperatorMeta, Role
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable


def check_parts(x: Variable, parts: Sequence[Variable]) -> None:
    """Overwrite each part with a copy that waits for the checks, once for each input."""
    program, mark = x.program, f"{x.name}.checks/passed"
    if mark in program:
        return
    # They are for the whole program, whichever block or scope first reads the input.
    with (
        program,
        scopes.changed(
            blocks=(),
            path=f"{x.name}.checks",
            role=Role.FORWARD,
            meta=OperatorMeta(),
            attributes={},
            dependencies=None,
        ),
    ):
        zeros = list(_of_sparse(x, *parts) if x.kind is Kind.SPARSE else _of_ragged(*parts))
        passed = ops.identity(sum(zeros[1:], zeros[0]), name="passed")
        for part in parts:
            builder.append(program, Operator(CORE, "copy", (checks.after(passed, part).name,), (part.name,)))


def _of_ragged(values: Variable, *levels: Variable) -> Iterator[Variable]:
    count, counted = ops.shape(values, end=1), f"the length of {values.name!r}"
    for offsets in reversed(levels):
        name = repr(offsets.name)
        yield checks.all_of([ops.size(offsets) > 0, offsets[:1] == 0], f"{name} must start with 0")
        yield checks.all_of([offsets[:-1] <= offsets[1:]], f"{name} must not decrease")
        yield checks.all_of([offsets[-1:] == count], f"{name} must end with {counted}")
        count, counted = ops.shape(offsets) - 1, f"the number of rows in {name}"


def _of_sparse(x: Variable, indices: Variable, values: Variable, shape: Variable) -> Iterator[Variable]:
    declared = x.shape or ()
    fits = [shape >= 0]
    for axis, size in enumerate(declared):
        if isinstance(size, int):
            fits.append(shape[axis] == size)
        elif size is not None and declared.index(size) < axis:
            fits.append(shape[axis] == shape[declared.index(size)])
    yield checks.all_of(fits, f"{shape.name!r} must be the shape of a {x.type}")
    name = repr(indices.name)
    yield checks.all_of(
        [checks.same_sizes(indices, values)], f"{name} must have a row for each of {values.name!r}"
    )
    yield checks.all_of(
        [indices >= 0, indices < shape], f"{name} must be at least 0 and less than {shape.name!r}"
    )
    rows = _sorted_rows(indices, len(declared))
    differences = (rows[:-1] != rows[1:]).sum(axis=1)
    yield checks.all_of([differences > 0], f"{name} must not name an element twice")


def _sorted_rows(rows: Variable, width: int) -> Variable:
    """Sort by each column in turn, since one number for a whole row could overflow. TopK is stable."""
    count = ops.shape(rows, end=1)
    for column in reversed(range(width)):
        _, order = ops.top_k(rows[:, column], count, largest=0)
        rows = rows[order]
    return rows
