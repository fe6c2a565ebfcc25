"""A prepared model as a session of the CUDA provider."""

from dataclasses import replace
from pathlib import Path

import onnx_ir as ir
import onnxruntime as ort

from graphferry.runtime.cuda import checks, memory, placement
from graphferry.runtime.cuda.streams import OPENING_OR_CAPTURING
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import CudaOptions, Options
from graphferry.runtime.sessions import CPU, open_with

CUDA = "CUDAExecutionProvider"
_ERRORS_ONLY = 3
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def open_on_provider(
    model: ir.Model, folder: Path | None, options: Options, **provider_options: str
) -> ort.InferenceSession:
    """`folder` holds the model's external data."""
    config = {_WEIGHTS_FOLDER: str(folder)} if folder else {}
    return open_annotated(placement.annotated(model), options, config, **provider_options)


def open_annotated(
    model: bytes, options: Options, config: dict[str, str], **provider_options: str
) -> ort.InferenceSession:
    provider_options = _provider_options(options.cuda) | provider_options
    ort.set_default_logger_severity(_ERRORS_ONLY)  # or it warns of each session that names its card
    options = replace(options, passes_off=[*options.passes_off, *checks.PASSES_OFF])
    with OPENING_OR_CAPTURING:
        session = open_with([CPU, (CUDA, provider_options)], model, options, placement.CONFIG | config)
    if CUDA not in session.get_providers():  # when it cannot load, onnxruntime carries on without it
        raise RuntimeFailure(
            "CUDA is not available: onnxruntime's CUDA provider did not load. "
            """`pip install ".[cuda]"` in graphferry's folder brings the libraries that it needs"""
        )
    memory.count_session(session, provider_options)
    return session


def _provider_options(options: CudaOptions) -> dict[str, str]:
    return {
        "device_id": str(options.card),
        "cudnn_conv_algo_search": options.convolution_search or "HEURISTIC",
        "use_tf32": "0",  # by default, float32 products are rounded to 10 bits
        **memory.arena_options(options),
    }
