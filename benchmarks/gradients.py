"""What gradients through time cost: beside the forward pass, and as the steps grow.

python benchmarks/gradients.py
"""

import time
import timeit

import numpy as np

import graphferry
from graphferry import ir
from graphferry.ir import nn, ops

BATCH, UNITS = 16, 64
STEPS = (100, 400, 1600)


def cell(h: ir.Variable, row: ir.Variable) -> ir.Variable:
    return ops.tanh(nn.linear(h, UNITS) + row)


def while_loop(x: ir.Variable) -> ir.Variable:
    count = ops.shape(x)[0]
    return ir.while_loop(lambda i, _: i < count, lambda i, h: (i + 1, cell(h, x[i])), [0, x[0]])[1]


MODELS = {
    "LSTM": lambda x: nn.lstm(ops.transpose(x, perm=[1, 0, 2]), UNITS)[0],
    "GRU": lambda x: nn.gru(ops.transpose(x, perm=[1, 0, 2]), UNITS)[0],
    "scan": lambda x: ir.scan(lambda h, row: (cell(h, row), h), x[0], x)[1],
    "while_loop": while_loop,
}


def seconds(session: graphferry.Session, x: np.ndarray, fetch: list[ir.Variable]) -> float:
    return min(
        timeit.repeat(lambda: session.run({"x": x}, fetch), timer=time.process_time, number=1, repeat=6)
    )


def main() -> None:
    print("model       steps   CPU µs a step, with gradients   times the forward pass")
    for name, model in MODELS.items():
        with ir.Program(seed=0) as program:
            x = ir.data("x", ("time", "batch", UNITS))
            loss = ops.reduce_sum_square(model(x), keepdims=0)
            gradients = ir.gradients(loss, [x, *program.parameters()])
        session = graphferry.Session(program, threads=1, tuning=False)
        for steps in STEPS:
            array = np.random.default_rng(0).normal(size=(steps, BATCH, UNITS)).astype("float32")
            forward, both = (seconds(session, array, fetch) for fetch in ([loss], [loss, *gradients]))
            print(f"{name:10} {steps:6} {both / steps * 1e6:31.0f} {both / forward:24.1f}")


if __name__ == "__main__":
    main()
