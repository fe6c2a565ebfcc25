"""Our CUDA kernels and their CPU twins, without onnxruntime, so that each buffer is an allocation."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpu_steps import Settings
from support.native_host import CPU, CUDA, HOST, INCLUDE, Host, Reply, ToolError, execute
from support.op_suites import SUITES


def chosen_ops(settings: Settings) -> list[str]:
    return [op for op, suite in SUITES.items() if suite.cuda and settings.selects(op)]


def build_host(library: Path, folder: Path) -> Host:
    program, nvcc = folder / "host", os.environ.get("CUDACXX", "nvcc")
    execute(nvcc, "-std=c++20", f"-I{INCLUDE}", HOST, f"-Xlinker={library}", "-o", program)
    return Host(program)


def run_twins(host: Host, checked: Host, op: str, cases: Sequence[Any], timed_runs: int = 0) -> list[Reply]:
    """Return the CUDA kernel's replies from `checked`, if they equal the CPU kernel's."""
    replies = checked.run(op, CUDA, cases, timed_runs)
    for number, (cpu, cuda) in enumerate(zip(host.run(op, CPU, cases), replies, strict=True)):
        if cpu.error or cuda.error:
            raise ToolError(cpu.error or cuda.error)
        SUITES[op].assert_equal(cuda.outputs, cpu.outputs, f"case {number}")
    return replies
