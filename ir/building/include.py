"""Put one program into another."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, include_types, scopes
from graphferry.ir.building.include_feeds import checked_feeds, narrowed
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import CORE, CUSTOM, ONNX, Block, Operator, SavedBy
from graphferry.ir.program import Program, Reference
from graphferry.ir.types import Array, Dim, Type
from graphferry.ir.variable import Variable, VariableMeta
from graphferry.ir.weights import Weight


def include(
    program: Program,
    feeds: Mapping[Any, Any],
    *,
    outputs: Sequence[Reference] | None = None,
    name: str | None = None,
) -> dict[str, Variable]:
    """Put a pruned copy of `program` into the one being built, and return its outputs by name.

    `feeds` maps its inputs' names to variables or arrays. `outputs` are those of `Program.prune`, and `name`
    is the copy's name scope. Its weights are frozen, and shared with its other copies.
    """
    if not isinstance(program, Program):
        raise GraphferryError(f"expected a program, not {program!r:.80}: read a model with graphferry.load")
    if not isinstance(feeds, Mapping):
        raise GraphferryError(f"`feeds` maps the inputs' names to variables, so it cannot be {feeds!r:.80}")
    host = builder.program_of(list(feeds.values()))
    try:
        part = program.prune(outputs)
        with host, _all_or_nothing(host), scopes.name_scope("part" if name is None else name):
            return _include(part, checked_feeds(program, part, feeds), host)
    except GraphferryError as error:
        raise GraphferryError(f"cannot include {repr(name) if name else 'the program'}: {error}") from None


@contextlib.contextmanager
def _all_or_nothing(host: Program) -> Iterator[None]:
    """The program does not know of the blocks that are still being built."""
    before = [(block, list(block.operators), set(block.local)) for block in scopes.current().blocks]
    try:
        with host.tentatively():
            yield
    except BaseException:
        for block, operators, local in before:
            block.operators, block.local = operators, local
        raise


def _include(part: Program, feeds: Mapping[str, Variable], host: Program) -> dict[str, Variable]:
    feeds = {name: narrowed(feed, part[name].type) for name, feed in feeds.items()}
    defaults = {name: part[name].meta["default"] for name in part.inputs if name not in feeds}
    feed_types = {name: feed.type for name, feed in feeds.items()}
    feed_types |= {name: Type.of(default) for name, default in defaults.items()}
    types = include_types.of_results(part, feed_types)
    # The results come first, so that they get the plain names.
    results = {name: builder.temporary(host, name, types[name]) for name in dict(part.outputs)}

    copy = _Copy(part, host, defaults, include_types.symbol_meanings(part, feed_types))
    for name, feed in feeds.items():
        builder.append(host, Operator(CORE, "copy", (feed.name,), (copy.names[name],)))
    copy.append_operators()
    for name, variable in dict(part.outputs).items():
        builder.append(host, Operator(CORE, "copy", (copy.names[variable],), (results[name].name,)))
    return results


class _Copy:
    """A pruned program's variables, declared in the host under new names, and its operators over those."""

    def __init__(
        self, part: Program, host: Program, defaults: Mapping[str, Array], symbols: Mapping[str, Dim]
    ) -> None:
        self._part = part
        self._host = host
        self._scope = scopes.current()
        self._saved_by = cast(SavedBy, {k: v for k, v in part.meta.items() if k in SavedBy.__optional_keys__})
        self._taken_seeds = {_seed_of(operator) for operator in _operators_so_far(host)}
        self._shared = {
            (variable.meta["included_as"], id(variable.weight)): variable
            for variable in host.variables()
            if "included_as" in variable.meta and variable.stop_gradient
        }
        # As weights, large constants can be shared too.
        self._large = {op.outputs[0]: op.attributes["value"] for op in part.operators() if _is_large(op)}
        values = {**self._large, **defaults}
        self.names: dict[str, str] = {}
        for variable in part.variables():
            weight = values.get(variable.name, variable.weight)
            if weight is None:
                own = builder.temporary(host, variable.name, include_types.translated(variable.type, symbols))
            else:
                own = self._weight(variable, weight)
            self.names[variable.name] = own.name

    def _weight(self, original: Variable, weight: Weight) -> Variable:
        """A weight is never changed in place, so the same object means the same value."""
        first_name = original.meta.get("included_as", original.name)
        if (first_name, id(weight)) not in self._shared:
            variable = Variable(
                self._host,
                self._host.unique_name(self._scope.qualify(original.name)),
                Type(weight.dtype, weight.shape),
                persistable=True,
                stop_gradient=True,
                weight=weight,
                meta=VariableMeta(included_as=first_name),
            )
            self._shared[first_name, id(weight)] = self._host.add(variable)
        return self._shared[first_name, id(weight)]

    def append_operators(self) -> None:
        operators = self._block(self._part.main).renamed(self.names).operators
        if self._scope.blocks:
            self._scope.blocks[-1].operators += operators
        else:
            self._host.append(*operators)

    def _block(self, block: Block) -> Block:
        operators = tuple(self._operator(operator) for operator in block.operators if not _is_large(operator))
        return replace(block, operators=operators, local=block.local.difference(self._large))

    def _operator(self, operator: Operator) -> Operator:
        meta = self._scope.meta | operator.meta
        if "device" in self._scope.meta and "device" not in operator.placement:
            meta["device"] = self._scope.meta["device"]
        meta.pop("source", None)
        meta["scope"] = self._scope.qualify(operator.meta.get("scope", "")).rstrip("/")
        if operator.dialect not in (CORE, ONNX, CUSTOM):
            meta.setdefault("saved_by", self._saved_by)
        blocks = tuple(map(self._block, operator.blocks))
        attributes = self._with_own_seed(operator)
        return replace(operator, attributes=attributes, blocks=blocks, role=self._scope.role, meta=meta)

    def _with_own_seed(self, operator: Operator) -> Mapping[str, Any]:
        """Two operators with one seed would draw the same numbers."""
        seed = _seed_of(operator)
        if seed is None or seed not in self._taken_seeds:
            return operator.attributes
        other = zlib.crc32(f"{seed} {self._scope.path}".encode()) >> 8  # a float32 holds 24 bits
        return {**operator.attributes, "seed": type(seed)(other)}  # an integer for Dropout


def _is_large(operator: Operator) -> bool:
    return operator.is_core("constant") and operator.attributes["value"].size > SMALL


def _seed_of(operator: Operator) -> float | None:
    return operator.attributes.get("seed") if operator.dialect == ONNX and operator.type in RANDOM else None


def _operators_so_far(host: Program) -> list[Operator]:
    unfinished = [operator for block in scopes.current().blocks for operator in block.operators]
    return [*host.operators(), *Block(tuple(unfinished)).walk()]
