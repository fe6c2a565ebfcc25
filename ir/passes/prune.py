"""Reduce a program to what inference needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.operator import Role
from graphferry.ir.passes.demand import idle_writes
from graphferry.ir.passes.extract import extract
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.loose_ends import loose_ends
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Output, Program
from graphferry.ir.report import PruneReport
from graphferry.ir.types import Array, Kind, Type, as_array
from graphferry.ir.variable import Variable

_LONGEST_LIST = 8


def prune(
    program: Program, outputs: Sequence[str] | None, inputs: Sequence[str] | None, bind: Mapping[str, Any]
) -> Program:
    signature_outputs = [output.name for output in program.outputs]
    outputs = signature_outputs if outputs is None else as_dense(program, outputs)
    if not outputs:
        raise GraphferryError(_ask_for_outputs(program))
    spelled = [] if inputs is None else as_dense(program, inputs)
    inputs = None if inputs is None else [program.canonical_name(name) for name in spelled]
    bound = {
        name: bound_value(program[name], value)
        for name, value in zip(map(program.canonical_name, bind), bind.values(), strict=True)
    }
    fetched = [output_variable(program, name) for name in outputs]
    idle = idle_writes(program, fetched, {*(inputs or ()), *bound})
    form = SingleAssignment(program, inference=True, bound=bound, fed=inputs or (), idle=idle)
    wanted = [Output(name, _output_value(form, name, v)) for name, v in zip(outputs, fetched, strict=True)]
    given = [] if inputs is None else _input_values(program, form, inputs, bound)
    spellings = dict(zip(given, spelled, strict=True))
    live = Liveness(form.block, (output.variable for output in wanted), set(given))

    data = [v.name for v in program.variables() if v.is_data and v.name not in bound]
    if inputs is None:
        promised = program.inputs if outputs == signature_outputs else ()
        in_order = dict.fromkeys([*program.inputs, *data])
        given = [name for name in in_order if name not in bound and (name in live or name in promised)]
    for name in data:
        if name in live and name not in given:
            path = " <- ".join(_abridged([form.origin[value].name for value in live.path_to(name)]))
            raise GraphferryError(f"{name!r} is needed ({path}): add it to the inputs, or bind it to a value")
    for name in sorted(form.changed_weights.difference(given, bound)):
        if name in live:
            raise GraphferryError(
                f"the answer would depend on earlier calls: {name!r} is read, then changed. "
                "Make it an input, or bind it to a value"
            )

    result = extract(form, live, given, wanted, into=program.blank_copy("prune"), spellings=spellings)
    for operator in result.operators():
        if refusal := operator.meta.get("refusal"):
            raise GraphferryError(
                f"{operator.full_type} ({operator.label}) cannot run in inference: {refusal}"
            )
    unread = [form.origin[value].name for value in given if value not in live]
    result.report = _report(program, form, result, unread)
    return result.finalize()


def as_dense(program: Program, names: Sequence[str]) -> list[str]:
    """Put the components of each sparse or ragged variable in its place."""
    parts = (program[name].meta.get("components", [name]) if name in program else [name] for name in names)
    return [name for part in parts for name in part]


def bound_value(variable: Variable, value: Any) -> Array:
    try:
        array = as_array(value, variable.type.dtype)
    except GraphferryError as error:
        raise GraphferryError(f"cannot bind {variable.name!r}: {error}") from None
    if array.ndim == 0 and variable.type.element_count == 1:
        array = array.reshape((1,) * variable.rank)
    if not variable.type.admits(array.shape):
        raise GraphferryError(f"cannot bind {variable.name!r}: it is {variable.type}, not {Type.of(array)}")
    return array


def output_variable(program: Program, name: str) -> str:
    signature = dict(program.outputs)
    variable = signature.get(name) or program.canonical_name(name)
    if variable not in program:
        raise GraphferryError(f"the program has no variable {name!r}.{suggest(name, [*signature, *program])}")
    return variable


def _output_value(form: SingleAssignment, name: str, variable: str) -> str:
    if variable in form.writer and form.writer[variable].role is Role.OPTIMIZE:
        raise GraphferryError(f"{name!r} is the result of an optimizer step, which inference does not take")
    return form.resolve(variable)


def _input_values(
    program: Program, form: SingleAssignment, inputs: Sequence[str], bound: Mapping[str, Array]
) -> list[str]:
    for name, count in Counter(inputs).items():
        if count > 1 or name in bound:
            raise GraphferryError(f"the input {name!r} is {'named twice' if count > 1 else 'also bound'}")
    return [
        name if program[name].is_data or program[name].persistable else form.resolve(name) for name in inputs
    ]


def _report(source: Program, form: SingleAssignment, result: Program, unread: Sequence[str]) -> PruneReport:
    kept = result.operators()
    survivors = {operator.meta.get("source") for operator in kept if not operator.is_core("copy")}
    gone = (
        op for op, position in form.position.items() if position not in survivors and not op.is_core("copy")
    )
    return PruneReport(
        kept=len(kept),
        removed=dict(Counter(operator.role for operator in gone)),
        removed_inputs=tuple(
            v.name
            for v in source.variables()
            if v.is_data and result.canonical_name(v.name) not in result.inputs
        ),
        removed_weights=tuple(v.name for v in source.variables() if _is_weight(v) and v.name not in result),
        notes=(*(f"nothing reads the input {name!r}" for name in unread), *dict.fromkeys(_notes(result))),
    )


def _is_weight(variable: Variable) -> bool:
    return variable.persistable and variable.kind is not Kind.OPAQUE  # as Paddle's `feed` and `fetch` are


def _notes(program: Program) -> Iterator[str]:
    for operator in program.operators():
        if note := operator.meta.get("note"):
            yield f"{operator.full_type} ({operator.label}) {note}"
        if operator.is_core("if") and program[operator.inputs[0]].is_data:
            yield f"a branch depends on an input; to fix it, use --bind {operator.inputs[0]}=VALUE"


def _ask_for_outputs(program: Program) -> str:
    if signatures := program.meta.get("signatures"):
        return f"name the outputs (--outputs), or choose a --signature: {', '.join(signatures)}"
    return f"name the outputs to keep (--outputs). The forward pass ends in: {_listed(loose_ends(program))}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(_abridged(names)) or "nothing"


def _abridged(names: Sequence[str]) -> list[str]:
    half = _LONGEST_LIST // 2
    return list(names) if len(names) <= _LONGEST_LIST else [*names[:half], "...", *names[-half:]]
