"""A part of a model that runs as CUDA graphs, one for each set of input shapes that repeats.

We capture a run ourselves. onnxruntime's own capture belongs to one thread, forbids other threads' CUDA calls
while it lasts, and does not recover from a failure.

All instances share the session, its weights and its graphs. A graph's inner values lie in the session's
arena, where the next run reuses them. So all computing is queued on one stream, under a lock, and results are
copied out before that is released. Uploads and downloads are on the instances' streams.
"""

import contextlib
import logging
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxruntime as ort

from graphferry.runtime.conversion import Array
from graphferry.runtime.cuda import contexts, memory
from graphferry.runtime.cuda.buffers import DeviceArray, Staging, as_ort_values, device_of, is_on_card
from graphferry.runtime.cuda.capturable import count_without_waiting
from graphferry.runtime.cuda.provider import open_on_provider
from graphferry.runtime.cuda.splitting import NotCapturable
from graphferry.runtime.cuda.streams import OPENING_OR_CAPTURING, Direction, Graph, Stream
from graphferry.runtime.errors import InputsRejected, Interrupted, explain, is_out_of_memory
from graphferry.runtime.options import Options
from graphferry.samples.compare import difference

log = logging.getLogger(__name__)

_MOST_SHAPES = 64
_MOST_SHAPES_OF_CONVOLUTIONS = 8  # onnxruntime keeps so many plans, and a graph may run its plan's code
_MOST_BUFFER_BYTES = 1 << 30  # for the inputs and outputs of all graphs
_CAPTURES_BETWEEN_DOUBLINGS = 16  # of the runs that a shape needs, so that ever new shapes cost little
_ATTEMPTS = 3  # Closing any session waits for the device, and so spoils a capture that is under way.
_TOLERANCE = 1e-3  # Atomic sums round differently each time.
_NEVER_WRITTEN = 0xFF  # NaN, as a float
# Flash, memory-efficient and plain. The plans of cuDNN's attention go with the thread that made them.
_ATTENTION_KERNELS = str(1 | 2 | 16)

Arrays = dict[str, DeviceArray]


@dataclass(frozen=True)
class _Recording:
    graph: Graph
    inputs: Arrays
    outputs: Arrays


@dataclass
class _Shapes:
    """What we know of one set of input shapes."""

    runs: int = 0
    recording: _Recording | None = None


