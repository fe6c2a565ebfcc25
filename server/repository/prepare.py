"""The first half of loading a version: download, export or copy it, until there is an ONNX file on disk.

Nothing here opens the model, and the result is plain data. So it can be done in another process than
`load`, and once for several loads.
"""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.scratch import scratch_folder
from graphferry.server.repository.files import Fingerprint, confine, fingerprint
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, read_outline
from graphferry.server.repository.storage import StoredVersion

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
    samples_file: Path | None
    seconds: float  # that preparing took


@dataclass(frozen=True)
class Preparer:
    convert: Convert | None
    has_user_library: bool  # of custom kernels, which bears on batching
    build_pipeline: BuildPipeline | None = None

    @contextmanager
    def prepare(self, stored: StoredVersion, weight_files: dict[Path, Fingerprint]) -> Iterator[Prepared]:
        """Lend a version's files for the length of a block. A model that was opened in it outlives them.

        An ONNX file can name further files. They are added to `weight_files` before they are read, so that
        the caller can watch them even if this fails.
        """
        started = time.monotonic()
        with ExitStack() as scratch:
            source = scratch.enter_context(stored.on_disk())
            if source.is_onnx:
                # A download is about to go, so it is not worth watching.
                model_file, outline = self._onnx(source, weight_files if source is stored else {}, scratch)
            else:
                _check_files(source)
                model_file = self._pipeline(source, scratch) or _export(source, self.convert, scratch)
                outline = self._outline(_contents(model_file))
            yield Prepared(model_file, outline, _samples_file(source), time.monotonic() - started)

    def _onnx(
        self, source: Source, weight_files: dict[Path, Fingerprint], scratch: ExitStack
    ) -> tuple[Path, Outline]:
        model_file = confine(source.path, source.roots)
        data = _contents(model_file)
        outline = self._outline(data)
        if outline.weight_files:
            originals = [source.path.parent / location for location in outline.weight_files]
            weight_files.update({file: fingerprint([file]) for file in originals})
            model_file = _private_copy(source, data, outline, scratch)
        if self.build_pipeline and outline.traits.pictures:
            log.info("%s is served as it is: it already takes pictures", source.path)
        elif pipeline := self._pipeline(source, scratch):
            return pipeline, self._outline(_contents(pipeline))
        return model_file, outline

    def _outline(self, data: bytes) -> Outline:
        return read_outline(data, has_user_library=self.has_user_library)

    def _pipeline(self, source: Source, scratch: ExitStack) -> Path | None:
        if self.build_pipeline is None:
            return None
        yaml_files = [confine(file, source.roots) for file in source.yaml_files()]
        if yaml_files or not source.is_onnx:  # an archive may hold one
            folder = scratch.enter_context(scratch_folder()) / "model"
            if self.build_pipeline(source.path, folder):
                return folder / ONNX_FILE
        log.info("%s is served as it is: it has no YAML file that lists a pipeline's steps", source.path)
        return None


def _private_copy(source: Source, data: bytes, outline: Outline, scratch: ExitStack) -> Path:
    """onnxruntime maps external data. A copy stays intact while the next version overwrites the original."""
    folder = scratch.enter_context(scratch_folder())
    for location in outline.weight_files:
        original = confine(source.path.parent / location, source.roots)
        if not original.is_file():
            raise GraphferryError(f"its external data {str(location)!r} is missing")
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, folder / location)
    copy = folder / source.path.name
    copy.write_bytes(data)
    return copy


def _check_files(source: Source) -> None:
    files = source.files()
    if not files:  # as when a copy has just begun; the exporter is large to import
        raise GraphferryError(f"there is no model at {str(source.path)!r}")
    for file in files:
        confine(file, source.roots)


def _export(source: Source, convert: Convert | None, scratch: ExitStack) -> Path:
    if convert is None:
        raise GraphferryError(f"{source.path} is not an ONNX model; export it first")
    folder = scratch.enter_context(scratch_folder()) / "model"
    convert(source.path, folder)
    return folder / ONNX_FILE


def _samples_file(source: Source) -> Path | None:
    if source.samples_file is None or not os.path.lexists(source.samples_file):
        return None
    return _regular(confine(source.samples_file, source.roots))


def _regular(file: Path) -> Path:
    if not file.is_file():
        raise GraphferryError(f"there is no file {str(file)!r}")
    return file


def _contents(file: Path) -> bytes:
    if _regular(file).stat().st_size >= _MAX_FILE_BYTES:
        raise GraphferryError("an ONNX file cannot be 2 GiB or more; keep its weights as external data")
    return file.read_bytes()
