"""Triton's config.pbtxt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import Message

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.repository.files import Fingerprint, fingerprint
from graphferry.server.repository.storage import StoredModel

MAX_BYTES = 1 << 20
MAX_LINES = MAX_TOKENS = 50_000  # the parser is written in Python, and takes 2 µs for each
MAX_BACKSLASHES = 32  # in a row: the parser's time grows with the square of their number
MAX_INSTANCES = 64
_MAX_NAME_BYTES = 255  # of a file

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
    fingerprint: Fingerprint = field(default=(), compare=False)  # of the files that it was read from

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


class ConfigReader:
    """Reads one model's file at every poll, and parses it only when its text has changed."""

    def __init__(self) -> None:
        self._last: tuple[str, Config | str] = ("", Config())  # a text, and its config or its problem

    def of(self, model: StoredModel) -> Config:
        file = model.config_file()
        before = fingerprint([file] if file else [])
        return replace(self.read(file), fingerprint=before)

    def read(self, file: Path | None) -> Config:
        text = "" if file is None else _text(file)
        last_text, outcome = self._last
        if text != last_text:
            try:
                outcome = Config(_parse(text))
            except GraphferryError as error:
                outcome = _for_a_log(str(error))
            self._last = (text, outcome)
        if isinstance(outcome, str):
            raise GraphferryError(f"config.pbtxt: {outcome}")
        return outcome


def _text(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_BYTES:
        raise GraphferryError(f"config.pbtxt: expected a file of at most {MAX_BYTES} bytes")
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise GraphferryError("config.pbtxt is not UTF-8 text") from None


def _parse(text: str) -> ModelConfig:
    """Nesting needs no limit: no message of the schema holds its own kind, and unknown fields are refused."""
    lines = text.split("\n")
    _check_length(lines)
    message = ModelConfig()
    try:
        text_format.Parse(text, message)
    except text_format.ParseError as error:
        # It quotes the whole line, which may be the whole file, in front of the cause.
        line = lines[(error.GetLine() or 1) - 1]
        raise GraphferryError(str(error).replace(f"'{line}': ", "", 1)) from None
    except ValueError as error:  # a number that no enum can hold
        raise GraphferryError(str(error)) from None
    finally:  # parsing stops inside a refused field, and the refusal is the better message
        _check(message)
    return message


def _check_length(lines: list[str]) -> None:
    if len(lines) > MAX_LINES:
        raise GraphferryError(f"expected fewer than {MAX_LINES} lines")
    tokenizer = text_format.Tokenizer(lines)
    for _ in range(MAX_TOKENS):
        if "\\" * (MAX_BACKSLASHES + 1) in tokenizer.token:
            raise GraphferryError(f"expected at most {MAX_BACKSLASHES} backslashes in a row")
        tokenizer.NextToken()
        if tokenizer.AtEnd():
            return
    raise GraphferryError(f"expected at most {MAX_TOKENS} tokens, such as names, numbers and brackets")


def _for_a_log(text: str) -> str:
    """The parser quotes the file as it is."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:500])[:500]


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
    if config.file_name and not _is_file_name(config.file_name):
        raise GraphferryError("`default_model_filename` must be a name inside the version's folder")
    said = {tensor.data_type for tensors in (message.input, message.output) for tensor in tensors}
    if unknown := said.difference(DataType.values()):
        raise GraphferryError(f"there is no `data_type` with the number {min(unknown)}")


def _is_file_name(text: str) -> bool:
    is_one_part = text != ".." and Path(text).name == text
    return is_one_part and "\0" not in text and len(text.encode()) <= _MAX_NAME_BYTES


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
