"""Measures one server's CPU for TensorFlow Serving's Predict and for ModelInfer, in turns.

Every answer is checked. It fails if Predict costs over 1.2 times as much.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import median

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from serving import LEVELS, cpu_us, print_table
from serving_peers import serving
from serving_workloads import NAMES, PredictWorkload, Workload

MAX_RATIO = 1.2


def compare(name: str, arguments: argparse.Namespace) -> dict[int, list[tuple[float, float]]]:
    """Return the CPU of a ModelInfer and of a Predict, for each concurrency and round."""
    infer, predict = (kind.named(name, arguments.work / "models") for kind in (Workload, PredictWorkload))
    pairs: dict[int, list[tuple[float, float]]] = {concurrency: [] for concurrency in LEVELS}
    with serving("graphferry", infer, arguments.work) as peer:
        for turn in range(arguments.rounds):
            order = (predict, infer) if turn % 2 else (infer, predict)
            for concurrency in LEVELS:
                costs = {each: cpu_us(peer, each, concurrency, arguments.seconds) for each in order}
                pairs[concurrency].append((costs[infer], costs[predict]))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/serving"), help="for models and logs")
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=["tiny", "image"])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=1, help="of each measurement")
    arguments = parser.parse_args()
    arguments.work = arguments.work.resolve()

    rows, worst = {}, 0.0
    for name in arguments.workloads:
        for concurrency, pairs in compare(name, arguments).items():
            costs = [f"{median(each):,.0f}" for each in zip(*pairs, strict=True)]
            ratio = median(predict / infer for infer, predict in pairs)
            rows[f"`{name}`, {concurrency} at once"] = [*costs, f"{ratio:.2f}"]
            worst = max(worst, ratio)
    print_table("CPU for a request, in µs:", ["ModelInfer", "Predict", "Median round's ratio"], rows)
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}, {arguments.rounds} rounds")
    if worst > MAX_RATIO:
        sys.exit(f"Predict costs {worst:.2f} times as much as ModelInfer; the limit is {MAX_RATIO}")


if __name__ == "__main__":
    main()
