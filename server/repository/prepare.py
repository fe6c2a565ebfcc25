"""The first half of loading a version: download, export or copy it, until there is an ONNX file on disk.

Nothing here opens the model, and the result is plain data. So another process can open it, and again if
that one dies.
"""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.repository.files import Fingerprint, confine, fingerprint
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, read_outline
from graphferry.server.repository.storage import StoredVersion
from graphferry.server.repository.workspace import Workspace

log = logging.getLogger(__name__)

Convert = Callable[[Path, Path], object]
"""Writes a framework's model, at the first path, as `model.onnx` in the second."""

BuildPipeline = Callable[[Path, Path], bool]
"""Does so with the steps of the model's YAML file around it, or returns False if it has no such file."""

_MAX_FILE_BYTES = 2**31  # protobuf's limit


@dataclass(frozen=True)
class Prepared:
    model_file: Path  # with its external data, if any, in the same folder
    outline: Outline
    samples_file: Path | None  # the user's own or a download, so only good while the version loads
    seconds: float  # that preparing took
    fingerprint: Fingerprint  # of the model's files
    needs_this_process: bool = False  # since only this one has the Python kernel of one of its ops

    def has_changed(self) -> bool:
        """Whether the files may now be another model's. Ask after opening them, as well as before.

        That happens to an original that there was no room to copy, or if someone clears `TMPDIR`.
        """
        return fingerprint(_files_of(self.model_file, self.outline)) != self.fingerprint


@dataclass(frozen=True)
class Preparer:
    convert: Convert | None
    has_user_library: bool  # of custom kernels, which bears on batching
    build_pipeline: BuildPipeline | None = None
    will_reopen: bool = False  # whether a model may be opened again while it is served
    workspace: Workspace = field(default_factory=Workspace)

    @contextmanager
    def prepare(
        self, stored: StoredVersion, weight_files: dict[Path, Fingerprint], lease: ExitStack
    ) -> Iterator[Prepared]:
        """Lend a version's files for a block. With `will_reopen`, the model's last until `lease` closes.

        An ONNX file can name further files. They are added to `weight_files` before they are read, so that
        the caller can watch them even if this fails.
        """
        started = time.monotonic()
        with stored.on_disk() as source, ExitStack() as scratch:
            kept = lease if self.will_reopen else scratch
            if source.is_onnx:
                is_download = source is not stored  # which is about to go, so it is not worth watching
                model_file, outline = self._onnx(
                    source, is_download, {} if is_download else weight_files, kept
                )
            else:
                _check_files(source)
                model_file = self._pipeline(source, kept) or self._export(source, kept)
                outline = self._outline(model_file)
            seen = fingerprint(_files_of(model_file, outline))
            try:
                yield Prepared(model_file, outline, _samples_file(source), time.monotonic() - started, seen)
            except GraphferryError as error:  # our folder's name means nothing to the user
                folder = source.path if source.path.is_dir() else source.path.parent
                raise GraphferryError(str(error).replace(str(model_file.parent), str(folder))) from None

    def _onnx(
        self, source: Source, is_download: bool, weight_files: dict[Path, Fingerprint], kept: ExitStack
    ) -> tuple[Path, Outline]:
        original = model_file = _checked(confine(source.path, source.roots))
        copy = os.link if is_download else shutil.copyfile
        copies = kept.enter_context(ExitStack())
        if self.will_reopen:
            try:
                folder = copies.enter_context(self.workspace.folder())
                # This copy is a safeguard, and must not take the room that an export needs.
                if is_download or 2 * original.stat().st_size < shutil.disk_usage(folder).free:
                    copy(original, folder / source.path.name)
                    model_file = folder / source.path.name
            except OSError:
                if is_download:
                    raise
                copies.close()
        outline = self._outline(model_file)

        if outline.weight_files:
            # onnxruntime maps external data. A copy stays intact while the next version overwrites it.
            originals = [source.path.parent / location for location in outline.weight_files]
            weight_files.update({file: fingerprint([file]) for file in originals})
            if model_file == original:
                model_file = copies.enter_context(self.workspace.folder()) / source.path.name
                copy(original, model_file)
            _copy_weights(source, outline, model_file.parent)
        if self.build_pipeline and outline.traits.pictures:
            log.info("%s is served as it is: it already takes pictures", source.path)
        elif pipeline := self._pipeline(source, kept):
            copies.close()
            return pipeline, self._outline(pipeline)
        return model_file, outline

    def _outline(self, file: Path) -> Outline:
        return read_outline(_checked(file).read_bytes(), has_user_library=self.has_user_library)

    def _pipeline(self, source: Source, kept: ExitStack) -> Path | None:
        if self.build_pipeline is None:
            return None
        yaml_files = [confine(file, source.roots) for file in source.yaml_files()]
        if yaml_files or not source.is_onnx:  # an archive may hold one
            folder = kept.enter_context(self.workspace.folder()) / "model"
            if self.build_pipeline(source.path, folder):
                return folder / ONNX_FILE
        log.info("%s is served as it is: it has no YAML file that lists a pipeline's steps", source.path)
        return None

    def _export(self, source: Source, kept: ExitStack) -> Path:
        if self.convert is None:
            raise GraphferryError(f"{source.path} is not an ONNX model; export it first")
        folder = kept.enter_context(self.workspace.folder()) / "model"
        self.convert(source.path, folder)
        return folder / ONNX_FILE


def _files_of(model_file: Path, outline: Outline) -> list[Path]:
    return [model_file, *(model_file.parent / location for location in outline.weight_files)]


def _copy_weights(source: Source, outline: Outline, folder: Path) -> None:
    for location in outline.weight_files:
        original = confine(source.path.parent / location, source.roots)
        if not original.is_file():
            raise GraphferryError(f"its external data {str(location)!r} is missing")
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        with suppress(shutil.SameFileError):  # a download that names itself
            shutil.copyfile(original, folder / location)


def _check_files(source: Source) -> None:
    files = source.files()
    if not files:  # as when a copy has just begun; the exporter is large to import
        raise GraphferryError(f"there is no model at {str(source.path)!r}")
    for file in files:
        confine(file, source.roots)


def _samples_file(source: Source) -> Path | None:
    if source.samples_file is None or not os.path.lexists(source.samples_file):
        return None
    return _regular(confine(source.samples_file, source.roots))


def _regular(file: Path) -> Path:
    if not file.is_file():
        raise GraphferryError(f"there is no file {str(file)!r}")
    return file


def _checked(file: Path) -> Path:
    if _regular(file).stat().st_size >= _MAX_FILE_BYTES:
        raise GraphferryError("an ONNX file cannot be 2 GiB or more; keep its weights as external data")
    return file
