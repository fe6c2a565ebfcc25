"""The parameters of a request and of its tensors, over gRPC and HTTP alike.

As in Triton, one that means nothing here is a hint or a label, and is passed over.
"""

from collections.abc import Iterable, Mapping

from google.protobuf.message import Message

from graphferry.server.core.job import Step
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.status import invalid, quote

Parameters = Mapping[str, object]
OfTensors = Iterable[tuple[str, Parameters]]  # each tensor's name and parameters

_OF_A_SEQUENCE = ("sequence_id", "sequence_start", "sequence_end")


def values(parameters: Mapping[str, Message]) -> dict[str, object]:
    """Return the one field of each that is set, or None."""
    return {
        name: next((value for _, value in parameter.ListFields()), None)
        for name, parameter in parameters.items()
    }


def signature_name(parameters: Parameters) -> str:
    name = parameters.get("signature_name", "")
    if not isinstance(name, str):
        raise invalid("the parameter 'signature_name' must be a string")
    return name


def step_for(scheduler: Scheduler, parameters: Parameters) -> Step | None:
    if scheduler.policy.keeps_state:
        return step_of(parameters)
    for name in _OF_A_SEQUENCE:
        if parameters.get(name):  # Clients send them with every call, as zero or false.
            reason = f"model {scheduler.name!r} keeps no state between calls"
            raise invalid(f"the parameter {name!r} is not supported: {reason}")
    return None


def step_of(parameters: Parameters) -> Step | None:
    """An id of zero, or an empty one, is no sequence's."""
    sequence_id = parameters.get("sequence_id", 0)
    if isinstance(sequence_id, bool) or not isinstance(sequence_id, int | str):
        raise invalid("the parameter 'sequence_id' must be a whole number or a string")
    if isinstance(sequence_id, int):
        sequence_id %= 2**64  # Ids have no sign, but gRPC's clients send them in a field that has one.
    is_start, is_end = flag(parameters, "sequence_start"), flag(parameters, "sequence_end")
    return Step(sequence_id, is_start, is_end) if sequence_id else None


def check_tensors(side: str, tensors: OfTensors) -> None:
    """Refuse those that say that the data is elsewhere, or is not what it seems."""
    for name, parameters in tensors:
        if elsewhere := [key for key in parameters if key.startswith("shared_memory")]:
            first = quote(min(elsewhere))
            raise invalid(f"{side} {name!r} has the parameter {first}, which is not supported")
        if parameters.get("content_type") == "base64":  # Where it can act, it has been taken out.
            raise invalid(
                f"{side} {name!r} has the parameter 'content_type', but only strings in JSON are base64"
            )


def class_counts(outputs: OfTensors) -> dict[str, int]:
    """Return how many classes are wanted in place of each output for which any are."""
    counts = {}
    for name, parameters in outputs:
        count = parameters.get("classification", 0)
        if isinstance(count, bool) or not isinstance(count, int) or count < 0:
            raise invalid(f"the parameter 'classification' of output {name!r} must be a number of classes")
        if count:
            counts[name] = count
    return counts


def flag(parameters: Parameters, name: str) -> bool:
    value = parameters.get(name, False)
    if not isinstance(value, bool):
        raise invalid(f"the parameter {name!r} must be true or false")
    return value
