"""Open a model with the passes off that would get it wrong, or that keep it from loading."""

from dataclasses import replace
from pathlib import Path

from google.protobuf.message import DecodeError

from graphferry.runtime.devices import Session, open_session
from graphferry.runtime.errors import RuntimeFailure, is_out_of_memory
from graphferry.runtime.optimizer.blame import without_faulty_passes
from graphferry.runtime.optimizer.saturation import should_unsign_weights
from graphferry.runtime.optimizer.search import passes_to_turn_off
from graphferry.runtime.optimizer.skeleton import read
from graphferry.runtime.options import EVERY_PASS, Options


def open_guarded(model: bytes | Path, options: Options) -> tuple[Session, Options]:
    """Return the session, and the options that it has."""
    if options.is_guarded or EVERY_PASS in options.passes_off:
        return open_session(model, options), options
    try:
        outline = read(model)
        unsigns_weights = should_unsign_weights(outline)
        suspected = passes_to_turn_off(outline, options.libraries)
        del outline  # which would last while the model opens
    except (DecodeError, OSError):  # onnxruntime says what is wrong with the file
        return open_session(model, options), options
    except Exception:
        open_session(model, options)  # It refuses a node that breaks its schema, which matchers rely on.
        raise
    passes_off = sorted({*options.passes_off, *suspected})
    options = replace(options, passes_off=passes_off, unsigns_weights=unsigns_weights, is_guarded=True)
    try:
        return open_session(model, options), options
    except RuntimeFailure as failure:
        if is_out_of_memory(failure) or not _opens(model, replace(options, passes_off=[EVERY_PASS])):
            raise
    options = without_faulty_passes(options, lambda tried: _opens(model, tried))
    return open_session(model, options), options


def _opens(model: bytes | Path, options: Options) -> bool:
    try:
        open_session(model, options)
    except RuntimeFailure:
        return False
    return True
