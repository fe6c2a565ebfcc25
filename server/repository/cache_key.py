"""What an export depends on, as one digest. Whatever is in doubt is included: a miss only costs time."""

import hashlib
import json
import os
import platform
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from graphferry import errors
from graphferry.custom_ops import has_library, library_file
from graphferry.errors import GraphferryError
from graphferry.scratch import is_scratch
from graphferry.server.repository.files import MAX_FILES, Fingerprint, confine, fingerprint
from graphferry.server.repository.layout import Source

_WHOLE_MODELS = (".gfp", ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")  # nothing beside these is read
_MAX_BYTES_AROUND = 1 << 30  # of other files, in the folder of a model that is named by one of its files

Files = Mapping[str, Path]  # by names that are the same on every machine


class Uncacheable(Exception):
    """Why no key can stand for an export."""


class Tools:
    """The code that exports, as it was when the server started.

    Our version is the same from one commit to the next, and so may a plugin's be. So their files count.
    """

    def __init__(self, plugins: Sequence[str], op_libraries: Sequence[Path]) -> None:
        self.plugins = plugins
        self._modules = plugins_modules(plugins)
        self._unforeseen: set[str] = set()
        files = {f"graphferry/{name}": file for name, file in _our_files()}
        files |= {"our library": library_file()} if has_library() else {}
        files |= {f"library {number}": Path(file) for number, file in enumerate(op_libraries)}
        files |= {f"plugin {n}": Path(each) for n, each in enumerate(plugins) if each.lower().endswith(".py")}
        files |= {f"module {name}": file for name, file in self._modules.items()}
        self._files = [file.absolute() for file in files.values()]
        self._fingerprint = fingerprint(self._files)
        self.digest = _digest(files, sys.version_info, platform.machine(), sys.platform, _installed())

    def note_use_of(self, modules: set[str]) -> None:
        """Take note of what `plugins_modules` found after an export."""
        self._unforeseen |= modules - self._modules.keys()

    def check(self) -> None:
        """Refuse to vouch for an export that other code may have made."""
        if self._unforeseen:
            raise Uncacheable(
                f"a plugin imports {min(self._unforeseen)} only once it runs, and not at its top"
            )
        if fingerprint(self._files) != self._fingerprint:
            raise Uncacheable("graphferry, a plugin or an op library has changed since the server started")


@dataclass(frozen=True)
class Key:
    digest: str
    sources: "Sources"
    fingerprint: tuple[list[str], Fingerprint]

    def check(self) -> None:
        """Refuse to vouch for an export that may have read other files than the digest did."""
        if _state(self.sources.files()) != self.fingerprint:
            raise Uncacheable("its files changed while it was being exported")


@dataclass(frozen=True)
class Sources:
    """The files that an export may read."""

    source: Source
    reads_yaml: bool
    cache_dir: Path  # which may lie among them

    def key(self, *facts: object) -> Key:
        files = self.files()
        state = _state(files)
        path = self.source.path
        try:
            return Key(_digest(files, path.relative_to(self._top()).parts, *facts), self, state)
        except OSError as error:
            raise Uncacheable(str(error)) from None

    def files(self) -> Files:
        path, top = self.source.path, self._top()
        if path.suffix.lower() in _WHOLE_MODELS and path.is_file() and not self.reads_yaml:
            return {path.name: path}
        try:
            files = {file.relative_to(top).as_posix(): file for file in self._under(top)}
            others = set(files.values()).difference(self.source.files()) if top != path else ()
            if sum(file.stat().st_size for file in others) > _MAX_BYTES_AROUND:
                raise Uncacheable("too much else lies around it; serve a folder that holds only the model")
        except (GraphferryError, OSError) as error:
            raise Uncacheable(str(error)) from None
        return files

    def _top(self) -> Path:
        """Given one of a model's files, the exporter looks for the others around it."""
        path = self.source.path
        folder = path if path.is_dir() else path.parent
        return folder.parent if folder.name == "variables" else folder  # as in a SavedModel

    def _under(self, top: Path) -> Iterator[Path]:
        """Hidden files count, since a model may name them. Kubernetes's `..data` only repeats the rest."""
        pending = [top]
        for path in pending:
            if len(pending) > MAX_FILES:
                raise Uncacheable(f"{top} holds more than {MAX_FILES} files")
            real = confine(path, self.source.roots)
            if real.is_file():
                yield path
            elif real == self.cache_dir and path == top:
                raise Uncacheable("the cache has no folder of its own")
            elif real.is_dir() and real != self.cache_dir:
                inside = sorted(path.iterdir())
                pending += [each for each in inside if not _is_never_read(each.name)]


def plugins_modules(plugins: Sequence[str]) -> dict[str, Path]:
    """Return the imported modules that are the plugins' own, or that belong to no installed package."""
    if not plugins:
        return {}
    packages = {plugin.partition(".")[0] for plugin in plugins}
    standard_library = sysconfig.get_path("stdlib")
    found = {}
    for name, module in sys.modules.copy().items():
        package, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and package not in ("graphferry", "__main__", "__mp_main__"):
            is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
            if package in packages or not (is_installed or Path(file).is_relative_to(standard_library)):
                found[name] = Path(file)
    return found


def _is_never_read(name: str) -> bool:
    return name.startswith("..") or name == ".git" or is_scratch(name)


def _our_files() -> Iterator[tuple[str, Path]]:
    top = Path(errors.__file__).parent
    for folder, inner, names in os.walk(top, followlinks=True):
        inner[:] = [name for name in inner if name != "__pycache__"]
        prefix = Path(folder).relative_to(top).as_posix()
        yield from ((f"{prefix}/{name}", Path(folder, name)) for name in names if not name.startswith("."))


def _installed() -> list[str]:
    """Return the name and version of every package, onnxruntime among them, without opening any."""
    names: set[str] = set()
    for folder in sys.path:
        with suppress(OSError):
            names.update(each.name for each in Path(folder).iterdir())
    return sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))


def _state(files: Files) -> tuple[list[str], Fingerprint]:
    return list(files), fingerprint(files.values())


def _digest(files: Files, *facts: object) -> str:
    contents = {}
    for name, file in files.items():
        with file.open("rb") as stream:
            contents[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashlib.sha256(json.dumps([contents, facts], sort_keys=True).encode()).hexdigest()
