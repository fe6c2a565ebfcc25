"""onnxruntime's failures, sorted by whose fault they are."""

import re

from graphferry.errors import GraphferryError

_OUT_OF_MEMORY = re.compile("Failed to allocate memory|bad_alloc|out of memory")
_DEVICE_FAILURE = re.compile(r"\bCU[A-Z]+ (failure|error)")
_KERNEL_FAILURE = re.compile("INVALID_ARGUMENT|Non-zero status code returned while running")
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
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


class NeedsLibrary(RuntimeFailure):
    """These tensors can only enter or leave onnxruntime through our native library, which is missing."""

    @classmethod
    def because(cls, cause: str) -> "NeedsLibrary":
        return cls(f"{cause}, which needs graphferry to be installed with its native library")


def classify(error: Exception) -> RuntimeFailure:
    """Return our error for one that a run raised."""
    text = str(error)
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(text):
        return OutOfMemory(explain(error))
    if _KERNEL_FAILURE.search(text) and not _DEVICE_FAILURE.search(text):
        return InputsRejected(explain(error))
    return RuntimeFailure(explain(error))


def explain(error: Exception) -> str:
    """Return onnxruntime's message on one line, without the parts that only help its developers."""
    return " ".join(_NOISE.sub("", str(error)).split())
