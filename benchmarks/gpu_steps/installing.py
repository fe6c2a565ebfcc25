"""Install the pack and the checkout into one folder, with no package index."""

import hashlib
import importlib.util
import io
import os
import shutil
import sys
import tarfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_steps import CHECKOUT, Settings
from gpu_steps.report import Report
from support.native_host import LIBRARY, execute


def unpack(settings: Settings) -> None:
    manifest, python = settings.manifest(), "{}.{}".format(*sys.version_info)
    if manifest["version"] != 1:
        raise ValueError("the pack is from another release: pack again")
    if manifest["python"] != python:
        raise ValueError(f"the pack is for Python {manifest['python']}: pack again with --python {python}")
    stamp = settings.site / manifest["sha256"]
    if stamp.exists():
        return
    archive = b"".join(piece.read_bytes() for piece in sorted(settings.pack.glob("site.tar.xz.*")))
    if hashlib.sha256(archive).hexdigest() != manifest["sha256"]:
        raise ValueError(f"a piece in {settings.pack} is missing or damaged")
    shutil.rmtree(settings.site, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|xz") as tar:
        tar.extractall(settings.site, filter="data")
    # onnxruntime looks beside itself for the CUDA libraries that pip installed.
    nvidia = importlib.util.find_spec("nvidia")
    if nvidia and nvidia.submodule_search_locations:
        (settings.site / "nvidia").symlink_to(next(iter(nvidia.submodule_search_locations)))
    stamp.touch()


def copy_package(site: Path) -> None:
    """Lay the checkout out as its wheel is, without the native library."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    (packages,) = (
        each["wheel"]["packages"]
        for each in project["tool"]["scikit-build"]["overrides"]
        if "packages" in each.get("wheel", {})
    )
    links = {Path(target).name for target in packages}

    def ignore(parent: str, names: list[str]) -> set[str]:
        return {"__pycache__", *(links if Path(parent) == CHECKOUT / "src/graphferry" else ())}

    shutil.rmtree(site / "graphferry", ignore_errors=True)
    for target, source in packages.items():
        shutil.copytree(CHECKOUT / source, site / target, ignore=ignore)
    version = project["project"]["version"]
    (about := site / f"graphferry-{version}.dist-info").mkdir(exist_ok=True)
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: graphferry\nVersion: {version}\n")


def build_library(folder: Path, architecture: int, *more_settings: str) -> Path:
    """With line numbers in its kernels, for compute-sanitizer's messages."""
    settings = [
        "-DGF_CUDA=ON",
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DCMAKE_CUDA_ARCHITECTURES={architecture}-real",
    ]
    flags = f"-lineinfo {os.environ.get('CUDAFLAGS', '')}"
    generator = ["-GNinja"] if shutil.which("ninja") else []  # Such a machine may lack make.
    execute("cmake", "-S", LIBRARY, "-B", folder, *generator, *settings, *more_settings, CUDAFLAGS=flags)
    execute("cmake", "--build", folder, "--parallel", "2")
    return folder / "libgraphferry_ops.so"


def run(report: Report, settings: Settings) -> None:
    architecture = settings.manifest()["architecture"]
    report.write(
        f"\nThe pack's CUDA provider has code for sm_{architecture} alone, and none for flash attention, "
        "which is turned off, or for language models' own operators. A kernel that it lacks fails with "
        "CUDA's error 209."
    )
    with ThreadPoolExecutor() as pool:
        library = pool.submit(build_library, settings.work / "library", architecture)
        with report.attempt("Unpacking"):
            unpack(settings)
        copy_package(settings.site)
        with report.attempt("Building the native library"):
            shutil.copy(library.result(), settings.site / "graphferry/custom_ops")
