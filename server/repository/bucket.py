"""Which models lie under a URL in object storage. Only a version that is being loaded is downloaded."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from graphferry.clutter import is_clutter
from graphferry.errors import GraphferryError
from graphferry.scratch import scratch_folder
from graphferry.server.repository import files, text_format
from graphferry.server.repository.layout import CONFIG_FILE, ONNX_FILE, VERSION, Source, single_name
from graphferry.server.repository.object_store import Key, ObjectStore, StoredObject
from graphferry.server.repository.storage import Unreachable

Objects = dict[Key, StoredObject]  # by their keys below some folder

_UNSAFE = re.compile(r"^$|[\\\0]|^[A-Za-z]:")  # on some system not just a name


class Bucket:
    """Whether the URL is one model or a repository is settled at the start."""

    def __init__(self, store: ObjectStore, name: str | None, *, is_one_model: bool = False) -> None:
        self.store = store
        if not (objects := self._list()):
            raise GraphferryError(f"there is nothing under {store.url}/")
        is_repository = (ONNX_FILE,) not in objects and any(map(_version_folders, _folders(objects).values()))
        self._name = single_name(
            store.url, is_repository and not is_one_model, name, store.url.rpartition("/")[2]
        )
        self._lease = ExitStack()
        self._scratch = self._lease.enter_context(scratch_folder())
        self._copies: dict[StoredObject, Path] = {}

    def scan(self) -> dict[str, "BucketModel"]:
        """Return the models that are there now, by name."""
        objects = self._list()
        for gone in set(self._copies).difference(objects.values()):  # a copy, since loads add to it
            shutil.rmtree(self._copies.pop(gone).parent)
        if self._name is not None:
            return {self._name: BucketModel(self, self.store.url, objects)} if objects else {}
        return {
            name: BucketModel(self, f"{self.store.url}/{name}", inside)
            for name, inside in _folders(objects).items()
            if name.isprintable()
        }

    def copy_of(self, original: StoredObject, max_bytes: int) -> Path:
        """Return a copy that stays the same file until the object changes."""
        name = original.key[-1]
        if original.size > max_bytes:
            raise GraphferryError(f"{name}: expected a file of at most {max_bytes} bytes")
        if original not in self._copies:
            with _download(self.store, {(name,): original}) as copy:
                folder = tempfile.mkdtemp(dir=self._scratch)
                self._copies[original] = (copy / name).rename(Path(folder, name))
        return self._copies[original]

    def close(self) -> None:
        self._lease.close()

    def _list(self) -> Objects:
        objects = {each.key: each for each in self.store.list() if not any(map(_is_ignored, each.key))}
        # Consoles make an empty object for each folder.
        folders = {key[:depth] for key in objects for depth in range(1, len(key))}
        return {key: each for key, each in objects.items() if key not in folders}


@dataclass(frozen=True)
class BucketModel:
    bucket: Bucket
    url: str
    objects: Objects

    def config_file(self) -> Path | None:
        return self.side_file(CONFIG_FILE, text_format.MAX_BYTES)

    def side_file(self, path: str, max_bytes: int) -> Path | None:
        original = self.objects.get(PurePosixPath(path).parts)
        return self.bucket.copy_of(original, max_bytes) if original else None

    def versions(self, file_name: str | None) -> dict[int, "BucketVersion"]:
        """A model without version folders is version 1."""
        store, folders = self.bucket.store, _version_folders(self.objects)
        if not folders:
            return {1: BucketVersion(store, self.url, self.objects, file_name)}
        if (ONNX_FILE,) in self.objects:
            raise GraphferryError(
                f"{self.url} holds both {ONNX_FILE} and version folders; keep one or the other"
            )
        return {
            int(name): BucketVersion(store, f"{self.url}/{name}", inside, file_name)
            for name, inside in folders.items()
        }


@dataclass(frozen=True)
class BucketVersion:
    store: ObjectStore
    url: str
    objects: Objects
    file_name: str | None

    def fingerprint(self) -> files.Fingerprint:
        return (frozenset(self.objects.values()),)

    def size(self) -> int:
        return sum(each.size for each in self.objects.values())

    @contextmanager
    def on_disk(self) -> Iterator[Source]:
        if len(self.objects) > files.MAX_FILES:
            raise GraphferryError(f"{self.url} holds more than {files.MAX_FILES} files")
        with _download(self.store, self.objects) as folder:
            try:
                yield replace(Source.in_folder(folder, (folder,), self.file_name), is_download=True)
            except GraphferryError as error:
                raise GraphferryError(str(error).replace(str(folder), self.url)) from None


@contextmanager
def _download(store: ObjectStore, objects: Objects) -> Iterator[Path]:
    """Lend a folder that gets its name only once it holds all of the objects."""
    with scratch_folder() as scratch:
        partial = (scratch / "partial").resolve()
        if (size := sum(each.size for each in objects.values())) > shutil.disk_usage(scratch).free:
            raise Unreachable(
                f"{tempfile.gettempdir()} has no room for {size:,} bytes; TMPDIR chooses the folder"
            )
        store.download(
            {files.confine(partial.joinpath(*key), [partial]): each for key, each in objects.items()}
        )
        yield partial.rename(partial.with_name("whole"))


def _is_ignored(name: str) -> bool:
    return is_clutter(name) or bool(_UNSAFE.search(name))


def _folders(objects: Objects) -> dict[str, Objects]:
    folders: dict[str, Objects] = {}
    for key, each in objects.items():
        if len(key) > 1:
            folders.setdefault(key[0], {})[key[1:]] = each
    return folders


def _version_folders(objects: Objects) -> dict[str, Objects]:
    return {name: inside for name, inside in _folders(objects).items() if VERSION.fullmatch(name)}
