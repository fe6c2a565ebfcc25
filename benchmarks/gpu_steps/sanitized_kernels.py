"""Each of our CUDA kernels against its CPU twin, alone and under each of compute-sanitizer's tools."""

import functools
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from gpu_steps import Settings
from gpu_steps.report import Report
from gpu_steps.twins import build_host, chosen_ops, run_twins
from graphferry.custom_ops import library_file
from support.native_host import Host
from support.op_suites import SUITES

SANITIZER = "compute-sanitizer"
TOOLS = ["memcheck", "initcheck", "synccheck", "racecheck"]  # the slowest last
DRAWS = 30


@functools.cache
def _inputs(op: str, draws: int) -> list[Any]:
    return [*SUITES[op].large, *SUITES[op].empty, *map(SUITES[op].drawn, range(draws))]


def check_kernels(report: Report, settings: Settings, host: Host, draws: int = DRAWS) -> None:
    ops, pool = chosen_ops(settings), ThreadPoolExecutor(settings.jobs)
    hosts = {"plain": host}
    hosts |= {tool: host.under(SANITIZER, f"--tool={tool}", "--error-exitcode=1") for tool in TOOLS}
    jobs = {
        (op, way): pool.submit(run_twins, host, checked, op, _inputs(op, draws))
        for way, checked in hosts.items()
        for op in ops
    }
    done, _ = wait(jobs.values(), settings.seconds_left())
    pool.shutdown(wait=False, cancel_futures=True)

    def verdict(op: str, way: str) -> str:
        error = jobs[op, way].exception() if jobs[op, way] in done else "There was no time."
        return report.fail(f"{op}, {way}", error) if error else "equal"

    report.table("Each of our CUDA kernels against its CPU twin", "Op", "Cases", *hosts)
    for op in ops:
        report.row(op, len(_inputs(op, draws)), *(verdict(op, way) for way in hosts))


def run(report: Report, settings: Settings) -> None:
    if chosen_ops(settings):
        check_kernels(report, settings, build_host(library_file(), settings.work))
