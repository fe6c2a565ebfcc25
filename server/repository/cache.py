"""Exports and their outlines, kept from one server to the next.

An entry is one file, `KEY.zip`, not compressed: `entry.json`, `model.onnx` and the files that it names. So it
appears by one rename, and the archive's checksums show damage. A server copies an entry out before it uses
it, so replicas need no locks, and any of them may delete any entry.
"""

import json
import logging
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self
from zipfile import ZIP_STORED, ZipFile

from graphferry.scratch import scratch_folder
from graphferry.server.repository.cache_key import Key, Sources, Tools, Uncacheable
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

FORMAT = 2

_INDEX = "entry.json"
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.zip")
_CHUNK_BYTES = 1 << 20


class Cache:
    """No failure here fails a load: the model is exported instead."""

    def __init__(self, folder: Path, max_bytes: int, tools: Tools, tags: str | None = None) -> None:
        """`tags` choose the graph of each SavedModel."""
        self.tools = tools
        self._folder = Path(os.path.realpath(folder))
        self._max_bytes = max_bytes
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
        sources = Sources(source, reads_yaml, self._folder)
        return sources.key(FORMAT, self.tools.digest, is_pipeline, self._tags, dict(source.export_options))

    def fetch(self, key: Key, folder: Path) -> Outline | None:
        """Copy an entry's files into a new folder, if there is a sound one."""
        entry = self._entry(key)
        try:
            if not entry.is_file():
                return None
            outline = _unpack(entry, key, folder)
        except Exception as error:  # a damaged archive raises nearly any kind
            log.warning("cannot use the cache's %s, so the model is exported again: %r", entry, error)
            shutil.rmtree(folder, ignore_errors=True)
            return None
        with suppress(OSError):  # the cache may be read-only
            os.utime(entry)
        return outline

    def store(self, key: Key, folder: Path, outline: Outline) -> None:
        names = _names(outline)
        index = json.dumps({"format": FORMAT, "key": key.digest, "outline": outline.as_json()})
        try:
            key.check()
            self.tools.check()
            self._folder.mkdir(parents=True, exist_ok=True)
            with scratch_folder(self._folder) as scratch:
                self._make_room(len(index) + sum((folder / name).stat().st_size for name in names))
                with ZipFile(scratch / "partial", "w", strict_timestamps=False) as archive:
                    archive.writestr(_INDEX, index)
                    for name in names:
                        archive.write(folder / name, name)
                (scratch / "partial").replace(self._entry(key))
        except (OSError, Uncacheable) as error:
            log.warning("the export of %s is not cached: %s", key.sources.source.path, error)

    def _entry(self, key: Key) -> Path:
        return self._folder / f"{key.digest}.zip"

    def _make_room(self, size: int) -> None:
        """Delete the entries that have gone unused for longest, and never a file that is not an entry."""
        if size > self._max_bytes:
            raise Uncacheable(f"its {size:,} bytes are more than --cache-bytes")
        entries = {}
        for file in self._folder.iterdir():
            if _ENTRY_NAME.fullmatch(file.name):
                with suppress(FileNotFoundError):  # another replica was quicker
                    entries[file] = file.stat()
        for file in sorted(entries, key=lambda file: entries[file].st_mtime_ns, reverse=True):
            size += entries[file].st_size
            if size > self._max_bytes:
                log.info("deleting the cache's %s, to stay within --cache-bytes", file)
                file.unlink(missing_ok=True)


def _names(outline: Outline) -> list[str]:
    return [ONNX_FILE, *map(str, outline.named_files)]


def _unpack(entry: Path, key: Key, folder: Path) -> Outline:
    with ZipFile(entry) as archive:
        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        index = json.loads(archive.read(_INDEX))
        if (index["format"], index["key"]) != (FORMAT, key.digest):
            raise ValueError("it is another entry")
        outline = Outline.from_json(index["outline"])
        for name in _names(outline):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(name) as member, (folder / name).open("xb") as file:
                shutil.copyfileobj(member, file, _CHUNK_BYTES)
    return outline
