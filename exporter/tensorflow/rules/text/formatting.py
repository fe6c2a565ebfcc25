"""StringFormat, which shows tensors as TensorFlow prints them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from graphferry.exporter.composites.tensor.ragged import (
    equal_rows,
)
from graphferry.exporter.composites.text.strings import (
    Text,
    concatenated,
    decimal,
    flat,
    formatted,
    joined,
    known_text,
    parsed,
    string_constant,
    unpacked,
)
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, is_float, static

_MOST_SHOWN = 1 << 20
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", '"': '"', "'": "'", "\\": "\\"}


def _escaped(byte: int) -> Text:
    if chr(byte) in _ESCAPES:
        return "\\" + _ESCAPES[chr(byte)]
    return bytes([byte]) if byte >= 0x80 else chr(byte) if chr(byte).isprintable() else f"\\{byte:03o}"


def _elements(op: Emitter, x: Value) -> Value:
    if x.dtype == STRING:
        data, rows = unpacked(op, x)
        pieces = op.Gather(string_constant(op, list(map(_escaped, range(256)))), op.cast(data, "int32"))
        quote = string_constant(op, '"')
        return concatenated(op, [quote, quote], joined(op, pieces, rows, "", rows.longest))
    if not is_float(x.dtype):
        return decimal(op, op.cast(x, "int32") if x.dtype.kind == "b" else x)
    # The usual number of digits where that is exact, and otherwise as many as any number needs.
    dtype, precisions = ("float64", (15, 17)) if x.dtype == "float64" else ("float32", (6, 9))
    short, long = (formatted(op, x, precision=digits, notation="g") for digits in precisions)
    text = op.Where(op.Equal(parsed(op, short, dtype), op.cast(x, dtype)), short, long)
    return op.Where(op.IsNaN(x), string_constant(op, "nan"), text)


def _layout(sizes: Sequence[int], ends: int, first: int, depth: int) -> Iterator[str | int]:
    """Yield punctuation, and the position of each element that is shown: `ends` at both ends of each axis."""
    if not sizes:
        yield first
        return
    size, *inner = sizes
    shown = range(size) if ends < 0 or size <= 2 * ends else [*range(ends), None, *range(size - ends, size)]
    gap = "\n" * len(inner) + " " * (depth + 1) if inner else " "
    yield "["
    for count, index in enumerate(shown):
        yield gap if count or index is None else ""
        yield from (
            ["..."] if index is None else _layout(inner, ends, first + index * math.prod(inner), depth + 1)
        )
    yield "]"


def _shown(op: Emitter, x: Value, ends: int) -> Value:
    sizes = static(x.shape)
    if sizes is None or not 0 < math.prod(sizes) <= _MOST_SHOWN:
        raise Unsupported(
            "shows a tensor that is empty, of unknown shape, or of more than 2^20 elements",
            "Fix the inputs' shapes:  --shape NAME=1,3",
        )
    if not sizes and not ends:
        raise Unsupported("shows a scalar with summarize=0")
    items = list(_layout(sizes, ends, 0, 0))
    marks = sorted({item for item in items if isinstance(item, str)})
    pieces = op.Concat(string_constant(op, marks), _elements(op, flat(op, x)), axis=0)
    order = op.ints([marks.index(item) if isinstance(item, str) else len(marks) + item for item in items])
    rows = equal_rows(op, 1, len(items))
    return op.scalar(joined(op, op.Gather(pieces, order), rows, "", op.constant(len(items))))


@tf.rule("StringFormat")
def string_format(
    op: Emitter, inputs: list[Value], *, template: Text, placeholder: Text, summarize: int
) -> Value:
    marker, template = known_text(op, placeholder, "placeholder"), known_text(op, template, "template")
    first, *others = template.split(marker) if marker else [template]
    if len(others) != len(inputs):
        raise Unsupported(f"has {len(others)} placeholders for {len(inputs)} tensors")
    text = string_constant(op, first)
    for x, following in zip(inputs, others, strict=True):
        text = op.StringConcat(
            op.StringConcat(text, _shown(op, x, summarize)), string_constant(op, following)
        )
    return text
