"""Which models there are, and where: those under PATH, or those that a models.config lists."""

import logging
import os
import shlex
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.extras import missing_extra
from graphferry.server.core.status import StatusError, quote
from graphferry.server.repository import model_list, text_format
from graphferry.server.repository.layout import TFLITE_FILE, Layout
from graphferry.server.repository.model_list import Listed, ModelList, is_url
from graphferry.server.repository.storage import StoredModel, StoredVersion
from graphferry.server.settings import Settings

if TYPE_CHECKING:
    from graphferry.server.repository.object_store import ObjectStore

log = logging.getLogger(__name__)

Scan = Callable[[], Mapping[str, StoredModel]]


@dataclass(frozen=True)
class Entry:
    """One model, as a scan found it."""

    found: StoredModel | str  # or why it was not
    listed: Listed = field(default_factory=Listed)
    preferred_file: str | None = None  # in each version's folder that has it, unless the config names another

    @property
    def stored(self) -> StoredModel:
        if isinstance(self.found, str):
            raise GraphferryError(self.found)
        return self.found

    def versions(self, file_name: str | None) -> Mapping[int, StoredVersion]:
        return self.stored.versions(file_name or self.preferred_file)

    def size(self) -> int | None:
        """Return the bytes of the version that will most likely be loaded, or None if that cannot be read."""
        try:
            versions = self.versions(None)
            return versions[max(versions)].size()
        except (GraphferryError, OSError):  # the load will say what is wrong
            return None


class Catalog:
    """One thread at a time may use it."""

    def __init__(self, settings: Settings, stopped: threading.Event, *, watches_yaml: bool) -> None:
        """Once `stopped` is set, storage gives up its downloads."""
        self._settings = settings
        self._stopped = stopped
        self._watches_yaml = watches_yaml
        self._preferred_file = TFLITE_FILE if settings.tf_serving.prefers_tflite else None
        self._places: dict[tuple[str, str | None], tuple[Scan, ExitStack]] = {}  # by path and model's name
        self._own_place = (str(settings.path), settings.name)
        self._file_text: str | None = None  # that the list was last read from
        self._list_store: ObjectStore | None = None  # that has the file, if it is not on a disk
        self._list: ModelList | None = None  # None while the models are those under PATH
        if settings.model_config:
            self._list = {}
        else:
            self._place(*self._own_place)
            _warn_of_unread_list(settings.path)

    @property
    def has_list(self) -> bool:
        return self._list is not None

    @property
    def has_base_paths(self) -> bool:
        """Whether each path is one model's folder of versions, as in TensorFlow Serving."""
        return self._settings.model_config or self._settings.tf_serving.any_base_path

    def scan(self) -> dict[str, Entry]:
        """Return the models that there are now. Raises `OSError` or `GraphferryError` if it cannot tell."""
        if self._list is not None:
            return self.find(self._list)
        scan = self._place(*self._own_place)
        return {name: Entry(stored, Listed(), self._preferred_file) for name, stored in scan().items()}

    def find(self, models: ModelList) -> dict[str, Entry]:
        return {
            name: Entry(self._find(name, listed.base_path), listed, self._preferred_file)
            for name, listed in models.items()
        }

    def use(self, models: ModelList) -> None:
        self._list = models
        self.forget_other_places()

    def forget_other_places(self) -> None:
        if self._list is None:
            in_use = {self._own_place}
        else:
            in_use = {(listed.base_path, name) for name, listed in self._list.items()}
        for key in self._places.keys() - in_use:
            self._places.pop(key)[1].close()

    def if_file_has_changed(self, apply: Callable[[ModelList], object]) -> None:
        """Apply the list in models.config, unless this very text has been. One that fails is tried again."""
        file = str(self._settings.path).removeprefix("file://")
        text = self._download(file) if is_url(file) else model_list.text_of(Path(file))
        if text != self._file_text:
            models = model_list.parse(text, file)
            if models is None:
                log.warning("%s is empty, so it changes nothing", file)
            else:
                apply(models)
            self._file_text = text

    def check_callers_paths(self, models: ModelList) -> None:
        """A server that was given a folder reads nothing outside it, whoever asks."""
        if self.has_base_paths:
            return
        for name, listed in models.items():
            if not _is_inside(listed.base_path, self._settings.path):
                message = (
                    f"the base_path of model {quote(name)} is outside the folder that the server was given"
                )
                raise StatusError(StatusCode.PERMISSION_DENIED, message)

    def close(self) -> None:
        for _, lease in list(self._places.values()):
            lease.close()

    def _download(self, url: str) -> str:
        folder, _, name = url.rpartition("/")
        if "?" in url or "#" in url:  # not repeated, since it may hold a secret
            raise GraphferryError("expected a URL such as s3://BUCKET/models.config, with no query")
        self._list_store = self._list_store or self._store(folder)
        return text_format.decoded(self._list_store.read(name, text_format.MAX_BYTES), url)

    def _find(self, name: str, base_path: str) -> StoredModel | str:
        try:
            return self._place(base_path, name)().get(name) or f"there is nothing under {base_path}"
        except (GraphferryError, OSError) as error:
            return str(error)

    def _place(self, path: str, name: str | None) -> Scan:
        if (path, name) not in self._places:
            with ExitStack() as lease:
                self._places[path, name] = self._open(path, name, lease), lease.pop_all()
        return self._places[path, name][0]

    def _open(self, path: str, name: str | None, lease: ExitStack) -> Scan:
        is_one_model = self.has_base_paths or (path, name) != self._own_place
        if not is_url(path):
            return Layout(Path(path), name, watches_yaml=self._watches_yaml, is_one_model=is_one_model).scan
        store = self._store(path)
        from graphferry.server.repository.bucket import Bucket  # which needs the same extra

        return lease.enter_context(closing(Bucket(store, name, is_one_model=is_one_model))).scan

    def _store(self, url: str) -> "ObjectStore":
        try:
            from graphferry.server.repository.object_store import ObjectStore
        except ModuleNotFoundError:
            raise missing_extra("object storage", "the library obstore", "storage") from None
        return ObjectStore(url, self._stopped)


def _is_inside(base_path: str, path: Path | str) -> bool:
    if is_url(path):
        return f"{base_path}/".startswith(f"{str(path).rstrip('/')}/") and ".." not in base_path.split("/")
    return not is_url(base_path) and Path(os.path.realpath(base_path)).is_relative_to(Path(path).resolve())


def _warn_of_unread_list(path: Path | str) -> None:
    file = Path(path) if Path(path).name == model_list.FILE_NAME else Path(path, model_list.FILE_NAME)
    if not is_url(path) and os.path.lexists(file):
        log.warning(
            "%s is not being read, so its names, versions and labels do not apply. To use it, run "
            "`graphferry serve --model-config %s` or `graphferry tf-serving --model_config_file=%s`",
            *(file, shlex.quote(str(file)), shlex.quote(str(file))),
        )
