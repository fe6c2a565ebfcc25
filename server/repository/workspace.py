"""Where the server keeps its own files for the versions that it serves."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.scratch import scratch_folder


class Workspace:
    """Folders inside one scratch folder, so that one descriptor locks them for any number of models."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leases = ExitStack()
        self._top: Path | None = None  # made on first use, since `TMPDIR` may be read-only or full
        self._is_closed = False

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Lend an empty folder."""
        with self._lock:
            if self._is_closed:
                raise GraphferryError("the server has stopped")
            if self._top is None or not self._top.is_dir():  # systems clean `TMPDIR` now and then
                self._top = self._leases.enter_context(scratch_folder())
            folder = Path(tempfile.mkdtemp(dir=self._top))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._leases.close()
