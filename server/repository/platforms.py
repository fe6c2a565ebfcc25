"""The `platform` and `backend` of a config.pbtxt: which file is the model, and what its export is told."""

from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.protos.inference import ModelConfig
from graphferry.server.core.signature import ANY_SIZE
from graphferry.server.core.status import listing, quote
from graphferry.server.repository.layout import GRAPH_FILE, PADDLE_FILE, SAVED_MODEL_FOLDER, Source

SIGNATURE_PARAMETER = "TF_SIGNATURE_DEF"
TAG_PARAMETER = "TF_GRAPH_TAG"


class Platform(NamedTuple):
    name: str
    backend: str
    file_name: str | None  # that Triton looks for in a version's folder


ONNX = Platform("onnxruntime_onnx", "onnxruntime", None)
_SAVED_MODEL = Platform("tensorflow_savedmodel", "tensorflow", SAVED_MODEL_FOLDER)
_GRAPH = Platform("tensorflow_graphdef", "tensorflow", GRAPH_FILE)
_PADDLE = Platform("paddle", "paddle", PADDLE_FILE)
_FASTDEPLOY = Platform("fastdeploy", "fastdeploy", None)  # Paddle's other backend, which prefers ONNX
_ENSEMBLE = Platform("ensemble", "", None)
_WITH_FILES = (ONNX, _SAVED_MODEL, _GRAPH, _PADDLE, _FASTDEPLOY)


def platform_of(config: ModelConfig) -> Platform:
    """Return the first that agrees with all that the config says."""
    candidates = [_ENSEMBLE] if config.HasField("ensemble_scheduling") else _WITH_FILES
    for platform in candidates:
        if config.platform in ("", platform.name) and config.backend in ("", platform.backend):
            return platform
    if config.platform == _ENSEMBLE.name and not config.backend:
        raise GraphferryError("the platform 'ensemble' needs `ensemble_scheduling`")
    names = [platform.name for platform in candidates]
    if config.platform not in ("", *names):
        raise GraphferryError(f"`platform` is {quote(config.platform)}; expected {listing(names)}")
    backends = {
        each.backend: None for each in candidates if config.platform in ("", each.name) and each.backend
    }
    raise GraphferryError(f"`backend` is {quote(config.backend)}; expected {listing(backends)}")


def platform_found(config: ModelConfig, *, is_saved_model: bool) -> Platform:
    """TensorFlow's backend has two platforms. If the config names neither, the loaded model shows which."""
    platform = platform_of(config)
    return _GRAPH if platform is _SAVED_MODEL and not (config.platform or is_saved_model) else platform


def names_onnx(config: ModelConfig) -> bool:
    """That backend passes over TensorFlow's parameters, which the config of a converted model may keep."""
    return config.platform == ONNX.name or config.backend == ONNX.backend


def parameter(config: ModelConfig, name: str) -> str:
    return config.parameters[name].string_value if name in config.parameters else ""  # indexing would add it


def export_options(config: ModelConfig, source: Source) -> dict[str, Any]:
    """Return keywords of `graphferry.export`."""
    if source.is_onnx:
        return {}
    is_tensorflow_file = platform_of(config).backend == _GRAPH.backend and source.path.is_file()
    if source.path.name == GRAPH_FILE or (is_tensorflow_file and source.path.stem != "saved_model"):
        return _ends_of_a_graph(config)
    tag = parameter(config, TAG_PARAMETER)
    return {"tag": tag} if tag else {}


def _ends_of_a_graph(config: ModelConfig) -> dict[str, Any]:
    """A GraphDef has no signature, and its placeholders often have no shape."""
    sequences = config.sequence_batching
    inputs = [tensor.name for tensor in config.input] + [control.name for control in sequences.control_input]
    inputs += [state.input_name for state in sequences.state]
    outputs = [tensor.name for tensor in config.output] + [state.output_name for state in sequences.state]
    rows = [ANY_SIZE] if config.max_batch_size else []
    shapes = {
        tensor.name: [*rows, *(tensor.reshape.shape if tensor.HasField("reshape") else tensor.dims)]
        for tensor in config.input
        if tensor.dims
    }
    options = {"inputs": inputs, "outputs": list(dict.fromkeys(outputs)), "shapes": shapes}
    return {keyword: value for keyword, value in options.items() if value}
