"""Export a model of 3 GB, measure the peak memory, then serve the result and check its answer."""

import argparse
import multiprocessing
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import export_peers
import numpy as np

import graphferry
from graphferry import ir

WIDTH, LAYERS = 4096, 28
WORDS = 75_000  # so that one weight alone is 1.2 GB
IDS = np.array([0, 12_345, WORDS - 1])


def save_model(path: Path) -> np.ndarray:
    """Save an embedding and scaled layers, whose weights the export has to rewrite. Return NumPy's answer."""
    random = np.random.default_rng(0)
    with ir.Program() as program:
        table = random.random((WORDS, WIDTH), "float32")
        x, expected = (
            ir.ops.gather(ir.parameter("table", table), ir.data("ids", (None,), "int64")),
            table[IDS],
        )
        for layer in range(LAYERS):
            weight = random.random((WIDTH, WIDTH), "float32") - 0.5
            x = ir.ops.tanh(x @ ir.parameter(f"weight_{layer}", weight) * 0.06, name=f"layer_{layer}")
            expected = np.tanh(expected @ weight * 0.06)
    program.prune([x]).save(path)
    return expected


def served_answer(folder: Path) -> np.ndarray:
    with socket.create_server(("127.0.0.1", 0)) as grpc, socket.create_server(("127.0.0.1", 0)) as http:
        grpc_port, http_port = (str(free.getsockname()[1]) for free in (grpc, http))
    command = [sys.executable, "-m", "graphferry", "serve", folder, "--grpc-port", grpc_port]
    with subprocess.Popen([*command, "--http-port", http_port], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    with graphferry.Client(f"127.0.0.1:{grpc_port}") as client:
                        (answer,) = client.infer(folder.name, {"ids": IDS}).values()
                        return answer
                except graphferry.GraphferryError:  # not ready yet
                    time.sleep(1)
        finally:
            server.terminate()
    sys.exit(f"the server stopped with status {server.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="a folder on a disk with 7 GB free")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().work) as folder:
        model, out = Path(folder, "large.gfp"), Path(folder, "large")
        with multiprocessing.Pool(1) as pool:
            expected = pool.apply(save_model, [model])
        cost = export_peers.run(export_peers.graphferry(model, out, "--no-check"))
        size = sum(file.stat().st_size for file in out.iterdir())
        print(
            f"Exported {size / 1e9:.2f} GB with {cost.cpu_seconds:.1f} s of CPU, {cost.peak_megabytes:.0f} MB"
        )
        np.testing.assert_allclose(served_answer(out), expected, atol=1e-4)
        print("The served model gives NumPy's answer")


if __name__ == "__main__":
    main()
