"""The program: variables, and the operators that run over them.

The builder, the passes and storage import this module. So the methods that forward to them, such as `prune`
and `save`, import them as they are called.
"""

from __future__ import annotations

import contextlib
import copy
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.names import Names
from graphferry.ir.operator import Block, Operator, SavedBy
from graphferry.ir.report import PruneReport
from graphferry.ir.traces import Trace
from graphferry.ir.types import Type, as_array
from graphferry.ir.variable import Variable

Reference = Variable | str


def name_of(reference: Reference) -> str:
    if not isinstance(reference, Variable | str):
        raise GraphferryError(f"expected a variable or its name, not {reference!r:.80}")
    return reference if isinstance(reference, str) else reference.name


def names_of(references: Reference | Iterable[Reference]) -> list[str]:
    many = [references] if isinstance(references, Variable | str) else references
    return [name_of(reference) for reference in many]


def own_name(program: Program, name: str) -> str:
    """Return the name of `program[name]`, without the cost of finding a loaded program's types."""
    outputs = dict(program.outputs)
    meant = name if name in program else outputs.get(name) or program.canonical_name(name)
    if meant not in program:
        raise GraphferryError(f"the program has no variable {name!r}.{suggest(name, [*outputs, *program])}")
    return meant


class Output(NamedTuple):
    """A result of the program: the name that callers use, and the variable behind it."""

    name: str
    variable: str


class ProgramMeta(SavedBy, total=False):
    """Optional facts. The keys are part of the saved format."""

    collections: dict[str, list[str]]  # named lists of variables
    random_counter: str  # the weight that counts the draws of random numbers
    seeded_counters: list[str]  # those of the operators that have seeds of their own
    aliases: dict[str, str]  # a framework's name for a variable -> the name that it has here
    default_port: str  # what a name may leave out: with ":0", `a` means `a:0`
    on_demand: list[str]  # see passes/demand.py
    metadata: dict[str, str]  # of an ONNX file, which its export keeps
    tags: list[str]  # of the graph that was read, in a file that may hold several
    signatures: list[str]  # all that this graph has
    signature: str | None  # the one that gave the program its inputs and outputs


@dataclass
class BuilderState:
    """What the builder keeps with a program, and users have no need of. It is not saved."""

    claimed: list[str] = field(default_factory=list)  # the names that open `scopes.sharing` blocks handed out
    preparation: Callable[[Program], None] | None = None  # costly work that `load` has put off


def builder_state(program: Program) -> BuilderState:
    return program._builder_state


