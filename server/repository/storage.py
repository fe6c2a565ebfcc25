"""What the server needs from wherever models are kept: `layout` for a folder, `bucket` for object storage."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from graphferry.server.repository.files import Fingerprint
from graphferry.server.repository.layout import Source
from graphferry.server.repository.retrying import PassingFault


class Unreachable(PassingFault):
    """Files could not be fetched. That says nothing about them, so it is worth trying again."""


class StoredVersion(Protocol):
    def fingerprint(self) -> Fingerprint:
        """Return something that differs once the version's files have changed."""

    def size(self) -> int:
        """Return about how many bytes its files have."""

    def on_disk(self) -> AbstractContextManager[Source]:
        """Lend the files for the length of a block: the originals, or else a copy."""


@dataclass(frozen=True)
class WithExportOptions:
    """A `StoredVersion` whose source says how it is to be exported."""

    stored: StoredVersion
    options_for: Callable[[Source], Mapping[str, Any]]

    def fingerprint(self) -> Fingerprint:
        return self.stored.fingerprint()

    def size(self) -> int:
        return self.stored.size()

    @contextmanager
    def on_disk(self) -> Iterator[Source]:
        with self.stored.on_disk() as source:
            yield replace(source, export_options=self.options_for(source))


class StoredModel(Protocol):
    def config_file(self) -> Path | None: ...

    def side_file(self, path: str, max_bytes: int) -> Path | None:
        """Return a file by its path in the model's folder. One over `max_bytes` need not be fetched."""

    def versions(self, file_name: str | None) -> Mapping[int, StoredVersion]: ...
