"""Measures a training step on a small table and on a large one.

    python benchmarks/sparse_updates.py [--steps 30]

Each step looks up 256 ids, drawn evenly, in a table of 32 columns. The time is CPU time on one thread, and
the median of the last 20 steps. By default, Adam's step grows with the rows that have been read.
"""

import argparse
import time

import numpy as np

import graphferry
from graphferry import ir

ROWS, WIDTH, BATCH, TIMED = (10_000, 1_000_000), 32, 256, 20
CASES: dict[str, tuple[ir.optim.SGD | ir.optim.Adam, bool | None]] = {
    "SGD": (ir.optim.SGD(0.1), None),
    "Adam, sparse=True": (ir.optim.Adam(), True),
    "Adam": (ir.optim.Adam(), None),
    "Adam, sparse=False": (ir.optim.Adam(), False),
}


def step_seconds(
    optimizer: ir.optim.SGD | ir.optim.Adam, sparse: bool | None, rows: int, steps: int
) -> float:
    with ir.Program(seed=0) as program:
        ids, target = ir.data("ids", (BATCH,), "int64"), ir.data("target", (BATCH, 1))
        loss = ir.nn.mse_loss(ir.nn.linear(ir.nn.embedding(ids, rows, WIDTH, sparse=sparse), 1), target)
        optimizer.minimize(loss)
    session, random, times = graphferry.Session(program, threads=1), np.random.default_rng(0), []
    for _ in range(steps):
        feeds = {ids: random.integers(rows, size=BATCH), target: random.random((BATCH, 1), "float32")}
        start = time.process_time()
        session.run(feeds, [loss])
        times.append(time.process_time() - start)
    return float(np.median(times[-TIMED:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps = parser.parse_args().steps
    print(
        f"| Optimizer | {ROWS[0]:,} rows, ms | {ROWS[1]:,} rows, ms | Ratio |\n| --- | ---: | ---: | ---: |"
    )
    for name, (optimizer, sparse) in CASES.items():
        count = min(steps, 5) if sparse is False else steps  # Its steps are slow, and all alike.
        small, large = (step_seconds(optimizer, sparse, rows, count) for rows in ROWS)
        print(f"| {name} | {small * 1e3:.2f} | {large * 1e3:.2f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
