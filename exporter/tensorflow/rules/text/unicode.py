"""Code points, encodings and letter case."""

from __future__ import annotations

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.ragged import (
    kept,
    rows_by_splits,
    running_count,
)
from graphferry.exporter.composites.text.strings import by_byte, packed, shaped_like, unpacked
from graphferry.exporter.composites.text.unicode import REPLACEMENT, Decoded, decoded, encoded, with_case
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType


def _change_case(op: Emitter, x: Value, encoding: str, *, upper: bool) -> Value:
    if not encoding:
        data, rows = unpacked(op, x)
        change = bytes.upper if upper else bytes.lower
        return shaped_like(
            op, packed(op, by_byte(op, data, lambda b: change(bytes([b]))[0], "uint8"), rows), x
        )
    if encoding != "utf-8":
        raise Unsupported(f"has encoding={encoding!r}, which TensorFlow refuses too")
    codes, _, rows = decoded(op, x)
    # TensorFlow reads each string only up to its first NUL.
    is_read = op.Equal(running_count(rows, op.Equal(codes, 0)), 0)
    codes = kept(op, op.Where(codes < 0, REPLACEMENT, codes), is_read)
    return shaped_like(
        op, encoded(op, *with_case(op, codes, rows.filtered(is_read), upper=upper), "UTF-8"), x
    )


@tf.rule("StringLower")
def string_lower(op: Emitter, x: Value, *, encoding: str) -> Value:
    return _change_case(op, x, encoding, upper=False)


@tf.rule("StringUpper")
def string_upper(op: Emitter, x: Value, *, encoding: str) -> Value:
    return _change_case(op, x, encoding, upper=True)


def _is_scalar_value(codes: Value) -> Value:
    return ((codes >= 0) & (codes < 0xD800)) | ((codes >= 0xE000) & (codes < 0x110000))


def _valid_code_points(
    op: Emitter, x: Value, encoding: str, errors: str, replacement: int, controls_too: bool
) -> Decoded:
    if encoding.replace("-", "").replace("_", "").lower() != "utf8":
        raise Unsupported(f"has input_encoding={encoding!r}", "Only UTF-8 is read: convert the text first")
    codes, offsets, rows = decoded(op, x)
    if errors == "strict":
        codes = checked(op, codes, codes >= 0, "a string is not valid UTF-8")
    is_good = codes >= (0x20 if controls_too else 0)
    if errors == "ignore":
        return Decoded(kept(op, codes, is_good), kept(op, offsets, is_good), rows.filtered(is_good))
    return Decoded(op.Where(is_good, codes, replacement), offsets, rows)


@tf.rule("UnicodeDecode UnicodeDecodeWithOffsets", splits_type="Tsplits")
def unicode_decode(
    op: Emitter,
    x: Value,
    *,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    splits_type: DType,
) -> tuple[Value, Value, Value]:
    codes, offsets, rows = _valid_code_points(
        op, x, input_encoding, errors, replacement_char, replace_control_characters
    )
    return op.cast(rows.offsets, splits_type), codes, offsets


def _encodable(op: Emitter, replacement: int) -> int:
    if not _is_scalar_value(op.constant(replacement)).constant:
        raise Unsupported(f"has replacement_char={replacement}, which is not a character")
    return replacement


@tf.rule("UnicodeEncode")
def unicode_encode(
    op: Emitter, codes: Value, splits: Value, *, errors: str, output_encoding: str, replacement_char: int
) -> Value:
    rows, is_good = rows_by_splits(op, splits), _is_scalar_value(codes)
    if errors == "strict":
        codes = checked(op, codes, is_good, "a code point is not that of a character")
    elif errors == "ignore":
        codes, rows = kept(op, codes, is_good), rows.filtered(is_good)
    else:
        codes = op.Where(is_good, codes, _encodable(op, replacement_char))
    return encoded(op, codes, rows, output_encoding)


@tf.rule("UnicodeTranscode")
def unicode_transcode(
    op: Emitter,
    x: Value,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Value:
    replacement = _encodable(op, replacement_char)
    codes, _, rows = _valid_code_points(
        op, x, input_encoding, errors, replacement, replace_control_characters
    )
    return shaped_like(op, encoded(op, codes, rows, output_encoding), x)
