"""Dtypes that ONNX or onnxruntime's CPU provider does not take, and the wider one that gives the same answer."""

from __future__ import annotations

from graphferry.ir.types import DType, as_dtype

_NARROW = "bool int8 uint8 int16 uint16"

# Every bit pattern survives a cast between these and back, so operators that only move values may use them.
_SAME_WIDTH = {"uint32": "int32", "uint64": "int64"}


def _through(wider: str, dtypes: str) -> dict[str, str]:
    return dict.fromkeys(dtypes.split(), wider)


_GAPS: dict[str, dict[str, str]] = {
    op_type: gaps
    for op_types, gaps in {
        "Add Sub Mul Less Greater LessOrEqual GreaterOrEqual": _through("int32", "bool"),
        "Max Min": _through("int32", "bool int16 uint16"),
        "ArgMax ArgMin ReduceMax ReduceMin TopK": _through("int32", "int16 uint16") | {"uint32": "int64"},
        "CumSum MatMul Pow ReduceProd ReduceSum": _through("int32", _NARROW),
        "Pad": _through("int32", "int16 uint16"),
        "Relu": _through("int32", "int16"),
        "Trilu": _through("int32", "int8 uint8 int16 uint16") | _SAME_WIDTH,
        "Where": _through("int32", "bool int16 uint16") | {"uint64": "int64"},
    }.items()
    for op_type in op_types.split()
}


def wider_dtype(op_type: str, dtype: DType) -> DType | None:
    """Return the dtype in which to run the operator, if its own will not do."""
    gaps = _GAPS.get(op_type)
    wider = gaps and gaps.get(dtype.name)
    return as_dtype(wider) if wider else None
