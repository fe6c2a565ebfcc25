"""Give every write a value of its own, so that later passes need not think about time."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from graphferry.errors import GraphferryError
from graphferry.ir.names import Names
from graphferry.ir.onnx.inference import fold
from graphferry.ir.operator import CORE, ONNX, Block, Operator, Role, SavedBy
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


class SingleAssignment:
    """A program's operators, rewritten so that each value is written once.

    What a block writes to outer variables becomes its results. A branch whose condition is
    constant gives way to the side that runs. For inference, operators take their inference
    form, and training's writes to weights are not seen.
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
        self.origin: dict[str, Variable] = {}  # value -> the variable that it was written to
        self.meaning: dict[str, str] = {}  # name -> the value that a user means by it
        self.writer: dict[str, Operator] = {}  # name -> the operator that made that value
        self.changed_weights: set[str] = set()
        self._program, self._inference, self._fed, self._idle = program, inference, set(fed), idle
        self._names = Names(program)
        self._constants: dict[str, Array] = {}
        self.position = _positions(program)

        path = _Path([], ChainMap())
        for variable in program.variables():
            if variable.is_data or variable.persistable or variable.name in bound:
                self.meaning[variable.name] = path.values[variable.name] = self._new_value(variable.name)
        for name, value in bound.items():
            self._add(path, Operator(CORE, "constant", (), (name,), {"value": value}))
        # A bound input may be rewritten like any other. A bound intermediate stands for what was computed.
        self._pinned = {name for name in bound if not (program[name].is_data or program[name].persistable)}
        for operator in program.main.operators:
            self._visit(path, operator)
            self._record_meaning(path, operator)
        self.block = Block(tuple(path.operators))
        self.final: Mapping[str, str] = path.values  # name -> its value when the program ends

    def _record_meaning(self, path: _Path, operator: Operator) -> None:
        """A name means its last forward write, or else its last backward one, or else its last."""
        for name in operator.writes():
            rival = self.writer.get(name)
            is_new = name in path.values and path.values[name] != self.meaning.get(name)
            if is_new and (rival is None or _priority(operator.role) >= _priority(rival.role)):
                self.meaning[name], self.writer[name] = path.values[name], operator

    def _new_value(self, name: str) -> str:
        value = self._names.unique(name) if name in self.origin else name
        self.origin[value] = self._program[name]
        return value

    def _read(self, path: _Path, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name and (path.values.get(name) or self._undefined(path, name)) for name in names)

    def _undefined(self, path: _Path, name: str) -> str:
        value = self._new_value(name)
        path.operators.append(Operator(CORE, "undefined", (), (value,)))
        return value

    def _write(self, path: _Path, operator: Operator, names: Iterable[str]) -> tuple[str, ...]:
        values = []
        for name in names:
            values.append(name and self._new_value(name))
            if name and self._is_seen(path, operator, name):
                path.values[name] = values[-1]
                if self._program[name].persistable:
                    self.changed_weights.add(name)
        return tuple(values)

    def _is_seen(self, path: _Path, operator: Operator, name: str) -> bool:
        by_training = path.in_training or operator.role.is_training
        is_hidden = (self._inference and by_training) or not self._idle.isdisjoint(operator.outputs)
        return not (is_hidden and self._program[name].persistable) and name not in self._pinned

    def _add(self, path: _Path, operator: Operator) -> None:
        path.operators.append(operator)
        if self._fed and any(value and self.origin[value].name in self._fed for value in operator.outputs):
            return
        if operator.is_core("constant"):
            self._constants[operator.outputs[0]] = operator.attributes["value"]
        elif operator.inputs and all(value in self._constants for value in operator.inputs if value):
            inputs = [self._constants.get(value) for value in operator.inputs]
            results: Sequence[Array | None] = inputs if operator.is_core("copy") else ()
            if operator.dialect == ONNX:
                results = fold(operator.type, inputs, operator.attributes, len(operator.outputs))
            self._constants.update(
                (v, r) for v, r in zip(operator.outputs, results, strict=False) if r is not None
            )

    def _visit(self, path: _Path, source: Operator) -> None:
        operator = source.for_inference() if self._inference else source
        meta = operator.meta.copy()
        meta["source"] = self.position[source]
        if path.saved_by is not None:
            meta.setdefault("saved_by", path.saved_by)
        operator = replace(operator, meta=meta)
        if operator.is_core("if"):
            self._visit_branch(path, operator)
        elif operator.is_core("while"):
            self._visit_loop(path, operator)
        elif operator.is_core("call"):
            self._inline(path, operator, operator.blocks[0], self._read(path, operator.inputs))
        else:
            self._visit_plain(path, operator)

    def _visit_plain(self, path: _Path, operator: Operator) -> None:
        inputs = self._read(path, operator.inputs)
        # We cannot see into the blocks of a foreign operator, so it takes on all that they may write.
        outputs = self._write(path, operator, operator.writes() if operator.blocks else operator.outputs)
        self._add(path, replace(operator, inputs=inputs, outputs=outputs, blocks=()))

    def _visit_block(self, path: _Path, block: Block) -> tuple[str, ...]:
        for operator in block.operators:
            self._visit(path, operator)
        return self._read(path, block.results)

    def _inline(self, path: _Path, owner: Operator, block: Block, arguments: Sequence[str] = ()) -> None:
        inner = path.inside(owner)
        path.values.update(zip(block.parameters, arguments, strict=True))
        results = self._visit_block(inner, block)
        for name in block.local:
            path.values.pop(name, None)
        for result, output in zip(results, self._write(path, owner, owner.outputs), strict=True):
            self._add(path, Operator(CORE, "copy", (result,), (output,), role=owner.role, meta=owner.meta))

    def _visit_branch(self, path: _Path, operator: Operator) -> None:
        (condition,) = self._read(path, operator.inputs)
        if condition in self._constants:
            return self._inline(path, operator, operator.blocks[0 if self._constants[condition].all() else 1])
        sides = [path.fork(operator) for _ in operator.blocks]
        results = [self._visit_block(side, block) for side, block in zip(sides, operator.blocks, strict=True)]
        candidates = dict.fromkeys(name for block in operator.blocks for name in block.outer_writes())
        written = [name for name in candidates if any(name in side.values.maps[0] for side in sides)]
        results = [own + self._read(side, written) for own, side in zip(results, sides, strict=True)]
        blocks = tuple(Block(tuple(s.operators), (), r) for s, r in zip(sides, results, strict=True))
        outputs = self._write(path, operator, [*operator.outputs, *written])
        return self._add(path, replace(operator, inputs=(condition,), outputs=outputs, blocks=blocks))

    def _visit_loop(self, path: _Path, operator: Operator) -> None:
        (block,) = operator.blocks
        body = path.fork(operator)
        written = self._seen_writes(body, block)
        inputs = self._read(path, [*operator.inputs, *written])
        carried = [*block.parameters, *written]
        parameters = tuple(self._new_value(name) for name in carried)
        body.values.update(zip(carried, parameters, strict=True))
        results = self._visit_block(body, block) + self._read(body, written)
        outputs = self._write(path, operator, [*operator.outputs, *written])
        blocks = (Block(tuple(body.operators), parameters, results),)
        self._add(path, replace(operator, inputs=inputs, outputs=outputs, blocks=blocks))

    def _seen_writes(self, path: _Path, block: Block) -> list[str]:
        """Return the outer variables that a loop's body writes, less those that only training writes."""
        forms = ((op, op.for_inference() if self._inference else op) for op in block.walk())
        seen = {name for op, form in forms for name in form.outputs if name and self._is_seen(path, op, name)}
        return [name for name in block.outer_writes() if name in seen]

    def resolve(self, name: str) -> str:
        """Return the value that a user means by a variable's name."""
        self._program[name]  # refuses an unknown name, with the nearest ones
        if name not in self.meaning:
            raise GraphferryError(f"{name!r} has no value outside a branch or loop, or is never written")
        return self.meaning[name]


def _priority(role: Role) -> int:
    return 2 if not role.is_training else 1 if role is Role.BACKWARD else 0


def _positions(program: Program) -> dict[Operator, tuple[int, int]]:
    """Number the blocks from the main one down, and the operators within each."""
    blocks = [program.main]
    positions = {}
    for number, block in enumerate(blocks):
        for position, operator in enumerate(block.operators):
            positions[operator] = number, position
            blocks += operator.blocks
    return positions
