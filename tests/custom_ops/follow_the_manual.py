"""Take a TensorFlow model with an unknown operator to a served answer, by the steps of "Adding an op".

The commands and the edits are read from the manual. This needs nothing but an installed graphferry.
"""

import contextlib
import itertools
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from google.protobuf import text_format

import graphferry
from graphferry.protos import tensorflow

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "custom-ops.md"
MODEL = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: -1 } dim { size: 3 } } } } }
node { name: "y" op: "SoftClip" input: "x"
       attr { key: "T" value { type: DT_FLOAT } } attr { key: "alpha" value { f: 2 } } }
"""


def words_of(command):
    print(f"$ {command}", flush=True)
    return [sys.executable, "-m", *shlex.split(command)]


@contextlib.contextmanager
def serving(command):
    free_ports = {"GRAPHFERRY_HOST": "127.0.0.1", "GRAPHFERRY_GRPC_PORT": "0", "GRAPHFERRY_HTTP_PORT": "0"}
    with subprocess.Popen(
        words_of(command), env=os.environ | free_ports, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            log = "".join(itertools.takewhile(lambda line: "INFO ready" not in line, server.stderr))
            print(log, end="")
            yield psutil.Process(server.pid), re.search(r"gRPC on (\S+)", log)[1]
        finally:
            server.terminate()


def main():
    section = MANUAL.read_text().partition("## Adding an op")[2]
    new, build, export, serve = re.findall(r"(?m)^graphferry .*", section)
    edits = re.findall(r"(?m)^\| `([\w.]+)` \| .* \| `(.*)` \| `(.*)` \|$", section)

    Path("model.pb").write_bytes(text_format.Parse(MODEL, tensorflow.GraphDef()).SerializeToString())
    refused = subprocess.run(words_of(export.partition(" --plugin")[0]), capture_output=True, text=True)
    assert refused.returncode and "SoftClip" in refused.stderr, refused

    subprocess.run(words_of(new), check=True)
    for name, before, after in edits:
        file = Path("SoftClip", name)
        file.write_text(file.read_text().replace(before, after))
    subprocess.run(words_of(build), check=True)
    subprocess.run(words_of(export), check=True)

    x = np.float32([[-9, -1, 0], [0.5, 2, 30]])
    with serving(serve) as (server, address), graphferry.Client(address) as client:
        (y,) = client.infer("soft_clip", {"x:0": x}).values()
        mapped = {Path(m.path).name for p in (server, *server.children(True)) for m in p.memory_maps()}
    np.testing.assert_allclose(y, 2 * np.tanh(x / 2), rtol=1e-6)
    assert "libops.so" in mapped, "the answer came from the body, and not from the kernel"
    print(f"served {y.tolist()}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
