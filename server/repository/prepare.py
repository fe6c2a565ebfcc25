"""The first half of loading a version: download, export or copy it, until there is an ONNX file on disk.

Nothing here opens the model. So another process can, and again if that one dies.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.server.repository.exporting import Exporter
from graphferry.server.repository.files import Fingerprint, confine, fingerprint, regular
from graphferry.server.repository.kept_files import KeptFiles, OnnxFiles, has_room_to_keep
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, checked_file
from graphferry.server.repository.storage import StoredVersion
from graphferry.server.repository.workspace import Workspace

log = logging.getLogger(__name__)

CHANGED_MEANWHILE = "its files changed while it was loading"


@dataclass(frozen=True)
class Prepared:
    model_file: Path  # with the files that it names, if any, in the same folder
    outline: Outline
    samples_file: Path | None
    warm_up_file: Path | None  # TensorFlow Serving's
    seconds: float  # that preparing took
    kept: KeptFiles  # for later, since the paths above are only good while the version loads
    needs_this_process: bool  # since only this one has the Python kernel of one of its ops
    workspace: Workspace
    lease: ExitStack  # which closes when the version is no longer served


@dataclass(frozen=True)
class Preparer:
    exporter: Exporter
    workspace: Workspace
    will_reopen: bool  # whether a model may be opened again while it is served

    @contextmanager
    def prepare(
        self, stored: StoredVersion, weight_files: dict[Path, Fingerprint], lease: ExitStack
    ) -> Iterator[Prepared]:
        """Lend a version's files for the length of a block. Those that are kept last until `lease` closes.

        An ONNX file can name further files. They are added to `weight_files` before they are read, so that
        the caller can watch them even if this fails.
        """
        started = time.monotonic()
        own_files = stored.fingerprint()

        def is_same() -> bool:
            are_weights_same = all(fingerprint([file]) == before for file, before in weight_files.items())
            return are_weights_same and stored.fingerprint() == own_files

        with stored.on_disk() as source:
            files = self._onnx_files(source, weight_files)
            kept = KeptFiles(files, partial(self._again, stored, is_same, files.outline))
            lease.callback(kept.close)
            is_local = self.exporter.needs_this_process(files.outline)
            seconds = time.monotonic() - started
            try:
                yield Prepared(
                    files.model_file,
                    files.outline,
                    _if_there(source.samples_file, source),
                    _if_there(_warm_up_file(source), source),
                    seconds,
                    kept,
                    is_local,
                    self.workspace,
                    lease,
                )
            except GraphferryError as error:  # our folder's name means nothing to the user
                folder = source.path if source.path.is_dir() else source.path.parent
                message = str(error).replace(str(files.model_file.parent), str(folder))
                raise GraphferryError(message) from None
        if not is_same():
            raise GraphferryError(CHANGED_MEANWHILE)
        if (self.will_reopen and not is_local) or files.outline.further:
            kept.make_room()
        else:
            kept.close()

    def interrupt(self, thread: threading.Thread) -> None:
        """Make the load on a thread fail, if it is waiting for a child."""
        self.exporter.pool.end_borrowed_by(thread)

    def rest(self) -> None:
        """Free what only a burst of loads needs."""
        self.exporter.pool.end_errands()

    def _again(self, stored: StoredVersion, is_same: Callable[[], bool], outline: Outline) -> OnnxFiles:
        if is_same():
            with stored.on_disk() as source:
                files = self._onnx_files(source, {})
            if is_same() and files.outline.is_like(outline):
                return files
            files.remove()
        raise GraphferryError("its files have changed, and TMPDIR has no copy of them")

    def _onnx_files(self, source: Source, weight_files: dict[Path, Fingerprint]) -> OnnxFiles:
        with ExitStack() as folders:
            if source.is_onnx:
                # A download is about to go, so it is not worth watching.
                model_file, outline = self._onnx(source, {} if source.is_download else weight_files, folders)
            else:
                _check_files(source)
                folder = folders.enter_context(self.workspace.folder()) / "model"
                model_file, outline = folder / ONNX_FILE, self.exporter.export(source, folder)
            return OnnxFiles(model_file, outline, folders.pop_all())

    def _onnx(
        self, source: Source, weight_files: dict[Path, Fingerprint], folders: ExitStack
    ) -> tuple[Path, Outline]:
        original = model_file = checked_file(confine(source.path, source.roots))
        copies = folders.enter_context(ExitStack())
        if self.will_reopen:
            model_file = self._copy_if_there_is_room(source, original, copies)
        outline = self.exporter.outline(model_file)

        if outline.named_files:
            # onnxruntime maps external data. A copy stays intact while the next version overwrites it.
            if model_file == original:
                model_file = self._copy(source, original, copies)
            _copy_named_files(source, outline, model_file.parent, weight_files)
            outline = self.exporter.with_further_graphs(outline, model_file.parent)
            _copy_named_files(source, outline, model_file.parent, weight_files)  # those that they name

        if self.exporter.build_pipeline and outline.traits.pictures:
            log.info("%s is served as it is: it already takes pictures", source.path)
        elif self.exporter.may_be_pipeline(source):
            folder = folders.enter_context(self.workspace.folder()) / "model"
            if pipelines_outline := self.exporter.pipeline(source, folder):
                copies.close()
                return folder / ONNX_FILE, pipelines_outline
        return model_file, outline

    def _copy_if_there_is_room(self, source: Source, original: Path, copies: ExitStack) -> Path:
        if source.is_download:  # the original will not last
            return self._copy(source, original, copies)
        try:
            if has_room_to_keep(original.stat().st_size):
                return self._copy(source, original, copies)
        except OSError:
            copies.close()
        log.info("%s is served from where it lies, since TMPDIR has no room to spare", source.path)
        return original

    def _copy(self, source: Source, original: Path, copies: ExitStack) -> Path:
        copy = copies.enter_context(self.workspace.folder()) / source.path.name
        _duplicate(source, original, copy)
        return copy


def _copy_named_files(
    source: Source, outline: Outline, folder: Path, watched: dict[Path, Fingerprint]
) -> None:
    for location in outline.named_files:
        file = source.path.parent / location
        watched.setdefault(file, fingerprint([file]))
    for location in outline.named_files:
        original = confine(source.path.parent / location, source.roots)
        if not original.is_file():
            kind = "graph" if str(location) in outline.further_files else "external data"
            raise GraphferryError(f"its {kind} {str(location)!r} is missing")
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


def _warm_up_file(source: Source) -> Path:
    folder = source.path if source.path.is_dir() else source.path.parent
    return folder / "assets.extra" / "tf_serving_warmup_requests"


def _if_there(file: Path | None, source: Source) -> Path | None:
    if file is None or not os.path.lexists(file):
        return None
    return regular(confine(file, source.roots))
