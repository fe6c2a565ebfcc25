"""The element types that can be served, by TensorFlow's numbers."""

from typing import NamedTuple

from graphferry.protos import tensorflow as pb
from graphferry.server.core.datatypes import BY_NAME, Datatype


class Dtype(NamedTuple):
    datatype: Datatype
    number: "pb.DataType"
    typed_field: str  # of TensorProto


_ALL = (
    Dtype(BY_NAME["BOOL"], pb.DT_BOOL, "bool_val"),
    Dtype(BY_NAME["UINT8"], pb.DT_UINT8, "int_val"),
    Dtype(BY_NAME["UINT16"], pb.DT_UINT16, "int_val"),
    Dtype(BY_NAME["UINT32"], pb.DT_UINT32, "uint32_val"),
    Dtype(BY_NAME["UINT64"], pb.DT_UINT64, "uint64_val"),
    Dtype(BY_NAME["INT8"], pb.DT_INT8, "int_val"),
    Dtype(BY_NAME["INT16"], pb.DT_INT16, "int_val"),
    Dtype(BY_NAME["INT32"], pb.DT_INT32, "int_val"),
    Dtype(BY_NAME["INT64"], pb.DT_INT64, "int64_val"),
    Dtype(BY_NAME["BF16"], pb.DT_BFLOAT16, "half_val"),
    Dtype(BY_NAME["FP16"], pb.DT_HALF, "half_val"),
    Dtype(BY_NAME["FP32"], pb.DT_FLOAT, "float_val"),
    Dtype(BY_NAME["FP64"], pb.DT_DOUBLE, "double_val"),
    Dtype(BY_NAME["BYTES"], pb.DT_STRING, "string_val"),
)

BY_NUMBER: dict[int, Dtype] = {dtype.number: dtype for dtype in _ALL}
BY_DATATYPE = {dtype.datatype: dtype for dtype in _ALL}


def dtype_name(number: int) -> str:
    """Return what TensorFlow's messages call a type, such as "float" or "half"."""
    known = pb.DataType.DESCRIPTOR.values_by_number.get(number)
    return known.name.removeprefix("DT_").lower() if known else f"unknown dtype {number}"
