"""From one version's files to a model that is ready for calls."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.server.core.batcher import Batcher, Policy
from graphferry.server.core.cores import Cores, usable_cores
from graphferry.server.core.model import Model
from graphferry.server.repository.config import Config
from graphferry.server.repository.files import Fingerprint, confine, fingerprint
from graphferry.server.repository.layout import ONNX_FILE, Source
from graphferry.server.repository.outline import Outline, read_outline
from graphferry.server.repository.warmup import replay, warm_up
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

Convert = Callable[[Path, Path], object]
"""Writes a framework's model, at the first path, as `model.onnx` in the second."""

DEFAULT_MAX_ROWS = 64
_MAX_FILE_BYTES = 2**31  # protobuf's limit


class Loader:
    def __init__(self, settings: Settings, convert: Convert | None) -> None:
        self._settings = settings
        self._convert = convert
        self._cores = Cores(usable_cores())

    def load(
        self,
        name: str,
        version: str,
        source: Source,
        config: Config,
        model_count: int,
        weight_files: dict[Path, Fingerprint],
    ) -> Batcher:
        """Open and warm a model. Its further files are noted in `weight_files`, even if that fails."""
        settings, started = self._settings, time.monotonic()
        threads = settings.threads or max(1, self._cores.count // (model_count * config.instances))
        with (
            ExitStack() as scratch
        ):  # folders can go once the session is open: mapped files outlive their names
            file, outline = (
                self._read(source, scratch, weight_files) if source.is_onnx else self._export(source, scratch)
            )
            libraries = with_our_library(settings.op_libraries)
            options = Options(
                device=settings.device, threads=threads, libraries=libraries, merge_repeated_nodes=True
            )
            model = Model(Runner(file, options), outline.ranked)
        config.check(model.signature)
        if source.samples_file and os.path.lexists(source.samples_file):
            replay(name, model, _regular(confine(source.samples_file, source.roots)))
        else:
            warm_up(name, model)

        max_rows, verdict = _batching(config, outline.why_not_batchable)
        log.info(
            "loaded model %r version %s on %s with %d thread(s) in %.1f s; %s",
            *(name, version, model.device, threads, time.monotonic() - started, verdict),
        )
        policy = Policy(
            max_rows=max_rows,
            instances=config.instances,
            cores=min(threads, self._cores.count) if model.device == "cpu" else 0,
            max_calls=settings.max_queued_calls,
            max_bytes=settings.max_queued_bytes,
        )
        return Batcher(name, version, model, policy, self._cores)

    def _read(
        self, source: Source, scratch: ExitStack, weight_files: dict[Path, Fingerprint]
    ) -> tuple[Path, Outline]:
        file = confine(source.path, source.roots)
        data = _contents(file)
        outline = read_outline(data)
        if not outline.weight_files:
            return file, outline
        originals = [source.path.parent / location for location in outline.weight_files]
        weight_files |= {original: fingerprint([original]) for original in originals}
        # onnxruntime maps these files. A private copy stays intact while the next version overwrites them.
        folder = _new_folder(scratch)
        for location, original in zip(outline.weight_files, originals, strict=True):
            if not (real := confine(original, source.roots)).is_file():
                raise GraphferryError(f"its external data {str(location)!r} is missing")
            (folder / location).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(real, folder / location)
        (folder / source.path.name).write_bytes(data)
        return folder / source.path.name, outline

    def _export(self, source: Source, scratch: ExitStack) -> tuple[Path, Outline]:
        if not (files := source.files()):  # as when a copy has just begun; the exporter is large to import
            raise GraphferryError(f"there is no model at {str(source.path)!r}")
        for file in files:
            confine(file, source.roots)
        if self._convert is None:
            raise GraphferryError(f"{source.path} is not an ONNX model; export it first")
        folder = _new_folder(scratch) / "model"
        self._convert(source.path, folder)
        return folder / ONNX_FILE, read_outline(_contents(folder / ONNX_FILE))


def _new_folder(scratch: ExitStack) -> Path:
    return Path(
        scratch.enter_context(tempfile.TemporaryDirectory(prefix="graphferry-", ignore_cleanup_errors=True))
    )


def _regular(file: Path) -> Path:
    if not file.is_file():
        raise GraphferryError(f"there is no file {str(file)!r}")
    return file


def _contents(file: Path) -> bytes:
    if _regular(file).stat().st_size >= _MAX_FILE_BYTES:
        raise GraphferryError("an ONNX file cannot be 2 GiB or more; keep its weights as external data")
    return file.read_bytes()


def _batching(config: Config, reason: str | None) -> tuple[int, str]:
    """Return the most rows in a batch, 0 for no batches, and the reason."""
    max_rows = DEFAULT_MAX_ROWS if config.max_batch_size is None else config.max_batch_size
    if not max_rows:
        return 0, "batching is off: config.pbtxt sets max_batch_size to 0"
    if reason is None:
        return max_rows, f"batching up to {max_rows} rows: the graph keeps rows independent"
    if config.asks_for_batching:
        return max_rows, f"batching up to {max_rows} rows: config.pbtxt says so, although {reason}"
    return 0, f"batching is off: {reason}"
