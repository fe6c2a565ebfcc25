"""Before TensorFlow 2.4, a function among the layers became a layer for each node of its graph."""

import itertools
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format

from graphferry.exporter.keras.functions import applied, function, listed
from graphferry.exporter.lowering import Emitter, Unsupported
from graphferry.exporter.tensorflow.definitions import attribute_value, definition
from graphferry.exporter.tensorflow.reading.modes import PASSES_ON
from graphferry.protos import tensorflow as messages


@function("TensorFlowOpLayer", ignores="dtype")
def node(
    op: Emitter, inputs: Any, *, node_def: Mapping[str, Any], constants: Mapping[str, Any] | None
) -> Any:
    """The constants are plain numbers, each under its position among the node's inputs."""
    try:
        parsed = json_format.ParseDict(dict(node_def), messages.NodeDef(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise Unsupported(f"has a node_def that cannot be read: {error!s:.120}") from None
    operands = listed(inputs)
    for position, constant in sorted((constants or {}).items(), key=lambda item: int(item[0])):
        operands.insert(int(position), constant)
    if parsed.op in PASSES_ON - {"Switch"}:
        return operands[0]
    if (known := definition(parsed.op)) is None:
        raise Unsupported(f"is TensorFlow's {parsed.op!r:.60}, which has no rule")
    attributes = {name: attribute_value(a) for name, a in parsed.attr.items() if not name.startswith("_")}
    if len(known.ports(known.inputs, attributes)) != len(operands):
        raise Unsupported(f"has {len(operands)} inputs, which do not suit TensorFlow's {parsed.op}")
    remaining, grouped = iter(operands), []
    for argument in known.inputs:
        taken = list(itertools.islice(remaining, len(known.ports([argument], attributes))))
        grouped.append(taken if argument.number_attr or argument.type_list_attr else taken[0])
    return applied(op, parsed.op, *grouped, **attributes)
