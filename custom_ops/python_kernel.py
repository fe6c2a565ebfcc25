"""Call a kernel that is written in Python, and hold it to its op's declaration."""

import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp, Shape, Tensor
from graphferry.errors import GraphferryError

Array = npt.NDArray[Any]

_LONGEST_MESSAGE = 2000  # characters: an exception may quote a whole input


def call(op: CustomOp, inputs: Sequence[Array], attributes: Mapping[str, Any], choice: str) -> list[Array]:
    """Return the outputs in their declared dtypes. `choice` is the dtype where there are several."""
    assert op.python is not None
    shapes = [x.shape for x in inputs]
    op.sizes(shapes)  # refuses inputs that break the declaration
    returned = op.python(*inputs, **attributes)
    are_several = isinstance(returned, tuple) or (isinstance(returned, list) and len(op.outputs) > 1)
    results = returned if are_several else (returned,)
    if returned is None or len(results) != len(op.outputs):
        got = f"{len(results)} results" if are_several else f"a {type(returned).__name__}"
        wanted = "an array for" if len(op.outputs) == 1 else "a tuple of arrays for"
        raise GraphferryError(f"the kernel must return {wanted} {', '.join(op.outputs)}, not {got}")
    pairs = zip(op.output_tensors, results, strict=True)
    outputs = [_as_declared(tensor, result, tensor.dtype_given(choice)) for tensor, result in pairs]
    expected = op.output_shapes(shapes, {**attributes, **_sizes_found(op, outputs)})
    for tensor, y, shape in zip(op.output_tensors, outputs, expected, strict=True):
        _check_shape(tensor, y, shape)
    return outputs


def explain(op: CustomOp, error: BaseException) -> str:
    """Return what the caller is told of an exception, after the op's name."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, GraphferryError):
        return str(error).removeprefix(f"{op.name}: ")[:_LONGEST_MESSAGE]
    last = traceback.extract_tb(error.__traceback__)[-1]
    text = traceback.format_exception_only(error)[-1].strip()[:_LONGEST_MESSAGE]
    return f"{text} (at {Path(last.filename).name}:{last.lineno})"


def _sizes_found(op: CustomOp, outputs: Sequence[Array]) -> dict[str, int]:
    """The first output to have a size that the kernel finds decides it."""
    found: dict[str, int] = {}
    for tensor, y in zip(op.output_tensors, outputs, strict=True):
        for axis, size in zip(tensor.axes, y.shape, strict=False):
            if axis in op.found_sizes:
                found.setdefault(axis, size)
    return found


def _check_shape(tensor: Tensor, y: Array, shape: Shape) -> None:
    pairs = zip(y.shape, shape, strict=False)
    if y.ndim != len(shape) or any(declared not in (size, None) for size, declared in pairs):
        here = ", ".join("?" if size is None else str(size) for size in shape)
        raise GraphferryError(f"the kernel returned {list(y.shape)} for {tensor}, which is [{here}] here")


def _as_declared(tensor: Tensor, result: Any, dtype: str) -> Array:
    """Floats may be rounded to the declared width. No other conversion may change a value."""
    if dtype == "string":
        strings = np.asarray(result, object)
        encoded = (_as_bytes(tensor, item) for item in strings.flat)
        return np.fromiter(encoded, object, strings.size).reshape(strings.shape)
    given = np.asarray(result)
    is_float = np.dtype(dtype).kind == "f"
    if given.size and given.dtype.kind not in ("biuf" if is_float else "biu"):
        raise GraphferryError(f"the kernel returned {given.dtype} for `{tensor.name}`, which is {dtype}")
    array = np.asarray(given, dtype, order="C")
    if not is_float and array.dtype != given.dtype and not np.array_equal(array, given):
        raise GraphferryError(f"the kernel returned numbers for `{tensor.name}` that {dtype} cannot hold")
    return array


def _as_bytes(tensor: Tensor, item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    raise GraphferryError(f"`{tensor.name}` holds bytes or str, but the kernel gave {type(item).__name__}")
