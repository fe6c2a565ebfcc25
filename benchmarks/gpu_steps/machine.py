"""What the report was made on."""

import shutil
import sys
import tomllib
from importlib import metadata

from gpu_steps import CHECKOUT, Settings
from gpu_steps.report import Report
from support.native_host import execute

_ALSO = ["torch", "torchvision", "transformers", "nvidia-cuda-runtime", "nvidia-cublas", "nvidia-cudnn-cu13"]


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def list_packages(report: Report) -> None:
    from packaging.requirements import Requirement

    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [each for each in map(Requirement, declared) if not each.marker or each.marker.evaluate()]
    versions = {name: _version(name) for name in [*(each.name for each in needed), *_ALSO]}
    report.write("\n" + ", ".join(f"{name} {version or 'none'}" for name, version in versions.items()))
    for each in needed:
        if not (version := versions[each.name]) or not each.specifier.contains(version, prereleases=True):
            report.fail(each.name, f"graphferry needs {each.name}{each.specifier}, and there is {version}")


def run(report: Report, settings: Settings) -> None:
    report.write(f"\n## The machine\n\nPython {sys.version.split()[0]}, {settings.jobs} processes at once.")
    with report.attempt("Listing the packages"):
        list_packages(report)
    commands = [[sys.executable, "-m", "graphferry", "--version"]]
    if shutil.which("nvidia-smi"):
        commands.insert(0, ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv"])
    for command in commands:
        with report.attempt(" ".join(command)):
            report.quote(execute(*command).decode())
