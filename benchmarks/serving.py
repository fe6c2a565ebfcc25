"""Measures each server's CPU for a request, in turns, checking every answer.

It prints the tables of docs/performance.md. The first run installs the peers and downloads MiniLM.
"""

import argparse
import os
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from serving_peers import COMMANDS, Peer, serving
from serving_workloads import NAMES, Workload

from graphferry.bench.load import measure

LEVELS = (1, 32)
FLOOR = "in-process"
TITLES = {"triton": "Triton", "kserve": "KServe"}

Figures = dict[tuple[str, int], list[float]]  # by server and concurrency, one for each round


def cpu_us(peer: Peer, workload: Workload, concurrency: int, seconds: float) -> float:
    load = partial(measure, peer.channel, workload.requests, concurrency, method=workload.method)
    load(seconds / 5)
    before = peer.cpu_seconds()
    level = load(seconds, check=workload.is_right)
    if level.failures:
        sys.exit(f"calls to {workload.name} failed: {level.failures} {level.first_failure or ''}")
    return (peer.cpu_seconds() - before) / level.calls * 1e6


def compare(workload: Workload, arguments: argparse.Namespace) -> Figures:
    figures: Figures = defaultdict(list)
    with ExitStack() as stack:
        peers = {
            name: stack.enter_context(serving(name, workload, arguments.work)) for name in arguments.servers
        }
        for concurrency in LEVELS * arguments.rounds:
            figures[FLOOR, concurrency].append(workload.floor_us(concurrency))
            for name, peer in peers.items():
                figures[name, concurrency].append(cpu_us(peer, workload, concurrency, arguments.seconds))
    return figures


def print_table(title: str, header: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n|{' --- |' * (len(header) + 1)}")
    for name, cells in rows.items():
        print(f"| {TITLES.get(name, name)} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/serving"), help="for peers, models and logs")
    parser.add_argument("--servers", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of each measurement")
    arguments = parser.parse_args()
    arguments.work = arguments.work.resolve()

    results = {
        name: compare(Workload.named(name, arguments.work / "models"), arguments)
        for name in arguments.workloads
    }
    header, servers = [f"`{name}`" for name in results], [*arguments.servers, FLOOR]
    costs = {
        server: [
            " / ".join(f"{median(figures[server, n]):,.0f}" for n in LEVELS) for figures in results.values()
        ]
        for server in servers
    }
    print_table("CPU for a request, in µs, at concurrency 1 / 32:", header, costs)
    if "graphferry" in servers:
        ratios = {
            server: [f"{median(f['graphferry', 32]) / median(f[server, 32]):.2f}" for f in results.values()]
            for server in servers
            if server != "graphferry"
        }
        print_table("graphferry's CPU divided by each one's, at concurrency 32:", header, ratios)
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}, {arguments.rounds} rounds")


if __name__ == "__main__":
    main()
