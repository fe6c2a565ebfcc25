"""Run graphferry's exporter and its peers as commands, and measure what each costs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

Command = list[str | Path]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float


def graphferry(model: Path, out: Path, *flags: str) -> Command:
    return [sys.executable, "-m", "graphferry", "export", model, "-o", out, *flags]


def peer_of(model: Path) -> str:
    return "tf2onnx" if (model / "saved_model.pb").exists() else "paddle2onnx"


def peer(python: Path, model: Path, out: Path) -> Command:
    """`model` is the folder of a SavedModel or of a .pdmodel file; `python` has its peer installed."""
    out.mkdir(exist_ok=True)
    if peer_of(model) == "tf2onnx":
        return [python, "-m", "tf2onnx.convert", "--saved-model", model, "--output", out / "model.onnx"]
    (program,) = model.glob("*.pdmodel")
    files = ["--model_filename", program.name, "--params_filename", f"{program.stem}.pdiparams"]
    result = ["--save_file", out / "model.onnx", "--opset_version", "16"]
    return [python, python.with_name("paddle2onnx"), "--model_dir", model, *files, *result]


def run(command: Command) -> Cost:
    """A child's peak starts at its parent's, so call this before loading anything large."""
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read().decode()[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
