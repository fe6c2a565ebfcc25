"""What tuning has decided for a model, and how that is kept in the cache."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from graphferry.runtime.shelf import Index, Shelf
from graphferry.runtime.tuning.rewriting import DATA_FILE, MODEL_FILE

log = logging.getLogger(__name__)

FORMAT = 1


@dataclass(frozen=True)
class Verdict:
    is_tuned: bool
    detail: str  # what was put in, or why nothing was
    is_lasting: bool = False  # and so worth caching, as a lack of room or of time is not
    passes_off: Sequence[str] = ()  # of the plain model, which then need not be looked for again

    def __str__(self) -> str:
        return f"runs with {self.detail}" if self.is_tuned else f"keeps onnxruntime's kernels: {self.detail}"


class KeptVerdict:
    """One model's place in the cache. No failure here does more than have the model tuned again."""

    def __init__(self, shelf: Shelf, files: Sequence[Path], facts: object) -> None:
        """The verdict follows from the contents of `files`, and from `facts`, which JSON can hold."""
        self._shelf, self._files = shelf, files
        self._written = self._last_written()
        self._key = hashlib.sha256(json.dumps([list(map(digest, files)), facts]).encode()).hexdigest()

    def fetch(self, folder: Path) -> Verdict | None:
        """A tuned model's files are copied into `folder`."""
        try:
            index = self._shelf.take(self._key, FORMAT, _files_of, folder)
            return Verdict(**index["tuning"]) if index else None
        except Exception as error:  # a damaged archive raises nearly any kind
            entry = self._shelf.entry(self._key)
            log.warning("cannot use the cache's %s, so the model is tuned again: %r", entry, error)
            return None

    def store(self, verdict: Verdict, folder: Path) -> None:
        index = {"tuning": asdict(verdict)}
        try:
            if self._last_written() == self._written:
                self._shelf.put(self._key, FORMAT, index, _files_of(index), folder)
        except OSError as error:
            log.warning("a model's tuning is not cached: %s", error)

    def _last_written(self) -> list[int]:
        return [file.stat().st_ctime_ns for file in self._files]


def _files_of(index: Index) -> list[str]:
    return [MODEL_FILE, DATA_FILE] if index["tuning"]["is_tuned"] else []


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
