"""Times a restart on framework models with a warm `--cache-dir`, against a restart on their exports.

Each folder in MODELS is one model, such as a SavedModel. A start lasts from the command until the server is
ready. The two kinds take turns, and the run fails if the cached one costs over 1.5 times the other.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from serving import print_table
from serving_peers import serve_command

import graphferry
from graphferry.clutter import visible
from graphferry.server.telemetry import usage

MAX_RATIO = 1.5


class Start(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all the server's processes
    cache_hits: int


def start(repository: Path, *flags: str) -> Start:
    command = list(map(str, serve_command(repository, 0, *flags)))
    began, log = time.monotonic(), ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                log += line
                if line.endswith("INFO ready\n"):
                    seconds = time.monotonic() - began
                    return Start(
                        seconds, usage.cpu_seconds(psutil.Process(server.pid)), log.count("from the cache")
                    )
                if "not ready" in line:
                    break
        finally:
            server.terminate()
            server.communicate()
    sys.exit(f"not every model loaded:\n{log}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    models = [folder for folder in visible(options.models) if folder.is_dir()]

    with tempfile.TemporaryDirectory() as scratch:
        sources, exports = Path(scratch, "sources"), Path(scratch, "exports")
        for model in models:
            shutil.copytree(model, sources / model.name / "1")
            graphferry.export(model, exports / model.name / "1")
        cache = f"--cache-dir={scratch}/cache"
        cold = [start(sources, cache)]
        plain, warm = [], []
        for _ in range(options.rounds):
            plain.append(start(exports))
            warm.append(start(sources, cache))

    def medians(starts: list[Start]) -> list[float]:
        return [statistics.median(column) for column in zip(*starts, strict=True)]

    base = medians(plain)
    rows = {}
    for name, starts in {"exports": plain, "warm cache": warm, "empty cache": cold}.items():
        seconds, cpu_seconds, _ = medians(starts)
        rows[name] = [f"{x:.2f}" for x in (seconds, seconds / base[0], cpu_seconds, cpu_seconds / base[1])]
    print_table(f"A start on {len(models)} models", ["seconds", "ratio", "CPU seconds", "ratio"], rows)
    if any(each.cache_hits != len(models) for each in warm):
        sys.exit("a model was exported again")
    if medians(warm)[0] > MAX_RATIO * base[0] or medians(warm)[1] > MAX_RATIO * base[1]:
        sys.exit(f"a warm cache costs more than {MAX_RATIO} times as much")


if __name__ == "__main__":
    main()
