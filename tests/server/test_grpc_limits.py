"""The gRPC port's memory and connections stay bounded, whatever its callers send or fail to do."""

import gzip
import socket
import threading
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue

import grpc
import numpy as np
import pytest
from grpc import StatusCode as Code
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

from graphferry.server import Server, Settings, lifecycle
from graphferry.server.core.memory import Budget
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Hold, Traffic
from graphferry.server.protocols.open_inference import bulk
from graphferry.server.transport import compression, grpc_handlers, grpc_pacing, grpc_server, grpc_watch
from support.raw_grpc import RawConnection
from support.serving import PATIENCE_S, wait_until, write_model

MIB = 1 << 20
NEVER = 10**6  # seconds


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_model(root / "sum/1/model.onnx", "g (int64[N] x) => (int64 y) { y = ReduceSum<keepdims = 0>(x) }")
    write_model(root / "fill/1/model.onnx", "g (int64[1] x) => (float[N] y) { y = ConstantOfShape(x) }")
    return root


@pytest.fixture
def start(models, path_flag, monkeypatch):
    """Yields a stub, with the server's `address` and `traffic`. No call stalls until a test says so."""
    made = []
    monkeypatch.setattr(lifecycle, "Traffic", lambda *given: made.append(Traffic(*given)) or made[-1])
    monkeypatch.setattr(grpc_watch, "STALL_S", NEVER)
    monkeypatch.setattr(grpc_watch, "SILENCE_S", NEVER)

    @contextmanager
    def start(**more):
        limits = {"max_request_bytes": 4 * MIB, "max_queued_bytes": 5 * MIB, "drain_seconds": 0} | more
        is_fast = path_flag == "--fast-path"
        settings = Settings(models, grpc_port=0, http_port=0, fast_path=is_fast, in_process=True, **limits)
        with Server(settings) as server, grpc.insecure_channel(server.grpc_address) as channel:
            stub = GRPCInferenceServiceStub(channel)
            stub.channel, stub.address, stub.traffic = channel, server.grpc_address, made[-1]
            yield stub
            channel.close()
            wait_until(lambda: stub.traffic.held == stub.traffic.in_transit == 0)

    return start


def request(model, values):
    tensor = {"name": "x", "datatype": "INT64", "shape": [len(values)]}
    return pb.ModelInferRequest(model_name=model, inputs=[tensor], raw_input_contents=[values.tobytes()])


