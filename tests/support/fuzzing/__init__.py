"""What fuzz.py tries. A target takes a `Random` and an empty folder, and makes one attempt."""

import re
import tempfile
from pathlib import Path
from random import Random

from graphferry import GraphferryError
from support.fuzzing import media, models, native_ops, onnx_files

_FOR_PIPELINES = onnx_files.TARGETS | media.TARGETS | native_ops.TARGETS
TARGETS = models.TARGETS | _FOR_PIPELINES
GROUPS = {"all": list(TARGETS), "pipelines": list(_FOR_PIPELINES)}

# How a GraphferryError reads that only passes on a Python kernel's exception, or the memory cap's doing.
_UNCLEAR = re.compile(r"\(at \w+\.py:\d+\)|out of memory|Failed to allocate|bad_alloc")


def try_one(target, seed):
    """Return whether the case was accepted, or False if it was refused clearly. A fault is raised."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            TARGETS[target](Random(seed), Path(folder))
        except GraphferryError as error:
            if _UNCLEAR.search(str(error)):
                raise
            return False
    return True
