"""Full queues, callers that leave, and shutdown."""

import gc
import queue
import signal
import socket
import struct
import subprocess
import sys
import threading
import time

import grpc
import pytest
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

from graphferry import GraphferryError
from graphferry.server import Client, Server, Settings, lifecycle, worker
from graphferry.server.status import Refusal
from support.serving import FOREVER, PATIENCE_S, serve

Code = grpc.StatusCode


def count(stub, steps, timeout=PATIENCE_S):
    tensor = {"name": "steps", "datatype": "INT64", "contents": {"int64_contents": [steps]}}
    return stub.ModelInfer.future(pb.ModelInferRequest(model_name="count", inputs=[tensor]), timeout=timeout)


def total(call):
    return struct.unpack("<q", call.result().raw_output_contents[0])[0]


def fill_the_queue(stub, excess=1):
    """Return a call that never ends, the calls stuck behind it, and those that were turned away."""
    while True:  # calls can overtake each other, so try until one gets stuck
        blocker = count(stub, FOREVER)
        time.sleep(0.05)
        probe = count(stub, 0)
        try:
            probe.result(timeout=0.3)
        except grpc.FutureTimeoutError:
            break
        blocker.cancel()
    ended = queue.SimpleQueue()
    calls = {probe: 0} | {count(stub, steps): steps for steps in range(worker.MAX_CALLS - 2 + excess)}
    for call in calls:
        call.add_done_callback(ended.put)
    refused = [ended.get(timeout=PATIENCE_S) for _ in range(excess)]
    return blocker, {call: steps for call, steps in calls.items() if call not in refused}, refused


def test_a_full_queue_refuses_the_excess_and_holds_up_nothing_else(stub, client):
    blocker, waiting, refused = fill_the_queue(stub, excess=1200)
    assert {call.code() for call in refused} == {Code.RESOURCE_EXHAUSTED}
    assert "the queue of model 'count' is full" in refused[0].details()

    assert client.is_server_live(client_timeout=PATIENCE_S)
    ids = {"name": "ids", "datatype": "INT64", "shape": [1], "contents": {"int64_contents": [1]}}
    other = stub.ModelInfer(pb.ModelInferRequest(model_name="lookup", inputs=[ids]), timeout=PATIENCE_S)
    assert other.raw_output_contents == [struct.pack("<f", 6)]

    blocker.cancel()
    assert [total(call) for call in waiting] == list(waiting.values())


def test_expired_calls_do_not_keep_the_model(stub):
    calls = [count(stub, FOREVER, timeout=0.3) for _ in range(20)]
    assert {call.code() for call in calls} == {Code.DEADLINE_EXCEEDED}
    assert total(count(stub, 3)) == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_turns_readiness_off_and_accepted_calls_are_answered(repository, path_flag, number):
    with (
        serve(repository / "count", path_flag) as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        stub = GRPCInferenceServiceStub(channel)
        blocker, waiting, _ = fill_the_queue(stub)
        server.process.send_signal(number)
        server.wait_for_log("stopping")
        wait_until_closed(server.grpc_address)
        assert server.http_status("/v2/health/ready") == 400
        assert server.http_status("/v2/models/count/ready") == 400
        assert server.http_status("/v2/health/live") == 200

        server.process.send_signal(number)  # an impatient second one changes nothing
        blocker.cancel()
        assert [total(call) for call in waiting] == list(waiting.values())
        assert server.process.wait(PATIENCE_S) == 0


def wait_until_closed(address):
    for _ in range(PATIENCE_S * 20):
        try:
            socket.create_connection(address.split(":")).close()
        except ConnectionError:
            return
        time.sleep(0.05)
    pytest.fail(f"{address} stayed open")


def test_a_call_that_never_ends_does_not_prevent_shutdown(repository, path_flag, monkeypatch):
    monkeypatch.setattr(lifecycle, "_DRAIN_TIMEOUT_S", 0.1)
    settings = Settings(repository / "count", grpc_port=0, http_port=0, fast_path=path_flag == "--fast-path")
    with Server(settings) as server:
        channel = grpc.insecure_channel(server.grpc_address)
        blocker, _, _ = fill_the_queue(GRPCInferenceServiceStub(channel))
    with channel:
        assert blocker.code() in (Code.CANCELLED, Code.UNAVAILABLE)


def test_a_failed_call_is_released_without_the_garbage_collector(repository):
    """A cycle would keep its tensors, however large, until enough small objects had piled up."""
    gc.collect()
    gc.disable()
    try:
        with (
            Server(Settings(repository / "lookup", grpc_port=0, http_port=0)) as server,
            Client(server.grpc_address) as client,
            pytest.raises(GraphferryError, match="rejected"),
        ):
            client.infer("lookup", {"ids": [99]})
        assert not any(type(thing) is worker.Job for thing in gc.get_objects())
    finally:
        gc.enable()


def test_the_fast_path_can_close_just_after_an_answer():
    """The polling thread is held up between a call's answer and its last operation. A mistake aborts."""
    script = """if True:
        import time
        from graphferry.server import fast_path

        send = fast_path.FastPath._send
        fast_path.FastPath._send = lambda *arguments: (send(*arguments), time.sleep(0.3))
        fast_path.rehearse()
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=PATIENCE_S).returncode == 0


class GatedModel:
    def __init__(self):
        self.gate, self.runs = threading.Event(), []

    def run(self, feeds, outputs, interrupt):
        self.gate.wait(PATIENCE_S)
        self.runs.append(feeds)
        return []


def test_a_worker_skips_cancelled_jobs_and_bounds_their_bytes():
    model, results = GatedModel(), queue.SimpleQueue()
    runner = worker.Worker("gated", "1", model)
    first, cancelled, last, excess = (worker.Job(n, [], worker.MAX_BYTES // 3, results.put) for n in range(4))
    for job in (first, cancelled, last):
        runner.submit(job)
    with pytest.raises(Refusal, match="is full"):
        runner.submit(excess)

    cancelled.interrupt.set()
    model.gate.set()
    assert [isinstance(results.get(timeout=PATIENCE_S), Refusal) for _ in range(3)] == [False, True, False]
    runner.submit(excess)  # there is room again
    results.get(timeout=PATIENCE_S)
    runner.close()
    assert model.runs == [0, 2, 3]
