"""Exports and their outlines, kept from one server to the next."""

import logging
import os
import shutil
from pathlib import Path
from typing import Self

from graphferry.runtime.shelf import Index, Shelf
from graphferry.server.repository.cache_key import Key, Sources, Tools, Uncacheable
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

FORMAT = 2


class Cache:
    """No failure here fails a load: the model is exported instead."""

    def __init__(self, folder: Path, max_bytes: int, tools: Tools, tags: str | None = None) -> None:
        """`tags` choose the graph of each SavedModel."""
        self.tools = tools
        self._shelf = Shelf(Path(os.path.realpath(folder)), max_bytes)
        self._tags = tags

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        """Return the cache that the settings ask for. Their plugins must have been loaded."""
        if settings.cache_dir is None:
            return None
        try:
            tools = Tools(settings.plugins, settings.op_libraries)
            return cls(settings.cache_dir, settings.cache_bytes, tools, settings.tf_serving.tags)
        except OSError as error:
            log.warning("the cache is not used, since code that exports cannot be read: %s", error)
            return None

    def key(self, source: Source, is_pipeline: bool) -> Key:
        """Raises `Uncacheable`."""
        reads_yaml = is_pipeline and bool(source.yaml_files())
        sources = Sources(source, reads_yaml, self._shelf.folder)
        return sources.key(FORMAT, self.tools.digest, is_pipeline, self._tags, dict(source.export_options))

    def fetch(self, key: Key, folder: Path) -> Outline | None:
        """Copy an entry's files into a new folder, if there is a sound one."""
        try:
            index = self._shelf.take(key.digest, FORMAT, lambda index: _names(_outline(index)), folder)
        except Exception as error:  # a damaged archive raises nearly any kind
            entry = self._shelf.entry(key.digest)
            log.warning("cannot use the cache's %s, so the model is exported again: %r", entry, error)
            shutil.rmtree(folder, ignore_errors=True)
            return None
        return _outline(index) if index else None

    def store(self, key: Key, folder: Path, outline: Outline) -> None:
        try:
            key.check()
            self.tools.check()
            self._shelf.put(key.digest, FORMAT, {"outline": outline.as_json()}, _names(outline), folder)
        except (OSError, Uncacheable) as error:
            log.warning("the export of %s is not cached: %s", key.sources.source.path, error)


def _outline(index: Index) -> Outline:
    return Outline.from_json(index["outline"])


def _names(outline: Outline) -> list[str]:
    return [ONNX_FILE, *map(str, outline.named_files)]
