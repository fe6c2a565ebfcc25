"""How a protocol describes its gRPC services. Messages cross this interface serialized."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import Message

from graphferry.server.core.job import Cancel, Metadata, Reply

StartCall = Callable[[bytes, Reply[bytes], Metadata], Cancel]
"""Queues a request and returns at once. It must not raise: a failure goes to the reply."""


@dataclass(frozen=True)
class Unary:
    """A method that is answered on a thread of the pool. `handle` may raise `StatusError`."""

    request_type: type[Message]
    handle: Callable[[Any], Message]
    is_public: bool = False  # a health check, which needs no token
    is_slow: bool = False  # so it counts against the limit on held threads


@dataclass(frozen=True)
class Inference:
    """A unary method that runs a model. It takes the fast path, where there is one."""

    start: StartCall


class Stream(Protocol):
    was_cut_short: bool  # it ended before the caller had sent its last request

    def __iter__(self) -> Iterator[bytes]:
        """Yield one response for each request that was started, in their order."""

    def end(self) -> None:
        """Take no more requests. Those already queued are still answered."""

    def cancel(self) -> None:
        """Drop the requests that are left, since the caller has gone."""


@dataclass(frozen=True)
class InferenceStream:
    """A method that runs a model on a stream of requests. `open` gets a `start` that counts their memory."""

    start: StartCall
    open: Callable[[StartCall, Iterator[bytes], Metadata], Stream]


Method = Unary | Inference | InferenceStream


@dataclass(frozen=True)
class GrpcService:
    name: str  # with its package
    methods: Mapping[str, Method]
    schema: FileDescriptor  # the file that defines the service, for reflection
