"""Pinned inputs, streams and CUDA graphs. These models only copy, so the stand-in gives real answers."""

import contextlib
import ctypes
import gc
import logging
import logging.handlers
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops
from graphferry.runtime.cuda import buffers, capture, driver
from graphferry.runtime.cuda.streams import Direction, Stream
from graphferry.runtime.errors import DeviceLost, InputsRejected, Interrupted, OutOfMemory
from graphferry.runtime.options import CudaOptions, Options
from graphferry.runtime.runner import Interrupt, Runner
from support.onnx_models import parsed

pytestmark = pytest.mark.on_gpu

COPIES = """
g (float[N, 4] x, int64[N] ids) => (float[N, 2, 2] y, int64[N, 1] z)
<int64[3] s = {0, 2, 2}, int64[1] one = {1}> { y = Reshape(x, s)  z = Unsqueeze(ids, one) }
"""
SPLIT = """
g (float[N, 4] x, int64[2] sizes) => (float[?, ?] y, float[N, 1, 4] a) <int64[1] one = {1}>
{ a = Unsqueeze(x, one)  y = Reshape(a, sizes) }
"""
CONVOLUTION = "g (float[N, 1, 4, 4] x) => (float[] y) <float[1, 1, 1, 1] w = {2}> { y = Conv(x, w) }"


def opened(text, captures_graphs=True, card=0, marked=()):
    model = parsed(text, 21)
    for node in model.graph.node:
        if node.output[0] in marked:
            node.metadata_props.add(key="graphferry.capture", value="1")
    cuda = CudaOptions(captures_graphs=captures_graphs, card=card)
    return Runner(model.SerializeToString(), Options(device="cuda", cuda=cuda))


def rows(count, start=0):
    return np.arange(start, start + 4 * count, dtype=np.float32).reshape(count, 4)


def check_copies(runner, count, start):
    x, ids = rows(count, start), np.arange(count) - start
    y, z = runner.run(None, {"x": x, "ids": ids})
    np.testing.assert_array_equal(y, x.reshape(count, 2, 2), strict=True)
    np.testing.assert_array_equal(z, ids[:, None], strict=True)
    return y


def convolve(runner, count):
    runner.run(None, {"x": np.ones((count, 1, 4, 4), np.float32)})


@contextlib.contextmanager
def warnings():
    handler = logging.handlers.BufferingHandler(100)
    handler.setLevel(logging.WARNING)
    logging.getLogger("graphferry").addHandler(handler)
    lines = []
    yield lines
    lines += [record.getMessage() for record in handler.buffer]


def test_a_shape_is_captured_on_its_second_run_and_replays_see_new_values(gpu):
    runner = opened(COPIES)
    for count in (3, 1, 0):
        for captures in (0, 1):
            before = gpu.counts()
            check_copies(runner, count, 0)
            assert (gpu.counts() - before).captures == captures

    before = gpu.counts()
    kept = [check_copies(runner, count, start) for start, count in enumerate([3, 1, 3, 0])]
    counts = gpu.counts() - before
    assert (counts.replays, counts.pageable_copies, counts.allocations, counts.waits) == (4, 0, 0, 4)
    np.testing.assert_array_equal(kept[0].ravel(), rows(3).ravel())  # Later runs left it alone.

    before = gpu.counts()
    assert runner.run(["z"], {"x": rows(1), "ids": np.array([7])})[0].tolist() == [[7]]
    counts = gpu.counts() - before
    assert (counts.replays, counts.downloads) == (1, 1)
    assert gpu.counts().misuses == gpu.counts().captured_host_copies == 0


