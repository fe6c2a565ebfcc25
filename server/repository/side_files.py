"""The files beside a config.pbtxt that it names: labels, and the first values of state."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from graphferry.errors import GraphferryError
from graphferry.protos.inference import ModelConfig
from graphferry.server.core.status import quote
from graphferry.server.repository import files
from graphferry.server.repository.retrying import PassingFault
from graphferry.server.repository.storage import StoredModel

MAX_BYTES = 64 << 20  # of all of a model's, since the front keeps them
STATE_FOLDER = "initial_state"

_MAX_NAME_BYTES = 255  # of a file


class SideFiles(Mapping[str, bytes]):
    """Contents by their path in the model's folder. What a problem means is for whoever needs the file."""

    def __init__(self) -> None:
        self.fingerprint: files.Fingerprint = ()
        self._contents: dict[str, bytes] = {}
        self._problems: dict[str, str] = {}

    def __getitem__(self, path: str) -> bytes:
        return self._contents[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents)

    def __len__(self) -> int:
        return len(self._contents)

    def read(self, path: str) -> bytes:
        """Like indexing, but the error says why a file is not here."""
        if path not in self._contents:
            raise GraphferryError(f"cannot read {quote(path)}: {self._problems.get(path, 'it is missing')}")
        return self._contents[path]

    def refreshed(self, model: StoredModel, paths: Iterable[str]) -> "SideFiles":
        """Return the files as they are now. They are read only if one has changed."""
        fresh = SideFiles()
        found: dict[str, Path] = {}
        room = MAX_BYTES
        for path in paths:
            try:
                found[path] = _find(model, path, room)
                room -= found[path].stat().st_size
            except PassingFault:
                raise
            except GraphferryError as error:
                fresh._problems[path] = str(error)
        fresh.fingerprint = (*found, *files.fingerprint(found.values()), *fresh._problems.items())
        if fresh.fingerprint == self.fingerprint:
            return self
        for path, file in found.items():
            try:
                fresh._contents[path] = file.read_bytes()
            except PermissionError as error:
                fresh._problems[path] = str(error.strerror)
        return fresh


def named_by(config: ModelConfig) -> list[str]:
    labels = [output.label_filename for output in config.output if output.label_filename]
    first_values = [first for state in config.sequence_batching.state for first in state.initial_state]
    data = [f"{STATE_FOLDER}/{first.data_file}" for first in first_values if first.data_file]
    return list(dict.fromkeys(labels + data))


def is_file_name(text: str) -> bool:
    is_one_part = text != ".." and Path(text).name == text
    return is_one_part and "\0" not in text and len(text.encode()) <= _MAX_NAME_BYTES


def _find(model: StoredModel, path: str, room: int) -> Path:
    if not all(map(is_file_name, PurePosixPath(path).parts)):
        raise GraphferryError("expected a path inside the model's folder")
    file = model.side_file(path, room)
    if file is None or not file.is_file():
        raise GraphferryError("the model's folder has no such file")
    if file.stat().st_size > room:
        raise GraphferryError(f"the files that config.pbtxt names may have {MAX_BYTES} bytes in all")
    return file
