"""Look up many fields' embeddings at once. A recommender has dozens, and a node costs more than its work."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import byte_count, is_small, joined
from graphferry.exporter.rewrites.editor import AnyValue, Editor, Replacement, at
from graphferry.exporter.rewrites.matching import (
    attribute,
    exclusive_producer,
    is_float32,
    made_by,
    only_reader,
    operands,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.traits import RESHAPES
from graphferry.ir.types import is_float, static
from graphferry.ir.weights import Weight

_OUT_OF_RANGE = 2**31 - 1  # what the rules put in the place of an index that must fail
_LARGEST_TABLE = 1 << 24  # bytes; a larger one stays by itself
_LARGEST_JOINED = 1 << 27  # bytes; a larger weight could not be given another precision
_FEWEST_NODES_SAVED = 12  # about as many as the merged lookup has
_FEWEST_LOOKUPS = 12  # onnxruntime broadcasts slowly along a shorter axis, which shows in a large batch


@at("Gather")
def let_gather_wrap(op: Editor, node: Node) -> None:
    """Keras counts a negative index from the end, and refuses what is still negative. So does ONNX.

    Before:  Gather(table, refuse negative(Where(i < 0, i + the table's length, i)))
    After:   Gather(table, i)
    """
    table, checked = operands(node)
    wrapped = _before_refusal(checked)
    if wrapped is None or not rank_of(table) or (choice := _choice_by_sign(wrapped)) is None:
        return
    index, if_negative = choice
    add = made_by(if_negative, "Add")
    length = shape_of(table)[attribute(node, "axis", 0)]
    if add is not None and add.inputs[0] is index and _is_scalar(add.inputs[1], length):
        op.change(node, [table, index])


def _before_refusal(checked: Value) -> Value | None:
    """Return the index of which this is the form that fails where it is negative."""
    choice = _choice_by_sign(checked)
    return choice[0] if choice is not None and _is_scalar(choice[1], _OUT_OF_RANGE) else None


def _choice_by_sign(value: Value) -> tuple[Value, Value] | None:
    """Match Where(x < 0, y, x), and return x and y."""
    where = made_by(value, "Where")
    if where is None:
        return None
    condition, if_negative, x = operands(where)
    less = made_by(condition, "Less")
    return (x, if_negative) if less and less.inputs[0] is x and _is_scalar(less.inputs[1], 0) else None


def _is_scalar(value: Value | None, number: object) -> bool:
    return number is not None and type_of(value).shape == () and scalar_of(value) == number


@dataclass(frozen=True)
class _Lookup:
    """One row of a table for each position along the first axes of `result`."""

    result: Value  # after any reshapes
    stored: Value
    table: Weight
    index: Value  # of those first axes' shape, or with one more of size 1
    leading_rank: int
    wraps: bool  # whether a negative index counts from the end
    node_count: int

    @property
    def kind(self) -> Hashable:
        """Lookups of one kind can be merged."""
        table = self.table.dtype, self.table.shape[1:]
        index = type_of(self.index).dtype, rank_of(self.index), self.wraps
        return table, index, self.leading_rank, shape_of(self.result)[self.leading_rank :]


def _as_lookup(result: Value, reader: Node, leading_rank: int) -> _Lookup | None:
    rows = result
    reshape_count = 0
    while reshape := exclusive_producer(rows, reader, *RESHAPES):
        rows = operands(reshape)[0]
        reshape_count += 1
    gather = exclusive_producer(rows, reader, "Gather")
    if gather is None or attribute(gather, "axis", 0) != 0:
        return None
    stored, given = operands(gather)
    table = weight_of(stored)
    if table is None or len(table.shape) != 2 or 0 in table.shape or not is_float(table.dtype):
        return None
    if table.shape[0] >= _OUT_OF_RANGE or not _keeps_positions(given, result, leading_rank, table.shape[1]):
        return None
    index = _before_refusal(given)
    node_count = 1 + reshape_count + 2 * (index is not None and len(given.uses()) == 1)
    return _Lookup(result, stored, table, index or given, leading_rank, index is None, node_count)


def _keeps_positions(index: Value, result: Value, leading_rank: int, width: int) -> bool:
    """Whether the result has the index's first axes, and then one row."""
    shape = shape_of(index)
    row = static(shape_of(result)[leading_rank:])
    if not 0 < leading_rank <= len(shape) or shape[leading_rank:] not in ((), (1,)):
        return False
    if not row or math.prod(row) != width:
        return False
    if made_by(result, "Gather") or leading_rank == 1:  # The number of elements settles one size.
        return True
    others = shape[1:leading_rank]
    return None not in others and others == shape_of(result)[1:leading_rank]


@at("Concat", rounds=True)
def merge_joined_lookups(op: Editor, node: Node) -> Replacement:
    """
    Before:  Concat(x, Gather(a, ids[:, 0]), Gather(b, ids[:, 1]), ...)
    After:   Concat(x, Reshape(Gather(a and b as one table, ids + where each begins)))
    Needs:   enough neighbours of one width. An index outside its own table still fails the run.
    """
    rank = rank_of(node.outputs[0])
    if rank < 2:
        return None
    axis = attribute(node, "axis") % rank
    found = [(x, _as_lookup(x, node, axis)) for x in operands(node)]
    parts: list[AnyValue] = []
    for kind, neighbours in itertools.groupby(found, lambda pair: pair[1] and pair[1].kind):
        values, lookups = zip(*neighbours, strict=True)
        if kind is None:
            parts += values
            continue
        for group in _groups(lookups):
            parts += [_side_by_side(op, group)] if _is_worth_merging(group) else [x.result for x in group]
    if len(parts) == len(found):
        return None
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=axis)


def _side_by_side(op: Editor, lookups: Sequence[_Lookup]) -> AnyValue:
    first = lookups[0]
    joined_size, *others = static(shape_of(first.result)[first.leading_rank :]) or ()
    return op.Reshape(_rows(op, lookups), [*[0] * first.leading_rank, len(lookups) * joined_size, *others])


@at("Add Sum", rounds=True)
def merge_summed_lookups(op: Editor, node: Node) -> Replacement:
    """
    Before:  x + Gather(a, ids[:, 0]) + Gather(b, ids[:, 1]) + ...
    After:   x + ReduceSum(Gather(a and b as one table, ids + where each begins))
    Needs:   enough rows of one float32, and indices that are known to have one shape, since sums broadcast.
             In a large batch, wider rows are summed faster one by one.
    """
    if not is_float32(node.outputs[0]) or only_reader(node, "Add", "Sum"):
        return None
    terms = _terms(node)
    by_kind: dict[Hashable, list[_Lookup]] = defaultdict(list)
    for term in terms:
        lookup = _as_lookup(term, node, rank_of(term) - 1)
        if lookup is not None and lookup.table.shape[1] == 1 and None not in shape_of(lookup.index):
            by_kind[lookup.kind, shape_of(lookup.index)].append(lookup)
    groups = [group for lookups in by_kind.values() for group in _groups(lookups) if _is_worth_merging(group)]
    if not groups:
        return None
    merged = {lookup.result for group in groups for lookup in group}
    sums = [op.ReduceSum(op.Squeeze(_rows(op, group), [-1]), [-1], keepdims=1) for group in groups]
    total, *others = [op.value(term) for term in terms if term not in merged] + sums
    return sum(others, total)


def _terms(root: Node) -> list[Value]:
    terms = []
    pending = operands(root)[::-1]
    while pending:
        x = pending.pop()
        if inner := exclusive_producer(x, root, "Add", "Sum"):
            pending += operands(inner)[::-1]
        else:
            terms.append(x)
    return terms


def _groups(lookups: Sequence[_Lookup]) -> Iterator[list[_Lookup]]:
    """Split lookups, in their order, into those that read one table or whose tables may be joined."""
    own_reads: dict[Value, int] = defaultdict(int)
    for lookup in lookups:
        own_reads[lookup.stored] += 1

    def stays_by_itself(lookup: _Lookup) -> Value | None:
        is_shared = len(lookup.stored.uses()) > own_reads[lookup.stored] and not is_small(lookup.table)
        is_repeated = own_reads[lookup.stored] > 1 and not is_small(lookup.table)
        return (
            lookup.stored if is_shared or is_repeated or byte_count(lookup.table) > _LARGEST_TABLE else None
        )

    for table, neighbours in itertools.groupby(lookups, stays_by_itself):
        group: list[_Lookup] = []
        size = 0
        for lookup in neighbours:
            if table is None and size + byte_count(lookup.table) > _LARGEST_JOINED:
                yield group
                group, size = [], 0
            group.append(lookup)
            size += byte_count(lookup.table)
        yield group


def _is_worth_merging(lookups: Sequence[_Lookup]) -> bool:
    saved = sum(lookup.node_count for lookup in lookups)
    if _columns(_before_casts([lookup.index for lookup in lookups])) is not None:
        saved += len(lookups)
    elif rank_of(lookups[0].index) == lookups[0].leading_rank:
        saved -= len(lookups)  # each index must gain an axis
    return len(lookups) >= _FEWEST_LOOKUPS and saved >= _FEWEST_NODES_SAVED


def _rows(op: Editor, lookups: Sequence[_Lookup]) -> AnyValue:
    """Return each lookup's rows, with an axis for the lookups in front of the last."""
    first = lookups[0]
    index = op.value(_stacked(op, [lookup.index for lookup in lookups], first.leading_rank))
    tables = {lookup.stored: lookup.table for lookup in lookups}
    if len(tables) == 1:
        return op.Gather(first.stored, index if first.wraps else op.Where(index < 0, _OUT_OF_RANGE, index))

    starts = dict(
        zip(tables, itertools.accumulate((t.shape[0] for t in tables.values()), initial=0), strict=False)
    )
    start = op.constant([starts[lookup.stored] for lookup in lookups], index.dtype)
    lengths = [lookup.table.shape[0] for lookup in lookups]
    length = op.constant(lengths if len(set(lengths)) > 1 else lengths[0], index.dtype)  # A scalar is faster.
    if first.wraps:
        index = op.Where(index < 0, index + length, index)
    is_outside = (index < 0) | (index >= length)
    table = op.weight(str(first.stored.name), joined(list(tables.values())))
    return op.Gather(table, op.Where(is_outside, _OUT_OF_RANGE, index + start))


def _stacked(op: Editor, indices: Sequence[Value], leading_rank: int) -> Value:
    """Return the indices side by side, along the axis after the leading ones."""
    sources = _before_casts(indices)
    columns = _columns(sources)
    if columns is not None and rank_of(columns[0]) == leading_rank + 1:
        matrix, positions = columns
        is_all = shape_of(matrix)[-1] == len(positions) and positions == list(range(len(positions)))
        stacked = op.value(matrix) if is_all else op.Gather(matrix, positions, axis=leading_rank)
    elif rank_of(sources[0]) > leading_rank:
        stacked = op.Concat(*sources, axis=leading_rank)
    else:
        stacked = op.Concat(*(op.Unsqueeze(x, [leading_rank]) for x in sources), axis=leading_rank)
    return op.cast(stacked, op.value(indices[0]).dtype).handle


def _before_casts(indices: Sequence[Value]) -> Sequence[Value]:
    """Return what the indices were cast from, if they all were, from one dtype."""
    casts = [made_by(index, "Cast") for index in indices]
    sources = [operands(cast)[0] for cast in casts if cast is not None]
    is_uniform = len(sources) == len(indices) and len({type_of(x).dtype for x in sources}) == 1
    return sources if is_uniform else indices


def _columns(values: Sequence[Value]) -> tuple[Value, list[int]] | None:
    """Match values that each pick one position along the last axis of the same tensor."""
    columns = [column for column in map(_as_column, values) if column is not None]
    if len(columns) < len(values) or len({matrix for matrix, _ in columns}) > 1:
        return None
    return columns[0][0], [position for _, position in columns]


def _as_column(value: Value) -> tuple[Value, int] | None:
    node = made_by(value, "Gather", "Slice")
    if node is None or not rank_of(node.inputs[0]):
        return None
    matrix, *settings = operands(node)
    last = (-1, rank_of(matrix) - 1)
    numbers = [int(number) for number in map(scalar_of, settings) if number is not None]
    if len(numbers) < len(settings):
        return None
    if node.op_type == "Gather":
        return (matrix, numbers[0]) if attribute(node, "axis", 0) in last else None
    has_axes = len(node.inputs) > 3 and node.inputs[3] is not None
    is_one_column = has_axes and numbers[2] in last and numbers[3:] in ([], [1]) and shape_of(value)[-1] == 1
    is_inside = isinstance(width := shape_of(matrix)[-1], int) and 0 <= numbers[0] < width
    return (matrix, numbers[0]) if is_one_column and is_inside else None
