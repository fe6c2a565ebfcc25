"""Predict over gRPC: from a serialized request to a job."""

import sys
from functools import partial

from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.wire import Damaged
from graphferry.server.core.aside import Aside, Pause
from graphferry.server.core.contents import Raw
from graphferry.server.core.job import Cancel, Job, Metadata, Reply
from graphferry.server.core.memory import Budget
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid
from graphferry.server.core.traffic import Hold, Traffic, no_room
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.large_requests import start_aside
from graphferry.server.protocols.tf_serving import predict_bulk, predict_wire
from graphferry.server.protocols.tf_serving.predict_header import Header
from graphferry.server.protocols.tf_serving.predict_response import Answering
from graphferry.server.protocols.tf_serving.routing import find_servable, scheduler_for
from graphferry.server.protocols.tf_serving.tensor_values import Unpacking
from graphferry.server.repository.repository import Repository
from graphferry.server.transport.grpc_methods import Inference, Method


def methods(dispatcher: Dispatcher, in_tensor_content: bool = False) -> dict[str, Method]:
    answering = Answering(dispatcher.traffic, in_tensor_content)
    aside = Aside()

    def start(payload: bytes, reply: Reply[bytes], metadata: Metadata) -> Cancel:
        if parts := predict_wire.read_quickly(payload):
            return dispatcher.start(partial(_QuickCall, answering, *parts), payload, reply, metadata)
        return start_aside(aside, dispatcher, partial(PredictCall, answering), payload, reply, metadata)

    return {"Predict": Inference(start)}


def own_call(payload: bytes) -> "PredictCall":
    """Return a call that the server makes itself. Only its model's queue limits what it expands to."""
    unlimited = Traffic(Budget(sys.maxsize), sys.maxsize)
    return PredictCall(Answering(unlimited, in_tensor_content=True), Hold(unlimited), lambda: None, payload)


class _Call:
    """What the two kinds of `dispatch.Request` share."""

    _answering: Answering
    _header: Header
    _signature_name: str

    def route(self, repository: Repository) -> Scheduler:
        return self.route_in(find_servable(repository, self._header.model_spec))

    def route_in(self, servable: Servable) -> Scheduler:
        """Find the signature in this version, whichever the call names."""
        self._signature_name = self._header.signature_name or servable.default_signature
        return scheduler_for(servable, self._signature_name, self._header.inputs)


class _QuickCall(_Call):
    """A request that `predict_wire` has read."""

    def __init__(self, answering: Answering, header: Header, contents: list[Raw], payload: bytes) -> None:
        self._answering = answering
        self._header = header
        self._contents = contents
        self._size = max(len(payload), sum(map(len, contents)))

    def make_job(self, scheduler: Scheduler, reply: Reply[bytes]) -> Job[bytes]:
        writer = self._header.check(scheduler, self._signature_name)
        return Job(writer.plan, self._contents, self._size, partial(writer.write, self._answering), reply)


class PredictCall(_Call):
    """Any request. `hold` keeps it in transit until it is queued, and counts what its values expand to."""

    def __init__(self, answering: Answering, hold: Hold, pause: Pause, payload: bytes) -> None:
        try:
            self._header, self._tensors = predict_bulk.split(payload, pause)
        except (Damaged, DecodeError):
            raise invalid("the message is not a PredictRequest") from None
        self._answering = answering
        self._hold = hold
        self._pause = pause
        self._payload_bytes = len(payload)

    def make_job(self, scheduler: Scheduler, reply: Reply[bytes]) -> Job[bytes]:
        writer = self._header.check(scheduler, self._signature_name)
        size = self._payload_bytes

        def reserve(more: int) -> None:
            nonlocal size
            size += more
            if size > (limit := scheduler.policy.max_bytes):
                problem = f"the request and its unpacked values take {size} bytes; the queue holds {limit}"
                raise StatusError(StatusCode.RESOURCE_EXHAUSTED, f"{problem} (--max-queued-bytes)")
            if not self._hold.reserve(size, size - self._payload_bytes):
                raise no_room("request")

        contents = [tensor.unpack(Unpacking(self._pause, reserve)) for tensor in self._tensors]
        self._hold.count(0, self._hold.memory)
        return Job(writer.plan, contents, size, partial(writer.write, self._answering), reply)
