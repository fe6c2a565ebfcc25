"""The steps of benchmarks/gpu_check.py that try our kernels, as far as they can run without a GPU."""

import importlib
import os
import shutil

import pytest

from graphferry.custom_ops.catalog import OPS
from support.gpu_check import fake_sanitizer, report_and_settings, step
from support.native_build import need, nvcc
from support.native_host import CPU, CUDA, ToolError
from support.native_models import runner
from support.op_suites import SUITES

ON_CUDA = {op for op, suite in SUITES.items() if suite.cuda}
STRICT = "-Werror=all-warnings -Xptxas=-warn-spills,-warn-lmem-usage -Xcompiler=-Wall,-Wextra,-Werror"


@pytest.mark.slow
def test_nvcc_builds_every_kernel_cleanly_and_a_missing_gpu_is_reported(tmp_path, monkeypatch):
    need(shutil.which("cmake"), "cmake")
    for name, value in {"CUDACXX": nvcc(), "CUDAFLAGS": STRICT, "CUDA_VISIBLE_DEVICES": ""}.items():
        monkeypatch.setenv(name, value)
    # Installing has compiled the CPU's kernels, which take most of the time, with the optimizer.
    library = step("installing").build_library(tmp_path, 80, "-DCMAKE_CXX_FLAGS_RELEASE=-O0")
    host = step("twins").build_host(library, tmp_path)
    with pytest.raises(ToolError, match=r"CUDA failed: "):
        step("twins").run_twins(host, host, "Inverse", [SUITES["Inverse"].drawn(0)])


def test_report_of_a_run_in_the_emulator(sanitized, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{fake_sanitizer(tmp_path, 'racecheck')}:{os.environ['PATH']}")
    (report, settings), host = report_and_settings(tmp_path, "Cholesky"), sanitized("address")
    step("sanitized_kernels").check_kernels(report, settings, host, draws=1)
    job = step("kernel_speed").Workload("Inverse", "small", *SUITES["Inverse"].drawn(0))
    step("kernel_speed").time_kernels(report, settings, host, [job], lambda *_: (1e6, True), runs=2)

    text = settings.report.read_text()
    assert "| Cholesky | 5 | equal | equal | equal | equal | FAILED |" in text
    assert report.failures == {"========= a hazard": ["Cholesky, racecheck"]}
    *_, ours, theirs, ratio, answer = text.splitlines()[-1].strip("| ").split(" | ")
    assert float(ratio) == pytest.approx(float(theirs) / float(ours), rel=0.01) and answer == "agrees"


def test_a_cuda_kernel_that_differs_is_caught(sanitized):
    class Skewed:
        def run(self, op, provider, cases, timed_runs):
            assert provider == CUDA
            return host.run(op, CPU, [([x * 1.001 for x in inputs], flags) for inputs, flags in cases])

    host = sanitized("address")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        step("twins").run_twins(host, Skewed(), "Inverse", SUITES["Inverse"].large)


def test_every_op_has_a_workload_that_its_kernel_takes():
    jobs = {job.op: job for job in step("kernel_speed").workloads()}
    assert set(jobs) >= ON_CUDA
    for op, _, inputs, attributes in jobs.values():
        assert runner("kernel", OPS[op], attributes, dtype=inputs[0].dtype)(*inputs)[0].size > 0


def test_torch_baselines_compute_what_the_kernels_do():
    pytest.importorskip("torchvision")

    time_baseline = importlib.import_module("gpu_baselines").time_baseline
    timed = set()
    for job in (job for job in step("kernel_speed").workloads() if job.op in ON_CUDA):
        outputs = runner("kernel", OPS[job.op], job.attributes)(*job.inputs)
        if result := time_baseline(job, outputs, 1, "cpu"):
            assert result[1], job.title
            timed.add(job.op)
    assert timed == ON_CUDA
