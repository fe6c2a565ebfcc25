"""Keeps 32 callers on three models under a 2 GiB cap, while calls, workers and new versions crash.

It fails unless every good call gets its own answer, every bad call fails, all the trouble really happens,
every probe passes and memory levels off. It needs Linux on x86-64. Other flags go to the server.
"""

import argparse
import itertools
import os
import re
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import grpc
import numpy as np
import psutil
import serving_chaos_calls as calls
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from serving import print_table
from serving_chaos_calls import MODELS, TIMEOUT_S, TRANSPORTS, Call, Failed, Ports
from serving_peers import Peer, free_port, held_mib, serve_command, started

from graphferry.server.protocols.open_inference.client import describe_failure, make_request

CALLERS = 32
CAP_MIB = 2048
PROBE_TIMEOUT_S = 1  # Kubernetes's default
MAX_GROWTH = 1.05  # of memory, from the second quarter of the run to the last
CRASH = "SIGFPE"  # in the error of a call or a version that really crashed a process
NO_MEMORY = "RESOURCE_EXHAUSTED|HTTP 429"


class Usage(NamedTuple):
    all_mib: float
    front_mib: float
    front_descriptors: int
    processes: int


class Chaos:
    """Each caller, probe and piece of trouble runs on a thread of its own, and records what it sees."""

    def __init__(self, server: Peer, ports: Ports, repository: Path, log: Path, seed: int) -> None:
        self.front, self.ports, self.repository, self.log = server.process, ports, repository, log
        self.health, self.seed = HealthStub(server.channel), seed
        self.is_over = threading.Event()
        self.faults: list[str] = []
        self.happened: list[str] = []
        self.latencies: dict[str, list[float]] = defaultdict(list)
        self.usage: list[Usage] = []
        self.trouble: dict[str, tuple[float, Callable[[int], None]]] = {  # with the seconds between two
            "crashing call": (1, partial(self.send_bad_call, calls.crashing_call, CRASH)),
            "call that wants 8 GB": (5, partial(self.send_bad_call, calls.greedy_call, NO_MEMORY)),
            "process killed": (10, self.kill_a_child),
            "crashing version": (30, self.publish_crashing_version),
        }

    def plan(self, seconds: float) -> list[tuple[float, str, int]]:
        """Return the time, kind and number of all the trouble. Each falls in its period's first half."""
        random = np.random.default_rng(self.seed)
        return sorted(
            ((number + random.uniform(0, 0.5)) * period, kind, number)
            for kind, (period, _) in self.trouble.items()
            for number in range(int(seconds / period))
        )

    def run(self, seconds: float) -> None:
        start = time.monotonic()
        with ThreadPoolExecutor(max_workers=1000) as threads:
            tasks: list[Future[None]] = [threads.submit(self.enforce_cap)]
            try:
                tasks += [threads.submit(self.keep_calling, caller) for caller in range(CALLERS)]
                tasks += [threads.submit(self.keep_probing, *probe) for probe in self.probes().items()]
                trouble = []
                for due, kind, number in self.plan(seconds):
                    if self.is_over.wait(start + due - time.monotonic()):
                        break
                    trouble.append(threads.submit(self.make_trouble, kind, number))
                self.is_over.wait(start + seconds - time.monotonic())
                wait(trouble, TIMEOUT_S)  # under the cap and the load
                tasks += trouble
            finally:
                self.is_over.set()
                if wait(tasks, TIMEOUT_S).not_done:
                    self.faults.append("a call was never answered")
                    self.front.kill()
        for task in tasks:
            task.result()

    def keep_calling(self, caller: int) -> None:
        random = np.random.default_rng([self.seed, caller])
        transport = list(TRANSPORTS)[caller % len(TRANSPORTS)]
        with TRANSPORTS[transport](self.ports) as send:
            while not self.is_over.is_set():
                call = calls.good_call(MODELS[random.integers(len(MODELS))], random)
                title, sent = f"`{call.model}` over {transport}", time.perf_counter()
                try:
                    answer = send(call)
                except Failed as failure:
                    self.faults.append(f"a good call to {title} failed: {failure}")
                    self.is_over.wait(0.1)
                    continue
                if np.array_equal(answer, call.expected):
                    self.latencies[title].append(time.perf_counter() - sent)
                else:
                    self.faults.append(f"a good call to {title} got a WRONG ANSWER")

    def probes(self) -> dict[str, Callable[[], object]]:
        routes = ("/v2/health/live", "/v2/health/ready", "/v2/models/divide/ready")
        over_http = {route: partial(calls.get, self.ports, route, PROBE_TIMEOUT_S) for route in routes}
        return over_http | {"grpc.health.v1": self.check_grpc_health}

    def check_grpc_health(self) -> None:
        try:
            response = self.health.Check(HealthCheckRequest(), PROBE_TIMEOUT_S)
        except grpc.RpcError as error:
            raise Failed(describe_failure(error)) from None
        if response.status != HealthCheckResponse.SERVING:
            raise Failed("not serving")

    def keep_probing(self, name: str, probe: Callable[[], object]) -> None:
        while not self.is_over.wait(0.2):
            sent = time.perf_counter()
            try:
                probe()
                self.latencies[f"probe `{name}`"].append(seconds := time.perf_counter() - sent)
                if seconds > PROBE_TIMEOUT_S:
                    raise Failed("too slow")
            except Failed as failure:
                self.faults.append(f"the probe {name} failed: {failure}")

    def enforce_cap(self) -> None:
        """Kill every process once they pass the cap together, as a container's cgroup does."""
        children: set[psutil.Process] = set()
        while not self.is_over.wait(0.025):
            if not is_alive(self.front):
                self.faults.append("the server died")
                break
            # One whose parent has been killed is no descendant any more, but still counts.
            children = set(filter(is_alive, children.union(self.front.children(recursive=True))))
            front_mib, all_mib = held_mib(self.front), held_mib(self.front, *children)
            with suppress(psutil.Error):
                self.usage.append(Usage(all_mib, front_mib, self.front.num_fds(), 1 + len(children)))
            if all_mib > CAP_MIB:
                self.faults.append(f"the server was killed at {all_mib:.0f} MiB")
                for process in (self.front, *children):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                break
        self.is_over.set()

    def make_trouble(self, kind: str, number: int) -> None:
        began = time.perf_counter()
        try:
            self.trouble[kind][1](number)
        except Failed as failure:
            self.faults.append(f"{kind}: {failure}")
        else:
            self.happened.append(kind)
            self.latencies[kind].append(time.perf_counter() - began)

    def send_bad_call(self, make: Callable[[np.random.Generator], Call], error: str, number: int) -> None:
        call = make(np.random.default_rng([self.seed, CALLERS + number]))
        with list(TRANSPORTS.values())[number % len(TRANSPORTS)](self.ports) as send:
            try:
                send(call)
            except Failed as failure:
                if re.search(error, str(failure)):
                    return
                raise Failed(f"failed for another reason: {failure}") from None
        raise Failed("was answered")

    def kill_a_child(self, number: int) -> None:
        """Every third is the front's own child, which forks the workers. The others are any descendant."""
        random = np.random.default_rng([self.seed, number])
        for _ in self.tries():
            children = self.front.children(recursive=number % 3 != 1)
            if children := list(filter(is_alive, children)):
                with suppress(psutil.NoSuchProcess):
                    return children[random.integers(len(children))].kill()
        raise Failed("the server has no child")

    def publish_crashing_version(self, number: int) -> None:
        calls.publish_crashing_version(self.repository, version := number + 2)
        refusal = f"cannot load model 'project' version {version}: .*{CRASH}"
        if not any(re.search(refusal, self.log.read_text()) for _ in self.tries(pause_s=0.5)):
            raise Failed("the log does not say that it crashed")

    def tries(self, pause_s: float = 0.05) -> Iterator[None]:
        deadline = time.monotonic() + TIMEOUT_S / 2
        while time.monotonic() < deadline and not self.is_over.is_set():
            yield
            time.sleep(pause_s)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def print_figures(chaos: Chaos) -> None:
    rows = {
        title: [f"{len(times):,}", *(f"{1e3 * s:,.1f}" for s in np.percentile(times, [50, 99, 100]))]
        for title, times in sorted(chaos.latencies.items())
    }
    print_table("What went as it should:", ["count", "p50, ms", "p99, ms", "worst, ms"], rows)
    tenths = [part for part in np.array_split(np.array(chaos.usage), 10) if len(part)]
    medians = np.transpose([np.median(part, axis=0) for part in tenths])
    titles = ("MiB, all processes", "MiB, the front", "the front's descriptors", "processes")
    series = {"peak MiB": [part[:, 0].max() for part in tenths], **dict(zip(titles, medians, strict=False))}
    rows = {title: [f"{figure:.0f}" for figure in figures] for title, figures in series.items()}
    print_table("The peak and the medians of each tenth of the run:", [f"{n + 1}" for n in range(10)], rows)


