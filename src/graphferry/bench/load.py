"""A closed loop: each of a number of callers sends its next request as soon as it has an answer."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue

import grpc
import numpy as np

from graphferry.server.protocols.open_inference.client import INFER_METHOD, Metadata, describe_failure

_CALL_TIMEOUT_S = 60

Check = Callable[[int, bytes], bool]
"""Says whether a serialized response is right for the request at an index."""


@dataclass(frozen=True)
class Level:
    """What one concurrency gave. Only the calls that succeeded count towards rates and latencies."""

    concurrency: int
    calls: int
    calls_per_second: float
    p50_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    failures: dict[str, int]  # by status
    first_failure: str | None


def measure(
    channel: grpc.Channel,
    requests: Sequence[bytes],
    concurrency: int,
    seconds: float,
    metadata: Metadata = (),
    check: Check | None = None,
    method: str = INFER_METHOD,
) -> Level:
    """Send `requests` in rotation for `seconds`, and wait for the last answers."""
    infer: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method)
    ended: SimpleQueue[tuple[int, float, grpc.Future[bytes]]] = SimpleQueue()
    indices = itertools.cycle(range(len(requests)))

    def send() -> None:
        index, sent = next(indices), time.perf_counter()
        call = infer.future(requests[index], _CALL_TIMEOUT_S, metadata)
        call.add_done_callback(lambda call: ended.put((index, time.perf_counter() - sent, call)))

    latencies: list[float] = []
    failures: Counter[str] = Counter()
    first_failure, start, in_flight = None, time.perf_counter(), concurrency
    for _ in range(concurrency):
        send()
    while in_flight:
        index, latency, call = ended.get()
        if time.perf_counter() - start < seconds:
            send()
        else:
            in_flight -= 1
        try:
            response = call.result()
        except grpc.RpcError as error:
            failures[error.code().name] += 1
            first_failure = first_failure or describe_failure(error)
            continue
        if check is None or check(index, response):
            latencies.append(latency)
        else:
            failures["WRONG_ANSWER"] += 1

    rate = len(latencies) / (time.perf_counter() - start)
    p50, p90, p99 = (1e3 * np.percentile(latencies, [50, 90, 99])).tolist() if latencies else [None] * 3
    return Level(concurrency, len(latencies), rate, p50, p90, p99, dict(failures), first_failure)
