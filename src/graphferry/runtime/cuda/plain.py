"""A model, or a part of one, that onnxruntime runs node by node."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime as ort

from graphferry.runtime.cuda.buffers import DeviceArray, Staging, as_ort_values, is_on_card


class PlainPart:
    """Instances share the session. onnxruntime gives each of the runs that are under way a stream."""

    def __init__(self, session: ort.InferenceSession, card: int) -> None:
        self.session = session
        self._card = card
        self.outputs = [x.name for x in session.get_outputs()]
        inputs = [x.name for x in session.get_inputs()]
        self._inputs = inputs + [x.name for x in session.get_overridable_initializers()]
        places = zip(inputs, session.get_input_memory_infos(), strict=True)
        self._uploaded = {name for name, place in places if is_on_card(place)}

    def run(
        self, values: Mapping[str, Any], staging: Staging, run_options: ort.RunOptions | None
    ) -> dict[str, Any]:
        feeds = {name: values[name] for name in self._inputs if name in values}
        return dict(zip(self.outputs, self.fetch(self.outputs, feeds, staging, run_options), strict=True))

    def fetch(
        self, outputs: list[str], feeds: dict[str, Any], staging: Staging, run_options: ort.RunOptions | None
    ) -> Any:
        bound = {name: self._bound(name, value, staging) for name, value in feeds.items()}
        staging.stream.finish()  # onnxruntime's streams know nothing of it
        return self.session._sess.run(outputs, bound, run_options)

    def _bound(self, name: str, value: Any, staging: Staging) -> Any:
        if name in self._uploaded and isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = staging.upload(name, value)
        if isinstance(value, DeviceArray):
            return ort.OrtValue(as_ort_values([value], self._card)[0])
        return value
