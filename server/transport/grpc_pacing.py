"""Having a stream's caller wait, rather than refusing its requests or their answers."""

import threading
from collections.abc import Iterator

from graphferry.server.transport.grpc_calls import PAUSE_S, WINDOW_BYTES, Call, Calls

_RECHECK_S = 0.1  # for room that other calls have made


class Paced(Iterator[bytes]):
    """A stream's messages. While room is short, the next is not read until earlier answers have left.

    gRPC's flow control then stops the caller.
    """

    def __init__(self, messages: Iterator[bytes], call: Call, calls: Calls) -> None:
        self._messages = messages
        self._call = call
        self._calls = calls
        self._answer_bytes = 0  # of the last one, as a guess at those to come
        self._is_waiting = False
        self._has_room = threading.Event()

    def __next__(self) -> bytes:
        while self._must_wait():
            self._is_waiting = True
            self._has_room.wait(_RECHECK_S)
            self._has_room.clear()
        self._is_waiting = False
        return next(self._messages)

    def answered(self, size: int) -> None:
        """An answer has left."""
        self._answer_bytes = size
        if self._is_waiting:
            self._has_room.set()

    def _must_wait(self) -> bool:
        call, traffic = self._call, self._calls.traffic
        expected = len(call.parts) * self._answer_bytes
        if traffic.held + expected <= min(traffic.limit // 2, traffic.memory.limit // 4):
            return False
        if call not in call.connection.calls:  # it has ended
            return False
        if (since := call.sending_since) and self._calls.now - since > PAUSE_S:
            return False  # This caller may read nothing until it has sent everything.
        return max(expected, sum(part.memory for part in list(call.parts))) > WINDOW_BYTES
