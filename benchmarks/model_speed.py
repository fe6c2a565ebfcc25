"""One run of each model in `Session`, beside the fastest of OpenVINO and the model's own framework.

The runtimes take turns on one thread, each in a process of its own, and the median CPU time counts. OpenVINO
gets the framework's files, and our portable export with open and with fixed sizes. A peer counts only if it
gives our answers, and the run fails if the framework does not.

A model is a folder with a SavedModel or a Paddle model; `model_speed_models.py` builds some. Its inputs are
its `inputs.npz`, or else random ones of the shape after the `=`.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import export_peers
import numpy as np
from export_speed import random_feeds, session

TOLERANCE = 1e-3  # of an output's largest magnitude, or of 1
OURS, UNTUNED = "graphferry", "untuned"
FRAMEWORKS = {"Paddle", "TensorFlow"}


class Entrant(NamedTuple):
    title: str
    python: Path | str
    runtime: str
    model: Path


class Lane:
    """An entrant's process."""

    def __init__(self, entrant: Entrant, inputs: Path, stack: ExitStack) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._log, self._answers = folder / "log", folder / "answers.npz"
        script = Path(__file__).with_name("model_speed_runtime.py")
        command = ["env", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", entrant.python, script, entrant.runtime]
        self._process = stack.enter_context(
            subprocess.Popen(
                [*command, entrant.model, inputs, self._answers],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self._log.open("w")),
                text=True,
            )
        )
        stack.callback(self._process.kill)
        self._seconds()

    @property
    def answers(self) -> list[np.ndarray]:
        return list(np.load(self._answers).values())

    def turn(self) -> float:
        print(file=self._process.stdin, flush=True)
        return self._seconds()

    def _seconds(self) -> float:
        if line := self._process.stdout.readline():
            return float(line)
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"status {self._process.wait()}: {last_line[:200]}")


def entrants(model: Path, work: Path, pythons: argparse.Namespace) -> Iterator[Entrant]:
    programs = [x.with_suffix(kind) for x in model.glob("*.pdiparams") for kind in (".pdmodel", ".json")]
    source = next((program for program in programs if program.exists()), model)
    yield Entrant(OURS, sys.executable, OURS, work / "export")
    yield Entrant(UNTUNED, sys.executable, UNTUNED, work / "export")
    framework = "TensorFlow" if source == model else "Paddle"
    if python := getattr(pythons, framework.lower()):
        yield Entrant(framework, python, framework.lower(), source)
    if python := pythons.openvino:
        export_peers.run(export_peers.graphferry(model, work / "portable", "--portable", "--no-check"))
        portable = work / "portable/model.onnx"
        yield Entrant("OpenVINO", python, "openvino", source)
        yield Entrant("OpenVINO, on our export", python, "openvino", portable)
        yield Entrant("OpenVINO, on our export with fixed sizes", python, "openvino-fixed", portable)


def agree(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    """Runtimes list the outputs in different orders."""

    def is_among_theirs(x: np.ndarray) -> bool:
        allowed = TOLERANCE * np.abs(x).max(initial=1)
        return any(x.shape == y.shape and np.allclose(x, y, rtol=0, atol=allowed) for y in theirs)

    return all(map(is_among_theirs, ours))


def race(model: Path, shape: list[int], arguments: argparse.Namespace) -> dict[str, float]:
    """Return the seconds of a run in each runtime that gives the right answers."""
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        export_peers.run(export_peers.graphferry(model, work / "export", "--no-check"))
        inputs = model / "inputs.npz"
        if shape or not inputs.exists():
            inputs = work / "inputs.npz"
            np.savez(inputs, **random_feeds(session(work / "export"), shape))

        lanes: dict[str, Lane] = {}
        for entrant in entrants(model, work, arguments):
            try:
                lane = Lane(entrant, inputs, stack)
            except ChildProcessError as error:
                if entrant.title == OURS:
                    raise
                print(f"{model.name}: {entrant.title} fails with {error}", file=sys.stderr)
                continue
            if entrant.title == OURS or agree(lanes[OURS].answers, lane.answers):
                lanes[entrant.title] = lane
            elif entrant.title in {UNTUNED, *FRAMEWORKS}:
                sys.exit(f"{model.name}: graphferry's answers are not those of {entrant.title}")
            else:
                print(f"{model.name}: {entrant.title} gives other answers", file=sys.stderr)

        times: dict[str, list[float]] = {title: [] for title in lanes}
        for _ in range(arguments.rounds):
            for title in random.sample(list(lanes), len(lanes)):
                times[title].append(lanes[title].turn())
    return {title: statistics.median(turns) for title, turns in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="FOLDER[=1,3,640,640]")
    for peer in ("openvino", "paddle", "tensorflow"):
        parser.add_argument(f"--{peer}", type=Path, metavar="PYTHON", help=f"a Python that has {peer}")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()

    print("| Model | graphferry, ms | Without tuning, ms | Fastest peer | Its ms | Ours over it |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")
    ratios = []
    for argument in arguments.models:
        folder, _, sizes = argument.partition("=")
        peers = race(Path(folder), [int(size) for size in sizes.split(",") if size], arguments)
        ours, untuned = peers.pop(OURS), peers.pop(UNTUNED)
        beside = "none | |"
        if peers:
            fastest = min(peers, key=peers.__getitem__)
            ratios.append(ours / peers[fastest])
            beside = f"{fastest} | {1000 * peers[fastest]:.2f} | {ratios[-1]:.2f}"
        print(f"| {Path(folder).name} | {1000 * ours:.2f} | {1000 * untuned:.2f} | {beside} |", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nThe geometric mean is {mean:.2f}, and the worst {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
