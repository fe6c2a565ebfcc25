"""Save a program."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import weights
from graphferry.ir.operator import Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.storage import HEADER, MAGIC
from graphferry.ir.types import STRING
from graphferry.ir.variable import Variable
from graphferry.protos import program as messages
from graphferry.scratch import scratch_folder


def save(program: Program, path: Path) -> None:
    encoder = _Encoder(program)
    message = encoder.message.SerializeToString(deterministic=True)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(path.parent) as folder:
            partial = folder / "program"
            with partial.open("xb") as file:
                file.write(HEADER.pack(MAGIC, encoder.version, zlib.crc32(message), len(message)) + message)
                for array in encoder.arrays:
                    file.write(np.ascontiguousarray(weights.read(array)).reshape(-1).view(np.uint8).data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise GraphferryError(f"cannot write {path}: {error.strerror}") from None


class _Encoder:
    def __init__(self, program: Program) -> None:
        self.arrays: list[weights.Weight] = []
        self.version = 1
        self._offset = 0
        self._block_numbers: dict[Block, int] = {}
        self.message = messages.Program(
            seed=self._value(program.seed),
            variables=map(self._variable, program.variables()),
            inputs=program.inputs,
            outputs=[messages.Output(name=name, variable=variable) for name, variable in program.outputs],
            passes=program.passes,
            meta=self._entries(program.meta),
            finalized=program.finalized,
            scopes=program.scopes(),
        )
        self._block(program.main)

    def _variable(self, variable: Variable) -> messages.Variable:
        if "default" in variable.meta:
            self.version = 2
        return messages.Variable(
            name=variable.name,
            dtype="" if variable.type.dtype is None else variable.dtype.name,
            shape=self._value(variable.shape),
            kind=variable.kind,
            lod_level=variable.type.lod_level,
            is_data=variable.is_data,
            need_check_feed=variable.need_check_feed,
            persistable=variable.persistable,
            stop_gradient=variable.stop_gradient,
            weight=None if variable.weight is None else self._array(variable.weight),
            meta=self._entries(variable.meta),
        )

    def _block(self, block: Block) -> int:
        if block not in self._block_numbers:
            operators = [self._operator(operator) for operator in block.operators]
            self._block_numbers[block] = len(self.message.blocks)
            self.message.blocks.add(
                operators=operators,
                parameters=block.parameters,
                results=block.results,
                local=sorted(block.local),
            )
        return self._block_numbers[block]

    def _operator(self, operator: Operator) -> messages.Operator:
        # A reader of version 1 would ignore `saved_by`, and give other answers. It lacks these two loops.
        if "saved_by" in operator.meta or operator.is_core("for") or operator.is_core("map"):
            self.version = 2
        return messages.Operator(
            dialect=operator.dialect,
            type=operator.type,
            inputs=operator.inputs,
            outputs=operator.outputs,
            attributes=self._entries(operator.attributes),
            blocks=[self._block(block) for block in operator.blocks],
            role=operator.role,
            meta=self._entries(operator.meta),
        )

    def _array(self, array: weights.Weight) -> messages.Array:
        message = messages.Array(dtype=array.dtype.name, shape=array.shape, offset=self._offset)
        if array.dtype == STRING:
            message.strings.extend(map(self._value, weights.read(array).flat))
        else:
            self.arrays.append(array)
            self._offset += math.prod(array.shape) * array.dtype.itemsize
        return message

    def _entries(self, mapping: Mapping[str, Any]) -> dict[str, messages.Value]:
        if not all(isinstance(key, str) for key in mapping):
            raise GraphferryError(f"cannot save {mapping!r:.80}: its keys must be strings")
        return {key: self._value(value) for key, value in sorted(mapping.items())}

    def _value(self, value: Any) -> messages.Value:
        new = messages.Value
        match value.item() if isinstance(value, np.generic) else value:
            case None:
                return new()
            case str(text):
                return new(text=text)
            case bool(flag):
                return new(flag=flag)
            case int(number):
                return new(integer=number) if -(2**63) <= number < 2**63 else new(long_integer=str(number))
            case float(number):
                return new(real=number)
            case complex():
                return new(complex_number=new.Complex(real=value.real, imaginary=value.imag))
            case bytes(data):
                return new(data=data)
            case list():
                return new(list_items=new.Items(items=map(self._value, value)))
            case tuple():
                return new(tuple_items=new.Items(items=map(self._value, value)))
            case Mapping():
                return new(mapping=new.Entries(entries=self._entries(value)))
            case np.ndarray():
                return new(array=self._array(value))
            case Operator():
                return new(operator=self._operator(value))
        raise GraphferryError(f"cannot save {value!r:.80}: attributes and metadata hold plain data only")
