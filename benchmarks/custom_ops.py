"""Times each CPU kernel against its own standard body, in turns, after checking that they agree.

python benchmarks/custom_ops.py [--threads N] [--rounds N]
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnxruntime
from onnx import helper

from graphferry import custom_ops
from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN, DOMAIN_VERSION, OPSET


class Workload(NamedTuple):
    title: str
    op: str
    inputs: list[np.ndarray]
    attributes: dict[str, int | float]


def nms(images: int, classes: int, box_count: int, candidates: int, **changes: float) -> Workload:
    """Boxes gather around 40 objects, and about `candidates` scores of each image pass the threshold."""
    rng = np.random.default_rng(0)
    centres, sizes = rng.uniform(0, 640, (40, 2)), rng.uniform(20, 200, (40, 2))
    owner = rng.integers(40, size=(images, box_count))
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)[owner]
    boxes = corners + rng.uniform(-0.2, 0.2, corners.shape) * np.tile(sizes, 2)[owner]
    scores = rng.random((images, classes, box_count))
    attributes = {
        "score_threshold": 1 - candidates / (classes * box_count),
        "nms_top_k": 1000,
        "keep_top_k": 300,
        "nms_threshold": 0.6,
        "background_label": -1,
    }
    title = f"NMS {images} x {classes} x {box_count}, {candidates} candidates"
    title += "".join(f", {name}={value}" for name, value in changes.items())
    inputs = [boxes.astype(np.float32), scores.astype(np.float32)]
    return Workload(title, "MulticlassNms", inputs, attributes | changes)


def workloads() -> Iterator[Workload]:
    yield nms(1, 3, 100, 10)
    for candidates in (50, 650, 5000, 65000):
        yield nms(1, 80, 8400, candidates)
    yield nms(8, 80, 8400, 5000)
    yield nms(1, 1, 8400, 5000)
    yield nms(1, 1, 8400, 5000, nms_top_k=-1, keep_top_k=-1)
    yield nms(1, 80, 8400, 5000, keep_top_k=-1)
    yield nms(1, 80, 8400, 5000, normalized=0)
    yield nms(1, 80, 8400, 5000, nms_eta=0.9)


def open_session(workload: Workload, threads: int, *, kernel: bool) -> onnxruntime.InferenceSession:
    """Both sides load the same model: registering the library is what selects the kernel."""
    op = OPS[workload.op]
    attributes = {**op.attributes, **workload.attributes}
    shapes = [array.shape for array in workload.inputs]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in zip(op.inputs, workload.inputs, strict=True)
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in op.outputs]
    node = helper.make_node(op.name, op.inputs, op.outputs, domain=DOMAIN, **attributes)
    model = helper.make_model(
        helper.make_graph([node], op.name, inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, DOMAIN_VERSION)],
        functions=[op.standard_body(*shapes, **attributes)],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or the idle side takes a core
    if kernel:
        options.register_custom_ops_library(str(custom_ops.library_path()))
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def measure(workload: Workload, threads: int, rounds: int) -> list[float]:
    """Return the median milliseconds of the kernel and of the standard body."""
    sessions = [open_session(workload, threads, kernel=kernel) for kernel in (True, False)]
    feeds = dict(zip(OPS[workload.op].inputs, workload.inputs, strict=True))
    for ours, standard in zip(*(session.run(None, feeds) for session in sessions), strict=True):
        np.testing.assert_array_equal(ours, standard, strict=True)

    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for session, samples in zip(sessions, times, strict=True):
            start = time.perf_counter()
            session.run(None, feeds)
            samples.append(1000 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=51)
    arguments = parser.parse_args()

    print(f"onnxruntime {onnxruntime.__version__}; library: {custom_ops.describe_library()}")
    print(f"{'images x classes x boxes':<68}{'kernel, ms':>11}{'body, ms':>11}{'ratio':>8}")
    for workload in workloads():
        kernel, body = measure(workload, arguments.threads, arguments.rounds)
        print(f"{workload.title:<68}{kernel:>11.3f}{body:>11.3f}{body / kernel:>8.1f}")


if __name__ == "__main__":
    main()
