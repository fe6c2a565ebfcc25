"""All of benchmarks/gpu_check.py that can run without a GPU."""

import importlib
import io
import shutil
import sys

import pytest

from graphferry.custom_ops.catalog import OPS
from support.native_build import need, nvcc
from support.native_host import CPU, CUDA, LIBRARY, ToolError, execute
from support.native_models import runner
from support.op_suites import SUITES

ON_CUDA = {op for op, suite in SUITES.items() if suite.cuda}

BENCHMARKS = LIBRARY.parent / "benchmarks"
STRICT = "-Werror=all-warnings -Xptxas=-warn-spills,-warn-lmem-usage -Xcompiler=-Wall,-Wextra,-Werror"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("gpu_check")


def fake_sanitizer(folder, objecting_tool=""):
    path = folder / "sanitizer"
    path.write_text(
        f'#!/bin/sh\n[ "$2" = "{objecting_tool}" ] && echo a hazard && exit "$4"\nshift 4\nexec "$@"\n'
    )
    path.chmod(0o755)
    return path


@pytest.mark.slow
def test_nvcc_builds_every_kernel_cleanly_and_a_missing_gpu_is_reported(tmp_path):
    need(shutil.which("cmake"), "cmake")
    environment = {"CUDACXX": nvcc(), "CUDAARCHS": "80-real", "CUDAFLAGS": STRICT, "CUDA_VISIBLE_DEVICES": ""}
    with pytest.raises(ToolError, match=r"## 8 failures"):
        execute(sys.executable, BENCHMARKS / "gpu_check.py", "Inverse", "--out", tmp_path, **environment)
    assert "### Inverse, plain\n\n```text\nCUDA failed: " in (tmp_path / "gpu-report.md").read_text()


def test_report_of_a_run_in_the_emulator(script, sanitized, tmp_path):
    file = io.StringIO()
    report, host = script.Report(file), sanitized("address")
    script.check_kernels(report, host, fake_sanitizer(tmp_path, "racecheck"), ["Cholesky"], draws=1)
    job = script.Workload("Inverse", "small", *SUITES["Inverse"].drawn(0))
    script.time_kernels(report, host, [job], lambda *_: (1e6, True), runs=2)

    assert "| Cholesky | 5 | equal | equal | FAILED | equal | equal |" in file.getvalue()
    (failure,) = report.failures
    assert "Cholesky, racecheck" in failure and "a hazard" in failure
    *_, ours, theirs, ratio, answer = file.getvalue().splitlines()[-1].strip("| ").split(" | ")
    assert float(ratio) == pytest.approx(float(theirs) / float(ours), rel=0.01) and answer == "agrees"


def test_a_cuda_kernel_that_differs_is_caught(script, sanitized):
    class Skewed:
        def run(self, op, provider, cases, timed_runs):
            assert provider == CUDA
            return host.run(op, CPU, [([x * 1.001 for x in inputs], flags) for inputs, flags in cases])

    host = sanitized("address")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        script.run_twins(host, Skewed(), "Inverse", SUITES["Inverse"].large)


def test_every_op_has_a_workload_that_its_kernel_takes(script):

    jobs = {job.op: job for job in script.workloads()}
    assert set(jobs) >= ON_CUDA
    for op, _, inputs, attributes in jobs.values():
        assert runner("kernel", OPS[op], attributes, dtype=inputs[0].dtype)(*inputs)[0].size > 0


def test_torch_baselines_compute_what_the_kernels_do(script):
    pytest.importorskip("torchvision")

    time_baseline = importlib.import_module("gpu_baselines").time_baseline
    timed = set()
    for job in (job for job in script.workloads() if job.op in ON_CUDA):
        outputs = runner("kernel", OPS[job.op], job.attributes)(*job.inputs)
        if result := time_baseline(job, outputs, 1, "cpu"):
            assert result[1], job.title
            timed.add(job.op)
    assert timed == ON_CUDA
