"""Statistics, metrics and traces."""

import http.server
import pickle
import threading
from collections import Counter
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client import generate_latest
from prometheus_client.core import HistogramMetricFamily

from graphferry import Client, GraphferryError
from graphferry.server import Server, Settings
from graphferry.server.core.statistics import BOUNDS_NS, Statistics, Totals
from graphferry.server.telemetry.metrics import Metrics
from graphferry.server.telemetry.snapshot import Snapshot
from support.serving import adder, http_call, metric, tensors, write_model


def test_calls_are_counted_under_bounded_labels(tmp_path):
    name = 'odd "name" \\'
    write_model(tmp_path / name / "7/model.onnx", adder(1))
    with (
        Server(Settings(tmp_path, grpc_port=0, http_port=0)) as server,
        Client(server.grpc_address) as client,
    ):
        for rows in (1, 3, 3):
            client.infer(name, {"x": np.zeros((rows, 2), "f")})
        for model in (name, "made-up-1", "made-up-2"):
            with pytest.raises(GraphferryError):
                client.infer(model, {})

        ours = {"model": name, "version": "7"}
        assert metric(server, "graphferry_calls_total", **ours, status="OK") == 3
        assert metric(server, "graphferry_calls_total", **ours, status="INVALID_ARGUMENT") == 1
        assert metric(server, "graphferry_calls_total", model="", status="NOT_FOUND") == 2
        assert b"made-up" not in http_call(server.http_address, "/metrics")[1]
        assert [metric(server, "graphferry_batch_rows_bucket", **ours, le=le) for le in ("1", "2", "4")] == [
            1,
            1,
            3,
        ]
        assert metric(server, "graphferry_loads_total", model=name, outcome="success") == 1
        seconds = {}
        for part in ("call", "queue", "compute"):
            assert metric(server, f"graphferry_{part}_seconds_count", **ours) == 3
            seconds[part] = metric(server, f"graphferry_{part}_seconds_sum", **ours)
        assert 0 < seconds["compute"] < seconds["call"] - seconds["queue"]

        with triton.InferenceServerClient(server.grpc_address) as stock:
            (totals,) = stock.get_inference_statistics(name).model_stats
    assert (totals.inference_count, totals.execution_count) == (7, 3)
    assert (totals.inference_stats.success.count, totals.inference_stats.fail.count) == (3, 1)
    assert [(size.batch_size, size.compute_infer.count) for size in totals.batch_stats] == [(1, 1), (3, 2)]


def test_spans_reach_the_collector_under_their_callers_trace(repository, path_flag, monkeypatch):
    spans = []

    class Collector(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            if self.path == "/v1/traces":
                spans.extend(
                    span
                    for each in export.resource_spans
                    for scope in each.scope_spans
                    for span in scope.spans
                )
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("graphferry.server.telemetry.tracing._EXPORT_TIMEOUT_S", 60)
    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.02], daemon=True).start()
        options = {
            "otlp_endpoint": f"http://127.0.0.1:{collector.server_port}",
            "fast_path": path_flag == "--fast-path",
        }
        with (
            Server(Settings(repository / "lookup", grpc_port=0, http_port=0, **options)) as server,
            triton.InferenceServerClient(server.grpc_address) as client,
        ):
            client.infer(
                "lookup", tensors(ids=np.array([1])), headers={"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
            )
            body = {"inputs": [{"name": "ids", "datatype": "INT64", "shape": [1], "data": [99]}]}
            http_call(
                server.http_address,
                "/v2/models/lookup/infer",
                body,
                {"Traceparent": f"00-{'c' * 32}-{'d' * 16}-01"},
            )
        collector.shutdown()
    assert [(s.name, s.trace_id.hex(), s.parent_span_id.hex(), s.status.code) for s in spans] == [
        ("infer lookup", "a" * 32, "b" * 16, spans[0].status.STATUS_CODE_UNSET),
        ("infer lookup", "c" * 32, "d" * 16, spans[0].status.STATUS_CODE_ERROR),
    ]


def test_the_sum_of_snapshots_renders_as_one_server_that_had_all_the_calls(monkeypatch):
    monkeypatch.setattr("time.monotonic_ns", lambda: 10**9)
    first, second, both = Statistics(), Statistics(), Statistics()
    for number, part in enumerate([first, second, first], start=1):
        for statistics in (part, both):
            statistics.count_run([10**number] * number, number, 10**4, 10**5, 10 ** (5 + number))
            statistics.count_failure(grpc.StatusCode.CANCELLED, number)

    def snapshot(statistics, count):
        totals = statistics.snapshot(queued_calls=count)
        loads = {("m", "success"): count, ("m", "failure"): 0}
        return pickle.loads(pickle.dumps(Snapshot(totals, {("m", "1"): totals}, loads, {"m": count})))

    def render(*snapshots):
        text = Metrics([lambda each=each: each for each in snapshots]).render().decode()
        of_processes = ("graphferry_cpu", "graphferry_resident")  # which no snapshot holds
        lines = [line for line in text.splitlines() if line.startswith("graphferry")]
        return [line for line in lines if not line.startswith(of_processes)]

    lines = render(snapshot(first, 1), snapshot(second, 2))
    assert lines == render(snapshot(both, 3))
    assert 'graphferry_calls_total{model="m",status="OK",version="1"} 6.0' in lines
    assert 'graphferry_loads_total{model="m",outcome="failure"} 0.0' in lines


def test_histograms_are_written_as_prometheus_writes_them():
    labels = ('a "b"\\n\n明', "1")
    totals = Totals(runs_by_rows=Counter({1: 2, 3: 1, 4: 5, 2048: 1}), rows=2073)
    for ns in (10**5, 10**5 + 1, 10**11):
        totals.queue.record(ns)
    text = Metrics([lambda: Snapshot(versions={labels: totals})]).render()

    def expected(name, meaning, bounds, counts, total):
        family = HistogramMetricFamily(name, meaning, labels=["model", "version"])
        family.add_metric(labels, list(zip([*map(str, bounds), "+Inf"], counts, strict=True)), total)
        return generate_latest(SimpleNamespace(collect=lambda: [family]))

    rows = [2**power for power in range(11)], [2, 2, *[8] * 9, 9], 2073
    assert expected("graphferry_batch_rows", "Rows in one run of the model.", *rows) in text
    waits = [bound / 1e9 for bound in BOUNDS_NS], [1, *[2] * 17, 3], 100.000200001
    assert expected("graphferry_queue_seconds", "A call's wait for its run.", *waits) in text
