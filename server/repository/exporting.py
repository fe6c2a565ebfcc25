"""Exporting a model and reading its outline: from the cache, or in a child where that gives the same."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from graphferry.errors import GraphferryError
from graphferry.server.core.status import listing
from graphferry.server.repository.cache import Cache
from graphferry.server.repository.cache_key import Key, Uncacheable, plugins_modules
from graphferry.server.repository.files import confine
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, read_outline_of, with_further_graphs
from graphferry.server.repository.reasons import without_paths
from graphferry.server.repository.registrations import Registrations
from graphferry.server.repository.retrying import PassingFault, may_pass
from graphferry.server.workers.pool import Pool
from graphferry.server.workers.worker import WorkerDied

log = logging.getLogger(__name__)

T = TypeVar("T")

_NO_PIPELINE = "%s is served as it is: it has no YAML file that lists a pipeline's steps"
_UNCHECKED: Mapping[str, Any] = {"check": False}

Convert = Callable[[Path, Path], object]
"""Writes a framework's model, at the first path, as `model.onnx` in the second."""

BuildPipeline = Callable[[Path, Path], bool]
"""Does so with the steps of the model's YAML file around it, or returns False if it has no such file."""


class SelfContained(partial[Any]):
    """The command's `Convert` or `BuildPipeline`, which depends only on its source and the settings."""


@dataclass(frozen=True)
class Exporter:
    pool: Pool
    convert: Convert | None = None
    build_pipeline: BuildPipeline | None = None
    has_user_library: bool = False  # of custom kernels, which bears on batching
    registrations: Registrations = field(default_factory=Registrations)
    cache: Cache | None = None

    def outline(self, file: Path) -> Outline:
        return self._read(read_outline_of, file)

    def with_further_graphs(self, outline: Outline, folder: Path) -> Outline:
        return self._read(with_further_graphs, outline, folder) if outline.further_files else outline

    def needs_this_process(self, outline: Outline) -> bool:
        """Whether the model runs a Python kernel that no child has."""
        return any(map(self.registrations.own_ops().get, outline.all_custom_ops))

    def may_be_pipeline(self, source: Source) -> bool:
        if self.build_pipeline is None:
            return False
        yaml_files = [confine(file, source.roots) for file in source.yaml_files()]
        may_be_archive = not (source.is_onnx or source.path.is_dir() or source.export_options)
        if yaml_files or may_be_archive:  # which may hold one
            return True
        log.info(_NO_PIPELINE, source.path)
        return False

    def pipeline(self, source: Source, folder: Path) -> Outline | None:
        """Write a model with its pipeline into a new folder, or return None if it has none."""
        assert self.build_pipeline
        outline = self._made_by(self.build_pipeline, source, folder, is_pipeline=True)
        if outline is None:
            log.info(_NO_PIPELINE, source.path)
        return outline

    def export(self, source: Source, folder: Path) -> Outline:
        """Write a framework's model as `model.onnx` in a new folder, with its pipeline if it has one."""
        if self.may_be_pipeline(source) and (outline := self.pipeline(source, folder)):
            return outline
        if self.convert is None:
            raise GraphferryError(f"{source.path} is not an ONNX model; export it first")
        outline = self._made_by(self.convert, source, folder, is_pipeline=False)
        assert outline
        return outline

    def _read(self, read: Callable[..., Outline], *arguments: Any) -> Outline:
        outline = self._in_a_child("reading it", read, *arguments, self.has_user_library)
        if self.registrations.own_ops().keys() & outline.all_custom_ops:  # a child lacks their declarations
            return read(*arguments, self.has_user_library)
        return outline

    def _made_by(self, function: Convert, source: Source, folder: Path, is_pipeline: bool) -> Outline | None:
        key = self._key(function, source, is_pipeline)
        if self.cache and key and (outline := self.cache.fetch(key, folder)):
            log.info("the export of %s comes from the cache", source.path)
            return outline
        has_written = self._run(function, source, folder)
        if is_pipeline and not has_written:
            return None
        outline = self.with_further_graphs(self.outline(folder / ONNX_FILE), folder)
        outline = _with_problems_relative_to(outline, source.path.parent, folder.parent)
        if self.cache and key and not _has_passing_problem(outline):
            self.cache.store(key, folder, outline)
        return outline

    def _key(self, function: Convert, source: Source, is_pipeline: bool) -> Key | None:
        if self.cache is None:
            return None
        try:
            if not self._is_self_contained(function):
                raise Uncacheable("it depends on a function, a rule or an op of the caller's own")
            return self.cache.key(source, is_pipeline)
        except Uncacheable as reason:
            log.warning("the export of %s is not cached: %s", source.path, reason)
            return None

    def _is_self_contained(self, function: Convert) -> bool:
        is_known = _is_our_export(function) or isinstance(function, SelfContained)
        return is_known and not self.registrations.has_own

    def _run(self, function: Convert, source: Source, folder: Path) -> object:
        is_self_contained = self._is_self_contained(function)
        if options := _options_for(function, source):
            function = partial(function, **options)
        if not is_self_contained:
            return function(source.path, folder)
        plugins = self.cache.tools.plugins if self.cache else ()
        write = partial(self._in_a_child, "exporting it", _write, source.path, folder, plugins)
        try:
            has_written, modules = write(function)
        except GraphferryError as error:
            has_crashed = isinstance(error.__cause__, WorkerDied) and error.__cause__.is_crash
            if not has_crashed or not _takes(function, _UNCHECKED):
                raise
            # It may have been trying one signature. The load tries each again, where a crash fails only that.
            log.warning("%s is exported again without its check, since %s", source.path, error)
            has_written, modules = write(partial(function, **_UNCHECKED))
        if self.cache:
            self.cache.tools.note_use_of(modules)
        return has_written

    def _in_a_child(self, action: str, function: Callable[..., T], *arguments: Any) -> T:
        try:
            result: T = self.pool.call(_with_plain_errors, function, *arguments)
        except WorkerDied as death:
            raise GraphferryError(f"the process that was {action} {death.how}") from death
        return result


