"""Move a model from the opset that the rules write to another, or refuse by operator."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import onnx
import onnx_ir
from onnx_ir import Node

from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError
from graphferry.exporter.rewrites.editor import Editor, editing
from graphferry.exporter.rewrites.matching import array_of, attribute, operand, operands, shape_of, type_of
from graphferry.exporter.rewrites.opsets.expansions import EXPANSIONS
from graphferry.exporter.rewrites.value_types import complete_types
from graphferry.ir.onnx.schemas import element_type, schema_of
from graphferry.ir.types import Kind

OPSETS = range(13, 27)  # up to the newest whose changes have been compared with opset 21

# Meanings that came later than the attribute that selects them, which schemas do not tell.
_FIRST_OPSET = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **{(op, "reduction", how): 18 for op in ("ScatterElements", "ScatterND") for how in ("max", "min")},
}
_AXES_BY_ATTRIBUTE = [
    f"Reduce{name}" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare".split()
]


def check_opset(opset: int) -> None:
    if not isinstance(opset, int) or opset not in OPSETS:
        raise GraphferryError(f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}")


def change_opset(model: onnx_ir.Model, opset: int) -> None:
    complete_types(model)
    refused: dict[str, list[str]] = defaultdict(list)
    for graph, custom_op in [(model.graph, ""), *((f.graph, f.name) for f in model.functions.values())]:
        with editing(graph, has_initializers=not custom_op) as editor:
            for op_type, (first, expand) in EXPANSIONS.items():
                if opset < first:
                    editor.apply(expand, op_type)
            editor.apply(lambda op, node: _respell(op, node, opset), "DFT", "GridSample", *_AXES_BY_ATTRIBUTE)
        for node in graph.all_nodes():
            if not node.domain and (obstacle := next(_obstacles(node, opset), None)):
                refused[obstacle].append(f"the standard body of {custom_op}" if custom_op else str(node.name))
        graph.opset_imports[""] = opset
    if refused:
        lines = [f"  {obstacle} ({len(names)}, first: {names[0]})" for obstacle, names in refused.items()]
        advice = f"Choose a later --opset, such as {OPSET}"
        raise GraphferryError("\n".join([f"opset {opset} cannot express the model exactly", *lines, advice]))
    # Older runtimes refuse a newer file format. Functions need the present one for their overloads.
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    model.ir_version = max(needed, model.ir_version) if model.functions else needed


def _respell(op: Editor, node: Node, opset: int) -> onnx_ir.Value | None:
    """Say the same in an older schema's words."""
    if node.op_type == "GridSample":
        if opset < 20 and attribute(node, "mode") in ("linear", "cubic"):
            op.change(node, node.inputs, mode=f"bi{attribute(node, 'mode')}")
    elif node.op_type == "DFT":
        axis = -2 if operand(node, 2) is None else array_of(node.inputs[2])
        if opset < 20 and axis is not None:
            op.change(node, node.inputs[:2])
            node.attributes.add(onnx_ir.AttrInt64("axis", int(axis)))
    elif opset < 18 and (axes := array_of(operand(node, 1))) is not None:
        if axes.size:
            op.change(node, node.inputs[:1], noop_with_empty_axes=None)
            node.attributes.add(onnx_ir.AttrInt64s("axes", axes.ravel().tolist()))
        elif not attribute(node, "noop_with_empty_axes"):
            op.change(node, node.inputs[:1])
        elif node.op_type in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"):
            return operands(node)[0]
    return None


def _obstacles(node: Node, opset: int) -> Iterator[str]:
    """Yield what the node needs and the opset lacks. Attributes that it can do without are removed."""
    name = node.op_type
    if not onnx.defs.has(name, opset) or (name == "GroupNormalization" and opset < OPSET):
        yield f"it has no {name}"
        return
    old, own = onnx.defs.get_schema(name, opset), schema_of(name).native
    if old.since_version >= own.since_version:
        return
    # What a node meant before there was an attribute to choose with: its default, with one exception.
    implied = {key: onnx.helper.get_attribute_value(a.default_value) for key, a in own.attributes.items()}
    if name == "RoiAlign" and opset < 16:
        node.attributes.setdefault(
            "coordinate_transformation_mode",
            onnx_ir.AttrString("coordinate_transformation_mode", "half_pixel"),
        )
        implied["coordinate_transformation_mode"] = b"output_half_pixel"
    for key, given in list(node.attributes.items()):
        value = given.value
        if isinstance(value, str) and opset < _FIRST_OPSET.get((name, key, value), 0):
            yield f"its {name} has no {key}={value}"
        elif key not in old.attributes:
            is_implied = implied[key] == (value.encode() if isinstance(value, str) else value)
            if not is_implied and not (key == "dilations" and set(value) == {1}):
                yield f"its {name} has no {key}={value}"
            del node.attributes[key]
    if len(node.inputs) > old.max_input:
        yield f"its {name} needs a constant `{own.inputs[old.max_input].name}`, on an input of known rank"
    if name == "GridSample" and len(shape_of(node.inputs[0])) not in (0, 4):
        yield "its GridSample takes only images of rank 4"
    if name == "AveragePool" and attribute(node, "ceil_mode") and attribute(node, "count_include_pad"):
        yield "its AveragePool counts other padding under ceil_mode"
    yield from _missing_types(node, old)


def _missing_types(node: Node, schema: onnx.defs.OpSchema) -> Iterator[str]:
    for position, found in enumerate(map(type_of, node.inputs)):
        if found.dtype is not None and found.kind is not Kind.OPTIONAL:
            tensor = f"tensor({onnx.TensorProto.DataType.Name(element_type(found.dtype)).lower()})"
            spelled = f"seq({tensor})" if found.kind is Kind.TENSOR_ARRAY else tensor
            if spelled not in schema.inputs[min(position, len(schema.inputs) - 1)].types:
                yield f"its {node.op_type} takes no {spelled}"
