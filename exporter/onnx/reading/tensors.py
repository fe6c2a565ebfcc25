"""An ONNX file's tensors as weights. Large ones stay where they are, in the file or beside it."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from graphferry.errors import GraphferryError
from graphferry.ir import weights
from graphferry.ir.types import STRING, Array, DType
from graphferry.protos.wire import Damaged, without_large_fields

MAX_RANK = 64  # NumPy's
MAX_SPARSE_BYTES = 1 << 30  # of all sparse tensors together, once they are dense
_MAX_ELEMENTS = 1 << 48
_IN_THIS_FILE = "graphferry.in_this_file"  # a key of `external_data`, with an offset and a length
_NUMBERS = [TensorProto.DESCRIPTOR.fields_by_name[name] for name in ("raw_data", "float_data", "double_data")]
_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}  # several share a byte


def parse(path: Path) -> onnx.ModelProto:
    """Return the model, whose large tensors only say where they lie."""

    def pointer(offset: int, length: int) -> bytes:
        tensor = TensorProto()
        tensor.external_data.add(key=_IN_THIS_FILE, value=f"{offset} {length}")
        return bytes(tensor.SerializeToString())

    if not path.stat().st_size:
        raise Damaged("it is empty. Copy or download it again")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            small = without_large_fields(data, onnx.ModelProto.DESCRIPTOR, _NUMBERS, pointer)
            model: onnx.ModelProto = onnx.ModelProto.FromString(small)
        except DecodeError:
            raise Damaged("it is cut off or damaged, or nests graphs too deeply") from None
    return model


def dtype_of(element_type: int) -> DType:
    try:
        return helper.tensor_dtype_to_np_dtype(element_type)
    except KeyError:
        raise GraphferryError(f"it has the unknown element type {element_type}") from None


class Tensors:
    """Reads the tensors of the model at `path`. With no path, they hold their own elements."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._files: dict[Path, weights.WeightFile] = {}
        self._sparse_bytes = 0

    def dense(self, tensor: TensorProto) -> weights.Weight:
        dtype, shape = dtype_of(tensor.data_type), _shape(tensor.name, tensor.dims)
        place = {entry.key: entry.value for entry in tensor.external_data}
        try:
            if _IN_THIS_FILE in place and self._path:
                offset, length = map(int, place[_IN_THIS_FILE].split())
                return self._stored(tensor, self._path, offset, length)
            if tensor.data_location == TensorProto.EXTERNAL:
                size = int(place["length"]) if "length" in place else None
                file = self._beside(tensor, place.get("location", ""))
                return self._stored(tensor, file, int(place.get("offset", 0)), size)
            if dtype == STRING:
                array = np.array(list(tensor.string_data), STRING).reshape(shape)
            else:
                array = _unpacked(tensor)
        except (TypeError, ValueError, IndexError, OverflowError):
            raise _misfit(tensor) from None
        array.flags.writeable = False
        return array

    def sparse(self, tensor: onnx.SparseTensorProto) -> weights.Weight:
        """Return it with its zeros, as onnxruntime does."""
        name = tensor.values.name
        shape = _shape(name, tensor.dims)
        values, indices = (weights.read(self.dense(part)) for part in (tensor.values, tensor.indices))
        self._sparse_bytes += math.prod(shape) * values.itemsize
        if self._sparse_bytes > MAX_SPARSE_BYTES:
            raise GraphferryError(f"its sparse tensors stand for over {MAX_SPARSE_BYTES:,} bytes, the limit")
        try:
            places = np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim == 2 else indices
            np.unravel_index(places, shape)  # refuses what is no index into it
            if values.ndim != 1 or places.shape != values.shape:
                raise ValueError
        except (TypeError, ValueError):
            raise GraphferryError(f"the indices of the sparse tensor {name!r} do not fit it") from None

        def load() -> Array:
            array = np.full(shape, b"" if values.dtype == STRING else 0, values.dtype)
            array.reshape(-1)[places] = values
            array.flags.writeable = False
            return array

        return weights.LazyArray(values.dtype, shape, load)

    def _beside(self, tensor: TensorProto, location: str) -> Path:
        """A link may lead to where the model's own link leads, as in a Hugging Face cache."""
        refusal = f"the tensor {tensor.name!r} is stored in {location!r:.120}"
        written = PureWindowsPath(location)  # which takes either kind of slash
        if self._path is None or not written.parts or written.anchor or ".." in written.parts:
            raise GraphferryError(f"{refusal}, which is not inside the model's folder")
        file = self._path.parent.joinpath(*written.parts)
        folders = (self._path.parent.resolve(), self._path.resolve().parent)
        if not any(Path(os.path.realpath(file)).is_relative_to(folder) for folder in folders):
            raise GraphferryError(f"{refusal}, a link that leaves the model's folder. Copy the file there")
        if not os.path.isfile(file):  # noqa: PTH113 (Path's raises for a name that is too long)
            raise GraphferryError(f"{refusal}, which is missing. Put that file beside the model")
        return file

    def _stored(self, tensor: TensorProto, path: Path, offset: int, length: int | None) -> weights.Weight:
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        size = _byte_count(dtype, shape)
        if dtype == STRING or offset < 0 or length not in (None, size):
            raise _misfit(tensor)
        if path not in self._files:
            self._files[path] = weights.WeightFile(path)
        file = self._files[path]
        if offset + size > file.size:
            raise GraphferryError(f"{path.name} is cut off before the end of {tensor.name!r}. Copy it again")
        if _bits(dtype) >= 8:
            return weights.StoredArray(file, offset, dtype, shape)
        element_type = tensor.data_type

        def load() -> Array:
            packed = file.read(offset, np.dtype("uint8"), (size,)).tobytes()
            return _unpacked(TensorProto(dims=shape, data_type=element_type, raw_data=packed))

        return weights.LazyArray(dtype, shape, load)


def _unpacked(tensor: TensorProto) -> Array:
    dtype = dtype_of(tensor.data_type)
    if _bits(dtype) < 8 and (len(tensor.raw_data) or 4 * len(tensor.int32_data)) < _byte_count(
        dtype, tensor.dims
    ):
        raise ValueError
    return numpy_helper.to_array(tensor)


def _bits(dtype: DType) -> int:
    return _BITS.get(dtype.name.partition("_")[0], 8 * dtype.itemsize)


def _byte_count(dtype: DType, shape: Sequence[int]) -> int:
    return -(-math.prod(shape) * _bits(dtype) // 8)


def _shape(name: str, dims: Sequence[int]) -> tuple[int, ...]:
    if len(dims) > MAX_RANK or min(dims, default=0) < 0 or math.prod(filter(None, dims)) > _MAX_ELEMENTS:
        raise GraphferryError(f"the tensor {name!r} has the impossible shape {list(dims)!s:.80}")
    return tuple(dims)


def _misfit(tensor: TensorProto) -> GraphferryError:
    return GraphferryError(f"the data of the tensor {tensor.name!r} do not fit its shape {list(tensor.dims)}")
