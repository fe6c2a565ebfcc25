"""What the builder reads from the `with` blocks around a call. Each thread has its own."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.names import Names
from graphferry.ir.operator import DEVICES, OperatorMeta, Role
from graphferry.ir.program import Program, builder_state
from graphferry.ir.traces import OpenBlock

if TYPE_CHECKING:
    from graphferry.ir.building.dependencies import Dependencies


@dataclass(frozen=True)
class Sharing:
    """One entry into a name scope whose entries all have the same weights."""

    path: str
    first_claim: int  # where its names start in the program's `claimed`
    has_weights: bool  # from an earlier entry


@dataclass(frozen=True)
class Scope:
    """All that the enclosing `with` blocks say about a new operator."""

    program: Program | None = None
    outer: Scope | None = None  # what leaving `with program:` goes back to
    blocks: tuple[OpenBlock, ...] = ()  # outermost first
    path: str = ""  # of the name scopes, such as "encoder/layer_1"
    role: Role = Role.FORWARD
    meta: OperatorMeta = field(default_factory=OperatorMeta)
    attributes: Mapping[str, Any] = field(default_factory=dict)  # from `attribute_scope`
    gradients: Mapping[str, str] = field(default_factory=dict)  # from `gradient_override`
    sharing: Sharing | None = None  # the innermost
    dependencies: Dependencies | None = None  # from `control_dependencies`

    @property
    def waiting(self) -> Dependencies | None:
        """The dependencies of this block's operators. Inside a further block, its owner has them."""
        return self.dependencies if self.dependencies and self.dependencies.blocks == self.blocks else None

    def qualify(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def sharing_of(self, full_name: str) -> Sharing | None:
        return self.sharing if self.sharing and full_name.startswith(f"{self.sharing.path}/") else None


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
    if outer.program is program:  # Entering it again keeps the scopes and blocks that are open.
        _current.set(replace(outer, outer=outer))
    else:
        _current.set(Scope(program, outer))


def leave_program() -> None:
    _current.set(current().outer or _NO_PROGRAM)


@contextlib.contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Replace fields of the current scope for the length of a `with` block."""
    token = _current.set(replace(current(), **fields))
    try:
        yield
    finally:
        _current.reset(token)


def name_scope(name: str) -> AbstractContextManager[None]:
    """Put `name/` before the names of new variables and of their ONNX nodes."""
    if not name:
        raise GraphferryError("a name scope needs a name")
    return changed(path=new_path(name))


def new_path(name: str) -> str:
    """Return the path of a new name scope."""
    wanted = current().qualify(name)
    return shared_name(wanted) or default_program().unique_scope(wanted)


@contextlib.contextmanager
def sharing(path: str) -> Iterator[None]:
    """Enter the name scope `path`, and number its scopes and weights afresh, so that they are found again."""
    program = default_program()
    with program.tentatively():
        program.reserve_scope(path)
        claim(path)
        inside = (v for v in program.variables() if v.persistable and v.name.startswith(f"{path}/"))
        has_weights = any(v.meta.get("shared_in", path) == path for v in inside)
        entry = Sharing(path, len(_claimed()), has_weights)
        with changed(path=path, sharing=entry):
            yield
        del _claimed()[entry.first_claim :]


def shared_name(wanted: str) -> str | None:
    """Inside `sharing`, return the first name like `wanted` that this entry has not handed out."""
    entry = current().sharing_of(wanted)
    if entry is None:
        return None
    name = Names(_claimed()[entry.first_claim :]).unique(wanted)
    claim(name)
    return name


def claim(name: str) -> None:
    """Keep this entry into `sharing`, if there is one, from handing out a name."""
    if current().sharing_of(name):
        _claimed().append(name)


def _claimed() -> list[str]:
    return builder_state(default_program()).claimed


def role_scope(role: Role) -> AbstractContextManager[None]:
    """Give new operators this role."""
    return changed(role=Role(role))


def attribute_scope(**defaults: Any) -> AbstractContextManager[None]:
    """Set defaults for the `ir.ops` and `ir.nn` functions that have attributes of these names."""
    from graphferry.ir.building.attribute_names import attribute_names  # which needs all of those functions

    known = attribute_names()
    for name in sorted(defaults.keys() - known):
        problem = f"no function of ir.ops or ir.nn has the attribute {name!r}, so its default has no effect"
        warnings.warn(f"{problem}.{suggest(name, known)}", stacklevel=2)
    return changed(attributes={**current().attributes, **defaults})


def gradient_override(rules: Mapping[str, str]) -> AbstractContextManager[None]:
    """Differentiate new operators of these types by other rules, as in {"Round": "Identity"}."""
    return changed(gradients={**current().gradients, **rules})


def device_scope(device: str) -> AbstractContextManager[None]:
    """With "cpu", new operators stay on the CPU when the model runs on a GPU. An inner "cuda" undoes that.

    A model runs on one card, which the session or the server chooses. So "cuda:1" acts as "cuda".
    """
    return _with_meta({"device": _one_of("device", device, DEVICES)})


def cuda_graph_scope() -> AbstractContextManager[None]:
    """Mark new operators for capture in a CUDA graph, which launches all their kernels at once."""
    return _with_meta({"capture": "1"})


def stream_scope(name: str) -> AbstractContextManager[None]:
    """On a GPU, run new operators on the CUDA stream of this name, beside those of other streams."""
    if not isinstance(name, str) or not name or not name.isprintable():
        raise GraphferryError(f"a stream scope needs a name, not {name!r:.80}")
    return _with_meta({"stream": name})


def precision_scope(precision: Literal["fp32", "any"]) -> AbstractContextManager[None]:
    """With "fp32", new operators keep their precision in an fp16 export."""
    return _with_meta({"precision": _one_of("precision", precision, "fp32|any")})


def kernel_scope(kernel: Literal["custom", "standard"]) -> AbstractContextManager[None]:
    """With "standard", new custom ops are exported as their standard-ONNX bodies."""
    return _with_meta({"kernel": _one_of("kernel", kernel, "custom|standard")})


def _with_meta(meta: OperatorMeta) -> AbstractContextManager[None]:
    return changed(meta=current().meta | meta)


def _one_of(what: str, given: str, pattern: str) -> str:
    if not re.fullmatch(pattern, given):
        raise GraphferryError(f"{given!r} is not a {what}: expected {pattern}")
    return given
