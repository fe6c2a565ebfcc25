"""What onnxruntime and our library make of this machine's CPU."""

import functools
import itertools
import platform
from pathlib import Path

import numpy as np
import onnxruntime as ort

from graphferry.custom_ops.tuned import INSTRUCTION_SETS, usable_blocks
from graphferry.protos import onnx_outline as pb
from graphferry.runtime.options import Options
from graphferry.runtime.sessions import save_optimized
from graphferry.runtime.tuning.weights import Weights
from graphferry.scratch import scratch_folder

# Its private operators may change in any release. Add one here once the tests have passed with it.
KNOWN_VERSIONS = ("1.32",)

_FLOAT = 1
_PROBE_CHANNELS = 32


def obstacle() -> str | None:
    """Return why no model can be tuned here."""
    if not usable_blocks():
        return "ours need graphferry's native library, and a CPU with AVX2 or AVX-512"
    if ".".join(ort.__version__.split(".")[:2]) not in KNOWN_VERSIONS:
        return f"ours have not been tried with onnxruntime {ort.__version__}"
    if block_width() not in usable_blocks():
        return "ours do not know onnxruntime's layout on this CPU"
    return None


def instruction_set() -> str:
    return INSTRUCTION_SETS.get(block_width() or 0, "no")


def description() -> list[str]:
    """Return all about this machine that a tuned model, or its speed, may depend on."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            first_core = itertools.takewhile(str.strip, lines)
            cpu = [line for line in first_core if line.startswith(("model name", "flags"))]
    except OSError:
        cpu = [platform.processor()]
    return [ort.__version__, ort.get_build_info(), str(usable_blocks()), *cpu]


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