def ones(size):
    return request("sum", np.ones(size // 8, np.int64))


def typed_ones(count):
    tensor = {"name": "x", "datatype": "INT64", "shape": [count], "contents": {"int64_contents": [1] * count}}
    return pb.ModelInferRequest(model_name="sum", id="typed", inputs=[tensor])


def asking_for(size):
    return request("fill", np.int64([size // 4]))


def total(response):
    return int.from_bytes(response.raw_output_contents[0], "little")


def connect(stub):
    host, port = stub.address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), PATIENCE_S)


@pytest.mark.parametrize("method", ["ModelInfer", "ModelStreamInfer", "ServerLive"])
def test_uploads_count_as_they_arrive_and_are_refused_past_the_limit(start, method):
    message = ones(3 * MIB).SerializeToString()
    with start() as stub, RawConnection(stub.address) as first, RawConnection(stub.address) as second:
        first.call(method, message, sent=3 * MIB)
        wait_until(lambda: stub.traffic.in_transit >= 3 * MIB)
        refused = second.call(method, message, sent=3 * MIB)
        second.read_until(lambda: refused in second.ended)
        wait_until(lambda: 3 * MIB <= stub.traffic.in_transit < 4 * MIB)
        assert total(stub.ModelInfer(ones(80))) == 10


def test_one_connection_cannot_upload_past_the_limit(start):
    message = ones(3 * MIB).SerializeToString()
    with start() as stub, RawConnection(stub.address) as caller:
        for _ in range(5):
            caller.call("ModelInfer", message, sent=2 * MIB)
        caller.read_until(lambda: caller.ended)


def test_stalled_uploads_give_their_room_to_others(start, monkeypatch):
    message = ones(4 * MIB - 800).SerializeToString()
    with start() as stub, RawConnection(stub.address) as staller, RawConnection(stub.address) as other:
        stalled = staller.call("ModelInfer", message, sent=3 * MIB)
        wait_until(lambda: stub.traffic.in_transit >= 3 * MIB)
        monkeypatch.setattr(grpc_watch, "STALL_S", 0)
        other.call("ModelInfer", message, sent=3 * MIB)
        staller.read_until(lambda: stalled in staller.ended)


@pytest.mark.parametrize("is_stream", [False, True])
def test_unread_answers_are_bounded_and_give_their_room_to_others(start, monkeypatch, is_stream):
    message = asking_for(2 * MIB).SerializeToString()
    with start() as stub, RawConnection(stub.address) as staller:
        if is_stream:
            stream = staller.call("ModelStreamInfer")
        for _ in range(8):
            staller.send(stream, message) if is_stream else staller.call("ModelInfer", message)
        statistics = pb.ModelStatisticsRequest(name="fill")
        wait_until(lambda: stub.ModelStatistics(statistics).model_stats[0].inference_count == 8)
        refusal = stub.ModelInfer.future(asking_for(2 * MIB)).exception()
        assert (refusal.code(), "no room for the answer" in refusal.details()) == (
            Code.RESOURCE_EXHAUSTED,
            True,
        )
        assert stub.traffic.in_transit // MIB == 4
        assert stub.ModelInfer(asking_for(20_000)).raw_output_contents == [bytes(20_000)]

        monkeypatch.setattr(grpc_watch, "STALL_S", 0)
        wait_until(lambda: stub.ModelInfer.future(asking_for(2 * MIB)).code() == Code.OK)


def test_a_stream_waits_for_its_reader_instead_of_being_refused(start, monkeypatch):
    has_waited, must_wait = threading.Event(), grpc_pacing.Paced._must_wait
    monkeypatch.setattr(
        grpc_pacing.Paced, "_must_wait", lambda self: must_wait(self) and not has_waited.set()
    )
    requests = SimpleQueue()
    with start(max_queued_bytes=12 * MIB) as stub:
        answers = stub.ModelStreamInfer(iter(requests.get, None))
        for _ in range(2):  # by when the server knows the size of an answer
            requests.put(asking_for(3 * MIB))
            next(answers)
        for _ in range(20):
            requests.put(asking_for(3 * MIB))
        requests.put(None)
        assert has_waited.wait(PATIENCE_S)
        assert [answer.error_message for answer in answers] == [""] * 20


def test_calls_beside_a_quiet_stream_leave_nothing_counted(start):
    requests = SimpleQueue()
    with start() as stub:
        stream = stub.ModelStreamInfer(iter(requests.get, None))
        requests.put(ones(80))
        next(stream)
        for size in [80, MIB, 80_000] * 5:
            assert total(stub.ModelInfer(ones(size), metadata=[("label", str(size) * 500)])) == size // 8
        wait_until(lambda: stub.traffic.in_transit < 2000)
        requests.put(ones(80))
        requests.put(None)
        assert [total(answer.infer_response) for answer in stream] == [10]


@pytest.mark.parametrize("kind", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_messages_are_read_up_to_the_limit(start, kind):
    with start() as stub:
        for size in (800, 3 * MIB):
            assert total(stub.ModelInfer(ones(size), compression=kind)) == size // 8
        answers = stub.ModelStreamInfer(iter([ones(800), typed_ones(50_000)]), compression=kind)
        assert [total(answer.infer_response) for answer in answers] == [100, 50_000]
        assert not stub.ModelReady(pb.ModelReadyRequest(name="a" * 900), compression=kind).ready
        check = health_pb2_grpc.HealthStub(stub.channel).Check.future
        assert (
            check(health_pb2.HealthCheckRequest(service="a" * 900), compression=kind).code() == Code.NOT_FOUND
        )

        too_large = ones(5 * MIB)
        assert stub.ModelInfer.future(too_large, compression=kind).code() == Code.RESOURCE_EXHAUSTED
        assert stub.ModelStreamInfer(iter([too_large]), compression=kind).code() == Code.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (gzip.compress(bytes(9 * MIB)), "no room"),
        (gzip.compress(b"text")[:-3], "cut short"),
        (gzip.compress(b"text") + b"more", "after its end"),
        (b"\x1f\x8b" + bytes(20), "damaged"),
    ],
    ids=["large", "short", "long", "damaged"],
)
def test_a_message_that_cannot_be_expanded_says_why(message, problem):
    with pytest.raises(StatusError, match=problem):
        compression.expand(message, 100 * MIB, Hold(Traffic(Budget(8 * MIB), 100 * MIB)))


def test_typed_contents_need_room_for_what_they_unpack_to(start):
    with start() as stub:
        memory, taken = (
            stub.traffic.memory,
            stub.traffic.memory.free - stub.traffic.memory.limit // 64 - 2 * MIB,
        )
        memory.charge(taken)
        assert "no room" in stub.ModelInfer.future(typed_ones(300_000)).details()
        memory.give_back(taken)
        assert total(stub.ModelInfer(typed_ones(300_000))) == 300_000
        assert "no room" in stub.ModelInfer.future(typed_ones(MIB)).details()  # more than a queue takes


def test_other_calls_are_answered_while_a_large_one_is_unpacked(start, monkeypatch):
    is_unpacking, may_go_on, unpack = threading.Event(), threading.Event(), bulk.unpack

    def slow_unpack(*arguments):
        is_unpacking.set()
        may_go_on.wait(PATIENCE_S)
        return unpack(*arguments)

    monkeypatch.setattr(bulk, "unpack", slow_unpack)
    with start() as stub:
        large = stub.ModelInfer.future(typed_ones(50_000))
        is_unpacking.wait(PATIENCE_S)
        assert total(stub.ModelInfer(ones(80))) == 10
        assert not large.done()
        may_go_on.set()
        assert (large.result().id, total(large.result())) == ("typed", 50_000)


def test_only_tensors_may_be_large(start):
    with start() as stub:
        check = health_pb2_grpc.HealthStub(stub.channel).Check
        calls = [
            stub.ModelInfer.future(pb.ModelInferRequest(model_name="sum", id="a" * 2 * MIB)),
            stub.ModelReady.future(pb.ModelReadyRequest(name="a" * 2 * MIB)),
            check.future(health_pb2.HealthCheckRequest(service="a" * 2 * MIB)),
        ]
        assert [call.code() for call in calls] == [Code.RESOURCE_EXHAUSTED] * 3


def test_a_call_that_sends_no_message_is_ended_but_a_quiet_stream_is_not(start, monkeypatch):
    monkeypatch.setattr(grpc_watch, "SILENCE_S", 0)
    with start() as stub, RawConnection(stub.address) as caller:
        stream = caller.call("ModelStreamInfer")
        silent = {caller.call("ModelInfer"), caller.call("ServerLive")}
        caller.read_until(lambda: silent <= caller.ended)
        caller.send(stream, ones(80).SerializeToString())
        caller.read_until(lambda: stream in caller.answering | caller.ended)
        assert caller.ended == silent


def test_calls_that_hold_every_thread_do_not_keep_a_probe_out(start, monkeypatch):
    for module in (grpc_handlers, grpc_server):
        monkeypatch.setattr(module, "MAX_HELD_THREADS", 4)
    monkeypatch.setattr(grpc_server, "_SPARE_THREADS", 4)
    monkeypatch.setattr(grpc_watch, "MAX_SILENT_CALLS", 2)
    monkeypatch.setattr(grpc_watch, "STALL_S", 0)
    with start() as stub, RawConnection(stub.address) as caller:
        for _ in range(6):
            caller.call("ModelStreamInfer")
        caller.read_until(lambda: len(caller.ended) == 2)
        for _ in range(12):
            caller.call("ServerLive")
        caller.read_until(lambda: len(caller.ended) >= 2 + 10)
        monkeypatch.setattr(grpc_watch, "STALL_S", NEVER)
        assert stub.ServerLive(pb.ServerLiveRequest(), timeout=PATIENCE_S).live


def test_a_watcher_that_does_not_read_holds_up_no_health_check(start):
    with start() as stub, RawConnection(stub.address, window=1) as watcher:
        watcher.call("Watch", b"", service="/grpc.health.v1.Health")
        watcher.read_until(lambda: watcher.answering)
        answer = health_pb2_grpc.HealthStub(stub.channel).Check(health_pb2.HealthCheckRequest(), PATIENCE_S)
        assert answer.status == answer.SERVING


def test_silent_connections_make_way_for_a_probe_and_a_quiet_stream_stays(start, monkeypatch):
    monkeypatch.setattr(grpc_server, "connections_per_port", lambda: 16)
    monkeypatch.setattr(grpc_server, "_HANDSHAKE_S", NEVER)
    requests = SimpleQueue()
    with start() as stub, ExitStack() as held:
        stream = stub.ModelStreamInfer(iter(requests.get, None))
        requests.put(ones(80))
        next(stream)
        for _ in range(40):
            held.enter_context(connect(stub))

        def probe():
            with grpc.insecure_channel(stub.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
                return GRPCInferenceServiceStub(channel).ServerLive.future(pb.ServerLiveRequest()).code()

        wait_until(lambda: probe() == Code.OK)
        requests.put(ones(160))
        requests.put(None)
        assert [total(answer.infer_response) for answer in stream] == [20]


def test_idle_and_silent_connections_are_closed(start, monkeypatch):
    monkeypatch.setattr(grpc_server, "_HANDSHAKE_S", 0.2)
    monkeypatch.setattr(grpc_server, "_IDLE_S", 0.2)
    with start() as stub, connect(stub) as silent, RawConnection(stub.address) as idle:
        while silent.recv(4096):
            pass
        with pytest.raises(ConnectionError):
            idle.read_until(lambda: False)


def test_a_shutdown_ends_every_connection(models, path_flag):
    is_fast = path_flag == "--fast-path"
    settings = Settings(models, grpc_port=0, http_port=0, fast_path=is_fast, in_process=True, drain_seconds=0)
    before = set(threading.enumerate())
    with ExitStack() as held:
        with Server(settings) as server:
            caller = held.enter_context(RawConnection(server.grpc_address))
            caller.call("ModelInfer")
            for method in ("ModelInfer", "ModelStreamInfer"):
                caller.call(method, asking_for(MIB).SerializeToString())
            caller.read_until(lambda: caller.answering)
        while caller.socket.recv(MIB):
            pass
        wait_until(lambda: not any("grpc" in thread.name for thread in set(threading.enumerate()) - before))
