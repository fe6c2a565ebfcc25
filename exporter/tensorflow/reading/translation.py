"""Turn nodes into operators: control flow into blocks, and what only passes a value on into copies."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.open_block import OpenBlock
from graphferry.exporter.tensorflow import tensors
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.reading.functions import Library
from graphferry.exporter.tensorflow.reading.guards import Forward, kind
from graphferry.exporter.tensorflow.reading.modes import PASSES_ON, READS_A_PIPELINE, facts
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor, ancestors
from graphferry.exporter.tensorflow.reading.state import State
from graphferry.exporter.tensorflow.reading.structuring import Branch, Item, Loop, structured
from graphferry.exporter.tensorflow.reading.writer import Writer, recorded_type
from graphferry.ir import weights
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.operator import CORE, ONNX, Operator, OperatorMeta
from graphferry.ir.types import Array, Type, as_dtype

MAX_IMPLIED_BYTES = 1 << 28  # in all, of the constants that a file describes by repeating a value
_FLAG = Type(as_dtype("bool"), ())
_CHOSEN_HANDLE = "it chooses between variables or tables while it runs. Choose between their values instead"


class Translation:
    def __init__(
        self,
        writer: Writer,
        library: Library,
        state: State,
        file: weights.WeightFile,
        assets: Mapping[str, Array],
    ) -> None:
        """`assets` holds the file names that take the place of some nodes."""
        self._writer, self._library, self._state = writer, library, state
        self._file, self._assets = file, assets
        self._implied_bytes = 0

    def items(self, items: Iterable[Item]) -> None:
        for item in items:
            match item:
                case Node():
                    self._node(item)
                    self._writer.mark_if_silent(item)
                case Forward(node, position, port):
                    self._join(node, node.inputs[position], port)
                    if kind(node) == "Merge":
                        self._writer.constant(node, self._writer.output(node, 1), np.array(position, "int32"))
                case Branch(predicate, then, otherwise):
                    self._branch(predicate, then, otherwise)
                case Loop():
                    self._frame(item)

    def _node(self, node: Node) -> None:
        writer = self._writer
        if node.name in self._assets:
            writer.constant(node, writer.output(node, 0), self._assets[node.name])
        elif node.op in ("Const", "HostConst"):
            self._constant(node)
        elif node.op in ("Placeholder", "PlaceholderV2"):
            writer.feed(Tensor(node.name), declared_type(node))
        elif node.op == "PlaceholderWithDefault":
            writer.copy(node, writer.name(node.inputs[0]), writer.output(node, 0, declared_type(node)))
        elif node.op == "IdentityN":
            for port, source in enumerate(node.inputs):
                self._join(node, source, port)
        elif kind(node) in PASSES_ON:
            for port in range(len(node.output_ports)):
                writer.forward(node, node.inputs[0], port, by_reference=node.op != kind(node))
        elif node.op in ("If", "StatelessIf"):
            self._if(node)
        elif node.op in ("Case", "StatelessCase"):
            self._case(node)
        elif node.op in ("While", "StatelessWhile"):
            self._while(node)
        elif not self._state.takes(node):
            self._plain(node)

    def _plain(self, node: Node) -> None:
        writer = self._writer
        if node.op in READS_A_PIPELINE:
            shaped = replace(node, shapes=node.shapes or _shapes(node.attributes.get("output_shapes")))
            for tensor in node.outputs:
                writer.feed(tensor, recorded_type(shaped, tensor.port))
        self._state.add_operator(
            node, [writer.output(node, t.port) for t in node.outputs], facts(node, writer)
        )

    def _constant(self, node: Node) -> None:
        writer = self._writer
        try:
            value = self._value(node)
        except GraphferryError as error:  # No error yet: it may lie in a part that is pruned.
            meta = OperatorMeta(refusal=str(error))
            return writer.add(node, node.op, (), (writer.output(node, 0),), dialect=tf.name, meta=meta)
        value_type = Type(value.dtype, value.shape)
        if math.prod(value.shape) <= SMALL:
            return writer.constant(node, writer.output(node, 0, value_type), weights.read(value))
        stored = writer.weight(f"{node.name}/value", value_type, value)
        return writer.copy(node, stored, writer.output(node, 0, value_type))

    def _value(self, node: Node) -> weights.Weight:
        tensor = node.value
        if tensor is None:
            raise GraphferryError("it has no value")
        implied = tensors.implied_bytes(tensor)
        if implied <= SMALL:
            return tensors.value_of(tensor, self._file)
        if self._implied_bytes + implied > MAX_IMPLIED_BYTES:
            raise GraphferryError(
                f"it repeats a value over {implied:,} bytes, and the limit for all such constants is "
                f"{MAX_IMPLIED_BYTES:,}. Build it with tf.fill"
            )
        self._implied_bytes += implied
        layout = tensors.layout_of(tensor.dtype, tensor.tensor_shape)
        return weights.LazyArray(*layout, lambda: weights.read(tensors.value_of(tensor)))

    def _join(self, node: Node, source: Tensor, port: int) -> None:
        """Pass a tensor on to an output that other paths may write too."""
        if not self._writer.forward(node, source, port, by_reference=node.op != kind(node)):
            self._state.lose_track(node, [source, Tensor(node.name, port)], _CHOSEN_HANDLE)

    # TensorFlow 1's branches and loops

    def _branch(self, predicate: Tensor, *sides: Sequence[Item]) -> None:
        blocks = []
        for side in sides:
            with self._writer.block() as block:
                self.items(side)
            blocks.append(block.closed(keeps_its_variables=False))  # a gradient may read any of them
        self._writer.append(Operator(CORE, "if", (self._writer.name(predicate),), blocks=tuple(blocks)))

    def _frame(self, loop: Loop) -> None:
        for node, first, _ in loop.state:
            self._start(node, first, 0)
        self.items(loop.test)
        with self._writer.block() as body:
            self.items(loop.body)
            carried = [self._carry(node, following, 0) for node, _, following in loop.state]
            self.items(loop.test)
        self._end_loop([(node, first, 0) for node, first, _ in loop.state], carried)
        self._repeat(self._writer.name(loop.condition), body, self._writer.name(loop.condition))

    # TensorFlow 2's

    def _call(self, function: object, site: Node, scope: str) -> None:
        nodes = {node.name: node for node in self._library.call(str(function), site, scope)}
        self.items(structured(ancestors(nodes, nodes)))

    def _truth(self, node: Node, tensor: Tensor) -> str:
        name = self._writer.name(tensor)
        condition = self._writer.program[name]
        if condition.type.dtype == "bool" and not condition.shape:
            return name
        flag = self._writer.temporary(f"{node.name}/condition", _FLAG)
        slots = OperatorMeta(input_slots=("input",), output_slots=("output",))
        self._writer.add(node, "ToBool", (name,), (flag,), dialect=tf.name, meta=slots)
        return flag

    def _if(self, node: Node) -> None:
        sides = {side: node.attributes.get(f"{side}_branch") for side in ("then", "else")}
        self._choose(node, self._truth(node, node.inputs[0]), sides)

    def _case(self, node: Node) -> None:
        writer, functions = self._writer, node.attributes.get("branches")
        if not isinstance(functions, list) or not functions:
            raise GraphferryError(f"{node.name!r} has no branches")

        def compared(op_type: str, number: int) -> str:
            bound = writer.temporary(f"{node.name}/number", Type(as_dtype("int32"), ()))
            writer.constant(node, bound, np.array(number, "int32"))
            return test(op_type, writer.name(node.inputs[0]), bound)

        def test(op_type: str, *operands: str) -> str:
            flag = writer.temporary(f"{node.name}/condition", _FLAG)
            writer.add(node, op_type, operands, (flag,), dialect=ONNX)
            return flag

        last = len(functions) - 1  # also runs for any index that is out of range
        conditions = [compared("Equal", number) for number in range(last)]
        conditions.append(test("Or", compared("Less", 0), compared("GreaterOrEqual", last)))
        for number, (condition, function) in enumerate(zip(conditions, functions, strict=True)):
            self._choose(node, condition, {f"branch_{number}": function})

    def _choose(self, node: Node, condition: str, functions: Mapping[str, object]) -> None:
        writer, blocks = self._writer, [OpenBlock(), OpenBlock()]
        for position, (side, function) in enumerate(functions.items()):
            with writer.block() as blocks[position]:
                self._call(
                    function, replace(node, inputs=node.inputs[1:], input_ports=None), f"{node.name}/{side}"
                )
                writer.mark(replace(node, controls=[node.name]))
            results = set(writer.names(node.outputs))
            blocks[position].declared = [name for name in blocks[position].declared if name not in results]
        writer.append(Operator(CORE, "if", (condition,), blocks=tuple(block.closed() for block in blocks)))

    def _while(self, node: Node) -> None:
        def call(function: str, ports: int) -> Node:
            name = self._library.unique(f"{node.name}/{function}")
            site = Node(name, "", node.outputs, node.controls, output_ports=node.output_ports[:ports])
            self._call(node.attributes.get(function), site, name)
            return site

        starts = [(node, first, port) for port, first in enumerate(node.inputs)]
        for start in starts:
            self._start(*start)
        first_test = call("cond", 0)
        condition = self._truth(node, Tensor(first_test.name))
        with self._writer.block() as body:
            turn = call("body", len(starts))
            carried = [self._carry(node, result, result.port) for result in turn.outputs]
            test = call("cond", 0)
            self._writer.mark(replace(node, controls=[first_test.name, turn.name, test.name]))
            again = self._truth(node, Tensor(test.name))
        self._end_loop(starts, carried)
        self._repeat(condition, body, again)

    # A loop's state is a variable that its body writes again. One that never changes is not carried.

    def _start(self, node: Node, first: Tensor, port: int) -> None:
        self._join(node, first, port)
        state = self._writer.name(Tensor(node.name, port))
        if state != self._writer.name(first):
            self._writer.set_source(state, state)

    def _carry(self, node: Node, following: Tensor, port: int) -> bool:
        writer = self._writer
        changes = writer.source(writer.name(following)) != writer.source(writer.name(Tensor(node.name, port)))
        if changes:
            self._join(node, following, port)
        return changes

    def _end_loop(self, starts: Sequence[tuple[Node, Tensor, int]], carried: Sequence[bool]) -> None:
        for (node, first, port), changes in zip(starts, carried, strict=True):
            if not changes and (state := self._writer.name(Tensor(node.name, port))) != self._writer.name(
                first
            ):
                self._writer.set_source(state, self._writer.name(first))

    def _repeat(self, condition: str, body: OpenBlock, again: str) -> None:
        self._writer.append(Operator(CORE, "while", (condition,), blocks=(body.closed([again]),)))


def declared_type(node: Node) -> Type:
    """Return the type that a placeholder or a variable states."""
    recorded, shape = recorded_type(node, 0), node.attributes.get("shape")
    return replace(recorded, shape=shape) if isinstance(shape, tuple) else recorded


def _shapes(attribute: object) -> list[tuple[int | None, ...] | None]:
    return (
        [shape if isinstance(shape, tuple) else None for shape in attribute]
        if isinstance(attribute, list)
        else []
    )
