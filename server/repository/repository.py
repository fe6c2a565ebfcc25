"""The models that a server has, kept in step with the files."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.core.ensemble import Member
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid, listing, quote, stopping
from graphferry.server.process import release_freed_memory
from graphferry.server.repository.building import Builder
from graphferry.server.repository.catalog import Catalog, Entry
from graphferry.server.repository.membership import awaited_by, ensembles_of, members_below, needed_only_by
from graphferry.server.repository.model_list import ModelList
from graphferry.server.repository.turns import Turns
from graphferry.server.repository.versions import NEWEST, Versions, versions_to_serve
from graphferry.server.settings import Settings
from graphferry.server.telemetry.snapshot import Snapshot

log = logging.getLogger(__name__)

_SETTLE_S = 0.5  # how long files must stand still before they are read
_TIDY_S = 0.5
_MAX_FORMER_MODELS = 1000

Loads = dict[Versions, Future[None]]


class Repository:
    """Any thread may look a model up, without a lock. Loads run on threads of their own, in `Turns`.

    A request's model name is only ever a key here, never a part of a path.
    """

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        builder: Builder,
        memory_bytes: int,
        stopped: threading.Event,
    ) -> None:
        """`drain` sets `stopped`, by which storage can give up a download."""
        self._settings = settings
        self._catalog = catalog
        self._builder = builder
        self._turns = Turns(memory_bytes // 4, self._rest)
        self._scanning = threading.Lock()  # held to scan and to submit a load, but never to wait for one
        self._stopped = stopped
        self._deadline = 0.0  # for loads and polls, once it has stopped
        self._threads: list[threading.Thread] = []
        self._retired: dict[Servable, ExitStack] = {}  # that may still be answering their last calls
        self._missing: set[str] = set()  # the models that the last poll did not find
        self._scan_problem: str | None = None  # the last one that was logged
        self._list_problem: str | None = None  # the same, of models.config
        self._has_started = False  # or is sure to, since a model is served
        self._entries: Mapping[str, Entry] = {}
        # These are replaced whole, so that any thread may read them.
        self.models: dict[str, Versions] = {}
        self.former_models: dict[str, Versions] = {}  # the last ones to go
        try:
            if settings.model_config:
                catalog.if_file_has_changed(self._switch_to)
            else:
                self._take(catalog.scan())
        except OSError as error:
            raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None
        # Readiness waits only for these. One that arrives broken later must not take every replica down.
        self._first_models = list(self.models.values())

    @property
    def is_live(self) -> bool:
        return self._builder.loader.is_live

    @property
    def is_ready(self) -> bool:
        is_loaded = all(model.served or model.is_unloaded for model in self._first_models)
        return is_loaded and self.is_live and not self._stopped.is_set()

    def is_model_ready(self, name: str, version: str) -> bool:
        """An ensemble is ready only if its members are."""
        for each in (Member(name, version), *members_below(self.models, name)):
            model = self.models.get(each.name)
            if model is None or each.version not in model.served:
                return False
        return not self._stopped.is_set()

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

    def labelled(self, name: str, label: str) -> Servable:
        model = self.models.get(name)
        labelled = model.labelled if model else {}
        if servable := labelled.get(label):
            return servable
        entry = self._entries.get(name)
        labels = entry.listed.labels if entry else {}
        if label in labels:
            message = f"version {labels[label]} of model {name!r}, labelled {label!r}, is not served"
            raise StatusError(StatusCode.NOT_FOUND, message)
        raise invalid(f"Unrecognized servable version label: {quote(label)}; expected {listing(labels)}")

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
        loads = self._load_all(self._first_models)
        self._keep_doing("tidy", self._tidy, _TIDY_S)
        if poll_seconds:
            self._keep_doing("poll", partial(self._poll, poll_seconds), poll_seconds)
        list_seconds = self._settings.config_poll_seconds
        list_seconds = poll_seconds if list_seconds is None else list_seconds
        if self._settings.model_config and list_seconds:
            self._keep_doing("models.config", partial(self._poll_list, list_seconds), list_seconds)
        problems = self._wait_for(loads)
        if self._has_started:
            return
        is_early = self._catalog.has_base_paths and any(each.size() == 0 for each in self._entries.values())
        if problems and not (is_early and poll_seconds):  # A first version may be on its way.
            raise GraphferryError("\n".join(problems))
        self._has_started = True
        for model in loads:
            self._log_problems(model)

    def load(self, name: str) -> None:
        """Load a model's files as they are now, because a caller asks. It is told what is wrong with them."""
        with self._scanning:
            self._refuse_if_stopping()
            self._rescan()
            model = self.model(name)
            if name not in self._entries:
                raise StatusError(StatusCode.NOT_FOUND, f"model {name!r} is no longer in the repository")
            loads = self._load_all([model])
        problems = self._wait_for(loads)
        with self._scanning:  # Only now is it known whether it is an ensemble.
            if missing := [member for member in awaited_by(self.models, name) if not member.served]:
                loads = self._load_all([*missing, model])
        if missing:
            problems = self._wait_for(loads)
        if loads[model].cancelled() or not model.served:
            self._refuse_if_stopping()
        if problems:
            raise invalid("; ".join(problems))

    def unload(self, name: str, dependents: bool = False) -> None:
        """`dependents` are an ensemble's members, but for those that another ensemble still needs."""
        members = needed_only_by(self.models, name) if dependents else []
        for model in (self.model(name), *members):
            model.unload()

    def use_list(self, models: ModelList) -> None:
        """Serve these models and no others, because a caller asks. It is told of those that do not load."""
        with self._scanning:
            self._refuse_if_stopping()
            self._catalog.check_callers_paths(models)
            loads = self._load_all(self._switch_to(models))
        problems = self._wait_for(loads)
        self._refuse_if_stopping()
        if problems:
            message = f"some models did not become available: {'; '.join(problems)}"
            raise StatusError(StatusCode.UNKNOWN, message)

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

    def _take(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries
        self.models = self.models | {
            name: Versions(name, self._builder, self._retire, partial(self._find_member, name))
            for name in entries
            if name not in self.models
        }

    def _remove(self, names: Collection[str]) -> None:
        removed = {name: self.models[name] for name in names}
        for model in removed.values():
            model.unload()
        self.former_models = dict(list((self.former_models | removed).items())[-_MAX_FORMER_MODELS:])
        self.models = {name: model for name, model in self.models.items() if name not in removed}

    def _switch_to(self, models: ModelList) -> list[Versions]:
        """Return the models to load. If this raises, nothing has changed."""
        entries = self._catalog.find(models)
        if not self._settings.labels_before_loading and (problem := _misplaced_label(entries)):
            self._catalog.forget_other_places()
            raise StatusError(StatusCode.FAILED_PRECONDITION, problem)
        self._catalog.use(models)
        old_list = {name: entry.listed for name, entry in self._entries.items()}
        self._take(entries)
        self._remove(self.models.keys() - entries.keys())
        self._missing = set()
        return [
            model
            for name, model in self.models.items()
            if models[name] != old_list.get(name) or model.problems or not model.served
        ]

    def _find_member(self, ensemble: str, member: Member) -> Scheduler:
        if ensemble in (member.name, *(below.name for below in members_below(self.models, member.name))):
            raise StatusError(StatusCode.FAILED_PRECONDITION, f"model {ensemble!r} is among its own members")
        return self.servable(*member).scheduler()

    def _retire(self, servable: Servable, lease: ExitStack) -> None:
        servable.retire()
        self._retired[servable] = lease

    def _refuse_if_stopping(self) -> None:
        if self._stopped.is_set():
            raise stopping()

    def _load_all(self, models: Iterable[Versions]) -> Loads:
        loads = {}
        for model in models:
            if entry := self._entries.get(model.name):
                model.is_unloaded = False
                loads[model] = self._submit(model, model.load, entry)
        return loads

    def _submit(self, model: Versions, change: Callable[[Entry, int], None], entry: Entry) -> Future[None]:
        def work() -> None:
            before = model.served, model.problems
            change(entry, len(self._entries))
            if (model.served, model.problems) != before:
                self._retry_ensembles_of(model)
            self._log_problems(model)

        return self._turns.submit(model, entry.size() or 0, work)

    def _retry_ensembles_of(self, member: Versions) -> None:
        """One that has loaded follows its members by itself."""
        for model in ensembles_of(self.models, member.name):
            entry = self._entries.get(model.name)
            if entry and (model.problems or self._turns.is_busy(model)):
                self._submit(model, model.load, entry).add_done_callback(_log_our_bug)

    def _waits_for_members(self, model: Versions) -> bool:
        return any(map(self._turns.is_busy, awaited_by(self.models, model.name)))

    def _wait_for(self, loads: Loads) -> list[str]:
        """Wait until the loads have ended, or nobody wants them any more. Return their problems."""
        for model, load in loads.items():
            while not load.done() and not model.is_unloaded:
                wait([load], 0.1)
            if load.done() and not load.cancelled():
                load.result()
        for model in loads:  # An ensemble is tried again whenever a member arrives.
            while model.configured_members and model.problems and not self._stopped.wait(0.01):
                if not self._waits_for_members(model) and not self._turns.is_busy(model):
                    self._log_problems(model)
                    break
        return [problem for model in loads for problem in model.describe_problems()]

    def _log_problems(self, model: Versions) -> None:
        """Until a model is served, the problems may yet become the error of `start`."""
        if self._stopped.is_set():  # which ends loads
            return
        if self._has_started:
            models = [model]
        elif model.served:
            self._has_started = True
            models = list(self.models.values())
        else:
            return
        for each in models:
            if not self._waits_for_members(each):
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

    def _poll_list(self, pause: float) -> float:
        def apply(models: ModelList) -> None:
            for load in self._load_all(self._switch_to(models)).values():
                load.add_done_callback(_log_our_bug)
            log.info("%s now lists %d model(s)", self._settings.path, len(models))

        try:
            with self._scanning:
                self._catalog.if_file_has_changed(apply)
            self._list_problem = None
        except (GraphferryError, OSError) as error:
            if str(error) != self._list_problem:
                log.error("the list of models stays as it is: %s", error)
            self._list_problem = str(error)
        return pause

    def _act_on_changes(self) -> bool:
        """Return whether a change is waiting to settle."""
        missing = self.models.keys() - self._entries.keys()
        deleted = missing & self._missing  # missing twice in a row, so not just being replaced
        if deleted:
            self._remove(deleted)
        self._missing = missing - deleted

        is_change_waiting = bool(self._missing)
        for name, entry in self._entries.items():
            model = self.models[name]
            if self._stopped.is_set():
                break
            if self._turns.is_busy(model):
                model.end_outdated_load(entry)
            elif model.poll(entry):
                self._submit(model, model.update, entry).add_done_callback(_log_our_bug)
            elif model.is_change_waiting:
                is_change_waiting = True
        return is_change_waiting

    def _rescan(self) -> bool:
        """Find the models that there are now. Return whether the repository could be read."""
        try:
            entries = self._catalog.scan()
            if not entries and not self._catalog.has_list:
                raise GraphferryError("it is empty")  # more likely a lost volume than a wish
        except (GraphferryError, OSError) as error:
            if str(error) != self._scan_problem:
                log.warning("the models stay as they are, since the repository cannot be read: %s", error)
            self._scan_problem = str(error)
            return False
        self._scan_problem = None
        self._take(entries)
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


def _misplaced_label(entries: Mapping[str, Entry]) -> str | None:
    for name, entry in entries.items():
        wanted = versions_to_serve(entry) if entry.listed.labels else []
        for label, version in entry.listed.labels.items():
            if version not in wanted:
                return (
                    f"Request to assign label {label!r} to version {version} of model {name!r}, which is not "
                    f"currently available: its folder and its model_version_policy give {wanted or 'none'}"
                )
    return None


def _log_our_bug(load: Future[None]) -> None:
    if not load.cancelled() and load.exception():
        log.error("a load failed inside the server", exc_info=load.exception())
