"""The gRPC port."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc

from graphferry.errors import GraphferryError
from graphferry.server.core.job import Metadata
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Traffic
from graphferry.server.settings import Settings
from graphferry.server.transport import address, fast_path
from graphferry.server.transport.descriptors import connections_per_port
from graphferry.server.transport.grpc_calls import WINDOW_BYTES, Calls
from graphferry.server.transport.grpc_handlers import MAX_HELD_THREADS, Handlers, abort
from graphferry.server.transport.grpc_methods import (
    GrpcService,
    Inference,
    InferenceStream,
    Unary,
)
from graphferry.server.transport.grpc_watch import Watch
from graphferry.server.transport.security import Security
from graphferry.server.transport.standard_services import HEALTH, Health, add_reflection

log = logging.getLogger(__name__)

_HEALTH_CHECKS = (f"/{HEALTH}/Check", f"/{HEALTH}/Watch")
_SPARE_THREADS = 1024  # for quick methods, so that health checks always find one
_HANDSHAKE_S = 10
_IDLE_S = 300  # with no call; a client reconnects by itself
_KEEPALIVE_S = 300
_LINGER_S = 1  # for connections with no call to say goodbye; a silent one would take 20 s
_CLOSE_TIMEOUT_S = 2


class GrpcServer:
    """Listens from the moment that it is made."""

    def __init__(
        self,
        services: Sequence[GrpcService],
        security: Security,
        unrouted: Statistics,
        traffic: Traffic,
        settings: Settings,
        is_ready: Callable[[], bool],
    ) -> None:
        """`unrouted` counts the inference calls that are turned away here."""
        self._security = security
        self._unrouted = unrouted
        self._methods = {
            f"/{service.name}/{name}": method
            for service in services
            for name, method in service.methods.items()
        }
        max_connections = connections_per_port()
        self._calls = Calls(traffic, unrouted, settings.max_request_bytes)
        self._handlers = Handlers(self._calls, unrouted, max_connections)
        self._threads = ThreadPoolExecutor(MAX_HELD_THREADS + _SPARE_THREADS, "grpc")
        self._server = grpc.server(
            self._threads,
            interceptors=[_Gate(self._admit, self._limited)],
            options=_options(settings, max_connections),
        )
        for service in services:
            handlers = {name: self._handlers.of(method) for name, method in service.methods.items()}
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service.name, handlers)]
            )
        add_reflection(self._server, services)
        self.addresses: list[str] = []
        port = self._bind_port(settings.host, settings.grpc_port) if settings.tf_serving.has_grpc_port else 0
        if settings.tf_serving.grpc_socket:
            self._bind_socket(settings.tf_serving.grpc_socket)
        self._health = Health(self._server, services, is_ready)

        self.is_fast = settings.fast_path and _has_fast_path()
        self._fast_path = None
        if self.is_fast:
            starts = {
                path: method.start for path, method in self._methods.items() if isinstance(method, Inference)
            }
            self._fast_path = fast_path.FastPath(self._server, starts, self._admit_inference, self._calls)
        self._server.start()
        self._watch = Watch(self._calls, port, max_connections)
        self._watch.start()
        if self._fast_path:
            self._fast_path.start()

    def drain(self, deadline: float) -> None:
        """Take no more calls, and wait for those accepted until `deadline`, by `time.monotonic`."""
        self._health.close()
        self._handlers.end_streams()
        if self._fast_path:
            self._fast_path.stop_accepting()
        stopped = self._server.stop(max(0, deadline - time.monotonic()))
        busy_at = time.monotonic()
        while not stopped.wait(0.05):
            now = time.monotonic()
            if now >= min(deadline, busy_at + _LINGER_S):
                break
            if self._calls.has_work():
                busy_at = now

    def close(self) -> None:
        """Free the threads. The models must have stopped, so that nothing sends another reply."""
        stopped = self._server.stop(0)
        self._watch.close()
        if stopped.wait(_CLOSE_TIMEOUT_S) and self._fast_path:
            self._fast_path.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _bind_port(self, host: str, port: int) -> int:
        with address.listen(host, port, "gRPC") as probe:  # gRPC would not say why not
            host = probe.getsockname()[0]
        port = self._bind(address.join(host, port))
        self.addresses.append(address.join(host, port))
        return port

    def _bind_socket(self, path: Path) -> None:
        """gRPC replaces a socket that is already there, and removes its own at the end."""
        address.check_socket_path(path)
        self._bind(f"unix:{quote(os.fsencode(path))}")
        self.addresses.append(f"unix:{path}")

    def _bind(self, wanted: str) -> int:
        try:
            if credentials := self._security.grpc_credentials:
                return self._server.add_secure_port(wanted, credentials)
            return self._server.add_insecure_port(wanted)
        except RuntimeError:
            advice = self._security.grpc_advice
            raise GraphferryError(f"cannot listen for gRPC on {wanted}{advice}") from None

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

    def _limited(self, path: str, handler: Any) -> Any:
        return handler if handler is None or path in self._methods else self._handlers.around(handler)


class _Gate(grpc.ServerInterceptor):
    """Turns away the calls that `admit` refuses. The fast path does not pass through here."""

    def __init__(
        self, admit: Callable[[str, Metadata], StatusError | None], limited: Callable[[str, Any], Any]
    ) -> None:
        self._admit = admit
        self._limited = limited

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        refusal = self._admit(handler_call_details.method, handler_call_details.invocation_metadata)
        if refusal is None:
            return self._limited(handler_call_details.method, continuation(handler_call_details))
        return grpc.stream_stream_rpc_method_handler(lambda requests, context: abort(context, refusal))


def _options(settings: Settings, max_connections: int) -> list[tuple[str, int | str]]:
    options: list[tuple[str, int | str]] = [
        ("grpc.max_receive_message_length", settings.max_request_bytes),
        ("grpc.max_send_message_length", -1),
        ("grpc.so_reuseport", 0),  # or a second server on the port would quietly take some of the calls
        # Past these, gRPC itself turns away a burst as CANCELLED, before our queues can say why.
        ("grpc.server.max_pending_requests", 10_000),
        ("grpc.server.max_pending_requests_hard_limit", 20_000),
        ("grpc.enable_channelz", 0),
        ("grpc.per_message_decompression", 0),  # see `compression`
        # The probe would let each call send tens of megabytes ahead, before we have even seen the call.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", WINDOW_BYTES),
        ("grpc.http2.max_frame_size", WINDOW_BYTES),
        ("grpc.max_allowed_incoming_connections", max_connections),
        ("grpc.server_handshake_timeout_ms", round(_HANDSHAKE_S * 1000)),
        ("grpc.max_connection_idle_ms", round(_IDLE_S * 1000)),
        ("grpc.keepalive_time_ms", _KEEPALIVE_S * 1000),  # finds the streams of callers that have vanished
    ]
    if settings.max_connection_seconds:
        options.append(("grpc.max_connection_age_ms", max(1, round(settings.max_connection_seconds * 1000))))
    return list(dict([*options, *settings.tf_serving.grpc_options]).items())


def _has_fast_path() -> bool:
    try:
        fast_path.self_test()
    except Exception as error:  # a private interface can change in any way
        log.warning(
            "the fast path does not work with grpcio %s, so calls cost more: %r", grpc.__version__, error
        )
        return False
    return True
