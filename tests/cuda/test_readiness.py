"""What stands in the way of CUDA is found as a model loads, and named with its way out."""

import sys

import numpy as np
import pytest

from graphferry import GraphferryError, Session
from graphferry.custom_ops import library_file
from graphferry.runtime.cuda import gpu_code, readiness
from graphferry.runtime.cuda.gpu_code import Target
from support.cuda_stand_in.building import PROVIDER
from support.native_host import execute
from support.serving import adder, serve, write_model


def refusal(file):
    """Also check that "auto" then answers from the CPU, since the stand-in cannot add."""
    assert Session(file, device="auto").run({"x": np.ones((1, 2), np.float32)})[0].tolist() == [[2, 2]]
    with pytest.raises(GraphferryError, match="CUDA is not available") as refused:
        Session(file, device="cuda")
    return str(refused.value)


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ({"driver": 12080}, "is for CUDA 12.8, and onnxruntime needs 13. Install driver 580 or later"),
        ({"cards": 0}, "the driver offers no card"),
        ({"capability": 70}, "(Stand-in, sm_70, 80 GiB) is not supported: onnxruntime"),
        pytest.param({"without": ("curand",)}, "cuRAND does not load (libcurand", marks=pytest.mark.slow),
    ],
)
def test_cuda_fails_with_the_cause_and_auto_takes_the_cpu(gpu, tmp_path, machine, words):
    vars(gpu).update(machine)
    assert words in gpu.call(refusal, write_model(tmp_path / "model.onnx", adder(1)))


@pytest.mark.on_gpu(memory=0)
def test_version_names_a_card_that_is_full():
    found = readiness.survey_in_use(())
    assert not found.usable and "cannot be used (CUDA failure 2 in cudaSetDevice: out of memory)" in str(
        found
    )


@pytest.mark.slow
def test_a_server_takes_the_cpu_if_the_card_is_full(gpu, tmp_path):
    gpu.memory = 0
    with serve(write_model(tmp_path / "m.onnx", adder(1)), env=gpu.environment) as server:
        assert "using the CPU for model 'm' version 1: CUDA is not available: card 0 cannot" in server.log


@pytest.mark.on_gpu(capability=86)
def test_a_card_that_only_our_library_has_no_code_for():
    libraries, read = (library_file(),), gpu_code.targets
    gpu_code.targets = lambda file: [Target(90)] if file in libraries else read(file)
    assert readiness.survey(()).usable == [0]
    assert "only for sm_90. Reinstall graphferry with CUDAARCHS=86" in str(readiness.survey(libraries))


@pytest.mark.on_gpu
def test_our_library_may_need_a_later_driver_than_onnxruntime():
    readiness.describe_library = lambda: "CPU (GNU 12.2.0) and CUDA (nvcc 14.1.3, architectures 90)"
    assert "was built with 14. Reinstall graphferry with CUDA 13's nvcc" in str(readiness.survey(()))


@pytest.mark.slow
def test_version_names_a_missing_part_of_cudnn(gpu, tmp_path):
    source = tmp_path / "cudnn.c"
    source.write_text("int cudnnGraphVersionCheck(void) { return 0; }")
    execute("g++", "-shared", "-fPIC", "-xc", source, "-o", tmp_path / "libcudnn.so.9")
    for part in "graph ops cnn adv engines_precompiled engines_runtime_compiled".split():
        (tmp_path / f"libcudnn_{part}.so.9").symlink_to("libcudnn.so.9")
    path = f"LD_LIBRARY_PATH={tmp_path}:{gpu.environment['LD_LIBRARY_PATH']}"

    def last_line():
        return gpu.run("env", path, sys.executable, "-m", "graphferry", "--version").stdout.splitlines()[-1]

    assert last_line().startswith("GPU: none is usable: a part of cuDNN does not load (libcudnn_heuristic")
    (tmp_path / "libcudnn_heuristic.so.9").symlink_to("libcudnn.so.9")
    assert last_line() == "GPU: card 0 (Stand-in, sm_90, 80 GiB)"


@pytest.mark.parametrize(
    ("target", "cards"),
    [
        (Target(80), [80, 86, 89]),
        (Target(86), [86, 89]),
        (Target(120, is_exact=True), [120]),
        (Target(90, is_ptx=True), [90, 100, 120, 121]),
        (Target(90, is_exact=True, is_ptx=True), [90]),
    ],
)
def test_which_cards_run_which_code(target, cards):
    assert list(filter(target.runs_on, [75, 80, 86, 89, 90, 100, 120, 121])) == cards


@pytest.mark.skipif(not PROVIDER.exists(), reason="this platform's onnxruntime has no CUDA provider")
def test_the_providers_code_is_read_from_its_file():
    found = {str(target) for target in gpu_code.targets(PROVIDER)}
    assert found >= {"sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"}


@pytest.mark.parametrize("contents", [b"", b"\x7fELF", b"\xff" * 4096, bytes(4096)], ids=range(4))
def test_another_kind_of_file_rules_no_card_out(tmp_path, contents):
    (tmp_path / "library.so").write_bytes(contents)
    assert gpu_code.targets(tmp_path / "library.so") == []
