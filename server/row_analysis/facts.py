"""What is known of a tensor before the graph runs."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

# A chain of 40 nodes can double a rank, a vector or a product 40 times, so each has a limit.
MAX_RANK = 64  # NumPy's
MAX_LENGTH = 1024  # of a vector whose elements are followed
_MAX_SYMBOLS = _MAX_BITS = 256  # of a product

_ROWS_SYMBOL = 0  # those below it are numbers of boxes
_symbols = itertools.count(_ROWS_SYMBOL + 1)


class NotBatchable(Exception):
    """Rows might affect each other. The message continues a sentence that names the operator."""


@dataclass(frozen=True)
class Size:
    """A whole number times some unknown sizes. Only `ROWS` and numbers of boxes vary with the batch."""

    factor: int
    symbols: tuple[int, ...] = ()

    @staticmethod
    def unknown() -> Size:
        return Size(1, (next(_symbols),))

    @staticmethod
    def of_boxes() -> Size:
        """Return a sum over the rows, each of which has any number of boxes, or none."""
        return Size(1, (-next(_symbols),))

    @property
    def number(self) -> int | None:
        return None if self.symbols else self.factor

    @property
    def counts_rows(self) -> bool:
        return bool(self.symbols) and self.symbols[0] <= _ROWS_SYMBOL

    @property
    def counts_boxes(self) -> bool:
        return bool(self.symbols) and self.symbols[0] < _ROWS_SYMBOL

    def __mul__(self, other: Size) -> Size:
        factor = self.factor * other.factor
        if factor.bit_length() > _MAX_BITS or len(self.symbols) + len(other.symbols) > _MAX_SYMBOLS:
            raise NotBatchable("multiplies more sizes than the analysis follows")
        return Size(factor, tuple(sorted(self.symbols + other.symbols)) if factor else ())

    def divided_by(self, other: Size) -> Size | None:
        """Return the quotient, if it is sure to be whole."""
        mine, theirs = Counter(self.symbols), Counter(other.symbols)
        if not other.factor or self.factor % other.factor or theirs - mine:
            return None
        return Size(self.factor // other.factor, tuple(sorted((mine - theirs).elements())))


ZERO, ONE, ROWS = Size(0), Size(1), Size(1, (_ROWS_SYMBOL,))

Shape = tuple[Size, ...]
Elements = tuple[Size | None, ...]  # None is unknown, but the same for every batch


class Mark(Enum):
    """What is known of a tensor's values, beyond their shape. Only the rules in `marks` make use of it."""

    FLAGS = "zeros and ones"
    COUNTS = "each row's number of boxes"
    # These differ between a batch and a lone call.
    FAULTS = "a sum of flags over all rows"
    ROW_NUMBERS = "the rows' numbers in the batch"
    PLACES = "indices that start with the rows' numbers in the batch"
    MIXED = "values that depend on the other rows"


@dataclass(frozen=True)
class Fact:
    """One of three kinds of tensor.

    - With rows: one axis has a size that counts rows. It divides into runs, one for each row in order,
      and each run holds what that row would give alone. The runs are equal, unless the size counts boxes.
    - A vector of sizes, some of whose `elements` count rows. It may only go into shapes.
    - Otherwise shared: the same, whatever the batch holds and however long it is.

    A mark may take that promise back: see `is_of_whole_batch`.
    """

    shape: Shape
    elements: Elements | None = None  # of a short vector or a scalar
    mark: Mark | None = None
    boxes: Size | None = None  # the size that `Mark.COUNTS` add up to

    def __post_init__(self) -> None:
        if self.rank > MAX_RANK:
            raise NotBatchable(f"has more than {MAX_RANK} axes")
        if self.elements is not None and Size(len(self.elements)) != product(self.shape):
            raise NotBatchable("has another number of elements than its shape says")
        if any(size.factor < 0 for size in self.shape):
            raise NotBatchable("has a negative size")
        if sum(symbol <= _ROWS_SYMBOL for size in self.shape for symbol in size.symbols) > 1:
            raise NotBatchable("pairs rows with other rows")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def row_axis(self) -> int | None:
        return next((axis for axis, size in enumerate(self.shape) if size.counts_rows), None)

    @property
    def holds_row_count(self) -> bool:
        return any(element and element.counts_rows for element in self.elements or ())

    @property
    def has_boxes(self) -> bool:
        return any(size.counts_boxes for size in self.shape)

    @property
    def is_of_whole_batch(self) -> bool:
        return self.mark not in (None, Mark.FLAGS, Mark.COUNTS)

    @property
    def is_shared(self) -> bool:
        return self.row_axis is None and not self.holds_row_count and not self.is_of_whole_batch

    def axis(self, axis: int) -> int:
        """Return an axis that an operator works along, counted from the front. It must not hold rows."""
        if self.shape[axis].counts_rows:
            raise NotBatchable("works along the axis of the rows")
        return axis % self.rank

    def resized(self, sizes: dict[int, Size]) -> Fact:
        return Fact(tuple(sizes.get(axis, size) for axis, size in enumerate(self.shape)))


def vector(elements: Elements) -> Fact:
    whole = Fact((Size(len(elements)),), elements)
    if len(elements) <= MAX_LENGTH:
        return whole
    if whole.holds_row_count:
        raise NotBatchable("computes with the number of rows")
    return Fact(whole.shape)


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes, start=ONE)


def or_unknown(size: Size | int | None) -> Size:
    return Size(size) if isinstance(size, int) else size or Size.unknown()


def broadcast(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=ONE)
    return tuple(common([size for size in column if size != ONE] or [ONE]) for column in columns)[::-1]


def common(sizes: list[Size]) -> Size:
    """Return the size of an axis on which tensors must agree, or where an unknown size may turn out as 1."""
    if any(size.counts_rows for size in sizes):
        if not all(size.counts_rows for size in sizes):
            raise NotBatchable("lines rows up with an axis that is not the rows'")
        if len(set(sizes)) > 1 and any(size.counts_boxes for size in sizes):  # they may be equal by chance
            raise NotBatchable("lines boxes up with an axis that is not those boxes'")
        return sizes[0]  # if they differ, a batch fails and its calls run alone
    if len(set(sizes)) == 1:
        return sizes[0]
    return or_unknown(next((size for size in sizes if size.number is not None), None))
