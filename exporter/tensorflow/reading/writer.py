"""The program under construction, and the variable that stands for each tensor."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.open_block import OpenBlock
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor
from graphferry.exporter.tensorflow.tensors import RESOURCE, VARIANT, numpy_dtype
from graphferry.ir.operator import ABSENT, CORE, Operator, OperatorMeta, Role
from graphferry.ir.program import Program
from graphferry.ir.types import Array, Kind, Type
from graphferry.ir.variable import Variable
from graphferry.ir.weights import Weight

_OPTIMIZER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_GRADIENT = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/")
_OPAQUE = Type(kind=Kind.OPAQUE)


class Writer:
    """A tensor `a:0` is the variable of that name. A handle is no value: it is the variable behind it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.main = self._block = OpenBlock()
        self.handles: set[str] = set()
        self.constants: dict[str, Array] = {}
        self._names: dict[Tensor, str] = {}
        self._sources: dict[str, str] = {}  # of the variables that only ever hold a copy of another
        self._effects: dict[str, list[str]] = defaultdict(list)  # by node: what shows that it has run

    def name(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            raise GraphferryError(f"a node reads {tensor}, which the graph does not have")
        return self._names[tensor]

    def names(self, tensors: Sequence[Tensor]) -> list[str]:
        return [self.name(tensor) for tensor in tensors]

    def source(self, name: str) -> str:
        """Return the variable that `name` is a copy of."""
        return self._sources.get(name, name)

    def set_source(self, name: str, source: str) -> None:
        self._sources[name] = self.source(source) if source != name else name

    def is_reference(self, node: Node, position: int) -> bool:
        """Whether an input is a variable or a table itself, and not a value."""
        is_ref = bool(node.input_ports and node.input_ports[position].is_ref)
        return is_ref or self._names.get(node.inputs[position]) in self.handles

    def effects(self, node: str) -> list[str]:
        return self._effects.get(node, [])

    # Variables

    def alias(self, tensor: Tensor, name: str) -> bool:
        """Return False if the tensor already stands for another variable."""
        return self._names.setdefault(tensor, name) == name

    def temporary(self, wanted: str, value_type: Type = _OPAQUE) -> str:
        name = self.program.add(Variable(self.program, self.program.unique_name(wanted), value_type)).name
        self._block.declared.append(name)
        return name

    def weight(self, wanted: str, value_type: Type, value: Weight | None = None) -> str:
        name = self.program.unique_name(wanted)
        self.program.add(
            Variable(self.program, name, value_type, persistable=True, stop_gradient=True, weight=value)
        )
        return name

    def feed(self, tensor: Tensor, value_type: Type, wanted: str | None = None) -> str:
        """Make a tensor an input of the program, whatever computes it."""
        if tensor not in self._names or wanted:
            name = self.program.unique_name(wanted or str(tensor))
            self.program.add(Variable(self.program, name, value_type, is_data=True, need_check_feed=True))
            self.alias(tensor, name)
            return name
        return self._names[tensor]

    def output(self, node: Node, port: int, value_type: Type | None = None) -> str:
        """Return the variable to write for a node's output, declaring it the first time."""
        tensor = Tensor(node.name, port)
        if tensor not in self._names:
            self._names[tensor] = self.temporary(str(tensor), value_type or recorded_type(node, port))
            if port < len(node.output_ports) and node.output_ports[port].dtype == RESOURCE:
                self.handles.add(self._names[tensor])
        name = self._names[tensor]
        return ABSENT if self.program[name].is_data else name

    # Operators

    @contextlib.contextmanager
    def block(self) -> Iterator[OpenBlock]:
        outer, self._block = self._block, OpenBlock()
        try:
            yield self._block
        finally:
            self._block = outer

    def append(self, operator: Operator) -> None:
        self._block.operators.append(operator)

    def add(
        self,
        node: Node,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        *,
        dialect: str = CORE,
        meta: OperatorMeta | None = None,
    ) -> None:
        """Add an operator that does a node's work, or a part of it."""
        meta = meta.copy() if meta else OperatorMeta()
        if scope := node.name.rpartition("/")[0]:
            meta["scope"] = scope
        if node.device:
            meta["device"] = node.device
        if after := self._after(node):
            meta["after"] = after
        results = [name for name in outputs if name and not self.program[name].persistable]
        role = _role(node, writes_a_weight=len(results) < len(outputs))
        self.append(
            Operator(dialect, op_type, tuple(inputs), tuple(outputs), attributes or {}, (), role, meta)
        )
        self._effects[node.name] += results[:1]

    def _after(self, node: Node) -> tuple[str, ...]:
        """No operator passes a handle or a reference on, so its readers wait for the nodes that did."""
        passed_on = (t.node for i, t in enumerate(node.inputs) if self.is_reference(node, i))
        awaited = dict.fromkeys([*node.controls, *passed_on])
        return tuple(name for other in awaited for name in self.effects(other))

    def constant(self, node: Node, name: str, value: Array) -> None:
        if name:
            self.add(node, "constant", (), (name,), {"value": value})
            self.constants[name] = value

    def copy(self, node: Node, source: str, target: str) -> None:
        if target:
            self.add(node, "copy", (source,), (target,))
            self.set_source(target, target if target in self._sources else source)

    def forward(self, node: Node, source: Tensor, port: int, *, by_reference: bool = False) -> bool:
        """Pass a tensor on. Return False if the output already stands for another handle."""
        name = self.name(source)
        if by_reference or name in self.handles:
            return self.alias(Tensor(node.name, port), name)
        recorded, given = recorded_type(node, port), self.program[name]
        # A loop or a branch may give this variable other shapes later, so only the dtype carries over.
        value_type = recorded if recorded.dtype is not None else Type(given.type.dtype, None, given.kind)
        self.copy(node, name, self.output(node, port, value_type))
        return True

    def mark(self, node: Node) -> None:
        """Add an operator that shows only that the node has run."""
        self.add(node, "NoOp", (), (self.temporary(f"^{node.name}"),), dialect=tf.name)

    def mark_if_silent(self, node: Node) -> None:
        if not self.effects(node.name) and self._after(node):
            self.mark(node)


def recorded_type(node: Node, port: int) -> Type:
    dtype = node.output_ports[port].dtype if port < len(node.output_ports) else RESOURCE
    if dtype in (RESOURCE, VARIANT):
        return _OPAQUE
    return Type(numpy_dtype(dtype), node.shapes[port] if port < len(node.shapes) else None)


def _role(node: Node, writes_a_weight: bool) -> Role:
    if _OPTIMIZER.match(node.op):
        return Role.OPTIMIZE
    # A name may label a report, but must not decide which writes are seen.
    return Role.BACKWARD if not writes_a_weight and _GRADIENT.search(node.name) else Role.FORWARD
