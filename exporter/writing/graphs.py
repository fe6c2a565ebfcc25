"""The files of a folder of format 2: several graphs, and one file of weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import onnx_ir

from graphferry.exporter.writing import folder
from graphferry.exporter.writing.serialization import SplitModel
from graphferry.exporter.writing.shared_weights import SharedWeights
from graphferry.runtime import signature_index
from graphferry.runtime.signature_index import SignatureIndex


class Graphs:
    """Fills a staged folder. The first graph that is added becomes `model.onnx`."""

    def __init__(self, staged: Path, libraries: Sequence[Path], progress: folder.Progress) -> None:
        self._staged, self._libraries, self._progress = staged, libraries, progress
        self._weights = SharedWeights(staged / folder.new_weight_file())
        self._first: onnx_ir.Model | None = None
        self.mended: set[str] = set()  # the files that failed their first trial

    def add(self, model: onnx_ir.Model, *, load: bool) -> str:
        """Check and save a graph, `load` and try it, and return its file's name. A failure leaves nothing."""
        name = folder.MODEL_FILE if self._first is None else folder.new_graph_file()
        while (self._staged / name).exists():
            name = folder.new_graph_file()
        path = self._staged / name
        split = folder.checked(model)
        try:
            with self._weights.undone_on_error():
                self._save(split, path)
                if load:
                    self._progress("Checking that it loads", None)
                    folder.try_out(model, path, self._libraries, lambda: self._save_mended(model, path))
        except Exception:
            path.unlink(missing_ok=True)
            self.mended.discard(name)
            raise
        if self._first is None:
            self._first = model
        return name

    def finish(self, index: SignatureIndex) -> onnx_ir.Model:
        """Put the index into `model.onnx`, and return that model."""
        assert self._first is not None
        self._first.metadata_props[signature_index.FORMAT_KEY] = str(signature_index.FORMAT)
        self._first.metadata_props[signature_index.METADATA_KEY] = index.as_json()
        self._save(SplitModel(self._first), self._staged / folder.MODEL_FILE)
        return self._first

    def _save_mended(self, model: onnx_ir.Model, path: Path) -> None:
        self.mended.add(path.name)
        self._save(SplitModel(model), path)

    def _save(self, model: SplitModel, path: Path) -> None:
        offset_of = functools.partial(self._weights.offset_of, wrote=folder.counting(model, self._progress))
        model.write_graph(path, self._weights.path.name, offset_of, subgraphs_too=True)
