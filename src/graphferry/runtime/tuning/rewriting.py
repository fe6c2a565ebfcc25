"""Write a model as onnxruntime optimizes it, with our kernels in the places that the matchers find."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from graphferry.custom_ops.tuned import DOMAIN
from graphferry.errors import GraphferryError
from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.graph import nodes_of
from graphferry.runtime.optimizer.ranks import fill_in_ranks
from graphferry.runtime.optimizer.search import TRANSPOSES, tidied
from graphferry.runtime.optimizer.skeleton import read, strip, subgraphs
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.sessions import save_optimized
from graphferry.runtime.tuning.editor import Context, Editor, Types, constants_in
from graphferry.runtime.tuning.exact import find_exact
from graphferry.runtime.tuning.machine import block_width
from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.mending import mend
from graphferry.runtime.tuning.weights import Weights

MODEL_FILE = "model.onnx"
DATA_FILE = "model.data"


@dataclass(frozen=True)
class Rewritten:
    changes: Counter[str]  # how many places each matcher has changed
    witnesses: frozenset[str]  # values that both models have, and that are worth comparing


def rewrite(
    source: bytes | Path, options: Options, matchers: Sequence[Matcher], folder: Path, scratch: Path
) -> Rewritten:
    """Write the model into `folder` if any matcher changes it, and into `scratch` as it was before."""
    block = block_width()
    if block is None:
        raise GraphferryError("onnxruntime has no blocked layout that we know on this CPU")
    model = pb.Model.FromString(save_optimized(source, options, scratch))
    mend(model)
    (scratch / MODEL_FILE).write_bytes(model.SerializeToString())
    types = _inferred_types(model, options)
    with closing(Weights(scratch)) as weights:
        exactness = find_exact(nodes_of(model), types, weights)
        context = Context(
            block=block,
            opset=max(x.version for x in model.opset_import if x.domain in ("", "ai.onnx")),
            weights=weights,
            types=types,
            exact=exactness.exact,
            witnesses=exactness.witnesses,
            numbers=itertools.count(),
        )
        changes = _edit(model.graph, matchers, context, {})
        if changes:
            _import_our_domain(model)
            weights.write(model, folder / DATA_FILE)
            (folder / MODEL_FILE).write_bytes(model.SerializeToString())
    return Rewritten(changes, exactness.witnesses)


def as_rewritten(options: Options) -> Options:
    """The optimizer has had its turn, and does not expect to meet its own layout."""
    return replace(options, device="cpu", passes_off=[EVERY_PASS], is_guarded=True)


def open_rewritten(folder: Path, options: Options) -> Runner:
    return Runner(folder / MODEL_FILE, as_rewritten(options))


def open_witnessed(folder: Path, witnesses: Collection[str], options: Options) -> Runner:
    """Open either model that `rewrite` has written, with some of its inner values as its only outputs."""
    model = read(folder / MODEL_FILE)
    del model.metadata_props[:]  # which may rename the outputs
    del model.graph.output[:]
    model.graph.output.extend(pb.Value(name=name) for name in sorted(witnesses))
    file = folder / "witnessed.onnx"
    file.write_bytes(model.SerializeToString())
    try:
        return Runner(file, as_rewritten(options))
    finally:
        file.unlink()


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
    values = (value for node in nodes for value in (*node.inputs, *node.outputs))
    return {value.name: (value.dtype, value.shape) for value in values}


def _import_our_domain(model: pb.Model) -> None:
    if all(opset.domain != DOMAIN for opset in model.opset_import):
        model.opset_import.add(domain=DOMAIN, version=1)
