"""Triton's config.pbtxt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf.message import Message

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.repository import text_format
from graphferry.server.repository.files import Fingerprint, fingerprint
from graphferry.server.repository.layout import CONFIG_FILE
from graphferry.server.repository.side_files import SideFiles, is_file_name, named_by
from graphferry.server.repository.storage import StoredModel

MAX_INSTANCES = 64

_RUNTIMES = {"platform": "onnxruntime_onnx", "backend": "onnxruntime"}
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
} | {
    f"{side}.{name}": "tensors travel just as the model has them"
    for side in ("input", "output")
    for name in ("reshape", "is_shape_tensor", "is_non_linear_format_io")
}
_ACTED_ON = {
    *_RUNTIMES,
    *"name max_batch_size version_policy default_model_filename instance_group.count".split(),
    *"sequence_batching ensemble_scheduling".split(),
    *"input.name input.data_type output.name output.data_type".split(),
}
_OPENED = {"input", "output", "instance_group", "dynamic_batching", "model_transaction_policy"}


@dataclass(frozen=True)
class Config:
    """Made with no arguments, it stands for a model that has no such file."""

    message: ModelConfig = field(default_factory=ModelConfig)
    fingerprint: Fingerprint = field(default=(), compare=False)  # of the files that it was read from
    side_files: SideFiles = field(default_factory=SideFiles, compare=False)

    @property
    def max_batch_size(self) -> int | None:
        return self.message.max_batch_size if self.message.HasField("max_batch_size") else None

    @property
    def asks_for_batching(self) -> bool:
        has_rows_of_sequences = self.message.HasField("sequence_batching") and self.message.max_batch_size > 0
        return self.message.HasField("dynamic_batching") or has_rows_of_sequences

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


class ConfigReader:
    """Reads one model's file at every poll, and parses it only when its text has changed."""

    def __init__(self) -> None:
        self._last: tuple[str, Config | str] = ("", Config())  # a text, and its config or its problem
        self._side_files = SideFiles()

    def of(self, model: StoredModel) -> Config:
        file = model.config_file()
        before = fingerprint([file] if file else [])
        config = self.read(file)
        self._side_files = side_files = self._side_files.refreshed(model, named_by(config.message))
        return replace(config, fingerprint=before + side_files.fingerprint, side_files=side_files)

    def read(self, file: Path | None) -> Config:
        text = "" if file is None else text_format.read_text(file, CONFIG_FILE)
        last_text, outcome = self._last
        if text != last_text:
            try:
                outcome = Config(_parse(text))
            except GraphferryError as error:
                outcome = text_format.for_a_log(str(error))
            self._last = (text, outcome)
        if isinstance(outcome, str):
            raise GraphferryError(f"config.pbtxt: {outcome}")
        return outcome


def _parse(text: str) -> ModelConfig:
    message = ModelConfig()
    text_format.parse_into(message, text)
    _check(message)
    return message


def _check(message: ModelConfig) -> None:
    for name in _fields(message):
        if name in _REFUSED:
            raise GraphferryError(f"`{name}` is not supported: {_REFUSED[name]}")
    runtimes = {"platform": "ensemble"} if message.HasField("ensemble_scheduling") else _RUNTIMES
    for name, ours in runtimes.items():
        if (theirs := getattr(message, name)) not in ("", ours):
            raise GraphferryError(f"`{name}` is {theirs!r}, but only {ours!r} is supported")
    config = Config(message)
    if message.max_batch_size < 0:
        raise GraphferryError("`max_batch_size` cannot be negative")
    if config.instances > MAX_INSTANCES or any(group.count < 0 for group in message.instance_group):
        raise GraphferryError(f"the counts of `instance_group` must add up to between 1 and {MAX_INSTANCES}")
    if config.file_name and not is_file_name(config.file_name):
        raise GraphferryError("`default_model_filename` must be a name inside the version's folder")
    said = {tensor.data_type for tensors in (message.input, message.output) for tensor in tensors}
    if unknown := said.difference(DataType.values()):
        raise GraphferryError(f"there is no `data_type` with the number {min(unknown)}")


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
