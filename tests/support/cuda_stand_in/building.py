"""Compiles the stand-in's libraries, with a stub for each function that the provider wants and they lack."""

import fcntl
import hashlib
import importlib.util
import mmap
import re
from pathlib import Path

from support.native_host import execute

SOURCES = Path(__file__).parent
PROVIDER = (
    Path(importlib.util.find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
)

# Each library's file, and how its functions' names begin. The others link to the first.
LIBRARIES = {
    "cudart": ("libcudart.so.13", r"_*cuda[A-Z]"),
    "cuda": ("libcuda.so.1", r"cu[A-Z]"),
    "cublas": ("libcublas.so.13", r"cublas(?!Lt)"),
    "cublasLt": ("libcublasLt.so.13", r"cublasLt"),
    "curand": ("libcurand.so.10", r"curand"),
    "cudnn": ("libcudnn.so.9", r"cudnn"),
}
_COMPUTES = r"[gG]emm|geam$|Matmul$|Execute$|Forward(Inference|Training)?$|cudnn(Add|Reduce)Tensor$"


def built(cache=SOURCES.parents[2] / "build/cuda_stand_in"):
    """Return a folder in `cache` with a folder for each library. Whoever comes first builds it."""
    sources = sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cc"), Path(__file__)])
    identity = b"".join(map(Path.read_bytes, sources)) + str(PROVIDER.stat().st_size).encode()
    folder = Path(cache).resolve() / hashlib.sha256(identity).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            functions = _wanted_functions()
            for name, (_, prefix) in LIBRARIES.items():
                _build(folder, name, [function for function in functions if re.match(prefix, function)])
            (folder / "done").touch()
    return folder


def _wanted_functions():
    linked = execute("nm", "--dynamic", "--undefined-only", "--without-symbol-versions", PROVIDER).split()
    with PROVIDER.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as provider:
        looked_up = re.findall(rb"cudnn[A-Z]\w+(?=\0)", provider)
    return sorted({name.decode() for name in linked + looked_up})


def _stub(function):
    if re.search(_COMPUTES, function):
        definition = "() { return stand_in_launch(); }"
    elif re.match(r"(cublas|cublasLt|cudnn)Create", function):
        definition = "(long* handle) { *handle = 8; return 0; }"
    elif re.match(r"cublasGetStatus", function):
        return f'const char* {function}() {{ return "CUBLAS_STATUS_EXECUTION_FAILED"; }}\n'
    else:
        definition = "() { return 0; }"
    return f"__attribute__((weak)) int {function}{definition}\n"  # A function of the sources overrides it.


def _build(folder, name, functions):
    file = LIBRARIES[name][0]
    (folder / name).mkdir(exist_ok=True)
    stubs, versions = folder / f"{name}.c", folder / f"{name}.map"
    stubs.write_text("int stand_in_launch(void);\n" + "".join(map(_stub, functions)))
    versions.write_text(f"{file} {{ global: cu*; __cuda*; stand_in_*; local: *; }};")
    inputs = list(SOURCES.glob(f"{name}.cc"))
    if name.startswith(("cublas", "cudnn")):
        inputs.append(folder / "cudart" / LIBRARIES["cudart"][0])
    execute(
        *("g++", "-shared", "-fPIC", "-Wall", "-Wextra", "-xc", stubs, "-xnone", *inputs),
        *(f"-Wl,-soname,{file},--version-script={versions}", "-o", folder / name / file),
    )
