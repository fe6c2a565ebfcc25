"""Offer the kernels that are written in Python to the native library, which calls them inside a graph.

The other half is src/python/kernels.cc.
"""

import contextlib
import ctypes
import functools
import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from graphferry import custom_ops
from graphferry.custom_ops import catalog, python_kernel
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.python_kernel import Array

# From onnx.proto's enum.
_ELEMENTS = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "string": 8,
    "bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13,
}  # fmt: skip
_DTYPES = {element: dtype for dtype, element in _ELEMENTS.items()}
_ATTRIBUTE_DTYPES = {
    "bool": "int64", "int": "int64", "float": "float32", "str": "string",
    "Sequence[int]": "int64", "Sequence[float]": "float32",
}  # fmt: skip


class _View(ctypes.Structure):
    _fields_ = (
        ("element", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("ends", POINTER(c_int64)),
    )


class _Field(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("element", c_int32), ("element_bytes", c_int32), ("is_list", c_bool))


_Run = ctypes.CFUNCTYPE(None, c_uint64, c_void_p, POINTER(_View), c_void_p)


class _Declaration(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("domain", "name")),
        *((name, POINTER(_Field)) for name in ("inputs", "outputs", "attributes")),
        *((name, c_size_t) for name in ("input_count", "output_count", "attribute_count")),
        ("run", _Run),
        ("interrupt", c_void_p),
    )


_lock = threading.RLock()
_offered: list[int] = []  # the ops' identities
_declarations: dict[int, list[_Declaration]] = {}  # by the same. Sessions point into them, so none is dropped


def offer_kernels() -> None:
    """Give every Python kernel of the catalog to the sessions that register the library from now on."""
    _offer(plugins=True)


@contextlib.contextmanager
def offering(*, plugins: bool) -> Iterator[None]:
    """Hold the offer still while a session registers the library, with plugins' kernels or only ours."""
    with _lock:
        _offer(plugins=plugins)
        try:
            yield
        finally:
            offer_kernels()


def _offer(*, plugins: bool) -> None:
    with _lock:
        candidates = [*catalog.OUR_OPS.values(), *(catalog.OPS.values() if plugins else ())]
        ops = {id(op): op for op in candidates if op.python}
        if list(ops) == _offered or not custom_ops.has_library():
            return
        for identity, op in ops.items():
            if identity not in _declarations:
                _declarations[identity] = [_declare(op, dtype) for dtype in op.dtype_choices or [""]]
        addresses = [ctypes.addressof(each) for identity in ops for each in _declarations[identity]]
        _library().gf_python_offer(_array_of(c_void_p, addresses), c_size_t(len(addresses)))
        _offered[:] = ops


@functools.cache
def _library() -> ctypes.PyDLL:
    # A PyDLL keeps the interpreter's lock through these short calls, and need not wait for it again.
    return ctypes.PyDLL(str(custom_ops.library_file()))


def _declare(op: CustomOp, choice: str) -> _Declaration:
    inputs = [_field(tensor.name, tensor.dtype_given(choice)) for tensor in op.input_tensors]
    outputs = [_field(tensor.name, tensor.dtype_given(choice)) for tensor in op.output_tensors]
    attributes = [
        _field(name, _ATTRIBUTE_DTYPES[op.attribute_type(name)], isinstance(default, tuple))
        for name, default in op.attributes.items()
    ]
    lists = (inputs, outputs, attributes)
    return _Declaration(
        op.domain.encode(),
        op.name.encode(),
        *(_array_of(_Field, fields) for fields in lists),
        *map(len, lists),
        _callback(op, choice),
        ctypes.cast(ctypes.pythonapi.PyErr_SetInterrupt, c_void_p),
    )


def _field(name: str, dtype: str, is_list: bool = False) -> _Field:
    element_bytes = 0 if dtype == "string" else np.dtype(dtype).itemsize
    return _Field(name.encode(), _ELEMENTS[dtype], element_bytes, is_list)


def _callback(op: CustomOp, choice: str) -> Any:
    @functools.lru_cache(maxsize=256)  # An attribute may be a whole vocabulary.
    def attributes_of(node: int, address: int) -> dict[str, Any]:
        views = ctypes.cast(address, POINTER(_View))
        return {name: _attribute(op, name, _read(views[i])) for i, name in enumerate(op.attributes)}

    def answer(node: int, attributes: int, inputs: Any) -> list[Array]:
        if inputs:
            arrays = [_read(inputs[i]) for i in range(len(op.inputs))]
            return python_kernel.call(op, arrays, attributes_of(node, attributes), choice)
        if op.prepare:  # A model is being loaded.
            op.prepare(**attributes_of(node, attributes))
        return []

    def run(node: int, attributes: int, inputs: Any, reply: int) -> None:
        try:
            outputs = answer(node, attributes, inputs)
            _library().gf_python_return(c_void_p(reply), _array_of(_View, [_view(y) for y in outputs]))
        except KeyboardInterrupt:
            return  # With no reply, the library has it raised again once the run has ended.
        except BaseException as error:  # A library's panic is no `Exception`, and nor is `sys.exit`.
            message = python_kernel.explain(op, error).replace("\0", " ").encode(errors="backslashreplace")
            _library().gf_python_raise(c_void_p(reply), message)

    return _Run(run)


def _attribute(op: CustomOp, name: str, array: Array) -> Any:
    default = op.attributes[name]
    if isinstance(default, str):
        return array.item().decode()
    return type(default)(array.tolist())


def _read(view: _View) -> Array:
    """Return a copy, since a kernel may keep an input for longer than onnxruntime does."""
    shape = view.shape[: view.rank] if view.rank else []
    count, dtype = math.prod(shape), _DTYPES[view.element]
    if dtype != "string":
        array = np.empty(shape, dtype)
        ctypes.memmove(array.ctypes.data, view.data, array.nbytes)
        return array
    ends = view.ends[:count] if count else []
    joined = ctypes.string_at(view.data, ends[-1]) if any(ends[-1:]) else b""
    items = (joined[start:end] for start, end in zip([0, *ends], ends, strict=False))
    return np.fromiter(items, object, count).reshape(shape)


def _view(array: Array) -> _View:
    shape = _array_of(c_int64, array.shape)
    if array.dtype != object:
        return _View(rank=array.ndim, shape=shape, data=array.ctypes.data)
    ends = _array_of(c_int64, list(itertools.accumulate(map(len, array.flat))))
    joined = ctypes.cast(c_char_p(b"".join(array.flat)), c_void_p)
    return _View(rank=array.ndim, shape=shape, data=joined, ends=ends)


def _array_of(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)
