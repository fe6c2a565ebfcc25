"""Triton's config.pbtxt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import Message

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.signature import Signature, TensorSpec

MAX_BYTES = 1 << 20
MAX_INSTANCES = 64

_RUNTIMES = {"platform": "onnxruntime_onnx", "backend": "onnxruntime"}
# Passing over any of these would give other answers than Triton does.
_REFUSED = {
    "sequence_batching": "models keep no state between calls",
    "ensemble_scheduling": "models cannot call each other",
    "batch_input": "inputs are not made up for a batch",
    "batch_output": "outputs are split only by rows",
    "model_operations": "loading a model never runs code from it; use --op-library",
    "model_repository_agents": "loading a model never runs code from it",
    "cc_model_filenames": "every device runs the same file",
    "runtime": "loading a model never runs code from it",
    "model_transaction_policy.decoupled": "each request gets exactly one response",
    "input.allow_ragged_batch": "only equal shapes are batched",
} | {
    f"{side}.{name}": "tensors travel just as the model has them"
    for side in ("input", "output")
    for name in ("reshape", "is_shape_tensor", "is_non_linear_format_io")
}
_ACTED_ON = {
    *_RUNTIMES,
    *"name max_batch_size version_policy default_model_filename instance_group.count".split(),
    *"input.name input.data_type output.name output.data_type".split(),
}
_OPENED = {"input", "output", "instance_group", "dynamic_batching", "model_transaction_policy"}


@dataclass(frozen=True)
class Config:
    """Made with no arguments, it stands for a model that has no such file."""

    message: ModelConfig = field(default_factory=ModelConfig)

    @property
    def max_batch_size(self) -> int | None:
        return self.message.max_batch_size if self.message.HasField("max_batch_size") else None

    @property
    def asks_for_batching(self) -> bool:
        return self.message.HasField("dynamic_batching")

    @property
    def instances(self) -> int:
        return sum(group.count or 1 for group in self.message.instance_group) or 1

    @property
    def file_name(self) -> str | None:
        return self.message.default_model_filename or None

    @property
    def ignored(self) -> list[str]:
        return sorted(set(_fields(self.message)) - _ACTED_ON)

    def choose(self, versions: list[int]) -> tuple[list[int], int]:
        """Return the versions that may be served, newest first, and how many of them should be."""
        policy = self.message.version_policy
        if policy.HasField("specific"):
            versions = list(set(policy.specific.versions))
        newest_first = sorted(versions, reverse=True)
        if policy.WhichOneof("policy_choice") in (None, "latest"):
            return newest_first, policy.latest.num_versions or 1
        return newest_first, len(versions)

    def check(self, signature: Signature) -> None:
        """Refuse a model that is not the one described."""
        _check_tensors("input", self.message.input, signature.inputs | signature.defaults)
        _check_tensors("output", self.message.output, signature.outputs)


def read_config(file: Path | None) -> Config:
    if file is None:
        return Config()
    try:
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise GraphferryError(f"expected a file of at most {MAX_BYTES} bytes")
        message = ModelConfig()
        try:
            text_format.Parse(file.read_text("utf-8-sig"), message)
        finally:  # parsing stops inside a refused field, and the refusal is the better message
            _check(message)
        return Config(message)
    except UnicodeDecodeError:
        raise GraphferryError("config.pbtxt is not UTF-8 text") from None
    except (GraphferryError, text_format.ParseError) as error:
        raise GraphferryError(f"config.pbtxt: {str(error)[:500]}") from None


def _check(message: ModelConfig) -> None:
    for name in _fields(message):
        if name in _REFUSED:
            raise GraphferryError(f"`{name}` is not supported: {_REFUSED[name]}")
    for name, ours in _RUNTIMES.items():
        if (theirs := getattr(message, name)) not in ("", ours):
            raise GraphferryError(f"`{name}` is {theirs!r}, but only {ours!r} is supported")
    config = Config(message)
    if message.max_batch_size < 0:
        raise GraphferryError("`max_batch_size` cannot be negative")
    if config.instances > MAX_INSTANCES or any(group.count < 0 for group in message.instance_group):
        raise GraphferryError(f"the counts of `instance_group` must add up to between 1 and {MAX_INSTANCES}")
    if config.file_name and (config.file_name == ".." or Path(config.file_name).name != config.file_name):
        raise GraphferryError("`default_model_filename` must be a name inside the version's folder")


def _check_tensors(
    side: str, tensors: Iterable[ModelInput | ModelOutput], specs: dict[str, TensorSpec]
) -> None:
    for tensor in tensors:
        if (spec := specs.get(tensor.name)) is None:
            raise GraphferryError(f"config.pbtxt has the {side} {tensor.name!r}, but the model does not")
        said, found = DataType.Name(tensor.data_type), spec.datatype.config_name
        if tensor.data_type and said != found:
            raise GraphferryError(
                f"config.pbtxt says that {side} {tensor.name!r} is {said}, but it is {found}"
            )


def _fields(message: Message) -> Iterator[str]:
    """Yield the name of each field that is set."""
    for descriptor, value in message.ListFields():
        if descriptor.name not in _OPENED:
            yield descriptor.name
            continue
        for part in [value] if isinstance(value, Message) else value:
            yield from (f"{descriptor.name}.{inner.name}" for inner, _ in part.ListFields())
