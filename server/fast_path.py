"""One unary method of a `grpc.Server` on a completion queue of its own.

That costs a fraction of the CPU of an ordinary handler, and no thread waits for an answer. It takes
grpcio's private binding, which no other module touches and `rehearse` tries before we rely on it.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any

import grpc

from graphferry.server.service import Cancel, Reply
from graphferry.server.status import Refusal, as_refusal, invalid

log = logging.getLogger(__name__)

_OPEN_ACCEPTS = 64
_NO_FLAGS = 0
_REHEARSAL_TIMEOUT_S = 5


class FastPath:
    """Each operation's tag is the function that takes its completion event, or None."""

    def __init__(self, server: grpc.Server, method: str, handle: Callable[[bytes, Reply], Cancel]) -> None:
        """Claim `method`. The server must not have started."""
        self._core: Any = import_module("grpc._cython.cygrpc")
        self._server = server._state.server  # type: ignore[attr-defined]
        self._method = method
        self._handle = handle
        self._events = self._core.CompletionQueue()
        self._server.register_completion_queue(self._events)
        self._server.register_method(method)
        # gRPC aborts the process if an operation is posted to a server or a queue that has shut down.
        self._posting = threading.Lock()
        self._accepting = self._open = True
        self._thread = threading.Thread(target=self._poll, name="grpc fast path", daemon=True)

    def start(self) -> None:
        """Take calls. The server must have started."""
        for _ in range(_OPEN_ACCEPTS):
            self._accept()
        self._thread.start()

    def stop_accepting(self) -> None:
        """Call this before stopping the server."""
        with self._posting:
            self._accepting = False

    def close(self) -> None:
        """End the thread. The server must have stopped, and so must every thread that sends replies."""
        with self._posting:
            self._open = False
            self._events.shutdown()
        self._thread.join()

    def _poll(self) -> None:
        shut_down = self._core.CompletionType.queue_shutdown
        while (event := self._events.poll()).completion_type != shut_down:
            try:
                with self._posting:
                    if event.tag is not None and self._open:
                        event.tag(event)
            except Exception:  # every model's calls depend on this thread
                log.exception("a call was dropped")
            del event  # or an idle server would keep the last call and its message

    def _accept(self) -> None:
        if self._accepting:
            self._server.request_registered_call(self._events, self._events, self._method, self._on_call)

    def _on_call(self, event: Any) -> None:
        if event.success:
            self._accept()
            receive = self._core.ReceiveMessageOperation(_NO_FLAGS)
            event.call.start_server_batch((receive,), partial(self._on_message, event.call))

    def _on_message(self, call: Any, event: Any) -> None:
        on_close = None
        try:
            if (payload := event.batch_operations[0].message()) is None:
                raise invalid("the call has no request message")
            on_close = partial(_on_close, self._handle(payload, partial(self._send, call)))
        except Exception as error:
            self._send(call, as_refusal(error))
        call.start_server_batch((self._core.ReceiveCloseOnServerOperation(_NO_FLAGS),), on_close)

    def _send(self, call: Any, answer: bytes | Refusal) -> None:
        core = self._core
        operations = [core.SendInitialMetadataOperation(None, _NO_FLAGS)]
        if isinstance(answer, Refusal):
            code, details = answer.code.value[0], str(answer).encode()
        else:
            code, details = core.StatusCode.ok, b""
            operations.append(core.SendMessageOperation(answer, _NO_FLAGS))
        operations.append(core.SendStatusFromServerOperation(None, code, details, _NO_FLAGS))
        call.start_server_batch(operations, None)


def _on_close(cancel: Cancel, event: Any) -> None:
    if event.batch_operations[0].cancelled():  # by the caller, its deadline or a lost connection
        cancel()


def rehearse() -> None:
    """Echo one call through a throwaway server on loopback. Raises if this grpcio has no fast path."""

    def echo(payload: bytes, reply: Reply) -> Cancel:
        reply(payload)
        return lambda: None

    method, message = "/graphferry.Rehearsal/Echo", b"echo"
    server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)])
    fast_path = FastPath(server, method, echo)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        fast_path.start()
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method)
            answer = call(message, timeout=_REHEARSAL_TIMEOUT_S)
    finally:
        fast_path.stop_accepting()
        stopped = server.stop(0).wait(_REHEARSAL_TIMEOUT_S)
    if answer != message or not stopped:
        raise RuntimeError("a trial call went wrong")
    fast_path.close()
