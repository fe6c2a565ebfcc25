"""TensorFlow's lists of tensors, which are written in any order and read as zeros where they are not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.onnx.emit.control_flow import branch, counted_loop, repeat
from graphferry.ir.onnx.emit.value import Composite
from graphferry.ir.types import STRING, DType, Kind, Type

UNSET = -1


@dataclass(frozen=True)
class TensorList(Composite):
    """Every tensor that was ever written, and for each position, which of those it holds.

    The log is an ONNX sequence, or else the rows of one tensor: a list that is only read needs no more.
    """

    written: Value | None  # the log
    slots: Value  # int64; UNSET counts from the end, so the log gets a last item of zeros before a read
    example: Value | None  # of an element's type and latest shape; None until something shows those
    stack: Value | None = None  # the log again, if it is a tensor whose rows are just the items, in order

    @classmethod
    def unset(cls, op: Emitter, length: Value, dtype: object, element_shape: Value | None) -> TensorList:
        slots = op.Expand(op.constant(UNSET), op.ints(length))
        if not isinstance(dtype, np.dtype):  # Variants: the first write will show their dtype.
            return cls(None, slots, None)
        is_shown = element_shape is not None and element_shape.rank == 1
        example = _zeros(op, dtype, element_shape) if element_shape is not None and is_shown else None
        return cls(op.SequenceEmpty(dtype=dtype), slots, example)

    @classmethod
    def of_rows(cls, op: Emitter, tensor: Value) -> TensorList:
        row = _zeros(op, tensor.dtype, op.Shape(tensor, start=1))
        return cls(tensor, op.Range(0, op.size(tensor, 0), 1), row, stack=tensor)

    def parts(self) -> tuple[Value | None, Value, Value | None]:
        return None if self.written is None else self._sequence(self.log.dtype), self.slots, self.example

    @property
    def log(self) -> Value:
        if self.written is None:
            raise Unsupported("reads a list of variants that nothing has written")
        return self.written

    def _sequence(self, dtype: DType) -> Value:
        op = self._op
        if self._is_dense:
            return _extended(
                op, op.SequenceEmpty(dtype=dtype), op.size(self.log, 0), lambda i: op.Gather(self.log, i)
            )
        return op.SequenceEmpty(dtype=dtype) if self.written is None else self.written

    @property
    def _op(self) -> Emitter:
        return self.slots.emitter

    @property
    def _is_dense(self) -> bool:
        return self.written is not None and self.written.type.kind is not Kind.TENSOR_ARRAY

    @property
    def length(self) -> Value:
        return self._op.size(self.slots, 0)

    def picked(self, positions: Value) -> TensorList:
        return TensorList(self.written, self._op.Gather(self.slots, self._op.ints(positions)), self.example)

    def resized(self, length: Value) -> TensorList:
        op, (log, slots, example) = self._op, self.parts()
        return TensorList(
            log, op.Pad(slots, op.ints(0, op.cast(length, "int64") - self.length), UNSET), example
        )

    def reaching(self, positions: Value) -> TensorList:
        """Grow to hold these positions."""
        return self.resized(self._op.ReduceMax(self._op.ints(self.length, positions + 1), keepdims=0))

    def with_item(self, position: Value, item: Value) -> TensorList:
        op = self._op
        if item.constant is not None and self._takes_rows_like(item):
            return self.with_rows(op.ints(position), op.Unsqueeze(item, [0]))  # so that it stays a constant
        log = self._sequence(item.dtype)
        slots = op.ScatterElements(self.slots, op.ints(position), op.ints(op.SequenceLength(log)))
        return TensorList(op.SequenceInsert(log, item), slots, self._example_after(item))

    def with_rows(self, positions: Value, tensor: Value) -> TensorList:
        op, rows = self._op, TensorList.of_rows(self._op, tensor)
        count = op.size(positions, 0)
        assert rows.example is not None
        if self._takes_rows_like(rows.example):
            before = [self.log] if self._is_dense else []
            log = op.Concat(*before, tensor, op.Unsqueeze(rows.example, [0]), axis=0)
            first = op.size(self.log, 0) if before else op.constant(0)
        else:
            earlier = self._sequence(tensor.dtype)
            log, first = (
                _extended(op, earlier, count, lambda i: op.Gather(tensor, i)),
                op.SequenceLength(earlier),
            )
        slots = op.ScatterElements(self.slots, op.ints(positions), op.Range(first, first + count, 1))
        return TensorList(log, slots, self._example_after(rows.example))

    @classmethod
    def of_pieces(cls, op: Emitter, tensor: Value, lengths: Value) -> TensorList:
        """Cut a tensor along its first axis."""
        lengths = op.ints(lengths)
        ends, count = op.CumSum(lengths, 0), op.size(lengths, 0)

        def piece(i: Value) -> Value:
            return op.Slice(tensor, op.ints(op.Gather(ends - lengths, i)), op.ints(op.Gather(ends, i)), [0])

        example = replace(tensor, type=Type(tensor.dtype, (None, *tensor.shape[1:])))
        return cls(
            _extended(op, op.SequenceEmpty(dtype=tensor.dtype), count, piece), op.Range(0, count, 1), example
        )

    def _takes_rows_like(self, row: Value) -> bool:
        """Whether the log can be one tensor after this write."""
        log = self.written
        if log is None or log.is_empty_array:
            return True
        return log.constant is not None and log.shape[1:] == row.type.shape

    def _example_after(self, item: Value) -> Value:
        if self.example is None or self.example.type == item.type:
            return item
        return replace(item, type=item.type.merged(self.example.type))

    def item(self, position: Value, element_shape: Value | None) -> Value:
        return self._reader(element_shape)(self._op.scalar(position, "int64"))

    def stacked(self, element_shape: Value | None) -> Value:
        op = self._op
        if self._is_dense:
            return op.Gather(self.log, self.slots) if self.stack is None else self.stack
        zeros, read = self._zeros(element_shape), self._reader(element_shape)

        def stack() -> list[Value]:
            if zeros.dtype == STRING:  # Older runtimes cannot stack a loop's strings.
                return [self._concatenation(zeros.dtype, lambda i: op.Unsqueeze(read(i), [0]))]
            always = op.constant(True)
            return counted_loop(op, self.length, always, [], lambda i, _: [always, read(i)])

        stacked = self._unless_empty(stack, op.Unsqueeze(zeros, [0]))
        return replace(stacked, type=Type(zeros.dtype, (*self.slots.shape, *zeros.shape)))

    def stacked_with(self, rows: Value, positions: Value | None) -> Value:
        """Stack the list once it has these rows, at positions that all differ, or else from its start."""
        op, count = self._op, self._op.size(rows, 0)
        is_blank = self.log.is_empty_array
        if is_blank and positions is None:
            return op.Pad(rows, op.ints(0, op.Max(self.length - count, 0)), None, [0])
        places = op.Range(0, count, 1) if positions is None else op.ints(positions)
        row_shape = op.Shape(rows, start=1)

        def written() -> list[Value]:
            length = op.ReduceMax(op.ints(self.length, places + 1), keepdims=0)
            if is_blank:
                earlier = _zeros(op, rows.dtype, op.ints(length, row_shape))
            else:
                earlier = self.stacked(row_shape)
                earlier = op.Pad(earlier, op.ints(0, length - self.length), None, [0])
            return [op.ScatterND(earlier, op.Unsqueeze(places, [1]), rows)]

        if is_blank:
            (stacked,) = written()
        else:
            sizes = op.ints([size if isinstance(size, int) else -1 for size in rows.shape[1:]])
            (stacked,) = branch(op, count > 0, written, lambda: [self.stacked(sizes)])
        return replace(stacked, type=Type(rows.dtype, rows.type.shape and (None, *rows.shape[1:])))

    def concatenated(self, element_shape: Value | None) -> tuple[Value, Value]:
        """Return the items joined along their first axis, and the length of each."""
        op, zeros = self._op, self._zeros(element_shape)
        joined = self._joined(element_shape, zeros, lambda item: item)
        lengths = self._joined(element_shape, op.ints(0), lambda item: op.Shape(item, end=1))
        return (
            replace(joined, type=Type(zeros.dtype, (None, *zeros.shape[1:]))),
            replace(lengths, type=self.slots.type.without_value()),
        )

    def _joined(self, element_shape: Value | None, like: Value, change: Callable[[Value], Value]) -> Value:
        """Join the changed items along their first axis. With none, the result has no rows of `like`."""
        read = self._reader(element_shape)
        return self._unless_empty(lambda: [self._concatenation(like.dtype, lambda i: change(read(i)))], like)

    def _concatenation(self, dtype: DType, piece: Callable[[Value], Value]) -> Value:
        op = self._op
        return op.ConcatFromSequence(_extended(op, op.SequenceEmpty(dtype=dtype), self.length, piece), axis=0)

    def _unless_empty(self, join: Callable[[], list[Value]], like: Value) -> Value:
        op = self._op
        (joined,) = branch(op, self.length > 0, join, lambda: [op.Slice(like, [0], [0], [0])])
        assert isinstance(joined, Value)
        return joined

    def _reader(self, element_shape: Value | None) -> Callable[[Value], Value]:
        op = self._op
        if self.stack is not None:
            return lambda position: op.Gather(self.log, position)
        if self._is_dense:
            return lambda position: op.Gather(self.log, op.Gather(self.slots, position))
        zeros = self._zeros(element_shape)
        log = op.SequenceInsert(self.log, zeros)
        return lambda position: replace(
            op.SequenceAt(log, op.Gather(self.slots, position)), type=zeros.type.without_value()
        )

    def _zeros(self, element_shape: Value | None) -> Value:
        """Return what an unset position holds. Its type is that of every element."""
        op, example = self._op, self.example
        stated = op.ints(element_shape) if element_shape is not None and element_shape.rank == 1 else None
        if example is None or example.type.shape is None:
            if stated is None:
                raise Unsupported(
                    "reads a list whose elements' rank is not known", "Give the list an element_shape"
                )
            return _zeros(op, self.log.dtype, stated)
        if stated is None or stated.shape != (example.rank,):
            stated = op.ints([-1] * example.rank)
        sizes = [-1] * example.rank if stated.constant is None else stated.constant.tolist()
        shape = tuple(dim if size < 0 else size for dim, size in zip(example.shape, sizes, strict=True))
        zeros = _zeros(op, example.dtype, op.Where(stated < 0, op.Shape(example), stated))
        return replace(zeros, type=Type(example.dtype, shape))


def _zeros(op: Emitter, dtype: DType, shape: Value) -> Value:
    """A size of -1 is not known: it is 0 here, and its type says nothing of it."""
    shape = op.ints(shape)
    is_sizes = (
        shape.constant is None
        and shape.type.sizes is not None
        and all(s is not None and s != -1 for s in shape.type.sizes)
    )
    zeros = op.Expand(
        op.constant("" if dtype == STRING else 0, dtype), shape if is_sizes else op.Max(shape, 0)
    )
    if shape.constant is None or (shape.constant >= 0).all():
        return zeros
    return replace(
        zeros, type=Type(dtype, tuple(None if size < 0 else size for size in shape.constant.tolist()))
    )


def _extended(op: Emitter, sequence: Value, count: Value, item: Callable[[Value], Value]) -> Value:
    result: Value = repeat(op, count, [sequence], lambda i, so_far: [op.SequenceInsert(so_far, item(i))])[0]
    return result
