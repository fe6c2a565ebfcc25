"""Lower a model with other options than the user's, and spell the difference as flags."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.problems import UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.selection import Selection
from graphferry.ir.types import Shape

_PATIENCE = 150_000  # operators, over all trials, so that a refusal does not take much longer than an export
_FEWEST_TRIALS = 4


@dataclass
class _Effort:
    trials: int = 0


@dataclass(frozen=True)
class Trial:
    """Some options, and what lowering made of them."""

    selection: Selection
    signature: Signature
    portable: bool
    refusal: UnsupportedOperators | None
    _effort: _Effort = field(default_factory=_Effort)  # shared by all that derive from this one

    def varied(self, shapes: Mapping[str, Shape] | None = None, **changes: Any) -> Trial | None:
        """Try more shapes, or another selection. Return None if that fails for more than its operators."""
        self._effort.trials += 1
        if (self._effort.trials - _FEWEST_TRIALS) * len(self.selection.source.operators()) > _PATIENCE:
            return None
        selection = replace(self.selection, **changes)
        signature = replace(self.signature, shapes={**self.signature.shapes, **(shapes or {})})
        refusal = None
        try:
            if changes:
                signature = replace(signature, program=selection.pruned())
            lower(signature, find_dialect, portable=self.portable)
        except UnsupportedOperators as error:
            refusal = error
        except GraphferryError:
            return None
        return replace(self, selection=selection, signature=signature, refusal=refusal)

    def binds_more_than(self, asked: Trial) -> bool:
        return len(self.selection.bind) > len(asked.selection.bind)

    def as_advice(self, words: str, asked: Trial) -> str:
        """Return a sentence that ends in the flags to add to those of `asked`."""
        if self._new_shapes(asked):
            words += ", with your own sizes"
        if stale := sorted(asked._names_in_options() - self._ends()):
            words += f", and leave out your options for {', '.join(stale)}"
        return f"{words}:  {shlex.join(self._flags(asked))}"

    def _flags(self, asked: Trial) -> Iterator[str]:
        if self.selection.inputs != asked.selection.inputs:
            yield from ("--inputs", ",".join(self.selection.inputs or ()))
        if self.selection.outputs != asked.selection.outputs:
            yield from ("--outputs", ",".join(self.selection.outputs or ()))
        for name, shape in self._new_shapes(asked).items():
            sizes = (str(size if isinstance(size, int) else -1) for size in shape)
            yield from ("--shape", f"{name}={','.join(sizes)}")
        for name in self.selection.bind:
            if name not in asked.selection.bind:
                yield from ("--bind", f"{name}=VALUE")

    def _new_shapes(self, asked: Trial) -> dict[str, Shape]:
        return {
            name: shape
            for name, shape in self.signature.shapes.items()
            if name in self.signature.program.inputs and shape is not asked.signature.shapes.get(name)
        }

    def _names_in_options(self) -> set[str]:
        return {*self.signature.shapes, *self.signature.rename, *self.signature.nchw}

    def _ends(self) -> set[str]:
        program = self.signature.program
        return {*program.inputs, *(self.signature.output_key(output.name) for output in program.outputs)}
