"""Our options as onnxruntime's, and the session that they give."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime as ort

from graphferry.custom_ops import python_bridge
from graphferry.runtime.errors import RuntimeFailure, explain_load
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.scratch import scratch_folder

CPU = "CPUExecutionProvider"
_DOMAIN_TAKEN = "Domain already set in registry"
_FATAL_ONLY = 4  # lesser errors reach us as exceptions, so logging them would say everything twice
_SAVED_WEIGHTS = "session.optimized_model_external_initializers"


class _Saving(NamedTuple):
    """Where onnxruntime writes the model that it has optimized."""

    file: Path
    is_whole: bool  # after every level of the optimizer, and not only the first


def open_on_cpu(model: bytes | Path, options: Options) -> ort.InferenceSession:
    return _open(model, options, [CPU])


def open_with(
    providers: list[Any], model: bytes | Path, options: Options, config: Mapping[str, str]
) -> ort.InferenceSession:
    session = _open(model, options, providers, config=config)
    session._model_bytes = None  # a copy of all the weights, kept only for a change of providers
    return session


def simplified(model: bytes, passes_off: Collection[str], libraries: Sequence[Path]) -> bytes:
    """Return a model as the first level of onnxruntime's optimizer leaves it."""
    options = Options(threads=1, libraries=libraries, passes_off=passes_off, merge_repeated_nodes=True)
    with scratch_folder() as folder:
        result = folder / "model.onnx"
        _open(model, options, [CPU], _Saving(result, is_whole=False))
        return result.read_bytes()


def save_optimized(model: bytes | Path, options: Options, folder: Path) -> bytes:
    """Return a model as the whole optimizer leaves it for this CPU. Its large constants are in `folder`."""
    result = folder / "model.onnx"
    _open(model, replace(options, threads=1), [CPU], _Saving(result, is_whole=True))
    return result.read_bytes()


def _open(
    model: bytes | Path,
    options: Options,
    providers: list[Any],
    saving: _Saving | None = None,
    config: Mapping[str, str] | None = None,
) -> ort.InferenceSession:
    skipped = set(options.passes_off)
    if not options.merge_repeated_nodes:
        skipped.add("CommonSubexpressionElimination")
    if options.shares_weights:
        skipped.add("NchwcTransformer")

    def attempt(*, plugins: bool) -> ort.InferenceSession:
        settings = _settings(options, saving)
        for key, value in (config or {}).items():
            settings.add_session_config_entry(key, value)
        try:
            with python_bridge.offering(plugins=plugins):
                for library in options.libraries:
                    settings.register_custom_ops_library(str(library))
            return ort.InferenceSession(
                model, settings, providers, enable_fallback=False, disabled_optimizers=skipped
            )
        except Exception as error:  # onnxruntime's errors share no other base
            raise RuntimeFailure(explain_load(error)) from None

    try:
        return attempt(plugins=True)
    except RuntimeFailure as error:
        if _DOMAIN_TAKEN not in str(error):
            raise
    # A user's library and their Python kernels cannot share a domain. Most models need only one of them.
    try:
        return attempt(plugins=False)
    except RuntimeFailure as error:
        raise RuntimeFailure(
            f"{error} (Each library needs a domain that no other library and no Python kernel has.)"
        ) from None


def _settings(options: Options, saving: _Saving | None) -> ort.SessionOptions:
    settings = ort.SessionOptions()
    if saving:
        settings.optimized_model_filepath = str(saving.file)
        if saving.is_whole:
            settings.add_session_config_entry(f"{_SAVED_WEIGHTS}_file_name", "model.data")
            settings.add_session_config_entry(f"{_SAVED_WEIGHTS}_min_size_in_bytes", "1025")
        else:
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.log_severity_level = _FATAL_ONLY
    settings.add_session_config_entry("session.intra_op.allow_spinning", str(int(options.spins)))
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # or it burns CPU between runs
    settings.enable_cpu_mem_arena = settings.enable_mem_pattern = options.has_arena
    # By default, floats that are multiplied by quantized weights are first rounded to 8 bits.
    settings.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if options.unsigns_weights:
        settings.add_session_config_entry("session.x64quantprecision", "1")
    if options.shares_weights or saving:  # A session that only saves its model never runs.
        settings.add_session_config_entry("session.disable_prepacking", "1")
    if options.threads:
        settings.intra_op_num_threads = options.threads
    if EVERY_PASS in options.passes_off:
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return settings
