"""The files from which a version is opened again, when the process that had it open has died."""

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
    """A model's file and its external data, as they are now."""

    def __init__(self, model_file: Path, outline: Outline, folders: ExitStack) -> None:
        """`folders` removes those of ours that hold them."""
        self.model_file = model_file
        self.outline = outline
        self.remove = folders.close
        self._files = [model_file, *(model_file.parent / location for location in outline.weight_files)]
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

    def has_changed(self) -> bool:
        """Whether the files that were last opened are gone, or may now be another model's."""
        return self._files.has_changed()

    @contextmanager
    def lent(self) -> Iterator[Path]:
        """Yield the model's file for one thread to open. It is an error if that changes meanwhile."""
        with ExitStack() as afterwards:
            if self.has_changed():
                afterwards.enter_context(_remaking)
                self._files.remove()
                self._files = self._make_again()
                afterwards.callback(self.make_room)
            yield self._files.model_file
            if self.has_changed():
                raise GraphferryError("its files have changed")

    def make_room(self) -> None:
        """Give the files up, if other loads may need their room."""
        if not has_room_to_keep(self._files.size):
            self._files.remove()

    def close(self) -> None:
        self._files.remove()


def has_room_to_keep(size: int) -> bool:
    """Whether `TMPDIR` has so much free that a safeguard of this size will not crowd out an export."""
    try:
        return shutil.disk_usage(tempfile.gettempdir()).free >= min(32 * size, 2 * size + (1 << 30))
    except OSError:
        return False
