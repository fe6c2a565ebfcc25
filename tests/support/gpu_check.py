"""The scripts of the GPU check, which are in no package."""

import importlib
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
COMMAND = [sys.executable, str(CHECKOUT / "benchmarks/gpu_check.py")]
sys.path += [str(CHECKOUT / "benchmarks"), str(CHECKOUT / "tools")]


def step(name):
    return importlib.import_module(f"gpu_steps.{name}")


def report_and_settings(folder, only=""):
    folders = folder, folder / "pack", folder / "work"
    settings = importlib.import_module("gpu_steps").Settings(*folders, only, 1, time.time() + 600)
    settings.work.mkdir()
    return step("report").Report(settings.report), settings


def fake_sanitizer(folder, objecting_tool):
    """Return a folder for PATH. Its compute-sanitizer runs the command, and one tool then finds a fault."""
    (file := folder / "compute-sanitizer").write_text(
        '#!/bin/sh\ntool=$1\nwhile [ "${1#--}" != "$1" ]; do shift; done\n"$@" || exit\n'
        f'[ "$tool" != --tool={objecting_tool} ] || {{ echo "========= a hazard"; exit 1; }}\n'
    )
    file.chmod(0o755)
    return folder
