"""Checking a prediction's names and types, in the words that TensorFlow Serving's clients look for."""

from collections.abc import Iterable, Sequence

from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import invalid, listing
from graphferry.server.protocols.tf_serving.dtypes import BY_DATATYPE, dtype_name


def plan_for(signature: Signature, inputs: Sequence[GivenInput], output_filter: Sequence[str] = ()) -> Plan:
    """An input of a type that no model can take has TensorFlow's name for it as its `datatype`."""
    _check_input_names(signature, {given.name for given in inputs})
    _check_output_filter(signature, output_filter)
    for position, (name, datatype, _) in enumerate(inputs):
        expected = signature.input(name).datatype.name
        if datatype != expected:
            types = f"{_in_tensorflow(expected)} but {_in_tensorflow(datatype)}"
            raise invalid(f"Expects arg[{position}] to be {types} is provided, as input {name!r}")
    return Plan(signature, inputs, output_filter)


def _check_input_names(signature: Signature, given: set[str]) -> None:
    required = {name for name, spec in signature.inputs.items() if not spec.optional}
    extra = given - signature.inputs.keys() - signature.defaults.keys()
    missing = required - given
    if not extra and not missing:
        return
    differences = f"Sent extra: {_braced(extra)}. Missing but required: {_braced(missing)}."
    if missing and len(given) == len(signature.inputs):
        raise invalid(f"Signature input alias: {min(missing)} not found in request. {differences}")
    raise invalid(
        f"input size does not match signature: {len(given)}!={len(signature.inputs)}. {differences}"
    )


def _check_output_filter(signature: Signature, output_filter: Sequence[str]) -> None:
    seen = set()
    for name in output_filter:
        if name not in signature.outputs:
            known = listing(signature.outputs)
            raise invalid(f"output tensor alias not found in signature: {name[:200]}; expected {known}")
        if name in seen:
            raise invalid(f"duplicate output tensor alias: {name}")
        seen.add(name)


def _braced(names: Iterable[str]) -> str:
    """Cut short enough for two to fit in a status."""
    return "{" + ",".join(sorted(names))[:800] + "}"


def _in_tensorflow(datatype: str) -> str:
    return dtype_name(BY_DATATYPE[BY_NAME[datatype]].number) if datatype in BY_NAME else datatype
