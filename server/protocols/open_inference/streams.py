"""ModelStreamInfer: many requests on one call, run together and answered in order."""

import contextlib
import threading
import time
from collections.abc import Iterator
from queue import SimpleQueue

import grpc
from google.protobuf.message import DecodeError

from graphferry.protos import inference as pb
from graphferry.protos.wire import Damaged
from graphferry.server.core.job import Cancel, Metadata
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference import bulk
from graphferry.server.protocols.open_inference.wire import (
    QUICK_BYTES,
    split_quickly,
    split_request,
    stream_response,
)
from graphferry.server.transport.grpc_methods import StartCall

WINDOW = 64  # requests whose answers the caller has yet to take; it waits to send more

_IS_FINAL = pb.ModelInferResponse(parameters={"triton_final_response": pb.InferParameter(bool_param=True)})
_FINAL_MARK = _IS_FINAL.SerializeToString()

Slot = SimpleQueue[bytes | StatusError]  # where one request's answer will arrive


class InferStream:
    """One thread reads requests and queues them, while the call's own thread iterates over the answers."""

    def __init__(self, start: StartCall, requests: Iterator[bytes], metadata: Metadata) -> None:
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
                request_id = _request_id(payload)
                with self._lock:
                    if self._has_ended:
                        return
                    slot: Slot = SimpleQueue()
                    self._ids[slot] = request_id
                    self._cancels[slot] = self._start(payload, slot.put, self._metadata)
                    self._turns.put(slot)
                del payload  # or an idle stream would keep it
        self.end(early=False)


def _request_id(payload: bytes) -> str:
    try:
        if len(payload) <= QUICK_BYTES or split_quickly(payload):
            return split_request(payload)[1]
        return pb.ModelInferRequest.FromString(bulk.split(payload, lambda: time.sleep(0)).header).id
    except (Damaged, DecodeError, StatusError):
        return ""
