"""TensorFlow Serving's models.config: a list of models, each with its place, versions and labels."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.protos import tf_serving as pb
from graphferry.server.core.status import quote
from graphferry.server.repository.text_format import parse_into, read_text

log = logging.getLogger(__name__)

FILE_NAME = "models.config"
MAX_MODELS = 10_000
MAX_VERSIONS = 1000  # that one model's policy, or its labels, may name
_MAX_TEXT = 4096  # characters in a name, a path or a label


@dataclass(frozen=True)
class Listed:
    """What the list says of one model."""

    base_path: str = ""
    policy: pb.ServableVersionPolicy | None = None  # None leaves the choice to config.pbtxt
    labels: dict[str, int] = field(default_factory=dict)


ModelList = dict[str, Listed]


def is_url(path: object) -> bool:
    return isinstance(path, str) and bool(re.match(r"\w+://", path))


def parse(text: str, file: Path | str) -> ModelList | None:
    """Return None for a file that says nothing, as one does while it is being written."""
    message = pb.ModelServerConfig()
    try:
        parse_into(message, text)
    except GraphferryError as error:  # Scripts look for TensorFlow Serving's words.
        kind = message.DESCRIPTOR.full_name
        raise GraphferryError(f"Error parsing text-format {kind} in {file}: {error}") from None
    try:
        return from_message(message) if message.ListFields() else None
    except GraphferryError as error:
        raise GraphferryError(f"{file}: {error}") from None


def text_of(file: Path) -> str:
    return read_text(file, str(file))


def from_message(message: pb.ModelServerConfig) -> ModelList:
    if not message.HasField("model_config_list"):
        raise GraphferryError(
            "expected a model_config_list, the only kind of configuration that is supported"
        )
    configs = message.model_config_list.config
    if len(configs) > MAX_MODELS:
        raise GraphferryError(f"expected at most {MAX_MODELS} models")
    models: ModelList = {}
    for config in configs:
        _check_text("a model's name", config.name)
        if config.name in models:
            raise GraphferryError(f"model {quote(config.name)} is listed twice")
        try:
            models[config.name] = _listed(config)
        except GraphferryError as error:
            raise GraphferryError(f"model {quote(config.name)}: {error}") from None
    if any(config.HasField("logging_config") for config in configs):
        log.warning("logging_config has no effect: requests are not logged")
    return models


def _listed(config: pb.ModelConfig) -> Listed:
    if config.model_platform not in ("", "tensorflow"):
        raise GraphferryError(f'model_platform is {quote(config.model_platform)}; expected "tensorflow"')
    if config.model_type not in (config.MODEL_TYPE_UNSPECIFIED, config.TENSORFLOW):
        raise GraphferryError("expected the model_type TENSORFLOW, or none")
    base_path = config.base_path.removeprefix("file://")
    _check_text("base_path", base_path)
    if not is_url(base_path) and not Path(base_path).is_absolute():
        raise GraphferryError(f"base_path is {quote(base_path)}; expected an absolute path or a URL")
    policy = config.model_version_policy
    if max(len(policy.specific.versions), len(config.version_labels)) > MAX_VERSIONS:
        raise GraphferryError(f"expected at most {MAX_VERSIONS} specific versions, and as many labels")
    for label in config.version_labels:
        _check_text("a label", label)
    has_policy = config.HasField("model_version_policy")
    return Listed(base_path, policy if has_policy else None, dict(config.version_labels))


def _check_text(what: str, text: str) -> None:
    if not text or len(text) > _MAX_TEXT or not text.isprintable():
        raise GraphferryError(f"{what} is {quote(text)}; expected 1 to {_MAX_TEXT} printable characters")
