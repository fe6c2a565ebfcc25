"""Programs that run on demand, as TensorFlow's do: an operator runs only if a fetched value waits for it.

Such a program has `meta["on_demand"]`, the variables that are computed once, as it is loaded. An operator
that changes a weight also has an ordinary output, which other operators read or name in their `after`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from graphferry.ir.operator import Block, Operator
from graphferry.ir.program import Program


def idle_writes(
    program: Program, fetched: Iterable[str], given: Collection[str], *, with_loading: bool = True
) -> set[str]:
    """Return the ordinary outputs of the operators that would change a weight, but do not run.

    With `y` fetched, this gives {"reset"}, since nothing waits for that. `given` variables are fed.

        reset, w = Assign(zeros)
        y = Mul(x, w)
    """
    if "on_demand" not in program.meta:
        return set()
    waits_for: dict[str, list[Sequence[str]]] = defaultdict(list)
    idle: set[str] = set()

    def visit(block: Block, conditions: tuple[str, ...]) -> None:
        """`conditions` decide whether the block runs, so all that is in it waits for them."""
        for operator in block.operators:
            for inner in operator.blocks:
                visit(inner, (*conditions, *operator.inputs, *inner.results))
            outputs = [name for name in operator.outputs if name]
            ordinary = [name for name in outputs if not program[name].persistable]
            changes_a_weight = len(ordinary) < len(outputs)
            if changes_a_weight:
                idle.update(ordinary)
            for name in ordinary:
                waits_for[name] += [operator.inputs, operator.meta.get("after", ()), conditions]

    visit(program.main, ())
    # Every write starts as idle. Walk back from what is computed, and strike out those that it reaches.
    queue = [*fetched, *(program.meta["on_demand"] if with_loading else ())]
    for name in queue:
        if name not in given:
            idle.discard(name)
            for names in waits_for.pop(name, ()):
                queue += names
    return idle


def writes_at_loading(program: Program) -> list[Operator]:
    """Return the operators that set a weight as the program is loaded."""
    if not program.meta.get("on_demand"):
        return []
    in_calls = idle_writes(program, (), given=())
    writes = []
    for operator in program.operators():
        outputs = [name for name in operator.outputs if name]
        ordinary = [name for name in outputs if not program[name].persistable]
        if 0 < len(ordinary) < len(outputs) and in_calls.isdisjoint(ordinary):
            writes.append(operator)
    return writes


def reloaded_weights(program: Program, fetched: Iterable[str]) -> set[str]:
    """Return the weights whose initializer the fetched values wait for, so that it runs in each call too."""
    writes = writes_at_loading(program)
    idle = idle_writes(program, fetched, given=(), with_loading=False) if writes else set()
    again = [operator for operator in writes if idle.isdisjoint(operator.outputs)]
    return {name for operator in again for name in operator.outputs if name and program[name].persistable}
