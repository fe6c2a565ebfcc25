"""A Flex operator is one of TensorFlow's, which TFLite leaves to TensorFlow's kernel, and we to its rule."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.definitions import definition
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.reading.modes import PASSES_ON, facts_by_type
from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.exporter.tflite.reading.flexbuffer import flex_attributes
from graphferry.exporter.tflite.reading.model_file import Step
from graphferry.exporter.tflite.reading.resources import Resources
from graphferry.exporter.tflite.reading.scope import Scope
from graphferry.ir.operator import CORE

PREFIX = "Flex"
_READING_A_TABLE = ("LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2")
_CHECKS = ("Assert", "PrintV2")  # An export leaves these out, as it does for a SavedModel.


def add_flex(step: Step, scope: Scope, resources: Resources) -> None:
    op_type = step.type.removeprefix(PREFIX)
    attributes = flex_attributes(step.type, step.custom_options or b"")
    if op_type == "HashTableV2":
        return resources.declare_table(step, scope, attributes)
    if op_type in ("LookupTableImportV2", "InitializeTableV2"):
        return resources.assign(step, scope, 2)
    if op_type in _CHECKS:
        return None
    given, known = [x for x in step.inputs if x], definition(op_type)
    if op_type not in _READING_A_TABLE and any(x.element == "resource" for x in (*given, *step.outputs)):
        raise GraphferryError(
            f"its {step.type} works on one of TensorFlow's own resources, which the file does not hold. "
            "Export the SavedModel that it came from"
        )

    parts = [resources.behind(scope, x, 2) if x.element == "resource" else [scope.stored(x)] for x in given]
    inputs, outputs = [name for part in parts for name in part], [scope.new_stored(y) for y in step.outputs]
    meta = facts_by_type(op_type)
    if known:
        takes, gives = known.ports(known.inputs, attributes), known.ports(known.outputs, attributes)
        if (len(takes), len(gives)) != (len(parts), len(outputs)):
            raise Damaged(f"a {step.type} has {len(parts)} operands and {len(outputs)} results")
        meta["input_slots"] = tuple(
            port.argument for port, part in zip(takes, parts, strict=True) for _ in part
        )
        meta["output_slots"] = tuple(port.argument for port in gives)
    if op_type in PASSES_ON and known and len(outputs) == 1:
        scope.writer.add(CORE, "copy", inputs[:1], outputs)
    else:
        scope.writer.add(tf.name, op_type, inputs, outputs, attributes, meta=meta)
    for y, name in zip(step.outputs, outputs, strict=True):
        scope.take(y, name)
    return None
