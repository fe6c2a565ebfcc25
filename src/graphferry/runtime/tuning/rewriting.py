"""Write a model as onnxruntime optimizes it, with our kernels in the places that the matchers find."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.devices import save_optimized
from graphferry.runtime.optimizer.graph import nodes_of
from graphferry.runtime.optimizer.ranks import fill_in_ranks
from graphferry.runtime.optimizer.search import TRANSPOSES, tidied
from graphferry.runtime.optimizer.skeleton import blocks, strip, subgraphs
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.tuning.editor import Context, Editor, Types, constants_in
from graphferry.runtime.tuning.graph import TUNED
from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.weights import Weights
from graphferry.scratch import scratch_folder

MODEL_FILE = "model.onnx"
DATA_FILE = "model.data"
_WITH_DEFAULTS = 4  # the IR version from which an input that has an initializer can be fed


def rewrite(plain: Runner, matchers: Sequence[Matcher], block: int, folder: Path) -> Counter[str]:
    """Return how many places each matcher has changed. If any has, the model is now in `folder`."""
    with scratch_folder(folder) as scratch:
        model = pb.Model.FromString(save_optimized(plain.model, plain.options, scratch))
        _allow_new_constants(model)
        context = Context(
            block=block,
            opset=max(x.version for x in model.opset_import if x.domain in ("", "ai.onnx")),
            weights=Weights(scratch),
            types=_inferred_types(model, plain.options),
            exact=(),
            numbers=itertools.count(),
        )
        changes = _edit(model.graph, matchers, context, {})
        if changes:
            _import_our_domain(model)
            context.weights.write(model, folder / DATA_FILE)
            (folder / MODEL_FILE).write_bytes(model.SerializeToString())
    return changes


def open_rewritten(folder: Path, options: Options) -> Runner:
    """The optimizer has had its turn, and does not expect to meet its own layout."""
    return Runner(folder / MODEL_FILE, replace(options, device="cpu", passes_off=[EVERY_PASS]))


def _edit(
    graph: pb.Graph, matchers: Sequence[Matcher], context: Context, outer: Mapping[str, pb.Tensor]
) -> Counter[str]:
    changes: Counter[str] = Counter()
    constants = constants_in(graph, outer)
    for proto in graph.node:
        for inner in subgraphs(proto):
            changes += _edit(inner, matchers, context, constants)

    editor = Editor(graph, context, outer)
    for matcher in matchers:
        for node in editor.nodes():
            if node.op_type in matcher.at:
                before = editor.replacements
                matcher.match(editor, node)
                changes[matcher.name] += editor.replacements > before
    changes = +changes
    if changes:
        editor.write()
    return changes


def _inferred_types(model: pb.Model, options: Options) -> Types:
    copy = pb.Model()
    copy.CopyFrom(model)
    skeleton = strip(copy)
    inferred = tidied(skeleton.model, {*options.passes_off, *TRANSPOSES}, options.libraries)
    nodes = nodes_of(inferred, skeleton.weights)
    fill_in_ranks(nodes)
    # Branches may give one name to different values.
    made = Counter(name for graph in blocks(model.graph) for node in graph.node for name in node.output)
    made.update(value.name for graph in blocks(model.graph) for value in graph.input)
    values = (value for node in nodes for value in (*node.inputs, *node.outputs))
    return {value.name: (value.dtype, value.shape) for value in values if made[value.name] == 1}


def _allow_new_constants(model: pb.Model) -> None:
    """Old files list every constant among the inputs."""
    if model.ir_version < _WITH_DEFAULTS:
        model.ir_version = _WITH_DEFAULTS
        for graph in blocks(model.graph):
            stored = {tensor.name for tensor in graph.initializer}
            for position in reversed(range(len(graph.input))):
                if graph.input[position].name in stored:
                    del graph.input[position]


def _import_our_domain(model: pb.Model) -> None:
    domain = TUNED.removesuffix(".")
    if all(opset.domain != domain for opset in model.opset_import):
        model.opset_import.add(domain=domain, version=1)
