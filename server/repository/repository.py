"""The models that a server has, kept in step with the files."""

import logging
import threading
from collections.abc import Callable, Mapping

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.core.batcher import Batcher
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.process import release_freed_memory
from graphferry.server.repository.load import Loader
from graphferry.server.repository.storage import StoredModel
from graphferry.server.repository.versions import Versions

log = logging.getLogger(__name__)

Scan = Callable[[], Mapping[str, StoredModel]]
"""Returns the models that exist now. While it raises `OSError` or `GraphferryError`, nothing changes."""

_SETTLE_S = 0.5  # how long files must stand still before they are read


class Repository:
    """A request's model name is only ever a key here, never a part of a path."""

    def __init__(self, scan: Scan, loader: Loader) -> None:
        self._scan, self._loader = scan, loader
        self._changing = threading.Lock()
        self._stopped = threading.Event()
        self._poller: threading.Thread | None = None
        self._retired: list[Batcher] = []
        self._missing: set[str] = set()
        self._scan_problem: str | None = None
        self._has_started = False
        try:
            self._places = scan()
        except OSError as error:
            raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None
        # Replaced whole, so that any thread may read it.
        self.models = {name: self._new(name) for name in self._places}
        # A model that arrives broken later must not take every replica out of service at once.
        self._awaited = list(self.models.values())

    @property
    def is_ready(self) -> bool:
        is_loaded = all(model.served or model.is_unloaded for model in self._awaited)
        return self._has_started and is_loaded and not self._stopped.is_set()

    def is_model_ready(self, name: str, version: str) -> bool:
        model = self.models.get(name)
        return model is not None and version in model.served and not self._stopped.is_set()

    def model(self, name: str) -> Versions:
        if model := self.models.get(name):
            return model
        raise StatusError(
            StatusCode.NOT_FOUND, f"there is no model {quote(name)}, only {listing(self.models)}"
        )

    def batcher(self, name: str, version: str) -> Batcher:
        """Return who runs that model. An empty version means the newest."""
        model = self.model(name)
        served = model.served
        if batcher := served.get(version):
            return batcher
        if served:
            known = ", ".join(filter(None, served))
            raise StatusError(
                StatusCode.NOT_FOUND,
                f"version {quote(version)} of model {name!r} is not served, only {known}",
            )
        if model.is_unloaded:
            raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} has been unloaded")
        if model.problems:
            raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} failed to load; see the server's log")
        raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} is still loading")

    def start(self, poll_seconds: float) -> None:
        """Load every model that can be loaded, and then watch the files. It is an error only if none can."""
        with self._changing:
            for name, place in self._places.items():
                self.models[name].load(place, len(self._places))
            release_freed_memory()
        if not any(model.served for model in self.models.values()):
            problems = [
                model.describe(version) for model in self.models.values() for version in model.problems
            ]
            raise GraphferryError("\n".join(problems))
        for model in self.models.values():
            model.log_problems({})
        self._has_started = True
        if poll_seconds:
            self._poller = threading.Thread(target=self._watch, args=[poll_seconds], name="poll", daemon=True)
            self._poller.start()

    def load(self, name: str) -> None:
        with self._changing:
            if self._stopped.is_set():
                raise StatusError(StatusCode.UNAVAILABLE, "the server is stopping")
            self._rescan()
            model = self.model(name)
            if name not in self._places:
                raise StatusError(StatusCode.NOT_FOUND, f"model {name!r} is no longer in the repository")
            model.load(self._places[name], len(self._places))
            model.log_problems({})
            self._tidy()
            if model.problems:
                raise invalid("; ".join(map(model.describe, model.problems)))

    def unload(self, name: str) -> None:
        with self._changing:
            self.model(name).unload()
            self._tidy()

    def drain(self) -> None:
        """Stop reporting ready, and leave the models as they are. Calls are still answered."""
        self._stopped.set()

    def close(self) -> None:
        self.drain()
        if self._poller:
            self._poller.join()
        with self._changing:
            for model in self.models.values():
                model.unload()
            for batcher in self._retired:
                batcher.close()

    def _new(self, name: str) -> Versions:
        return Versions(name, self._loader, self._retire)

    def _retire(self, batcher: Batcher) -> None:
        batcher.retire()
        self._retired.append(batcher)

    def _watch(self, poll_seconds: float) -> None:
        is_changing = False
        while not self._stopped.wait(min(poll_seconds, _SETTLE_S) if is_changing else poll_seconds):
            try:
                with self._changing:
                    is_changing = self._poll()
                    self._tidy()
            except Exception:  # this thread must outlive our own bugs
                log.exception("a poll of the repository failed")

    def _poll(self) -> bool:
        """Return whether a change is waiting to settle."""
        if not self._rescan():
            return False
        missing = self.models.keys() - self._places.keys()
        for name in missing & self._missing:  # twice in a row, so it is not just being replaced
            self.models[name].unload()
            self.models = {other: model for other, model in self.models.items() if other != name}
        self._missing = missing & self.models.keys()
        is_changing = bool(self._missing)
        for name, place in self._places.items():
            if not self._stopped.is_set():
                is_changing |= self.models[name].poll(place, len(self._places))
        return is_changing

    def _rescan(self) -> bool:
        try:
            if not (places := self._scan()):
                raise GraphferryError("it is empty")  # more likely a lost volume than a wish
        except (GraphferryError, OSError) as error:
            if str(error) != self._scan_problem:
                log.warning("the models stay as they are, since the repository cannot be read: %s", error)
            self._scan_problem = str(error)
            return False
        self._places, self._scan_problem = places, None
        self.models = self.models | {name: self._new(name) for name in places if name not in self.models}
        return True

    def _tidy(self) -> None:
        running = [batcher for batcher in self._retired if batcher.is_running]
        if len(running) < len(self._retired):
            release_freed_memory()
        self._retired = running
