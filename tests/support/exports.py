"""Export a recorded model, and judge it."""

import contextlib
import functools
import hashlib
import shutil
import tempfile
from pathlib import Path

import onnx_ir
import onnxruntime

import graphferry
from graphferry.custom_ops import with_our_library
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.onnx.runtime import input_types
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner

_ROOT = Path(__file__).parents[2]
_KEPT = _ROOT / "build" / "exports"


def has_only_standard_bodies(path):
    """Whether an exported model runs without the custom-op library."""
    model = onnx_ir.load(path)
    custom = (
        node for node in model.graph.all_nodes() if node.domain and not node.domain.startswith("ai.onnx")
    )
    return all(node.op_identifier() in model.functions for node in custom)


def kept_export(recording):
    """Return the model that an earlier test exported from the same sources, or a new one. None if refused."""
    if not _place_of(recording).exists():
        with tempfile.TemporaryDirectory() as folder:
            if not _export(recording, Path(folder)):
                return None
    return _place_of(recording) / "model.onnx"


def _export(recording, folder):
    try:
        result = graphferry.export(**recording.arguments(folder), out_dir=folder / "out")
    except graphferry.GraphferryError as error:
        if recording.may_refuse and recording.may_refuse in str(error):
            return None
        raise
    with tempfile.TemporaryDirectory(dir=_kept_exports()) as scratch, contextlib.suppress(OSError):
        copy = shutil.copytree(folder / "out", Path(scratch, "out"))
        copy.rename(_place_of(recording))  # unless it is there
    return result


def _place_of(recording):
    return _kept_exports() / f"{recording}-{_fingerprint([recording.file])}"


@functools.cache
def _kept_exports():
    """Return a folder for the exports of the package as it stands, and delete those of its earlier states."""
    folders = (_ROOT / name for name in ("custom_ops", "exporter", "ir", "src"))
    current = _KEPT / _fingerprint(sorted(file for folder in folders for file in folder.rglob("*.py")))
    current.mkdir(parents=True, exist_ok=True)
    for earlier in set(_KEPT.iterdir()) - {current}:
        shutil.rmtree(earlier, ignore_errors=True)
    return current


def _fingerprint(files):
    return hashlib.sha256(repr([(file, file.stat().st_mtime_ns) for file in files]).encode()).hexdigest()[:12]


def check_export(recording, folder):
    """The export must give the recorded answers, and so must its standard bodies on a stock runtime."""
    if not (result := _export(recording, folder)):
        return
    # Not a Session, which would turn off a pass that gets the export wrong for everyone else.
    runner = Runner(result.path, Options(libraries=with_our_library(), threads=1, is_guarded=True))
    inputs = input_types(runner)
    recording.check(lambda feeds: runner.run(None, checked_feeds(feeds, inputs, required=inputs)))
    if result.custom_ops and has_only_standard_bodies(result.path):
        stock = onnxruntime.InferenceSession(result.path, providers=["CPUExecutionProvider"])
        recording.check(lambda feeds: stock.run(None, feeds))
