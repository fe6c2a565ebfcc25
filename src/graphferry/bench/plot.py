"""Latency against throughput. This module needs the `plot` extra."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from graphferry.bench.load import Level
from graphferry.errors import GraphferryError


def plot(levels: Sequence[Level], title: str, file: Path) -> None:
    levels = sorted((level for level in levels if level.calls), key=lambda level: level.concurrency)
    rates = [level.calls_per_second for level in levels]
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name in ("p99", "p90", "p50"):
        axes.plot(rates, [getattr(level, f"{name}_ms") for level in levels], marker="o", label=name)
    for level in levels:
        point = (level.calls_per_second, level.p99_ms or 0)
        axes.annotate(str(level.concurrency), point, (0, 7), textcoords="offset points", ha="center")
    axes.set_title("".join(filter(str.isprintable, title)), parse_math=False)
    axes.margins(0.1)
    axes.set(
        xlabel="calls a second, labelled by concurrency", ylabel="latency, ms", xlim=(0, None), ylim=(0, None)
    )
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(file, dpi=150)
    except OSError as error:
        raise GraphferryError(f"cannot write {file}: {error.strerror}") from None
