"""Programs that run on demand, as TensorFlow's do: an operator runs only if a fetched value waits for it.

Such a program has `meta["on_demand"]`, the variables that are computed once, as it is loaded. An operator
that changes a weight also has an ordinary output, which other operators read or name in their `after`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from graphferry.ir.operator import Block
from graphferry.ir.program import Program


def idle_writes(program: Program, fetched: Iterable[str], given: Collection[str]) -> set[str]:
    """Return the ordinary outputs of the operators that would change a weight, but do not run."""
    if "on_demand" not in program.meta:
        return set()
    needs: dict[str, list[Sequence[str]]] = defaultdict(list)
    writes: set[str] = set()

    def visit(block: Block, conditions: tuple[str, ...]) -> None:
        for operator in block.operators:
            for inner in operator.blocks:
                visit(inner, (*conditions, *operator.inputs, *inner.results))
            outputs = list(filter(None, operator.outputs))
            ordinary = [name for name in outputs if not program[name].persistable]
            if len(ordinary) < len(outputs):
                writes.update(ordinary)
            for name in ordinary:
                needs[name] += operator.inputs, operator.meta.get("after", ()), conditions

    visit(program.main, ())
    queue = [*fetched, *program.meta["on_demand"]]
    for name in queue:
        if name not in given:
            writes.discard(name)
            queue += [need for group in needs.pop(name, ()) for need in group]
    return writes
