"""Measures what worker processes cost a lone caller, and how well one model uses the cores.

Two servers take turns, and every answer is checked. Each ratio is the median of the rounds' own ratios.
"""

import argparse
import os
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from serving import print_table
from serving_peers import Peer, free_port, serve_command, started
from serving_workloads import Workload

from graphferry.bench.load import measure
from graphferry.server.machine import usable_cores

DEFAULT = "default flags"
LOADED = 32


class Turn(NamedTuple):
    p50_us: float
    cpu_us: float  # for a call, over all the server's processes
    calls_per_second: float
    server_cores: float
    generator_cores: float


Turns = dict[tuple[str, int], list[Turn]]  # by flags and concurrency, one for each round


def take_turn(server: Peer, workload: Workload, concurrency: int, seconds: float) -> Turn:
    measure(server.channel, workload.requests, concurrency, seconds / 5, check=workload.is_right)
    server_before, own_before, start = server.cpu_seconds(), time.process_time(), time.perf_counter()
    level = measure(server.channel, workload.requests, concurrency, seconds, check=workload.is_right)
    elapsed, own_cpu = time.perf_counter() - start, time.process_time() - own_before
    if level.failures:
        sys.exit(f"calls to {workload.name} failed: {level.failures} {level.first_failure or ''}")
    cpu = server.cpu_seconds() - server_before
    cpu_us = cpu / level.calls * 1e6
    return Turn(level.p50_ms * 1e3, cpu_us, level.calls_per_second, cpu / elapsed, own_cpu / elapsed)


def compare(workload: Workload, rival: str, levels: list[int], arguments: argparse.Namespace) -> Turns:
    """Serve with the default flags, and with the flag `rival`. Print what each gave."""
    turns: Turns = defaultdict(list)
    with ExitStack() as stack:
        servers = {}
        for number, (title, flags) in enumerate({DEFAULT: [], rival: [rival]}.items()):
            command = serve_command(workload.file, port := free_port(), f"--name={workload.name}", *flags)
            log = arguments.work / f"cores-{number}.log"
            servers[title] = stack.enter_context(started(command, port, workload.requests[0], log))
        for number in range(arguments.rounds):
            for concurrency in levels:
                for title in sorted(servers, reverse=bool(number % 2)):  # each goes first as often
                    turn = take_turn(servers[title], workload, concurrency, arguments.seconds)
                    turns[title, concurrency].append(turn)

    header = ["median latency, µs", "CPU for a call, µs", "calls a second", "server's cores", "generator's"]
    rows = {}
    for (title, concurrency), rounds in turns.items():
        figures = map(median, zip(*rounds, strict=True))
        cells = map(format, figures, [",.0f", ",.0f", ",.1f", ".2f", ".2f"])
        rows[f"`{title}`, {concurrency} at once"] = list(cells)
    print_table(f"`{workload.name}`:", header, rows)
    return turns


def isolation(arguments: argparse.Namespace) -> None:
    turns = compare(Workload.named("tiny", arguments.work / "models"), "--in-process", [1], arguments)
    pairs = list(zip(turns[DEFAULT, 1], turns["--in-process", 1], strict=True))
    for title, field in (("latency", "p50_us"), ("CPU", "cpu_us")):
        figures = [(getattr(ours, field), getattr(rival, field)) for ours, rival in pairs]
        added, ratio = [a - b for a, b in figures], median(a / b for a, b in figures)
        spread = f"rounds from {min(added):.0f} to {max(added):.0f}"
        print(f"\nWorkers add {median(added):.0f} µs of {title} ({spread}): {ratio:.2f} times.", end="")
    print()


def cores(arguments: argparse.Namespace) -> None:
    workload = Workload(arguments.model.name, arguments.model / "model.onnx")
    turns = compare(workload, "--threads=1", [1, LOADED], arguments)
    lone, loaded = (list(zip(turns[DEFAULT, n], turns["--threads=1", n], strict=True)) for n in (1, LOADED))
    gain = median(ours.calls_per_second / rival.calls_per_second for ours, rival in loaded)
    share = median(ours.generator_cores for ours, _ in loaded) / usable_cores()
    latency = median(ours.p50_us / rival.p50_us for ours, rival in lone)
    print(f"\nUnder load, the default flags give {gain:.2f} times the throughput of `--threads=1`.")
    print(f"The generator takes {share:.1%} of the cores. Allowing for that, {gain / (1 - share):.2f} times.")
    print(f"A lone caller waits {latency:.2f} times as long.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    text = "an exported folder whose float32 inputs have fixed sizes. Without it, only `tiny` is measured"
    parser.add_argument("model", nargs="?", type=lambda path: Path(path).resolve(), help=text)
    parser.add_argument("--work", type=Path, default=Path("build/serving"), help="for models and logs")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    arguments = parser.parse_args()

    isolation(arguments)
    if arguments.model:
        cores(arguments)
    print(f"\n{usable_cores()} cores, load average {os.getloadavg()[1]:.1f}, {arguments.rounds} rounds")


if __name__ == "__main__":
    main()
