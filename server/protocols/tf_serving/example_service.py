"""The gRPC methods that take tf.Examples: on which thread they are read, and the memory that they hold."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from graphferry.server.core.aside import Aside, Pause
from graphferry.server.core.job import Cancel, Metadata, Reply
from graphferry.server.core.status import StatusError, cancelled
from graphferry.server.core.traffic import SMALL_BYTES, Hold, Traffic, no_room
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving.example_messages import (
    Reserve,
    classify_call,
    multi_inference_call,
    regress_call,
)
from graphferry.server.transport.grpc_methods import Inference, Method

QUICK_BYTES = 2 << 10  # at worst a thousand examples, or a context that makes half a megabyte of them

_Call = TypeVar("_Call")


def methods(dispatcher: Dispatcher) -> dict[str, Method]:
    aside = Aside()

    def method(
        read: Callable[[Reserve, Pause, bytes], _Call],
        dispatch: Callable[[Callable[[bytes], _Call], bytes, Reply[bytes], Metadata], Cancel],
    ) -> Inference:
        def start(payload: bytes, reply: Reply[bytes], metadata: Metadata) -> Cancel:
            room = _Room(dispatcher.traffic)

            def release_and_reply(answer: bytes | StatusError) -> None:
                room.release()
                reply(answer)

            def queue(pause: Pause) -> Cancel:
                return dispatch(partial(read, room.reserve, pause), payload, release_and_reply, metadata)

            if len(payload) <= QUICK_BYTES:
                return queue(lambda: None)
            if not room.hold.reserve(len(payload), 0):  # the transport counts the payload's memory
                return dispatcher.refuse(no_room("request"), reply)
            return aside.start(queue)

        return Inference(start)

    return {
        "Classify": method(classify_call, dispatcher.start),
        "Regress": method(regress_call, dispatcher.start),
        "MultiInference": method(multi_inference_call, dispatcher.start_compound),
    }


class _Room:
    """What a call's examples and results take, until it is answered."""

    def __init__(self, traffic: Traffic) -> None:
        self.hold = Hold(traffic)
        self._most_request_bytes = traffic.limit  # no queue would take more
        self._lock = threading.Lock()  # the tasks of a MultiInference end on different threads
        self._is_released = False

    def release(self) -> None:
        with self._lock:
            self._is_released = True
        self.hold.release()

    def reserve(self, what: str, size: int) -> None:
        if what == "request" and size > self._most_request_bytes:
            raise no_room(f"examples, which come to {size} bytes,")
        if size > SMALL_BYTES or self.hold.in_transit:
            with self._lock:  # From here on, the call is no longer in transit.
                if self._is_released:  # A task may still run when the next one has found the queue full.
                    raise cancelled()
                if not self.hold.keep(size, self.hold.memory + size):
                    raise no_room(what)
