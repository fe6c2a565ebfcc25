"""Findings as JSON. Users' programs read this: a key may be added, but only a new format changes one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphferry.inspection.findings import Findings
from graphferry.inspection.weights import Total, byte_count
from graphferry.ir.operator import Operator
from graphferry.ir.types import STRING, Type

FORMAT = 1


def as_json(findings: Findings) -> dict[str, Any]:
    report = findings.report
    return {
        "format": FORMAT,
        "obstacle": findings.obstacle,
        "tags": list(findings.tags),
        "tag": findings.tag,
        "signatures": findings.signatures,
        "signature": findings.signature,
        "inputs": _tensors(findings.inputs),
        "outputs": _tensors(findings.outputs),
        "likely_outputs": _tensors(findings.likely_outputs),
        "operators": findings.roles,
        "pruning": report
        and {
            "operators": {role: report.removed[role] for role in findings.roles if role in report.removed},
            "inputs": list(report.removed_inputs),
            "weights": list(report.removed_weights),
            "notes": list(report.notes),
        },
        "custom_ops": [
            {"name": use.name, "has_standard_body": use.has_standard_body, "operator": _named(use.operator)}
            for use in findings.custom_ops
        ],
        "unsupported": [
            {
                "cause": problem.cause,
                "way_out": findings.ways_out(problem),
                "operators": [_named(operator) for operator in problem.operators],
            }
            for problem in findings.unsupported
        ],
        "operator_types": [count._asdict() for count in findings.operator_types],
        "weights": _weights(findings),
        "size_names": _size_names(findings),
    }


def _weights(findings: Findings) -> dict[str, Any]:
    weights, kept = findings.weights, findings.kept_weights
    return {
        **Total.of(weights.values())._asdict(),
        "kept": None if kept is None else Total.of(kept.values())._asdict(),
        "by_name": [each | {"bytes": byte_count(weights[each["name"]])} for each in _tensors(weights)],
    }


def _size_names(findings: Findings) -> dict[str, list[dict[str, Any]]]:
    places: dict[str, list[dict[str, Any]]] = {}
    for kind, types in (("input", findings.inputs), ("output", findings.outputs or findings.likely_outputs)):
        for name, value_type in types.items():
            for axis, size in enumerate(value_type.shape or ()):
                if isinstance(size, str) and size in findings.size_names:
                    places.setdefault(size, []).append({kind: name, "axis": axis})
    return places


def _named(operator: Operator) -> dict[str, Any]:
    return {"type": operator.full_type, "output": next(filter(None, operator.outputs), None)}


def _tensors(types: Mapping[str, Type]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "dtype": None if t.dtype is None else "string" if t.dtype == STRING else t.dtype.name,
            "shape": None if t.shape is None else [n if isinstance(n, int) else None for n in t.shape],
        }
        for name, t in types.items()
    ]