class Program:
    """A computation that is built or read, then pruned, run or exported.

    `with program:` makes it the one that the builder adds to, in this thread.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.seed = secrets.randbits(63) if seed is None else seed
        self.inputs: tuple[str, ...] = ()  # the signature, where a file or `prune` gave one
        self.outputs: tuple[Output, ...] = ()
        self.passes: tuple[str, ...] = ()  # those that made this program, oldest first
        self.report: PruneReport | None = None
        self.meta = ProgramMeta()
        self.traces: dict[tuple[object, str], Trace] = {}  # of `ir.function`s, by function and argument types
        self.lock = threading.RLock()  # held for each change, and by passes while they read
        self._builder_state = BuilderState()
        self._variables: dict[str, Variable] = {}
        self._operators: list[Operator] = []
        self._names = Names()
        self._scope_names = Names()
        self._version = 0
        self._finalized = False

    def __enter__(self) -> Self:
        from graphferry.ir.building.scopes import enter_program

        self._prepare_for_building()
        enter_program(self)
        return self

    def __exit__(self, *error: object) -> None:
        from graphferry.ir.building.scopes import leave_program

        leave_program()

    def _prepare_for_building(self) -> None:
        with self.lock:
            prepare, self._builder_state.preparation = self._builder_state.preparation, None
            if prepare:
                prepare(self)

    # Reading

    @property
    def version(self) -> int:
        """A number that grows with every change to the graph."""
        return self._version

    @property
    def finalized(self) -> bool:
        return self._finalized

    @property
    def main(self) -> Block:
        return Block(tuple(self._operators))

    def operators(self) -> list[Operator]:
        """Return the operators of every block."""
        return list(self.main.walk())

    def variables(self) -> list[Variable]:
        return list(self._variables.values())

    def scopes(self) -> list[str]:
        return sorted(self._scope_names)

    def parameters(self) -> list[Variable]:
        """Return the weights that training changes by their gradients."""
        return [v for v in self.variables() if v.persistable and not v.stop_gradient]

    def collection(self, name: str, scope: str = "") -> list[Variable]:
        """Return a collection's variables, or those of them that lie in a name scope."""
        members = self.meta.get("collections", {}).get(name, ())
        prefix = f"{scope.rstrip('/')}/" if scope else ""
        return [self[member] for member in members if member in self and member.startswith(prefix)]

    def canonical_name(self, name: str) -> str:
        """Return a variable's name from any spelling of its framework's: in TensorFlow, `a` is `a:0`."""
        if name in self._variables:
            return name
        port = self.meta.get("default_port", "")
        aliases = self.meta.get("aliases", {})
        for spelling in (name, name + port, name.removesuffix(port)):
            canonical = aliases.get(spelling, spelling)
            if canonical in self._variables:
                return canonical
        return name

    def verify(self) -> None:
        """Raise a GraphferryError if any operator is malformed, ill-typed, or reads what nothing wrote."""
        from graphferry.ir.passes.verify import verify

        with self.lock:
            verify(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph, the weights and the optimizer's state to one file, for `graphferry.load`."""
        from graphferry.ir.storage.writer import save

        with self.lock:
            save(self, Path(path))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._variables))

    def __contains__(self, name: str) -> bool:
        return name in self._variables

    def __getitem__(self, reference: Reference) -> Variable:
        """Return a variable by its own name, else by an output's or by any spelling of its framework's."""
        name = name_of(reference)
        if name in self._variables:
            return self._variables[name]
        meant = own_name(self, name)
        self._prepare_for_building()
        return self._variables[meant]

    def __str__(self) -> str:
        from graphferry.ir.text import to_text

        return to_text(self)

    # Changing

    def _will_change(self) -> None:
        if self._finalized:
            raise GraphferryError("the program is finalized: change a copy, made with clone()")
        self._version += 1

    def unique_name(self, wanted: str) -> str:
        with self.lock:
            return self._names.unique(wanted)

    def unique_scope(self, wanted: str) -> str:
        with self.lock:
            return self._scope_names.unique(wanted)

    def reserve_scope(self, path: str) -> None:
        with self.lock:
            self._scope_names.reserve(path)

    def add(self, variable: Variable) -> Variable:
        """Declare a variable. Declaring a name again, with the same type, returns the first."""
        with self.lock:
            self._will_change()
            first = self._variables.setdefault(variable.name, variable)
            if first is not variable and str(first.type) != str(variable.type):
                raise GraphferryError(
                    f"{first.name!r} is already {first.type}, so it cannot be {variable.type}"
                )
            self._names.reserve(first.name)
            return first

    def append(self, *operators: Operator) -> None:
        """Add operators to the end of the main block."""
        with self.lock:
            self._will_change()
            self._operators += operators

    def rewrite(self, operators: Iterable[Operator]) -> None:
        """Replace the main block's operators."""
        with self.lock:
            self._will_change()
            self._operators = list(operators)

    @contextlib.contextmanager
    def tentatively(self) -> Iterator[Callable[[], None]]:
        """Make one change of many steps. An error takes it all back, as does the function that is yielded."""
        with self.lock:
            operators, traces = self._operators, dict(self.traces)
            operator_count, variable_count = len(operators), len(self._variables)
            claimed = self._builder_state.claimed
            claim_count = len(claimed)

            def undo() -> None:
                del claimed[claim_count:]
                self._operators, self.traces = operators[:operator_count], traces
                for name in list(self._variables)[variable_count:]:
                    del self._variables[name]
                    self._names.release(name)

            try:
                yield undo
            except BaseException:
                undo()
                raise

    def set_weight(self, reference: Reference, value: Any) -> None:
        """Give a weight another value, of the same dtype and shape."""
        with self.lock:
            variable = self[reference]
            array = as_array(value, variable.dtype)
            if not variable.persistable or not variable.type.admits(array.shape):
                what = variable.type if variable.persistable else "no weight"
                raise GraphferryError(f"{variable.name!r} is {what}, so it cannot hold {Type.of(array)}")
            self._will_change()
            variable.weight = array

    def add_to_collection(self, collection: str, *references: Reference) -> None:
        with self.lock:
            names = [self[reference].name for reference in references]
            self._will_change()
            self.meta.setdefault("collections", {}).setdefault(collection, []).extend(names)

    def finalize(self) -> Self:
        """Refuse all further changes, so that threads can share the program."""
        self._finalized = True
        return self

    # Deriving

    def blank_copy(self, applied: str | None = None) -> Program:
        """Return a program with this one's seed, names and metadata, but no variables or operators."""
        with self.lock:
            result = Program(self.seed)
            result.passes = (*self.passes, applied) if applied else self.passes
            result.meta = copy.deepcopy(self.meta)
            result._builder_state.preparation = self._builder_state.preparation
            result._names, result._scope_names = Names(self._names), Names(self._scope_names)
            return result

    def clone(self, for_test: bool = False) -> Program:
        """Return a copy that can be changed, with the weights as they are now.

        `for_test` leaves out training and switches to inference mode. Unlike `prune` it keeps every
        forward operator, the loss too.
        """
        from graphferry.ir.passes.for_test import operators_for_test

        with self.lock:
            result = self.blank_copy("for_test" if for_test else None)
            result.traces = dict(self.traces)
            result.inputs, result.outputs = self.inputs, self.outputs
            for variable in self.variables():
                variable.copy_to(result)
            result.append(*(operators_for_test(self) if for_test else self._operators))
            return result

    def prune(
        self,
        outputs: Sequence[Reference] | None = None,
        inputs: Sequence[Reference] | None = None,
        bind: Mapping[Any, Any] | None = None,
    ) -> Program:
        """Return the smallest finalized program that computes `outputs` in inference mode.

        `outputs` defaults to the signature's. Any variable may be one of `inputs`, and `bind` gives
        variables fixed values. The result's `report` says what went.
        """
        from graphferry.ir.passes.prune import prune

        with self.lock:
            return prune(
                self,
                None if outputs is None else names_of(outputs),
                None if inputs is None else names_of(inputs),
                {name_of(reference): value for reference, value in (bind or {}).items()},
            )
