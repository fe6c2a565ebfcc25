"""Pack what benchmarks/gpu_check.py needs on a GPU machine with no network.

It fails unless the pack and the checkout fit in 64 MiB. Run it with the project's interpreter, whose
versions it packs. It needs a package index, git and zstd.
"""

import argparse
import hashlib
import io
import json
import lzma
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from slim_provider import WITHOUT_THEM, slim

CHECKOUT = Path(__file__).resolve().parents[1]
MIB = 1 << 20
LIMIT, PIECE = 64 * MIB, 16 * MIB
# These do not fit, or need more in turn. A machine for machine learning has them, and the report checks that.
LEFT_TO_THE_MACHINE = "aiohttp flatbuffers h5py ml-dtypes numpy pillow psutil pyyaml rich".split()
EXTRAS = ["sentencepiece"]  # for tensorflow-text's recorded cases
PLATFORMS = [f"manylinux{kind}_x86_64" for kind in ("_2_28", "_2_27", "2014")]
UNUSED = [
    "bin",
    "onnx/backend/test",
    "onnx/**/*.cc",
    "onnx/**/*.h",
    "onnxruntime/capi/libonnxruntime.so*",  # the Python module has its own copy
    "onnxruntime/capi/*tensorrt*",
    "onnxruntime/tools",
    "onnxruntime/transformers",
]


def requirements() -> list[str]:
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = [each.name for each in map(Requirement, declared) if not each.marker or each.marker.evaluate()]
    return [f"{name}=={version(name)}" for name in names + EXTRAS if name not in LEFT_TO_THE_MACHINE]


def install(site: Path, python: str) -> None:
    target = [f"--target={site}", f"--python-version={python}", *(f"--platform={x}" for x in PLATFORMS)]
    flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, *target, *requirements()], check=True)
    for path in [path for pattern in UNUSED for path in site.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def compress(site: Path) -> bytes:
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 8}]
    archive = io.BytesIO()
    with lzma.open(archive, "wb", filters=filters) as stream, tarfile.open(fileobj=stream, mode="w|") as tar:
        tar.add(site, ".")
    return archive.getvalue()


def write_pack(folder: Path, archive: bytes, python: str, architecture: int) -> None:
    """The archive goes in pieces, as some ways to such a machine refuse large files."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("site.tar.xz.*"):
        old.unlink()
    for number, start in enumerate(range(0, len(archive), PIECE)):
        (folder / f"site.tar.xz.{number:02}").write_bytes(archive[start : start + PIECE])
    manifest = {
        "version": 1,
        "python": python,
        "architecture": architecture,
        "environment": WITHOUT_THEM,
        "sha256": hashlib.sha256(archive).hexdigest(),
    }
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2))


def checkout_bytes() -> int:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = [
        CHECKOUT / name for name in subprocess.check_output(command, cwd=CHECKOUT, text=True).split("\0")
    ]
    return sum(path.stat().st_size for path in paths if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=CHECKOUT / "build/gpu-pack")
    parser.add_argument("--python", default="3.12", help="that machine's version (%(default)s)")
    parser.add_argument("--architecture", type=int, default=90, help="its card's (%(default)s, for an H100)")
    arguments = parser.parse_args()
    if not shutil.which("zstd"):
        parser.error("zstd is not on PATH")

    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        install(site, arguments.python)
        slim(site / "onnxruntime/capi/libonnxruntime_providers_cuda.so", arguments.architecture)
        archive = compress(site)
    checkout = checkout_bytes()
    spare = LIMIT - len(archive) - checkout
    sizes = f"The pack has {len(archive) / MIB:.1f} MiB and the checkout {checkout / MIB:.1f}"
    if spare < 0:
        sys.exit(f"{sizes}, which is over {LIMIT // MIB}. Nothing was written.")
    write_pack(arguments.out, archive, arguments.python, arguments.architecture)
    print(f"{sizes}, which leaves {spare / MIB:.1f}. It is in {arguments.out}")


if __name__ == "__main__":
    main()
