"""Paddle's three spellings of an element type."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.ir.types import DType, as_dtype

_BY_CODE = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64",
    20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128",
    32: "float8_e4m3fn", 33: "float8_e5m2", 36: "uint16", 37: "uint32", 38: "uint64",
}  # fmt: skip
_BY_PIR_TYPE = {
    "0.t_bool": "bool", "0.t_i8": "int8", "0.t_i16": "int16", "0.t_i32": "int32", "0.t_i64": "int64",
    "0.t_ui8": "uint8", "0.t_f16": "float16", "0.t_bf16": "bfloat16", "0.t_f32": "float32",
    "0.t_f64": "float64", "0.t_c64": "complex64", "0.t_c128": "complex128",
}  # fmt: skip
_NAMES: dict[int | str, str] = {**_BY_CODE, **_BY_PIR_TYPE, **{name: name for name in _BY_CODE.values()}}  # type: ignore[dict-item]
_NOT_GIVEN = (None, -1, "Undefined(ALL_DTYPE)")

Spelling = int | str | None


def known_dtype(spelling: Spelling) -> DType | None:
    return as_dtype(_NAMES[spelling]) if spelling in _NAMES else None


def dtype_of(spelling: Spelling, default: DType | None = None) -> DType:
    """Return the dtype that any spelling means, or `default` where it says "not given"."""
    dtype = default if spelling in _NOT_GIVEN else known_dtype(spelling)
    if dtype is None:
        raise GraphferryError(f"unknown element type {spelling!r}")
    return dtype
