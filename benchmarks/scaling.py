"""Whether building, pruning and exporting take time in proportion to the number of operators."""

import argparse
import multiprocessing
import statistics
import tempfile
import time

import graphferry
from graphferry import ir

ROWS = ("build", "prune", "export", "all", "all but the load in onnxruntime")


def build(operators: int) -> tuple[ir.Program, ir.Variable]:
    """A chain of residual steps, every tenth of which also has an operator that pruning removes."""
    with ir.Program(seed=0) as program:
        x = ir.data("x", ("batch", 8))
        for step in range(operators * 10 // 21):
            x = x + ir.ops.sin(x)
            if step % 10 == 0:
                ir.ops.exp(x)
    return program, x


def measure(operators: int) -> list[float]:
    """Return each row's CPU seconds. Export includes a prune, the checker and the load in onnxruntime."""
    stage_starts = []

    def note_stage(stage: str, share: float | None) -> None:
        stage_starts.append(time.process_time())

    with tempfile.TemporaryDirectory() as folder:
        program, output = build(100)  # imports and caches
        graphferry.export(program, folder, outputs=[output])
        start = time.process_time()
        program, output = build(operators)
        built = time.process_time()
        program.prune([output])
        pruned = time.process_time()
        graphferry.export(program, folder, outputs=[output], progress=note_stage)
        exported = time.process_time()
    load_start = stage_starts[-1]  # the load is the last stage
    return [built - start, pruned - built, exported - pruned, exported - start, load_start - start]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operators", type=int, default=10_000, help="of the smaller program")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sizes = [arguments.operators, 10 * arguments.operators]
    # A long run averages over the machine's changing speed, so it takes several short ones to match it.
    order = [sizes[0]] * 3 + [sizes[1]] + [sizes[0]] * 3
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:  # a fresh process for each measurement
        rounds = [pool.map(measure, order, chunksize=1) for _ in range(arguments.rounds)]
    print(f"| Stage | {sizes[0]:,} operators, s | {sizes[1]:,} operators, s | Ratio |")
    print("| --- | ---: | ---: | ---: |")
    for i, stage in enumerate(ROWS):
        seconds = [[run[i] for run in runs] for runs in rounds]
        small = statistics.median(statistics.mean(times[:3] + times[4:]) for times in seconds)
        large = statistics.median(times[3] for times in seconds)
        print(f"| {stage} | {small:.2f} | {large:.2f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
