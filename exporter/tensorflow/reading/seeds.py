"""Variables that hold a random generator's state: `tf.random.Generator`'s, and Keras's `SeedGenerator`'s.

Each call moves such a state on, and an export remembers nothing. So it starts each call from a random state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.reading.nodes import Node
from graphferry.exporter.tensorflow.reading.writer import Writer
from graphferry.ir.operator import Operator, OperatorMeta
from graphferry.ir.passes.demand import idle_writes
from graphferry.ir.program import Program
from graphferry.ir.types import Type
from graphferry.ir.variable import Variable

_SEED_SLOTS = ("seed", "key", "counter")


def draw_states_anew(writer: Writer) -> list[str]:
    """Put a draw in front of the program for each state. The draw has its name, so a user can still fix it.

    Return the weights that take the states' places.

    seed = copy(state)                    state = RandomUniformInt()
    state = Add(state, step)       ->     current = copy(state)
                                          seed = copy(current)
                                          current = Add(current, step)
    """
    program = writer.program
    states = _states(program)
    if not states:
        return []
    current = {state.name: writer.weight(f"{state.name}/current", state.type) for state in states}
    with writer.block() as start:
        for state in states:
            state.persistable, state.weight = False, None
            program.meta["on_demand"].append(_draw(writer, state, current[state.name]))
    program.rewrite([*start.operators, *program.main.renamed(current).operators])
    return list(current.values())


def _draw(writer: Writer, state: Variable, current: str) -> str:
    """Return the variable that shows that `current` has been set."""
    node = Node(writer.program.unique_name("random_state"), "RandomUniformInt")
    operands = {"shape": state.shape, "minval": 0, "maxval": 2**31 - 1}
    names = []
    for slot, numbers in operands.items():
        value = np.array(numbers, state.dtype)
        names.append(writer.temporary(f"{node.name}/{slot}", Type(value.dtype, value.shape)))
        writer.constant(node, names[-1], value)
    meta = OperatorMeta(
        input_slots=tuple(operands),
        output_slots=("output",),
        note="is random, so answers differ from call to call",
    )
    writer.add(node, node.op, names, [state.name], dialect=tf.name, meta=meta)
    done = writer.temporary(f"^{node.name}")
    writer.add(node, "copy", [state.name, state.name], [current, done])
    return done


def _states(program: Program) -> list[Variable]:
    """Return the weights that the signature changes, and that reach its outputs only as seeds."""
    candidates = [variable for variable in program.variables() if _may_be_a_state(variable)]
    if not candidates:
        return []
    outputs = [output.variable for output in program.outputs]
    writes_of_a_call = idle_writes(program, (), given=()) - idle_writes(program, outputs, given=())
    changed: set[str] = set()
    readers = defaultdict(list)
    for operator in program.operators():
        if not writes_of_a_call.isdisjoint(operator.outputs):
            changed.update(operator.outputs)
        for name in (*operator.inputs, *(result for block in operator.blocks for result in block.results)):
            readers[name].append(operator)
    return [v for v in candidates if v.name in changed and _only_seeds(v.name, readers, outputs)]


def _may_be_a_state(variable: Variable) -> bool:
    is_integer = variable.type.dtype in ("int32", "int64", "uint32")
    return variable.persistable and is_integer and variable.type.shape in ((2,), (3,))


def _only_seeds(state: str, readers: Mapping[str, Sequence[Operator]], outputs: Sequence[str]) -> bool:
    """Follow the state forwards, as far as the random operators that it seeds."""
    reached, queue, is_a_seed = {state}, [state], False
    for name in queue:
        for reader in readers.get(name, ()):
            if reader.blocks:  # It decides what runs.
                return False
            if _takes_as_a_seed(reader, name):
                is_a_seed = True
            else:
                queue += set(reader.outputs) - reached
                reached.update(reader.outputs)
    return is_a_seed and reached.isdisjoint(outputs)


def _takes_as_a_seed(operator: Operator, name: str) -> bool:
    slots = zip(operator.meta.get("input_slots", ()), operator.inputs, strict=False)
    own = [slot for slot, operand in slots if operand == name]
    return operator.type.startswith("Stateless") and bool(own) and all(slot in _SEED_SLOTS for slot in own)
