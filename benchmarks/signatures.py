"""Measures the memory and the speed of a SavedModel's signatures, on one copy of the weights and apart.

MODEL's inputs must be floats whose only free size is the first. Memory is that of all the server's
processes: PSS, and the part of it that the system cannot drop. Each run has one thread.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil
from serving import print_table
from serving_peers import serve_command

import graphferry
from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.server.telemetry import usage

ROWS = (1, 16)
REST_S = 5  # until the workers have given back what their runs needed

Shapes = Mapping[str, tuple[int, ...]]  # of one row of each input
Call = tuple[str, str, Shapes]  # with the model's name and the signature's


@contextmanager
def serving(repository: Path) -> Iterator[tuple[psutil.Process, grpc.Channel]]:
    command = list(map(str, serve_command(repository, 0, "--threads=1")))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            for line in server.stderr or ():
                log += line
                if re.search("INFO ready\n|not ready", line):
                    break
            address = re.findall(r"gRPC on (\S+)", log)[0]
            with grpc.insecure_channel(address) as channel:
                yield psutil.Process(server.pid), channel
        finally:
            server.terminate()
            server.communicate()


def cpu_ms(server: psutil.Process, channel: grpc.Channel, call: Call, rows: int) -> float:
    """Return the server's CPU time for one call."""
    model, signature, shapes = call
    request = pb.PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, shape in shapes.items():
        tensor = request.inputs[name]
        tensor.dtype, tensor.tensor_content = tf.DT_FLOAT, np.ones((rows, *shape), np.float32).tobytes()
        for size in (rows, *shape):
            tensor.tensor_shape.dim.add(size=size)
    predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    payload = request.SerializeToString()
    predict(payload)
    before, count = usage.cpu_seconds(server), 0
    while (spent := usage.cpu_seconds(server) - before) < 1:
        for _ in range(3):
            predict(payload)
        count += 3
    return 1000 * spent / count


def measure(repository: Path, calls: list[Call]) -> list[str]:
    with serving(repository) as (server, channel):
        times = [[cpu_ms(server, channel, call, rows) for rows in ROWS] for call in calls]
        time.sleep(REST_S)
        memory = [each.memory_full_info() for each in (server, *server.children(recursive=True))]
    sizes = sum(each.pss for each in memory), sum(each.rss - each.shared for each in memory)
    shown = [" / ".join(f"{ms:.1f}" for ms in each) for each in times]
    return [*(f"{size >> 20}" for size in sizes), shown[0], shown[-1] if shown[1:] else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model

    with tempfile.TemporaryDirectory() as scratch:
        together, apart, alone = (Path(scratch, name) for name in ("together", "apart", "alone"))
        names = graphferry.export(model, together / "all/1", all_signatures=True).signatures
        graphferry.export(model, alone / "0/1", signature=names[0])
        shared, separate = [], []
        for number, name in enumerate(names):
            inputs = graphferry.export(model, apart / f"{number}/1", signature=name).inputs
            shapes = {key: tuple(map(int, (each.shape or ())[1:])) for key, each in inputs.items()}  # type: ignore[arg-type]
            shared.append(("all", name, shapes))
            separate.append((str(number), "", shapes))
        rows = {
            "the default signature alone": measure(alone, separate[:1]),
            "all signatures, the default called": measure(together, shared[:1]),
            "each signature as a model": measure(apart, separate),
            "all signatures, all called": measure(together, shared),
        }
    calls = f"CPU ms for {' / '.join(map(str, ROWS))} rows"
    header = ["PSS, MiB", "private, MiB", f"default, {calls}", "last signature, the same"]
    print_table(f"{len(names)} signatures", header, rows)


if __name__ == "__main__":
    main()
