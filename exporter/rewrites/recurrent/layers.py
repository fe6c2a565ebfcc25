"""Replace a Loop by the recurrent layers that it computes."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import NamedTuple

import onnx_ir
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import AnyValue, Editor, Replacement, at
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_float32,
    made_by,
    operands,
    past_copies,
    scalar_of,
)
from graphferry.exporter.rewrites.recurrent.cells import Cell, find_cell
from graphferry.exporter.rewrites.recurrent.formulas import Formulas, Mismatch, Sum, Weights, width_of
from graphferry.exporter.rewrites.recurrent.masks import Packing
from graphferry.exporter.rewrites.recurrent.sizes import size_of
from graphferry.exporter.rewrites.recurrent.steps import Mask, Steps
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.types import Type


@at("Loop")
def use_native_layers(op: Editor, node: Node) -> Replacement:
    """
    Before:  a Loop whose step is one or more cells, and may skip the rows that a mask names
    After:   an LSTM, a GRU or an RNN for each cell
    Needs:   float32, constant or learnt weights, a fixed number of steps, and a body that gives nothing else
    """
    try:
        return _Layers(op, _Recurrence(op, node)).results()
    except Mismatch:
        return None


class _Choice(NamedTuple):
    """A result of the body: `new` in the rows that take the step, and `otherwise` in the others."""

    new: onnx_ir.Value
    mask: Mask | None = None
    otherwise: onnx_ir.Value | None = None


class _Recurrence:
    """What a loop's body does."""

    def __init__(self, op: Editor, loop: Node) -> None:
        body: onnx_ir.Graph = attribute(loop, "body")
        _, goes_on, *parameters = body.inputs
        again, *results = map(past_copies, body.outputs)
        if not parameters or not (again is goes_on or scalar_of(again)):
            raise Mismatch
        limit, starts, *firsts = loop.inputs
        if limit is None or (starts is not None and not scalar_of(starts)):
            raise Mismatch
        self.steps = Steps(op, loop)
        self.firsts = {state: first for state, first in zip(parameters, firsts, strict=True) if first}
        choices = [self._choice(result) for result in results]
        self.following = dict(zip(parameters, choices, strict=False))
        self.rows = choices[len(parameters) :]
        masks = {choice.mask for choice in choices if choice.new not in parameters}
        if len(masks) != 1:
            raise Mismatch
        (self.mask,) = masks
        self.cells: list[Cell] = []  # each reads a series, or the output of an earlier one
        self._weights = Weights(op)
        while cell := self._next_cell():
            self.cells.append(cell)
        if not self.cells:
            raise Mismatch

    def _choice(self, result: onnx_ir.Value) -> _Choice:
        where = made_by(result, "Where")
        if where is None:
            return _Choice(result)
        condition, if_true, if_false = map(past_copies, operands(where))
        takes_if = if_false in self.firsts or _is_zeros(if_false)
        new, otherwise = (if_true, if_false) if takes_if else (if_false, if_true)
        if width_of(new) != width_of(result):
            raise Mismatch
        return _Choice(new, self.steps.mask(condition, takes_if=takes_if), otherwise)

    def first_rows(self) -> list[onnx_ir.Value]:
        """Return the first values of the states that the layers start from."""
        in_cells = {state for cell in self.cells for state in cell.states}
        firsts = []
        for state, first in self.firsts.items():
            new = self.following[state].new
            if state in in_cells or not (new is state or _is_zeros(first)):
                if width_of(first) != width_of(new):
                    raise Mismatch
                firsts.append(first)
        return firsts

    def _next_cell(self) -> Cell | None:
        outputs = {self.following[cell.states[0]].new for cell in self.cells}

        def is_input(value: onnx_ir.Value) -> bool:
            return value in outputs or self.steps.is_series(value)

        formulas = Formulas(self._weights, lambda value: value in self.firsts or is_input(value))
        taken = {state for cell in self.cells for state in cell.states}
        sums: dict[onnx_ir.Value, Sum] = {}
        for state, choice in self.following.items():
            if state not in taken and state.uses() and choice.otherwise in (None, state):
                with contextlib.suppress(Mismatch):
                    if width_of(state) == width_of(choice.new):
                        sums[state] = formulas.of(choice.new)
        for state in sums:
            with contextlib.suppress(Mismatch):
                cell = find_cell(state, sums)
                if is_input(cell.x):
                    return cell
        return None


