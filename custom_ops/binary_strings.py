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
from graphferry.protos.onnx_outline import Attribute, Graph, Model, Node, Opset, Value

# From onnx.proto's enums.
_IR_VERSION = 10
_INT_ATTRIBUTE = 2
_UINT8 = 2
_INT64 = 7
_STRING = 8

_ELEMENT_TYPES = {"bytes": _UINT8, "starts": _INT64, "lengths": _INT64, "shape": _INT64, "strings": _STRING}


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
    pack = Node(op_type="PackStrings", domain=DOMAIN, input=["bytes", "starts", "lengths"], output=["flat"])
    nodes = [pack, _reshape("flat", "strings")]
    return _session(nodes, inputs=["bytes", "starts", "lengths", "shape"], outputs=["strings"])


@functools.cache
def _unpacker() -> onnxruntime.InferenceSession:
    unpack = Node(op_type="UnpackStrings", domain=DOMAIN, input=["flat"], output=["bytes", "lengths"])
    nodes = [_reshape("strings", "flat"), unpack]
    return _session(nodes, inputs=["strings", "shape"], outputs=["bytes", "lengths"])


def _reshape(source: str, result: str) -> Node:
    allow_zero = Attribute(name="allowzero", type=_INT_ATTRIBUTE, i=1)
    return Node(op_type="Reshape", input=[source, "shape"], output=[result], attribute=[allow_zero])


def _declare(name: str) -> Value:
    return Value(name=name, type={"tensor_type": {"elem_type": _ELEMENT_TYPES[name]}})


def _session(nodes: list[Node], inputs: list[str], outputs: list[str]) -> onnxruntime.InferenceSession:
    graph = Graph(name="strings", node=nodes, input=map(_declare, inputs), output=map(_declare, outputs))
    opsets = [Opset(version=OPSET), Opset(domain=DOMAIN, version=DOMAIN_VERSION)]
    model = Model(ir_version=_IR_VERSION, graph=graph, opset_import=opsets)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.register_custom_ops_library(str(library_path()))
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
