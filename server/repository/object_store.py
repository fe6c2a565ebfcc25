"""Listing and downloading from S3, Google Cloud Storage or Azure. This module needs the `storage` extra."""

import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import from_url

from graphferry.errors import GraphferryError
from graphferry.server.repository.storage import Unreachable

SCHEMES = ("s3", "gs", "az")
MAX_OBJECTS = 100_000
_PART_BYTES = 8 << 20  # a request has 30 s, whatever its size
_CONNECTIONS = 4
_RETRIES = 2  # few, since a later poll tries again
_RETRY_TIME = timedelta(seconds=10)
_ELAPSED = re.compile(r" in [\d.]+\w+(, after \d+ retries, max_retries: \d+, retry_timeout: \w+ )?")
_REQUEST_ID = re.compile(r"<(RequestId|HostId)>.*?</\1>")
# What the library's summary leaves out.
_CAUSES = {
    "BadScheme": "an http:// endpoint needs AWS_ALLOW_HTTP=true, or its provider's equivalent",
    "ConnectionRefused": "the connection was refused",
    "dns error": "there is no such host",
    "InvalidCertificate": "its certificate is not trusted",
    "TimedOut": "it timed out",
}

Key = tuple[str, ...]


@dataclass(frozen=True)
class StoredObject:
    key: Key
    size: int
    tag: str | None
    written: datetime


class ObjectStore:
    """The objects under a URL. Credentials and endpoints come from the provider's usual variables."""

    def __init__(self, url: str, stopped: threading.Event | None = None) -> None:
        """Once `stopped` is set, a download ends after the parts that are on their way."""
        if url.partition("://")[0] not in SCHEMES:
            raise GraphferryError(f"a URL of models begins with one of {'://, '.join(SCHEMES)}://")
        if not re.fullmatch(r"\w+://[-.\w]+(/[^?#]*)?", url):  # not repeated, since it may hold a secret
            raise GraphferryError("expected a URL such as s3://BUCKET/FOLDER, with no credentials or query")
        self.url = url.rstrip("/")
        self._stopped = stopped or threading.Event()
        with _explained(f"cannot open {self.url}"):
            self._store = from_url(
                self.url, retry_config={"max_retries": _RETRIES, "retry_timeout": _RETRY_TIME}
            )

    def list(self) -> Iterator[StoredObject]:
        count = 0
        with _explained(f"cannot list {self.url}"):
            for page in obstore.list(self._store, chunk_size=1000):
                if (count := count + len(page)) > MAX_OBJECTS:
                    raise GraphferryError(f"there are more than {MAX_OBJECTS:,} objects under {self.url}")
                for each in page:
                    key = tuple(each["path"].split("/"))
                    yield StoredObject(key, each["size"], each["e_tag"], each["last_modified"])

    def read(self, name: str, max_bytes: int) -> bytes:
        with _explained(f"cannot read {self.url}/{name}"):
            response = obstore.get(self._store, name)
            if response.meta["size"] > max_bytes:
                raise GraphferryError(f"{self.url}/{name}: expected a file of at most {max_bytes} bytes")
            return bytes(response.bytes())

    def download(self, objects: Mapping[Path, StoredObject]) -> None:
        """Write each object to its file, as it was when it was listed, or fail."""
        with _explained(f"cannot download from {self.url}"), ThreadPoolExecutor(_CONNECTIONS) as pool:
            for file in objects:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch(exist_ok=False)
            parts = [
                pool.submit(self._download_part, file, each, start)
                for file, each in objects.items()
                for start in range(0, each.size, _PART_BYTES)
            ]
            try:
                for part in parts:
                    part.result()
            finally:
                pool.shutdown(cancel_futures=True)

    def _download_part(self, file: Path, stored: StoredObject, start: int) -> None:
        if self._stopped.is_set():
            raise OSError("the server is stopping")
        key, end = "/".join(stored.key), min(start + _PART_BYTES, stored.size)
        data = obstore.get(self._store, key, options={"range": (start, end), "if_match": stored.tag}).bytes()
        if len(data) != end - start:
            raise OSError(f"{key} was cut short")
        with file.open("r+b") as output:
            output.seek(start)
            output.write(data)


@contextmanager
def _explained(action: str) -> Iterator[None]:
    """Give a failure the same words each time, so that the log has it once."""
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        summary, _, details = str(error).partition("\n\nDebug source")
        message = _REQUEST_ID.sub("", _ELAPSED.sub("", summary))
        message += "".join(f" ({words})" for clue, words in _CAUSES.items() if clue in details)
        raise Unreachable(f"{action}: {' '.join(message.split())[:600]}") from None
