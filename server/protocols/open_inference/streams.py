"""ModelStreamInfer: many requests on one call, run together and answered in order."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue

import grpc
from google.protobuf.message import DecodeError

from graphferry.protos import inference as pb
from graphferry.protos.wire import Damaged
from graphferry.server.core.aside import Aside, Pause
from graphferry.server.core.job import Cancel, Metadata
from graphferry.server.core.scheduler import KeepsState
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference import bulk, parameters
from graphferry.server.protocols.open_inference.routing import scheduler_for
from graphferry.server.protocols.open_inference.wire import (
    QUICK_BYTES,
    split_quickly,
    split_request,
    stream_response,
)
from graphferry.server.repository.repository import Repository
from graphferry.server.transport.grpc_methods import StartCall

WINDOW = 64  # requests whose answers the caller has yet to take; it waits to send more

_IS_FINAL = pb.ModelInferResponse(parameters={"triton_final_response": pb.InferParameter(bool_param=True)})
_FINAL_MARK = _IS_FINAL.SerializeToString()

Slot = SimpleQueue[bytes | StatusError]  # where one request's answer will arrive


@dataclass(frozen=True)
class Preparing:
    """The `Cancel` of a request that another thread has yet to queue or refuse."""

    cancel: Cancel
    has_finished: threading.Event

    def __call__(self) -> None:
        self.cancel()


class WatchedAside(Aside):
    """Lets a stream wait until a large request has its place in the queue."""

    def start(self, start: Callable[[Pause], Cancel]) -> Preparing:
        has_finished = threading.Event()

        def start_and_tell(pause: Pause) -> Cancel:
            try:
                return start(pause)
            finally:
                has_finished.set()

        return Preparing(super().start(start_and_tell), has_finished)


class InferStream:
    """One thread reads requests and queues them, while the call's own thread iterates over the answers."""

    def __init__(
        self, repository: Repository, start: StartCall, requests: Iterator[bytes], metadata: Metadata
    ) -> None:
        self._repository = repository
        self._start = start
        self._metadata = metadata
        self._turns: SimpleQueue[Slot | None] = SimpleQueue()  # in the requests' order; None is the end
        self._room = threading.Semaphore(WINDOW)
        self._lock = threading.Lock()
        self._cancels: dict[Slot, Cancel] = {}
        self._ids: dict[Slot, str] = {}
        self._has_ended = False
        self.was_cut_short = False
        threading.Thread(target=self._read, args=[requests], name="grpc stream", daemon=True).start()

    def __iter__(self) -> Iterator[bytes]:
        while slot := self._turns.get():
            answer = slot.get()
            with self._lock:
                del self._cancels[slot]
                request_id = self._ids.pop(slot)
            if isinstance(answer, StatusError):
                failure = pb.ModelStreamInferResponse(
                    error_message=f"{answer.code.name}: {answer}", infer_response=_IS_FINAL
                )
                failure.infer_response.id = request_id
                yield failure.SerializeToString()
            else:
                answer = stream_response(answer, _FINAL_MARK)  # in its place, so that there is one copy
                yield answer
            del answer  # or an idle stream would keep it
            self._room.release()

    def end(self, *, early: bool = True) -> None:
        """Take no more requests. Those already queued are still answered."""
        with self._lock:
            if not self._has_ended:
                self._has_ended = True
                self.was_cut_short = early
                self._turns.put(None)
        self._room.release()

    def cancel(self) -> None:
        self.end()
        with self._lock:
            cancels = list(self._cancels.values())
        for cancel in cancels:
            cancel()

    def _read(self, requests: Iterator[bytes]) -> None:
        with contextlib.suppress(grpc.RpcError):  # the call was cancelled
            while self._room.acquire() and (payload := next(requests, None)) is not None:
                header, request_id = _header_and_id(payload)
                if b"sequence_id" in header:
                    self._start_step(payload, request_id, header)
                else:
                    self._start_request(payload, request_id)
                del payload, header  # or an idle stream would keep them
                if self._has_ended:
                    return
        self.end(early=False)

    def _start_request(
        self, payload: bytes, request_id: str, on_failure: Callable[[StatusError], None] | None = None
    ) -> Cancel | None:
        slot: Slot = SimpleQueue()

        def reply(answer: bytes | StatusError) -> None:
            if on_failure and isinstance(answer, StatusError):
                on_failure(answer)
            slot.put(answer)

        with self._lock:
            if self._has_ended:
                return None
            self._ids[slot] = request_id
            cancel = self._cancels[slot] = self._start(payload, reply, self._metadata)
            self._turns.put(slot)
        return cancel

    def _start_step(self, payload: bytes, request_id: str, header: bytes) -> None:
        """The next step may have been sent already. It must neither overtake this one nor run without it."""
        is_queued = False

        def on_failure(status: StatusError) -> None:
            if not is_queued:  # from then on, its sequence knows of it
                _report_missed_step(self._repository, header, status)

        cancel = self._start_request(payload, request_id, on_failure)
        if isinstance(cancel, Preparing):
            cancel.has_finished.wait()
        is_queued = True


def _header_and_id(payload: bytes) -> tuple[bytes, str]:
    try:
        if len(payload) <= QUICK_BYTES or split_quickly(payload):
            return split_request(payload)[:2]
        header = bulk.split(payload, lambda: time.sleep(0)).header
        return header, pb.ModelInferRequest.FromString(header).id
    except (Damaged, DecodeError, StatusError):
        return b"", ""


def _report_missed_step(repository: Repository, header: bytes, status: StatusError) -> None:
    with contextlib.suppress(DecodeError, StatusError):  # it names no sequence that exists
        request = pb.ModelInferRequest.FromString(header)
        values = parameters.values(request.parameters)
        signature = parameters.signature_name(values)
        scheduler = scheduler_for(repository, request.model_name, request.model_version, signature)
        if (step := parameters.step_of(values)) and isinstance(scheduler, KeepsState):
            scheduler.miss(step, status)
