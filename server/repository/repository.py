"""The models that a server has, kept in step with the files."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.process import release_freed_memory
from graphferry.server.repository.load import Loader
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.storage import StoredModel
from graphferry.server.repository.versions import NEWEST, Versions
from graphferry.server.telemetry.snapshot import Snapshot

log = logging.getLogger(__name__)

Scan = Callable[[], Mapping[str, StoredModel]]
"""Returns the models that exist now. While it raises `OSError` or `GraphferryError`, nothing changes."""

_SETTLE_S = 0.5  # how long files must stand still before they are read


class Repository:
    """Any thread may look a model up, without a lock. Changes take turns.

    A request's model name is only ever a key here, never a part of a path.
    """

    def __init__(self, scan: Scan, preparer: Preparer, loader: Loader) -> None:
        self._scan = scan
        self._preparer = preparer
        self._loader = loader
        self._changing = threading.Lock()
        self._stopped = threading.Event()
        self._poller: threading.Thread | None = None
        self._retired: dict[Servable, ExitStack] = {}  # that may still be answering their last calls
        self._missing: set[str] = set()  # the models that the last poll did not find
        self._scan_problem: str | None = None  # the last one that was logged
        self._has_started = False
        try:
            self._stored = scan()
        except OSError as error:
            raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None
        # Replaced whole, so that any thread may read it.
        self.models = {name: self._new_model(name) for name in self._stored}
        # Readiness waits only for these. One that arrives broken later must not take every replica down.
        self._first_models = list(self.models.values())

    @property
    def is_ready(self) -> bool:
        is_loaded = all(model.served or model.is_unloaded for model in self._first_models)
        return self._has_started and is_loaded and not self._stopped.is_set()

    def is_model_ready(self, name: str, version: str) -> bool:
        model = self.models.get(name)
        return model is not None and version in model.served and not self._stopped.is_set()

    def model(self, name: str) -> Versions:
        model = self.models.get(name)
        if model is None:
            message = f"there is no model {quote(name)}, only {listing(self.models)}"
            raise StatusError(StatusCode.NOT_FOUND, message)
        return model

    def servable(self, name: str, version: str) -> Servable:
        """An empty version means the newest."""
        model = self.model(name)
        served = model.served
        if version in served:
            return served[version]
        if served:
            known = ", ".join(each for each in served if each != NEWEST)
            message = f"version {quote(version)} of model {name!r} is not served, only {known}"
            raise StatusError(StatusCode.NOT_FOUND, message)
        if model.is_unloaded:
            raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} has been unloaded")
        if model.problems:
            raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} failed to load; see the server's log")
        raise StatusError(StatusCode.UNAVAILABLE, f"model {name!r} is still loading")

    def snapshot(self) -> Snapshot:
        snapshot = Snapshot()
        for name, model in self.models.items():
            servables = model.servables()
            snapshot.served_versions[name] = len(servables)
            for servable in servables:
                snapshot.versions[name, servable.version] = servable.totals()
            for outcome, count in model.load_counts.items():
                snapshot.loads[name, outcome] = count
        return snapshot

    def start(self, poll_seconds: float) -> None:
        """Load every model that can be loaded, and then watch the files. It is an error only if none can."""
        with self._changing:
            for name, stored in self._stored.items():
                self.models[name].load(stored, len(self._stored))
            release_freed_memory()
        models = self.models.values()
        if not any(model.served for model in models):
            problems = [model.describe_problem(version) for model in models for version in model.problems]
            raise GraphferryError("\n".join(problems))
        for model in models:
            model.log_problems(already_logged={})
        self._has_started = True
        if poll_seconds:
            self._poller = threading.Thread(target=self._watch, args=[poll_seconds], name="poll", daemon=True)
            self._poller.start()

    def load(self, name: str) -> None:
        """Load a model's files as they are now, because a caller asks. It is told what is wrong with them."""
        with self._changing:
            if self._stopped.is_set():
                raise StatusError(StatusCode.UNAVAILABLE, "the server is stopping")
            self._rescan()
            model = self.model(name)
            if name not in self._stored:
                raise StatusError(StatusCode.NOT_FOUND, f"model {name!r} is no longer in the repository")
            model.load(self._stored[name], len(self._stored))
            model.log_problems(already_logged={})
            self._forget_finished_versions()
            if model.problems:
                raise invalid("; ".join(map(model.describe_problem, model.problems)))

    def unload(self, name: str) -> None:
        with self._changing:
            self.model(name).unload()
            self._forget_finished_versions()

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
            for servable in self._retired:
                servable.close()
            self._forget_finished_versions()
            self._preparer.workspace.close()

    def _new_model(self, name: str) -> Versions:
        return Versions(name, self._preparer, self._loader, self._retire)

    def _retire(self, servable: Servable, lease: ExitStack) -> None:
        servable.retire()
        self._retired[servable] = lease

    def _watch(self, poll_seconds: float) -> None:
        pause = poll_seconds
        while not self._stopped.wait(pause):
            try:
                with self._changing:
                    is_change_waiting = self._poll()
                    self._forget_finished_versions()
                pause = min(poll_seconds, _SETTLE_S) if is_change_waiting else poll_seconds
            except Exception:  # this thread must outlive our own bugs
                log.exception("a poll of the repository failed")

    def _poll(self) -> bool:
        """Return whether a change is waiting to settle."""
        if not self._rescan():
            return False
        missing = self.models.keys() - self._stored.keys()
        deleted = missing & self._missing  # missing twice in a row, so not just being replaced
        for name in deleted:
            self.models[name].unload()
        self.models = {name: model for name, model in self.models.items() if name not in deleted}
        self._missing = missing - deleted

        is_change_waiting = bool(self._missing)
        for name, stored in self._stored.items():
            if self._stopped.is_set():
                break
            if self.models[name].poll(stored, len(self._stored)):
                is_change_waiting = True
        return is_change_waiting

    def _rescan(self) -> bool:
        """Find the models that there are now. Return whether the repository could be read."""
        try:
            stored = self._scan()
            if not stored:
                raise GraphferryError("it is empty")  # more likely a lost volume than a wish
        except (GraphferryError, OSError) as error:
            if str(error) != self._scan_problem:
                log.warning("the models stay as they are, since the repository cannot be read: %s", error)
            self._scan_problem = str(error)
            return False
        self._stored = stored
        self._scan_problem = None
        new_models = {name: self._new_model(name) for name in stored if name not in self.models}
        self.models = self.models | new_models
        return True

    def _forget_finished_versions(self) -> None:
        finished = [servable for servable in self._retired if not servable.is_running]
        for servable in finished:
            self._retired.pop(servable).close()
        if finished:
            release_freed_memory()
