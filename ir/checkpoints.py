"""Saving a program as it trains, and resuming from that."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.inference import hashable
from graphferry.ir.operator import Block, Operator
from graphferry.ir.passes.upstream import upstream
from graphferry.ir.program import Program
from graphferry.ir.storage.reader import is_saved_program, load

_NAME = re.compile(r"step-([0-9]+)\.gfp")
_MAY_DIFFER = ("seed", "function")  # attributes that do not make it another model


class Checkpoints:
    """A folder of saved programs, `step-N.gfp`, of which the `keep` newest stay."""

    def __init__(self, program: Program, folder: Path, every: int, keep: int) -> None:
        for name, count in (("checkpoint_every", every), ("keep_checkpoints", keep)):
            if not isinstance(count, int | np.integer) or count < 1:
                raise GraphferryError(f"`{name}` must be a whole number from 1 up, not {count!r}")
        if not _state(program):
            raise GraphferryError("checkpoints are for a program that trains: call minimize first")
        self._program, self._folder, self._keep = program, folder.expanduser().absolute(), keep
        self.every = every

    def resume(self) -> int:
        """Give the program the newest checkpoint's weights, if there is one. Return its number of steps."""
        files = self._files()
        if not files:
            return 0
        steps, path = files[-1]
        try:
            if not is_saved_program(path):
                raise GraphferryError("it is no saved program")
            _restore(self._program, load(path))
        except (GraphferryError, OSError) as error:
            raise GraphferryError(
                f"cannot resume from {path}: {error}. Remove that file, or choose another folder"
            ) from None
        return steps

    def save(self, steps: int) -> Path:
        path = self._folder / f"step-{steps:09}.gfp"
        self._program.save(path)
        for _, old in self._files()[: -self._keep]:
            try:
                old.unlink(missing_ok=True)
            except OSError as error:
                raise GraphferryError(f"cannot remove {old}: {error.strerror}") from None
        return path

    def _files(self) -> list[tuple[int, Path]]:
        """Return the checkpoints with their steps, oldest first. A bad folder fails before any training."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            paths = list(self._folder.iterdir())
        except OSError as error:
            raise GraphferryError(f"cannot keep checkpoints in {self._folder}: {error.strerror}") from None
        return sorted((int(match[1]), path) for path in paths if (match := _NAME.fullmatch(path.name)))


def _restore(program: Program, saved: Program) -> None:
    """Nothing changes unless all of it fits, and has been read."""
    with program.lock:
        _require_same_model(program, saved)
        values = {name: saved[name].numpy() for name in _weights(saved)}
        state = _state(program)
        for name in values.keys() - state:  # Sessions have these compiled in, and must learn of a change.
            if hashable(values[name]) != hashable(program[name].numpy()):
                program.set_weight(name, values[name])
        for name in state:
            program[name].weight = values[name]


def _require_same_model(program: Program, saved: Program) -> None:
    here, there = _weights(program), _weights(saved)
    for name in here | there:
        if here.get(name) != there.get(name):
            raise GraphferryError(
                f"it is another program's, since the weight {name!r} is {there.get(name, 'missing')} there "
                f"and {here.get(name, 'missing')} here"
            )
    ours, theirs = _model(program), _model(saved)
    if _forms(ours, here) != _forms(theirs, there):
        pairs = zip(ours, _forms(ours, here), _forms(theirs, there), strict=False)
        first = next((f", from {op.type} ({op.label}) on" for op, a, b in pairs if a != b), "")
        raise GraphferryError(f"it is another program's, since the operators differ{first}")


def _weights(program: Program) -> dict[str, str]:
    return {v.name: str(v.type) for v in program.variables() if v.weight is not None}


def _state(program: Program) -> set[str]:
    written = {name for operator in program.main.operators for name in operator.writes()}
    return written.intersection(_weights(program))


def _model(program: Program) -> list[Operator]:
    """Return the forward operators that training depends on. Schedules and further outputs may change."""
    forward = (op for op in upstream(program, _state(program)) if not op.role.is_training)
    return list(Block(tuple(forward)).walk())


def _forms(operators: list[Operator], weights: Collection[str]) -> list[Hashable]:
    """Return what each does and reads, without the values of constants or the names of other variables."""
    numbers: dict[str, int] = {}
    forms: list[Hashable] = []
    for operator in operators:
        names = (*operator.inputs, *operator.outputs)
        wiring = [name if name in weights else numbers.setdefault(name, len(numbers)) for name in names]
        attributes = {} if operator.is_core("constant") else operator.attributes
        settings = [(key, _as_saved(attributes[key])) for key in sorted(attributes) if key not in _MAY_DIFFER]
        forms.append((operator.full_type, *wiring, *settings))
    return forms


def _as_saved(value: Any) -> Hashable:
    """A file keeps neither the order of a mapping's keys nor the types of NumPy's scalars."""
    if isinstance(value, Mapping):
        return frozenset((key, _as_saved(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_as_saved, value))
    return hashable(value.item() if isinstance(value, np.generic) else value)
