"""TensorFlow's dtypes, shapes and constants, as NumPy's."""

from __future__ import annotations

import math

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import STRING, Array, DType, Shape, as_dtype
from graphferry.ir.weights import StoredArray, Weight, WeightFile
from graphferry.protos import tensorflow as messages

RESOURCE, VARIANT = "resource", "variant"
MAX_RANK = 64  # NumPy's

# By number. A quantized type goes by the integers that hold it.
_DTYPE_NAMES = dict(
    enumerate(
        "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool int8 uint8 int32 bfloat16 int16 "
        "uint16 uint16 complex128 float16 resource variant uint32 uint64".split(),
        1,
    )
)
_REFERENCE = 100
# The list that holds each dtype's values, and the dtype of that list's items where it is another.
_LISTS = {
    "float32": ("float_val", None),
    "float64": ("double_val", None),
    "int64": ("int64_val", None),
    "uint32": ("uint32_val", None),
    "uint64": ("uint64_val", None),
    "bool": ("bool_val", None),
    "float16": ("half_val", "uint16"),
    "bfloat16": ("half_val", "uint16"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
}


def dtype_name(number: int) -> str:
    return _DTYPE_NAMES.get(number % _REFERENCE, f"DataType {number}")


def dtype_number(name: str) -> int:
    """Return 0, which is no dtype, for one that TensorFlow lacks."""
    return next((number for number, known in _DTYPE_NAMES.items() if known == name), 0)


def numpy_dtype(name: str | None) -> DType | None:
    """Return None for what is no tensor of numbers or strings."""
    is_plain = name in _DTYPE_NAMES.values() and name not in (RESOURCE, VARIANT)
    return as_dtype(str(name)) if is_plain else None


def shape_of(shape: messages.TensorShapeProto) -> Shape | None:
    return None if shape.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in shape.dim)


def layout_of(dtype: int, shape: messages.TensorShapeProto) -> tuple[DType, tuple[int, ...]]:
    """Return the dtype and shape of a tensor that has a value."""
    known, sizes = numpy_dtype(dtype_name(dtype)), tuple(dim.size for dim in shape.dim)
    if known is None:
        raise GraphferryError(f"it holds a {dtype_name(dtype)}, which has no value outside TensorFlow")
    if len(sizes) > MAX_RANK or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) >= 1 << 56:
        raise GraphferryError(f"its shape, {list(sizes)!s:.80}, is not that of a tensor")
    return known, sizes


def text(data: bytes) -> str | bytes:
    """TensorFlow's strings are bytes. Those that are not UTF-8 stay so."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def strings(items: list[bytes]) -> Array:
    return np.array([text(item) for item in items], STRING)


def implied_bytes(tensor: messages.TensorProto) -> int:
    """Return the size of a tensor that its file describes with fewer values than it has; otherwise 0."""
    dtype, shape = layout_of(tensor.dtype, tensor.tensor_shape)
    is_whole = tensor.tensor_content or tensor.content_size or _listed(tensor, dtype).size >= math.prod(shape)
    return 0 if is_whole else math.prod(shape) * dtype.itemsize


def value_of(tensor: messages.TensorProto, file: WeightFile | None = None) -> Weight:
    dtype, shape = layout_of(tensor.dtype, tensor.tensor_shape)
    count, content = math.prod(shape), tensor.tensor_content
    size = tensor.content_size or len(content)
    if size and (dtype == STRING or size != count * dtype.itemsize):
        raise GraphferryError(f"it has {size} bytes, which do not make {dtype}{list(shape)}")
    if tensor.content_size:
        if file is None or tensor.content_offset + size > file.size:
            raise GraphferryError("its value is not in the file")
        return StoredArray(file, tensor.content_offset, dtype, shape)
    if content:
        return np.frombuffer(content, dtype).reshape(shape)
    listed = _listed(tensor, dtype)[:count]
    if not listed.size:
        array = np.full(count, "" if dtype == STRING else 0, dtype)
    else:  # A short list repeats its last value.
        array = listed if listed.size == count else np.pad(listed, (0, count - listed.size), "edge")
    array.flags.writeable = False
    return array.reshape(shape)


def _listed(tensor: messages.TensorProto, dtype: DType) -> Array:
    if dtype == STRING:
        return strings(list(tensor.string_val))
    field, carrier = _LISTS.get(dtype.name, ("int_val", None))
    items = np.array(
        getattr(tensor, field)[:], np.int64 if field in ("int_val", "half_val") else carrier or dtype
    )
    if dtype.kind == "c":
        items = items[: items.size // 2 * 2]
    return items.astype(carrier).view(dtype) if carrier else items.astype(dtype)
