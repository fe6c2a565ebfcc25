"""Reduce a program to what inference needs."""

from __future__ import annotations

import functools
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.operator import Role
from graphferry.ir.passes.demand import idle_writes
from graphferry.ir.passes.extract import extract
from graphferry.ir.passes.likely_outputs import ask_for_outputs
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.passes.supply import Asked, refuse_unsupplied
from graphferry.ir.program import Output, Program, own_name
from graphferry.ir.report import PruneReport
from graphferry.ir.types import Array, Kind, Type, as_array
from graphferry.ir.variable import Variable


def prune(
    program: Program,
    outputs: Sequence[str] | None,
    inputs: Sequence[str] | None,
    bind: Mapping[str, Any],
    *,
    keep_marked: bool = False,
) -> Program:
    """Return a finalized program that computes `outputs` in inference mode, and nothing else.

    An operator that its reader has marked with a refusal is an error, unless `keep_marked` is set.
    With the outputs ["y"]:

        h = Dropout(x)                        h = copy(x)
        y = MatMul(h, w)                 ->   y = MatMul(h, w)
        loss = Sub(y, label)
        w = Sub(w, step)    # optimize
    """
    # The names that the caller gave, and the variables that they stand for.
    signature_outputs = [output.name for output in program.outputs]
    output_names = signature_outputs if outputs is None else as_dense(program, outputs)
    if not output_names:
        raise GraphferryError(ask_for_outputs(program))
    input_names = as_dense(program, inputs or ())
    fed = [own_name(program, name) for name in input_names]
    bound = bound_values(program, bind)
    fetched = [output_variable(program, name) for name in output_names]

    # From here on, each value is written once.
    form = inference_form(program, fetched, fed, bound)
    wanted = [
        Output(name, _output_value(form, name, variable))
        for name, variable in zip(output_names, fetched, strict=True)
    ]
    given = input_values(program, form, fed, bound)
    spellings = dict(zip(given, input_names, strict=True))
    live = Liveness(form.block, [output.variable for output in wanted], set(given))
    if inputs is None:
        given = _default_inputs(program, live, bound, keep_signature=output_names == signature_outputs)
    else:
        optional = [v.name for v in program.variables() if v.is_data and "default" in v.meta]
        given += [name for name in optional if name in live and name not in (*given, *bound)]
    spelt = {value: spellings.get(value, value) for value in given}
    keeps_state_with = functools.partial(_keeps_state, program, fetched, fed, bound)
    refuse_unsupplied(
        program, form, live, Asked(spelt, inputs is not None, output_names, fetched, bound, keeps_state_with)
    )

    result = extract(form, live, given, wanted, into=program.blank_copy("prune"), spellings=spellings)
    if not keep_marked:
        _refuse_marked_operators(result)
    unread = [form.variable_of[value].name for value in given if value not in live]
    result.report = _report(program, form, result, unread)
    return result.finalize()


def inference_form(
    program: Program, fetched: Sequence[str], fed: Sequence[str], bound: Mapping[str, Array]
) -> SingleAssignment:
    idle = idle_writes(program, fetched, given={*fed, *bound})
    return SingleAssignment(program, inference=True, bound=bound, fed=fed, idle=idle)


def _keeps_state(
    program: Program,
    fetched: Sequence[str],
    fed: Sequence[str],
    bound: Mapping[str, Array],
    more: Mapping[str, Any],
) -> bool:
    """Whether a weight would still be read and then changed, with `more` variables bound."""
    fed = [name for name in fed if name not in more]
    bound = {**bound, **bound_values(program, more)}
    form = inference_form(program, fetched, fed, bound)
    given = input_values(program, form, fed, bound)
    live = Liveness(form.block, map(form.resolve, fetched), set(given))
    return any(name in live for name in form.changed_weights.difference(given, bound))


def as_dense(program: Program, names: Sequence[str]) -> list[str]:
    """Put the components of each sparse or ragged variable in its place."""
    dense: list[str] = []
    for name in names:
        if name in program and "components" in program[name].meta:
            dense += program[name].meta["components"]
        else:
            dense.append(name)
    return dense


