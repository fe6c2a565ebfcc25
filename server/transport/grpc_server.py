"""The gRPC port."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from graphferry.errors import GraphferryError
from graphferry.protos import inference as pb
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.protocols.open_inference.service import Metadata, Service
from graphferry.server.protocols.open_inference.streams import Stream
from graphferry.server.settings import Settings
from graphferry.server.transport import address, fast_path
from graphferry.server.transport.security import Security
from graphferry.server.transport.standard_services import HEALTH, INFERENCE, Health, add_reflection

log = logging.getLogger(__name__)

MAX_HELD_THREADS = 1024  # by streams, loads and calls off the fast path

_SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"]
_INFER_METHODS = (f"/{INFERENCE}/ModelInfer", f"/{INFERENCE}/ModelStreamInfer")
_OPEN_METHODS = {f"/{INFERENCE}/{name}" for name in ("ServerLive", "ServerReady", "ModelReady")}
_OPEN_METHODS |= {f"/{HEALTH}/{name}" for name in ("Check", "Watch")}
_SLOW_METHODS = ("RepositoryModelLoad", "RepositoryModelUnload")
_SPARE_THREADS = 64  # so that health checks always find one
_LINGER_S = 1  # for connections with no call to say goodbye; a silent one would take 20 s
_CLOSE_TIMEOUT_S = 2


class GrpcServer:
    """Listens from the moment that it is made."""

    def __init__(self, service: Service, security: Security, settings: Settings) -> None:
        with address.listen(settings.host, settings.grpc_port, "gRPC") as probe:  # gRPC would not say why not
            host = probe.getsockname()[0]

        self._service, self._security = service, security
        self._open_calls: set[grpc.ServicerContext] = set()
        self._streams: set[Stream] = set()
        self._is_draining = False
        self._holdable = threading.Semaphore(MAX_HELD_THREADS)
        self._threads = ThreadPoolExecutor(MAX_HELD_THREADS + _SPARE_THREADS, "grpc")
        self._server = grpc.server(
            self._threads, interceptors=[_Gate(security, self._admit)], options=_options(settings)
        )
        handlers = {method.name: self._handler(method) for method in _SERVICE.methods}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(INFERENCE, handlers)])
        add_reflection(self._server)
        self.address = address.join(host, self._bind(address.join(host, settings.grpc_port)))
        self._health = Health(self._server, service.repository)

        self.is_fast = settings.fast_path and _has_fast_path()
        self._fast_path = None
        if self.is_fast:
            self._fast_path = fast_path.FastPath(
                self._server, _INFER_METHODS[0], self._admit, service.start_inference
            )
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
        while not stopped.wait(0.05) and (now := time.monotonic()) < min(deadline, busy_at + _LINGER_S):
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

    def _admit(self, metadata: Metadata) -> StatusError | None:
        """Check an inference call's token."""
        if refusal := self._security.refusal(metadata):
            self._service.unrouted.count_failure(refusal.code)
        return refusal

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[bytes, bytes]":
        if method.name == "ModelStreamInfer":
            return grpc.stream_stream_rpc_method_handler(self._stream)
        if method.name == "ModelInfer":
            return grpc.unary_unary_rpc_method_handler(self._infer)
        request_type, call = GetMessageClass(method.input_type), getattr(self._service, method.name)

        def answer(payload: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                return bytes(call(request_type.FromString(payload)).SerializeToString())
            except DecodeError:
                refusal = invalid(f"the message is not a {method.input_type.name}")
            except Exception as error:
                refusal = as_status(error)
            _abort(context, refusal)

        def answer_slowly(payload: bytes, context: grpc.ServicerContext) -> bytes:
            with self._holding_a_thread(context):
                return answer(payload, context)

        return grpc.unary_unary_rpc_method_handler(answer_slowly if method.name in _SLOW_METHODS else answer)

    def _infer(self, payload: bytes, context: grpc.ServicerContext) -> bytes:
        """ModelInfer on grpcio's public interface."""
        with self._holding_a_thread(context):
            answers: SimpleQueue[bytes | StatusError] = SimpleQueue()
            _when_over(
                context, self._service.start_inference(payload, answers.put, context.invocation_metadata())
            )
            if isinstance(answer := answers.get(), StatusError):
                _abort(context, answer)
            return answer

    def _stream(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        with self._holding_a_thread(context):
            stream = Stream(self._service, requests, context.invocation_metadata())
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
            self._service.unrouted.count_failure(code := grpc.StatusCode.RESOURCE_EXHAUSTED)
            _abort(
                context,
                StatusError(code, f"the server already has {MAX_HELD_THREADS} streams and waiting calls"),
            )
        self._open_calls.add(context)
        _when_over(context, lambda: self._open_calls.discard(context))
        try:
            yield
        finally:
            self._holdable.release()


class _Gate(grpc.ServerInterceptor):
    """Asks for the token on every method but the health checks. The fast path does not pass through here."""

    def __init__(self, security: Security, admit_inference: Callable[[Metadata], StatusError | None]) -> None:
        self._admit, self._admit_inference = security.refusal, admit_inference

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        method = handler_call_details.method
        admit = self._admit_inference if method in _INFER_METHODS else self._admit
        if method in _OPEN_METHODS or not (refusal := admit(handler_call_details.invocation_metadata)):
            return continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(lambda requests, context: _abort(context, refusal))


def _abort(context: grpc.ServicerContext, refusal: StatusError) -> NoReturn:
    context.abort(refusal.code, str(refusal))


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
