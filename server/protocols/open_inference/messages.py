"""ModelInfer over gRPC: from a serialized request to a job, and from its outputs to a serialized response."""

from collections.abc import Sequence
from functools import lru_cache, partial

from google.protobuf.message import DecodeError

from graphferry.protos.inference import ModelInferRequest, ModelInferResponse
from graphferry.protos.wire import Damaged
from graphferry.server.core.aside import Pause
from graphferry.server.core.contents import BadContents, Raw, Tensor, to_raw
from graphferry.server.core.job import Job, Reply, Step
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.status import invalid, listing
from graphferry.server.core.traffic import Hold, no_room
from graphferry.server.protocols.open_inference import bulk, parameters, wire
from graphferry.server.protocols.open_inference.classification import Classifier
from graphferry.server.protocols.open_inference.routing import scheduler_for
from graphferry.server.protocols.open_inference.typed_contents import from_typed
from graphferry.server.protocols.response_size import raw_outputs
from graphferry.server.repository.repository import Repository

_NOT_A_REQUEST = "the message is not a ModelInferRequest"
_MAX_CACHED_HEADER_BYTES = 4096  # larger ones hold typed contents, and do not come again


class GrpcRequest:
    """A `dispatch.Request` from a serialized ModelInferRequest."""

    def __init__(self, parts: wire.Parts | None, payload: bytes) -> None:
        try:
            header, self._id, self._raw = parts or wire.split_request(payload)
            is_small = len(header) <= _MAX_CACHED_HEADER_BYTES
            self._header = _cached_header(header) if is_small else _Header(header)
        except DecodeError:
            raise invalid(_NOT_A_REQUEST) from None
        self._size = len(payload)

    def route(self, repository: Repository) -> Scheduler:
        header = self._header
        return scheduler_for(repository, header.model_name, header.model_version, header.signature_name)

    def make_job(self, scheduler: Scheduler, reply: Reply[bytes]) -> Job[bytes]:
        writer = self._header.check(scheduler)
        contents = self._header.contents(writer.plan, self._raw)
        size = self._size
        if not self._raw:  # typed contents can be much larger once they are unpacked
            size += sum(map(len, contents))
        return Job(writer.plan, contents, size, partial(writer.write, self._id), reply, writer.step)


class BulkRequest:
    """The same for a large request that `wire` cannot split quickly.

    `hold` keeps it in transit until it is queued, and counts what its typed contents unpack to.
    """

    def __init__(self, hold: Hold, pause: Pause, payload: bytes) -> None:
        try:
            header, self._raw, self._typed = bulk.split(payload, pause)
            self._header = _Header(header)
        except (Damaged, DecodeError):
            raise invalid(_NOT_A_REQUEST) from None
        self._payload = payload
        self._hold = hold
        self._pause = pause

    def route(self, repository: Repository) -> Scheduler:
        header = self._header
        return scheduler_for(repository, header.model_name, header.model_version, header.signature_name)

    def make_job(self, scheduler: Scheduler, reply: Reply[bytes]) -> Job[bytes]:
        writer = self._header.check(scheduler)
        plan = writer.plan
        size = len(self._payload)
        if self._raw:
            typed = [spec.name for (spec, _), spans in zip(plan.inputs, self._typed, strict=True) if spans]
            contents = _checked_raw(plan, self._raw, typed)
        else:
            contents = self._unpack(plan, scheduler.policy.max_bytes)
            size += sum(map(len, contents))
        self._hold.count(0, self._hold.memory)
        return Job(plan, contents, size, partial(writer.write, self._header.id), reply, writer.step)

    def _unpack(self, plan: Plan, max_bytes: int) -> list[Raw]:
        inputs = list(zip(plan.inputs, self._typed, strict=True))
        size = sum(bulk.most_unpacked_bytes(spans, spec.datatype, shape) for (spec, shape), spans in inputs)
        in_all = len(self._payload) + size
        if in_all > max_bytes or not self._hold.reserve(in_all, size):
            raise no_room("request")
        contents = []
        for (spec, shape), spans in inputs:
            try:
                contents.append(bulk.unpack(self._payload, spans, spec.datatype, shape, self._pause))
            except BadContents as problem:
                raise invalid(f"input {spec.name!r} {problem}") from None
            except (Damaged, DecodeError):
                raise invalid(_NOT_A_REQUEST) from None
        return contents