def bound_values(program: Program, bind: Mapping[str, Any]) -> dict[str, Array]:
    bound = {}
    for spelling, value in bind.items():
        name = own_name(program, spelling)
        bound[name] = bound_value(program[name], value)
    return bound


def bound_value(variable: Variable, value: Any) -> Array:
    """Convert a user's value to the variable's dtype, and check its shape."""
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
    """Return the variable behind a name, which is an output of the signature or any variable's."""
    signature = dict(program.outputs)
    variable = signature.get(name) or program.canonical_name(name)
    if variable not in program:
        raise GraphferryError(f"the program has no variable {name!r}.{suggest(name, [*signature, *program])}")
    return variable


def _output_value(form: SingleAssignment, name: str, variable: str) -> str:
    if variable in form.writer_of and form.writer_of[variable].role is Role.OPTIMIZE:
        raise GraphferryError(f"{name!r} is the result of an optimizer step, which inference does not take")
    return form.resolve(variable)


def input_values(
    program: Program, form: SingleAssignment, inputs: Sequence[str], bound: Mapping[str, Array]
) -> list[str]:
    """An input or a weight is fed before anything writes it. Any other variable is cut at its usual write."""
    for name, count in Counter(inputs).items():
        if count > 1:
            raise GraphferryError(f"the input {name!r} is named twice")
        if name in bound:
            raise GraphferryError(f"the input {name!r} is also bound: leave it out of the inputs")
    values = []
    for name in inputs:
        variable = program[name]
        has_first_value = variable.is_data or variable.persistable
        values.append(name if has_first_value else form.resolve(name))
    return values


def _default_inputs(
    program: Program, live: Liveness, bound: Collection[str], *, keep_signature: bool
) -> list[str]:
    """Return the inputs that are read. Callers of a signature send all of its inputs, so those stay too."""
    promised = program.inputs if keep_signature else ()
    declared = [variable.name for variable in program.variables() if variable.is_data]
    in_order = dict.fromkeys([*program.inputs, *declared])
    return [name for name in in_order if name not in bound and (name in live or name in promised)]


def _refuse_marked_operators(pruned: Program) -> None:
    for operator in pruned.operators():
        if refusal := operator.meta.get("refusal"):
            raise GraphferryError(
                f"{operator.full_type} ({operator.label}) cannot run in inference: {refusal}"
            )


def _report(source: Program, form: SingleAssignment, result: Program, unread: Sequence[str]) -> PruneReport:
    """Copies come and go with inlining, so none counts as removed."""
    kept = result.operators()
    kept_positions = {operator.meta.get("source") for operator in kept if not operator.is_core("copy")}
    removed = Counter(
        operator.role
        for operator, position in form.position.items()
        if position not in kept_positions and not operator.is_core("copy")
    )
    variables = source.variables()
    inputs = [variable.name for variable in variables if variable.is_data]
    weights = [variable.name for variable in variables if _is_weight(variable)]
    notes = [f"nothing reads the input {name!r}" for name in unread]
    notes += dict.fromkeys(_notes(result))
    return PruneReport(
        kept=len(kept),
        removed=dict(removed),
        removed_inputs=tuple(name for name in inputs if result.canonical_name(name) not in result.inputs),
        removed_weights=tuple(name for name in weights if name not in result),
        notes=tuple(notes),
    )


def _is_weight(variable: Variable) -> bool:
    return variable.persistable and variable.kind is not Kind.OPAQUE  # as Paddle's `feed` and `fetch` are


def _notes(program: Program) -> Iterator[str]:
    for operator in program.operators():
        if note := operator.meta.get("note"):
            yield f"{operator.full_type} ({operator.label}) {note}"
        if operator.is_core("if") and program[operator.inputs[0]].is_data:
            condition = shlex.quote(operator.inputs[0])
            yield f"a branch depends on an input; to fix it, use --bind {condition}=VALUE"
