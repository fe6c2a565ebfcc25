"""Build the library, hold each CUDA kernel to its CPU twin under compute-sanitizer, and time it beside torch.

It needs a GPU, nvcc, CMake, NumPy, torch and torchvision; no network, and no installed graphferry.
Run it from a checkout:  python benchmarks/gpu_check.py --out FOLDER
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from custom_op_workloads import Workload, workloads

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.native_host import CPU, CUDA, HOST, INCLUDE, LIBRARY, Host, Reply, ToolError, execute
from support.op_suites import SUITES

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
Baseline = Callable[[Workload, Any, int], tuple[float, bool] | None]


class Report:
    """Markdown, written as it comes, so that a run that is cut off leaves what it had."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.failures: list[str] = []

    def write(self, text: str) -> None:
        for stream in (sys.stdout, self._file):
            print(text, file=stream, flush=True)

    def row(self, *cells: object) -> None:
        self.write(f"| {' | '.join(map(str, cells))} |")

    def table(self, title: str, *columns: str) -> None:
        self.write(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def fail(self, subject: str, error: Exception) -> str:
        self.failures.append(f"\n### {subject}\n\n```text\n{str(error).strip()[:3000]}\n```")
        return "FAILED"


def build(folder: Path) -> Path:
    """Return the stand-in for onnxruntime, linked with the library as an install would build it."""
    architectures = os.environ.get("CUDAARCHS", "native")
    settings = ["-DGF_CUDA=ON", "-DCMAKE_BUILD_TYPE=Release"]
    execute("cmake", "-S", LIBRARY, "-B", folder, *settings, CUDAARCHS=architectures)
    execute("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    library, program = folder / "libgraphferry_ops.so", folder / "host"
    execute(
        os.environ.get("CUDACXX", "nvcc"),
        "-std=c++20",
        f"-I{INCLUDE}",
        HOST,
        f"-Xlinker={library}",
        "-o",
        program,
    )
    return program


def run_twins(host: Host, checked: Host, op: str, cases: Sequence[Any], timed_runs: int = 0) -> list[Reply]:
    """Return the CUDA kernel's replies from `checked`, if they equal the CPU kernel's."""
    replies = checked.run(op, CUDA, cases, timed_runs)
    for number, (cpu, cuda) in enumerate(zip(host.run(op, CPU, cases), replies, strict=True)):
        if cpu.error or cuda.error:
            raise ToolError(cpu.error or cuda.error)
        SUITES[op].assert_equal(cuda.outputs, cpu.outputs, f"case {number}")
    return replies


def check_kernels(report: Report, host: Host, sanitizer: str, ops: Iterable[str], draws: int) -> None:
    hosts = {"plain": host} | {
        tool: host.under(sanitizer, "--tool", tool, "--error-exitcode", "1") for tool in TOOLS
    }
    report.table("Each CUDA kernel against its CPU twin", "Op", "Cases", *hosts)
    for op in ops:
        cases, verdicts = [*SUITES[op].large, *SUITES[op].empty, *map(SUITES[op].drawn, range(draws))], []
        for name, checked in hosts.items():
            try:
                run_twins(host, checked, op, cases)
                verdicts.append("equal")
            except (ToolError, AssertionError, OSError) as error:
                verdicts.append(report.fail(f"{op}, {name}", error))
        report.row(op, len(cases), *verdicts)


def time_kernels(report: Report, host: Host, jobs: Iterable[Workload], baseline: Baseline, runs: int) -> None:
    title = "Median time from the call to a finished stream, with the inputs on the GPU"
    report.table(title, "Op", "Input", "Kernel, ms", "torch, ms", "Ratio", "torch's answer")
    for job in jobs:
        try:
            (reply,) = run_twins(host, host, job.op, [(job.inputs, job.attributes)], runs)
            cells = [f"{reply.milliseconds:.3f}", "", "", "none"]
            if timed := baseline(job, reply.outputs, runs):
                cells[1:] = (
                    f"{timed[0]:.3f}",
                    f"{timed[0] / reply.milliseconds:.1f}",
                    "agrees" if timed[1] else "differs",
                )
        except (ToolError, AssertionError, RuntimeError, ImportError) as error:
            cells = [report.fail(f"{job.op}, {job.title}", error), "", "", ""]
        report.row(job.op, job.title, *cells)


def torch_baseline(workload: Workload, outputs: Any, runs: int) -> tuple[float, bool] | None:
    from gpu_baselines import time_baseline  # Without torch, the checks are still worth running.

    return time_baseline(workload, outputs, runs)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "ops", nargs="*", default=[op for op in SUITES if SUITES[op].cuda], help="by default, all"
    )
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for gpu-report.md")
    parser.add_argument("--draws", type=int, default=30, help="random cases for each op")
    parser.add_argument("--runs", type=int, default=51, help="for each timing")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    with (arguments.out / "gpu-report.md").open("w") as file, tempfile.TemporaryDirectory() as folder:
        report = Report(file)
        report.write(f"# The CUDA kernels on {_gpus()}")
        host = Host(build(Path(folder)))
        check_kernels(report, host, "compute-sanitizer", arguments.ops, arguments.draws)
        jobs = (job for job in workloads() if job.op in arguments.ops)
        time_kernels(report, host, jobs, torch_baseline, arguments.runs)
        report.write("\n".join([f"\n## {len(report.failures)} failures", *report.failures]))
    return bool(report.failures)


def _gpus() -> str:
    if not shutil.which("nvidia-smi"):
        return "a machine without nvidia-smi"
    return str(
        execute("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"), "utf-8"
    ).strip()


if __name__ == "__main__":
    sys.exit(main())
