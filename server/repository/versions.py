"""Keeping one model's loaded versions in step with its files.

Each poll lists the files. Once two polls in a row have found the same, the listing is applied: the versions
that the policy wants are loaded, newest first, and then replace those that were being served.
"""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.core.ensemble import Find, Member
from graphferry.server.core.servable import Servable
from graphferry.server.repository import version_policy
from graphferry.server.repository.building import Builder
from graphferry.server.repository.catalog import Entry
from graphferry.server.repository.config import Config, ConfigReader
from graphferry.server.repository.ensembles import members_of
from graphferry.server.repository.files import Fingerprint, fingerprint
from graphferry.server.repository.model_list import Listed
from graphferry.server.repository.prepare import CHANGED_MEANWHILE
from graphferry.server.repository.retrying import BackOff, may_pass
from graphferry.server.repository.storage import StoredVersion

log = logging.getLogger(__name__)

NEWEST = ""  # in place of a version that is served
WHOLE_MODEL = ""  # in place of a version that has a problem
_MAX_FORMER_VERSIONS = 100


@dataclass
class _Listing:
    """A model's files at one moment. Two are equal if nothing changed in between."""

    listed: Listed
    problem: str | None = None  # why they could not be listed
    config_fingerprint: Fingerprint = ()
    fingerprints: dict[int, Fingerprint] = field(default_factory=dict)
    stored: Mapping[int, StoredVersion] = field(default_factory=dict, compare=False)
    config: Config = field(default_factory=Config, compare=False)

    def fingerprint_of(self, version: int) -> Fingerprint:
        """A change to the config is a change to every version."""
        return (self.config_fingerprint, self.fingerprints[version])


@dataclass
class _Attempt:
    """The last try at loading a version."""

    fingerprint: Fingerprint
    weight_files: list[Path]  # that its ONNX file named
    problem: str | None
    back_off: BackOff | None  # if it is worth another try, even though its files stay the same

    @property
    def is_due_again(self) -> bool:
        return self.back_off is not None and self.back_off.is_due


@dataclass
class _Loading:
    """The try that is under way."""

    version: int
    file_name: str | None
    own_files: Fingerprint
    thread: threading.Thread = field(default_factory=threading.current_thread)
    is_outdated: bool = False


