"""Give ONNX's Loop its number of steps, and let it stack what each step writes to a list.

onnxruntime copies a sequence whenever it grows, so a list that a loop carries takes quadratic time.

    Before:  i, items = while i < n: i + 1, TensorListSetItem(items, i, y)
    After:   rows = for i in range(n): y
             items = write_steps(items, rows)
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.lists import TensorList
from graphferry.exporter.tensorflow.patterns.counters import Counters, are_equal
from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.exporter.tensorflow.tensors import numpy_dtype
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.operator import CORE, Block, Operator
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.program import Program
from graphferry.ir.types import DType, Type
from graphferry.ir.variable import Variable

_NO_LIMIT = np.iinfo(np.int64).max
_MEASURES = ("Rank", "Shape", "ShapeN", "Size")
_WRITES = ("TensorArrayWriteV3", "TensorListPushBack", "TensorListSetItem")
_NEW_LISTS = ("EmptyTensorList", "TensorArrayV3", "TensorListReserve")

Sizes = list[int]  # of a list's items; -1 is not known


def count_loops(program: Program) -> Program:
    if not any(operator.is_core("while") for operator in program.operators()):
        return program
    result = program.clone()
    main = _Loops(program, result).rewritten(program.main)
    result.rewrite(Liveness(main, (output.variable for output in program.outputs)).sweep(main))
    return result


class _Write(NamedTuple):
    """The one operator of a loop's body that touches a list."""

    position: str | None  # None appends
    item: str
    dtype: DType | None


class _Loops:
    def __init__(self, program: Program, result: Program) -> None:
        self.program = program
        self.result = result
        self.match = Matcher(program)

    def rewritten(self, block: Block) -> Block:
        operators = []
        for operator in block.operators:
            blocks = tuple(map(self.rewritten, operator.blocks))
            current = replace(operator, blocks=blocks) if blocks else operator
            if operator.is_core("while") and self._may_count(operator):
                operators += _CountedLoop(self, operator, blocks[0]).operators() or [current]
            else:
                operators.append(current)
        return replace(block, operators=tuple(operators))

    def _may_count(self, loop: Operator) -> bool:
        """Only a `while` is run during the export, or has a first step in which a rank may change."""
        if self._from_data.isdisjoint(loop.reads()):
            return False
        states = zip(loop.inputs[1:], loop.outputs, strict=True)
        lasts = [last for first, last in states if last and self.match.constant(first) is not None]
        is_ranked = [self.program[last].shape is not None for last in lasts]
        return all(is_ranked) or not any(is_ranked)  # A file may record no shapes.

    @functools.cached_property
    def _from_data(self) -> set[str]:
        """The variables that depend on more of the inputs than their shapes."""
        names = {variable.name for variable in self.program.variables() if variable.weight is None}
        for operator in self.program.operators():
            if operator.type in _MEASURES or names.isdisjoint(operator.reads()):
                names.difference_update(operator.outputs)
        return names

    @functools.cached_property
    def uses(self) -> dict[str, list[Operator]]:
        """The operators that take each variable or a copy of it, and those whose blocks give it."""
        uses: dict[str, list[Operator]] = {}
        for operator in self.program.operators():
            if not operator.is_core("copy"):
                for name in (*operator.inputs, *(y for block in operator.blocks for y in block.results)):
                    uses.setdefault(self.match.source(name), []).append(operator)
        return uses


