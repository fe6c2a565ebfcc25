"""onnxruntime's failures, sorted by whose fault they are."""

import re
from collections.abc import Collection
from pathlib import Path

from google.protobuf.message import Error as ProtobufError

from graphferry.custom_ops import has_library, library_file
from graphferry.custom_ops.declaration import DOMAIN
from graphferry.errors import GraphferryError, with_causes

_OVER_BUDGET = re.compile(r"Available memory of \d+ is smaller than requested bytes of \d+")
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory|bad_alloc|out of memory"  # from onnxruntime
    f"|{_OVER_BUDGET.pattern}|STATUS_ALLOC_FAILED|DEVICE_ALLOCATION_FAILED"  # on a GPU
    "|MemoryError|Unable to allocate|Insufficient memory|Cannot allocate memory"  # from a kernel in Python
)
_VAGUE_WORDS = ("can't start new thread", "pthread_create failed", "failed to map segment")
_DEVICE_FAILURE = re.compile(r"\bCU[A-Z_]+ (failure|failed|error)|\bcu(DNN|FFT) is (not |un)available")
_KERNEL_FAILURE = re.compile("INVALID_ARGUMENT|Non-zero status code returned while running")
_UNKNOWN_OP = re.compile(r"([\w.]*):(\w+)\(-?\d+\) is not a registered function/op")
_UNLOADED_LIBRARY = re.compile(
    r"(?:Failed to load library|Failed to get symbol RegisterCustomOps).*? with error: (.*)", re.S
)
_LIBRARY_FLAG = "--op-library PATH (in Python, op_libraries=[PATH])"
PROBE_SUFFIX = "__probe_"  # On a GPU, a node with this and a number after its name fails in another's place.
_PROBE_NAME = re.compile(rf"(?:{PROBE_SUFFIX}\d+)+(?=' Status Message)")
# ONNX has no assertion. Ours gathers out of range, in a node that is named by what is wrong.
_FAILED_CHECK = re.compile(
    r"Gather node\. Name:'([^\n]* [^\n]*)/Gather\w*' Status Message: indices element out .* range \[-1,0\]"
)
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|Non-zero status code returned while running (?:Loop|If) node\. Name:'[^']*' Status Message: "
    # A custom op's message starts with its name.
    r"|Non-zero status code returned while running (\w+) node\. Name:'[^']*' Status Message: (?=\1: )"
    r"|/\S+:\d+ [^()]*::[^()]*\([^()]*\)(?: const)?(?: \[with [^\]]*\])? "  # a C++ file and function
)


class RuntimeFailure(GraphferryError):
    """onnxruntime could not load or run a model."""


class Interrupted(RuntimeFailure):
    """The run was stopped through its `Interrupt`."""


class OutOfMemory(RuntimeFailure):
    """The run needed more memory than the device could give."""


class InputsRejected(RuntimeFailure):
    """A kernel objected to its data. In a model that has loaded, that is the inputs' fault."""


class CudaUnavailable(RuntimeFailure):
    """No model can be opened on this card, or on any."""

    @classmethod
    def because(cls, cause: str) -> "CudaUnavailable":
        return cls(f"CUDA is not available: {cause}")


class DeviceLost(RuntimeFailure):
    """This process's CUDA context has ended."""


class NeedsLibrary(RuntimeFailure):
    """These tensors can only enter or leave onnxruntime through our native library, which is missing."""

    @classmethod
    def because(cls, cause: str) -> "NeedsLibrary":
        return cls(f"{cause}, which needs graphferry to be installed with its native library")


def classify(error: Exception) -> RuntimeFailure:
    """Return our error for one that a run raised."""
    text = str(error)
    if is_out_of_memory(error):
        return OutOfMemory(explain(error))
    if _KERNEL_FAILURE.search(text) and not _DEVICE_FAILURE.search(text):
        return InputsRejected(explain(error))
    return RuntimeFailure(explain(error))


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether an error, or one that it rewords, is a lack of memory."""
    for cause in with_causes(error):
        if isinstance(cause, MemoryError | OutOfMemory) or _OUT_OF_MEMORY.search(str(cause)):
            return True
    return False


def is_from_a_pretend_driver(error: BaseException, libraries: Collection[Path]) -> bool:
    """Whether our library's own CUDA runtime refuses a driver that `readiness` has found new enough for it.

    Only a stand-in for CUDA does that. A user's library may really need a later driver.
    """
    return "driver version is insufficient" in str(error) and set(libraries) == {library_file()}


def may_hide_lack_of_memory(error: BaseException | None) -> bool:
    for cause in with_causes(error):
        if isinstance(cause, ProtobufError) or any(words in str(cause) for words in _VAGUE_WORDS):
            return True
    return False


def explain_load(error: Exception) -> str:
    """Return why a model did not load, and where to get a kernel that it lacks."""
    if unloaded := _UNLOADED_LIBRARY.search(str(error)):
        return f"cannot load a library of kernels ({unloaded[1].strip()}). Check {_LIBRARY_FLAG}"
    unknown = _UNKNOWN_OP.search(str(error))
    if not unknown:
        return explain(error)
    domain, name = unknown.groups()
    if domain != DOMAIN:
        way_out = f"Name its Python kernel with --plugin FILE, or its native one with {_LIBRARY_FLAG}"
    elif has_library():
        way_out = "A newer graphferry may have written the model: upgrade this one"
    else:
        way_out = "graphferry lacks its native library: install a C++17 compiler, and reinstall it"
    return f"there is no kernel for the op {domain}.{name}. {way_out}"


def explain(error: Exception) -> str:
    """Return onnxruntime's message on one line, without the parts that only help its developers."""
    text = _PROBE_NAME.sub("", str(error))
    if check := _FAILED_CHECK.search(text):
        return check[1]
    text = " ".join(_NOISE.sub("", text).split())
    return _OVER_BUDGET.sub(r"\g<0> on the GPU (--gpu-memory-bytes)", text)
