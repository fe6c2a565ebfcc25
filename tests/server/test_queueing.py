"""Batches, full queues, callers that leave, and shutdown."""

import gc
import json
import queue
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

from graphferry import GraphferryError
from graphferry.server import Client, Server, Settings
from graphferry.server.core.job import Job
from support.serving import FOREVER, PATIENCE_S, http_call, metric, serve, wait_until

Code = grpc.StatusCode
MAX_CALLS = Settings.max_queued_calls


def lookup(*ids, steps=0):
    """Return a request for one row."""
    inputs = [
        {"name": "ids", "datatype": "INT64", "shape": [1, len(ids)]},
        {"name": "steps", "datatype": "INT64", "shape": [1]},
    ]
    raw = [struct.pack(f"<{len(ids)}q", *ids), struct.pack("<q", steps)]
    return pb.ModelInferRequest(model_name="gated", inputs=inputs, raw_input_contents=raw)


def lookup_json(*ids, steps=0):
    tensors = {"ids": ([1, len(ids)], ids), "steps": ([1], [steps])}
    return {
        "inputs": [{"name": n, "datatype": "INT64", "shape": s, "data": d} for n, (s, d) in tensors.items()]
    }


def send(stub, request, timeout=PATIENCE_S):
    return stub.ModelInfer.future(request, timeout=timeout)


def found(response):
    return [value for (value,) in struct.iter_unpack("<f", response.raw_output_contents[0])]


def wait_for_calls(server, count):
    wait_until(lambda: metric(server, "graphferry_queued_calls", model="gated") == count)


def block(server, stub):
    """Return a call that holds the model until it is cancelled. Its shape is its own, so it runs alone."""
    wait_for_calls(server, 0)
    blocker = send(stub, lookup(*[0] * 9, steps=FOREVER))
    wait_for_calls(server, 1)
    return blocker


def runs(server):
    return metric(server, "graphferry_batch_rows_count", model="gated")


def run_together(server, stub, requests):
    blocker = block(server, stub)
    calls = [send(stub, request) for request in requests]
    wait_for_calls(server, 1 + len(calls))
    blocker.cancel()
    return calls


def test_calls_of_equal_shape_run_as_batches_within_the_limit(server, stub):
    rows = [[n % 3] * (1 + n % 2) for n in range(100)]
    before = runs(server)
    calls = run_together(server, stub, [lookup(*row) for row in rows])
    assert [found(call.result()) for call in calls] == [[5 + i for i in row] for row in rows]
    assert runs(server) - before < 100
    sizes = [
        size.batch_size
        for size in stub.ModelStatistics(pb.ModelStatisticsRequest(name="gated")).model_stats[0].batch_stats
    ]
    assert 1 < max(sizes) <= 32


def test_bad_values_and_shapes_fail_alone(server, stub):
    ids = [99 if n % 31 == 15 else n % 3 for n in range(155)]
    calls = run_together(server, stub, map(lookup, ids))
    misshapen = lookup(0)
    misshapen.inputs[0].shape.append(1)
    assert {send(stub, misshapen).code() for _ in range(5)} == {Code.INVALID_ARGUMENT}
    outcomes = [call.code() if call.exception() else found(call.result()) for call in calls]
    assert outcomes == [Code.INVALID_ARGUMENT if i == 99 else [5 + i] for i in ids]


def test_a_burst_beyond_the_queue_is_refused_and_holds_up_nothing_else(server, stub, client):
    blocker, ended = block(server, stub), queue.SimpleQueue()
    calls = {send(stub, lookup(n % 3)): n % 3 for n in range(1500)}
    for call in calls:
        call.add_done_callback(ended.put)
    refused = [ended.get(timeout=PATIENCE_S) for _ in range(1 + len(calls) - MAX_CALLS)]
    assert {call.code() for call in refused} == {Code.RESOURCE_EXHAUSTED}
    assert "the queue of model 'gated' is full" in refused[0].details()
    assert http_call(server.http_address, "/v2/models/gated/infer", lookup_json(0))[0] == 429

    assert client.is_server_live(client_timeout=PATIENCE_S)
    with Client(server.grpc_address) as other:
        assert other.infer("lookup", {"ids": [1]})["y"] == [6]

    blocker.cancel()
    for call in calls.keys() - set(refused):
        assert found(call.result()) == [5 + calls[call]]


