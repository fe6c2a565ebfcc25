"""An operator as its rule sees it, and the table of rules."""

from collections.abc import Callable, Mapping, Sequence

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.facts import Elements, Fact, Mark, NotBatchable

STANDARD_DOMAINS = ("", "ai.onnx")
ML_DOMAIN = "ai.onnx.ml"
MAX_ELEMENTS = 64  # of a vector that may hold sizes


class Node:
    """Inputs are read through methods that say what the rule takes them for, and refuse anything else."""

    def __init__(
        self, proto: onnx_outline.Node, inputs: list[Fact | None], opset: int, visible: Mapping[str, Fact]
    ) -> None:
        self.proto = proto
        self.type = proto.op_type
        self.opset = opset
        self.visible = visible  # what its subgraphs can read, by name
        self.attributes = {attribute.name: attribute for attribute in proto.attribute}
        self.output_count = len(proto.output)
        self._inputs = inputs
        self.unread = {index for index, fact in enumerate(inputs) if fact}

    def has(self, index: int) -> bool:
        return index < len(self._inputs) and self._inputs[index] is not None

    def given(self) -> list[int]:
        return [index for index, fact in enumerate(self._inputs) if fact]

    def mark(self, index: int) -> Mark | None:
        fact = self._inputs[index] if self.has(index) else None
        return fact.mark if fact else None

    def unmark(self, index: int) -> Fact:
        """Return an input with its mark, which the other methods then overlook. The caller answers for it."""
        if (fact := self._inputs[index]) is None:
            raise NotBatchable("lacks an input")
        self._inputs[index] = Fact(fact.shape, fact.elements)
        return fact

    def moved(self, index: int = 0) -> Fact:
        """Return an input of any kind. The rule must carry its `elements` along."""
        if (fact := self._inputs[index]) is None:
            raise NotBatchable("lacks an input")
        if fact.mark and fact.is_of_whole_batch:
            raise NotBatchable(f"computes with {fact.mark.value}")
        self.unread.discard(index)
        return Fact(fact.shape, fact.elements) if fact.mark else fact

    def data(self, index: int = 0) -> Fact:
        """Return an input that the operator computes with."""
        if (fact := self.moved(index)).holds_row_count:
            raise NotBatchable("computes with the number of rows")
        return fact

    def shared(self, index: int) -> Fact:
        """Return an input that applies to every row, such as a weight."""
        if (fact := self.data(index)).row_axis is not None:
            raise NotBatchable("applies one row's values to the others")
        return fact

    def sizes(self, index: int) -> Elements:
        """Return the elements of a short vector, which may count rows."""
        fact = self.moved(index)
        if fact.elements is not None:
            return fact.elements
        length = fact.shape[0].number if fact.rank == 1 else 1 if fact.rank == 0 else None
        if length is None or length > MAX_ELEMENTS:
            raise NotBatchable("takes sizes that are only known when it runs")
        return (None,) * length

    def numbers(self, name: str, index: int) -> list[int | None] | None:
        """Return a list that older opsets give as an attribute and newer ones as an input."""
        if not self.has(index):
            return list(self.attributes[name].ints) if name in self.attributes else None
        self.shared(index)
        return [size.number if size else None for size in self.sizes(index)]

    def constants(self, name: str, index: int) -> list[int]:
        numbers = self.numbers(name, index) or []
        if None in numbers:
            raise NotBatchable(f"takes {name} that are only known when it runs")
        return [number for number in numbers if number is not None]

    def integer(self, name: str, default: int) -> int:
        return self.attributes[name].i if name in self.attributes else default

    def integers(self, name: str, default: Sequence[int]) -> Sequence[int]:
        return self.attributes[name].ints[:] if name in self.attributes else default

    def text(self, name: str, default: str) -> str:
        return self.attributes[name].s.decode() if name in self.attributes else default


Rule = Callable[[Node], Fact | list[Fact]]
Follow = Callable[[onnx_outline.Graph, Mapping[str, Fact], Sequence[Fact]], list[Fact]]
"""Applies the rules to a subgraph, given what it can see and its inputs, and returns its results."""
RULES: dict[str, Rule] = {}


def rule(op_types: str) -> Callable[[Rule], Rule]:
    """Register a rule. The inputs that it does not read must be shared, and it covers no later outputs."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), function))
        return function

    return register