class _ResponseWriter:
    """Serializes the responses to calls that share a plan. Their shapes seldom change."""

    def __init__(
        self, name: str, version: str, plan: Plan, step: Step | None, classifier: Classifier | None
    ) -> None:
        self.plan = plan
        self.step = step
        self._classifier = classifier
        self._specs = classifier.specs if classifier else plan.outputs
        self._name = name
        self._version = version
        # The last response's shapes and header. They are one value, since threads share it.
        self._last: tuple[list[tuple[int, ...]] | None, bytes] = (None, b"")

    def write(self, request_id: str, outputs: Sequence[Tensor]) -> bytes:
        """The contents are raw: tritonclient reads nothing else."""
        if self._classifier:
            outputs = self._classifier.classified(outputs)
        shapes = [output.shape for output in outputs]
        last_shapes, header = self._last
        if shapes != last_shapes:
            response = ModelInferResponse(model_name=self._name, model_version=self._version)
            for spec, shape in zip(self._specs, shapes, strict=True):
                response.outputs.add(name=spec.name, datatype=spec.datatype.name, shape=shape)
            header = response.SerializeToString()
            self._last = (shapes, header)
        return wire.join_response(header, request_id, raw_outputs(outputs))


class _Header:
    """A request without its id and raw contents. Callers repeat these, so each is checked only once."""

    def __init__(self, serialized: bytes) -> None:
        self._message = ModelInferRequest.FromString(serialized)
        self._typed_inputs = [tensor.name for tensor in self._message.inputs if tensor.contents.ListFields()]
        self._writer: _ResponseWriter | None = None
        self.id = self._message.id  # unless it was cut out
        self.model_name = self._message.model_name
        self.model_version = self._message.model_version
        self._parameters = parameters.values(self._message.parameters)
        self.signature_name = parameters.signature_name(self._parameters)

    def check(self, scheduler: Scheduler) -> _ResponseWriter:
        """Return the responses' writer, which holds the plan. Both last until the version changes."""
        writer = self._writer
        if writer is None or writer.plan.signature is not scheduler.signature:
            writer = self._writer = self._new_writer(scheduler)
        return writer

    def contents(self, plan: Plan, raw: list[Raw]) -> list[Raw]:
        """Return the raw contents of each input, once they are known to fit it."""
        return _checked_raw(plan, raw, self._typed_inputs) if raw else self._unpack_typed_contents(plan)

    def _new_writer(self, scheduler: Scheduler) -> _ResponseWriter:
        message = self._message
        step = parameters.step_for(scheduler, self._parameters)
        inputs = [GivenInput(tensor.name, tensor.datatype, tensor.shape) for tensor in message.inputs]
        plan = Plan(scheduler.signature, inputs, [tensor.name for tensor in message.outputs])
        parameters.check_tensors("input", [(x.name, parameters.values(x.parameters)) for x in message.inputs])
        outputs = [(x.name, parameters.values(x.parameters)) for x in message.outputs]
        parameters.check_tensors("output", outputs)
        counts = parameters.class_counts(outputs)
        classifier = Classifier(plan, counts) if counts else None
        return _ResponseWriter(self.model_name, scheduler.version, plan, step, classifier)

    def _unpack_typed_contents(self, plan: Plan) -> list[Raw]:
        contents: list[Raw] = []
        for (spec, shape), tensor in zip(plan.inputs, self._message.inputs, strict=True):
            try:
                array = from_typed(tensor.contents, spec.datatype, shape)
            except BadContents as problem:
                raise invalid(f"input {spec.name!r} {problem}") from None
            contents.append(to_raw(array, spec.datatype))
        return contents


_cached_header = lru_cache(maxsize=1024)(_Header)


def _checked_raw(plan: Plan, raw: list[Raw], typed_inputs: list[str]) -> list[Raw]:
    if len(raw) != len(plan.inputs):
        names = listing(spec.name for spec, _ in plan.inputs)
        raise invalid(f"there are {len(raw)} raw_input_contents; expected one for each of {names}")
    if typed_inputs:
        problem = "has typed contents in a request with raw contents; expected one kind"
        raise invalid(f"input {typed_inputs[0]!r} {problem}")
    plan.check_contents(raw)
    return raw
