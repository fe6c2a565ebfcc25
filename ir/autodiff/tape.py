"""Record the state that each step of a loop began with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.flows import Loop
from graphferry.ir.autodiff.replay import Replay
from graphferry.ir.building import builder, control_flow, scopes
from graphferry.ir.operator import CORE
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable

_NO_LIMIT = np.iinfo(np.int64).max


class Tape:
    """The states, as the rows of another run of the loop: a tensor array would take quadratic time to fill.

    Rows must be alike. So state whose shape may change takes two runs: one for its shapes, and one for its
    elements, padded to the most that it has.
    """

    def __init__(
        self,
        loop: Loop,
        before: Mapping[str, Variable],
        fixed: Mapping[str, Variable],
        origins: Mapping[str, str],
    ) -> None:
        """`before` has the outer variables, and `fixed` those of the body that no step changes."""
        self._program = scopes.default_program()
        self._loop, self._before, self._fixed, self._origins = loop, before, fixed, origins
        state = {part.parameter: self._program[part.parameter] for part in loop.state}
        for part in loop.state:
            if state[part.parameter].kind is not Kind.DENSE:
                raise GraphferryError(
                    f"its state {part.first!r} is {state[part.parameter].type}. It may hold tensors "
                    "of numbers, and tensor arrays that each step appends one element to and does not read"
                )
        changing = [name for name, x in state.items() if x.shape is None or None in x.shape]
        self._shapes: dict[str, Variable] = {}
        if changing:
            _, shapes = self._run(lambda now: [ops.shape(now[name]) for name in changing])
            self._shapes = dict(zip(changing, shapes, strict=True))
        widths = {name: ops.reduce_max(_counts(shapes), keepdims=0) for name, shapes in self._shapes.items()}
        self.count, rows = self._run(
            lambda now: [_padded(now[name], widths[name]) if name in widths else now[name] for name in state]
        )
        self._rows = dict(zip(state, rows, strict=True))

    def before_step(self, number: Variable) -> dict[str, Variable]:
        """Return the body's parameters, and the outer variables that it writes."""
        values = {name: rows[number] for name, rows in self._rows.items()}
        for name, shapes in self._shapes.items():
            shape = shapes[number]
            elements = values[name][: ops.reduce_prod(shape)]
            if declared := self._program[name].shape:  # Kernels need to know some of the fixed sizes.
                sizes = [[n] if isinstance(n, int) else shape[i : i + 1] for i, n in enumerate(declared)]
                shape = ops.concat(*sizes, axis=0)
            values[name] = ops.reshape(elements, shape, allowzero=1)
        return values if self._loop.counter is None else values | {self._loop.counter: number}

    def _run(
        self, rows_of: Callable[[Mapping[str, Variable]], Sequence[Variable]]
    ) -> tuple[Variable, list[Variable]]:
        """Return the number of steps, and the rows that are made of the state before each."""
        loop, program = self._loop, self._program
        limit = (
            builder.constant(_NO_LIMIT) if loop.limit is None else ops.reshape(self._before[loop.limit], [])
        )
        if loop.condition is None and not loop.state:
            return limit, []
        condition = builder.constant(True) if loop.condition is None else self._before[loop.condition]
        none = builder.constant(0)
        with control_flow.new_block() as block:
            number, so_far = (builder.temporary(program, "step", none.type.without_value()) for _ in range(2))
            now = {
                part.parameter: builder.temporary(
                    program, "state", program[part.parameter].type.without_value()
                )
                for part in loop.state
            }
            rows = rows_of(now)
            counter = {} if loop.counter is None else {loop.counter: number}
            replay = Replay(loop.body, {**self._fixed, **now, **counter}, self._origins)
            goes_on = condition if loop.condition is None else replay[loop.body.results[0]]
            results = [goes_on, number + 1, *(replay[part.following] for part in loop.state), *rows]
        body = control_flow.closed(block, [number, so_far, *now.values()], results)
        inputs = [limit, condition, none, *(self._before[part.first] for part in loop.state)]
        types = [x.type for x in (so_far, *now.values())] + [control_flow.stacked(row.type) for row in rows]
        count, *outputs = builder.emit(program, CORE, "for", inputs, types, blocks=[body])
        return count, outputs[len(now) :]


def _counts(shapes: Variable) -> Variable:
    """Return each step's number of elements, after a 0 that is there with no steps too."""
    return ops.concat([0], ops.reduce_prod(shapes, [1], keepdims=0), axis=0)


def _padded(x: Variable, width: Variable) -> Variable:
    count = ops.size(x)
    padding = ops.expand(builder.constant(0, x.dtype), (width - count)[None])
    return ops.concat(ops.reshape(x, count[None], allowzero=1), padding, axis=0)