@pytest.mark.parametrize("captures_graphs", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_threads_get_their_own_answers_while_other_models_open(gpu, captures_graphs):
    runner = opened(COPIES, captures_graphs)
    barrier = threading.Barrier(4)

    def work(thread):
        barrier.wait()
        for step in range(30):
            check_copies(runner, 1 + (thread + step) % 5, 1000 * thread + step)
            if thread == 0 and step < 3:
                opened(COPIES)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    counts = gpu.counts()
    assert (counts.misuses, counts.captures > 0, runner.captures_graphs) == (0, *[captures_graphs] * 2)


@pytest.mark.on_gpu(cards=2)
def test_a_graph_serves_other_threads_on_the_chosen_card(gpu):
    runner = opened(COPIES, card=1)
    check_copies(runner, 2, 0)
    check_copies(runner, 2, 1)
    before = gpu.counts()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(check_copies, runner, 2, 2).result()
        pool.submit(check_copies, runner, 900, 3).result()
    assert (gpu.counts() - before).replays == 1
    assert list(gpu.counts().device_bytes > 0) == [False, True]


def test_a_run_uploads_on_its_own_stream_while_another_computes(gpu):
    runner, queued, follow = opened(COPIES), [], Stream.follow

    def noting(stream, other):
        queued.append(other)
        if len(queued) == 1:  # The first run now has the card.
            uploads = gpu.counts().uploads
            second.start()
            while gpu.counts().uploads < uploads + 2 and second.is_alive():
                second.join(0.01)
        follow(stream, other)

    second = threading.Thread(target=check_copies, args=(runner, 2, 9))
    with mock.patch.object(Stream, "follow", noting):
        check_copies(runner, 2, 0)
        second.join()
    first_upload, computing, second_upload, also_computing = queued
    assert computing is also_computing
    assert len({first_upload, second_upload, computing}) == 3


def test_the_rest_of_a_model_takes_values_on_the_card(gpu):
    runner = opened(SPLIT)
    assert runner.interface == opened(SPLIT, captures_graphs=False).interface
    for start, sizes in enumerate([(2, 4), (4, 2), (8, 1), (1, 8)]):
        before = gpu.counts()
        (y,) = runner.run(["y"], {"x": rows(2, start), "sizes": np.array(sizes)})
        np.testing.assert_array_equal(y, rows(2, start).reshape(sizes), strict=True)
    counts = gpu.counts() - before
    assert (counts.replays, counts.uploads, counts.downloads, counts.misuses) == (1, 1, 1, 0)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(), (2, 3), (2, 0)])
def test_a_count_of_elements_does_not_wait_for_the_card(shape, gpu):
    text = """g (float[] x) => (float[N] y) <int64[1] zero = {0}>
    { count = Size(x)  length = Unsqueeze(count, zero)  y = Reshape<allowzero = 1>(x, length) }"""
    runner = opened(text)
    for value in range(3):
        x = np.full(shape, value, np.float32)
        np.testing.assert_array_equal(runner.run(None, {"x": x})[0], x.ravel(), strict=True)
    assert (gpu.counts().captures, gpu.counts().misuses) == (1, 0)


def test_marks_choose_what_is_captured(gpu):
    text = """g (float[N, 4] x, int64[2] sizes) => (float[?, ?] y) <int64[1] one = {1}>
    { a = Reshape(x, sizes)  b = Unsqueeze(a, one)  y = Squeeze(b, one) }"""
    runner = opened(text, None, marked="b")
    for start, sizes in enumerate([(2, 4), (4, 2)] * 3):
        (y,) = runner.run(None, {"x": rows(2, start), "sizes": np.array(sizes)})
        np.testing.assert_array_equal(y, rows(2, start).reshape(sizes), strict=True)
    assert gpu.counts().captures == 2
    with warnings() as lines:
        assert not opened(text, None, marked="a").captures_graphs
    assert lines == ["a model in memory runs without CUDA graphs: Reshape 'a' reads 'sizes' on the host"]


@pytest.mark.slow
def test_a_session_captures_just_the_operators_in_a_scope(gpu):
    with ir.Program() as program:
        before_scope = ops.sin(ir.data("x", ("batch", 4)))
        with ir.cuda_graph_scope():
            inside = ops.tanh(ops.cos(before_scope))
        y = ops.exp(inside)
    session = graphferry.Session(program, device="cuda")
    for _ in range(3):
        before = gpu.counts()
        session.run({"x": rows(2)}, [y])
    counts = gpu.counts() - before
    assert (counts.replays, counts.launches) == (1, 2)


@pytest.mark.slow
def test_a_dead_context_is_found_by_a_replay(gpu):
    runner = opened(COPIES)
    for start in range(2):
        check_copies(runner, 2, start)
    gpu.poison()
    with pytest.raises(DeviceLost):
        check_copies(runner, 2, 3)


@pytest.mark.slow
def test_by_default_only_a_model_of_some_length_is_captured():
    chain = " ".join(f"x{index + 1} = Sin(x{index})" for index in range(10))
    assert opened(f"g (float[N] x0) => (float[N] x10) {{ {chain} }}", None).captures_graphs
    assert not opened(COPIES, None).captures_graphs


