"""A graph that costs nothing until it is called."""

import math
import sys
import threading
from collections.abc import Callable
from time import monotonic

from grpc import StatusCode

from graphferry.server.core.batch import Backend, Batch
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError

_PAUSE_S = 1  # after a failure that may pass


class DeferredModel:
    """A `Backend`. The lane of its first call opens it."""

    def __init__(self, signature: Signature, open_it: Callable[[], Backend]) -> None:
        """`open_it` raises `StatusError`, and is tried again only after `UNAVAILABLE`."""
        self.signature = signature
        self._open_it = open_it
        self._opening = threading.Lock()
        self._model: Backend | None = None
        self._failure: tuple[StatusCode, str] = (StatusCode.OK, "")
        self._next_try = -math.inf

    @property
    def is_suspect(self) -> bool:
        return self._model is not None and self._model.is_suspect

    @property
    def most_calls(self) -> int:
        return self._model.most_calls if self._model else sys.maxsize

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        return self._model.batch_sizes if self._model else ()

    def run(self, batch: Batch) -> None:
        (self._model or self._opened()).run(batch)

    def close(self) -> None:
        if self._model:
            self._model.close()

    def _opened(self) -> Backend:
        with self._opening:
            if self._model is None and monotonic() >= self._next_try:
                try:
                    self._model = self._open_it()
                except StatusError as failure:
                    self._failure = (failure.code, str(failure))
                    may_pass = failure.code is StatusCode.UNAVAILABLE
                    self._next_try = monotonic() + _PAUSE_S if may_pass else math.inf
            if self._model is None:
                raise StatusError(*self._failure)
            return self._model
