"""Give every write a value of its own, so that later passes need not think about time."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from graphferry.errors import GraphferryError
from graphferry.ir.names import Names
from graphferry.ir.onnx.inference import fold
from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import ABSENT, CORE, ONNX, Block, Operator, Role, SavedBy
from graphferry.ir.passes.inline import reseeded
from graphferry.ir.program import Program
from graphferry.ir.types import Array
from graphferry.ir.variable import Variable


@dataclass
class _Path:
    """One way through the program: the block being written, and the value that each name has so far."""

    operators: list[Operator]
    values: ChainMap[str, str]
    in_training: bool = False  # inside an operator of a training role
    saved_by: SavedBy | None = None  # of the nearest operator around it that says so

    def fork(self, owner: Operator) -> _Path:
        """Return the path through a block of `owner` that stays a block."""
        return replace(self.inside(owner), operators=[], values=self.values.new_child())

    def inside(self, owner: Operator) -> _Path:
        """Return the path through a block of `owner` that is inlined into this one."""
        in_training = self.in_training or owner.role.is_training
        return _Path(self.operators, self.values, in_training, owner.meta.get("saved_by"))

    def has_written(self, name: str) -> bool:
        """Whether the variable has been written since the fork."""
        return name in self.values.maps[0]


class SingleAssignment:
    """A program's operators, rewritten so that each value is written once.

    A variable's first value has its name, and later ones get a suffix. What a block writes to outer
    variables becomes its results:

        h = Relu(x)               h = Relu(x)
        if(flag)                  h_2 = if(flag)
          block() -> ():     ->     block() -> (h_1):
            h = Neg(h)                h_1 = Neg(h)
          block() -> ():            block() -> (h):
        y = Exp(h)                y = Exp(h_2)

    Calls are inlined, and so is the side that runs of a branch whose condition is constant. For inference,
    operators take their inference form, and training's writes to weights are hidden from later reads.
    """

    def __init__(
        self,
        program: Program,
        *,
        inference: bool,
        bound: Mapping[str, Array],
        fed: Collection[str] = (),
        idle: Set[str] = frozenset(),
    ) -> None:
        """The caller will feed `fed`, so those are never constant. `idle` comes from `idle_writes`."""
        self.variable_of: dict[str, Variable] = {}  # value -> the variable that it was written to
        self.value_meant_by: dict[str, str] = {}  # name -> the value that a user means by it
        self.writer_of: dict[str, Operator] = {}  # name -> the operator that made that value
        self.changed_weights: set[str] = set()
        self.position = positions_in(program)
        self._program = program
        self._inference = inference
        self._fed = set(fed)
        self._idle = idle
        self._names = Names(program)
        self._constants: dict[str, Array] = {}
        self._visits: Counter[tuple[str, ...]] = Counter()  # of random operators, which calls share
        # A bound input may be rewritten like any other. A bound intermediate stands for what was computed.
        self._pinned = {name for name in bound if not (program[name].is_data or program[name].persistable)}

        path = _Path([], ChainMap())
        for variable in program.variables():
            if variable.is_data or variable.persistable or variable.name in bound:
                first_value = self._new_value(variable.name)
                path.values[variable.name] = first_value
                self.value_meant_by[variable.name] = first_value
        for name, value in bound.items():
            self._add(path, Operator(CORE, "constant", (), (name,), {"value": value}))
        for operator in program.main.operators:
            self._visit(path, operator)
            self._record_meaning(path, operator)
        self.block = Block(tuple(path.operators))
        self.last_value: Mapping[str, str] = path.values  # name -> its value when the program ends

    def resolve(self, name: str) -> str:
        """Return the value that a user means by a variable's name."""
        self._program[name]  # refuses an unknown name, with the nearest ones
        if name not in self.value_meant_by:
            raise GraphferryError(f"{name!r} has no value outside a branch or loop, or is never written")
        return self.value_meant_by[name]

    def _record_meaning(self, path: _Path, operator: Operator) -> None:
        """A name means its last forward write, or else its last backward one, or else its last."""
        for name in operator.writes():
            value = path.values.get(name)
            if value is None or value == self.value_meant_by.get(name):
                continue  # The write was hidden, or lay in a branch that does not run.
            earlier = self.writer_of.get(name)
            if earlier is None or _priority(operator.role) >= _priority(earlier.role):
                self.value_meant_by[name] = value
                self.writer_of[name] = operator

    # Values

    def _new_value(self, name: str) -> str:
        is_first = name not in self.variable_of
        value = name if is_first else self._names.unique(name)
        self.variable_of[value] = self._program[name]
        return value

    def _read(self, path: _Path, names: Iterable[str]) -> tuple[str, ...]:
        """Return the value that each variable has at this point."""
        values = []
        for name in names:
            if name == ABSENT:
                values.append(ABSENT)
            else:
                values.append(path.values.get(name) or self._undefined(path, name))
        return tuple(values)

    def _undefined(self, path: _Path, name: str) -> str:
        value = self._new_value(name)
        path.operators.append(Operator(CORE, "undefined", (), (value,)))
        return value

    def _write(self, path: _Path, operator: Operator, names: Iterable[str]) -> tuple[str, ...]:
        """Return a new value for each variable. Later reads get it, unless the write is hidden."""
        values = []
        for name in names:
            if name == ABSENT:
                values.append(ABSENT)
                continue
            value = self._new_value(name)
            values.append(value)
            if not self._is_hidden(path, operator, name):
                path.values[name] = value
                if self._program[name].persistable:
                    self.changed_weights.add(name)
        return tuple(values)

    def _is_hidden(self, path: _Path, operator: Operator, name: str) -> bool:
        """Whether later reads of a variable pass over this operator's write to it."""
        if name in self._pinned:
            return True
        if not self._program[name].persistable:
            return False
        is_training = path.in_training or operator.role.is_training
        is_idle = not self._idle.isdisjoint(operator.outputs)
        return is_idle or (self._inference and is_training)

    def _add(self, path: _Path, operator: Operator) -> None:
        """Append an operator, and note its results if they are constant, since they may decide a branch."""
        path.operators.append(operator)
        if self._fed and any(self.variable_of[v].name in self._fed for v in operator.outputs if v):
            return
        for value, array in zip(operator.outputs, self._constant_results(operator), strict=False):
            if array is not None:
                self._constants[value] = array

    def _constant_results(self, operator: Operator) -> Sequence[Array | None]:
        if operator.is_core("constant"):
            return [operator.attributes["value"]]
        if not operator.inputs or any(value not in self._constants for value in operator.inputs if value):
            return []
        inputs = [self._constants.get(value) for value in operator.inputs]
        if operator.is_core("copy"):
            return inputs
        if operator.dialect == ONNX:
            return fold(operator.type, inputs, operator.attributes, len(operator.outputs))
        return []

    # Operators

    def _in_this_mode(self, operator: Operator) -> Operator:
        return operator.for_inference() if self._inference else operator

    def _visit(self, path: _Path, original: Operator) -> None:
        operator = self._in_this_mode(original)
        if operator.type in RANDOM:
            if earlier_calls := self._visits[operator.outputs]:
                operator = reseeded(operator, str(earlier_calls))
            self._visits[operator.outputs] += 1
        meta = operator.meta.copy()
        meta["source"] = self.position[original]
        if path.saved_by is not None:
            meta.setdefault("saved_by", path.saved_by)
        operator = replace(operator, meta=meta)
        if operator.is_core("if"):
            self._visit_branch(path, operator)
        elif operator.is_core("while"):
            self._visit_loop(path, operator)
        elif operator.is_core("for") or operator.is_core("map"):
            self._visit_counted_loop(path, operator)
        elif operator.is_core("call"):
            self._inline(path, operator, operator.blocks[0], self._read(path, operator.inputs))
        else:
            self._visit_plain(path, operator)

    def _visit_plain(self, path: _Path, operator: Operator) -> None:
        inputs = self._read(path, operator.inputs)
        # We cannot see into the blocks of a foreign operator, so it takes on all that they may write.
        written = operator.writes() if operator.blocks else operator.outputs
        outputs = self._write(path, operator, written)
        self._add(path, replace(operator, inputs=inputs, outputs=outputs, blocks=()))

    def _visit_block(self, path: _Path, block: Block) -> tuple[str, ...]:
        """Return the values of its results."""
        for operator in block.operators:
            self._visit(path, operator)
        return self._read(path, block.results)

    def _inline(self, path: _Path, owner: Operator, block: Block, arguments: Sequence[str] = ()) -> None:
        """Put a block's operators in the place of `owner`, and copy its results to the outputs."""
        path.values.update(zip(block.parameters, arguments, strict=True))
        results = self._visit_block(path.inside(owner), block)
        for name in block.local:
            path.values.pop(name, None)
        outputs = self._write(path, owner, owner.outputs)
        for result, output in zip(results, outputs, strict=True):
            self._add(path, Operator(CORE, "copy", (result,), (output,), role=owner.role, meta=owner.meta))

    def _visit_branch(self, path: _Path, branch: Operator) -> None:
        (condition,) = self._read(path, branch.inputs)
        if condition in self._constants:
            then_block, else_block = branch.blocks
            self._inline(path, branch, then_block if self._constants[condition].all() else else_block)
            return
        sides = [path.fork(branch) for _ in branch.blocks]
        results = [self._visit_block(side, block) for side, block in zip(sides, branch.blocks, strict=True)]

        # A variable that either side writes is a further result of both.
        outer_writes = dict.fromkeys(name for block in branch.blocks for name in block.outer_writes())
        written = [name for name in outer_writes if any(side.has_written(name) for side in sides)]
        blocks = []
        for side, own_results in zip(sides, results, strict=True):
            all_results = own_results + self._read(side, written)
            blocks.append(Block(tuple(side.operators), results=all_results))
        outputs = self._write(path, branch, [*branch.outputs, *written])
        self._add(path, replace(branch, inputs=(condition,), outputs=outputs, blocks=tuple(blocks)))

    def _visit_loop(self, path: _Path, loop: Operator) -> None:
        """A variable that the body writes joins the loop's state."""
        (block,) = loop.blocks
        body = path.fork(loop)
        written = self._visible_writes(body, block)
        inputs = self._read(path, [*loop.inputs, *written])
        state = [*block.parameters, *written]
        parameters = tuple(self._new_value(name) for name in state)
        body.values.update(zip(state, parameters, strict=True))
        results = self._visit_block(body, block) + self._read(body, written)
        outputs = self._write(path, loop, [*loop.outputs, *written])
        new_block = Block(tuple(body.operators), parameters, results)
        self._add(path, replace(loop, inputs=inputs, outputs=outputs, blocks=(new_block,)))

    def _visit_counted_loop(self, path: _Path, loop: Operator) -> None:
        """As in `_visit_loop`. The state comes before the rows, among the outputs and the results."""
        (block,) = loop.blocks
        body = path.fork(loop)
        written = self._visible_writes(body, block)
        if written and loop.is_core("map"):
            raise GraphferryError(
                f"the steps of {loop.label} cannot write {written[0]!r}, which is outside them"
            )
        inputs = self._read(path, [*loop.inputs, *written])
        state = [*block.parameters, *written]
        parameters = tuple(self._new_value(name) for name in state)
        body.values.update(zip(state, parameters, strict=True))
        results = self._visit_block(body, block)
        carried = len(block.parameters) - 1
        results = (*results[: carried + 1], *self._read(body, written), *results[carried + 1 :])
        outputs = self._write(path, loop, [*loop.outputs[:carried], *written, *loop.outputs[carried:]])
        new_block = Block(tuple(body.operators), parameters, results)
        self._add(path, replace(loop, inputs=inputs, outputs=outputs, blocks=(new_block,)))

    def _visible_writes(self, path: _Path, block: Block) -> list[str]:
        """Return the outer variables that a loop's body writes, less those whose writes are all hidden."""
        visible = set()
        for operator in block.walk():
            for name in self._in_this_mode(operator).outputs:
                if name and not self._is_hidden(path, operator, name):
                    visible.add(name)
        return [name for name in block.outer_writes() if name in visible]


def _priority(role: Role) -> int:
    if not role.is_training:
        return 2
    return 1 if role is Role.BACKWARD else 0


def positions_in(program: Program) -> dict[Operator, tuple[int, int]]:
    """Number the blocks from the main one down, and the operators within each."""
    blocks = [program.main]
    positions = {}
    for number, block in enumerate(blocks):
        for position, operator in enumerate(block.operators):
            positions[operator] = number, position
            blocks += operator.blocks
    return positions
