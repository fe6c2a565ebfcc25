"""What fuzz.py tries. A target takes a `Random` and an empty folder, and makes one attempt."""

import re
import tempfile
from pathlib import Path
from random import Random

from graphferry import GraphferryError
from support.fuzzing import (
    bodies,
    configs,
    keras_files,
    media,
    model_lists,
    models,
    native_ops,
    onnx_files,
    outlines,
    predict_requests,
    samples_files,
    text,
    tf_examples,
    tflite,
    triton_config,
)
from support.fuzzing.bodies import rest_bodies

_FOR_PIPELINES = onnx_files.TARGETS | configs.TARGETS | media.TARGETS | text.TARGETS | native_ops.TARGETS
_FOR_THE_SERVER = triton_config.TARGETS | outlines.TARGETS | samples_files.TARGETS | bodies.TARGETS
_FOR_TF_SERVING = predict_requests.TARGETS | rest_bodies.TARGETS | tf_examples.TARGETS | model_lists.TARGETS
TARGETS = (
    models.TARGETS | tflite.TARGETS | keras_files.TARGETS | _FOR_PIPELINES | _FOR_THE_SERVER | _FOR_TF_SERVING
)
GROUPS = {
    "all": list(TARGETS),
    "pipelines": list(_FOR_PIPELINES),
    "keras": list(keras_files.TARGETS),
    "outlines": list(outlines.TARGETS),
    "requests": list(bodies.TARGETS),
    "server": list(_FOR_THE_SERVER),
    "tf-serving": list(_FOR_TF_SERVING),
}

# How a GraphferryError reads that only passes on another's failure: Python's, the cap's or onnxruntime's.
_UNCLEAR = re.compile(r"\(at \w+\.py:\d+\)|out of memory|Failed to allocate|bad_alloc|Non-zero status")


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
