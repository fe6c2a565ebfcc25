"""Prometheus metrics. A label is a loaded model, its version or a status, never a caller's text."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from graphferry.server.core.statistics import BOUNDS_NS, Durations
from graphferry.server.telemetry.snapshot import Snapshot
from graphferry.server.telemetry.usage import UsageCollector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LABELS = ["model", "version"]
_ROW_BOUNDS = [2**power for power in range(11)]


class Metrics:
    """Adds up a snapshot from each of its sources when it is scraped, so it costs a call nothing."""

    def __init__(self, sources: Sequence[Callable[[], Snapshot]]) -> None:
        self._sources = sources
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._registry.register(UsageCollector())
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

        deaths = CounterMetricFamily(
            "graphferry_worker_deaths", "Workers that died, by what they ran.", labels=["model", "cause"]
        )

        snapshot = sum((source() for source in self._sources), Snapshot())
        for status, count in snapshot.unrouted.failures.items():
            calls.add_metric(["", "", status], count)
        for name, count in snapshot.served_versions.items():
            ready.add_metric([name], 1 if count else 0)
        for labels, count in snapshot.loads.items():
            loads.add_metric(labels, count)
        for labels, totals in snapshot.versions.items():
            for status, count in {"OK": totals.call.count, **totals.failures}.items():
                calls.add_metric([*labels, status], count)
            queued.add_metric(labels, totals.queued_calls)
            _add_durations(call, labels, totals.call)
            _add_durations(queue, labels, totals.queue)
            _add_durations(compute, labels, totals.compute)
            rows.add_metric(labels, _row_buckets(totals.runs_by_rows), totals.rows)
        for labels, count in snapshot.deaths.items():
            deaths.add_metric(labels, count)
        yield from (calls, loads, ready, queued, call, queue, compute, rows, deaths)
        yield GaugeMetricFamily("graphferry_workers", "Worker processes.", snapshot.workers)
        yield GaugeMetricFamily(
            "graphferry_reserved_memory_bytes", "What is taken of --memory-bytes.", snapshot.reserved_bytes
        )


def _add_durations(family: HistogramMetricFamily, labels: Sequence[str], durations: Durations) -> None:
    bounds = [*(str(bound / 1e9) for bound in BOUNDS_NS), "+Inf"]
    buckets = list(zip(bounds, accumulate(durations.buckets), strict=True))
    family.add_metric(labels, buckets, durations.total_ns / 1e9)


def _row_buckets(runs_by_rows: Counter[int]) -> list[tuple[str, float]]:
    buckets: list[tuple[str, float]] = []
    for bound in _ROW_BOUNDS:
        runs_within = sum(runs for rows, runs in runs_by_rows.items() if rows <= bound)
        buckets.append((str(bound), runs_within))
    return [*buckets, ("+Inf", runs_by_rows.total())]
