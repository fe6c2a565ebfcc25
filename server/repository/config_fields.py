"""Which fields of a config.pbtxt act, which have no effect, and which are refused."""

from collections.abc import Iterator

from google.protobuf.message import Message

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig
from graphferry.server.repository import platforms, presenting
from graphferry.server.repository.side_files import is_file_name

MAX_INSTANCES = 64

# Passing over any of these would give other answers than Triton does.
_REFUSED = {
    "batch_input": "inputs are not made up for a batch",
    "batch_output": "outputs are split only by rows",
    "model_operations": "loading a model never runs code from it; use --op-library",
    "model_repository_agents": "loading a model never runs code from it",
    "cc_model_filenames": "every device runs the same file",
    "runtime": "loading a model never runs code from it",
    "model_transaction_policy.decoupled": "each request gets exactly one response",
    "input.allow_ragged_batch": "only equal shapes are batched",
    "parameters.TF_INIT_OPS_FILE": "a graph's own initializers are not run; save it as a SavedModel",
} | {
    f"{side}.{name}": "tensors travel just as the model has them"
    for side in ("input", "output")
    for name in ("is_shape_tensor", "is_non_linear_format_io")
}
_ACTED_ON = {
    *"name platform backend max_batch_size version_policy default_model_filename".split(),
    *"sequence_batching ensemble_scheduling input.format output.label_filename".split(),
    *"instance_group.count instance_group.kind instance_group.gpus".split(),
    *"dynamic_batching.preferred_batch_size optimization.cuda.graphs optimization.cuda.graph_spec".split(),
    *(f"{side}.{name}" for side in ("input", "output") for name in ("name", "data_type", "dims", "reshape")),
    *(f"parameters.{name}" for name in (platforms.SIGNATURE_PARAMETER, platforms.TAG_PARAMETER)),
}
_OPENED = {
    *"input output instance_group dynamic_batching model_transaction_policy".split(),
    *"optimization optimization.cuda".split(),
}


def check(config: ModelConfig) -> None:
    """Refuse what no model could be served with."""
    platforms.platform_of(config)
    for name in _fields(config):
        is_up_to_members = name == "input.allow_ragged_batch" and config.HasField("ensemble_scheduling")
        is_left_over = name == "parameters.TF_INIT_OPS_FILE" and platforms.names_onnx(config)
        if name in _REFUSED and not is_up_to_members and not is_left_over:
            raise GraphferryError(f"`{name}` is not supported: {_REFUSED[name]}")
    if config.max_batch_size < 0:
        raise GraphferryError("`max_batch_size` cannot be negative")
    if instances(config) > MAX_INSTANCES or any(group.count < 0 for group in config.instance_group):
        raise GraphferryError(f"the counts of `instance_group` must add up to between 1 and {MAX_INSTANCES}")
    if config.default_model_filename and not is_file_name(config.default_model_filename):
        raise GraphferryError("`default_model_filename` must be a name inside the version's folder")
    said = {tensor.data_type for tensors in (config.input, config.output) for tensor in tensors}
    if unknown := said.difference(DataType.values()):
        raise GraphferryError(f"there is no `data_type` with the number {min(unknown)}")
    presenting.check_reshapes(config)


def instances(config: ModelConfig) -> int:
    return sum(group.count or 1 for group in config.instance_group) or 1


def ignored(config: ModelConfig) -> list[str]:
    """A parameter's key is the user's own text, so it stays out of the log."""
    names = set(_fields(config)) - _ACTED_ON
    return sorted({"parameters" if name.startswith("parameters.") else name for name in names})


def _fields(message: Message, prefix: str = "") -> Iterator[str]:
    """Yield the name of each field that is set."""
    for descriptor, value in message.ListFields():
        name = prefix + descriptor.name
        if name == "parameters":
            yield from (f"parameters.{key}" for key in value)
        elif name in _OPENED:
            for part in [value] if isinstance(value, Message) else value:
                yield from _fields(part, f"{name}.")
        else:
            yield name
