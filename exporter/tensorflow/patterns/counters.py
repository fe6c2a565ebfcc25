"""The counters of a `while` loop, and the number of steps that they allow."""

from __future__ import annotations

from graphferry.exporter.tensorflow.patterns.matching import Matcher
from graphferry.ir.operator import Operator

# What the limit of a loop is computed with. Equal inputs give equal results.
_PURE = "Add AddV2 Cast FloorDiv Max Maximum Minimum Mul Shape Size StridedSlice Sub".split()
_MOST_DEPTH = 8


class Counters:
    """A counter is an integer of the loop's state, to which every step adds the same constant."""

    def __init__(self, match: Matcher, loop: Operator) -> None:
        self._match = match
        self._loop = loop
        (self._body,) = loop.blocks
        self._moving: set[str] = set()
        self.from_zero: list[int] = []  # the positions in the state of those that count 0, 1, 2 and so on
        for position, parameter in enumerate(self._body.parameters):
            stride = self._stride(parameter, self._body.results[position + 1])
            if stride:
                self._moving.add(parameter)
            if stride == 1 and match.is_scalar(loop.inputs[position + 1], 0):
                self.from_zero.append(position)

    def _stride(self, parameter: str, following: str) -> int:
        change = self._match.made_by(following, "Add", "AddV2", "Sub")
        if change is None or self._match.source(change.inputs[0]) != parameter:
            return 0
        amount = self._match.constant(change.inputs[1])
        if amount is None or amount.shape != () or amount.dtype not in ("int32", "int64"):
            return 0
        return -int(amount) if change.type == "Sub" else int(amount)

    def is_step_number(self, name: str) -> bool:
        return any(self._match.source(name) == self._body.parameters[i] for i in self.from_zero)

    def never_repeats(self, name: str) -> bool:
        """Whether a variable is a counter, or one with an offset."""
        offset = self._match.made_by(name, "Add", "AddV2", "Sub")
        if offset is None:
            return self._match.source(name) in self._moving
        return any(
            self._match.source(counter) in self._moving and self._is_invariant(other)
            for counter, other in (offset.inputs, offset.inputs[::-1])
        )

    def _is_invariant(self, name: str) -> bool:
        return self._match.source(name) not in self._body.local or self._match.constant(name) is not None

    def limits(self) -> list[str] | None:
        """Return the variables whose least is the number of steps, if nothing else can end the loop."""
        first, later = self._terms(self._loop.inputs[0]), self._terms(self._body.results[0])
        if len(first) != len(later):
            return None
        following = [self._match.source(self._body.results[i + 1]) for i in self.from_zero]
        limits: list[str] = []
        for before, after in zip(first, later, strict=True):
            entry, again = self._match.made_by(before, "Less"), self._match.made_by(after, "Less")
            if entry is None or again is None or not self._match.is_scalar(entry.inputs[0], 0):
                return None
            if self._match.source(again.inputs[0]) not in following:
                return None
            if not are_equal(self._match, entry.inputs[1], again.inputs[1]):
                return None
            limits += self._terms(entry.inputs[1], "Minimum")
        kept: list[str] = []
        for limit in limits:
            if not any(self._is_at_least(limit, other) for other in kept):
                kept.append(limit)
        return kept

    def _is_at_least(self, name: str, other: str) -> bool:
        return any(are_equal(self._match, term, other) for term in self._terms(name, "Maximum"))

    def _terms(self, name: str, op_type: str = "LogicalAnd") -> list[str]:
        """Return the operands of an operator, with those of any such operator among them."""
        outer = self._match.made_by(name, op_type)
        terms: list[str] = []
        for operand in outer.inputs if outer else [name]:
            inner = self._match.made_by(operand, op_type)
            terms += inner.inputs if inner else [operand]
        return terms


def are_equal(match: Matcher, first: str, second: str, depth: int = _MOST_DEPTH) -> bool:
    """Whether two small variables are computed in the same way from the same ones."""
    if match.source(first) == match.source(second):
        return True
    a, b = match.made_by(first, *_PURE), match.made_by(second, *_PURE)
    if a and b and depth and a.type == b.type and repr(a.attributes) == repr(b.attributes):
        pairs = zip(a.inputs, b.inputs, strict=True)
        if all(are_equal(match, x, y, depth - 1) for x, y in pairs):
            return True
    x, y = match.constant(first), match.constant(second)
    return x is not None and y is not None and x.tolist() == y.tolist()
