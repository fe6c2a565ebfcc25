"""Dtypes to run in a wider one. Where order does not matter, a signed one of the same width will do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def _through(wider: str, dtypes: str) -> dict[str, str]:
    return dict.fromkeys(dtypes.split(), wider)


_SMALL = _through("int32", "int8 uint8 int16 uint16")
_UNSIGNED = _through("int64", "uint32 uint64")
_HAVE_NO_BFLOAT16 = """
    Abs Acos Acosh Add AffineGrid ArgMax ArgMin Asin Asinh Atan Atanh AveragePool Ceil Celu Clip Col2Im
    Compress Conv ConvTranspose Cos Cosh CumSum DFT DepthToSpace Div Einsum Elu Equal Erf Exp Expand Floor
    Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish
    Hardmax InstanceNormalization LRN LeakyRelu Less LessOrEqual Log LogSoftmax LpPool MatMul Max MaxPool
    Mean Min Mish Mod Mul Neg NonZero OneHot PRelu Pow Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Resize
    ReverseSequence Round ScatterElements ScatterND Selu Sigmoid Sin Sinh Size Softmax Softplus Softsign
    SpaceToDepth Sqrt Sub Sum Tan Tanh ThresholdedRelu Tile TopK Trilu Unique Where
"""
_GAPS = {
    _HAVE_NO_BFLOAT16: _through("float32", "bfloat16"),
    "Add Sub Mul Less Greater LessOrEqual GreaterOrEqual": _through("int32", "bool"),
    "Max Min": _through("int32", "bool int16 uint16"),
    "Clip": _through("int32", "int16 uint16"),
    "ArgMax ArgMin TopK": _through("int32", "bool int16 uint16") | {"uint32": "int64"},
    "ReduceMax ReduceMin": _through("int32", "int16 uint16") | {"uint32": "int64"},
    "CumSum Einsum Pow ReduceProd ReduceSum": _SMALL | _UNSIGNED,
    "MatMul": _SMALL,
    "Pad Relu": _through("int32", "int16 uint16"),
    "Range": _through("int64", "int8 uint8 uint16 uint32 uint64") | {"float16": "float32"},
    "Trilu": _SMALL | _UNSIGNED,
    "Unique": _through("int64", "bool uint8 int16 uint16 int32 uint32"),
    "Where": _through("int32", "bool int16 uint16") | {"uint64": "int64"},
}
_WIDER = {
    (op_type, dtype): wider
    for op_types, gaps in _GAPS.items()
    for op_type in op_types.split()
    for dtype, wider in gaps.items()
}


def wider_dtype(op_type: str, dtype: str, attributes: Mapping[str, Any]) -> str | None:
    if op_type.startswith("Scatter") and attributes.get("reduction", "none") != "none":
        return {"bool": "uint8", "float16": "float32", "bfloat16": "float32"}.get(dtype)
    return _WIDER.get((op_type, dtype))
