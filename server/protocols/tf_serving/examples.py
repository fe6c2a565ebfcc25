"""Classify and Regress, which run a signature on a vector of serialized tf.Examples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

from graphferry.protos.tensorflow import SignatureDef
from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.calls import Value
from graphferry.server.core.contents import Tensor
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.job import Answer, Job, Reply
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import invalid, listing
from graphferry.server.protocols.tf_serving.example_results import (
    CLASSES,
    OUTPUTS,
    SCORES,
    Classified,
    Regressed,
)
from graphferry.server.protocols.tf_serving.routing import find_servable, scheduler_for
from graphferry.server.repository.repository import Repository

INPUTS = "inputs"

Result = TypeVar("Result", Classified, Regressed)


class ExampleCall(ABC, Generic[Result, Answer]):
    """A `dispatch.Request`. Its messages begin as TensorFlow Serving's do, since clients match on them."""

    method_name: ClassVar[str]
    kind: ClassVar[str]

    def __init__(self, spec: ModelSpec, examples: Value, encode: Callable[[Result], Answer]) -> None:
        """`examples` is from `example_tensor`. `encode` runs on the model's thread, as `Job.encode` does."""
        self._spec = spec
        self._examples = examples
        self._encode: Callable[[Result], Answer] = encode
        self._given = [GivenInput(INPUTS, BYTES.name, examples.shape)]
        self._signature_name = spec.signature_name

    def route(self, repository: Repository) -> Scheduler:
        return self.route_in(find_servable(repository, self._spec))

    def route_in(self, servable: Servable) -> Scheduler:
        name = self._signature_name = self._spec.signature_name or servable.default_signature
        if name not in servable.schedulers and name not in servable.problems:
            known = listing(servable.schedulers)
            raise invalid(f"No signature was found with the name: {name[:200]}; expected {known}")
        if servable.checks_method_names and name in servable.definitions:
            found = SignatureDef.FromString(servable.definitions[name]).method_name
            if found != self.method_name:
                raise invalid(
                    f"Expected {self.kind} signature method_name to be {self.method_name}. Was: {found}"
                )
        return scheduler_for(servable, name, self._given)

    def make_job(self, scheduler: Scheduler, reply: Reply[Answer]) -> Job[Answer]:
        signature = scheduler.signature
        if len(signature.inputs) != 1:
            raise invalid(f"Expected one input Tensor. The signature has {listing(signature.inputs)}")
        if INPUTS not in signature.inputs:
            raise self._lacks(INPUTS, signature.inputs)
        output_names = self._output_names(signature)
        [count] = self._examples.shape
        if not count:
            raise invalid("Input is empty.")
        plan = Plan(signature, self._given, output_names)
        spec = ModelSpec(name=scheduler.name, signature_name=self._signature_name)
        spec.version.value = int(scheduler.version)

        def encode(tensors: list[Tensor]) -> Answer:
            pairs = zip(plan.outputs, tensors, strict=True)
            outputs = {output.name: Value(output.datatype, *tensor) for output, tensor in pairs}
            return self._encode(self._result(spec, count, outputs))

        return Job(plan, [self._examples.raw], len(self._examples.raw), encode, reply)

    def _lacks(self, name: str, present: Mapping[str, object]) -> Exception:
        return invalid(f"No {self.kind} {name} found in SignatureDef: {listing(present)} should be {name!r}")

    @abstractmethod
    def _output_names(self, signature: Signature) -> list[str]: ...

    @abstractmethod
    def _result(self, spec: ModelSpec, count: int, outputs: Mapping[str, Value]) -> Result: ...


class ClassifyCall(ExampleCall[Classified, Answer]):
    method_name = "tensorflow/serving/classify"
    kind = "classification"

    def _output_names(self, signature: Signature) -> list[str]:
        if len(signature.outputs) > 2:
            raise invalid(f"Expected one or two output Tensors, found {len(signature.outputs)}")
        if names := [name for name in (CLASSES, SCORES) if name in signature.outputs]:
            return names
        expected = "Expected classification signature outputs to contain at least one of"
        raise invalid(f'{expected} "{CLASSES}" or "{SCORES}". It has {listing(signature.outputs)}')

    def _result(self, spec: ModelSpec, count: int, outputs: Mapping[str, Value]) -> Classified:
        return Classified.checked(spec, count, outputs)


class RegressCall(ExampleCall[Regressed, Answer]):
    method_name = "tensorflow/serving/regress"
    kind = "regression"

    def _output_names(self, signature: Signature) -> list[str]:
        if len(signature.outputs) != 1:
            raise invalid(f"Expected one output Tensor. The signature has {listing(signature.outputs)}")
        if OUTPUTS not in signature.outputs:
            raise self._lacks(OUTPUTS, signature.outputs)
        return [OUTPUTS]

    def _result(self, spec: ModelSpec, count: int, outputs: Mapping[str, Value]) -> Regressed:
        return Regressed.checked(spec, count, outputs)
