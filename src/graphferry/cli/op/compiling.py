"""Compile a folder's kernels into a library. It calls the compilers itself, and needs no build tool."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from graphferry.custom_ops import include_dir
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.header import cpp_header
from graphferry.errors import GraphferryError
from graphferry.scratch import scratch_folder

LIBRARY = Path("build", "libops.so")  # in the op's folder

# As in the package's own library, products and sums are not fused, so that both devices round alike.
_HOST_FLAGS = ("-fPIC", "-fvisibility=hidden", "-ffp-contract=off")
_ARCHITECTURES = "75-real;80-real;90"
# Keep its CUDA runtime apart from onnxruntime's, and its op table alive between sessions.
_LINKER_FLAGS = (
    "--exclude-libs,ALL,-z,nodelete,--no-undefined" if sys.platform == "linux" else "-undefined,error"
)
_WITHOUT_CUDA = "To leave the CUDA kernels out, set GF_CUDA=OFF."


def build_library(folder: Path, ops: Sequence[CustomOp]) -> str:
    """Write the folder's `LIBRARY`, and return for which devices. A failure leaves the last one as it was."""
    sources = sorted([*folder.glob("[!.]*.cc"), *folder.glob("[!.]*.cpp")])
    if not sources:
        raise GraphferryError(f"{folder} has no kernel to build: no .cc or .cpp file")
    cxx = _cxx()
    cuda_sources = sorted(folder.glob("[!.]*.cu"))
    nvcc, devices = _nvcc(has_sources=bool(cuda_sources))
    library = folder / LIBRARY
    library.parent.mkdir(exist_ok=True)
    (library.parent / "declarations.h").write_text(cpp_header(ops))

    includes = [f"-I{path}" for path in (library.parent, folder, include_dir())]
    common = ["-std=c++17", "-O3", *includes, *(["-DGF_WITH_CUDA"] if nvcc else [])]
    compilers = {source: [*cxx, *common, *_HOST_FLAGS, *_words("CXXFLAGS")] for source in sources}
    linker, advice = [*cxx, f"-Wl,{_LINKER_FLAGS}"], ""
    if nvcc:
        cuda_flags = ["--fmad=false", f"-Xcompiler={','.join(_HOST_FLAGS)}", *_architectures()]
        compilers |= {source: [nvcc, *common, *cuda_flags, *_words("CUDAFLAGS")] for source in cuda_sources}
        linker, advice = [nvcc, f"-Xlinker={_LINKER_FLAGS}"], _WITHOUT_CUDA

    with scratch_folder(library.parent) as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:

        def compile_source(source: Path) -> Path:
            result = scratch / f"{source.name}.o"
            command = [*compilers[source], "-c", str(source.absolute()), "-o", str(result)]
            _run(command, f"compile {source}", advice if source in cuda_sources else "")
            return result

        objects = list(pool.map(compile_source, compilers))
        linked = scratch / library.name
        _run([*linker, "-shared", *objects, *_words("LDFLAGS"), "-o", linked], f"link {library}", advice)
        linked.replace(library)
    return devices


def _cxx() -> list[str]:
    command = _words("CXX") or [next(filter(shutil.which, ("c++", "g++", "clang++")), "c++")]
    if not shutil.which(command[0]):
        raise GraphferryError(
            f"there is no C++ compiler: {command[0]} was not found. "
            "Install one for C++17 (on Debian, `apt install g++`), or name it in CXX"
        )
    return command


def _nvcc(*, has_sources: bool) -> tuple[str | None, str]:
    """Return nvcc if it is to be used, and the devices that the library will have, in words."""
    wanted = os.environ.get("GF_CUDA", "").strip().upper() or "AUTO"
    if wanted not in ("AUTO", "ON", "OFF"):
        raise GraphferryError(f"GF_CUDA must be AUTO, ON or OFF, not {wanted!r:.80}")
    if wanted == "OFF" or not has_sources:
        return None, f"the CPU only, since {'GF_CUDA is OFF' if has_sources else 'there is no .cu file'}"
    named = os.environ.get("CUDACXX")
    if nvcc := shutil.which(named or "nvcc"):
        return nvcc, "the CPU and CUDA"
    if named or wanted == "ON":
        raise GraphferryError(
            f"{named or 'nvcc'} was not found. Put nvcc on PATH, or name it in CUDACXX. {_WITHOUT_CUDA}"
        )
    return None, "the CPU only, since nvcc was not found"


def _architectures() -> list[str]:
    """Return nvcc's flags for CUDAARCHS, which is spelt as for CMake."""
    names = os.environ.get("CUDAARCHS", "").strip() or _ARCHITECTURES
    if names in ("native", "all", "all-major"):
        return [f"-arch={names}"]
    flags = []
    for name in names.split(";"):
        match = re.fullmatch(r"(\d+[af]?)(-real|-virtual)?", name.strip())
        if not match:
            raise GraphferryError(f"CUDAARCHS is a list such as '{_ARCHITECTURES}', not {names!r:.80}")
        kinds = {"-real": ["sm"], "-virtual": ["compute"], None: ["sm", "compute"]}[match[2]]
        flags += [f"-gencode=arch=compute_{match[1]},code={kind}_{match[1]}" for kind in kinds]
    return flags


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise GraphferryError(f"cannot read {variable}: {error}") from None


def _run(command: Sequence[str | Path], job: str, advice: str) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        raise GraphferryError(f"cannot {job}:\n{done.stdout}{advice}".rstrip())
    sys.stderr.write(done.stdout)  # warnings
