"""Prometheus metrics. A label is a loaded model, its version or a status, never a caller's text."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from graphferry.server.telemetry.histograms import histograms
from graphferry.server.telemetry.snapshot import Snapshot
from graphferry.server.telemetry.usage import UsageCollector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LABELS = ["model", "version"]


class Metrics:
    """Adds up a snapshot from each of its sources when it is scraped, so it costs a call nothing."""

    def __init__(self, sources: Sequence[Callable[[], Snapshot]]) -> None:
        self._sources = sources
        self._process = CollectorRegistry()
        self._process.register(UsageCollector())
        ProcessCollector(registry=self._process)

    def render(self) -> bytes:
        snapshot = sum((source() for source in self._sources), Snapshot())
        parts = [generate_latest(_Counts(snapshot)), *histograms(snapshot), generate_latest(self._process)]
        return b"".join(parts)


class _Counts:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        calls = CounterMetricFamily("graphferry_calls", "Inference calls.", labels=[*_LABELS, "status"])
        loads = CounterMetricFamily(
            "graphferry_loads", "Tries at loading a version.", labels=["model", "outcome"]
        )
        ready = GaugeMetricFamily(
            "graphferry_model_ready", "Whether any version is served.", labels=["model"]
        )
        queued = GaugeMetricFamily("graphferry_queued_calls", "Calls that wait or run.", labels=_LABELS)
        sequences = GaugeMetricFamily("graphferry_sequences", "Sequences that are open.", labels=_LABELS)
        state = GaugeMetricFamily("graphferry_state_bytes", "The state of sequences.", labels=_LABELS)
        deaths = CounterMetricFamily(
            "graphferry_worker_deaths", "Workers that died, by what they ran.", labels=["model", "cause"]
        )

        snapshot = self._snapshot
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
            sequences.add_metric(labels, totals.sequences)
            state.add_metric(labels, totals.state_bytes)
        for labels, count in snapshot.deaths.items():
            deaths.add_metric(labels, count)
        yield from (calls, loads, ready, queued, sequences, state, deaths)
        yield GaugeMetricFamily("graphferry_workers", "Worker processes.", snapshot.workers)
        yield GaugeMetricFamily(
            "graphferry_reserved_memory_bytes", "What is taken of --memory-bytes.", snapshot.reserved_bytes
        )
        for name, text, by_card in (
            ("graphferry_gpu_memory_used_bytes", "What the models hold on a card.", snapshot.gpu_bytes),
            ("graphferry_gpu_memory_budget_bytes", "What they may hold there.", snapshot.gpu_budgets),
        ):
            if by_card:
                gauge = GaugeMetricFamily(name, text, labels=["gpu"])
                for card, size in by_card.items():
                    gauge.add_metric([str(card)], size)
                yield gauge
