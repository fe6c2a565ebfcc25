"""Which cards can run our models, and what stands in the way of the others."""

import ctypes
import functools
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnxruntime as ort

from graphferry.custom_ops import describe_library, library_file
from graphferry.runtime.cuda import contexts, driver, gpu_code
from graphferry.runtime.cuda.cards import NO_DRIVER, Card, Survey
from graphferry.runtime.errors import CudaUnavailable
from graphferry.runtime.options import Options, has_nvidia_driver

log = logging.getLogger(__name__)

_PROVIDER = Path(ort.__file__).with_name("capi") / "libonnxruntime_providers_cuda.so"
_CUDNN = "libcudnn.so.9"
_LIBRARIES = {
    driver.RUNTIME: "CUDA's runtime",
    f"libcublasLt.so.{driver.CUDA_MAJOR}": "cuBLAS",
    f"libcublas.so.{driver.CUDA_MAJOR}": "cuBLAS",
    "libcurand.so.10": "cuRAND",
    _CUDNN: "cuDNN",
}
_CUDNN_PARTS = "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled".split()
_FIRST_DRIVERS = {"12": 525, "13": 580}  # for each major version of CUDA
_INSTALL = """`pip install ".[cuda]"` in graphferry's folder brings it"""
_RTLD_DI_ORIGIN = 6
_TAKEN = 46  # cudaErrorDevicesUnavailable


def is_worth_trying(options: Options) -> bool:
    """For "auto". On a machine that has a driver, the log says once why it is of no use."""
    return has_nvidia_driver() and _has_usable_card(tuple(options.libraries))


@functools.cache
def _has_usable_card(libraries: tuple[Path, ...]) -> bool:
    if not (found := survey(libraries)).usable:
        log.warning("using the CPU, since CUDA is not available: %s", found)
    return bool(found.usable)


def require_cuda(options: Options) -> None:
    """Raise unless a model can be opened on the card. This process then has a context there."""
    card = options.cuda.card
    contexts.check(card)
    survey(tuple(options.libraries)).require(card)
    if refusal := _refusal(card):
        raise CudaUnavailable.because(f"card {card} {refusal}")
    contexts.cards.add(card)


def survey_in_use(libraries: tuple[Path, ...]) -> Survey:
    """Also make a context on each card, which shows one that is full, taken or broken."""
    found = survey(libraries)
    cards = (replace(card, problem=card.problem or _refusal(card.number)) for card in found.cards)
    return replace(found, cards=tuple(cards))


def _refusal(card: int) -> str | None:
    try:
        driver.use_card(card)
    except driver.CudaError as error:
        advice = ". In exclusive compute mode it admits one process: serve with --in-process"
        return f"cannot be used ({error}){advice if error.code == _TAKEN else ''}"
    return None


@functools.cache
def survey(libraries: tuple[Path, ...]) -> Survey:
    """`libraries` are those of custom kernels. This initialises CUDA, but makes no context."""
    try:
        if problem := _missing_software():
            return Survey(problem=problem)
        count = driver.card_count()
        return Survey(tuple(_card(number, libraries) for number in range(count)))
    except driver.CudaError as error:
        shown = os.environ.get("CUDA_VISIBLE_DEVICES")
        hint = "See what nvidia-smi says" if shown is None else f"CUDA_VISIBLE_DEVICES is {shown!r}"
        return Survey(problem=f"the driver offers no card ({error}). {hint}")


def _missing_software() -> str | None:
    if not has_nvidia_driver():
        return NO_DRIVER.problem
    if not _PROVIDER.exists():
        return "this build of onnxruntime has no CUDA provider. Install onnxruntime-gpu in its place"
    driver.load_libraries()
    for file, name in _LIBRARIES.items():
        if error := _load_error(file):
            return f"{name} does not load ({error}). {_INSTALL}"
    if error := _missing_part_of_cudnn():
        return f"a part of cuDNN does not load ({error}). {_INSTALL}"
    major, minor = driver.newest_cuda()
    if major < int(driver.CUDA_MAJOR):
        wanted = _FIRST_DRIVERS.get(driver.CUDA_MAJOR)
        return (
            f"the NVIDIA driver is for CUDA {major}.{minor}, and onnxruntime needs {driver.CUDA_MAJOR}. "
            f"Install {f'driver {wanted} or later' if wanted else 'a later driver'}"
        )
    if (compiler := re.search(r"nvcc (\d+)", describe_library())) and major < int(compiler[1]):
        return (
            f"the NVIDIA driver is for CUDA {major}.{minor}, and graphferry's native library was built with "
            f"{compiler[1]}. Reinstall graphferry with CUDA {major}'s nvcc"
        )
    return None


def _load_error(file: str) -> str | None:
    try:
        ctypes.CDLL(file)
    except OSError as error:
        return str(error)
    return None


def _missing_part_of_cudnn() -> str | None:
    """cuDNN opens each part at its first use, from its own folder or the loader's path."""
    cudnn = ctypes.CDLL(_CUDNN)
    if not hasattr(cudnn, "cudnnGraphVersionCheck"):  # which asks after a part, so this one has none
        return None
    origin = ctypes.create_string_buffer(4096)
    ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(cudnn._handle), _RTLD_DI_ORIGIN, origin)
    for part in _CUDNN_PARTS:
        file = Path(os.fsdecode(origin.value), f"libcudnn_{part}.so.9")
        if error := _load_error(str(file) if file.exists() else file.name):
            return error
    return None


def _card(number: int, libraries: Sequence[Path]) -> Card:
    name, capability, memory_bytes = driver.describe_card(number)
    for library in (_PROVIDER, *libraries):
        targets = gpu_code.targets(library)
        if targets and not any(target.runs_on(capability) for target in targets):
            problem = _lack_of_code(library, ", ".join(map(str, targets)), capability)
            return Card(number, name, capability, memory_bytes, problem)
    return Card(number, name, capability, memory_bytes)


def _lack_of_code(library: Path, targets: str, capability: int) -> str:
    if library == _PROVIDER:
        owner, way_out = f"onnxruntime {ort.__version__}", "Install a build of it for this card"
    elif library == library_file():
        owner, way_out = "graphferry's native library", f"Reinstall graphferry with CUDAARCHS={capability}"
    else:
        owner, way_out = str(library), f"Build it with CUDAARCHS={capability}"
    return f"is not supported: {owner} has code only for {targets}. {way_out}"
