"""The element types that a served model's tensors can have. The public names for them."""

from graphferry.server.core.datatypes import (
    BF16,
    BOOL,
    BY_NAME,
    BY_NUMPY_NAME,
    BY_ONNX_TYPE,
    BYTES,
    Array,
    Datatype,
)

__all__ = ["BF16", "BOOL", "BYTES", "BY_NAME", "BY_NUMPY_NAME", "BY_ONNX_TYPE", "Array", "Datatype"]
