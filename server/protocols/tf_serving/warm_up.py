"""Replaying assets.extra/tf_serving_warmup_requests on a version that is not served yet."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.protos.records import records
from graphferry.protos.tf_serving import PredictionLog
from graphferry.protos.wire import Damaged
from graphferry.server.core.aside import Pause
from graphferry.server.core.job import Cancel, Reply
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.large_requests import Walk
from graphferry.server.protocols.tf_serving import example_messages, predict
from graphferry.server.protocols.tf_serving.examples import ClassifyCall, RegressCall
from graphferry.server.protocols.tf_serving.multi_inference import UnknownMethod
from graphferry.server.repository.retrying import PassingFault

log = logging.getLogger(__name__)

MAX_RECORDS = 1000  # TensorFlow Serving's limit
MAX_RECORD_BYTES = 256 << 20
LONGEST_CALL_S = 120

_POLL_S = 0.05
_LOG_TYPES = {
    field.number: field.name for field in PredictionLog.DESCRIPTOR.oneofs_by_name["log_type"].fields
}
_REQUEST, _RESPONSE = 1, 2  # fields of every type of log
_PASSING = (StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED)


def replay(servable: Servable, file: Path, is_unwanted: Callable[[], bool]) -> None:
    """Make each call in turn, whichever model and version it names. Raises `GraphferryError` if one fails."""

    def pause() -> None:
        if is_unwanted():
            raise PassingFault("the version is no longer wanted")

    replayed = 0
    skipped: set[str] = set()
    with file.open("rb") as stream:
        unread = records(stream, MAX_RECORD_BYTES)
        for number in count(1):
            try:
                if (record := next(unread, None)) is None:
                    break
                if number > MAX_RECORDS:
                    raise GraphferryError(f"Number of warmup records exceeds the maximum ({MAX_RECORDS})")
                replayed += _replay_record(servable, record, pause)
            except GraphferryError as error:
                code = error.code if isinstance(error, StatusError) else None
                if code is not StatusCode.UNIMPLEMENTED or isinstance(error, UnknownMethod):
                    fault = PassingFault if code in _PASSING else GraphferryError
                    raise fault(f"record {number} of {file.parent.name}/{file.name}: {error}") from error
                if str(error) not in skipped:  # What we cannot run is no fault of the file's.
                    skipped.add(str(error))
                    log.warning(
                        "model %r: skipping warm-up record %d and its like: %s", servable.name, number, error
                    )
    for scheduler in (*servable.schedulers.values(), *servable.lenient.values()):
        scheduler.statistics.reset()
    log.info("model %r version %s answered %d warm-up request(s)", servable.name, servable.version, replayed)


def _replay_record(servable: Servable, record: bytes, pause: Pause) -> bool:
    """Return whether it held a call."""
    pause()
    log_type, request = _read_log(record, pause)
    if log_type is None:
        return False
    outcomes: SimpleQueue[bytes | StatusError] = SimpleQueue()
    cancel = _start(servable, log_type, request, pause, outcomes.put)
    deadline = time.monotonic() + LONGEST_CALL_S
    try:
        while time.monotonic() < deadline:
            with suppress(Empty):
                if isinstance(outcome := outcomes.get(timeout=_POLL_S), StatusError):
                    raise outcome
                return True
            pause()
        raise GraphferryError(f"it had no answer after {LONGEST_CALL_S} s")
    finally:
        cancel()


def _read_log(record: bytes, pause: Pause) -> tuple[str | None, bytes]:
    """Return a PredictionLog's type and its serialized request. Its response is not read."""
    walk = Walk(record, pause)
    log_type = None
    parts: list[bytes] = []
    rest: list[bytes] = []
    try:
        for number, span in walk.apart((0, len(record)), tuple(_LOG_TYPES), rest):
            if _LOG_TYPES[number] != log_type:  # as in any oneof, the later type replaces the earlier
                log_type, parts = _LOG_TYPES[number], []
            fields = walk.apart(span, (_REQUEST, _RESPONSE), rest)
            parts += [record[start:end] for inner, (start, end) in fields if inner == _REQUEST]
    except Damaged:
        raise GraphferryError("Failed to parse warmup record: it is not a PredictionLog") from None
    return log_type, b"".join(parts)


def _start(servable: Servable, log_type: str, request: bytes, pause: Pause, reply: Reply[bytes]) -> Cancel:
    call: predict.PredictCall | ClassifyCall[bytes] | RegressCall[bytes]
    match log_type:
        case "multi_inference_log":
            tasks = example_messages.multi_inference_call(_check_size, pause, request)
            tasks.route_in(servable)
            return tasks.submit(reply)
        case "classify_log":
            call = example_messages.classify_call(_check_size, pause, request)
        case "regress_log":
            call = example_messages.regress_call(_check_size, pause, request)
        case "predict_log":
            call = predict.own_call(request)
        case _:
            raise GraphferryError(f"Unsupported log_type for warmup: {log_type}")
    scheduler = call.route_in(servable)
    job = call.make_job(scheduler, reply)
    scheduler.submit(job)
    return partial(scheduler.cancel, job)


def _check_size(what: str, size: int) -> None:
    if what == "request" and size > MAX_RECORD_BYTES:
        raise GraphferryError(
            f"its examples come to {size} bytes with their context; the limit is {MAX_RECORD_BYTES}"
        )
