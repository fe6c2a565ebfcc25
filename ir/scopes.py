"""What the builder reads from the `with` blocks around a call. Each thread has its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from graphferry.errors import GraphferryError
from graphferry.ir.operator import Operator, OperatorMeta, Role

if TYPE_CHECKING:
    from graphferry.ir.program import Program


@dataclass
class OpenBlock:
    """A sub-block that is being built."""

    operators: list[Operator] = field(default_factory=list)
    local: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Scope:
    program: Program | None = None
    outer: Scope | None = None  # what leaving `with program:` goes back to
    blocks: tuple[OpenBlock, ...] = ()  # outermost first
    path: str = ""
    role: Role = Role.FORWARD
    meta: OperatorMeta = field(default_factory=OperatorMeta)

    def qualify(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


_NO_PROGRAM = Scope()
_current = ContextVar("graphferry.ir.scope", default=_NO_PROGRAM)
current = _current.get


def default_program() -> Program:
    program = current().program
    if program is None:
        raise GraphferryError("there is no program to build in: put this call inside `with ir.Program():`")
    return program


def enter_program(program: Program) -> None:
    outer = current()
    _current.set(replace(outer, outer=outer) if outer.program is program else Scope(program, outer))


def leave_program() -> None:
    _current.set(current().outer or _NO_PROGRAM)


@contextlib.contextmanager
def changed(**fields: Any) -> Iterator[None]:
    token = _current.set(replace(current(), **fields))
    try:
        yield
    finally:
        _current.reset(token)


def name_scope(name: str) -> AbstractContextManager[None]:
    """Put `name/` before the names of new variables and of their ONNX nodes."""
    if not name:
        raise GraphferryError("a name scope needs a name")
    return changed(path=default_program().unique_scope(current().qualify(name)))


def role_scope(role: Role) -> AbstractContextManager[None]:
    """Give new operators this role."""
    return changed(role=Role(role))
