"""The gRPC port."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from graphferry.errors import GraphferryError
from graphferry.protos import inference as pb
from graphferry.server import address, fast_path
from graphferry.server.service import Service
from graphferry.server.settings import Settings
from graphferry.server.status import Refusal, as_refusal, invalid

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 256 << 20

_SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"]
_INFER = "ModelInfer"
_SPARE_THREADS = 8
_CLOSE_TIMEOUT_S = 3
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.max_send_message_length", -1),
    ("grpc.so_reuseport", 0),  # or a second server on the port would quietly take some of the calls
    # Past these, gRPC itself turns away a burst as CANCELLED, before our queues can say why.
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
]


class GrpcEndpoint:
    """Listens from the moment that it is made."""

    def __init__(self, service: Service, settings: Settings, max_waiting_calls: int) -> None:
        with address.listen(settings.host, settings.grpc_port, "gRPC") as probe:  # gRPC would not say why not
            host = probe.getsockname()[0]

        self._service = service
        self.is_fast = settings.fast_path and _has_fast_path()
        # Without the fast path a waiting call holds a thread. Some are always left for health checks.
        self._threads = ThreadPoolExecutor(
            _SPARE_THREADS + (0 if self.is_fast else max_waiting_calls), "grpc"
        )
        self._server = grpc.server(self._threads, options=_OPTIONS)
        handlers = {method.name: self._handler(method) for method in _SERVICE.methods}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(_SERVICE.full_name, handlers)]
        )

        wanted = address.join(host, settings.grpc_port)
        try:
            self.address = address.join(host, self._server.add_insecure_port(wanted))
        except RuntimeError:
            raise GraphferryError(f"cannot listen for gRPC on {wanted}") from None

        self._fast_path = None
        if self.is_fast:
            method = f"/{_SERVICE.full_name}/{_INFER}"
            self._fast_path = fast_path.FastPath(self._server, method, service.start_inference)
        self._server.start()
        if self._fast_path:
            self._fast_path.start()

    def drain(self, timeout: float) -> None:
        """Take no more calls, and wait for those accepted. Any that outlast `timeout` are cancelled."""
        if self._fast_path:
            self._fast_path.stop_accepting()
        self._server.stop(timeout).wait(timeout)

    def close(self) -> None:
        """Free the threads. The models must have stopped, so that nothing sends another reply."""
        if self._server.stop(0).wait(_CLOSE_TIMEOUT_S) and self._fast_path:
            self._fast_path.close()
        self._threads.shutdown()

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[bytes, bytes]":
        answer = (
            self._infer if method.name == _INFER else _parsed(method, getattr(self._service, method.name))
        )

        def handle(payload: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                return answer(payload, context)
            except Exception as error:
                refusal = as_refusal(error)
                context.set_code(refusal.code)
                context.set_details(str(refusal))
                return b""

        return grpc.unary_unary_rpc_method_handler(handle)

    def _infer(self, payload: bytes, context: grpc.ServicerContext) -> bytes:
        """ModelInfer on grpcio's public interface."""
        answers: SimpleQueue[bytes | Refusal] = SimpleQueue()
        cancel = self._service.start_inference(payload, answers.put)
        if not context.add_callback(cancel):  # the call has already ended
            cancel()
        if isinstance(answer := answers.get(), Refusal):
            raise answer
        return answer


def _parsed(
    method: MethodDescriptor, call: Callable[[Any], Message]
) -> Callable[[bytes, grpc.ServicerContext], bytes]:
    request_type = GetMessageClass(method.input_type)

    def answer(payload: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            request = request_type.FromString(payload)
        except DecodeError:
            raise invalid(f"the message is not a {method.input_type.name}") from None
        return call(request).SerializeToString()

    return answer


def _has_fast_path() -> bool:
    try:
        fast_path.rehearse()
    except Exception as error:  # a private interface can change in any way
        log.warning(
            "the fast path does not work with grpcio %s, so calls cost more: %r", grpc.__version__, error
        )
        return False
    return True