def test_expired_and_abandoned_calls_cost_no_model_time(server, stub):
    blocker, before = block(server, stub), runs(server)
    calls = [send(stub, lookup(0), timeout=0.3) for _ in range(150)]
    assert {call.code() for call in calls} == {Code.DEADLINE_EXCEEDED}
    wait_for_calls(server, 1)

    stream = stub.ModelStreamInfer(iter([lookup(0)] * 3))
    with socket.create_connection(server.http_address.split(":")) as connection:
        body = json.dumps(lookup_json(0))
        head = f"POST /v2/models/gated/infer HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        wait_for_calls(server, 5)
    stream.cancel()
    wait_for_calls(server, 1)

    blocker.cancel()
    assert found(send(stub, lookup(2)).result()) == [7]
    assert runs(server) - before == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_turns_readiness_off_and_accepted_calls_are_answered(repository, path_flag, number):
    with (
        serve(repository / "gated", path_flag, "--threads=1", f"--drain-seconds={2 * PATIENCE_S}") as server,
        grpc.insecure_channel(server.grpc_address) as channel,
        socket.create_connection(server.grpc_address.split(":")),  # says nothing, and must not be waited for
        ThreadPoolExecutor() as pool,
    ):
        stub, requests = GRPCInferenceServiceStub(channel), queue.SimpleQueue()
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        wait_until(lambda: next(watch).status == health_pb2.HealthCheckResponse.SERVING)
        blocker = block(server, stub)
        calls = [send(stub, lookup(n % 3)) for n in range(64)]
        stream = stub.ModelStreamInfer(iter(requests.get, None))  # stays open
        requests.put(lookup(1))
        posted = pool.submit(http_call, server.http_address, "/v2/models/gated/infer", lookup_json(2))
        wait_for_calls(server, 67)

        server.process.send_signal(number)
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert server.http_status("/v2/health/ready") == 400
        assert server.http_status("/v2/models/gated/ready") == 400
        assert server.http_status("/v2/health/live") == 200

        server.process.send_signal(number)  # an impatient second one changes nothing
        blocker.cancel()
        assert [found(call.result()) for call in calls] == [[5 + n % 3] for n in range(64)]
        assert json.loads(posted.result()[1])["outputs"][0]["data"] == [7]
        assert found(next(stream).infer_response) == [6]
        with pytest.raises(grpc.RpcError, match="the server is stopping"):
            next(stream)
        requests.put(None)
        assert server.process.wait(PATIENCE_S) == 0


def test_a_call_that_never_ends_does_not_prevent_shutdown(repository, path_flag):
    settings = Settings(
        repository / "gated",
        grpc_port=0,
        http_port=0,
        fast_path=path_flag == "--fast-path",
        drain_seconds=0.1,
    )
    with Server(settings) as server:
        channel = grpc.insecure_channel(server.grpc_address)
        blocker = block(server, GRPCInferenceServiceStub(channel))
    with channel:
        assert blocker.code() in (Code.CANCELLED, Code.UNAVAILABLE)


def test_the_queue_is_bounded_in_bytes(repository):
    settings = Settings(repository / "gated", threads=1, grpc_port=0, http_port=0, max_queued_bytes=20_000)
    with Server(settings) as server, grpc.insecure_channel(server.grpc_address) as channel:
        stub, large = GRPCInferenceServiceStub(channel), lookup(*[0] * 1500)
        blocker, first = block(server, stub), send(stub, large)
        wait_for_calls(server, 2)
        assert send(stub, large).code() == Code.RESOURCE_EXHAUSTED
        blocker.cancel()
        assert found(first.result()) == found(send(stub, large).result()) == [5] * 1500


def test_an_old_connection_is_replaced_and_its_call_finishes(repository):
    settings = Settings(repository / "gated", threads=1, grpc_port=0, http_port=0, max_connection_seconds=0.3)
    with Server(settings) as server, grpc.insecure_channel(server.grpc_address) as channel:
        stub, states = GRPCInferenceServiceStub(channel), []
        channel.subscribe(states.append)
        blocker, waiting = block(server, stub), send(stub, lookup(1))
        wait_for_calls(server, 2)
        ready = grpc.ChannelConnectivity.READY
        wait_until(lambda: stub.ServerLive(pb.ServerLiveRequest()).live and states.count(ready) > 1)
        channel.unsubscribe(states.append)
        blocker.cancel()
        assert found(waiting.result()) == [6]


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
        assert not any(type(thing) is Job for thing in gc.get_objects())
    finally:
        gc.enable()


def test_the_fast_path_can_close_just_after_an_answer():
    """The polling thread is held up between a call's answer and its last operation. A mistake aborts."""
    script = """if True:
        import time
        from graphferry.server.transport import fast_path

        send = fast_path.FastPath._send
        fast_path.FastPath._send = lambda *arguments: (send(*arguments), time.sleep(0.3))
        fast_path.self_test()
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=PATIENCE_S).returncode == 0
