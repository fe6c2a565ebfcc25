"""One runtime's side of `model_speed.py`: `PYTHON model_speed_runtime.py RUNTIME MODEL INPUTS ANSWERS`.

It runs in that runtime's own environment, on one thread. It saves its answers and prints a line. From then on
it answers each line that it reads with the CPU seconds of one run.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

Feeds = dict[str, np.ndarray]
Run = Callable[[], list[np.ndarray]]

TURN_SECONDS = 0.06


def in_graphferry(model: Path, feeds: Feeds, tuning: bool) -> Run:
    import graphferry

    return partial(graphferry.Session(model, threads=1, tuning=tuning).run, feeds)


def in_openvino(model: Path, feeds: Feeds, has_fixed_sizes: bool) -> Run:
    import openvino

    network = openvino.Core().read_model(model)
    known = {name for port in network.inputs for name in port.names}
    feeds = {name if name in known else f"{name}:0": x for name, x in feeds.items()}
    if has_fixed_sizes:
        network.reshape({name: list(x.shape) for name, x in feeds.items()})
    # Unless it is told otherwise, it computes in bfloat16 where the CPU can.
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    compiled = openvino.compile_model(network, "CPU", config)
    return lambda: list(compiled(feeds, share_inputs=True, share_outputs=True).to_tuple())


def in_paddle(model: Path, feeds: Feeds) -> Run:
    from paddle.inference import Config, create_predictor

    config = Config(str(model), str(model.with_suffix(".pdiparams")))
    config.set_cpu_math_library_num_threads(1)
    config.enable_mkldnn()
    config.delete_pass("self_attention_fuse_pass")  # which needs AVX-512 in some releases
    predictor = create_predictor(config)
    handles = {name: predictor.get_input_handle(name) for name in feeds}
    results = list(map(predictor.get_output_handle, predictor.get_output_names()))

    def run() -> list[np.ndarray]:
        for name, handle in handles.items():
            handle.copy_from_cpu(feeds[name])
        predictor.run()
        return [result.copy_to_cpu() for result in results]

    return run


def in_tensorflow(model: Path, feeds: Feeds) -> Run:
    import tensorflow as tf

    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    saved, given = tf.saved_model.load(model), tf.nest.map_structure(tf.constant, feeds)
    return lambda: [x.numpy() for x in saved.signatures["serving_default"](**given).values()]


RUNTIMES: dict[str, Callable[[Path, Feeds], Run]] = {
    "graphferry": partial(in_graphferry, tuning=True),
    "untuned": partial(in_graphferry, tuning=False),
    "openvino": partial(in_openvino, has_fixed_sizes=False),
    "openvino-fixed": partial(in_openvino, has_fixed_sizes=True),
    "paddle": in_paddle,
    "tensorflow": in_tensorflow,
}


def turn(run: Run) -> float:
    """A quick model runs many times, so the first run, which meets cold caches, does not count."""
    marks = [time.process_time()]
    while marks[-1] - marks[0] < TURN_SECONDS:
        run()
        marks.append(time.process_time())
    return float(statistics.median_low(np.diff(marks)))


def main(runtime: str, model: str, inputs: str, answers: str) -> None:
    to_parent = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The runtimes' own chatter goes to the log.
    run = RUNTIMES[runtime](Path(model), dict(np.load(inputs)))
    np.savez(answers, *run())
    run()
    print(turn(run), file=to_parent)
    while sys.stdin.readline():
        print(turn(run), file=to_parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
