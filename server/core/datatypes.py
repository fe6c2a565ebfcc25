"""The element types that can be served, by their Open Inference names, with NumPy's and onnxruntime's."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass(frozen=True, eq=False)
class Datatype:
    name: str
    numpy_name: str
    onnx_name: str
    typed_field: str | None  # of InferTensorContents; None if the type only travels raw

    def __reduce__(self) -> tuple[Any, ...]:
        """Datatypes are compared by identity, also when they come from another process."""
        return _named, (self.name,)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self is BF16:
            import_module("ml_dtypes")  # teaches NumPy the name; slow, and seldom needed
        return np.dtype(self.numpy_name)

    @property
    def config_name(self) -> str:
        return "TYPE_STRING" if self is BYTES else f"TYPE_{self.name}"


_ALL = (
    BOOL := Datatype("BOOL", "bool", "bool", "bool_contents"),
    Datatype("UINT8", "uint8", "uint8", "uint_contents"),
    Datatype("UINT16", "uint16", "uint16", "uint_contents"),
    Datatype("UINT32", "uint32", "uint32", "uint_contents"),
    Datatype("UINT64", "uint64", "uint64", "uint64_contents"),
    Datatype("INT8", "int8", "int8", "int_contents"),
    Datatype("INT16", "int16", "int16", "int_contents"),
    Datatype("INT32", "int32", "int32", "int_contents"),
    Datatype("INT64", "int64", "int64", "int64_contents"),
    BF16 := Datatype("BF16", "bfloat16", "bfloat16", None),
    Datatype("FP16", "float16", "float16", None),
    Datatype("FP32", "float32", "float", "fp32_contents"),
    Datatype("FP64", "float64", "double", "fp64_contents"),
    BYTES := Datatype("BYTES", "object", "string", "bytes_contents"),
)

BY_NAME = {datatype.name: datatype for datatype in _ALL}
BY_NUMPY_NAME = {datatype.numpy_name: datatype for datatype in _ALL}
BY_ONNX_TYPE = {f"tensor({datatype.onnx_name})": datatype for datatype in _ALL}


def _named(name: str) -> Datatype:
    return BY_NAME[name]