class CapturedPart:
    def __init__(self, model: ir.Model, folder: Path | None, options: Options, subject: str) -> None:
        count_without_waiting(model)
        _require_no_host_copies(model, folder, options)
        self._stream = Stream()
        handle = str(self._stream.handle.value)
        self.session = open_on_provider(
            model, folder, options, user_compute_stream=handle, sdpa_kernel=_ATTENTION_KERNELS
        )
        # A session uses its stream as it closes. So it holds it, and is never collected as part of a cycle.
        self.session.stream = self._stream
        weakref.finalize(self, id, self.session).atexit = False
        self._attempts_left = _ATTEMPTS
        self._subject = subject
        self._card = options.cuda.card
        self._inputs = _numpy_types(x for x in model.graph.inputs if not x.is_initializer())
        self._outputs = _numpy_types(model.graph.outputs)
        self._has_convolutions = any(node.op_type == "Conv" for node in model.graph)
        self._lock = threading.Lock()
        self._recent: OrderedDict[tuple[tuple[int, ...], ...], _Shapes] = OrderedDict()
        self._captures = 0
        memory.remeasure(self.session)
        memory.allow_shrinking(self.session, self._without_graphs)

    @property
    def is_capturing(self) -> bool:
        return self._attempts_left > 0

    def run(self, values: Mapping[str, Any], staging: Staging, run_options: ort.RunOptions | None) -> Arrays:
        """Return the outputs, and the inputs for later parts. The instance's stream waits for them."""
        inputs = {name: self._on_device(name, values, staging) for name in self._inputs}
        with self._lock:
            if run_options and run_options.terminate:
                raise Interrupted("the run was interrupted")
            self._stream.follow(staging.stream)
            try:
                results = self._compute(inputs, run_options)
                outputs = {name: staging.on_device_like(name, array) for name, array in results.items()}
                self._copy(outputs, results)
            finally:
                staging.stream.follow(self._stream)
        return inputs | outputs

    @contextlib.contextmanager
    def _without_graphs(self) -> Iterator[None]:
        """Let the arena shrink. The shapes that still repeat are captured again."""
        with self._lock:
            self._stream.finish()
            self._recent.clear()
            yield
            memory.remeasure(self.session)

    def _on_device(self, name: str, values: Mapping[str, Any], staging: Staging) -> DeviceArray:
        value, dtype = values[name], self._inputs[name]
        if isinstance(value, DeviceArray):
            return value
        array = np.asarray(value, getattr(value, "dtype", dtype))
        if array.dtype != dtype:
            raise InputsRejected(f"input {name!r} is {array.dtype}, and the model takes {dtype}")
        return staging.upload(name, array)

    def _compute(self, inputs: Arrays, run_options: ort.RunOptions | None) -> Arrays:
        key = tuple(array.shape for array in inputs.values())
        shapes = self._recent.setdefault(key, _Shapes())
        if not (shapes.recording and self._has_convolutions):  # whose plans age while a graph replays
            self._recent.move_to_end(key)
        if recording := shapes.recording:
            self._copy(recording.inputs, inputs)
            self._stream.replay(recording.graph)
            return recording.outputs

        # A replay may still be using the graph that goes, or arena memory that onnxruntime takes for idle.
        self._stream.finish()
        if len(self._recent) > (_MOST_SHAPES_OF_CONVOLUTIONS if self._has_convolutions else _MOST_SHAPES):
            self._recent.popitem(last=False)
        try:
            results = self._run_plainly(inputs, {}, run_options)
            shapes.runs += 1
            if self._should_capture(shapes, inputs, results):
                shapes.recording = self._try_to_record(inputs, results)
        finally:
            memory.remeasure(self.session)
        return results

    def _should_capture(self, shapes: _Shapes, inputs: Arrays, outputs: Arrays) -> bool:
        if not self.is_capturing or shapes.runs < 2 << self._captures // _CAPTURES_BETWEEN_DOUBLINGS:
            return False
        buffers = [inputs, outputs]
        for other in self._recent.values():
            if other.recording:
                buffers += [other.recording.inputs, other.recording.outputs]
        return sum(x.nbytes for arrays in buffers for x in arrays.values()) <= _MOST_BUFFER_BYTES

    def _try_to_record(self, inputs: Arrays, results: Arrays) -> _Recording | None:
        if not OPENING_OR_CAPTURING.acquire(blocking=False):  # A later run will do, and no call waits.
            return None
        self._captures += 1
        try:
            recording = self._record(inputs, results)
        except Exception as error:  # onnxruntime's errors share no other base
            contexts.check(self._card)
            if isinstance(error, NotCapturable):
                self._attempts_left = 0
            elif not is_out_of_memory(error):  # There may be room later.
                self._attempts_left -= 1
            if not self.is_capturing:
                log.warning("%s runs without further CUDA graphs: %s", self._subject, explain(error))
            return None
        finally:
            OPENING_OR_CAPTURING.release()
        self._attempts_left = _ATTEMPTS
        return recording

    def _record(self, given: Arrays, results: Arrays) -> _Recording:
        inputs = {name: array.new_like() for name, array in given.items()}
        outputs = {name: array.new_like() for name, array in results.items()}
        self._copy(inputs, given)
        # This run also grows the arena, which cannot grow during a capture.
        expected = self._answers(outputs, lambda: self._run_plainly(inputs, outputs, None))
        without_waiting = ort.RunOptions()
        without_waiting.add_run_config_entry("disable_synchronize_execution_providers", "1")
        graph = self._stream.capture(lambda: self._run_plainly(inputs, outputs, without_waiting))
        actual = self._answers(outputs, lambda: self._stream.replay(graph))
        if problem := difference(expected, actual, _TOLERANCE, _TOLERANCE):
            raise NotCapturable(f"a replay differs from a plain run: {problem}")
        return _Recording(graph, inputs, outputs)

    def _answers(self, outputs: Arrays, work: Callable[[], object]) -> dict[str, Array]:
        for array in outputs.values():
            self._stream.fill(array.address, array.nbytes, _NEVER_WRITTEN)
        work()
        answers = {name: np.empty(array.shape, array.dtype) for name, array in outputs.items()}
        for name, array in outputs.items():
            self._stream.copy(answers[name].ctypes.data, array.address, array.nbytes, Direction.DOWN)
        self._stream.finish()
        return answers

    def _run_plainly(self, inputs: Arrays, outputs: Arrays, run_options: ort.RunOptions | None) -> Arrays:
        """Without `outputs`, the results are in the arena."""
        feeds, fetches = (as_ort_values(arrays.values(), self._card) for arrays in (inputs, outputs))
        devices = [device_of(self._card)] * len(self._outputs)
        self.session.run_with_ortvaluevector(
            run_options or ort.RunOptions(), list(inputs), feeds, list(self._outputs), fetches, devices
        )
        return {
            name: DeviceArray(value.data_ptr(), dtype, tuple(value.shape()), value)
            for (name, dtype), value in zip(self._outputs.items(), fetches, strict=True)
        }

    def _copy(self, targets: Arrays, sources: Arrays) -> None:
        for name, source in sources.items():
            self._stream.copy(targets[name].address, source.address, source.nbytes, Direction.ON_DEVICE)


def _require_no_host_copies(model: ir.Model, folder: Path | None, options: Options) -> None:
    """A replay would copy from host memory that has been freed. Only onnxruntime knows where it copies."""
    session = open_on_provider(model, folder, options, enable_cuda_graph="1")  # which refuses them
    if not all(map(is_on_card, [*session.get_input_memory_infos(), *session.get_output_memory_infos()])):
        raise NotCapturable("onnxruntime keeps one of that part's inputs or outputs on the host")


def _numpy_types(values: Iterable[ir.Value]) -> dict[str, np.dtype[Any]]:
    return {x.name: x.dtype.numpy() for x in values if x.name and x.dtype}
