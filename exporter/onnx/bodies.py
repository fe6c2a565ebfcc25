"""Lower an operator through the function that its ONNX schema defines it by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnx

from graphferry.exporter.lowering.driver import Driver
from graphferry.exporter.onnx import attributes, dialects
from graphferry.exporter.onnx.dialects import Versioned
from graphferry.exporter.onnx.reading.graphs import function_as_program
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.schemas import type_to_proto
from graphferry.ir.operator import Operator


def expand(op: Emitter, opset: Versioned, operator: Operator, inputs: Sequence[Any]) -> list[Any] | None:
    """Return the operator's results, or None if ONNX has no function for it."""
    schema = dialects.schema_in(opset, operator.type)
    if schema is None or not (schema.has_function or schema.has_context_dependent_function):  # type: ignore[attr-defined]
        return None
    node = attributes.node_of(operator, opset.domain)
    given = {attribute.name for attribute in node.attribute}
    defaults = [a.default_value for name, a in schema.attributes.items() if name not in given]
    body = _body(schema, node, inputs)
    body.attribute_proto.extend(default for default in defaults if default.type)

    program = function_as_program(body, node)
    program.rewrite(replace(inner, meta=operator.meta) for inner in program.main.operators)
    driver = Driver(program, dialects.named, op)
    driver.values.update(zip(node.input, inputs, strict=True))
    driver.run(program.main)
    if problems := driver.problems.listed():
        raise Unsupported(f"is defined by a function in which {problems[0].cause}", problems[0].way_out)
    return [driver.read(name) if name else None for name in node.output]


def _body(schema: Any, node: onnx.NodeProto, inputs: Sequence[Any]) -> onnx.FunctionProto:
    if schema.has_function:
        data = schema.get_function_with_opset_version(min(schema.function_opset_versions))
    else:
        types = [onnx.TypeProto() if x is None else type_to_proto(x.type) for x in inputs]
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                min(schema.context_dependent_function_opset_versions),
                node.SerializeToString(),
                [value_type.SerializeToString() for value_type in types],
            )
        except (
            onnx.shape_inference.InferenceError,
            onnx.checker.ValidationError,
            RuntimeError,
            ValueError,
        ) as error:
            raise Unsupported(f"has operands or attributes that ONNX refuses: {error!s:.200}") from None
    body: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    if not body.node:
        raise Unsupported(
            "has no function in ONNX for these operands", "It may need their sizes:  --shape NAME=1,3,224,224"
        )
    return body
