"""Check and time graphferry on a GPU, and append to one report, gpu-report.md. It needs no network.

  answers     every recorded case and custom op through the CUDA provider; bad indices, graphs and streams
  sanitizer   compute-sanitizer, on our kernels and on a sample of those cases
  benchmarks  our kernels beside torch, and ResNet-50 and MiniLM served beside onnxruntime alone

Each part ends within ten minutes, and goes on after any failure. With the folder that tools/pack_gpu_check.py
writes, graphferry need not be installed. The exit status is 1 if anything failed or did not run.
"""

import argparse
import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path

from gpu_steps import CHECKOUT, Settings
from gpu_steps.report import Report

# Each part's steps, which are modules of gpu_steps, and the share of its remaining time that each may take.
PARTS = {
    "answers": {"answers": 1.0},
    "sanitizer": {"sanitized_kernels": 0.5, "sanitized_provider": 1.0},
    "benchmarks": {"kernel_speed": 0.35, "serving_speed": 1.0},
}
GRACE_S = 20  # after its deadline, for a step to write what it has
FOUND_FAILURES = 3  # a step's exit status


def run_here(step: str, settings: Settings) -> None:
    report = Report(settings.report)
    try:
        importlib.import_module(f"gpu_steps.{step}").run(report, settings)
    except Exception:
        report.fail(f"The step `{step}` stopped", traceback.format_exc())
    report.list_failures()
    os._exit(FOUND_FAILURES if report.failures else 0)  # A thread may still wait for a kernel that hangs.


def run_apart(step: str, settings: Settings, environment: dict[str, str]) -> bool:
    """Run a step in processes of its own, of which none outlives it. Return whether it passed."""
    command = [sys.executable, __file__, "--step", step, json.dumps(asdict(settings), default=str)]
    with settings.log.open("a") as log:
        print(f"== {step}", file=log, flush=True)
        child = subprocess.Popen(command, env=os.environ | environment, stderr=log, process_group=0)
    try:
        status = child.wait(settings.seconds_left() + GRACE_S)
        fault = "" if status in (0, FOUND_FAILURES) else f"ended with status {status}"
    except subprocess.TimeoutExpired:
        status, fault = None, "ran out of time"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    if fault:
        report = Report(settings.report)
        report.fail(f"The step `{step}` {fault}", settings.log.read_text(errors="replace")[-2000:])
        report.list_failures()
    return status == 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--out", type=Path, default=CHECKOUT / "build/gpu-report", help="the report's folder")
    parser.add_argument("--pack", type=Path, default=CHECKOUT / "build/gpu-pack", help="used if it exists")
    parser.add_argument(
        "--work", type=Path, default=CHECKOUT / "build/gpu-work", help="kept for the next run"
    )
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="the names of cases, ops and models to run"
    )
    parser.add_argument("--seconds", type=float, default=540, help="for each part (%(default)s)")
    parser.add_argument("--jobs", type=int, default=min(16, len(os.sched_getaffinity(0))), help="processes")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}, and not {', '.join(unknown)}")
    return arguments


def main() -> bool:
    start, arguments = time.time(), parse_arguments()
    if arguments.step:
        run_here(arguments.step[0], Settings.from_json(arguments.step[1]))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the running step is ended too
    folders = [folder.resolve() for folder in (arguments.out, arguments.pack, arguments.work)]
    settings = Settings(*folders, arguments.only, arguments.jobs, start + arguments.seconds / 2)
    for folder in (settings.out, settings.work):
        folder.mkdir(parents=True, exist_ok=True)
    parts, report = arguments.parts or list(PARTS), Report(settings.report)
    report.write(f"\n# GPU check of {time.strftime('%F %T')}: {', '.join(parts)}")

    environment = {"ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    passed = {}
    if settings.pack.exists():
        passed["installing"] = run_apart("installing", settings, environment)
        search_path = [str(settings.site), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        with contextlib.suppress(OSError, ValueError, KeyError):  # which that step has reported
            environment |= settings.manifest()["environment"]
    passed["machine"] = run_apart("machine", replace(settings, deadline=time.time() + 30), environment)
    for part in parts:
        for step, share in PARTS[part].items():
            deadline = time.time() + share * (start + arguments.seconds - time.time())
            passed[step] = run_apart(step, replace(settings, deadline=deadline), environment)
        report.write(f"\nThe part `{part}` took {time.time() - start:.0f} s.")
        start = time.time()

    report.table("Verdict", "Step", "Result")
    for step, has_passed in passed.items():
        report.row(step, "passed" if has_passed else "FAILED")
    return not all(passed.values())


if __name__ == "__main__":
    sys.exit(main())
