"""Look for answers that onnxruntime's optimizer changes, in graphs that nearly match its passes.

    python tests/optimizer/search.py [--graphs 20000] [--seed 0] [--family NAME] [--show]

Each graph has its own seed, which a finding gives: `--seed N --graphs 1 --show` prints that graph.
"""

import argparse
import multiprocessing
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from optimizer.graphs import FAMILIES
from optimizer.trial import Finding, drawn

_PATIENCE = 120  # seconds for one graph


def try_each(seeds, family, connection):
    """Say what comes next before doing it, so that the other end knows what to blame for a crash."""
    for seed in seeds:
        connection.send((seed, None, "drawing", None))
        trial = drawn(seed, family)
        name = trial.graph.family
        connection.send((seed, name, "file", None))
        connection.send((seed, name, "export", trial.as_file()))
        finding = trial.as_export()
        if trial.has_own_reference:
            print(f"seed {seed}, {name}: the export gives other numbers with no optimizer too", flush=True)
        connection.send((seed, name, "exported" if trial.export else "not exported", finding))


def search(seeds, family):
    """Yield (seed, family, outcome or finding). The work is done in a process that may crash."""
    context = multiprocessing.get_context("fork")
    while seeds:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=try_each, args=(seeds, family, theirs))
        worker.start()
        theirs.close()
        try:
            while ours.poll(_PATIENCE):
                seed, name, stage, finding = ours.recv()
                if finding:
                    yield seed, name, finding
                if stage.endswith("exported"):
                    yield seed, name, stage
            worker.kill()
        except EOFError:
            pass
        worker.join()
        if stage == "drawing":
            yield seed, name, "crashed with no optimizer"
        elif not stage.endswith("exported"):
            yield seed, name, Finding(stage, "a crash", f"ends with status {worker.exitcode}")
        seeds = range(seed + 1, seeds.stop)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", type=int, default=20000)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--show", action="store_true", help="print each graph")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.graphs)
    if arguments.show:
        for seed in seeds:
            print(drawn(seed, arguments.family))

    drawn(0).as_export()  # so that a worker that follows a crash starts with everything imported
    outcomes, groups = Counter(), defaultdict(list)
    for seed, family, outcome in search(seeds, arguments.family):
        if isinstance(outcome, Finding):
            print(f"seed {seed}, {family} as {outcome.way}: {outcome.symptom}", flush=True)
            groups[outcome.blamed].append(seed)
        else:
            outcomes[outcome] += 1
    for blamed, found in sorted(groups.items()):
        print(f"{blamed}: {len(found)}, at seeds", *sorted(set(found))[:10])
    counts = [f"{count} {outcome}" for outcome, count in outcomes.items()]
    print(f"{len(seeds)} graphs", *counts, f"{sum(map(len, groups.values()))} findings", sep=", ")
    return int(bool(groups))


if __name__ == "__main__":
    sys.exit(main())
