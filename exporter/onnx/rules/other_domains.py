"""Operators of other domains stay as they are, for onnxruntime or for a user's library to run."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.onnx import attributes, bodies
from graphferry.exporter.onnx.dialects import RESULT_DTYPES, Versioned, otherwise, rule
from graphferry.ir.onnx import runtime
from graphferry.ir.onnx.runtime import ML_DOMAIN
from graphferry.ir.operator import Operator
from graphferry.ir.types import STRING, Type, as_dtype
from graphferry.runtime.errors import RuntimeFailure


@otherwise("other")
def as_it_is(op: Emitter, opset: Versioned, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
    if (results := bodies.expand(op, opset, operator, inputs)) is not None:
        return results
    if op.portable and opset.domain != ML_DOMAIN:
        raise Unsupported("has no form in standard ONNX", "Keep it as it is: export without --portable")
    node = attributes.node_of(operator, opset.domain)
    types = _result_types(op, opset, node, inputs, operator.attributes.get(RESULT_DTYPES, ()))
    op.graph.import_domain(*opset)
    typed = [onnx_ir.serde.deserialize_attribute(proto) for proto in node.attribute]
    results = op.with_types(operator.type, inputs, typed, types, domain=opset.domain)
    for name, result in zip(node.output, results, strict=True):
        if not name:  # A kernel may do other work for an output that is asked for.
            result.handle.name = ""
    return results


def _result_types(
    op: Emitter, opset: Versioned, node: onnx.NodeProto, inputs: Sequence[Any], declared: Sequence[Any]
) -> list[Type]:
    """Ask onnxruntime. Where it has no kernel, believe the file's dtypes, though not its shapes."""
    types = [None if x is None else x.type for x in inputs]
    try:
        return runtime.inferred_types(node, opset.version, types, op.libraries)
    except RuntimeFailure as error:
        if len(declared) == len(node.output) and all(itertools.compress(declared, node.output)):
            return [Type(as_dtype(name) if name else None) for name in declared]
        raise GraphferryError(str(error)) from None


@rule("LabelEncoder", 1, domain=ML_DOMAIN, labels="classes_strings")
def label_encoder(
    op: Emitter, x: Value, *, labels: Sequence[str], default_int64: int = -1, default_string: str = "_Unused"
) -> Value:
    """It went from a label to its position, or back, as its input's dtype chose."""
    positions = range(len(labels))
    if x.dtype == STRING:
        table = {"keys_strings": labels, "values_int64s": positions, "default_int64": default_int64}
    else:
        table = {"keys_int64s": positions, "values_strings": labels, "default_string": default_string}
    typed = [onnx_ir.serde.deserialize_attribute(onnx.helper.make_attribute(*item)) for item in table.items()]
    result = Type(as_dtype("int64") if x.dtype == STRING else STRING, x.type.shape)
    return op.with_types("LabelEncoder", [x], typed, [result], domain=ML_DOMAIN)[0]
