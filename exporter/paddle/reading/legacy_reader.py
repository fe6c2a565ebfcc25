"""Read a ProgramDesc, the program format of Paddle 1 and 2."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.exporter.paddle.dialects import legacy
from graphferry.exporter.paddle.dtypes import known_dtype
from graphferry.exporter.paddle.reading import legacy_flow
from graphferry.exporter.paddle.reading.legacy_flow import Scope
from graphferry.exporter.paddle.reading.modes import with_inference_facts
from graphferry.exporter.paddle.reading.upgrades import free_image_sizes, respelled, write_upgraded
from graphferry.ir.operator import ABSENT, MAX_NESTING, Block, Operator, OperatorMeta, Role
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Kind, Type
from graphferry.ir.variable import Variable
from graphferry.protos import paddle

_DENSE, _SELECTED_ROWS, _TENSOR_ARRAY = 7, 8, 13
_EMPTY_NAME = "@EMPTY@"
_VARIABLE_KINDS, _BLOCK_KINDS = (13, 14), (8, 10)
_ATTRIBUTE_FIELDS = (
    "i", "f", "s", "ints", "floats", "strings", "b", "bools", "block", "l", "blocks", "longs", "doubles",
    "variable", "variables", "d", "scalar", "scalars",
)  # fmt: skip
_BOOKKEEPING = frozenset({"op_device", "op_namescope", "op_role", "op_role_var"})
_ROLE_BITS = {
    0x10: Role.SCHEDULE, 0x4: Role.RPC, 0x8: Role.DISTRIBUTED, 0x2: Role.OPTIMIZE, 0x1: Role.BACKWARD,
    0x100: Role.LOSS,
}  # fmt: skip


def read_legacy(data: bytes) -> Program:
    try:
        description = paddle.ProgramDesc.FromString(data)
    except DecodeError:
        raise GraphferryError("it is damaged or cut off. Copy or download it again") from None
    if not description.blocks:
        raise GraphferryError("it holds no program")
    return _Reader(description).program


class _Reader:
    def __init__(self, description: paddle.ProgramDesc) -> None:
        self.program = Program(seed=0)
        self.program.meta["paddle_version"] = description.version.version
        self._blocks = description.blocks
        self._blocks_read: set[int] = set()
        self._feeds: list[tuple[int, str]] = []
        self._fetches: list[tuple[int, str]] = []
        self.program.append(*self._block(0, Scope().new_child()).operators)
        self.program.inputs = tuple(name for _, name in sorted(self._feeds))
        self.program.outputs = tuple(Output(name, name) for _, name in sorted(self._fetches))
        for variable in self.program.variables():
            is_fed = variable.name in self.program.inputs if self._feeds else variable.need_check_feed
            variable.is_data = is_fed and not variable.persistable
        free_image_sizes(self.program)

    def _block(self, index: int, scope: Scope) -> Block:
        """Read a block, and declare its variables in the first map of `scope`."""
        if not 0 <= index < len(self._blocks) or index in self._blocks_read:
            raise GraphferryError(f"block {index} is missing, or belongs to two operators")
        if len(scope.parents.maps) > MAX_NESTING:
            raise GraphferryError(f"its blocks are nested more than {MAX_NESTING} deep")
        self._blocks_read.add(index)
        for description in self._blocks[index].vars:
            # A sub-block repeats the declarations of the weights that it reads.
            if not (description.persistable and description.name in scope.parents):
                scope[_text(description.name)] = self._declare(description)
        operators = legacy_flow.new_arrays(self.program, scope.maps[0].values())
        for op in self._blocks[index].ops:
            operators += self._operators(op, scope)
        local = frozenset(name for name in scope.maps[0].values() if not self.program[name].persistable)
        return Block(tuple(operators), local=local)

    def _declare(self, description: paddle.VarDesc) -> str:
        variable = Variable(
            self.program,
            self.program.unique_name(description.name),
            _type(description.type),
            need_check_feed=description.need_check_feed,
            persistable=description.persistable,
            stop_gradient=description.stop_gradient,
        )
        return self.program.add(variable).name

    def _slots(self, slots: Iterable[tuple[str, Iterable[str]]], scope: Scope) -> tuple[tuple[str, ...], ...]:
        """Return the variables of all slots, and the slot of each."""
        pairs = [(self._lookup(name, scope), slot) for slot, names in slots for name in names]
        return tuple(name for name, _ in pairs), tuple(slot for _, slot in pairs)

    def _lookup(self, name: str, scope: Scope) -> str:
        if name == _EMPTY_NAME:
            return ABSENT
        if (
            name not in scope
        ):  # A backward block reads its forward twin's variables, which it does not declare.
            undeclared = Variable(self.program, self.program.unique_name(_text(name)), Type())
            scope[name] = self.program.add(undeclared).name
        return scope[name]

    def _operators(self, description: paddle.OpDesc, scope: Scope) -> list[Operator]:
        attributes, blocks, bookkeeping = {}, [], {}
        inner_scopes: list[Scope] = []
        input_slots: list[tuple[str, Iterable[str]]] = [
            (slot.name, slot.variables) for slot in description.inputs
        ]
        for attribute in description.attrs:
            if attribute.name == "op_callstack":  # paths of the author's machine, and often most of the file
                continue
            value = _attribute(attribute)
            many = value if isinstance(value, list) else [value]
            if attribute.name in _BOOKKEEPING:
                bookkeeping[attribute.name] = value
            elif attribute.kind in _VARIABLE_KINDS:
                input_slots.append((attribute.name, many))
            elif attribute.kind in _BLOCK_KINDS:
                for index in many:
                    inner_scopes.append(scope.new_child())
                    blocks.append(self._block(index, inner_scopes[-1]))
            else:
                attributes[attribute.name] = value
        inputs, in_slots = self._slots(input_slots, scope)
        outputs, out_slots = self._slots(((slot.name, slot.variables) for slot in description.outputs), scope)
        if description.type in ("feed", "fetch"):
            ends, names = (self._feeds, outputs) if description.type == "feed" else (self._fetches, inputs)
            ends += [(_integer(attributes.get("col")), name) for name in names]
            return []
        meta = OperatorMeta(input_slots=in_slots, output_slots=out_slots)
        if path := str(bookkeeping.get("op_namescope", "")).strip("/"):
            meta["scope"] = path
        if isinstance(served := bookkeeping.get("op_role_var"), list) and len(served) >= 2:
            meta["serves"] = served[0], served[1]
        role = next(
            (role for bit, role in _ROLE_BITS.items() if _integer(bookkeeping.get("op_role")) & bit),
            Role.FORWARD,
        )
        operator = Operator(
            legacy.name, _text(description.type), inputs, outputs, attributes, tuple(blocks), role, meta
        )
        writer = legacy_flow.structured(operator, self.program, inner_scopes)
        if not writer.operators:
            write_upgraded(writer, with_inference_facts(respelled(operator), self.program))
        scope.update({name: name for name in writer.variables})
        return writer.operators


def _type(description: paddle.VarType) -> Type:
    if description.type == _DENSE:
        kind, tensor = Kind.DENSE, description.dense_tensor.tensor
    elif description.type == _SELECTED_ROWS:
        kind, tensor = Kind.SPARSE, description.selected_rows
    elif description.type == _TENSOR_ARRAY:
        kind, tensor = Kind.TENSOR_ARRAY, description.tensor_array.tensor
    else:
        return Type(kind=Kind.OPAQUE)
    if kind is Kind.TENSOR_ARRAY:  # Its recorded shape is that of some write, or of none.
        return Type(known_dtype(tensor.data_type), None, kind)
    shape = tuple(size if size >= 0 else None for size in tensor.dims)
    return Type(known_dtype(tensor.data_type), shape, kind, description.dense_tensor.lod_level)


def _attribute(attribute: paddle.Attr) -> Any:
    if not 0 <= attribute.kind < len(_ATTRIBUTE_FIELDS):
        raise GraphferryError(f"the attribute {attribute.name!r} is of an unknown kind, {attribute.kind}")
    value = getattr(attribute, _ATTRIBUTE_FIELDS[attribute.kind])
    if isinstance(value, paddle.Scalar):
        return _scalar(value)
    if isinstance(value, int | float | str | bytes):
        return value
    return [_scalar(item) if isinstance(item, paddle.Scalar) else item for item in value]


def _scalar(scalar: paddle.Scalar) -> Any:
    return {1: scalar.b, 2: scalar.i, 3: scalar.d}.get(
        scalar.kind, complex(scalar.c.real, scalar.c.imaginary)
    )


def _text(name: str | bytes) -> str:
    if isinstance(name, bytes) or not name:  # proto2 hands over bytes for a string that is not UTF-8
        raise GraphferryError(f"{name!r} is not a name")
    return name


def _integer(value: Any) -> int:
    return value if isinstance(value, int) else 0
