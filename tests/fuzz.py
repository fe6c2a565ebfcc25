"""Feed damaged files and odd values to our readers and ops, under a memory cap.

    python tests/fuzz.py TARGET ... [--seconds 600] [--seed 0]

A crash, a hang and any error but a clear GraphferryError is a fault. Each case has its own seed, which a
fault's report gives: `TARGET --seed N --cases 1` repeats it, with a traceback.
"""

import argparse
import faulthandler
import os
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.fuzzing import GROUPS, TARGETS, try_one
from support.isolation import Died, isolated

MEMORY_BYTES = 3 << 30


class Outcome(NamedTuple):
    kind: str  # accepted, refused or faults
    seconds: float  # of CPU
    place: str = ""  # of a fault
    detail: str = ""


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def attempt(target, seed, with_traceback):
    start = cpu_seconds()
    try:
        return Outcome("accepted" if try_one(target, seed) else "refused", cpu_seconds() - start)
    except Exception as error:
        if with_traceback:
            traceback.print_exc()
        frames = traceback.extract_tb(error.__traceback__)
        ours = next((frame for frame in reversed(frames) if "graphferry" in frame.filename), None)
        last = ours or frames[-1]  # a target's own check, for one
        place = f"{Path(last.filename).name}:{last.lineno}"
        return Outcome("faults", cpu_seconds() - start, place, f"{error!r:.300}")


def fuzz(target, seeds, seconds):
    """Print the first fault at each place, and a summary. Return the number of faults."""
    counts, places, spent, slowest = Counter(), set(), 0, (0, seeds[0])
    outcomes = isolated(lambda seed: attempt(target, seed, len(seeds) == 1), seeds)
    for seed, outcome in zip(seeds, outcomes, strict=True):
        if isinstance(outcome, Died):  # which loses its time, so charge some
            outcome = Outcome("faults", 5, f"seed {seed}", str(outcome))
        counts[outcome.kind] += 1
        if outcome.place and outcome.place not in places:
            places.add(outcome.place)
            print(f"{target} --seed {seed}: {outcome.detail} at {outcome.place}", flush=True)
        spent, slowest = spent + outcome.seconds, max(slowest, (outcome.seconds, seed))
        if spent > seconds:
            break
    outcomes.close()
    totals = ", ".join(f"{counts[kind]} {kind}" for kind in ("accepted", "refused", "faults"))
    times = f"in {spent:.0f} CPU seconds; the slowest took {slowest[0]:.1f} (seed {slowest[1]})"
    print(f"{target}: {totals} {times}", flush=True)
    return counts["faults"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="+", choices=[*GROUPS, *TARGETS])
    parser.add_argument("--seconds", type=float, default=600, help="of CPU, shared among the targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=10**9, help="at most, for each target")
    arguments = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # shows where a case hangs
    os.environ["RUST_BACKTRACE"] = "0"  # or each panic that the tokenizers' library reports takes a screen
    targets = [target for name in arguments.targets for target in GROUPS.get(name, [name])]
    seeds = range(arguments.seed, arguments.seed + arguments.cases)
    return int(sum(fuzz(target, seeds, arguments.seconds / len(targets)) for target in targets) > 0)


if __name__ == "__main__":
    sys.exit(main())
