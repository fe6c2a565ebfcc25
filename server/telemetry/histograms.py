"""The histograms, in Prometheus's text format.

They take 77 lines for each version, and prometheus_client would make several objects of each line.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter

from graphferry.server.core.statistics import BOUNDS_NS, Durations, Totals
from graphferry.server.telemetry.snapshot import Snapshot

_ROW_BOUNDS = [2**power for power in range(11)]
_SECOND_BOUNDS = [bound / 1e9 for bound in BOUNDS_NS]
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})
_VERSIONS_IN_A_TURN = 50

# A running count for each bound and for infinity, and the sum.
_Figures = tuple[list[int], float]


def histograms(snapshot: Snapshot) -> Iterator[bytes]:
    def family(
        name: str, meaning: str, bounds: Sequence[float], figures: Callable[[Totals], _Figures]
    ) -> Iterator[bytes]:
        yield f"# HELP {name} {meaning}\n# TYPE {name} histogram\n".encode()
        starts = [f'{name}_bucket{{le="{bound}",' for bound in [*bounds, "+Inf"]]
        for position, ((model, version), totals) in enumerate(snapshot.versions.items(), start=1):
            labels = f'model="{model.translate(_ESCAPES)}",version="{version.translate(_ESCAPES)}"'
            counts, total = figures(totals)
            lines = [f"{start}{labels}}} {count}.0\n" for start, count in zip(starts, counts, strict=True)]
            lines.append(f"{name}_count{{{labels}}} {counts[-1]}.0\n{name}_sum{{{labels}}} {total}\n")
            yield "".join(lines).encode()
            if position % _VERSIONS_IN_A_TURN == 0:
                time.sleep(0)  # lets other threads run

    def durations(name: str, meaning: str, pick: Callable[[Totals], Durations]) -> Iterator[bytes]:
        return family(name, meaning, _SECOND_BOUNDS, lambda totals: _seconds(pick(totals)))

    yield from durations(
        "graphferry_call_seconds", "From a call's arrival to its answer.", attrgetter("call")
    )
    yield from durations("graphferry_queue_seconds", "A call's wait for its run.", attrgetter("queue"))
    yield from durations("graphferry_compute_seconds", "One run of the model.", attrgetter("compute"))
    yield from family("graphferry_batch_rows", "Rows in one run of the model.", _ROW_BOUNDS, _rows)


def _seconds(durations: Durations) -> _Figures:
    return list(accumulate(durations.buckets)), durations.total_ns / 1e9


def _rows(totals: Totals) -> _Figures:
    runs = [0] * (len(_ROW_BOUNDS) + 1)
    for rows, count in totals.runs_by_rows.items():
        runs[bisect_left(_ROW_BOUNDS, rows)] += count
    return list(accumulate(runs)), float(totals.rows)
