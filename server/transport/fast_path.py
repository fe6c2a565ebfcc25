"""Unary methods of a `grpc.Server` on a completion queue of their own.

That costs a fraction of the CPU of an ordinary handler, and no thread waits for an answer. It takes
grpcio's private binding, which no other module touches and `self_test` tries before we rely on it.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import grpc

from graphferry.server.core.aside import Aside, Pause
from graphferry.server.core.job import Cancel, Metadata, Reply
from graphferry.server.core.memory import Budget
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.core.traffic import Traffic
from graphferry.server.transport.compression import COMPRESSED_STARTS, expand
from graphferry.server.transport.grpc_calls import Call, Calls
from graphferry.server.transport.grpc_methods import StartCall

log = logging.getLogger(__name__)

_OPEN_ACCEPTS = 64
_NO_FLAGS = 0
_WATCH_INTERVAL_S = 0.005
_SELF_TEST_TIMEOUT_S = 30
_SELF_TEST_BYTES = 1 << 20


class FastPath:
    """Each operation's tag is the function that takes its completion event.

    Learning that a caller has gone takes an operation and an event of its own. Most calls are answered
    too soon for that to matter, so only those that are still open after `_WATCH_INTERVAL_S` are watched.
    """

    def __init__(
        self,
        server: grpc.Server,
        methods: Mapping[str, StartCall],
        admit: Callable[[Metadata], StatusError | None],
        calls: Calls,
    ) -> None:
        """Claim `methods`, by their full paths. The server must not have started."""
        self._core: Any = import_module("grpc._cython.cygrpc")
        self._server = server._state.server  # type: ignore[attr-defined]
        self._methods = methods
        self._admit = admit
        self._calls = calls
        self._aside = Aside()
        self._events = self._core.CompletionQueue()
        self._server.register_completion_queue(self._events)
        for method in methods:
            self._server.register_method(method)
        # Calls whose end has not been asked for yet. Whichever thread pops one asks.
        self._unwatched: dict[Call, list[Cancel]] = {}
        self._overdue: list[Call] = []
        # gRPC aborts the process if an operation is posted to a server or a queue that has shut down.
        self._posting = threading.Lock()
        self._accepting = True
        self._open = True
        self._thread = threading.Thread(target=self._poll, name="grpc fast path", daemon=True)

    def start(self) -> None:
        """Take calls. The server must have started."""
        for method in self._methods:
            for _ in range(_OPEN_ACCEPTS):
                self._accept(method)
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
        next_watch = 0.0
        while True:
            event = self._events.poll(next_watch if self._unwatched else None)
            if event.completion_type == shut_down:
                return
            try:
                with self._posting:
                    if event.tag is not None and self._open:
                        event.tag(event)
                    now = time.time()  # gRPC's deadlines are by this clock, which can be set back
                    is_too_soon = next_watch - _WATCH_INTERVAL_S <= now < next_watch
                    if self._open and not is_too_soon:
                        next_watch = now + _WATCH_INTERVAL_S
                        self._watch_overdue_calls()
            except Exception:  # every model's calls depend on this thread
                log.exception("a call was dropped")
            del event  # or an idle server would keep the last call and its message

    def _accept(self, method: str) -> None:
        if self._accepting:
            on_call = partial(self._on_call, method)
            self._server.request_registered_call(self._events, self._events, method, on_call)

    def _on_call(self, method: str, event: Any) -> None:
        if not event.success:
            return
        self._accept(method)
        metadata = event.invocation_metadata
        call = self._calls.open(event.call.peer(), event.call, metadata)
        refusal = self._admit(metadata)
        if refusal:
            self._unwatched[call] = []
            self._send(call, refusal)
        else:
            receive = self._core.ReceiveMessageOperation(_NO_FLAGS)
            event.call.start_server_batch((receive,), partial(self._on_message, method, call, metadata))

    def _on_message(self, method: str, call: Call, metadata: Metadata, event: Any) -> None:
        cancels: list[Cancel] = []  # filled afterwards, since the reply may come before `start` returns
        self._unwatched[call] = cancels
        payload = event.batch_operations[0].message()
        if payload is None or call.is_dropped:
            self._send(call, invalid("the call has no request message"))
            return
        self._calls.received(call, len(payload))
        start = self._methods[method]
        if refusal := self._calls.keep_request(call, len(payload)):
            self._send(call, refusal)
        elif payload.startswith(COMPRESSED_STARTS):
            call.count(len(payload), len(payload))  # it is in transit until it has been expanded
            cancels.append(self._aside.start(partial(self._start_compressed, start, call, payload, metadata)))
        else:
            cancels.append(start(payload, partial(self._send, call), metadata))

    def _start_compressed(
        self, start: StartCall, call: Call, payload: bytes, metadata: Metadata, pause: Pause
    ) -> Cancel:
        try:
            payload = expand(payload, self._calls.max_request_bytes, call, pause)
        except Exception as error:
            self._send(call, as_status(error))
            return lambda: None
        call.count(0, len(payload))
        return start(payload, partial(self._send, call), metadata)

    def _watch_overdue_calls(self) -> None:
        for call in self._overdue:
            cancels = self._unwatched.pop(call, None)
            if cancels is not None:
                close = self._core.ReceiveCloseOnServerOperation(_NO_FLAGS)
                call.handle.start_server_batch((close,), partial(_on_close, cancels))
        self._overdue = list(self._unwatched)

    def _send(self, call: Call, answer: bytes | StatusError) -> None:
        core = self._core
        answer = self._calls.keep_answer(call, answer)
        call.reading_since = 0
        call.sending_since = self._calls.now
        operations = [core.SendInitialMetadataOperation(None, _NO_FLAGS)]
        if isinstance(answer, StatusError):
            code = answer.code.value[0]
            details = str(answer).encode()
        else:
            code = 0
            details = b""
            operations.append(core.SendMessageOperation(answer, _NO_FLAGS))
        operations.append(core.SendStatusFromServerOperation(None, code, details, _NO_FLAGS))
        if self._unwatched.pop(call, None) is not None:
            operations.append(core.ReceiveCloseOnServerOperation(_NO_FLAGS))
        call.handle.start_server_batch(operations, call.close)


def handle_of(context: grpc.ServicerContext) -> Any:
    """Return a `Call.handle` for a call that is off the fast path."""
    try:
        return context._rpc_event.call  # type: ignore[attr-defined]
    except AttributeError:  # the public way, whose status is always CANCELLED
        return SimpleNamespace(cancel=lambda code, details: context.cancel())


def _on_close(cancels: list[Cancel], event: Any) -> None:
    if event.batch_operations[0].cancelled():  # by the caller, its deadline or a lost connection
        for cancel in cancels:
            cancel()


def self_test() -> None:
    """Echo one call through a throwaway server on loopback. Raises if this grpcio has no fast path."""

    method = "/graphferry.SelfTest/Echo"
    message = b"echo"
    header = ("self-test", "yes")

    def echo(payload: bytes, reply: Reply[bytes], metadata: Metadata) -> Cancel:
        reply(payload if header in list(metadata) else b"")
        return lambda: None

    server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)])
    calls = Calls(Traffic(Budget(_SELF_TEST_BYTES), _SELF_TEST_BYTES), Statistics(), _SELF_TEST_BYTES)
    fast_path = FastPath(server, {method: echo}, lambda metadata: None, calls)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        fast_path.start()
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method)
            answer = call(message, timeout=_SELF_TEST_TIMEOUT_S, metadata=(header,))
    finally:
        fast_path.stop_accepting()
        stopped = server.stop(0).wait(_SELF_TEST_TIMEOUT_S)
    if answer != message or not stopped:
        raise RuntimeError("the self-test's call went wrong")
    fast_path.close()