class _Layers:
    """Emits the operators of a recurrence, and each of the loop's results."""

    def __init__(self, op: Editor, loop: _Recurrence) -> None:
        self._op = op
        self._loop = loop
        self._sequences: dict[onnx_ir.Value, Value] = {}  # by the body's value, over the steps that are taken
        self._lasts: dict[onnx_ir.Value, Value] = {}  # after the last of those; zeros if there is none
        series = {cell.x: loop.steps.stacked(cell.x) for cell in loop.cells if loop.steps.is_series(cell.x)}
        flags = None if loop.mask is None else loop.steps.flags(loop.mask)
        with_rows = [(x, 1) for x in (*series.values(), flags) if x is not None]
        with_rows += [(op.value(first), 0) for first in loop.first_rows()]
        self._rows = self._broadcast_size(with_rows)
        steps, rows, _ = with_rows[0][0].shape
        self._sizes = steps, rows if self._rows is None else None
        self._packing = None if flags is None else Packing(op, self._in_every_row(flags, 1))
        for value, x in series.items():
            x = self._in_every_row(x, 1)
            self._sequences[value] = self._packing.packed(x) if self._packing else x
        for cell in loop.cells:
            self._emit(cell)

    def _broadcast_size(self, tensors: list[tuple[Value, int]]) -> Value | None:
        """In a loop, one row may stand for all. Return their number, unless all have the same anyway."""
        op = self._op
        different = {size_of(x.handle, axis): (x, axis) for x, axis in tensors}
        if len(different) == 1:
            return None
        column = op.constant([0])
        for x, axis in different.values():
            column = op.Expand(column, op.Shape(x, start=axis, end=axis + 1))
        return op.Shape(column)

    def _in_every_row(self, x: Value, axis: int) -> Value:
        if self._rows is None:
            return x
        return self._op.Expand(x, self._op.ints(self._rows, [1] * (x.rank - axis - 1)))

    def _first(self, state: onnx_ir.Value) -> Value | None:
        """Return the value that a state starts with, unless that is zeros."""
        first = self._loop.firsts[state]
        return None if _is_zeros(first) else self._in_every_row(self._op.value(first), 0)

    def _emit(self, cell: Cell) -> None:
        op = self._op
        firsts = [self._first(state) for state in cell.states]
        inputs = [
            self._sequences[cell.x],
            *cell.weights(),
            self._packing.lengths if self._packing else None,
            *(None if first is None else op.Unsqueeze(first, [0]) for first in firsts),
            *([] if cell.peepholes is None else [op.constant(cell.peepholes)]),
        ]
        y, *lasts = op.several(cell.op_type, 1 + len(firsts), *inputs, **cell.attributes())
        news = [self._loop.following[state].new for state in cell.states]
        self._sequences[news[0]] = op.Squeeze(y, [1])
        self._lasts.update((new, op.Squeeze(last, [0])) for new, last in zip(news, lasts, strict=True))

    def results(self) -> list[AnyValue]:
        lasts = [self._last(state, choice) for state, choice in self._loop.following.items()]
        return [*lasts, *map(self._stacked, self._loop.rows)]

    def _last(self, state: onnx_ir.Value, choice: _Choice) -> AnyValue:
        op, packing = self._op, self._packing
        if choice.new is state and choice.mask is None:
            return self._loop.firsts[state]
        if choice.new not in self._lasts:
            raise Mismatch
        last, first = self._lasts[choice.new], self._first(state)
        if packing and choice.otherwise is not state:
            repeated = self._repeated_state(choice)
            if first is not None or (repeated is not None and self._first(repeated) is not None):
                raise Mismatch
            return op.Where(packing.keeps_last_step, last, 0) if repeated is None else last
        if first is None:
            return last
        has_steps = packing.has_steps if packing else self._loop.steps.count > 0
        is_known = has_steps.constant is not None and has_steps.constant.all()
        return last if is_known else op.Where(has_steps, last, first)

    def _stacked(self, choice: _Choice) -> Value:
        if choice.new not in self._lasts or choice.new not in self._sequences:
            raise Mismatch
        y = self._sequences[choice.new]
        if self._packing:
            repeated = self._repeated_state(choice)
            if repeated is None:
                y = self._packing.with_zeros(y)
            else:
                y = self._packing.with_repeats(y, self._first(repeated))
        return replace(y, type=Type(y.dtype, (*self._sizes, width_of(choice.new))))

    def _repeated_state(self, choice: _Choice) -> onnx_ir.Value | None:
        """Return the state that holds a result over the masked steps, or None if it is zero there."""
        otherwise = choice.otherwise
        if otherwise is not None and self._loop.following.get(otherwise) == choice:
            return otherwise
        if otherwise is not None and _is_zeros(otherwise):
            return None
        raise Mismatch


def _is_zeros(value: onnx_ir.Value) -> bool:
    while node := made_by(value, "Expand", "Identity"):
        value = operands(node)[0]
    array = array_of(value)
    return array is not None and is_float32(value) and not array.any()
