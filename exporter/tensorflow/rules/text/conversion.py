"""Between strings and numbers: decimal text, CSV, raw bytes and base64."""

from __future__ import annotations

import string

import numpy as np

from graphferry.exporter.composites.math.bits import reinterpret
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import zero
from graphferry.exporter.composites.tensor.ragged import (
    equal_rows,
    kept,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.tensor.sparse import product, sizes_of
from graphferry.exporter.composites.text.strings import (
    Text,
    by_byte,
    concatenated,
    cut,
    decimal,
    flat,
    formatted,
    hashed,
    known_text,
    packed,
    parsed,
    shaped_like,
    string_constant,
    unpacked,
)
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, DType, as_dtype, is_float

_BASE64 = (
    string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
).encode()  # the web-safe one


@tf.rule("AsString")
def as_string(
    op: Emitter,
    x: Value | Complex,
    *,
    precision: int,
    scientific: bool,
    shortest: bool,
    width: int,
    fill: str,
) -> Value:
    width, notation = max(width, 0), "g" if shortest else "e" if scientific else "f"

    def printed(numbers: Value) -> Value:
        return formatted(op, numbers, flag=fill, width=width, precision=precision, notation=notation)

    if isinstance(x, Complex):
        opening, comma, closing, nothing = (string_constant(op, text) for text in (*"(,)", ""))
        return concatenated(op, [opening, printed(x.real), comma, printed(x.imaginary), closing], nothing)
    if x.dtype == STRING:
        return _widened(op, x, width, precision, on_the_left=fill != "-") if width else x
    if x.dtype.kind == "b":
        return op.Where(x, string_constant(op, "true"), string_constant(op, "false"))
    return printed(x) if is_float(x.dtype) or width or fill in ("+", " ") else decimal(op, x)


def _widened(op: Emitter, x: Value, width: int, precision: int, *, on_the_left: bool) -> Value:
    data, rows = unpacked(op, x)
    lengths = op.Min(rows.lengths, precision) if precision >= 0 else rows.lengths
    spaces = cut(op, op.Expand(ord(" "), [width]), lengths * 0, op.Max(width - lengths, 0))
    text = cut(op, data, rows.starts, lengths)
    return shaped_like(op, op.StringConcat(spaces, text) if on_the_left else op.StringConcat(text, spaces), x)


@tf.rule("StringToNumber")
def string_to_number(op: Emitter, x: Value, *, out_type: DType) -> Value:
    wide = {"i": "int64", "u": "uint64"}.get(out_type.kind, out_type.name)
    numbers = parsed(op, x, wide)
    if out_type != wide:
        limits = np.iinfo(out_type)
        fits = (numbers >= limits.min) & (numbers <= limits.max)
        numbers = checked(op, numbers, fits, f"a number does not fit {out_type}")
    return shaped_like(op, op.cast(numbers, out_type), x)


@tf.rule("DecodeCSV")
def decode_csv(
    op: Emitter,
    records: Value,
    defaults: list[Value],
    *,
    field_delim: Text,
    use_quote_delim: bool,
    na_value: Text,
    select_cols: list[int],
) -> list[Value]:
    columns = select_cols or list(range(len(defaults)))
    (table,) = op.custom(
        "SplitCsv",
        flat(op, records),
        columns=max(columns, default=0) + 1,
        allow_more=bool(select_cols),
        delimiter=known_text(op, field_delim, "field_delim"),
        quotes=use_quote_delim,
    )

    def read(column: int, default: Value) -> Value:
        fields = op.Gather(table, column, axis=1)
        is_given = ~(
            op.Equal(fields, string_constant(op, "")) | op.Equal(fields, string_constant(op, na_value))
        )
        is_given = checked(op, is_given, is_given | (op.Size(default) > 0), f"field {column} is required")
        if default.dtype != STRING:
            fields = string_to_number(
                op, op.Where(is_given, fields, string_constant(op, "0")), out_type=default.dtype
            )
        default = op.Gather(op.Concat(flat(op, default), flat(op, zero(op, default.dtype)), axis=0), 0)
        return shaped_like(op, op.Where(is_given, fields, default), records)

    return [read(column, default) for column, default in zip(columns, defaults, strict=False)]


def _from_bytes(
    op: Emitter, data: Value, x: Value, length: Value, dtype: DType, little_endian: bool
) -> Value | Complex:
    """`data` holds `length` bytes for each string of `x`."""
    fits = op.Equal(op.Mod(length, dtype.itemsize), 0)
    count = checked(
        op, length / dtype.itemsize, fits, f"a string's length must be a multiple of {dtype.itemsize}"
    )
    part = as_dtype(f"float{dtype.itemsize * 4}") if dtype.kind == "c" else dtype
    items = op.Reshape(data, [-1, part.itemsize]) if part.itemsize > 1 else data
    if part.itemsize > 1 and not little_endian:
        items = op.Gather(items, list(range(part.itemsize))[::-1], axis=1)
    numbers = op.cast(items, "bool") if dtype.kind == "b" else reinterpret(op, items, part)
    if dtype.kind != "c":
        return op.reshape(numbers, op.Shape(x), count)
    pairs = op.reshape(numbers, op.Shape(x), count, 2)
    return Complex(op.Gather(pairs, 0, axis=-1), op.Gather(pairs, 1, axis=-1))


@tf.rule("DecodeRaw")
def decode_raw(op: Emitter, x: Value, *, out_type: DType, little_endian: bool) -> Value | Complex:
    data, rows = unpacked(op, x)
    length = checked(
        op, rows.longest, op.Equal(rows.lengths, rows.longest), "the strings must have one length"
    )
    return _from_bytes(op, data, x, length, out_type, little_endian)


@tf.rule("DecodePaddedRaw")
def decode_padded_raw(
    op: Emitter, x: Value, length: Value, *, out_type: DType, little_endian: bool
) -> Value | Complex:
    (data, rows), length = unpacked(op, x), op.scalar(length, "int64")
    fitted = Sequences.of_lengths(op, op.Min(rows.lengths, length))
    data = fitted.padded(kept(op, data, rows.positions < length), length)
    return _from_bytes(op, data, x, length, out_type, little_endian)


@tf.rule("Fingerprint")
def fingerprint(op: Emitter, x: Value, method: Value) -> Value:
    if known_text(op, method, "method") != "farmhash64":
        raise Unsupported("has a method other than farmhash64, which TensorFlow refuses too")
    count, *others = sizes_of(op, op.Shape(x))
    uint8, size = as_dtype("uint8"), product(op, others)
    numbers = hashed(op, x) if x.dtype == STRING else op.cast(x, "uint8") if x.dtype.kind == "b" else x
    rows = equal_rows(op, count, size * numbers.dtype.itemsize)
    hashes = hashed(op, packed(op, reinterpret(op, numbers, uint8), rows))
    if x.dtype == STRING:  # The hashes of a row's strings are hashed again only if it has several.
        hashes = op.Where(
            op.Equal(size, 1), op.Slice(op.Concat(numbers, hashes, axis=0), [0], op.ints(count)), hashes
        )
    return reinterpret(op, hashes, uint8)


def _regrouped(
    op: Emitter, digits: Value, given: Sequences, wanted: Sequences, bits: int, new_bits: int
) -> Value:
    """Read each row's digits as one stream of bits, which ends in zeros, and cut that into other digits."""
    first_bit = wanted.positions * new_bits
    position, digits = first_bit / bits, op.ints(digits, 0)
    index = wanted.for_each_row(given.starts) + position
    following = op.Where(position + 1 < wanted.for_each_row(given.lengths), op.Gather(digits, index + 1), 0)
    both = op.Gather(digits, index) * 2**bits + following
    divisors = op.ints([2 ** max(2 * bits - new_bits - skipped, 0) for skipped in range(bits)])
    return op.Mod(both / op.Gather(divisors, op.Mod(first_bit, bits)), 2**new_bits)


@tf.rule("EncodeBase64")
def encode_base64(op: Emitter, x: Value, *, pad: bool) -> Value:
    data, rows = unpacked(op, x)
    digits = Sequences.of_lengths(op, (rows.lengths * 4 + 2) / 3)
    text = packed(op, op.Gather(op.ints(list(_BASE64)), _regrouped(op, data, rows, digits, 8, 6)), digits)
    if pad:
        text = op.StringConcat(text, op.Gather(string_constant(op, ["", "==", "="]), op.Mod(rows.lengths, 3)))
    return shaped_like(op, text, x)


@tf.rule("DecodeBase64")
def decode_base64(op: Emitter, x: Value) -> Value:
    data, rows = unpacked(op, x)
    digits = by_byte(op, data, _BASE64.find, "int64")
    digits, rows = kept(op, digits, digits >= 0), rows.filtered(digits >= 0)
    is_valid = op.RegexFullMatch(x, pattern=r"(?:[-\w]{4})*(?:[-\w]{2}(?:==)?|[-\w]{3}=?)?")
    decoded = Sequences.of_lengths(
        op, checked(op, rows.lengths * 3 / 4, is_valid, "a string is not web-safe base64")
    )
    return shaped_like(op, packed(op, _regrouped(op, digits, rows, decoded, 6, 8), decoded), x)