def _is_our_export(function: Convert) -> bool:
    return function is getattr(sys.modules.get("graphferry.exporter.pipeline"), "export", None)


def _takes(function: Convert, options: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(Path(), Path(), **options)
    except TypeError:
        return False
    return True


def _options_for(function: Convert, source: Source) -> dict[str, Any]:
    """Return the keywords of `graphferry.export` that the function has to be given."""
    options = dict(source.export_options)
    if options and not _takes(function, options):
        raise GraphferryError(
            f"config.pbtxt chooses its {listing(options)}, which this kind of export cannot be told; "
            "export it first"
        )
    if _is_our_export(function) or (options and isinstance(function, SelfContained)):
        options["all_signatures"] = options.keys() <= {"tag"}  # the others describe one graph
    return options


def _has_passing_problem(outline: Outline) -> bool:
    entries = outline.index.entries.values() if outline.index else ()
    return any(may_pass(GraphferryError(entry.problem)) for entry in entries if entry.problem)


def _with_problems_relative_to(outline: Outline, *folders: Path) -> Outline:
    """Callers are told the problems, also by a server that finds them in the cache."""
    if outline.index is None:
        return outline
    entries = {
        name: replace(entry, problem=entry.problem and without_paths(entry.problem, *folders))
        for name, entry in outline.index.entries.items()
    }
    return replace(outline, index=replace(outline.index, entries=entries))


def _write(source: Path, folder: Path, plugins: Sequence[str], function: Convert) -> tuple[bool, set[str]]:
    """Return whether it wrote a model, and the modules that the plugins may have used for that."""
    return bool(function(source, folder)), set(plugins_modules(plugins))


def _with_plain_errors(function: Callable[..., T], *arguments: Any) -> T:
    """Pickling drops an error's causes, which are what shows that it may pass."""
    try:
        return function(*arguments)
    except Exception as error:
        if not isinstance(error, GraphferryError | OSError | MemoryError):
            log.exception("unexpected error in preparing a model")
        raise (PassingFault if may_pass(error) else GraphferryError)(str(error) or repr(error)) from None
