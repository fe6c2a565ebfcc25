"""A sample of the cases through the CUDA provider, under compute-sanitizer's memcheck.

onnxruntime cuts its tensors from large blocks, so this sees only an access that leaves a block.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_steps import CHECKOUT, Settings
from gpu_steps.answers import chosen_cases
from gpu_steps.cases import Case, Trial
from gpu_steps.judging import FAILS, attempt, has_context
from gpu_steps.report import Report
from gpu_steps.sanitized_kernels import SANITIZER

# Libraries ask CUDA for things that may not exist, and each refusal would count as an error.
_FLAGS = ["--tool=memcheck", "--report-api-errors=no", "--error-exitcode=1", "--print-limit=5"]
_FINDING = re.compile(r"^========= (?!COMPUTE-SANITIZER|ERROR SUMMARY: 0 errors)\S", re.M)


def sample(chosen: list[Case]) -> list[str]:
    """Return the behaviours that need no server, and one case of each other family."""
    families = {}
    for case in chosen:
        if case.family != "served":
            families.setdefault(
                case.name if case.group == "behaviours" else (case.group, case.family), case.name
            )
    return list(families.values())


def run_cases(names: list[str]) -> None:
    """The sanitizer's findings fall between a case's two lines."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Path(folder), Path(), Path(), "", 1, 0)
        by_name = {case.name: case for case in chosen_cases(Report(settings.report), settings)}
        for number, name in enumerate(names):
            print(f"case {name}", flush=True)
            verdict = attempt(by_name[name], Trial("cuda", Path(folder, str(number))))
            is_alive = has_context()
            print(f"outcome {verdict.outcome}: {verdict.message.strip()[:300]!r}", flush=True)
            if not is_alive:
                return


def read_logs(report: Report, names: list[str], logs: list[str], statuses: list[int | None]) -> None:
    outcomes = dict.fromkeys(names, "not run")
    for log, status in zip(logs, statuses, strict=True):
        before, *parts = re.split(r"^case (.+)\n", log, flags=re.M)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if _FINDING.search(text):
                outcomes[name] = "with findings"
            elif outcome := re.search(r"^outcome ([^:]+)", text, re.M):
                outcomes[name] = "failed to run" if outcome[1] == FAILS else "clean"
            if outcomes[name] in ("with findings", "failed to run"):
                report.fail(name, text)
        if status or _FINDING.search(before):
            report.fail(f"{SANITIZER} ended with status {status}", log)
    columns = ["clean", "with findings", "failed to run", "not run"]
    report.table("A sample through the CUDA provider, under memcheck", *columns)
    report.row(*(list(outcomes.values()).count(column) for column in columns))
    if missed := [name for name, outcome in outcomes.items() if outcome == "not run"]:
        report.fail(f"{len(missed)} cases did not run, for lack of time or after a crash", " ".join(missed))


def run(report: Report, settings: Settings) -> None:
    names = sample(chosen_cases(report, settings))
    if not names:
        report.fail("The sample", f"No case is named like {settings.only!r}.")
        return
    count = min(settings.jobs, len(names))
    files, children = [settings.work / f"memcheck-{i}.log" for i in range(count)], []
    for i, file in enumerate(files):
        command = [SANITIZER, *_FLAGS, sys.executable, "-m", __name__, *names[i::count]]
        with file.open("w") as log:
            children.append(subprocess.Popen(command, cwd=CHECKOUT / "benchmarks", stdout=log, stderr=log))
    statuses = []
    for child in children:
        try:
            statuses.append(child.wait(settings.seconds_left()))
        except subprocess.TimeoutExpired:
            statuses.append(None)
    read_logs(report, names, [file.read_text(errors="replace") for file in files], statuses)


if __name__ == "__main__":
    run_cases(sys.argv[1:])
