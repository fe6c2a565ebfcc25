"""Export each recorded model in a folder, run it on a stock onnxruntime, and count the outcomes.

    python tests/replay.py FOLDER [--only NAME ...] [--keep FOLDER]

With --only it also prints each random program. The exit status is 1 unless every answer is right.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import graphferry  # first, as it turns onnxruntime's telemetry off

# isort: split
import onnxruntime

from support.isolation import Died, isolated
from support.recordings import all_recordings

Level = onnxruntime.GraphOptimizationLevel


def run_stock(recording, path, level, answers="out"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        recording.check(lambda feeds: run_as_declared(session, feeds), answers)
    except AssertionError as error:
        return "wrong", str(error)
    except Exception as error:
        return "fails to run", str(error)
    return "right", ""


def run_as_declared(session, feeds):
    results = session.run(None, feeds)
    for output, result in zip(session.get_outputs(), results, strict=True):
        for declared, size in zip(output.shape, result.shape, strict=False):
            assert not isinstance(declared, int) or declared == size, (
                f"{result.shape} is said to be {output.shape}"
            )
    return results


def replay(recording, folder):
    """Return the outcome, and what went wrong."""
    try:
        path = graphferry.export(**recording.arguments(folder), out_dir=folder / "out").path
    except graphferry.GraphferryError as error:
        return "refused", str(error).replace(str(folder), "")
    except Exception as error:
        return "crashes", repr(error)
    outcome, reason = run_stock(recording, path, Level.ORT_ENABLE_ALL)
    if outcome != "right" and run_stock(recording, path, Level.ORT_DISABLE_ALL)[0] == "right":
        return outcome, f"(only when optimized) {reason}"
    if outcome == "wrong" and run_stock(recording, path, Level.ORT_ENABLE_ALL, "numpy")[0] == "right":
        return "disputed", f"NumPy gives our answer, and the framework another. {reason}"
    return outcome, reason


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="recordings, such as programs-pir-program-7")
    parser.add_argument("--keep", type=Path, help="where to leave the models and their exports")
    arguments = parser.parse_args()
    recordings = [
        r for r in all_recordings(arguments.folder) if not arguments.only or str(r) in arguments.only
    ]
    if not recordings:
        parser.error(f"{arguments.folder} has no such recording")

    def replay_one(recording):
        with tempfile.TemporaryDirectory() as folder:
            return replay(recording, (arguments.keep or Path(folder)) / str(recording))

    counts = Counter()
    for recording, result in zip(recordings, isolated(replay_one, recordings), strict=True):
        outcome, reason = ("crashes", str(result)) if isinstance(result, Died) else result
        counts[outcome] += 1
        if outcome != "right" or arguments.only:
            print(f"{recording}: {outcome}. {' '.join(reason.split())[:400]}", flush=True)
        if arguments.only:
            print(*(text.item().decode() for text in recording.entries("listing").values()))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(set(counts) != {"right"})


if __name__ == "__main__":
    sys.exit(main())