class _CountedLoop:
    """Builds what takes one loop's place."""

    def __init__(self, loops: _Loops, loop: Operator, body: Block) -> None:
        self._loops = loops
        self._match = loops.match
        self._loop = loop
        self._body = body
        self._counters = Counters(loops.match, loop)
        self._limits = self._counters.limits()
        self._step = self._variable()
        self._before: list[Operator] = []
        self._start: list[Operator] = []  # of the body
        self._end: list[Operator] = []
        self._after: list[Operator] = []
        self._state: list[tuple[str, str, str, str]] = []  # (first, parameter, next, last)
        self._rows: list[tuple[str, str]] = []  # (a step's result, their stack)
        self._count = self._add(self._before, "step_count", *self._limits or ())

    def operators(self) -> list[Operator] | None:
        loop, body = self._loop, self._body
        states = zip(loop.inputs[1:], body.parameters, body.results[1:], loop.outputs, strict=True)
        for position, state in enumerate(states):
            if self._limits and position in self._counters.from_zero:
                self._count_by_steps(*state)
            elif not self._take_list_out(*state):
                self._state.append(state)
        if not self._after:
            return None
        conditions = loop.inputs[0], body.results[0]
        if self._limits:
            conditions = (self._constant(np.array(True)),) * 2
        firsts, parameters, nexts, lasts = ([state[i] for state in self._state] for i in range(4))
        counted = replace(
            loop,
            type="for",
            inputs=(self._count, conditions[0], *firsts),
            outputs=(*lasts, *(stack for _, stack in self._rows)),
            blocks=(
                Block(
                    (*self._start, *body.operators, *self._end),
                    (self._step, *parameters),
                    (conditions[1], *nexts, *(row for row, _ in self._rows)),
                ),
            ),
        )
        return [*self._before, counted, *self._after]

    def _count_by_steps(self, first: str, parameter: str, following: str, last: str) -> None:
        self._start.append(self._operator("as_counter", [self._step, first], parameter))
        self._after.append(self._operator("as_counter", [self._count, first], last))

    # Lists

    def _take_list_out(self, first: str, parameter: str, following: str, last: str) -> bool:
        """Return whether this state is a list, which is now written after the loop."""
        write = self._only_write(parameter, following)
        if write is None or write.dtype is None or write.dtype.kind not in "biuf":
            return False
        origin = self._match.made_by(first, *_NEW_LISTS)
        stacks = [use for use in self._loops.uses.get(last, ()) if self._stacks_all(use)]
        stated = [self._stated_sizes(operator) for operator in (origin, *stacks) if operator]
        if None in stated:
            return False
        sizes = _most_telling([each for each in stated if isinstance(each, list)])
        if sizes is not None and self._keeps_only_the_latest(origin, write):
            self._carry_item(write, sizes, last)
            return True
        has_one_shape = bool(stacks) or (sizes is not None and -1 not in sizes)
        if not has_one_shape and not (origin and attribute(origin, "identical_element_shapes")):
            return False
        if write.position is None:
            is_in_order = origin is not None and origin.type == "EmptyTensorList"
        else:
            is_in_order = self._counters.is_step_number(write.position)
        if not is_in_order and not (write.position and self._counters.never_repeats(write.position)):
            return False
        rows = self._stacked(self._add(self._end, "list_item", write.item, sizes=sizes))
        positions = "" if is_in_order or not write.position else self._stacked(write.position)
        count = self._count if self._limits else ""
        fills = is_in_order and self._has_room_for_each_step(origin)
        self._after.append(self._operator("write_steps", [first, rows, positions, count], last, fills=fills))
        return True

    def _only_write(self, parameter: str, following: str) -> _Write | None:
        operator = self._match.made_by(following, *_WRITES)
        uses = self._loops.uses
        if operator is None or uses[operator.outputs[0]] != [self._loop]:
            return None
        if operator.type == "TensorArrayWriteV3":
            _, index, item, items = operator.inputs
            write = _Write(index, item, numpy_dtype(attribute(operator, "T")))
        else:
            items, *indices, item = operator.inputs
            dtype = numpy_dtype(attribute(operator, "element_dtype"))
            write = _Write(indices[0] if indices else None, item, dtype)
        items = self._match.source(items)
        is_changed = items == parameter or self._only_grows(parameter, items, write.position or "")
        return write if is_changed and uses[items] == [operator] else None

    def _only_grows(self, parameter: str, grown: str, index: str) -> bool:
        """Older releases make room with `if index >= length: TensorListResize(items, index + 1)`."""
        match, uses = self._match, self._loops.uses
        branch = match.writer(grown)
        if branch is None or not branch.is_core("if") or len(branch.outputs) != 1:
            return False
        is_short = match.made_by(branch.inputs[0], "GreaterEqual")
        resize = match.made_by(branch.blocks[0].results[0], "TensorListResize")
        if is_short is None or resize is None or match.source(branch.blocks[1].results[0]) != parameter:
            return False
        length = match.made_by(is_short.inputs[1], "TensorListLength")
        before_end = match.operand_beside(1, resize.inputs[1], "Add", "AddV2")
        if length is None or before_end is None or set(uses[parameter]) != {length, resize, branch}:
            return False
        is_private = uses[length.outputs[0]] == [is_short] and uses[is_short.outputs[0]] == [branch]
        return is_private and match.source(is_short.inputs[0]) == match.source(before_end) == match.source(
            index
        )

    def _stacks_all(self, reader: Operator) -> bool:
        """TensorFlow fails here unless all items have one shape."""
        if reader.type == "TensorArrayGatherV3" and len(reader.inputs) == 3:
            indices = self._match.made_by(reader.inputs[1], "Range")
            return indices is not None and self._match.is_scalar(indices.inputs[0], 0)
        return reader.type == "TensorListStack" and len(reader.inputs) == 2

    def _stated_sizes(self, operator: Operator) -> Sizes | int | None:
        """Return the items' sizes; -1 if not even their rank is stated, and None if they are computed."""
        if operator.type.startswith("TensorArray"):
            shape = attribute(operator, "element_shape")
            return -1 if shape is None else [size if isinstance(size, int) else -1 for size in shape]
        stated = self._match.constant(operator.inputs[operator.type == "TensorListStack"])
        return None if stated is None else stated.tolist()

    def _has_room_for_each_step(self, origin: Operator | None) -> bool:
        if origin is None or origin.type == "EmptyTensorList":
            return origin is not None
        length = origin.inputs[-1]
        return len(self._limits or ()) == 1 and are_equal(self._match, length, (self._limits or [])[0])

    def _keeps_only_the_latest(self, origin: Operator | None, write: _Write) -> bool:
        """Keras does so for a layer that returns no sequence."""
        if origin is None or origin.type != "TensorListReserve" or write.position is None:
            return False
        return self._match.is_scalar(origin.inputs[1], 1) and self._match.is_scalar(write.position, 0)

    def _carry_item(self, write: _Write, sizes: Sizes, last: str) -> None:
        unset = self._add(self._before, "unset_item", sizes=sizes, dtype=str(write.dtype))
        latest = self._variable()
        self._state.append((unset, self._variable(), write.item, latest))
        self._after.append(self._operator("list_of_one", [latest], last))

    # New operators

    def _stacked(self, name: str) -> str:
        self._rows.append((name, self._variable()))
        return self._rows[-1][1]

    def _constant(self, value: Any) -> str:
        name = self._variable()
        self._before.append(Operator(CORE, "constant", (), (name,), {"value": value}))
        return name

    def _add(self, operators: list[Operator], op_type: str, *inputs: str, **attributes: Any) -> str:
        operators.append(self._operator(op_type, inputs, self._variable(), **attributes))
        return operators[-1].outputs[0]

    def _operator(self, op_type: str, inputs: Sequence[str], output: str, **attributes: Any) -> Operator:
        return Operator(tf.name, op_type, tuple(inputs), (output,), attributes, meta=self._loop.meta)

    def _variable(self) -> str:
        program = self._loops.result
        return program.add(Variable(program, program.unique_name(f"{self._loop.label}/step"), Type())).name


