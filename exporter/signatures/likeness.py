"""Tell whether two signatures of one model are the same computation, before either is lowered."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from graphferry.ir.onnx.inference import hashable
from graphferry.ir.operator import Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.weights import LazyArray, StoredArray, Weight

_FACTS = ("input_slots", "output_slots", "refusal", "device")  # those of an operator's that lowering heeds


def likeness(pruned: Program) -> Hashable:
    """Return a value that is equal for programs which differ only in the names inside them."""
    numbers: dict[str, int] = {}

    def numbered(names: Iterable[str]) -> Hashable:
        return tuple(numbers.setdefault(name, len(numbers)) if name else None for name in names)

    def of_block(block: Block) -> Hashable:
        return numbered(block.parameters), tuple(map(of_operator, block.operators)), numbered(block.results)

    def of_operator(operator: Operator) -> Hashable:
        return (
            operator.full_type,
            numbered(operator.inputs),
            numbered(operator.outputs),
            tuple((key, _of_attribute(value)) for key, value in operator.attributes.items()),
            tuple(map(operator.meta.get, _FACTS)),
            tuple(map(of_block, operator.blocks)),
        )

    inputs = tuple((name, hashable(pruned[name].meta.get("default"))) for name in pruned.inputs)
    numbered(pruned.inputs)
    main = of_block(pruned.main)
    outputs = tuple((output.name, numbered([output.variable])) for output in pruned.outputs)
    variables = tuple((str(pruned[name].type), _of_weight(name, pruned[name].weight)) for name in numbers)
    return inputs, main, outputs, variables


def _of_attribute(value: object) -> Hashable:
    return tuple(map(_of_attribute, value)) if isinstance(value, list | tuple) else hashable(value)


def _of_weight(name: str, weight: Weight | None) -> Hashable:
    if isinstance(weight, StoredArray):
        return weight.file.path, weight.offset
    if isinstance(weight, LazyArray):  # a variable of the checkpoint, which has one name in all signatures
        return name
    return hashable(weight)
