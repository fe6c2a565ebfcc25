"""Times each CPU kernel against its own standard body, in turns, after checking that they agree.

It prints the table of docs/custom-ops.md.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import onnxruntime
from custom_op_workloads import Workload, workloads

from graphferry import custom_ops
from graphferry.custom_ops.catalog import OPS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.native_models import runner
from support.op_suites import SUITES

FEWEST_ROUNDS = 5


def measure(workload: Workload, threads: int, seconds: float) -> list[float]:
    """Return the median milliseconds of the kernel and of the standard body."""
    name, _, inputs, attributes = workload
    shapes = [array.shape for array in inputs]
    sides = [
        runner(way, OPS[name], attributes, shapes, threads, inputs[0].dtype) for way in ("kernel", "function")
    ]
    SUITES[name].assert_equal(*(run(*inputs) for run in sides))

    times: list[list[float]] = [[], []]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < FEWEST_ROUNDS or time.perf_counter() < deadline:
        for run, samples in zip(sides, times, strict=True):
            start = time.perf_counter()
            run(*inputs)
            samples.append(1000 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="by default, all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    arguments = parser.parse_args()

    print(f"onnxruntime {onnxruntime.__version__}; library: {custom_ops.describe_library()}\n")
    print("| Op | Input | Kernel, ms | Body, ms | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    for workload in workloads():
        if workload.op in (arguments.ops or OPS) and OPS[workload.op].body:
            kernel, body = measure(workload, arguments.threads, arguments.seconds)
            print(f"| {workload.op} | {workload.title} | {kernel:.2f} | {body:.2f} | {body / kernel:.1f} |")


if __name__ == "__main__":
    main()