class Versions:
    """One thread at a time may `poll`, `update` or `load`. Any may call the rest, which never wait for those.

    The public attributes are replaced whole, so any thread may read them.
    """

    def __init__(
        self, name: str, builder: Builder, retire: Callable[[Servable, ExitStack], None], find: Find
    ) -> None:
        """`retire` gets a version that is no longer served, and what to close once it has stopped."""
        self.name = name
        self.served: dict[str, Servable] = {}  # by version, and `NEWEST`
        self.problems: dict[str, str] = {}  # by version, or `WHOLE_MODEL`
        self.labelled: dict[str, Servable | None] = {}  # None if the label's version is not served
        self.former_versions: list[int] = []  # that were served, the last one last
        self.members: set[Member] = set()  # of the ensemble that is served, if it is one
        self.configured_members: set[Member] = set()  # that config.pbtxt names now
        self.is_unloaded = False
        self.load_counts = {"success": 0, "failure": 0}
        self._builder = builder
        self._retire = retire
        self._find = find
        self._config_reader = ConfigReader()
        self._attempts: dict[int, _Attempt] = {}
        self._last_polled: _Listing | None = None
        self._last_applied: _Listing | None = None
        self._last_logged: list[str] = []
        self._loading: _Loading | None = None

        self._switching = threading.Lock()  # guards changes of `served` and `problems`, and the rest
        self._leases: dict[Servable, ExitStack] = {}  # on the files that each was opened from
        self._unload_count = 0  # by which a load learns that it has been overtaken

    @property
    def is_change_waiting(self) -> bool:
        return not self.is_unloaded and self._last_polled != self._last_applied

    @property
    def loading_version(self) -> int | None:
        loading = self._loading
        return loading.version if loading else None

    def servables(self) -> list[Servable]:
        """Return the versions that are served, oldest first."""
        return [servable for version, servable in self.served.items() if version != NEWEST]

    def poll(self, entry: Entry) -> bool:
        """Return whether to `update`: a change has stood still since the last poll, or a try is due."""
        if self.is_unloaded:
            return False
        listing = self._list(entry)
        has_stood_still = listing == self._last_polled
        self._last_polled = listing
        for attempt in self._attempts.values():
            if attempt.back_off:
                attempt.back_off.count_poll()
        should_retry = any(attempt.is_due_again for attempt in self._attempts.values())
        return has_stood_still and (self.is_change_waiting or should_retry)

    def update(self, entry: Entry, model_count: int) -> None:
        """Act on what the last poll found, unless the files have changed again."""
        listing = self._list(entry)
        if listing == self._last_polled:
            self._apply(listing, model_count)

    def load(self, entry: Entry, model_count: int) -> None:
        """Act on the files as they are, and try again whatever has failed."""
        self._last_applied = None
        self._last_logged = []
        self._attempts = {version: each for version, each in self._attempts.items() if not each.problem}
        self._apply(self._list(entry), model_count)

    def unload(self) -> None:
        """Serve nothing, and load nothing until `is_unloaded` is cleared."""
        with self._switching:
            self.is_unloaded = True
            self._unload_count += 1
            self.problems = {}
            self.members = set()
            self._serve({}, {})
        if loading := self._loading:
            self._builder.preparer.interrupt(loading.thread)

    def end_outdated_load(self, entry: Entry) -> None:
        """Give up a load whose files have changed or gone. It might never end, and its result is useless."""
        if loading := self._loading:
            with suppress(GraphferryError, OSError):  # the next poll looks again
                version = entry.versions(loading.file_name).get(loading.version)
                if version is None or version.fingerprint() != loading.own_files:
                    loading.is_outdated = True
                    self._builder.preparer.interrupt(loading.thread)

    def describe_problems(self) -> list[str]:
        return [
            f"cannot load model {self.name!r}{'' if version == WHOLE_MODEL else f' version {version}'}: {why}"
            for version, why in self.problems.items()
        ]

    def log_new_problems(self) -> None:
        known, self._last_logged = self._last_logged, self.describe_problems()
        for problem in self._last_logged:
            if problem not in known:
                log.error("%s", problem)

    def _list(self, entry: Entry) -> _Listing:
        listing = _Listing(entry.listed)
        try:
            model = entry.stored
            listing.config = self._config_reader.of(model)
            listing.config_fingerprint = listing.config.fingerprint
            listing.stored = entry.versions(listing.config.file_name)
            for version, stored in listing.stored.items():
                attempt = self._attempts.get(version)
                weight_files = attempt.weight_files if attempt else []
                listing.fingerprints[version] = stored.fingerprint() + fingerprint(weight_files)
        except (GraphferryError, OSError) as error:
            listing.problem = str(error)
        return listing

    def _apply(self, listing: _Listing, model_count: int) -> None:
        unload_count = self._unload_count
        if self.is_unloaded:
            return
        previous = self._last_applied
        self._last_applied = listing
        chosen: dict[int, Servable] = {}
        if listing.problem:
            problems = {WHOLE_MODEL: listing.problem}
        else:
            if previous is None or previous.config_fingerprint != listing.config_fingerprint:
                for warning in _config_warnings(self.name, listing.config):
                    log.warning("model %r: %s", self.name, warning)
            self.configured_members = members_of(listing.config.message)
            chosen, problems = self._choose(listing, model_count)

        with self._switching:
            if self._unload_count != unload_count:
                self._serve({}, {})
                return
            if any(str(version) not in problems for version in chosen):
                self.members = self.configured_members
            # If nothing has loaded, the old versions are better than none.
            chosen = chosen or {int(servable.version): servable for servable in self.servables()}
            stuck = self._stuck_labels(listing.listed.labels, chosen, problems)
            chosen = {int(servable.version): servable for servable in stuck.values()} | chosen
            labels = listing.listed.labels | {label: int(old.version) for label, old in stuck.items()}
            self._serve(chosen, labels)
            self.problems = problems

    def _stuck_labels(
        self, labels: Mapping[str, int], chosen: Collection[int], problems: Collection[str]
    ) -> dict[str, Servable]:
        """A label does not move to a version that has failed to load. Its old version stays in service."""
        return {
            label: old
            for label, version in labels.items()
            if version not in chosen and str(version) in problems and (old := self.labelled.get(label))
        }

    def _choose(self, listing: _Listing, model_count: int) -> tuple[dict[int, Servable], dict[str, str]]:
        """Load what is needed. Return the versions to serve, and what is wrong with others."""
        policy, policy_file = _policy(listing.listed, listing.config)
        candidates, wanted_count = version_policy.choose(policy, listing.stored)
        chosen: dict[int, Servable] = {}
        problems = {}
        for version in candidates:
            if len(chosen) == wanted_count or self.is_unloaded:
                break
            if version not in listing.stored:
                problems[str(version)] = f"{policy_file} lists it, but there is no such folder"
                continue
            servable = self.served.get(str(version))
            if self._needs_loading(version, listing):
                # If the new files are broken, what was loaded from the old ones stays.
                servable = self._try_to_load(version, listing, model_count) or servable
            if servable:
                chosen[version] = servable
            problem = self._attempts[version].problem
            if problem:
                problems[str(version)] = problem
        if not candidates:
            problems[WHOLE_MODEL] = f"the version policy of {policy_file} lists no version"

        for version, attempt in list(self._attempts.items()):
            is_no_longer_wanted = attempt.back_off and str(version) not in problems
            if version not in listing.stored or is_no_longer_wanted:
                del self._attempts[version]
        return chosen, problems

    def _needs_loading(self, version: int, listing: _Listing) -> bool:
        attempt = self._attempts.get(version)
        if attempt is None or attempt.is_due_again or attempt.fingerprint != listing.fingerprint_of(version):
            return True
        if attempt.problem:  # the same files would fail in the same way, at least for now
            return False
        return str(version) not in self.served  # it loaded once, and has been retired since

    def _try_to_load(self, version: int, listing: _Listing, model_count: int) -> Servable | None:
        """Record the attempt, and return the version if it loaded."""
        stored = listing.stored[version]
        own_files: Fingerprint = ()
        weight_files: dict[Path, Fingerprint] = {}
        servable = None
        problem = None
        back_off = None
        lease = ExitStack()
        try:
            own_files = stored.fingerprint()
            loading = self._loading = _Loading(version, listing.config.file_name, own_files)
            if listing.config.message.HasField("ensemble_scheduling"):
                servable = self._builder.build_ensemble(self.name, str(version), listing.config, self._find)
            else:
                servable = self._builder.build(
                    *(self.name, str(version), stored, listing.config, model_count, weight_files, lease),
                    is_unwanted=lambda: self.is_unloaded or loading.is_outdated,
                    predecessor=self._predecessor(version, listing),
                )
            with self._switching:
                self._leases[servable] = lease
        except Exception as error:  # even our own bug is no reason to drop the other models
            if not isinstance(error, GraphferryError | OSError | MemoryError):
                log.exception("unexpected error in loading model %r", self.name)
            lease.close()
            is_outdated = self._loading and self._loading.is_outdated
            problem = CHANGED_MEANWHILE if is_outdated else str(error) or repr(error)
            if may_pass(error):
                last = self._attempts.get(version)
                back_off = last.back_off.longer() if last and last.back_off else BackOff()
        finally:
            self._loading = None

        # The listing could not know the weight files. Add them, or the next poll would see a change.
        listing.fingerprints[version] = sum(weight_files.values(), own_files)
        tried = listing.fingerprint_of(version)
        self._attempts[version] = _Attempt(tried, list(weight_files), problem, back_off)
        self.load_counts["failure" if problem else "success"] += 1
        return servable

    def _predecessor(self, version: int, listing: _Listing) -> Servable | None:
        """Return the version whose calls this one would take over, unless the user has pinned it."""
        newest = self.served.get(NEWEST)
        is_pinned = _policy(listing.listed, listing.config)[0].HasField("specific")
        return newest if newest and version >= int(newest.version) and not is_pinned else None

    def _serve(self, chosen: dict[int, Servable], labels: Mapping[str, int]) -> None:
        """Switch to these versions first and retire the others after, so that no call finds a gap."""
        served = {str(version): chosen[version] for version in sorted(chosen)}
        if chosen:
            served[NEWEST] = chosen[max(chosen)]
        former = [int(servable.version) for servable in self.servables()]
        former = [
            version for version in dict.fromkeys(self.former_versions + former) if version not in chosen
        ]
        self.former_versions = former[-_MAX_FORMER_VERSIONS:]
        self.served = served
        self.labelled = {label: chosen.get(version) for label, version in labels.items()}
        for servable in list(self._leases):
            if servable not in chosen.values():
                log.info("retiring model %r version %s", self.name, servable.version)
                self._retire(servable, self._leases.pop(servable))


def versions_to_serve(entry: Entry) -> list[int]:
    """Return those that the files and the policy ask for now, if all goes well."""
    try:
        config = ConfigReader().of(entry.stored)
        stored = entry.versions(config.file_name)
    except (GraphferryError, OSError):
        return []
    candidates, count = version_policy.choose(_policy(entry.listed, config)[0], stored)
    return [version for version in candidates if version in stored][:count]


def _policy(listed: Listed, config: Config) -> tuple[version_policy.VersionPolicy, str]:
    """Return the policy that applies, and the file that has it."""
    if listed.policy is None:
        return config.message.version_policy, "config.pbtxt"
    return listed.policy, "models.config"


def _config_warnings(name: str, config: Config) -> Iterator[str]:
    if config.ignored:
        yield f"these fields of config.pbtxt have no effect: {', '.join(config.ignored)}"
    if config.message.name not in ("", name):
        yield f"config.pbtxt calls it {config.message.name!r}, which has no effect"
