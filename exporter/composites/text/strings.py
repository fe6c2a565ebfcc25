"""Work on string tensors. Strings are bytes; what standard ONNX cannot do, it does to those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from graphferry.exporter.composites.math.scans import doubling
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import STRING, Type

Text = str | bytes  # bytes where it is not UTF-8


def string_constant(op: Emitter, text: Text | Sequence[Text]) -> Value:
    return op.constant(np.array(text, STRING))  # NumPy's own strings would lose a final NUL


def known_text(op: Emitter, given: Value | Text, name: str) -> str:
    """Return an attribute, or a constant of one element, that must be text."""
    if isinstance(given, Value):
        array = op.known(given)
        if array is None or array.size != 1:
            raise Unsupported(f"needs a constant `{name}`", "Fix what it depends on:  --bind NAME=VALUE")
        given = array.item()
    if not isinstance(given, str):
        raise Unsupported(f"has a `{name}` that is not UTF-8")
    return given


def flat(op: Emitter, x: Value) -> Value:
    return x if x.type.shape is not None and x.rank == 1 else op.Reshape(x, [-1])


def shaped_like(op: Emitter, vector: Value, x: Value) -> Value:
    shaped = vector if x.type.shape is not None and x.rank == 1 else op.reshape(vector, op.Shape(x))
    return replace(shaped, type=Type(vector.dtype, x.type.shape, constant=shaped.constant))


def unpacked(op: Emitter, strings: Value) -> tuple[Value, Sequences]:
    """Return the bytes of all the strings, as uint8, with a row for each string."""
    data, lengths = op.custom("UnpackStrings", flat(op, strings))
    return data, Sequences.of_lengths(op, lengths)


def cut(op: Emitter, data: Value, starts: Value, lengths: Value) -> Value:
    """Return a vector of strings, each of which is a range of these bytes."""
    return op.custom("PackStrings", op.cast(flat(op, data), "uint8"), starts, lengths)[0]


def packed(op: Emitter, data: Value, rows: Sequences) -> Value:
    return cut(op, data, rows.starts, rows.lengths)


def by_byte(op: Emitter, data: Value, function: Callable[[int], int], dtype: str) -> Value:
    """Apply a function of one byte, through a table."""
    return op.Gather(op.constant([function(byte) for byte in range(256)], dtype), op.cast(data, "int32"))


def concatenated(op: Emitter, parts: Sequence[Value], separator: Value) -> Value:
    """Join tensors element by element."""
    is_empty = separator.constant is not None and not separator.constant.item()
    return functools.reduce(
        lambda left, right: op.StringConcat(left if is_empty else op.StringConcat(left, separator), right),
        parts,
    )


def joined(op: Emitter, strings: Value, rows: Sequences, separator: Text, longest: Value) -> Value:
    """Join each row into one string, by pairs. No row has more than `longest` strings."""
    nothing = string_constant(op, [""])
    if separator:
        strings = op.StringConcat(
            op.Where(rows.positions > 0, string_constant(op, separator), nothing), strings
        )
    places, positions = op.Range(0, rows.total, 1), rows.positions
    following = rows.for_each_row(rows.lengths) - positions

    def pick(pieces: Value, chosen: Value, places: Value) -> Value:
        return op.Gather(op.Concat(pieces, nothing, axis=0), op.Where(chosen, places, -1))

    def merge_pairs(reach: Value, pieces: Value) -> list[Value]:
        leads = op.Equal(op.Mod(positions, reach * 2), 0) & (reach < following)
        return [op.StringConcat(pieces, pick(pieces, leads, places + reach))]

    (merged,) = doubling(op, longest, [strings], merge_pairs)
    return pick(merged, rows.lengths > 0, rows.starts)


def decimal(op: Emitter, x: Value) -> Value:
    """Return integers as strings, and strings as they are."""
    if x.dtype.kind in "iu" and x.dtype.itemsize == 1:
        x = op.cast(x, "int32")  # or they might be taken for characters
    return op.cast(x, STRING)


def formatted(op: Emitter, x: Value, **style: str | int) -> Value:
    """Return each number as printf shows it. `style` is FormatNumbers' attributes."""
    wide = op.cast(flat(op, x), {"i": "int64", "u": "uint64"}.get(x.dtype.kind, "float64"))
    return shaped_like(op, op.custom("FormatNumbers", wide, standard=False, **style)[0], x)


def hashed(
    op: Emitter, strings: Value, method: str = "farmhash", key: Value | Sequence[int] = (0, 0)
) -> Value:
    """Return a uint64 for each string, as a vector."""
    return op.custom("HashStrings", flat(op, strings), op.ints(key), method=method)[0]


def parsed(op: Emitter, strings: Value, dtype: str) -> Value:
    """Return the float32, float64, int64 or uint64 that each string spells, as a vector."""
    return op.custom("ParseNumbers", flat(op, strings), op.constant(0, dtype))[0]
