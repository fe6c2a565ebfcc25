"""The dialects of an ONNX file's operators.

A node that means in its file what it means in opset 21 becomes an operator of the IR's own dialect. Any other
keeps its domain and version in its dialect's name, as in `onnx@11.Softmax` and `com.microsoft@1.Attention`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import onnx

from graphferry.custom_ops.declaration import OPSET
from graphferry.exporter.lowering.rules import Dialect, Function, Rule
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import ONNX, Operator

OLDEST_OPSET = 7
NEWEST_OPSET = 29  # up to which each change of an operator has been compared with opset 21

# Attributes that the reader adds.
RESULT_DTYPES = "result_dtypes"  # for each output, the name of the dtype that the file declares, or None
REFUSAL = "refusal"  # why the node cannot be exported

# Lowers an operator whose attributes no signature can list.
WholeRule = Callable[[Emitter, "Versioned", Operator, Sequence[Any]], Sequence[Any]]


class Versioned(NamedTuple):
    """A domain, which is "" for the standard one, and a version of it."""

    domain: str
    version: int

    def __str__(self) -> str:
        return f"{self.domain or ONNX}@{self.version}"


@dataclass(frozen=True)
class _AnyAttributes(Rule):
    def check(self, operator: Operator) -> None:
        if reason := operator.attributes.get(REFUSAL):
            raise Unsupported(reason)

    def apply(self, op: Emitter, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
        assert isinstance(self.dialect, _FileDialect)
        results: Sequence[Any] = self.function(op, self.dialect.opset, operator, inputs)
        return results


@dataclass
class _FileDialect(Dialect):
    opset: Versioned = field(kw_only=True)

    def rule_for(self, operator: Operator) -> Rule | None:
        if operator.type in self.rules and REFUSAL not in operator.attributes:
            return self.rules[operator.type]
        lower = _OTHERWISE["other" if self.opset.domain else "standard"]
        return _AnyAttributes(self, lower, None, {}, ())


_OTHERWISE: dict[str, WholeRule] = {}


@functools.cache
def _dialect(opset: Versioned) -> Dialect:
    return _FileDialect(str(opset), irrelevant={RESULT_DTYPES}, opset=opset)


def named(name: str) -> Dialect | None:
    domain, _, version = name.rpartition("@")
    if not version.isdecimal() or len(version) > 19:
        return None
    return _dialect(Versioned("" if domain == ONNX else domain, int(version)))


def rule(types: str, *versions: int, domain: str = "", **options: str) -> Callable[[Function], Function]:
    """Register a rule for the versions of these operators that came with these opsets."""

    def register(function: Function) -> Function:
        for version in versions:
            _dialect(Versioned(domain, version)).rule(types, **options)(function)
        return function

    return register


def otherwise(kind: str) -> Callable[[WholeRule], WholeRule]:
    """Register what lowers the operators that have no rule, of the "standard" domain or of any "other"."""
    return lambda function: _OTHERWISE.setdefault(kind, function)


@functools.cache
def schema_in(opset: Versioned, op_type: str) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, min(opset.version, 2**31 - 1), opset.domain)
    except onnx.defs.SchemaError:
        return None


def keeps_its_meaning(schema: onnx.defs.OpSchema) -> bool:
    """Whether a standard operator's nodes are valid in opset 21 too, but for newer dtypes."""
    has_rule = schema.name in _dialect(Versioned("", schema.since_version)).rules
    own = schema_in(Versioned("", OPSET), schema.name)
    return own is not None and not has_rule and set(schema.attributes) <= set(own.attributes)
