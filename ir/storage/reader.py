"""Load a saved program. Its weights stay in the file until they are needed."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.ir import weights
from graphferry.ir.operator import MAX_NESTING, Block, Operator, OperatorMeta, Role
from graphferry.ir.passes.verify import check_structure
from graphferry.ir.program import Output, Program, ProgramMeta
from graphferry.ir.storage import HEADER, MAGIC, VERSION
from graphferry.ir.types import STRING, DType, Kind, Type, as_dtype, as_shape
from graphferry.ir.variable import Variable, VariableMeta
from graphferry.protos import program as messages

MAX_OPERATORS = 10_000_000  # with each call counted as its function's body


def is_saved_program(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load(path: Path) -> Program:
    try:
        return _Decoder(weights.WeightFile(path, keep_open=True)).program
    except GraphferryError as error:
        raise GraphferryError(f"cannot read {path}: {error}") from None
    except (AttributeError, DecodeError, LookupError, TypeError, ValueError) as error:
        raise GraphferryError(f"cannot read {path}: it is malformed ({error})") from None


class _Decoder:
    def __init__(self, file: weights.WeightFile) -> None:
        self._file = file
        _, version, checksum, length = HEADER.unpack(self._bytes(0, HEADER.size))
        if version > VERSION:
            raise GraphferryError(
                f"it has format version {version}, and this graphferry reads up to {VERSION}: upgrade"
            )
        data = self._bytes(HEADER.size, length)
        if zlib.crc32(data) != checksum:
            raise GraphferryError("it is damaged: the checksum of its graph is wrong")
        self._arrays_start = HEADER.size + length
        self._blocks: list[Block] = []
        self._extents: dict[Block, tuple[int, int]] = {}  # depth, and operators in all
        self.program = self._program(messages.Program.FromString(data))

    def _bytes(self, offset: int, length: int) -> bytes:
        return weights.read(self._stored(offset, np.dtype("uint8"), (length,))).tobytes()

    def _stored(self, offset: int, dtype: DType, shape: tuple[int, ...]) -> weights.StoredArray:
        if offset + math.prod(shape) * dtype.itemsize > self._file.size:
            raise GraphferryError("it has been cut off")
        return weights.StoredArray(self._file, offset, dtype, shape)

    def _program(self, message: messages.Program) -> Program:
        program = Program(int(self._value(message.seed)))
        program.inputs, program.passes = tuple(message.inputs), tuple(message.passes)
        program.outputs = tuple(Output(output.name, output.variable) for output in message.outputs)
        program.meta = cast(ProgramMeta, self._entries(message.meta))
        for scope in message.scopes:
            program.unique_scope(scope)
        for variable in message.variables:
            program.add(self._variable(program, variable))
        for block in message.blocks:
            self._blocks.append(self._block(block))
        program.append(*self._blocks[-1].operators)
        check_structure(program)
        return program.finalize() if message.finalized else program

    def _variable(self, program: Program, message: messages.Variable) -> Variable:
        shape, dtype = self._value(message.shape), _dtype(message.dtype) if message.dtype else None
        return Variable(
            program,
            message.name,
            Type(dtype, None if shape is None else as_shape(shape), Kind(message.kind), message.lod_level),
            is_data=message.is_data,
            need_check_feed=message.need_check_feed,
            persistable=message.persistable,
            stop_gradient=message.stop_gradient,
            weight=self._array(message.weight) if message.HasField("weight") else None,
            meta=cast(VariableMeta, self._entries(message.meta)),
        )

    def _block(self, message: messages.Block) -> Block:
        operators = tuple(map(self._operator, message.operators))
        block = Block(operators, tuple(message.parameters), tuple(message.results), frozenset(message.local))
        inner = [self._extents[inner] for operator in operators for inner in operator.blocks]
        depth, size = max((d + 1 for d, _ in inner), default=0), len(operators) + sum(n for _, n in inner)
        if depth > MAX_NESTING or size > MAX_OPERATORS:
            raise GraphferryError(
                f"it has blocks nested over {MAX_NESTING} deep, or over {MAX_OPERATORS:,} operators"
            )
        self._extents[block] = depth, size
        return block

    def _operator(self, message: messages.Operator) -> Operator:
        return Operator(
            message.dialect,
            message.type,
            tuple(message.inputs),
            tuple(message.outputs),
            self._entries(message.attributes),
            tuple(self._blocks[number] for number in message.blocks),
            Role(message.role),
            cast(OperatorMeta, self._entries(message.meta)),
        )

    def _array(self, message: messages.Array) -> weights.Weight:
        dtype, shape = _dtype(message.dtype), tuple(message.shape)
        if dtype == STRING:
            return np.array([self._value(item) for item in message.strings], STRING).reshape(shape)
        return self._stored(self._arrays_start + message.offset, dtype, shape)

    def _entries(self, entries: Mapping[str, messages.Value]) -> dict[str, Any]:
        return {key: self._value(entries[key]) for key in sorted(entries)}

    def _value(self, message: messages.Value) -> Any:
        match kind := message.WhichOneof("kind"):
            case None:
                return None
            case "long_integer":
                return int(message.long_integer)
            case "complex_number":
                return complex(message.complex_number.real, message.complex_number.imaginary)
            case "list_items":
                return [self._value(item) for item in message.list_items.items]
            case "tuple_items":
                return tuple(self._value(item) for item in message.tuple_items.items)
            case "mapping":
                return self._entries(message.mapping.entries)
            case "array":
                return weights.read(self._array(message.array))
            case "operator":
                return self._operator(message.operator)
        return getattr(message, kind)


def _dtype(name: str) -> DType:
    if not name.replace("_", "").isalnum():  # NumPy would read more: records, whose fields could be objects
        raise GraphferryError(f"{name!r:.40} is not a dtype")
    return as_dtype(name)
