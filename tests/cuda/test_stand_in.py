"""The stand-in must be as strict as it says, or the tests over it prove little."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import onnxruntime as ort
import pytest

from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from support.isolation import Died
from support.serving import write_model

UP, DOWN = 1, 2
CONVOLUTION = """
g (float[N, 1, 4, 4] x) => (float[N, 1, 4, 4] y) <float[1, 1, 1, 1] w = {2}> { c = Conv(x, w)  y = Sin(c) }
"""


def cuda(function, *arguments):
    return getattr(ctypes.CDLL("libcudart.so.13"), function)(*arguments)


def made(function, *arguments):
    handle = c_void_p()
    assert cuda(function, byref(handle), *arguments) == 0
    return handle


def pinned(*values):
    array = np.ctypeslib.as_array(ctypes.cast(made("cudaMallocHost", 4), ctypes.POINTER(ctypes.c_uint8)), [4])
    array[:] = values
    return array


def copy(target, source, direction, stream, size=4):
    target, source = (getattr(x, "ctypes", x) for x in (target, source))
    return cuda("cudaMemcpyAsync", target, source, c_size_t(size), direction, stream)


@pytest.mark.on_gpu(cards=2)
def test_the_provider_runs_on_the_chosen_card(gpu, tmp_path):
    file = write_model(tmp_path / "model.onnx", CONVOLUTION)
    session = ort.InferenceSession(file, providers=[("CUDAExecutionProvider", {"device_id": 1})])
    before = gpu.counts()
    for batch in (1, 3, 3):
        session.run(None, {"x": np.ones((batch, 1, 4, 4), np.float32)})
    counts = gpu.counts() - before
    assert (counts.launches, counts.plans, counts.searches, counts.misuses) == (6, 2, 2, 0)
    assert (counts.uploads, counts.downloads, counts.pageable_copies) == (3, 3, 6)
    assert counts.upload_bytes == counts.download_bytes == 7 * 64
    assert list(gpu.counts().device_bytes > 0) == [False, True]


@pytest.mark.on_gpu
def test_a_poisoned_context_stays_dead(gpu, tmp_path):
    runner = Runner(write_model(tmp_path / "model.onnx", CONVOLUTION), Options(device="cuda"))
    gpu.poison()
    for _ in range(2):
        with pytest.raises(Exception, match="illegal memory access"):
            runner.run(None, {"x": np.ones((1, 1, 4, 4), np.float32)})
    assert not gpu.is_poison_pending


@pytest.mark.on_gpu
def test_pinned_copies_happen_only_when_waited_for():
    stream, other = made("cudaStreamCreateWithFlags", 1), made("cudaStreamCreateWithFlags", 1)
    event, device = made("cudaEventCreate"), made("cudaMalloc", 4)
    source, target = pinned(1, 2, 3, 4), pinned(0, 0, 0, 0)
    assert copy(device, source, UP, stream) == cuda("cudaEventRecord", event, stream) == 0
    assert cuda("cudaStreamWaitEvent", other, event, 0) == copy(target, device, DOWN, other) == 0
    source[0] = 9
    assert not target.any()
    assert cuda("cudaStreamSynchronize", other) == 0
    assert list(target) == [9, 2, 3, 4]


@pytest.mark.on_gpu
def test_bad_copies_are_errors(gpu):
    device, host = made("cudaMalloc", 4), np.zeros(8, np.uint8)
    assert copy(device, host, DOWN, None) == copy(device, host, UP, None, size=5) == 1
    assert gpu.counts().misuses == 2


@pytest.mark.on_gpu
def test_a_replay_repeats_the_captured_copies(gpu):
    stream, device, graph = made("cudaStreamCreateWithFlags", 1), made("cudaMalloc", 4), c_void_p()
    source, target = pinned(1, 2, 3, 4), pinned(0, 0, 0, 0)
    assert cuda("cudaStreamBeginCapture", stream, 0) == 0
    assert copy(device, source, UP, stream) == copy(target, device, DOWN, stream) == 0
    assert cuda("cudaStreamEndCapture", stream, byref(graph)) == cuda("cudaDeviceSynchronize") == 0
    assert not target.any()
    executable = made("cudaGraphInstantiate", graph, 0)
    source[:] = 7
    assert cuda("cudaGraphLaunch", executable, stream) == cuda("cudaStreamSynchronize", stream) == 0
    assert list(target) == [7] * 4
    assert cuda("cudaFree", device) == cuda("cudaGraphLaunch", executable, stream) == 0
    cuda("cudaStreamSynchronize", stream)
    assert cuda("cudaGetLastError") == 700
    assert (gpu.counts().captures, gpu.counts().replays) == (1, 2)


@pytest.mark.on_gpu
def test_what_spoils_a_capture():
    stream, device = made("cudaStreamCreateWithFlags", 1), made("cudaMalloc", 4)
    for spoil in (
        lambda: cuda("cudaStreamSynchronize", stream),
        lambda: cuda("cudaMalloc", byref(c_void_p()), 4),
        lambda: copy(device, np.zeros(4, np.uint8), UP, stream),
    ):
        assert cuda("cudaStreamBeginCapture", stream, 0) == 0
        assert spoil() == 900
        assert cuda("cudaStreamEndCapture", stream, byref(c_void_p())) == 901


def read_device_memory():
    ctypes.string_at(made("cudaMalloc", 4), 1)


def test_the_host_cannot_touch_device_memory(gpu):
    with pytest.raises(Died, match="SIGSEGV"):
        gpu.call(read_device_memory)
    assert gpu.counts().allocations == 1
    assert not gpu.counts().device_bytes.any()


def compare(left, right):
    assert left == right


def test_an_assertion_in_the_other_process_fails_here(gpu):
    with pytest.raises(AssertionError, match="assert 1 == 2"):
        gpu.call(compare, 1, 2)
