"""Opening a model on the device that was asked for."""

import gc
import logging
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import onnxruntime as ort

from graphferry.runtime.cuda.readiness import is_worth_trying, require_cuda
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import Options
from graphferry.runtime.sessions import open_on_cpu

if TYPE_CHECKING:
    from graphferry.runtime.cuda.session import CudaSession

log = logging.getLogger(__name__)

Session: TypeAlias = "ort.InferenceSession | CudaSession"


def open_session(model: bytes | Path, options: Options) -> Session:
    if options.device == "cuda":
        return _open_on_cuda(model, options)
    if options.device == "auto" and is_worth_trying(options):
        try:
            return _open_on_cuda(model, options)
        except RuntimeFailure as error:
            name = str(model) if isinstance(model, Path) else "a model in memory"
            log.warning("using the CPU for %r: %s", name, error)
    return open_on_cpu(model, options)


def _open_on_cuda(model: bytes | Path, options: Options) -> Session:
    require_cuda(options)
    from graphferry.runtime.cuda.session import CudaSession  # which imports onnx

    session = CudaSession(model, options)
    gc.collect()  # The graph that was prepared has cycles, and holds all the weights.
    return session
