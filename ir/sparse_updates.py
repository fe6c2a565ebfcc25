"""Training a table by rows, so that a step's cost does not grow with the table.

The gradient is taken at the table's lookups, and never spread out to its shape. The optimizer gathers the
rows that it needs and scatters their new values, which `Session` does in place.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.elementwise import cast_like
from graphferry.ir.autodiff.registry import filled_like, shaped_like
from graphferry.ir.building import builder, scopes
from graphferry.ir.building.segments import segment_sum
from graphferry.ir.operator import ONNX, Operator
from graphferry.ir.passes.upstream import upstream
from graphferry.ir.types import Array, is_float
from graphferry.ir.variable import Variable

NewState = Callable[[str, Array], Variable]  # makes an optimizer's state from its name and first value
Update = Callable[[Variable], Variable]


def widened(x: Variable) -> Variable:
    """A step is computed in float32 at least: in float16, a gradient's square and an epsilon are both 0."""
    return ops.cast(x, to="float32") if is_float(x.dtype) and x.dtype.itemsize < 4 else x


@dataclass(frozen=True)
class Part:
    """What a step changes of a weight, and of the optimizer's state for it."""

    weight: Variable
    gradient: Variable  # of this part
    rows: Variable | None = None  # each once; None is the whole weight

    def read(self, whole: Variable) -> Variable:
        return widened(whole if self.rows is None else ops.gather(whole, self.rows))

    def write(self, whole: Variable, value: Variable) -> None:
        value = cast_like(value, whole)
        builder.assign(whole, value if self.rows is None else _with_rows(whole, self.rows, value))

    def update_state(self, new_state: NewState, name: str, update: Update) -> Variable:
        """Make a state like the weight, which starts as zeros. Update this part of it, and return that."""
        zeros = np.zeros(self.weight.numpy().shape, self.gradient.dtype)
        state = new_state(f"{self.weight.name}.{name}", zeros)
        value = update(self.read(state))
        self.write(state, value)
        return value

    def whole_gradient(self) -> Variable:
        """Return the gradient in the weight's shape. It is computed only for a run that asks for it."""
        if self.rows is None:
            return self.gradient
        spread = _with_rows(filled_like(self.weight, 0), self.rows, self.gradient)
        with scopes.changed(path=""):
            whole = builder.temporary(spread.program, f"{self.weight.name}@GRAD", self.weight.type)
        with scopes.changed(meta=scopes.current().meta | {"serves": (self.weight.name, whole.name)}):
            builder.assign(whole, spread)
        return whole


class _Flat(Part):
    """A whole weight, as a vector."""

    def read(self, whole: Variable) -> Variable:
        return widened(ops.reshape(whole, [-1]))

    def write(self, whole: Variable, value: Variable) -> None:
        builder.assign(whole, shaped_like(cast_like(value, whole), whole))


def in_long_runs(part: Part) -> Part:
    """onnxruntime applies a scalar one element at a time if the last size is 1, as that of a 1 x 1 kernel."""
    shape = part.weight.shape or ()
    if part.rows is None and len(shape) > 1 and shape[-1] == 1:
        return _Flat(part.weight, ops.reshape(part.gradient, [-1]))
    return part


class _SeenRows(Part):
    """All rows read so far, in the order of their first reading. A state has just these, in that order."""

    def update_state(self, new_state: NewState, name: str, update: Update) -> Variable:
        empty = self.weight.numpy()[:0].astype(self.gradient.dtype)
        state = _growing(new_state, f"{self.weight.name}.{name}", empty)
        new_rows = self.gradient[ops.shape(state)[0] :]
        value = update(ops.concat(state, filled_like(new_rows, 0), axis=0))
        builder.assign(state, value)
        return value


def _growing(new_state: NewState, name: str, empty: Array) -> Variable:
    state = new_state(name, empty)
    state.type = replace(state.type, shape=(None, *empty.shape[1:]))
    return state


def _with_rows(whole: Variable, rows: Variable, values: Variable) -> Variable:
    return ops.scatter_nd(whole, rows[:, None], values)


def lookups_of(table: Variable, loss: Variable) -> list[Operator]:
    """Return the Gathers through which the loss reads a table; none if it also uses it in another way."""
    program = table.program
    users = [
        operator
        for operator in upstream(program, [loss.name])
        if table.name in (*operator.reads(), *operator.writes()) and operator.full_type != f"{ONNX}.Shape"
    ]
    other = next((operator for operator in users if not _is_lookup(operator, table)), None)
    if other and table.meta.get("sparse"):
        raise GraphferryError(
            f"{table.name!r} is sparse, so the loss may only look rows up in it, outside branches and loops. "
            f"But {other.type} ({other.label}) uses it too: leave out sparse=True"
        )
    return [] if other else [op for op in users if not program[op.outputs[0]].stop_gradient]


def _is_lookup(operator: Operator, table: Variable) -> bool:
    if operator.full_type != f"{ONNX}.Gather" or "gradient" in operator.meta:
        return False
    operators = table.program.main.operators
    rewritten = {name for later in operators[operators.index(operator) + 1 :] for name in later.writes()}
    takes_rows = operator.attributes.get("axis", 0) % table.rank == 0
    return takes_rows and rewritten.isdisjoint([operator.inputs[1], *operator.outputs])


def rows_read(table: Variable, lookups: Sequence[tuple[Operator, Variable]]) -> Part:
    """Return the rows that these lookups read, given the gradient of each one's result."""
    count, *row_shape = table.numpy().shape
    ids = [ops.reshape(ops.cast(table.program[op.inputs[1]], to="int64"), [-1]) for op, _ in lookups]
    gradients = [ops.reshape(gradient, [-1, *row_shape]) for _, gradient in lookups]
    # A negative id counts from the end.
    rows, _, places = ops.unique(ops.mod(ops.concat(*ids, axis=0), count), outputs=3)
    return Part(table, segment_sum(ops.concat(*gradients, axis=0), places, ops.shape(rows)), rows)


def with_earlier_rows(part: Part, new_state: NewState) -> Part:
    """Add the rows that earlier steps read, which momentum still moves. Their gradient is zero."""
    assert part.rows is not None
    name = part.weight.name
    seen = _growing(new_state, f"{name}.seen_rows", np.zeros(0, "int64"))
    place_in_seen = new_state(f"{name}.row_places", np.full(len(part.weight.numpy()), -1, "int64"))

    known = part.read(place_in_seen)
    is_new = known < 0
    appended = ops.shape(seen) + ops.cumsum(ops.cast(is_new, to="int64"), 0, exclusive=1)
    places = ops.where(is_new, appended, known)
    part.write(place_in_seen, places)
    rows = ops.concat(seen, ops.compress(part.rows, is_new, axis=0), axis=0)
    builder.assign(seen, rows)
    return _SeenRows(part.weight, segment_sum(part.gradient, places, ops.shape(rows)), rows)
