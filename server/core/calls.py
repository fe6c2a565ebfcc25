"""Calls that the server makes itself, on tensors that it already holds."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.datatypes import Datatype
from graphferry.server.core.job import Job, Reply
from graphferry.server.core.labelled import labels_of
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Labels, Signature


class Value(NamedTuple):
    datatype: Datatype
    shape: tuple[int, ...]
    raw: Raw
    labels: Labels | None = None


Values = dict[str, Value]


def job_on(
    signature: Signature, inputs: Mapping[str, Value], outputs: Iterable[str], reply: Reply[Values]
) -> Job[Values]:
    """Raises `StatusError` for what the signature does not allow. The contents must fit their shapes."""
    given = [GivenInput(name, value.datatype.name, value.shape) for name, value in inputs.items()]
    plan = Plan(signature, given, outputs)
    contents = [value.raw for value in inputs.values()]

    def keep(tensors: list[Tensor]) -> Values:
        pairs = zip(plan.outputs, tensors, strict=True)
        return {
            spec.name: Value(spec.datatype, tensor.shape, bytes(tensor.raw), labels_of(spec, tensor))
            for spec, tensor in pairs
        }

    return Job(plan, contents, sum(map(len, contents)), keep, reply)