def test_a_copy_from_the_host_that_we_did_not_foresee_is_never_captured():
    text = "g (float[N] x) => (float[N] y) { a = Sin(x)  b = Hardmax(a)  y = Sin(b) }"
    with (
        mock.patch("graphferry.runtime.cuda.splitting.is_repeatable", return_value=True),
        mock.patch("graphferry.runtime.cuda.splitting.is_on_host", return_value=False),
        warnings() as lines,
    ):
        assert not opened(text).captures_graphs
    assert "cannot use the graph capture feature" in lines[0]


def doing_nothing(_):
    return lambda *_: None


def waiting(capture_of_stream):
    return lambda stream, work: capture_of_stream(stream, lambda: (work(), stream.finish()))


def downloading(capture_of_stream):
    device, pinned = buffers._Memory(4), buffers._Memory(4, is_pinned=True)
    return lambda stream, work: capture_of_stream(
        stream, lambda: (work(), stream.copy(pinned.address, device.address, 4, Direction.DOWN))
    )


def calling_back(capture_of_stream):
    function = ctypes.CDLL(None).getpid
    return lambda stream, work: capture_of_stream(
        stream, lambda: (work(), driver.call("cudaLaunchHostFunc", stream.handle, function, None))
    )


@pytest.mark.parametrize(
    ("method", "replacement", "words"),
    [
        ("capture", waiting, "CUDA failure"),
        ("capture", downloading, "a temporary on the host"),
        pytest.param("capture", calling_back, "a function on the host", marks=pytest.mark.slow),
        ("replay", doing_nothing, "a replay differs"),
    ],
    ids=["refused", "download", "callback", "wrong"],
)
def test_a_failed_capture_falls_back_with_one_line(method, replacement, words):
    runner = opened(COPIES)
    with mock.patch.object(Stream, method, replacement(getattr(Stream, method))), warnings() as lines:
        for start, count in enumerate([2, 2, 2, 3, 3, 3]):
            check_copies(runner, count, start)
    assert len(lines) == 1
    assert words in lines[0]
    assert not runner.captures_graphs


def test_a_capture_that_was_spoiled_now_and_then_is_made_later(gpu):
    runner = opened(COPIES)
    with warnings() as lines:
        for count in range(1, 5):
            with mock.patch.object(Stream, "capture", waiting(Stream.capture)):
                check_copies(runner, count, 0)
                check_copies(runner, count, 1)
            check_copies(runner, count, 2)
    assert (gpu.counts().captures, lines) == (4, [])


@pytest.mark.slow
def test_a_lack_of_memory_only_puts_a_capture_off(gpu):
    runner = opened(COPIES)
    with mock.patch.object(buffers.DeviceArray, "new_like", side_effect=OutOfMemory("no room")):
        for start in range(6):
            check_copies(runner, 2, start)
    check_copies(runner, 2, 7)
    assert gpu.counts().captures == 1


@pytest.mark.slow
def test_garbage_is_not_collected_during_a_capture(gpu):
    driver.use_card(0)
    stream, garbage = Stream(), [buffers._Memory(4)]
    garbage.append(garbage)

    def work():
        nonlocal garbage
        garbage = None
        return [[] for _ in range(20000)]

    stream.capture(work)
    assert gc.isenabled()
    gc.collect()
    assert (gpu.counts().device_bytes[0], gpu.counts().misuses) == (0, 0)


@pytest.mark.slow
@pytest.mark.on_gpu(cards=2)
def test_dropping_a_buffer_leaves_the_thread_on_its_card():
    runners = [opened(COPIES, card=card) for card in (0, 1)]
    buffer = buffers._Memory(4)
    check_copies(runners[0], 1, 0)
    del buffer
    assert driver.current_card() == 0


@pytest.mark.slow
def test_a_session_closes_before_its_stream_even_in_a_cycle(gpu):
    text = """g (float[N, 1, 1, 1] x, float[2, 1, 1] w, float[M] other) => (float[] y)
    { product = MatMul(x, w)  flat = Flatten(product)  y = MatMul(flat, other) }"""
    garbage = [opened(text)]
    feeds = {"x": np.ones((3, 1, 1, 1), "f"), "w": np.ones((2, 1, 1), "f"), "other": np.ones(5, "f")}
    with pytest.raises(InputsRejected):  # which leaves the session pinned memory to free on the stream
        garbage[0].run(None, feeds)
    garbage.append(garbage)
    del garbage
    gc.collect()
    assert (gpu.counts().device_bytes[0], gpu.counts().misuses) == (0, 0)


