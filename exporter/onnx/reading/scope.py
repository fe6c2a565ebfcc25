"""Where the reader stands: in a graph or in a function's body, and in the block that it writes for that."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx

from graphferry.errors import GraphferryError
from graphferry.ir.operator import ABSENT, CORE, MAX_NESTING, ONNX, Block, Operator, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Type, as_array
from graphferry.ir.variable import Variable


@dataclass(frozen=True)
class Scope:
    program: Program
    opsets: Mapping[str, int]
    variables: ChainMap[str, str] = field(default_factory=ChainMap)  # by the file's names
    declared: Mapping[str, Type] = field(default_factory=dict)  # what the file says of them
    arguments: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # of the function around it
    planned: Mapping[str, str] = field(default_factory=dict)  # values whose variables' names are settled
    prefix: str = ""  # of the other variables' names
    depth: int = 0
    operators: list[Operator] = field(default_factory=list)
    local: list[str] = field(default_factory=list)
    meta: OperatorMeta = field(default_factory=OperatorMeta)  # of the node that is being read

    def deeper(self, **changes: Any) -> Scope:
        if self.depth >= MAX_NESTING:
            raise GraphferryError(
                f"graphs and functions nest over {MAX_NESTING} deep, the limit, or a function calls itself"
            )
        return replace(self, depth=self.depth + 1, **changes)

    def new_block(self) -> Scope:
        return self.deeper(variables=self.variables.new_child(), planned={}, operators=[], local=[])

    def block(self, parameters: Sequence[str], results: Sequence[str]) -> Block:
        return Block(tuple(self.operators), tuple(parameters), tuple(results), frozenset(self.local))

    # The file's values

    def read(self, name: str) -> str:
        if name and name not in self.variables:
            raise GraphferryError(f"{name!r} is read, but nothing computes it")
        return self.variables[name] if name else ABSENT

    def bind(self, name: str, variable: str) -> None:
        if not isinstance(name, str):
            raise GraphferryError(f"the name {name!r:.80} is not UTF-8")
        if name in self.variables.maps[0]:
            raise GraphferryError(f"two values are called {name!r}")
        self.variables[name] = variable

    def define(self, name: str) -> str:
        """Return a new variable for a value of the file."""
        if not name:
            return ABSENT
        variable = self.planned.get(name) or self.program.unique_name(f"{self.prefix}{name}")
        self.bind(name, variable)
        return self._declare(variable, self.declared.get(name, Type()))

    def temporary(self, role: str) -> str:
        """Return a new variable that the file has no name for."""
        return self._declare(self.program.unique_name(f"{self.prefix}{role}"), Type())

    def _declare(self, name: str, value_type: Type) -> str:
        self.program.add(Variable(self.program, name, value_type))
        self.local.append(name)
        return name

    # Operators

    def add(
        self,
        dialect: str,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        blocks: Sequence[Block] = (),
    ) -> None:
        self.operators.append(
            Operator(
                dialect,
                op_type,
                tuple(inputs),
                tuple(outputs),
                attributes or {},
                tuple(blocks),
                meta=self.meta,
            )
        )

    def compute(self, op_type: str, *inputs: str, dialect: str = ONNX, **attributes: Any) -> str:
        result = self.temporary(op_type.lower())
        self.add(dialect, op_type, inputs, [result], attributes)
        return result

    def constant(self, value: Any) -> str:
        return self.compute("constant", dialect=CORE, value=as_array(np.asarray(value)))

    def copy_to(self, names: Sequence[str], variables: Sequence[str]) -> None:
        """Define values of the file as copies of these variables."""
        for name, variable in zip(names, variables, strict=False):
            if name:
                self.add(CORE, "copy", [variable], [self.define(name)])
