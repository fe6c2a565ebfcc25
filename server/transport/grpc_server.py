"""The gRPC port."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.server.core.job import Metadata
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.settings import Settings
from graphferry.server.transport import address, fast_path
from graphferry.server.transport.grpc_methods import (
    GrpcService,
    Inference,
    InferenceStream,
    Method,
    Stream,
    Unary,
)
from graphferry.server.transport.security import Security
from graphferry.server.transport.standard_services import HEALTH, Health, add_reflection

log = logging.getLogger(__name__)

MAX_HELD_THREADS = 1024  # by streams, loads and calls off the fast path

_HEALTH_CHECKS = (f"/{HEALTH}/Check", f"/{HEALTH}/Watch")
_SPARE_THREADS = 64  # so that health checks always find one
_LINGER_S = 1  # for connections with no call to say goodbye; a silent one would take 20 s
_CLOSE_TIMEOUT_S = 2


class GrpcServer:
    """Listens from the moment that it is made."""

    def __init__(
        self,
        services: Sequence[GrpcService],
        security: Security,
        unrouted: Statistics,
        settings: Settings,
        is_ready: Callable[[], bool],
    ) -> None:
        """`unrouted` counts the inference calls that are turned away here."""
        with address.listen(settings.host, settings.grpc_port, "gRPC") as probe:  # gRPC would not say why not
            host = probe.getsockname()[0]

        self._security = security
        self._unrouted = unrouted
        self._methods = {
            f"/{service.name}/{name}": method
            for service in services
            for name, method in service.methods.items()
        }
        self._open_calls: set[grpc.ServicerContext] = set()
        self._streams: set[Stream] = set()
        self._is_draining = False
        self._holdable = threading.Semaphore(MAX_HELD_THREADS)
        self._threads = ThreadPoolExecutor(MAX_HELD_THREADS + _SPARE_THREADS, "grpc")
        self._server = grpc.server(
            self._threads, interceptors=[_Gate(self._admit)], options=_options(settings)
        )
        for service in services:
            handlers = {name: self._handler(method) for name, method in service.methods.items()}
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service.name, handlers)]
            )
        add_reflection(self._server, services)
        port = self._bind(address.join(host, settings.grpc_port))
        self.address = address.join(host, port)
        self._health = Health(self._server, services, is_ready)

        self.is_fast = settings.fast_path and _has_fast_path()
        self._fast_path = None
        if self.is_fast:
            starts = {
                path: method.start for path, method in self._methods.items() if isinstance(method, Inference)
            }
            self._fast_path = fast_path.FastPath(self._server, starts, self._admit_inference)
        self._server.start()
        if self._fast_path:
            self._fast_path.start()

    def drain(self, deadline: float) -> None:
        """Take no more calls, and wait for those accepted until `deadline`, by `time.monotonic`."""
        self._is_draining = True
        self._health.close()
        for stream in list(self._streams):
            stream.end()
        if self._fast_path:
            self._fast_path.stop_accepting()
        stopped = self._server.stop(max(0, deadline - time.monotonic()))
        busy_at = time.monotonic()
        while not stopped.wait(0.05):
            now = time.monotonic()
            if now >= min(deadline, busy_at + _LINGER_S):
                break
            if self._open_calls or (self._fast_path and self._fast_path.open_calls):
                busy_at = now

    def close(self) -> None:
        """Free the threads. The models must have stopped, so that nothing sends another reply."""
        if self._server.stop(0).wait(_CLOSE_TIMEOUT_S) and self._fast_path:
            self._fast_path.close()
        self._threads.shutdown()

    def _bind(self, wanted: str) -> int:
        try:
            if credentials := self._security.grpc_credentials:
                return self._server.add_secure_port(wanted, credentials)
            return self._server.add_insecure_port(wanted)
        except RuntimeError:
            raise GraphferryError(f"cannot listen for gRPC on {wanted}") from None

    def _admit(self, path: str, metadata: Metadata) -> StatusError | None:
        """Ask for the token on every method but the health checks, and on unknown methods too."""
        method = self._methods.get(path)
        if path in _HEALTH_CHECKS or (isinstance(method, Unary) and method.is_public):
            return None
        if isinstance(method, Inference | InferenceStream):
            return self._admit_inference(metadata)
        return self._security.refusal(metadata)

    def _admit_inference(self, metadata: Metadata) -> StatusError | None:
        refusal = self._security.refusal(metadata)
        if refusal:
            self._unrouted.count_failure(refusal.code)
        return refusal

    def _handler(self, method: Method) -> "grpc.RpcMethodHandler[bytes, bytes]":
        if isinstance(method, InferenceStream):
            return grpc.stream_stream_rpc_method_handler(partial(self._stream, method))
        if isinstance(method, Inference):
            return grpc.unary_unary_rpc_method_handler(partial(self._infer, method))
        return grpc.unary_unary_rpc_method_handler(partial(self._answer, method))

    def _answer(self, method: Unary, payload: bytes, context: grpc.ServicerContext) -> bytes:
        with self._holding_a_thread(context) if method.is_slow else nullcontext():
            try:
                request = method.request_type.FromString(payload)
                return method.handle(request).SerializeToString()
            except DecodeError:
                status = invalid(f"the message is not a {method.request_type.DESCRIPTOR.name}")
            except Exception as error:
                status = as_status(error)
        return _abort(context, status)

    def _infer(self, method: Inference, payload: bytes, context: grpc.ServicerContext) -> bytes:
        """Inference on grpcio's public interface, for when there is no fast path."""
        with self._holding_a_thread(context):
            answers: SimpleQueue[bytes | StatusError] = SimpleQueue()
            cancel = method.start(payload, answers.put, context.invocation_metadata())
            _when_over(context, cancel)
            answer = answers.get()
            if isinstance(answer, StatusError):
                _abort(context, answer)
            return answer

    def _stream(
        self, method: InferenceStream, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        with self._holding_a_thread(context):
            stream = method.open(requests, context.invocation_metadata())
            self._streams.add(stream)
            _when_over(context, stream.cancel)
            _when_over(context, lambda: self._streams.discard(stream))
            if self._is_draining:
                stream.end()
            yield from stream
            if stream.was_cut_short:
                _abort(context, StatusError(grpc.StatusCode.UNAVAILABLE, "the server is stopping"))

    @contextmanager
    def _holding_a_thread(self, context: grpc.ServicerContext) -> Iterator[None]:
        if not self._holdable.acquire(blocking=False):
            code = grpc.StatusCode.RESOURCE_EXHAUSTED
            self._unrouted.count_failure(code)
            message = f"the server already has {MAX_HELD_THREADS} streams and waiting calls"
            _abort(context, StatusError(code, message))
        self._open_calls.add(context)
        _when_over(context, lambda: self._open_calls.discard(context))
        try:
            yield
        finally:
            self._holdable.release()


class _Gate(grpc.ServerInterceptor):
    """Turns away the calls that `admit` refuses. The fast path does not pass through here."""

    def __init__(self, admit: Callable[[str, Metadata], StatusError | None]) -> None:
        self._admit = admit

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        refusal = self._admit(handler_call_details.method, handler_call_details.invocation_metadata)
        if refusal is None:
            return continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(lambda requests, context: _abort(context, refusal))


def _abort(context: grpc.ServicerContext, status: StatusError) -> NoReturn:
    context.abort(status.code, str(status))


def _when_over(context: grpc.ServicerContext, action: Callable[[], None]) -> None:
    if not context.add_callback(action):  # the call has already ended
        action()


def _options(settings: Settings) -> list[tuple[str, int]]:
    options = [
        ("grpc.max_receive_message_length", settings.max_request_bytes),
        ("grpc.max_send_message_length", -1),
        ("grpc.so_reuseport", 0),  # or a second server on the port would quietly take some of the calls
        # Past these, gRPC itself turns away a burst as CANCELLED, before our queues can say why.
        ("grpc.server.max_pending_requests", 10_000),
        ("grpc.server.max_pending_requests_hard_limit", 20_000),
        ("grpc.enable_channelz", 0),
    ]
    if settings.max_connection_seconds:
        options.append(("grpc.max_connection_age_ms", max(1, round(settings.max_connection_seconds * 1000))))
    return options


def _has_fast_path() -> bool:
    try:
        fast_path.self_test()
    except Exception as error:  # a private interface can change in any way
        log.warning(
            "the fast path does not work with grpcio %s, so calls cost more: %r", grpc.__version__, error
        )
        return False
    return True
