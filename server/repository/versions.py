"""Keeping one model's loaded versions in step with its files."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.core.batcher import Batcher
from graphferry.server.repository.config import Config, read_config
from graphferry.server.repository.files import Fingerprint, fingerprint
from graphferry.server.repository.load import Loader
from graphferry.server.repository.storage import StoredModel, StoredVersion, Unreachable

log = logging.getLogger(__name__)


@dataclass
class _Survey:
    """A model's files at one moment. Two are equal if nothing changed in between."""

    problem: str | None = None
    config_fingerprint: Fingerprint = ()
    fingerprints: dict[int, Fingerprint] = field(default_factory=dict)
    sources: Mapping[int, StoredVersion] = field(default_factory=dict, compare=False)
    config: Config = field(default_factory=Config, compare=False)


@dataclass
class _Attempt:
    """The last try at loading a version."""

    fingerprint: Fingerprint
    weight_files: list[Path]
    problem: str | None
    is_final: bool  # or it is worth repeating on the same files


class Versions:
    """One thread at a time changes this. `served` and `problems` are replaced whole, so any may read them."""

    def __init__(self, name: str, loader: Loader, retire: Callable[[Batcher], None]) -> None:
        self.name = name
        self.served: dict[str, Batcher] = {}  # by version; "" is the newest
        self.problems: dict[str, str] = {}  # by version; "" is the model as a whole
        self.is_unloaded = False
        self.loads: Counter[str] = Counter(success=0, failure=0)
        self._loader, self._retire = loader, retire
        self._attempts: dict[int, _Attempt] = {}
        self._seen: _Survey | None = None
        self._applied: _Survey | None = None

    def batchers(self) -> list[Batcher]:
        return [batcher for version, batcher in self.served.items() if version]

    def poll(self, place: StoredModel, model_count: int) -> bool:
        """Act on changes that have stood still since the last poll. Return whether any are waiting."""
        if self.is_unloaded:
            return False
        seen, self._seen = self._seen, self._survey(place)
        is_settled = all(attempt.is_final for attempt in self._attempts.values())
        if self._seen == seen and (self._seen != self._applied or not is_settled):
            known = self.problems
            self._apply(self._seen, model_count)
            self.log_problems(known)
        return self._seen != self._applied

    def load(self, place: StoredModel, model_count: int) -> None:
        """Act on the files as they are, and try again whatever has failed."""
        self.is_unloaded, self._applied = False, None
        self._attempts = {
            version: attempt for version, attempt in self._attempts.items() if not attempt.problem
        }
        self._apply(self._survey(place), model_count)

    def unload(self) -> None:
        self.is_unloaded, self.problems, self._attempts = True, {}, {}
        self._serve({})

    def _survey(self, place: StoredModel) -> _Survey:
        survey = _Survey()
        try:
            config_file = place.config_file()
            survey.config_fingerprint = fingerprint([config_file] if config_file else [])
            survey.config = read_config(config_file)
            survey.sources = place.versions(survey.config.file_name)
            for version, source in survey.sources.items():
                attempt = self._attempts.get(version)
                survey.fingerprints[version] = source.fingerprint() + fingerprint(
                    attempt.weight_files if attempt else ()
                )
        except (GraphferryError, OSError) as error:
            survey.problem = str(error)
        return survey

    def _apply(self, survey: _Survey, model_count: int) -> None:
        applied, self._applied = self._applied, survey
        if survey.problem:
            self.problems = {"": survey.problem}
            return
        if applied is None or applied.config_fingerprint != survey.config_fingerprint:
            for remark in _remarks(self.name, survey.config):
                log.warning("model %r: %s", self.name, remark)

        candidates, wanted = survey.config.choose(list(survey.sources))
        chosen: dict[int, Batcher] = {}
        problems = {}
        for version in candidates:
            if len(chosen) == wanted:
                break
            if version not in survey.sources:
                problems[str(version)] = "config.pbtxt lists it, but there is no such folder"
                continue
            batcher, problem = self._version(version, survey, model_count)
            if batcher:
                chosen[version] = batcher
            if problem:
                problems[str(version)] = problem
        if chosen:  # otherwise the old versions are better than none
            self._serve(chosen)
        self._attempts = {
            version: attempt
            for version, attempt in self._attempts.items()
            if version in survey.sources and (attempt.is_final or str(version) in problems)
        }
        self.problems = (
            problems if candidates else {"": "the version policy of config.pbtxt lists no version"}
        )

    def _version(self, version: int, survey: _Survey, model_count: int) -> tuple[Batcher | None, str | None]:
        """Return the best batcher that there is for a version, and what is wrong with its files."""
        current, attempt = self.served.get(str(version)), self._attempts.get(version)
        is_unchanged = attempt and attempt.fingerprint == (
            survey.config_fingerprint,
            survey.fingerprints[version],
        )
        if attempt and attempt.is_final and is_unchanged and (current or attempt.problem):
            return current, attempt.problem

        source, batcher, problem = survey.sources[version], None, None
        weight_files: dict[Path, Fingerprint] = {}
        before: Fingerprint = ()
        is_final = True
        try:
            before = source.fingerprint()
            with source.on_disk() as local:
                watched = weight_files if local is source else {}  # a copy's files are about to go
                batcher = self._loader.load(
                    self.name, str(version), local, survey.config, model_count, watched
                )
            if source.fingerprint() != before or any(
                fingerprint([file]) != was for file, was in weight_files.items()
            ):
                raise GraphferryError("its files changed while it was loading")
        except Exception as error:
            if not isinstance(
                error, GraphferryError | OSError
            ):  # our own bug is no reason to drop other models
                log.exception("unexpected error in loading model %r", self.name)
            if batcher:
                self._retire(batcher)
            batcher, problem, is_final = None, str(error) or repr(error), not isinstance(error, Unreachable)
        survey.fingerprints[version] = sum(weight_files.values(), before)
        self._attempts[version] = _Attempt(
            (survey.config_fingerprint, survey.fingerprints[version]), [*weight_files], problem, is_final
        )
        self.loads["failure" if problem else "success"] += 1
        return batcher or current, problem

    def _serve(self, chosen: dict[int, Batcher]) -> None:
        old = self.batchers()
        newest = {"": chosen[max(chosen)]} if chosen else {}
        self.served = {str(version): chosen[version] for version in sorted(chosen)} | newest
        for batcher in old:
            if batcher not in chosen.values():
                log.info("retiring model %r version %s", self.name, batcher.version)
                self._retire(batcher)

    def log_problems(self, known: dict[str, str]) -> None:
        for version, problem in self.problems.items():
            if known.get(version) != problem:
                log.error("%s", self.describe(version))

    def describe(self, version: str) -> str:
        which = f" version {version}" if version else ""
        return f"cannot load model {self.name!r}{which}: {self.problems[version]}"


def _remarks(name: str, config: Config) -> Iterator[str]:
    if config.ignored:
        yield f"these fields of config.pbtxt have no effect: {', '.join(config.ignored)}"
    if config.message.name not in ("", name):
        yield f"config.pbtxt calls it {config.message.name!r}, which has no effect"
