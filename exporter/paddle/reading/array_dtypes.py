"""The dtype of a new tensor array. ONNX needs it at once, while Paddle learns it from the first write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from graphferry.exporter.paddle.reading.operators import in_slot, rewritten
from graphferry.ir.operator import Operator
from graphferry.ir.program import Program
from graphferry.ir.types import DType, Kind


def settle_array_dtypes(program: Program) -> None:
    """Give each `create_array` the dtype of what is written to its array, or to a copy of that."""
    operators = program.operators()
    if not any(operator.type == "create_array" for operator in operators):
        return
    related: defaultdict[str, list[str]] = defaultdict(list)
    for names in (names for operator in operators for names in _alike(operator)):
        arrays = [name for name in names if name and program[name].kind is Kind.TENSOR_ARRAY]
        for name in arrays:
            related[name] += arrays
    dtypes = dict(_written(program, operators))
    queue = list(dtypes)
    for name in queue:
        found = [other for other in related[name] if other not in dtypes]
        dtypes.update(dict.fromkeys(found, dtypes[name]))
        queue += found

    def settled(operator: Operator) -> Operator:
        if operator.type != "create_array" or len(operator.outputs) != 1:
            return operator
        dtype = dtypes.get(operator.outputs[0], program[operator.outputs[0]].type.dtype)
        return replace(operator, attributes={"dtype": "float32" if dtype is None else dtype.name})

    program.rewrite(rewritten(program.main, settled).operators)


def _written(program: Program, operators: Iterable[Operator]) -> Iterator[tuple[str, DType]]:
    for operator in operators:
        if operator.type in ("array_write_", "write_to_array"):
            for array, x in zip(
                operator.outputs, in_slot(operator, "X") or operator.inputs[1:], strict=False
            ):
                if x and (dtype := program[x].type.dtype) is not None:
                    yield array, dtype


def _alike(operator: Operator) -> Iterable[Iterable[str]]:
    """Return groups of variables in which all the arrays hold one dtype."""
    if operator.is_core("while"):
        (body,) = operator.blocks
        return zip(operator.inputs[1:], body.parameters, body.results[1:], operator.outputs, strict=True)
    if operator.blocks:
        return zip(operator.outputs, *(block.results for block in operator.blocks), strict=False)
    return [(*operator.inputs, *operator.outputs)] if len(operator.outputs) == 1 else []
