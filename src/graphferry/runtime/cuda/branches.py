"""Running the branches of `ir.stream_scope` side by side, each in a session and so on a stream of its own.

onnxruntime can spread one session over streams (`session.node_partition_config_file`), but they then
overwrite each other's tensors. `StreamExecutionContext::RecycleNodeInputs` frees a tensor once its last
reader is launched, and `BFCArena::FindChunkPtr` hands the memory out again without waiting for that reader's
stream. Sessions share no arena, and a run returns only when its stream is done.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxruntime as ort
from onnxruntime.capi import _pybind_state as native

from graphferry.runtime.cuda import driver
from graphferry.runtime.cuda.buffers import Staging, device_of
from graphferry.runtime.cuda.capturable import is_repeatable
from graphferry.runtime.cuda.parts import closure, extracted, is_numeric, operands
from graphferry.runtime.cuda.placement import is_on_host, writes_on_host
from graphferry.runtime.cuda.placement.marks import STREAM
from graphferry.runtime.cuda.provider import open_on_provider
from graphferry.runtime.options import Options

log = logging.getLogger(__name__)

_MOST_BRANCHES = 32  # Each has an arena, and cuBLAS's and cuDNN's handles.
_MOST_THREADS = 256  # which start only as they are needed
_HOST = native.OrtDevice(native.OrtDevice.cpu(), native.OrtDevice.default_memory(), 0)

_Sources = Mapping[ir.Node, list[ir.Node]]  # for each node, in order, those whose results it reads


@dataclass(frozen=True)
class Branch:
    model: ir.Model
    on_card: set[str]  # the outputs that only other branches read, and that a kernel writes there


def divide_by_streams(model: ir.Model, subject: str) -> list[Branch]:
    """Return the branches, each after those that it reads, or none if the model is to run on one stream."""
    graph = model.graph
    if not any(STREAM in node.metadata_props for node in graph):
        return []
    groups = _groups(_sources(graph))
    if len(groups) < 2:
        return []
    computed = {value for nodes in groups for node in nodes for value in node.outputs}
    results = dict.fromkeys(graph.outputs)
    wanted = dict(results)
    branches: list[Branch] = []
    for own in reversed(groups):
        outputs = [value for node in own for value in node.outputs if value in wanted]
        if not branches:
            outputs += [value for value in results if value not in computed]
        outputs = outputs or [own[-1].outputs[0]]  # It may be a check.
        wanted |= dict.fromkeys(outputs)
        nodes, taken = closure(own, outputs, computed.__contains__)
        wanted |= dict.fromkeys(value for value in taken if value in computed)
        on_card = {str(value.name) for value in outputs if value not in results and _is_on_card(value)}
        branches.append(Branch(extracted(model, nodes, taken, outputs), on_card))
    if len(branches) > _MOST_BRANCHES:
        reason = f"its scopes divide it into more than {_MOST_BRANCHES} parts"
    elif odd := [value.name for value in (*graph.inputs, *wanted) if not is_numeric(value)]:
        reason = f"{odd[0]!r} would enter or leave a branch, and is not a tensor of NumPy's numbers"
    else:
        return branches[::-1]
    log.warning("%s runs on one stream: %s", subject, reason)
    return []


def _is_on_card(value: ir.Value) -> bool:
    node = value.producer()
    return node is not None and not is_on_host(node) and not writes_on_host(node)


def _sources(graph: ir.Graph) -> _Sources:
    """Leave out the nodes that compute constants. Each branch has its own copies, to be folded."""
    constants = {value for value in graph.initializers.values() if not value.is_graph_input()}
    sources: dict[ir.Node, list[ir.Node]] = {}
    for node in graph:
        read = list(operands(node))
        if node.op_type == "Constant" or (is_repeatable(node) and constants.issuperset(read)):
            constants.update(node.outputs)
        else:
            sources[node] = [source for x in read if (source := x.producer()) and source in sources]
    return sources


def _groups(sources: _Sources) -> list[list[ir.Node]]:
    """Group the nodes of a stream that have as many changes of stream before them, and as many after.

    So a node that runs beside a branch is apart from those that the branch waits for, or that wait for it.
    """
    streams = _streams(sources)
    before, after = dict.fromkeys(sources, 0), dict.fromkeys(sources, 0)
    for node in sources:
        for source in sources[node]:
            before[node] = max(before[node], before[source] + (streams[source] != streams[node]))
    for node in reversed(list(sources)):
        for source in sources[node]:
            after[source] = max(after[source], after[node] + (streams[source] != streams[node]))
    groups = defaultdict(list)
    for node in sources:
        groups[before[node], -after[node], streams[node]].append(node)
    return [groups[key] for key in sorted(groups)]


def _streams(sources: _Sources) -> dict[ir.Node, str]:
    """A node without a mark, as those added for CUDA are, joins a stream that it lies in the middle of."""
    streams = {node: node.metadata_props.get(STREAM, "") for node in sources}
    feeding: dict[ir.Node, set[str]] = {}
    for node in sources:
        feeding[node] = (
            {streams[node]} if streams[node] else set().union(*(feeding[x] for x in sources[node]))
        )
    reading: dict[ir.Node, set[str]] = defaultdict(set)
    for node in reversed(list(sources)):
        if len(reading[node]) == 1 and reading[node] <= feeding[node]:
            (streams[node],) = reading[node]
        for source in sources[node]:
            reading[source].add(streams[node])
    return streams


class Branches:
    """Runs each branch on a thread, as soon as those that it reads are done."""

    def __init__(self, branches: list[Branch], folder: Path | None, options: Options) -> None:
        self._branches = [_OpenBranch(branch, folder, options) for branch in branches]
        self._on_card = {name for branch in branches for name in branch.on_card}
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "branch")

    def run(
        self, values: Mapping[str, Any], staging: Staging, run_options: ort.RunOptions | None
    ) -> dict[str, Any]:
        """Return the outputs that are on the host."""
        # A result may point into one of these, so they last until it is copied.
        values = {name: np.asarray(x, order="C") for name, x in values.items()}
        coming: dict[str, Future[dict[str, Any]]] = {}
        for branch in self._branches:
            awaited = {name: coming[name] for name in branch.inputs if name in coming}
            future = self._threads.submit(branch.run, values, awaited, run_options or ort.RunOptions())
            coming |= dict.fromkeys(branch.outputs, future)
        wait(coming.values())  # even if one fails, as the others still read the caller's arrays
        results = {name: future.result()[name] for name, future in coming.items()}
        return {name: np.array(x.numpy()) for name, x in results.items() if name not in self._on_card}


class _OpenBranch:
    def __init__(self, branch: Branch, folder: Path | None, options: Options) -> None:
        self._session = open_on_provider(branch.model, folder, options)
        self._card = options.cuda.card
        self.inputs = [str(value.name) for value in branch.model.graph.inputs]
        self.outputs = [str(value.name) for value in branch.model.graph.outputs]
        self._devices = [device_of(self._card) if name in branch.on_card else _HOST for name in self.outputs]

    def run(
        self, values: Mapping[str, Any], awaited: Mapping[str, Future[Any]], run_options: ort.RunOptions
    ) -> dict[str, Any]:
        arrays = {name: values[name] for name in self.inputs if name in values}
        given = {name: ort.OrtValue.ortvalue_from_numpy(x)._get_c_value() for name, x in arrays.items()}
        given |= {name: future.result()[name] for name, future in awaited.items()}
        feeds, fetches = native.OrtValueVector(), native.OrtValueVector()
        for value in given.values():
            feeds.push_back(value)
        driver.use_card(self._card)
        self._session.run_with_ortvaluevector(
            run_options, list(given), feeds, self.outputs, fetches, self._devices
        )
        return dict(zip(self.outputs, fetches, strict=True))
