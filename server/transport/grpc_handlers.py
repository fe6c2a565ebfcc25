"""Calls on grpcio's public interface, where each has a thread while it reads and while it waits."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from graphferry.server.core.job import Cancel, Metadata, Reply
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid, stopping
from graphferry.server.core.traffic import Hold
from graphferry.server.transport.compression import COMPRESSED_STARTS, expand
from graphferry.server.transport.fast_path import handle_of
from graphferry.server.transport.grpc_calls import Call, Calls
from graphferry.server.transport.grpc_methods import Inference, InferenceStream, Method, Stream, Unary
from graphferry.server.transport.grpc_pacing import Paced

MAX_HELD_THREADS = 1024  # by streams, slow methods and inference off the fast path
MAX_OTHER_MESSAGE_BYTES = 64 << 10  # to any method but inference; protobuf holds the interpreter as it parses

Context = grpc.ServicerContext
Send = Callable[[Any], None]  # waits until a response has left; None ends the call


class Handlers:
    """Every handler takes a stream of requests, since grpcio reads a unary one before it could be counted."""

    def __init__(self, calls: Calls, unrouted: Statistics, max_connections: int) -> None:
        self._calls = calls
        self._unrouted = unrouted
        self._max_streaming_connections = max_connections * 3 // 4  # the rest can be closed for newcomers
        self._holdable = threading.Semaphore(MAX_HELD_THREADS)
        self._streams: set[Stream] = set()
        self._is_draining = False

    def of(self, method: Method) -> "grpc.RpcMethodHandler[bytes, bytes]":
        if isinstance(method, InferenceStream):
            return grpc.stream_stream_rpc_method_handler(_sending(partial(self._stream, method)))
        if isinstance(method, Inference):
            return grpc.stream_unary_rpc_method_handler(partial(self._infer, method))
        return grpc.stream_unary_rpc_method_handler(partial(self._answer, method))

    def around(self, handler: Any) -> "grpc.RpcMethodHandler[bytes, Any]":
        """Put our limits on a handler of gRPC's own health or reflection service."""

        def parse(context: Context, payload: bytes) -> Any:
            try:
                return handler.request_deserializer(payload)
            except DecodeError:
                abort(context, invalid("the message is not this method's request"))

        def check(requests: Iterator[bytes], context: Context) -> Any:
            payload = self._only_message(self._open(context), requests, context, MAX_OTHER_MESSAGE_BYTES)
            return handler.unary_unary(parse(context, payload), context)

        def watch(requests: Iterator[bytes], context: Context, send: Send) -> None:
            with self._holding_a_thread(context):
                call = self._open_stream(context)
                payload = self._only_message(call, requests, context, MAX_OTHER_MESSAGE_BYTES)
            call.has_thread = False
            handler.unary_stream(parse(context, payload), context, _without_waiting(send))

        def reflect(requests: Iterator[bytes], context: Context) -> Iterator[Any]:
            with self._holding_a_thread(context):
                call = self._open_stream(context)
                payloads = self._messages(call, requests, MAX_OTHER_MESSAGE_BYTES)
                yield from handler.stream_stream(map(partial(parse, context), payloads), context)

        serializer = handler.response_serializer
        if not handler.response_streaming:
            return grpc.stream_unary_rpc_method_handler(check, None, serializer)
        return grpc.stream_stream_rpc_method_handler(
            reflect if handler.request_streaming else _sending(watch), None, serializer
        )

    def end_streams(self) -> None:
        self._is_draining = True
        for stream in list(self._streams):
            stream.end()

    def _answer(self, method: Unary, requests: Iterator[bytes], context: Context) -> bytes:
        with self._holding_a_thread(context) if method.is_slow else nullcontext():
            call = self._open(context)
            payload = self._only_message(call, requests, context, MAX_OTHER_MESSAGE_BYTES)
            answer: bytes | StatusError
            try:
                answer = method.handle(method.request_type.FromString(payload)).SerializeToString()
            except DecodeError:
                answer = invalid(f"the message is not a {method.request_type.DESCRIPTOR.name}")
            except Exception as error:
                answer = as_status(error)
            return self._send(call, self._keep_answer(call, call, answer), context)

    def _infer(self, method: Inference, requests: Iterator[bytes], context: Context) -> bytes:
        """Inference for when there is no fast path."""
        with self._holding_a_thread(context):
            call = self._open(context)
            payload = self._only_message(call, requests, context, self._calls.max_request_bytes)
            answers: SimpleQueue[bytes | StatusError] = SimpleQueue()
            _when_over(
                context, self._start(method, call, call, payload, answers.put, context.invocation_metadata())
            )
            del payload
            return self._send(call, answers.get(), context)

    def _stream(
        self, method: InferenceStream, requests: Iterator[bytes], context: Context, send: Send
    ) -> None:
        with self._holding_a_thread(context):
            call = self._open_stream(context)
            parts = call.parts = deque()

            def start(payload: bytes, reply: Reply[bytes], metadata: Metadata) -> Cancel:
                part = Hold(self._calls.traffic)
                parts.append(part)
                return self._start(method, call, part, payload, reply, metadata)

            payloads = Paced(self._messages(call, requests, self._calls.max_request_bytes), call, self._calls)
            stream = method.open(start, payloads, context.invocation_metadata())
            self._streams.add(stream)
            _when_over(context, stream.cancel)
            _when_over(context, lambda: self._streams.discard(stream))
            if self._is_draining:
                stream.end()
            for response in stream:
                call.sending_since = self._calls.now
                size = len(response)
                if parts[0].memory:
                    parts[0].count(size, 2 * size)  # gRPC sends a copy
                send(response)
                del response
                call.sending_since = 0
                parts.popleft().release()
                payloads.answered(size)
                if not context.is_active():
                    return
            if stream.was_cut_short:
                abort(context, stopping())
            send(None)

    def _open(self, context: Context, *, is_stream: bool = False) -> Call:
        call = self._calls.open(
            context.peer().encode(), handle_of(context), context.invocation_metadata(), is_stream
        )
        call.has_thread = True
        _when_over(context, call.close)
        return call

    def _open_stream(self, context: Context) -> Call:
        """A stream may be quiet for ever, so its connection is never closed to make room."""
        call = self._open(context, is_stream=True)
        limit = self._max_streaming_connections
        connections = list(self._calls.connections.values())
        if len(connections) > limit:
            streams = [each for connection in connections for each in connection.readers() if each.is_stream]
            others = {each.connection for each in streams if each is not call}
            if len(others) >= limit and call.connection not in others:
                self._refuse(context, f"{limit} connections already have streams")
        call.connection.has_had_streams = True
        return call

    def _only_message(self, call: Call, requests: Iterator[bytes], context: Context, limit: int) -> bytes:
        payload = next(self._messages(call, requests, limit), None)
        if payload is None:
            abort(context, invalid("the call has no request message"))
        return payload

    def _messages(self, call: Call, requests: Iterator[bytes], limit: int) -> Iterator[bytes]:
        """A message that cannot be had ends the call, as it does when gRPC finds it too large."""
        return map(partial(self._received, call, limit), requests)

    def _received(self, call: Call, limit: int, payload: bytes) -> bytes:
        if call.is_dropped:
            raise StopIteration
        self._calls.received(call, len(payload))
        try:
            if payload.startswith(COMPRESSED_STARTS):
                payload = self._expanded(payload, limit)
            if len(payload) > limit:
                message = f"the message has {len(payload)} bytes; this method takes {limit}"
                raise StatusError(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        except StatusError as status:
            self._calls.drop([call], status)
            raise StopIteration from None
        return payload

    def _expanded(self, payload: bytes, limit: int) -> bytes:
        hold = Hold(self._calls.traffic)
        try:
            return expand(payload, limit, hold)
        finally:
            hold.release()

    def _start(
        self,
        method: Inference | InferenceStream,
        call: Call,
        hold: Hold,
        payload: bytes,
        reply: Reply[bytes],
        metadata: Metadata,
    ) -> Cancel:
        def counted_reply(answer: bytes | StatusError) -> None:
            reply(self._keep_answer(call, hold, answer))

        if refusal := self._calls.keep_request(hold, len(payload)):
            reply(refusal)
            return lambda: None
        return method.start(payload, counted_reply, metadata)

    def _keep_answer(self, call: Call, hold: Hold, answer: bytes | StatusError) -> bytes | StatusError:
        answer = self._calls.keep_answer(hold, answer)
        if call not in call.connection.calls:  # it was closed before this was counted
            hold.release()
        return answer

    def _send(self, call: Call, answer: bytes | StatusError, context: Context) -> bytes:
        if isinstance(answer, StatusError):
            abort(context, answer)
        call.sending_since = self._calls.now
        return answer

    @contextmanager
    def _holding_a_thread(self, context: Context) -> Iterator[None]:
        if not self._holdable.acquire(blocking=False):
            self._refuse(context, f"the server already has {MAX_HELD_THREADS} streams and waiting calls")
        try:
            yield
        finally:
            self._holdable.release()

    def _refuse(self, context: Context, message: str) -> NoReturn:
        self._unrouted.count_failure(grpc.StatusCode.RESOURCE_EXHAUSTED)
        abort(context, StatusError(grpc.StatusCode.RESOURCE_EXHAUSTED, message))


def abort(context: Context, status: StatusError) -> NoReturn:
    context.abort(status.code, str(status))


def _sending(handler: Any) -> Any:
    """Have grpcio pass a `Send`, as to its health service. It would keep a generator's last response."""
    handler.experimental_non_blocking = True
    return handler


def _without_waiting(send: Send) -> Send:
    """The health service sends under its lock, so a watcher that does not read would stop every check."""
    responses: deque[Any] = deque()
    in_turn = threading.Lock()

    def send_next() -> None:
        with in_turn:
            send(responses.popleft())

    def send_soon(response: Any) -> None:
        responses.append(response)
        threading.Thread(target=send_next, name="grpc health watcher", daemon=True).start()

    return send_soon


def _when_over(context: Context, action: Callable[[], None]) -> None:
    if not context.add_callback(action):  # the call has already ended
        action()