def _most_telling(stated: Sequence[Sizes]) -> Sizes | None:
    return max(stated, key=lambda sizes: sum(size >= 0 for size in sizes), default=None)


@tf.rule("step_count")
def _step_count(op: Emitter, *limits: Value) -> Value:
    counts = [op.scalar(limit, "int64") for limit in limits] or [op.constant(_NO_LIMIT)]
    sizes = {(sizes_in(count.type) or [None])[0] for count in counts}
    if len(sizes) == 1 and isinstance(sizes.pop(), str):  # the size of one axis
        return counts[0]
    return op.Max(functools.reduce(op.Min, counts), 0)


@tf.rule("as_counter")
def _as_counter(op: Emitter, steps: Value, first: Value) -> Value:
    return op.cast(steps, first.dtype)


@tf.rule("list_item")
def _list_item(op: Emitter, item: Value, *, sizes: Sizes | None) -> Value:
    """A loop of no steps stacks nothing, in the shape that its body declares."""
    known = item.type.shape
    if sizes is None or (known is not None and len(known) != len(sizes)):
        return item
    pairs = zip(known or [None] * len(sizes), sizes, strict=True)
    shape = tuple(dim if size < 0 or isinstance(dim, int) else size for dim, size in pairs)
    return item if shape == known else replace(op.Identity(item), type=Type(item.dtype, shape))


@tf.rule("write_steps")
def _write_steps(
    op: Emitter, items: TensorList, rows: Value, positions: Value | None, count: Value | None, *, fills: bool
) -> TensorList:
    steps = None if count is None else sizes_in(count.type)
    if steps and rows.type.shape:
        rows = replace(rows, type=Type(rows.dtype, (*steps, *rows.shape[1:])))
    return TensorList.of_rows(op, rows if fills else items.stacked_with(rows, positions))


@tf.rule("unset_item")
def _unset_item(op: Emitter, *, sizes: Sizes, dtype: str) -> Value:
    return op.Expand(op.constant(0, dtype), [max(size, 0) for size in sizes])


@tf.rule("list_of_one")
def _list_of_one(op: Emitter, item: Value) -> TensorList:
    return TensorList.of_rows(op, op.Unsqueeze(item, [0]))
