"""The models that a server has, kept in step with the files."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid, listing, quote, stopping
from graphferry.server.process import release_freed_memory
from graphferry.server.repository.building import Builder
from graphferry.server.repository.storage import StoredModel
from graphferry.server.repository.turns import Turns
from graphferry.server.repository.versions import NEWEST, Versions
from graphferry.server.telemetry.snapshot import Snapshot

log = logging.getLogger(__name__)

Scan = Callable[[], Mapping[str, StoredModel]]
"""Returns the models that exist now. While it raises `OSError` or `GraphferryError`, nothing changes."""

_SETTLE_S = 0.5  # how long files must stand still before they are read
_TIDY_S = 0.5


class Repository:
    """Any thread may look a model up, without a lock. Loads run on threads of their own, in `Turns`.

    A request's model name is only ever a key here, never a part of a path.
    """

    def __init__(self, scan: Scan, builder: Builder, memory_bytes: int, stopped: threading.Event) -> None:
        """`drain` sets `stopped`, by which storage can give up a download."""
        self._scan = scan
        self._builder = builder
        self._turns = Turns(memory_bytes // 4, self._rest)
        self._scanning = threading.Lock()  # held to scan and to submit a load, but never to wait for one
        self._stopped = stopped
        self._deadline = 0.0  # for loads and polls, once it has stopped
        self._threads: list[threading.Thread] = []
        self._retired: dict[Servable, ExitStack] = {}  # that may still be answering their last calls
        self._missing: set[str] = set()  # the models that the last poll did not find
        self._scan_problem: str | None = None  # the last one that was logged
        self._has_served = False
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
        return is_loaded and not self._stopped.is_set()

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

    def labelled_version(self, name: str, label: str) -> str:
        model = self.models.get(name)
        labels = model.labels if model else {}
        if label not in labels:
            raise invalid(f"Unrecognized servable version label: {quote(label)}; expected {listing(labels)}")
        return str(labels[label])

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
        """Load every model that can be loaded, and watch the files. It is an error only if none can."""
        loads = {
            model: self._submit(model, model.load, self._stored[model.name]) for model in self._first_models
        }
        self._keep_doing("tidy", self._tidy, _TIDY_S)
        if poll_seconds:
            self._keep_doing("poll", partial(self._poll, poll_seconds), poll_seconds)
        for model, load in loads.items():
            _wait_for(load, model)
        problems = [problem for model in loads for problem in model.describe_problems()]
        if problems and not self._has_served:
            raise GraphferryError("\n".join(problems))

    def load(self, name: str) -> None:
        """Load a model's files as they are now, because a caller asks. It is told what is wrong with them."""
        with self._scanning:
            self._refuse_if_stopping()
            self._rescan()
            model = self.model(name)
            if name not in self._stored:
                raise StatusError(StatusCode.NOT_FOUND, f"model {name!r} is no longer in the repository")
            model.is_unloaded = False
            load = self._submit(model, model.load, self._stored[name])
        _wait_for(load, model)
        if load.cancelled() or not model.served:
            self._refuse_if_stopping()
        if problems := model.describe_problems():
            raise invalid("; ".join(problems))

    def unload(self, name: str) -> None:
        self.model(name).unload()

    def drain(self, deadline: float) -> None:
        """Stop reporting ready, and start no more loads. Calls are still answered."""
        self._deadline = deadline
        self._stopped.set()
        self._turns.close()

    def close(self) -> None:
        """Call this after `drain`. A load that outlasts its deadline is left to end, to no effect."""
        for model in self.models.values():
            model.unload()
        self._turns.wait(self._deadline - time.monotonic())
        for thread in self._threads:
            thread.join(self._deadline - time.monotonic())
        for servable in list(self._retired):
            servable.close()
        self._tidy()

    def _new_model(self, name: str) -> Versions:
        return Versions(name, self._builder, self._retire)

    def _retire(self, servable: Servable, lease: ExitStack) -> None:
        servable.retire()
        self._retired[servable] = lease

    def _refuse_if_stopping(self) -> None:
        if self._stopped.is_set():
            raise stopping()

    def _submit(
        self, model: Versions, change: Callable[[StoredModel, int], None], stored: StoredModel
    ) -> Future[None]:
        def work() -> None:
            change(stored, len(self._stored))
            self._log_problems(model)

        return self._turns.submit(model, _size_of(stored), work)

    def _log_problems(self, model: Versions) -> None:
        """Until a model is served, the problems may yet become the error of `start`."""
        if self._stopped.is_set():  # which ends loads
            return
        if self._has_served:
            model.log_new_problems()
        elif model.served:
            self._has_served = True
            for each in self.models.values():
                each.log_new_problems()

    def _rest(self) -> None:
        self._builder.preparer.rest()
        release_freed_memory()

    def _keep_doing(self, name: str, chore: Callable[[], float], pause: float) -> None:
        """Do a chore after each pause, until the server stops. It returns the next pause."""

        def repeat(pause: float) -> None:
            while not self._stopped.wait(pause):
                try:
                    pause = chore()
                except Exception:  # this thread must outlive our own bugs
                    log.exception("the repository's thread %r met an error", name)

        thread = threading.Thread(target=repeat, args=[pause], name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _poll(self, poll_seconds: float) -> float:
        with self._scanning:
            is_change_waiting = self._rescan() and self._act_on_changes()
        return min(poll_seconds, _SETTLE_S) if is_change_waiting else poll_seconds

    def _act_on_changes(self) -> bool:
        """Return whether a change is waiting to settle."""
        missing = self.models.keys() - self._stored.keys()
        deleted = missing & self._missing  # missing twice in a row, so not just being replaced
        for name in deleted:
            self.models[name].unload()
        self.models = {name: model for name, model in self.models.items() if name not in deleted}
        self._missing = missing - deleted

        is_change_waiting = bool(self._missing)
        for name, stored in self._stored.items():
            model = self.models[name]
            if self._stopped.is_set():
                break
            if self._turns.is_busy(model):
                model.end_outdated_load(stored)
            elif model.poll(stored):
                self._submit(model, model.update, stored).add_done_callback(_log_our_bug)
            elif model.is_change_waiting:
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

    def _tidy(self) -> float:
        """Free what the versions that have finished their last calls still hold."""
        finished = [servable for servable in list(self._retired) if not servable.is_running]
        for servable in finished:
            if lease := self._retired.pop(servable, None):
                lease.close()
        if finished:
            release_freed_memory()
        return _TIDY_S


def _size_of(model: StoredModel) -> int:
    """Return the bytes of the version that will most likely be loaded."""
    try:
        versions = model.versions(None)
        return versions[max(versions)].size()
    except (GraphferryError, OSError):  # the load will say what is wrong
        return 0


def _wait_for(load: Future[None], model: Versions) -> None:
    """Wait until a load has ended, or nobody wants it any more."""
    while not load.done() and not model.is_unloaded:
        wait([load], 0.1)
    if load.done() and not load.cancelled():
        load.result()


def _log_our_bug(load: Future[None]) -> None:
    if not load.cancelled() and load.exception():
        log.error("a load failed inside the server", exc_info=load.exception())
