"""The files from which a graph is opened later: on its first call, or when its worker has died."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.repository.files import fingerprint
from graphferry.server.repository.outline import Outline

_remaking = threading.Lock()  # one at a time, since that is done where room is short


class OnnxFiles:
    """A model's file and those that it names, as they are now."""

    def __init__(self, model_file: Path, outline: Outline, folders: ExitStack) -> None:
        """`folders` removes those of ours that hold them."""
        self.model_file = model_file
        self.outline = outline
        self.remove = folders.close
        self._files = [model_file, *(model_file.parent / location for location in outline.named_files)]
        self._fingerprint = fingerprint(self._files)
        self.size = sum(file.stat().st_size for file in self._files if file.exists())

    def has_changed(self) -> bool:
        return fingerprint(self._files) != self._fingerprint


class KeptFiles:
    """Our own copy or export, so that it does not matter what becomes of the originals.

    If `TMPDIR` has no room to spare, or someone clears it, the files are made again when they are needed.
    """

    def __init__(self, files: OnnxFiles, make_again: Callable[[], OnnxFiles]) -> None:
        """`make_again` fails unless the originals are still the same."""
        self._files = files
        self._make_again = make_again
        self._lock = threading.Lock()  # guards `_files` and the rest
        self._borrowers = 0
        self._after_remaking = ExitStack()  # closed when the last borrower has done

    def has_changed(self) -> bool:
        """Whether the files that were last opened are gone, or may now be another model's."""
        return self._files.has_changed()

    @contextmanager
    def lent(self, graph: int) -> Iterator[Path]:
        """Yield a graph's file, to be opened. It is an error if the files change meanwhile."""
        with self._lock:
            if self.has_changed():
                self._remake(keeps_them=graph > 0)
            files = self._files
            self._borrowers += 1
        try:
            yield files.outline.file_of(graph, files.model_file)
            if files.has_changed():
                raise GraphferryError("its files have changed")
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    self._after_remaking.close()

    def make_room(self) -> None:
        """Give the files up, if other loads may need their room."""
        if not has_room_to_keep(self._files.size):
            self._files.remove()

    def close(self) -> None:
        self._files.remove()

    def _remake(self, keeps_them: bool) -> None:
        """A further graph maps its weights, so removing them frees nothing, and the next needs a new copy."""
        if self._borrowers:  # who will find the same
            raise GraphferryError("its files have changed")
        with ExitStack() as afterwards:
            afterwards.enter_context(_remaking)
            self._files.remove()
            self._files = self._make_again()
            if not keeps_them:
                afterwards.callback(self.make_room)
            self._after_remaking = afterwards.pop_all()


def has_room_to_keep(size: int) -> bool:
    """Whether `TMPDIR` has so much free that a safeguard of this size will not crowd out an export."""
    try:
        return shutil.disk_usage(tempfile.gettempdir()).free >= min(32 * size, 2 * size + (1 << 30))
    except OSError:
        return False
