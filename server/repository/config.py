"""Triton's config.pbtxt."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.repository import config_fields, platforms, text_format
from graphferry.server.repository.files import Fingerprint, fingerprint
from graphferry.server.repository.layout import CONFIG_FILE
from graphferry.server.repository.side_files import SideFiles, named_by
from graphferry.server.repository.storage import StoredModel, StoredVersion, WithExportOptions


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
        return config_fields.instances(self.message)

    @property
    def captures_graphs(self) -> bool | None:
        optimization = self.message.optimization
        return optimization.cuda.graphs if optimization.HasField("cuda") else None

    @property
    def file_name(self) -> str | None:
        return self.message.default_model_filename or platforms.platform_of(self.message).file_name

    @property
    def ignored(self) -> list[str]:
        return config_fields.ignored(self.message)

    @property
    def signature_name(self) -> str:
        """Of the signature that this describes, if that is not the model's own default."""
        return platforms.parameter(self.message, platforms.SIGNATURE_PARAMETER)

    def for_one_graph(self) -> "Config":
        """Return the config of a model that has no named signatures."""
        if not (self.signature_name and platforms.platform_of(self.message) is platforms.ONNX):
            return self
        message = deepcopy(self.message)
        del message.parameters[platforms.SIGNATURE_PARAMETER]
        return replace(self, message=message)

    def applied_to(self, stored: StoredVersion) -> StoredVersion:
        return WithExportOptions(stored, partial(platforms.export_options, self.message))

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
    config_fields.check(message)
    return message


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
