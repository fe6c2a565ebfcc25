"""TensorFlow's operators as functions, for the rules of formats that are defined in their terms."""

from __future__ import annotations

from typing import Any

from graphferry.exporter.lowering import Emitter, Unsupported
from graphferry.exporter.tensorflow.definitions import definition
from graphferry.exporter.tensorflow.format import dialect_with_rules
from graphferry.ir.operator import Operator


def raw_op(op: Emitter, op_type: str, /, *operands: Any, **attributes: Any) -> Any:
    """Apply a TensorFlow operator as `tf.raw_ops` would, with its defaults, and return its result or results.

    An operand is a value, numbers, or a list where the operator takes one. A dtype goes by its name.
    """
    rule, known = dialect_with_rules().rules.get(op_type), definition(op_type)
    if rule is None or known is None:
        raise Unsupported(f"needs TensorFlow's {op_type}, which has no rule")
    operator = Operator("tf", op_type, attributes=attributes)
    rule.check(operator)
    results = rule.results(op, operator, operands)
    return results[0] if len(known.outputs) == 1 else results[: len(known.outputs)]
