"""The CPU time and peak memory of an export, beside paddle2onnx's or tf2onnx's. Start-up is included."""

import argparse
import statistics
import tempfile
from pathlib import Path

import export_peers
from export_peers import Cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder of a SavedModel or of a .pdmodel file")
    parser.add_argument("--peer", type=Path, required=True, help="a Python that has the model's peer")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    model, peer = arguments.model, export_peers.peer_of(arguments.model)
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            peer: export_peers.peer(arguments.peer, model, Path(folder, "theirs")),
            "graphferry": export_peers.graphferry(model, Path(folder, "ours")),
            "graphferry --no-check": export_peers.graphferry(model, Path(folder, "unchecked"), "--no-check"),
        }
        rounds = [
            [export_peers.run(command) for command in commands.values()] for _ in range(arguments.rounds)
        ]
    costs = [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]
    print(f"| | CPU, s | Peak memory, MB | {peer}'s CPU over this | {peer}'s memory over this |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, (cpu, memory) in zip(commands, costs, strict=True):
        ratios = f"{costs[0].cpu_seconds / cpu:.2f} | {costs[0].peak_megabytes / memory:.2f}"
        print(f"| {name} | {cpu:.2f} | {memory:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
