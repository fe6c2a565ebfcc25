"""How fast onnxruntime runs graphferry's export of a model, and its peer's, in turns on one thread."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import export_peers
import numpy as np
import onnx
import onnxruntime

from graphferry.custom_ops import library_path

FEWEST_ROUNDS = 9


def session(folder: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.register_custom_ops_library(str(library_path()))
    return onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])


def random_feeds(model: onnxruntime.InferenceSession, shape: list[int]) -> dict[str, np.ndarray]:
    """An input of the given shape's rank takes its unknown sizes from there. Other unknown sizes are 1."""
    feeds, draw = {}, np.random.default_rng(0)
    for given in model.get_inputs():
        fallback = shape if len(shape) == len(given.shape) else [1] * len(given.shape)
        sizes = [a if isinstance(a, int) else b for a, b in zip(given.shape, fallback, strict=True)]
        dtype = given.type.removeprefix("tensor(").removesuffix(")")
        is_float = dtype == "float"
        feeds[given.name] = draw.random(sizes, "float32") if is_float else np.ones(sizes, dtype)
    return feeds


def compare(ours: Path, theirs: Path, shape: list[int], seconds: float) -> str:
    sessions = [session(ours), session(theirs)]
    feeds = random_feeds(sessions[0], shape)
    first = [sessions[0].get_outputs()[0].name]
    # Sorted, because paddle2onnx's detections come in another order than Paddle's.
    mine, other = (np.sort(model.run(first, feeds)[0], axis=None) for model in sessions)
    scale = abs(other).max(initial=1)  # so it is absolute for small results, and relative for large ones
    difference = f"{abs(mine - other).max(initial=0) / scale:.0e}" if mine.shape == other.shape else "-"

    times: list[list[float]] = [[], []]
    while len(times[0]) < FEWEST_ROUNDS or sum(map(sum, times)) < seconds:
        for side in random.sample([0, 1], 2):
            start = time.process_time()
            sessions[side].run(None, feeds)
            times[side].append(time.process_time() - start)
    milliseconds = " | ".join(f"{1000 * statistics.median(samples):.2f}" for samples in times)
    ratio = statistics.median(times[1]) / statistics.median(times[0])
    graphs = (onnx.load(folder / "model.onnx", load_external_data=False).graph for folder in (ours, theirs))
    transposes = " / ".join(str(sum(node.op_type == "Transpose" for node in graph.node)) for graph in graphs)
    return f"{milliseconds} | {ratio:.2f} | {transposes} | {difference}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="+", metavar="FOLDER[=1,3,640,640]", help="SavedModels or .pdmodel files"
    )
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has the models' peer")
    parser.add_argument("--seconds", type=float, default=8, help="of CPU time for each model")
    arguments = parser.parse_args()
    print("| Model | Shape | graphferry, ms | Peer, ms | Times as fast | Transposes | Difference |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for argument in arguments.models:
        name, _, sizes = argument.partition("=")
        model, shape = Path(name), [int(size) for size in sizes.split(",") if size]
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
            export_peers.run(export_peers.graphferry(model, ours))
            export_peers.run(export_peers.peer(arguments.peer, model, theirs))
            row = compare(ours, theirs, shape, arguments.seconds)
        print(f"| {model.name} | {'x'.join(map(str, shape))} | {row} |", flush=True)


if __name__ == "__main__":
    main()
