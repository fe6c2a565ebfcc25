"""Einstein sums, as transposes around one matrix product.

onnxruntime's own Einsum cannot pack a weight ahead of time, and hides its transposes from the optimiser.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.tensor import diagonals, movement
from graphferry.exporter.composites.tensor.indexing import zero
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.ir.types import Dim

Label = str | int  # a letter, or an axis of the ellipsis counted back from its end


def einsum(op: Emitter, equation: str, operands: Sequence[Value | Complex]) -> Value | Complex:
    labels, wanted = _parse(equation, [complex_linear.real_part(x).rank for x in operands])

    def compute(*values: Value) -> Value:
        first, *others = (_Term(x, own).without_repeats() for x, own in zip(values, labels, strict=True))
        return (_product(op, first, others[0], wanted) if others else first).as_result(wanted)

    return (
        complex_linear.linear(compute, *operands)
        if len(operands) == 1
        else complex_linear.bilinear(compute, *operands)
    )


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    left, arrow, right = equation.replace(" ", "").replace("...", ".").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks) or len(terms) > 2 or not set(right) - {"."} <= set(left):
        raise Unsupported(f"has the equation {equation!r}, which is not one for its {len(ranks)} operands")
    if not arrow:
        right = "." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    hidden = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
    labels = [_spelt_out(term, count) for term, count in zip(terms, hidden, strict=True)]
    if list(map(len, labels)) != list(ranks):
        raise Unsupported(f"has the equation {equation!r}, which does not fit the ranks {list(ranks)}")
    return labels, _spelt_out(right, max(hidden))


def _spelt_out(term: str, hidden: int) -> list[Label]:
    before, dots, after = term.partition(".")
    return [*before, *(range(-hidden, 0) if dots else ()), *after]


@dataclass(frozen=True)
class _Term:
    """A tensor with a label for each axis."""

    value: Value
    labels: Sequence[Label]

    def axes(self, labels: Sequence[Label]) -> list[int]:
        return [self.labels.index(label) for label in labels]

    def dim(self, label: Label) -> Dim:
        return self.value.shape[self.labels.index(label)]

    def sizes(self, labels: Sequence[Label]) -> Value:
        op = self.value.emitter
        return op.Gather(op.Shape(self.value), self.axes(labels))

    def arranged(self, labels: Sequence[Label]) -> Value:
        """Return the tensor with its axes in this order, and one of size 1 for each label that it lacks."""
        op, missing = self.value.emitter, [i for i, label in enumerate(labels) if label not in self.labels]
        y = movement.transpose(op, self.value, self.axes([a for a in labels if a in self.labels]))
        return op.Unsqueeze(y, missing) if missing else y

    def without_repeats(self) -> _Term:
        """Take the diagonal of any two axes that share a label."""
        for second, label in enumerate(self.labels):
            if (first := self.labels.index(label)) < second:
                op, others = (
                    self.value.emitter,
                    [c for a, c in enumerate(self.labels) if a not in (first, second)],
                )
                y = diagonals.Band().read(op, movement.to_the_end(op, self.value, first, second))
                return _Term(y, [*others, label]).without_repeats()
        return self

    def summed_to(self, kept: Collection[Label]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        y = self.value.emitter.ReduceSum(self.value, axes, keepdims=0) if axes else self.value
        return _Term(y, [label for label in self.labels if label in kept])

    def as_result(self, wanted: Sequence[Label]) -> Value:
        """A label that the result repeats puts the values on a diagonal."""
        op, term, distinct = self.value.emitter, self.summed_to(wanted), list[Label]()
        for label in wanted:
            if label in distinct:
                order, twin = [*(a for a in term.labels if a != label), label], f"twin {len(distinct)}"
                square = diagonals.embed(op, term.arranged(order), 0, zero(op, term.value.dtype))
                term, label = _Term(square, [*order, twin]), twin
            distinct.append(label)
        return term.arranged(distinct)


def _product(op: Emitter, a: _Term, b: _Term, wanted: Sequence[Label]) -> _Term:
    # Against an axis of size 1, which broadcasts, the other side can be summed by itself.
    shared = [c for c in a.labels if c in b.labels and c not in wanted and 1 not in (a.dim(c), b.dim(c))]
    a, b = (term.summed_to([*wanted, *shared]) for term in (a, b))
    batch = [label for label in a.labels if label in b.labels and label in wanted]
    left, right = ([c for c in term.labels if c not in (*batch, *shared)] for term in (a, b))
    labels = [*batch, *left, *right]
    if not shared:
        return _Term(a.arranged(labels) * b.arranged(labels), labels)
    x = _merged(op, a.arranged([*batch, *left, *shared]), len(batch) + len(left), len(shared))
    y = _merged(op, b.arranged([*batch, *shared, *right]), len(batch) + len(shared), len(right))
    y = _merged(op, y, len(batch), len(shared))
    if batch:
        product = _unmerged(op, _merged(op, x, len(batch), len(left)) @ y, len(batch), a, left)
    else:  # Against a single matrix, MatMul takes any number of axes on the left.
        product = x @ y
    return _Term(_unmerged(op, product, len(batch) + len(left), b, right), labels)


def _merged(op: Emitter, x: Value, start: int, count: int) -> Value:
    return merge_axes(op, x, start, start + count) if count else op.Unsqueeze(x, [start])


def _unmerged(op: Emitter, x: Value, axis: int, source: _Term, labels: Sequence[Label]) -> Value:
    """Make `axis` again the axes that these labels have in `source`."""
    if len(labels) < 2:
        return x if labels else op.Squeeze(x, [axis])
    sizes = op.ints(source.sizes(labels), op.Shape(x, start=axis + 1))
    if sizes.constant is not None and sizes.constant.all():
        return op.Reshape(x, op.ints([0] * axis, sizes))
    return movement.reshaped(op, x, op.ints(op.Shape(x, end=axis), sizes))
