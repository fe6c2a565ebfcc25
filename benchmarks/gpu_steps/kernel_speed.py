"""Our CUDA kernels beside torchvision's, or beside the same in plain torch."""

from collections.abc import Callable, Iterable
from typing import Any

from custom_op_workloads import Workload, workloads

from gpu_steps import Settings
from gpu_steps.report import Report
from gpu_steps.twins import build_host, chosen_ops, run_twins
from graphferry.custom_ops import library_file
from support.native_host import Host

RUNS = 51
AIMS = {"MulticlassNms": 2, "DeformableAttention": 3}  # against `batched_nms` and `grid_sample`
Baseline = Callable[[Workload, Any, int], tuple[float, bool] | None]


def torch_baseline(workload: Workload, outputs: Any, runs: int) -> tuple[float, bool] | None:
    from gpu_baselines import time_baseline  # Without torch, our own times are still worth having.

    return time_baseline(workload, outputs, runs)


def time_kernels(
    report: Report,
    settings: Settings,
    host: Host,
    jobs: Iterable[Workload],
    baseline: Baseline,
    runs: int = RUNS,
) -> None:
    title = "Our kernels: median time from the call to a finished stream, with the inputs on the GPU"
    report.table(title, "Op", "Input", "Aim", "Ours, ms", "torch, ms", "Times faster", "torch's answer")
    for job in jobs:
        cells = ["FAILED", "", "", ""]
        with report.attempt(f"{job.op}, {job.title}"):
            if not settings.seconds_left():
                raise TimeoutError("There was no time.")
            (reply,) = run_twins(host, host, job.op, [(job.inputs, job.attributes)], runs)
            cells[:2] = f"{reply.milliseconds:.3f}", "FAILED"
            if timed := baseline(job, reply.outputs, runs):
                milliseconds, agrees = timed
                answer = "agrees" if agrees else "differs"
                cells[1:] = f"{milliseconds:.3f}", f"{milliseconds / reply.milliseconds:.1f}", answer
            else:
                cells[1] = "none"
        report.row(job.op, job.title, AIMS.get(job.op, ""), *cells)


def run(report: Report, settings: Settings) -> None:
    ops = chosen_ops(settings)
    if jobs := sorted((job for job in workloads() if job.op in ops), key=lambda job: job.op not in AIMS):
        time_kernels(report, settings, build_host(library_file(), settings.work), jobs, torch_baseline)
