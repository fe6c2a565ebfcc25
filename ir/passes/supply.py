"""Refuse a pruned program that needs values which nobody supplies, and say how to supply them all."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Sequence

from graphferry.errors import GraphferryError
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Program
from graphferry.ir.variable import Variable

_LONGEST_LIST = 8


def refuse_unsupplied(
    program: Program,
    form: SingleAssignment,
    live: Liveness,
    supplied: Collection[str],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> None:
    """`supplied` holds the values that are fed or bound. `inputs` and `outputs` are as a user spells them."""
    needed = [v for v in program.variables() if v.name in live and v.name not in supplied]
    data = [v.name for v in needed if v.is_data]
    state = [v for v in needed if v.persistable and v.name in form.changed_weights]
    empty = [v.name for v in needed if v.persistable and v.weight is None]
    all_inputs = _flag("--inputs", [*inputs, *data, *(v.name for v in state)])
    lines = []
    if data:
        readers = [form.variable_of[value].name for value in live.path_to(data[0])]
        lines.append(f"{_subject(data)} needed ({' <- '.join(abridged(readers))})")
    if state:
        names = [v.name for v in state]
        lines.append(f"the answer would depend on earlier calls: {_subject(names)} read, then changed")
        all_outputs = _flag("--outputs", list(dict.fromkeys([*outputs, *names])))
        lines.append(f"  Let the caller keep the state:  {all_inputs} {all_outputs}")
        if not data and all(map(_is_short, state)):
            binds = " ".join(f"--bind {shlex.quote(f'{v.name}={_as_text(v)}')}" for v in state)
            lines.append(f"  Or start each call from the saved state:  {binds}")
    elif data:
        lines.append(f"  Add to the inputs:  {all_inputs}")
        lines.append(f"  Or fix:  {' '.join(f'--bind {shlex.quote(name)}=VALUE' for name in data)}")
    elif empty:
        one = len(empty) == 1
        lines.append(
            f"the {'weight' if one else 'weights'} {_subject(empty)} needed, "
            f"but the model holds no value for {'it' if one else 'them'}"
        )
    if lines:
        raise GraphferryError("\n".join(lines))


def abridged(names: Sequence[str]) -> list[str]:
    if len(names) <= _LONGEST_LIST:
        return list(names)
    half = _LONGEST_LIST // 2
    return [*names[:half], "...", *names[-half:]]


def _subject(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"{names[0]!r} is"
    shown = [repr(name) for name in names[:_LONGEST_LIST]]
    last = f"{len(names) - _LONGEST_LIST} more" if len(names) > _LONGEST_LIST else shown.pop()
    return f"{', '.join(shown)} and {last} are"


def _flag(flag: str, names: Sequence[str]) -> str:
    return f"{flag} {shlex.quote(','.join(names))}"


def _is_short(variable: Variable) -> bool:
    """Whether its saved value can be typed."""
    count = variable.type.element_count
    is_small = count is not None and 0 < count <= _LONGEST_LIST
    return is_small and variable.weight is not None and variable.weight.dtype.kind in "biuf"


def _as_text(variable: Variable) -> str:
    return json.dumps(variable.numpy().tolist(), separators=(",", ":"))
