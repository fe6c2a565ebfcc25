"""A model on a GPU."""

from pathlib import Path
from typing import Any

import onnxruntime as ort

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.preparing import prepare
from graphferry.runtime.cuda.provider import open_on_provider
from graphferry.runtime.options import Options
from graphferry.runtime.sessions import open_on_cpu


class CudaSession:
    """Has the methods of `ort.InferenceSession` that `Runner` uses."""

    def __init__(self, model: bytes | Path, options: Options) -> None:
        prepared = prepare(model, options)
        self._session = session = open_on_provider(prepared.model, prepared.folder, options)
        self._checks = prepared.input_checks and open_on_cpu(
            graphs.serialized(prepared.input_checks), options
        )
        self.get_inputs, self.get_outputs = session.get_inputs, session.get_outputs
        self.get_overridable_initializers = session.get_overridable_initializers
        self.get_modelmeta = session.get_modelmeta

    def run(self, outputs: list[str], feeds: dict[str, Any], run_options: ort.RunOptions | None) -> Any:
        if self._checks:
            self._checks.run(None, self._checked(feeds), run_options)
        return self._session.run(outputs, feeds, run_options)

    def run_with_ort_values(
        self, outputs: list[str], feeds: dict[str, ort.OrtValue], run_options: ort.RunOptions | None
    ) -> Any:
        if self._checks:
            self._checks.run_with_ort_values(None, self._checked(feeds), run_options)
        return self._session.run_with_ort_values(outputs, feeds, run_options)

    def _checked(self, feeds: dict[str, Any]) -> dict[str, Any]:
        assert self._checks
        return {x.name: feeds[x.name] for x in self._checks.get_inputs() if x.name in feeds}
