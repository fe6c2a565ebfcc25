"""Prometheus metrics. A label is a loaded model, its version or a status, never a caller's text."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from graphferry.server.core.statistics import BOUNDS_NS, Durations, Statistics
from graphferry.server.repository.repository import Repository

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LABELS = ["model", "version"]
_ROW_BOUNDS = [2**power for power in range(11)]


class Metrics:
    """Reads the statistics when it is scraped, so it adds nothing to a call."""

    def __init__(self, repository: Repository, unrouted: Statistics) -> None:
        self._repository, self._unrouted = repository, unrouted
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        calls = CounterMetricFamily("graphferry_calls", "Inference calls.", labels=[*_LABELS, "status"])
        loads = CounterMetricFamily(
            "graphferry_loads", "Tries at loading a version.", labels=["model", "outcome"]
        )
        ready = GaugeMetricFamily(
            "graphferry_model_ready", "Whether any version is served.", labels=["model"]
        )
        queued = GaugeMetricFamily("graphferry_queued_calls", "Calls that wait or run.", labels=_LABELS)
        call = HistogramMetricFamily(
            "graphferry_call_seconds", "From a call's arrival to its answer.", labels=_LABELS
        )
        queue = HistogramMetricFamily(
            "graphferry_queue_seconds", "A call's wait for its run.", labels=_LABELS
        )
        compute = HistogramMetricFamily("graphferry_compute_seconds", "One run of the model.", labels=_LABELS)
        rows = HistogramMetricFamily("graphferry_batch_rows", "Rows in one run of the model.", labels=_LABELS)

        for status, count in self._unrouted.snapshot().failures.items():
            calls.add_metric(["", "", status], count)
        for name, model in self._repository.models.items():
            ready.add_metric([name], bool(model.served))
            for outcome, count in model.loads.items():
                loads.add_metric([name, outcome], count)
            for batcher in model.batchers():
                labels, totals = [name, batcher.version], batcher.statistics.snapshot()
                for status, count in {"OK": sum(totals.call.buckets), **totals.failures}.items():
                    calls.add_metric([*labels, status], count)
                queued.add_metric(labels, batcher.call_count)
                for family, durations in (
                    (call, totals.call),
                    (queue, totals.queue),
                    (compute, totals.compute),
                ):
                    family.add_metric(labels, _buckets(durations), durations.total_ns / 1e9)
                runs = totals.runs_by_rows
                buckets = [
                    (str(most), sum(runs[size] for size in runs if size <= most)) for most in _ROW_BOUNDS
                ]
                rows.add_metric(labels, [*buckets, ("+Inf", runs.total())], totals.rows)
        yield from (calls, loads, ready, queued, call, queue, compute, rows)


def _buckets(durations: Durations) -> list[tuple[str, float]]:
    bounds = [*(str(bound / 1e9) for bound in BOUNDS_NS), "+Inf"]
    return list(zip(bounds, accumulate(durations.buckets), strict=True))