def shortfalls(chaos: Chaos, seconds: float) -> Iterator[str]:
    for kind, planned in Counter(kind for _, kind, _ in chaos.plan(seconds)).items():
        if (count := chaos.happened.count(kind)) != planned:
            yield f"{kind}: {count} of {planned} went as planned"
    for model, transport in itertools.product(MODELS, TRANSPORTS):
        if f"`{model}` over {transport}" not in chaos.latencies:
            yield f"no call to `{model}` over {transport} was answered"
    if len(chaos.usage) >= 4:
        _, early, _, late = (Usage(*np.median(part, axis=0)) for part in np.array_split(chaos.usage, 4))
        # The front is checked apart: it alone lasts the whole run, and the workers would hide its growth.
        for whose, field in (("all processes", "all_mib"), ("the front", "front_mib")):
            if (after := getattr(late, field)) > MAX_GROWTH * (before := getattr(early, field)):
                yield f"the memory of {whose} grew from {before:.0f} to {after:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=Path, default=Path("build/serving/chaos.log"), help="the server's")
    arguments, flags = parser.parse_known_args()
    arguments.log.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch
        calls.write_models(repository := Path(scratch, "models"))
        ports = Ports(free_port(), free_port())
        flags = [f"--memory-bytes={CAP_MIB << 20}", f"--cache-dir={scratch}/cache", *flags]
        command = serve_command(repository, ports.grpc, *flags, http_port=ports.http)
        first = make_request("divide", "", calls.good_call("divide", np.random.default_rng(0)).inputs)
        with started(command, ports.grpc, first.SerializeToString(), arguments.log) as server:
            calls.wait_until_ready(ports)
            chaos = Chaos(server, ports, repository, arguments.log, arguments.seed)
            chaos.run(arguments.seconds)

    print_figures(chaos)
    faults = Counter([*chaos.faults, *shortfalls(chaos, arguments.seconds)])
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}. The log is {arguments.log}.")
    for fault, count in faults.items():
        print(f"FAILED, {count} time(s): {fault}")
    if faults:
        sys.exit(1)
    print("Passed.")


if __name__ == "__main__":
    main()
