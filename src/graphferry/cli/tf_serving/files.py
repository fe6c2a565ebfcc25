"""The files that flags name, in protobuf's text format. Each function takes None for a flag left out."""

import logging
import re
from pathlib import Path

from google.protobuf.message import Message

from graphferry.cli.tf_serving.flags import HALF_PRECISION, no_effect
from graphferry.errors import GraphferryError
from graphferry.protos.tf_serving_flags import BatchingParameters, MonitoringConfig, SSLConfig
from graphferry.server.repository.text_format import parse_into, read_text
from graphferry.server.settings import GrpcTls

log = logging.getLogger(__name__)

_PROMETHEUS_PATH = "/monitoring/prometheus/metrics"


def grpc_tls(file: str | None) -> GrpcTls | None:
    if file is None:
        return None
    config, text = SSLConfig(), _text(file)
    try:
        parse_into(config, text)
    except GraphferryError as error:  # which may quote the key
        line = re.match(r"\d+(?=:)", str(error))
        raise GraphferryError(
            f"{file}: {f'line {line[0]}' if line else 'it'} does not fit an SSLConfig, which has server_key, "
            "server_cert, custom_ca and client_verify. Each PEM goes in quotes, with \\n for its line breaks"
        ) from None
    for name in ("server_key", "server_cert", *(["custom_ca"] if config.client_verify else [])):
        if "-----BEGIN " not in getattr(config, name):
            raise GraphferryError(f"{file}: `{name}` must hold the text of a PEM file")
    if config.custom_ca and not config.client_verify:
        no_effect(f"`custom_ca` in {file}", "callers need no certificate without `client_verify: true`")
    return GrpcTls(config.server_key, config.server_cert, config.custom_ca if config.client_verify else None)


def metrics_path(file: str | None) -> str | None:
    if file is None:
        return None
    _read(config := MonitoringConfig(), file)
    if not config.prometheus_config.enable:
        no_effect("--monitoring_config_file", "it enables nothing, and /metrics is always served")
        return None
    path = config.prometheus_config.path or _PROMETHEUS_PATH
    if not re.fullmatch(r"/[-\w.~:/]*", path, re.ASCII):
        raise GraphferryError(f"{file}: `path` must be like {_PROMETHEUS_PATH}, not {path[:100]!r}")
    log.info("the metrics at %s are named graphferry_*, not as TensorFlow Serving's are", path)
    return path


def max_batch_rows(file: str | None) -> int | None:
    if file is None:
        return None
    _read(parameters := BatchingParameters(), file)
    if parameters.pad_variable_length_inputs:
        raise GraphferryError(
            f"{file}: `pad_variable_length_inputs` is refused: only equal shapes are batched. "
            "Leave it out, and each call gets the answer that it would get alone"
        )
    names = [field.name for field, _ in parameters.ListFields()]
    is_split = parameters.enable_large_batch_splitting.value and "max_execution_batch_size" in names
    largest = "max_execution_batch_size" if is_split else "max_batch_size"
    if others := [name for name in names if name != largest]:
        no_effect(
            f"{', '.join(others)} in {file}", "a batch is made of the calls that wait when a core is free"
        )
    if largest not in names:
        return None
    rows: int = getattr(parameters, largest).value
    if rows < 1:
        raise GraphferryError(f"{file}: `{largest}` must be at least 1")
    return rows


def check_session_config(file: str | None) -> None:
    """A ConfigProto tunes TensorFlow, and changes answers only through its precision."""
    if file is None:
        return
    text = re.sub("#.*", "", _text(file))
    for name, value in re.findall(r"(auto_mixed_precision\w*)\s*:\s*(\w+)", text):
        if value not in ("DEFAULT", "OFF", "0", "2"):
            raise GraphferryError(f"{file}: `{name}` is refused: {HALF_PRECISION}")


def _read(message: Message, file: str) -> None:
    text = _text(file)
    try:
        parse_into(message, text)
    except GraphferryError as error:
        raise GraphferryError(f"{file}: {error}") from None


def _text(file: str) -> str:
    try:
        Path(file).stat()  # which tells a missing file from one of the wrong kind
        return read_text(Path(file), file)
    except OSError as error:
        raise GraphferryError(f"cannot read {file}: {error.strerror}") from None
