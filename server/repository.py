"""The models that a server has, and their state."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.layout import ONNX_FILE, Source
from graphferry.server.model import Model
from graphferry.server.settings import Device
from graphferry.server.status import Refusal, listing, quote
from graphferry.server.worker import Worker

log = logging.getLogger(__name__)

Convert = Callable[[Path, Path], object]
"""Writes a framework's model, at the first path, as `model.onnx` in the second."""


class Repository:
    """A request's model name is only ever a key here, never a part of a path."""

    def __init__(
        self,
        sources: Sequence[Source],
        device: Device,
        threads: int,
        libraries: Sequence[Path],
        convert: Convert | None,
    ) -> None:
        self._sources = {source.name: source for source in sources}
        self._device: Device = device
        self._threads = threads
        self._libraries = libraries
        self._convert = convert
        self._workers: dict[str, Worker] = {}
        self._failures: dict[str, str] = {}
        self._draining = False

    @property
    def is_ready(self) -> bool:
        return len(self._workers) == len(self._sources) and not self._draining

    def is_model_ready(self, name: str, version: str) -> bool:
        try:
            self.worker(name, version)
        except Refusal:
            return False
        return not self._draining

    def worker(self, name: str, version: str) -> Worker:
        """Return who runs that model. An empty version means the newest."""
        if worker := self._workers.get(name):
            if version in ("", worker.version):
                return worker
            message = f"version {quote(version)} of model {name!r} is not served; {worker.version} is"
            raise Refusal(StatusCode.NOT_FOUND, message)
        if name in self._failures:
            raise Refusal(StatusCode.UNAVAILABLE, f"model {name!r} failed to load; see the server's log")
        if name in self._sources:
            raise Refusal(StatusCode.UNAVAILABLE, f"model {name!r} is still loading")
        raise Refusal(StatusCode.NOT_FOUND, f"there is no model {quote(name)}, only {listing(self._sources)}")

    def load(self) -> None:
        """Load every model that can be loaded. It is an error only if none can."""
        for name, source in self._sources.items():
            try:
                self._workers[name] = self._load(source)
            except (GraphferryError, OSError) as error:
                self._failures[name] = f"cannot load model {name!r}: {error}"
            except Exception as error:  # our own bug, met in one model, is no reason to drop the others
                log.exception("unexpected error in loading model %r", name)
                self._failures[name] = f"cannot load model {name!r}: {error!r}"
        if not self._workers:
            raise GraphferryError("\n".join(self._failures.values()))
        for failure in self._failures.values():
            log.error("%s", failure)

    def drain(self) -> None:
        """Stop reporting ready. Calls are still answered."""
        self._draining = True

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _load(self, source: Source) -> Worker:
        started = time.monotonic()
        if source.config:
            log.warning(
                "%r is not read: the model is served as its own file describes it", str(source.config)
            )
        with self._as_onnx(source) as file:
            model = Model(file, self._device, self._threads, self._libraries)
        log.info(
            "loaded model %r version %s on %s with %d thread(s) in %.1f s",
            *(source.name, source.version, model.device, self._threads, time.monotonic() - started),
        )
        return Worker(source.name, source.version, model)

    @contextmanager
    def _as_onnx(self, source: Source) -> Iterator[Path]:
        if file := source.onnx_file():
            yield file
        elif self._convert is None:
            raise GraphferryError(f"{source.path} is not an ONNX model; export it first")
        else:
            # The folder can go once the session is open: mapped weights outlive their file's name.
            with tempfile.TemporaryDirectory(prefix="graphferry-", ignore_cleanup_errors=True) as scratch:
                exported = Path(scratch, "model")
                self._convert(source.path, exported)
                yield exported / ONNX_FILE
