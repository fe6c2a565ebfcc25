"""String tensors that are not text, such as serialized tf.Example records, in and out of onnxruntime.

Its Python binding passes UTF-8 only, and turns a `bytes` into the text "b'...'". So the library's own ops
make and read such tensors. The server imports this module, so the two tiny models are written without onnx.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime
from onnxruntime import OrtValue

from graphferry.custom_ops import library_path
from graphferry.custom_ops.declaration import DOMAIN, DOMAIN_VERSION, OPSET

_ELEMENT_TYPES = {"bytes": 2, "starts": 7, "lengths": 7, "shape": 7, "strings": 8}


def string_tensor(elements: npt.NDArray[Any]) -> OrtValue:
    """Return an array of `bytes` or `str` as a value that a session can be fed."""
    items = [item.encode() if isinstance(item, str) else item for item in elements.flat]
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    feeds = {
        "bytes": np.frombuffer(b"".join(items), np.uint8),
        "starts": np.cumsum(lengths) - lengths,
        "lengths": lengths,
        "shape": np.array(elements.shape, np.int64),
    }
    return _run(_packer(), feeds)[0]


def elements_of(tensor: OrtValue) -> npt.NDArray[Any]:
    """Return a string tensor, which `run_with_ort_values` gave, as an array of `bytes`."""
    data, lengths = (
        x.numpy() for x in _run(_unpacker(), {"strings": tensor, "shape": np.array([-1], np.int64)})
    )
    joined, ends = data.tobytes(), np.cumsum(lengths).tolist()
    items = (joined[start:end] for start, end in zip([0, *ends], ends, strict=False))
    return np.fromiter(items, object, len(ends)).reshape(tensor.shape())


def _run(session: onnxruntime.InferenceSession, feeds: Mapping[str, Any]) -> Sequence[OrtValue]:
    values = {k: x if isinstance(x, OrtValue) else OrtValue.ortvalue_from_numpy(x) for k, x in feeds.items()}
    return list(session.run_with_ort_values(None, values))


@functools.cache
def _packer() -> onnxruntime.InferenceSession:
    nodes = _node("PackStrings", "bytes starts lengths", "flat", DOMAIN) + _reshape("flat", "strings")
    return _session(nodes, "bytes starts lengths shape", "strings")


@functools.cache
def _unpacker() -> onnxruntime.InferenceSession:
    nodes = _reshape("strings", "flat") + _node("UnpackStrings", "flat", "bytes lengths", DOMAIN)
    return _session(nodes, "strings shape", "bytes lengths")


def _session(nodes: bytes, inputs: str, outputs: str) -> onnxruntime.InferenceSession:
    def declared(names: str) -> list[bytes]:
        return [
            _field(1, name) + _field(2, _field(1, _field(1, _ELEMENT_TYPES[name]))) for name in names.split()
        ]

    graph = nodes + _field(2, "strings") + _field(11, *declared(inputs)) + _field(12, *declared(outputs))
    opsets = _field(8, _field(2, OPSET), _field(1, DOMAIN) + _field(2, DOMAIN_VERSION))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.register_custom_ops_library(str(library_path()))
    model = _field(1, 10) + _field(7, graph) + opsets
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _reshape(source: str, result: str) -> bytes:
    allow_zero = _field(1, "allowzero") + _field(3, 1) + _field(20, 2)
    return _node("Reshape", f"{source} shape", result, "", allow_zero)


def _node(op_type: str, inputs: str, outputs: str, domain: str, *attributes: bytes) -> bytes:
    ends = _field(1, *inputs.split()) + _field(2, *outputs.split())
    return _field(1, ends + _field(4, op_type) + _field(5, *attributes) + _field(7, domain))


def _field(number: int, *values: int | str | bytes) -> bytes:
    """Encode a field of one of onnx.proto's messages, once for each value."""
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
