"""Move a model from the opset that the rules write to another, or refuse by operator."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import onnx
import onnx_ir
from onnx_ir import Node

from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    editing,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    operand,
    operands,
    rank_of,
)
from graphferry.exporter.rewrites.opsets.expansions import EXPANSIONS
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.schemas import element_type, schema_of
from graphferry.ir.onnx.traits import REDUCTIONS
from graphferry.ir.types import Kind

OPSETS = range(13, 27)  # up to the newest whose changes have been compared with opset 21

# Meanings that came later than the attribute that selects them, which schemas do not tell.
_FIRST_OPSET = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **{(op, "reduction", how): 18 for op in ("ScatterElements", "ScatterND") for how in ("max", "min")},
}


def check_opset(opset: int) -> None:
    if not isinstance(opset, int) or opset not in OPSETS:
        raise GraphferryError(f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}")


def change_opset(model: onnx_ir.Model, opset: int) -> None:
    """Convert the main graph and the custom ops' bodies, or raise one error that lists every obstacle."""
    graphs = {model.graph: ""}
    graphs |= {f.graph: f"the standard body of {f.name}" for f in model.functions.values()}
    refused: dict[str, list[str]] = defaultdict(list)  # by obstacle, where it was met
    for graph, place in graphs.items():
        with editing(model, graph) as editor:
            _convert(editor, opset)
        for node in graph.all_nodes():
            obstacle = None if node.domain else next(_obstacles(node, opset), None)
            if obstacle:
                refused[obstacle].append(place or str(node.name))
        graph.opset_imports[""] = opset
    if refused:
        lines = [f"  {obstacle} ({len(names)}, first: {names[0]})" for obstacle, names in refused.items()]
        advice = f"Choose a later one, such as:  --opset {OPSET}"
        raise GraphferryError("\n".join([f"opset {opset} cannot express the model exactly", *lines, advice]))
    # Older runtimes refuse a newer file format. Functions need the present one for their overloads.
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    model.ir_version = max(needed, model.ir_version) if model.functions else needed


def _convert(editor: Editor, opset: int) -> None:
    for op_type, (first, expand) in EXPANSIONS.items():
        if opset < first:
            editor.rewrite(expand, editor.nodes_of([op_type]))
    # These leave nodes that are not of the emitter's opset, so they come last and work in place.
    if opset < 20:
        editor.rewrite(_rename_sampling_mode, editor.nodes_of(["GridSample"]))
        editor.rewrite(_axis_to_attribute, editor.nodes_of(["DFT"]))
    if opset < 18:
        editor.rewrite(_axes_to_attribute, editor.nodes_of(REDUCTIONS - {"ReduceSum"}))


def _rename_sampling_mode(op: Editor, node: Node) -> None:
    """GridSample(mode="linear") -> GridSample(mode="bilinear"), and likewise "cubic"."""
    mode = attribute(node, "mode")
    if mode in ("linear", "cubic"):
        op.change(node, node.inputs, mode=f"bi{mode}")


def _axis_to_attribute(op: Editor, node: Node) -> None:
    """DFT(x, length, constant axis) -> DFT(x, length, axis=...)"""
    axis = -2 if operand(node, 2) is None else array_of(node.inputs[2])
    if axis is not None:
        op.change(node, node.inputs[:2])
        node.attributes.add(onnx_ir.AttrInt64("axis", int(axis)))


def _axes_to_attribute(op: Editor, node: Node) -> Replacement:
    """ReduceMax(x, constant axes) -> ReduceMax(x, axes=...)"""
    x = operands(node)[0]
    axes = array_of(operand(node, 1))
    if axes is None:
        return None
    if axes.size:
        op.change(node, [x], noop_with_empty_axes=None)
        node.attributes.add(onnx_ir.AttrInt64s("axes", axes.ravel().tolist()))
    elif not attribute(node, "noop_with_empty_axes"):
        op.change(node, [x])
    elif node.op_type in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"):
        return x
    return None


def _obstacles(node: Node, opset: int) -> Iterator[str]:
    """Yield what the node needs and the opset lacks. Attributes that it can do without are removed."""
    name = node.op_type
    if not onnx.defs.has(name, opset) or (name == "GroupNormalization" and opset < OPSET):
        yield f"it has no {name}"
        return
    old = onnx.defs.get_schema(name, opset)
    own = schema_of(name).native
    if old.since_version >= own.since_version:
        return
    yield from _missing_attributes(node, old, opset)
    if len(node.inputs) > old.max_input:
        yield f"its {name} needs a constant `{own.inputs[old.max_input].name}`, on an input of known rank"
    if name == "GridSample" and rank_of(node.inputs[0]) not in (0, 4):
        yield "its GridSample takes only images of rank 4"
    if name == "AveragePool" and attribute(node, "ceil_mode") and attribute(node, "count_include_pad"):
        yield "its AveragePool counts other padding under ceil_mode"
    yield from _missing_types(node, old)


def _missing_attributes(node: Node, old: onnx.defs.OpSchema, opset: int) -> Iterator[str]:
    name = node.op_type
    # What a node meant before there was an attribute to choose with: its default, with one exception.
    formal = schema_of(name).native.attributes
    implied = {key: onnx.helper.get_attribute_value(a.default_value) for key, a in formal.items()}
    if name == "RoiAlign" and opset < 16:
        key = "coordinate_transformation_mode"
        node.attributes.setdefault(key, onnx_ir.AttrString(key, "half_pixel"))
        implied[key] = b"output_half_pixel"
    for key, given in list(node.attributes.items()):
        value = given.value
        if isinstance(value, str) and opset < _FIRST_OPSET.get((name, key, value), 0):
            yield f"its {name} has no {key}={value}"
        elif key not in old.attributes:
            is_implied = implied[key] == (value.encode() if isinstance(value, str) else value)
            is_undilated = key == "dilations" and set(value) == {1}
            if not is_implied and not is_undilated:
                yield f"its {name} has no {key}={value}"
            del node.attributes[key]


def _missing_types(node: Node, schema: onnx.defs.OpSchema) -> Iterator[str]:
    for position, found in enumerate(map(type_of, node.inputs)):
        if found.dtype is None or found.kind in (Kind.OPTIONAL, Kind.OPTIONAL_TENSOR_ARRAY, Kind.MAPS):
            continue
        written = f"tensor({onnx.TensorProto.DataType.Name(element_type(found.dtype)).lower()})"
        if found.kind is Kind.TENSOR_ARRAY:
            written = f"seq({written})"
        formal = schema.inputs[min(position, len(schema.inputs) - 1)]  # the last one repeats
        if written not in formal.types:
            yield f"its {node.op_type} takes no {written}"
