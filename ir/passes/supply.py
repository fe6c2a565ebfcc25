"""Refuse a pruned program that needs values which nobody supplies, and say how to supply them all."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from graphferry.errors import GraphferryError
from graphferry.ir.passes.demand import reloaded_weights, writes_at_loading
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Program
from graphferry.ir.variable import Variable

_LONGEST_LIST = 8
_STATEFUL = "Let the server keep the state of each sequence of calls:  graphferry export --stateful"


@dataclass(frozen=True)
class Asked:
    """What `prune` was asked for."""

    inputs: Mapping[str, str]  # each value that is fed, with its name as a user spells it
    names_inputs: bool  # whether the user has listed those
    outputs: Sequence[str]
    fetched: Sequence[str]  # the variables behind those
    bound: Collection[str]
    keeps_state_with: Callable[[Mapping[str, bool]], bool]  # if these inputs were bound too


def refuse_unsupplied(program: Program, form: SingleAssignment, live: Liveness, asked: Asked) -> None:
    supplied = {*asked.inputs, *asked.bound}
    needed = [v for v in program.variables() if v.name in live and v.name not in supplied]
    data = [v.name for v in needed if v.is_data]
    state = [v for v in needed if v.persistable and v.name in form.changed_weights]
    empty = [v.name for v in needed if v.persistable and v.weight is None]
    if data:
        readers = [form.variable_of[value].name for value in live.path_to(data[0])]
        lines = [
            f"{_subject(data)} needed ({' <- '.join(_abridged(readers))})",
            f"Add to the inputs:  {_list_flag('--inputs', [*asked.inputs.values(), *data])}",
            f"Or fix:  {_bind_flags(dict.fromkeys(data, 'VALUE'))}",
        ]
    elif state:
        lines = list(_about_state(program, state, asked))
    elif initialized := _initialized_state(program, form, live, asked):
        lines = [_depends_on_earlier_calls(initialized), _STATEFUL]
    elif empty:
        noun, pronoun = ("weight", "it") if len(empty) == 1 else ("weights", "them")
        lines = [f"the {noun} {_subject(empty)} needed, but the model holds no value for {pronoun}"]
    else:
        return
    raise GraphferryError("\n  ".join(lines))


def _initialized_state(program: Program, form: SingleAssignment, live: Liveness, asked: Asked) -> list[str]:
    """Return the weights that get their value as the model is loaded, and that a call reads and changes."""
    if not form.changed_weights:
        return []
    supplied = {*asked.inputs, *asked.bound}
    candidates = form.changed_weights - supplied - reloaded_weights(program, asked.fetched)
    loaded = {}
    for operator in writes_at_loading(program):
        for source, name in zip(operator.inputs, operator.outputs, strict=False):
            # A random state is drawn anew for each call on purpose, which its operator's note says.
            is_drawn = source in form.writer_of and "note" in form.writer_of[source].meta
            if name in candidates and source not in supplied and not is_drawn:
                loaded[name] = form.position[operator]
    return [
        name
        for operator in form.block.operators
        for value in operator.outputs
        if value in live and (name := form.variable_of[value].name) in loaded
        if operator.meta.get("source") == loaded[name] and form.last_value[name] != value
    ]


def _depends_on_earlier_calls(names: Sequence[str]) -> str:
    return f"the answer would depend on earlier calls: {_subject(names)} read, then changed"


def _about_state(program: Program, state: Sequence[Variable], asked: Asked) -> Iterator[str]:
    names = [variable.name for variable in state]
    yield _depends_on_earlier_calls(names)
    if mode := _inference_mode(program, asked):
        flags = _bind_flags({asked.inputs[name]: json.dumps(value) for name, value in mode.items()})
        if asked.names_inputs:
            others = [spelling for name, spelling in asked.inputs.items() if name not in mode]
            flags = f"{_list_flag('--inputs', others)} {flags}"
        yield f"Choose the mode that changes nothing:  {flags}"
    inputs = _list_flag("--inputs", [*asked.inputs.values(), *names])
    outputs = _list_flag("--outputs", list(dict.fromkeys([*asked.outputs, *names])))
    yield _STATEFUL
    yield f"Let the caller keep the state:  {inputs} {outputs}"
    if all(map(_is_short, state)):
        yield f"Or start each call from the saved state:  {_bind_flags({v.name: _as_text(v) for v in state})}"


def _inference_mode(program: Program, asked: Asked) -> Mapping[str, bool]:
    """Find the values of flags such as `is_training` that switch the changes off."""
    flags = [
        name
        for name in asked.inputs
        if name in program and str(program[name].type.dtype) == "bool"
        if program[name].type.element_count == 1 or program[name].shape is None
    ]
    modes = [{name: value} for name in flags[:_LONGEST_LIST] for value in (False, True)]
    if len(flags) > 1:
        modes.append(dict.fromkeys(flags, False))
    return next((mode for mode in modes if not asked.keeps_state_with(mode)), {})


def _abridged(names: Sequence[str]) -> list[str]:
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


def _list_flag(flag: str, names: Sequence[str]) -> str:
    return f"{flag} {shlex.quote(','.join(names))}"


def _bind_flags(values: Mapping[str, str]) -> str:
    return " ".join(f"--bind {shlex.quote(f'{name}={text}')}" for name, text in values.items())


def _is_short(variable: Variable) -> bool:
    """Whether its saved value can be typed."""
    count = variable.type.element_count
    is_small = count is not None and 0 < count <= _LONGEST_LIST
    return is_small and variable.weight is not None and variable.weight.dtype.kind in "biuf"


def _as_text(variable: Variable) -> str:
    return json.dumps(variable.numpy().tolist(), separators=(",", ":"))
