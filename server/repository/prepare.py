"""The first half of loading a version: download, export or copy it, until there is an ONNX file on disk.

Nothing here opens the model, and the result is plain data. So another process can open it, and again if
that one dies.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.repository.exporting import Exporter
from graphferry.server.repository.files import Fingerprint, confine, fingerprint, regular
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, checked_file
from graphferry.server.repository.storage import StoredVersion
from graphferry.server.repository.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    model_file: Path  # with its external data, if any, in the same folder
    outline: Outline
    samples_file: Path | None  # the user's own or a download, so only good while the version loads
    seconds: float  # that preparing took
    fingerprint: Fingerprint  # of the model's files
    needs_this_process: bool  # since only this one has the Python kernel of one of its ops

    def has_changed(self) -> bool:
        """Whether the files may now be another model's. Ask after opening them, as well as before.

        That happens to an original that there was no room to copy, or if someone clears `TMPDIR`.
        """
        return fingerprint(_files_of(self.model_file, self.outline)) != self.fingerprint


@dataclass(frozen=True)
class Preparer:
    exporter: Exporter
    workspace: Workspace
    will_reopen: bool  # whether a model may be opened again while it is served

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
                # A download is about to go, so it is not worth watching.
                model_file, outline = self._onnx(source, {} if source.is_download else weight_files, kept)
            else:
                _check_files(source)
                model_file, outline = self._export(source, kept)
            prepared = Prepared(
                model_file,
                outline,
                _samples_file(source),
                time.monotonic() - started,
                fingerprint(_files_of(model_file, outline)),
                self.exporter.needs_this_process(outline),
            )
            try:
                yield prepared
            except GraphferryError as error:  # our folder's name means nothing to the user
                folder = source.path if source.path.is_dir() else source.path.parent
                raise GraphferryError(str(error).replace(str(model_file.parent), str(folder))) from None

    def rest(self) -> None:
        """Free what only a burst of loads needs."""
        self.exporter.pool.end_errands()

    def _export(self, source: Source, kept: ExitStack) -> tuple[Path, Outline]:
        folder = kept.enter_context(self.workspace.folder()) / "model"
        return folder / ONNX_FILE, self.exporter.export(source, folder)

    def _onnx(
        self, source: Source, weight_files: dict[Path, Fingerprint], kept: ExitStack
    ) -> tuple[Path, Outline]:
        original = model_file = checked_file(confine(source.path, source.roots))
        copies = kept.enter_context(ExitStack())
        if self.will_reopen:
            model_file = self._copy_if_there_is_room(source, original, copies)
        outline = self.exporter.outline(model_file)

        if outline.weight_files:
            # onnxruntime maps external data. A copy stays intact while the next version overwrites it.
            originals = [source.path.parent / location for location in outline.weight_files]
            weight_files.update({file: fingerprint([file]) for file in originals})
            if model_file == original:
                model_file = self._copy(source, original, copies)
            _copy_weights(source, outline, model_file.parent)

        if self.exporter.build_pipeline and outline.traits.pictures:
            log.info("%s is served as it is: it already takes pictures", source.path)
        elif self.exporter.may_be_pipeline(source):
            folder = kept.enter_context(self.workspace.folder()) / "model"
            if pipelines_outline := self.exporter.pipeline(source, folder):
                copies.close()
                return folder / ONNX_FILE, pipelines_outline
        return model_file, outline

    def _copy_if_there_is_room(self, source: Source, original: Path, copies: ExitStack) -> Path:
        """This copy is only a safeguard, so it must not take the room that an export needs."""
        if source.is_download:  # the original will not last
            return self._copy(source, original, copies)
        try:
            if 2 * original.stat().st_size < shutil.disk_usage(tempfile.gettempdir()).free:
                return self._copy(source, original, copies)
        except OSError:
            copies.close()
        log.warning("%s is served from where it lies, since TMPDIR cannot take a copy", source.path)
        return original

    def _copy(self, source: Source, original: Path, copies: ExitStack) -> Path:
        copy = copies.enter_context(self.workspace.folder()) / source.path.name
        _duplicate(source, original, copy)
        return copy


def _files_of(model_file: Path, outline: Outline) -> list[Path]:
    return [model_file, *(model_file.parent / location for location in outline.weight_files)]


def _copy_weights(source: Source, outline: Outline, folder: Path) -> None:
    for location in outline.weight_files:
        original = confine(source.path.parent / location, source.roots)
        if not original.is_file():
            raise GraphferryError(f"its external data {str(location)!r} is missing")
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / location).exists():  # it may name the model's own file
            _duplicate(source, original, folder / location)


def _duplicate(source: Source, original: Path, copy: Path) -> None:
    if source.is_download:  # which nobody will overwrite, so a second name for it will do
        with suppress(OSError):
            os.link(original, copy)
            return
    shutil.copyfile(original, copy)


def _check_files(source: Source) -> None:
    files = source.files()
    if not files:  # as when a copy has just begun; the exporter is large to import
        raise GraphferryError(f"there is no model at {str(source.path)!r}")
    for file in files:
        confine(file, source.roots)


def _samples_file(source: Source) -> Path | None:
    if source.samples_file is None or not os.path.lexists(source.samples_file):
        return None
    return regular(confine(source.samples_file, source.roots))
