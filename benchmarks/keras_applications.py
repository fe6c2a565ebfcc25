"""Check the files of `keras_applications_models.py` against Keras's answers.

Where there is a SavedModel too, compare the cost of exporting it, and the export's speed, with the files'.
"""

import argparse
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import export_peers
import numpy as np
from model_speed_runtime import Run, turn

SOURCES = ("saved_model", "model.keras", "model.h5")
TOLERANCE = 0.01  # of how much the answers to different pictures differ


def runner(export: Path, images: np.ndarray) -> Run:
    import graphferry

    (name,) = graphferry.load(export / "model.onnx").inputs
    return partial(graphferry.Session(export, threads=1).run, {name: images})


def error_of(export: Path, folder: Path) -> float:
    answers = np.load(folder / "answers.npz")
    (scores,) = runner(export, answers["images"])()
    return float(np.abs(scores - answers["scores"]).max() / np.ptp(answers["scores"], axis=0).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="one for each model")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        exports = {
            folder: {name: Path(scratch, folder.name, name) for name in SOURCES if (folder / name).exists()}
            for folder in arguments.folders
        }
        costs = {}
        for folder, outs in exports.items():  # all of them first, while this process is small
            for _ in range(arguments.rounds):
                for name, out in outs.items():
                    command = export_peers.graphferry(folder / name, out)
                    costs.setdefault(out, []).append(export_peers.run(command))

        print("| Model | Source | Error | Export's CPU, s | Export's peak, MB | One picture, ms |")
        print("| --- | --- | ---: | ---: | ---: | ---: |")
        for folder, outs in exports.items():
            runs = [runner(out, np.load(folder / "answers.npz")["images"][:1]) for out in outs.values()]
            seconds = np.median([[turn(run) for run in runs] for _ in range(3 * arguments.rounds)], axis=0)
            for (name, out), time in zip(outs.items(), seconds, strict=True):
                errors.append(error_of(out, folder))
                cpu, memory = map(statistics.median, zip(*costs[out], strict=True))
                figures = f"{errors[-1]:.0e} | {cpu:.2f} | {memory:.0f} | {time * 1000:.1f}"
                print(f"| {folder.name} | {name} | {figures} |", flush=True)
    sys.exit(0 if all(error <= TOLERANCE for error in errors) else f"an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
