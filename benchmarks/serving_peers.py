"""Installing, starting and stopping the servers under comparison. Each runs onnxruntime on one thread."""

import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import grpc
import onnxruntime
import psutil
from serving_workloads import Workload

from graphferry.bench.load import measure
from graphferry.server.protocols.open_inference.client import open_channel
from graphferry.server.telemetry import usage

HERE = Path(__file__).resolve().parent
PACKAGES = {"triton": "nvidia-pytriton==0.7.0", "kserve": "kserve==0.21.0"}
START_TIMEOUT_S = 120


class Peer(NamedTuple):
    process: psutil.Process
    channel: grpc.Channel

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds(self.process)

    def resident_mb(self) -> float:
        return usage.resident_bytes(self.process) / 1e6


def held_mib(front: psutil.Process, *children: psutil.Process) -> float:
    """Return the memory that the system cannot reclaim, quickly enough to catch a peak.

    It errs high, since each worker counts the pages that it shares with the process that it was forked from.
    """
    (private, shared), *others = map(_private_and_shared_kib, (front, *children))
    private += sum(each for each, _ in others)
    shared = max(shared, sum(each for _, each in others))  # the front and a worker map the same pages
    return (private + shared) / 1024


def _private_and_shared_kib(process: psutil.Process) -> tuple[int, int]:
    with suppress(OSError, ValueError):  # it has just ended
        status = Path(f"/proc/{process.pid}/status").read_text()
        private, shared = map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))
        return private, shared
    return 0, 0


def environment(name: str, work: Path) -> Path:
    """Return the peer's own virtual environment, made on first use."""
    if not (marker := work / name / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", work / name], check=True)
        packages = [PACKAGES[name], f"onnxruntime=={onnxruntime.__version__}"]
        subprocess.run([work / name / "bin/python", "-m", "pip", "install", "--quiet", *packages], check=True)
        marker.touch()
    return work / name


def serve_command(path: Path, port: int, *flags: str, http_port: int = 0) -> list[object]:
    ports = [f"--grpc-port={port}", f"--http-port={http_port}"]
    return [sys.executable, "-m", "graphferry", "serve", path, *ports, "--device=cpu", *flags]


def graphferry(workload: Workload, port: int, work: Path, scratch: Path) -> list[object]:
    return serve_command(workload.file, port, f"--name={workload.name}", "--threads=1")


def kserve(workload: Workload, port: int, work: Path, scratch: Path) -> list[object]:
    return [
        environment("kserve", work) / "bin/python",
        HERE / "serving_kserve.py",
        workload.name,
        workload.file,
        port,
    ]


def triton(workload: Workload, port: int, work: Path, scratch: Path) -> list[object]:
    """The wheel holds the real server, but only its Python backend."""
    packages = next(environment("triton", work).glob("lib/python*/site-packages"))
    server = packages / "pytriton/tritonserver"
    for folder in ("backends/python", f"python_backend_stubs/{sysconfig.get_python_version()}"):
        shutil.copytree(server / folder, scratch / "backends/python", dirs_exist_ok=True)

    (version := scratch / "models" / workload.name / "1").mkdir(parents=True)
    (version / "model.onnx").symlink_to(workload.file)
    shutil.copy(HERE / "serving_triton_model.py", version / "model.py")
    config = 'backend: "python" max_batch_size: 32 dynamic_batching {} instance_group { kind: KIND_CPU }'
    for side, tensors in {
        "input": workload.session.get_inputs(),
        "output": workload.session.get_outputs(),
    }.items():
        for tensor in tensors:
            dims = [size if isinstance(size, int) else -1 for size in tensor.shape[1:]]
            datatype = "TYPE_INT64" if "int64" in tensor.type else "TYPE_FP32"
            config += f' {side} {{ name: "{tensor.name}" data_type: {datatype} dims: {dims} }}'
    version.with_name("config.pbtxt").write_text(config)

    libraries = f"{sysconfig.get_config_var('LIBDIR')}:{packages / 'nvidia_pytriton.libs'}"
    return [
        *(
            "env",
            f"PEER_PACKAGES={packages}",
            f"PYTHONHOME={sys.base_prefix}",
            f"LD_LIBRARY_PATH={libraries}",
        ),
        *(
            server / "bin/tritonserver",
            f"--model-repository={scratch}/models",
            f"--backend-directory={scratch}/backends",
        ),
        *("--grpc-address=127.0.0.1", f"--grpc-port={port}", "--allow-http=false", "--allow-metrics=false"),
    ]


COMMANDS = {"graphferry": graphferry, "triton": triton, "kserve": kserve}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command: list[object], port: int, request: bytes, log: Path) -> Iterator[Peer]:
    """Run a server for the length of the block, which starts once it has answered `request`."""
    with ExitStack() as stack:
        output, env = stack.enter_context(log.open("wb")), os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        process = stack.enter_context(
            subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=env)
        )
        stack.callback(process.terminate)
        channel = stack.enter_context(open_channel(f"127.0.0.1:{port}", False, None, None, None))
        deadline = time.monotonic() + START_TIMEOUT_S
        while failure := measure(channel, [request], 1, 0).first_failure:
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"a server did not start ({failure}); see {log}")
            time.sleep(0.1)
        yield Peer(psutil.Process(process.pid), channel)


@contextmanager
def serving(name: str, workload: Workload, work: Path) -> Iterator[Peer]:
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        command = COMMANDS[name](workload, port := free_port(), work, Path(scratch))
        with started(command, port, workload.requests[0], work / f"{name}.log") as peer:
            yield peer
