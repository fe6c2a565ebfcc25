"""The folder of `--cache-dir`, which holds exports and tuned models.

An entry is one file, `KEY.zip`, not compressed: `entry.json` and the files that it names. So it appears by
one rename, and the archive's checksums show damage. An entry is copied out before it is used, so replicas
need no locks, and any of them may delete any entry.
"""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

from graphferry.scratch import scratch_folder

log = logging.getLogger(__name__)

Index = Mapping[str, Any]

DEFAULT_BYTES = 10 << 30

_INDEX = "entry.json"
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.zip")
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Shelf:
    folder: Path
    max_bytes: int = DEFAULT_BYTES

    def entry(self, key: str) -> Path:
        return self.folder / f"{key}.zip"

    def take(
        self, key: str, version: int, names: Callable[[Index], Sequence[str]], into: Path
    ) -> Index | None:
        """Return an entry's index, and copy out the files that it `names`. Damage raises nearly any error."""
        entry = self.entry(key)
        if not entry.is_file():
            return None
        with ZipFile(entry) as archive:
            if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed")
            index: Index = json.loads(archive.read(_INDEX))
            if (index["format"], index["key"]) != (version, key):
                raise ValueError("it is another entry")
            for name in names(index):
                (into / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(name) as member, (into / name).open("xb") as file:
                    shutil.copyfileobj(member, file, _CHUNK_BYTES)
        with suppress(OSError):  # the folder may be read-only
            os.utime(entry)
        return index

    def put(self, key: str, version: int, index: Index, names: Sequence[str], source: Path) -> None:
        """Raises `OSError`."""
        text = json.dumps({"format": version, "key": key, **index})
        self.folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(self.folder) as scratch:
            self._make_room(len(text) + sum((source / name).stat().st_size for name in names))
            with ZipFile(scratch / "partial", "w", strict_timestamps=False) as archive:
                archive.writestr(_INDEX, text)
                for name in names:
                    archive.write(source / name, name)
            (scratch / "partial").replace(self.entry(key))

    def _make_room(self, size: int) -> None:
        """Delete the entries that have gone unused for longest, and never a file that is not an entry."""
        if size > self.max_bytes:
            raise OSError(f"its {size:,} bytes are more than --cache-bytes")
        entries = {}
        for file in self.folder.iterdir():
            if _ENTRY_NAME.fullmatch(file.name):
                with suppress(FileNotFoundError):  # another replica was quicker
                    entries[file] = file.stat()
        for file in sorted(entries, key=lambda file: entries[file].st_mtime_ns, reverse=True):
            size += entries[file].st_size
            if size > self.max_bytes:
                log.info("deleting the cache's %s, to stay within --cache-bytes", file)
                file.unlink(missing_ok=True)
