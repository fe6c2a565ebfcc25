"""Hold a node to its schema, so that rules and inference meet only whole ones."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import onnx

from graphferry.errors import GraphferryError
from graphferry.exporter.onnx.reading.tensors import MAX_RANK

Attributes = Mapping[str, onnx.AttributeProto]


def check_node(
    schema: onnx.defs.OpSchema, inputs: Sequence[str], outputs: Sequence[str], given: Attributes
) -> None:
    required, types, needed_inputs = _formalities(schema.name, schema.since_version, schema.domain)
    if len(inputs) > schema.max_input or not schema.min_output <= len(outputs) <= schema.max_output:
        raise GraphferryError(f"it cannot have {len(inputs)} inputs and {len(outputs)} outputs")
    for position, name in needed_inputs.items():
        if position >= len(inputs) or not inputs[position]:
            raise GraphferryError(f"it lacks its input `{name}`")
    if missing := required - given.keys():
        raise GraphferryError(f"it lacks its attribute `{min(missing)}`")
    for name, attribute in given.items():
        if name not in types:
            raise GraphferryError(f"its opset has no attribute {name!r:.80} for it")
        if attribute.type != types[name]:
            raise GraphferryError(f"its attribute {name!r} has the wrong type")
        if name == "axis" and not -MAX_RANK <= attribute.i <= MAX_RANK:  # Inference reads only 32 bits of it.
            raise GraphferryError(f"it cannot have the axis {attribute.i}")


@functools.cache  # A schema is slow to read.
def _formalities(op_type: str, version: int, domain: str) -> tuple[set[str], dict[str, int], dict[int, str]]:
    """Return the required attributes, every attribute's type, and the required inputs by position."""
    schema = onnx.defs.get_schema(op_type, version, domain)
    optional = onnx.defs.OpSchema.FormalParameterOption.Optional
    needed = {i: x.name for i, x in enumerate(schema.inputs) if x.option != optional and i < schema.min_input}
    if (op_type, version) == ("Resize", 11):  # onnxruntime does without its `roi` and `scales`
        needed = {0: needed[0]}
    return (
        {name for name, attribute in schema.attributes.items() if attribute.required},
        {name: attribute.type.value for name, attribute in schema.attributes.items()},  # type: ignore[attr-defined]
        needed,
    )