@pytest.mark.slow
def test_a_graph_may_upload_what_onnxruntime_keeps_for_it_and_stops_at_a_long_concat(gpu):
    text = f"""g (float[N, 1, 1, 1] x, float[2, 1, 1] w) => (float[] y)
    {{ product = MatMul(x, w)  y = Concat<axis = 0>({", ".join(["product"] * 33)}) }}"""
    runner = opened(text)
    for _ in range(4):
        runner.run(None, {"x": np.ones((3, 1, 1, 1), "f"), "w": np.ones((2, 1, 1), "f")})
    assert (gpu.counts().replays, gpu.counts().captured_host_copies) == (3, 3)


def test_an_output_that_is_an_input_has_this_runs_values():
    text = "g (float[N, 4] x) => (float[N, 4] x, float[N, 4] y) { y = Sin(x) }"
    runner = opened(text, captures_graphs=False)
    for given in (rows(2).tolist(), rows(2, 5), rows(2, 9).tolist()):
        x, _ = runner.run(None, {"x": given})
        np.testing.assert_array_equal(x, np.float32(given), strict=True)
        assert not np.shares_memory(x, given)


@pytest.mark.slow
def test_no_run_overwrites_the_inputs_of_one_that_failed(gpu):
    runner = opened(SPLIT, captures_graphs=False)
    runner.run(None, {"x": rows(2), "sizes": np.array([4, 2])})
    with pytest.raises(InputsRejected):
        runner.run(None, {"x": rows(2), "sizes": np.array([3, 3])})
    before = gpu.counts()
    runner.run(None, {"x": rows(2), "sizes": np.array([4, 2])})
    assert (gpu.counts() - before).allocations == 1


def test_a_graph_goes_when_the_plans_of_its_convolutions_do(gpu):
    runner = opened(CONVOLUTION)
    for count in [1, 1, 2, 3, 4, 5, 6, 7, 8]:
        convolve(runner, count)
    for other, replays, plans in [(1, 1, 0), (9, 0, 2)]:
        before = gpu.counts()
        if other > 1:
            convolve(runner, other)
        convolve(runner, 1)
        counts = gpu.counts() - before
        assert (counts.replays, counts.plans) == (replays, plans)


@pytest.mark.slow
def test_ever_new_shapes_take_few_captures_and_bounded_memory(gpu):
    runner = opened(COPIES)
    for count in range(1, 41):
        check_copies(runner, count, 0)
        check_copies(runner, count, 1)
    assert gpu.counts().captures == 16

    runner, before = opened(COPIES), gpu.counts()
    with (
        mock.patch.object(capture, "_MOST_BUFFER_BYTES", 1000),
        mock.patch.object(buffers, "_MOST_PINNED_BYTES", 2000),
    ):
        for start in range(3):
            check_copies(runner, 200, start)
    counts = gpu.counts() - before
    assert (counts.captures, counts.pageable_copies > 0) == (0, True)


def test_a_dropped_model_frees_its_memory(gpu):
    before = gpu.counts()
    runner = opened(COPIES)
    for start in range(3):
        check_copies(runner, 2, start)
    del runner
    counts = gpu.counts() - before
    assert (counts.pinned_bytes, counts.device_bytes[0], counts.misuses) == (0, 0, 0)


def test_plain_runs_upload_from_pinned_memory(gpu):
    runner = opened(COPIES, captures_graphs=False)
    before = gpu.counts()
    x = rows(4)[::2]
    y, z = runner.run(None, {"x": x, "ids": np.array([5, 6])})
    counts = gpu.counts() - before
    assert (counts.uploads, counts.pageable_copies) == (2, counts.downloads)
    check_copies(runner, 2, 50)
    assert (y.ravel().tolist(), z.tolist()) == (x.ravel().tolist(), [[5], [6]])


@pytest.mark.parametrize("captures_graphs", [True, False])
def test_failures_are_sorted_alike_and_leave_the_model_usable(captures_graphs):
    runner = opened(COPIES, captures_graphs)
    feeds = {"x": rows(2), "ids": np.arange(2)}
    for start in range(3):
        check_copies(runner, 2, start)
    for wrong in ({"x": rows(2).astype(int)}, {"x": rows(2).T}, {"other": rows(1)}):
        with pytest.raises(InputsRejected):
            runner.run(None, feeds | wrong)
    with pytest.raises(InputsRejected):
        runner.run(None, {"x": rows(2)})
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        runner.instance().run(["y"], feeds, interrupt)
    full = driver.CudaError("CUDA failure 2 in cudaMallocHost: out of memory", 2)
    with mock.patch.object(buffers, "created", side_effect=full), pytest.raises(OutOfMemory):
        check_copies(runner, 500, 0)
    check_copies(runner, 2, 7)
