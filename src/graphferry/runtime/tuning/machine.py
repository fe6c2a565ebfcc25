"""What onnxruntime and our library make of this machine's CPU."""

import functools

import numpy as np

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.devices import save_optimized
from graphferry.runtime.options import Options
from graphferry.runtime.tuning.weights import Weights
from graphferry.scratch import scratch_folder

_FLOAT = 1
_PROBE_CHANNELS = 32


@functools.cache
def block_width() -> int | None:
    """Return how many channels onnxruntime keeps together, or None if its layout is not one that we know."""
    size = _PROBE_CHANNELS
    filters = np.arange(size * size * 9, dtype=np.float32).reshape(size, size, 3, 3)
    with scratch_folder() as folder:
        model = pb.Model.FromString(save_optimized(_convolution(filters), Options(threads=1), folder))
        blocked = any(node.domain == "com.microsoft.nchwc" for node in model.graph.node)
        found = [np.array(Weights(folder).read(tensor)) for tensor in model.graph.initializer]
    for block in (8, 16):
        expected = filters.reshape(size // block, block, size // block, block, 9).transpose(0, 2, 4, 3, 1)
        if blocked and len(found) == 1 and np.array_equal(found[0].ravel(), expected.ravel()):
            return block
    return None


def _convolution(filters: np.typing.NDArray[np.float32]) -> bytes:
    model = pb.Model(ir_version=10, opset_import=[pb.Opset(version=21)])
    graph = model.graph
    graph.name = "probe"
    graph.node.add(op_type="Conv", input=["x", "filters"], output=["y"])
    graph.initializer.add(name="filters", dims=filters.shape, data_type=_FLOAT, raw_data=filters.tobytes())
    for value in (graph.input.add(name="x"), graph.output.add(name="y")):
        value.type.tensor_type.elem_type = _FLOAT
    return model.SerializeToString()
