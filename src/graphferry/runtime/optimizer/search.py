"""Find the optimizer's known faults in a model.

A pass sees the graph as earlier passes have left it: constants folded, copies gone, functions inlined. So
the matchers read the model's skeleton after onnxruntime has tidied it, with the suspected passes off.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.optimizer import faults
from graphferry.runtime.optimizer.graph import DTYPES, nodes_of
from graphferry.runtime.optimizer.ranks import fill_in_ranks
from graphferry.runtime.optimizer.skeleton import Skeleton, all_graphs, blocks, strip
from graphferry.runtime.optimizer.table import FAULTS, Edge, Fault
from graphferry.runtime.options import EVERY_PASS
from graphferry.runtime.sessions import simplified

# A model's metadata may name further passes to turn off, with spaces between them.
METADATA_KEY = "graphferry.disabled_optimizers"
TRANSPOSES = frozenset(faults.indexing.TRANSPOSE_PASSES.split())
# These meet a pattern before any Transpose has been moved through it, so the search has to as well.
_BEFORE_TRANSPOSES = ("EliminateSlice", "LayerNormFusionL1", "MatMul_BatchNormalization_Fusion")
# These bring nodes together for other passes, so the search looks again after each group has run.
_TIDYING = (
    {"EliminateSlice", "ExpandElimination"},
    {"NoopElimination", "ReshapeFusion", *TRANSPOSES},
    {"DivMulFusion"},
)
# These put new nodes in the patterns, where an export could not place a barrier. Matchers allow for them.
_INSERTING = frozenset(["MatMulAddFusion", "QDQPropagationTransformer"])
_TENSOR = 4  # an attribute's type


@dataclass(frozen=True)
class Finding:
    fault: Fault
    edge: Edge


def passes_to_turn_off(model: pb.Model, libraries: Sequence[Path]) -> list[str]:
    """Return the passes that may change this model's answers. The model loses its weights."""
    listed = [entry.value for entry in model.metadata_props if entry.key == METADATA_KEY]
    names = {name for text in listed if isinstance(text, str) for name in text.split()}
    return sorted(names.union(*(finding.fault.passes for finding in find_faults(strip(model), libraries))))


def find_faults(skeleton: Skeleton, libraries: Sequence[Path]) -> list[Finding]:
    contents = set(_contents(skeleton.model))
    suspects = [fault for fault in FAULTS if fault.may_be_in(contents)]
    if not suspects:
        return []
    passes = _INSERTING.union(*(fault.passes for fault in suspects)) - {EVERY_PASS}
    if "Transpose" in contents and not passes.isdisjoint(_BEFORE_TRANSPOSES):
        passes |= TRANSPOSES
    model = tidied(skeleton.model, passes, libraries)
    findings = list(_match(suspects, model, skeleton.weights))

    for group in _TIDYING:
        blamed = {name for finding in findings for name in finding.fault.passes}
        cleared = (passes & group) - blamed
        passes -= cleared
        suspects = [fault for fault in suspects if cleared.isdisjoint(fault.passes)]
        if cleared and suspects:
            model = tidied(model, passes, libraries)
            findings += _match(suspects, model, skeleton.weights)
    return findings


def _match(suspects: Sequence[Fault], model: pb.Model, weights: Collection[str]) -> Iterator[Finding]:
    nodes = nodes_of(model, weights)
    fill_in_ranks(nodes)
    for node in nodes:
        for fault in suspects:
            if node.op_type in fault.at and (edge := fault.match(node)):
                yield Finding(fault, edge)


def tidied(model: pb.Model, passes_off: Collection[str], libraries: Sequence[Path]) -> pb.Model:
    """Return a skeleton after the first level of the optimizer, with the types that it has inferred."""
    # onnxruntime saves inferred types only for listed values, and only if it has removed or changed a node.
    for graph in blocks(model.graph):
        listed = {value.name for value in (*graph.value_info, *graph.output)}
        names = [name for node in graph.node for name in node.output if name and name not in listed]
        graph.value_info.extend(pb.Value(name=name) for name in names)
    unread = model.graph.node.add(op_type="Constant", output=["graphferry.unread"])
    unread.attribute.add(name="value", type=_TENSOR, t=pb.Tensor(data_type=1, float_data=[0]))
    model.graph.node.add(op_type="Identity", input=unread.output, output=["graphferry.unread.copy"])
    try:
        return pb.Model.FromString(simplified(model.SerializeToString(), passes_off, libraries))
    except (RuntimeFailure, OSError):
        # An op may have no CPU kernel, or the disk no room. Matchers suspect what they cannot know.
        return model


def _contents(model: pb.Model) -> Iterator[str]:
    """Yield the op types and the dtypes that a model names."""
    for graph in all_graphs(model):
        numbers = {value.type.tensor_type.elem_type for value in graph.input}
        numbers.update(tensor.data_type for tensor in graph.initializer)
        for node in graph.node:
            yield node.op_type
            if node.op_type == "Slice" and len(node.input) > 4 and not node.input[3]:
                yield faults.indexing.STEPS_WITHOUT_AXES
            if node.op_type in ("Cast", "Constant", "ConstantOfShape"):
                numbers.update(attribute.t.data_type or attribute.i for attribute in node.attribute)
        yield from (DTYPES[number][0] for number in numbers if number in DTYPES)
