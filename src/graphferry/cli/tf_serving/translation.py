"""From tensorflow_model_server's flags to a server's settings."""

import logging
import os
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphferry.cli.tf_serving import files
from graphferry.cli.tf_serving.flags import REFUSED, WITHOUT_EFFECT, no_effect
from graphferry.errors import GraphferryError
from graphferry.server.settings import TfServing

log = logging.getLogger(__name__)

_LARGEST_INT32 = 2**31 - 1
_REQUEST_SIZE = "grpc.max_receive_message_length"
_BOUNDS_MEMORY = "the server's limit on memory depends on its own value"
_FIXED_GRPC_OPTIONS = {
    "grpc.http2.bdp_probe": _BOUNDS_MEMORY,
    "grpc.http2.lookahead_bytes": _BOUNDS_MEMORY,
    "grpc.http2.max_frame_size": _BOUNDS_MEMORY,
    "grpc.minimal_stack": _BOUNDS_MEMORY,
    "grpc.per_message_decompression": _BOUNDS_MEMORY,
    "grpc.so_reuseport": "two servers never share a port",
}


@dataclass(frozen=True)
class Translation:
    theirs: Mapping[str, Any]  # the flags that were given a value
    ours: Mapping[str, Any]  # every setting of `serve`
    typed: Set[str]  # those of ours that are on the command line
    inherited: Set[str]  # and those that come from variables

    def settings(self) -> dict[str, Any]:
        """Return the arguments of `Settings`, and log each flag that has no effect."""
        theirs = self.theirs
        self._refuse_or_pass_over()
        grpc_options = _grpc_options(theirs.get("grpc_channel_arguments", ""))
        settings = {
            **self.ours,
            **self._models(),
            **self._same("port", "grpc_port"),
            **self._same("rest_api_port", "http_port"),
            **self._same("file_system_poll_wait_seconds", "poll_seconds"),
            **self._threads(),
            **self._request_size(grpc_options.pop(_REQUEST_SIZE, None)),
            "labels_before_loading": theirs.get("allow_version_labels_for_unavailable_models", False),
            "warm_up_requests": theirs.get("enable_model_warmup", True),
        }
        if fraction := self._gpu_memory_fraction():  # Their flag comes before our variable.
            settings["gpu_memory_bytes"] = None
        settings["poll_seconds"] = max(0, settings["poll_seconds"])
        socket = theirs.get("grpc_socket_path")
        if theirs.get("port") == 0 and not socket:
            raise GraphferryError(
                "--port=0 opens no port, so it needs --grpc_socket_path. --grpc-port=0 picks one"
            )
        timeout_ms = theirs.get("rest_api_timeout_in_ms", 30_000)
        tags = theirs.get("saved_model_tags")
        settings["tf_serving"] = TfServing(
            loads_before_listening=True,
            any_base_path=True,
            has_grpc_port=theirs.get("port") != 0,
            grpc_socket=Path(socket) if socket else None,
            grpc_tls=files.grpc_tls(theirs.get("ssl_config_file")),
            grpc_options=list(grpc_options.items()),
            has_http_port=self._has_http_port(settings["grpc_port"], settings["http_port"]),
            http_answer_seconds=timeout_ms / 1000 if 0 < timeout_ms <= _LARGEST_INT32 else None,
            allows_any_origin=theirs.get("rest_api_enable_cors_support", False),
            metrics_path=files.metrics_path(theirs.get("monitoring_config_file")),
            answers_in_tensor_content=theirs.get("enable_serialization_as_tensor_content", False),
            checks_method_names=theirs.get("enable_signature_method_name_check", False),
            tags=None if tags == "serve" else tags,
            prefers_tflite=theirs.get("prefer_tflite_model", False),
            max_batch_rows=files.max_batch_rows(theirs.get("batching_parameters_file")),
            gpu_memory_fraction=fraction,
        )
        if not self._is_chosen("host"):
            log.warning("only this machine can call, on loopback. For every address, add --host=0.0.0.0")
        return settings

    def _refuse_or_pass_over(self) -> None:
        theirs = self.theirs
        refusals = [f"--{name} is refused: {flag.text}" for name, flag in REFUSED.items() if theirs.get(name)]
        if refusals:
            raise GraphferryError("\n".join(refusals))
        if "batching_parameters_file" in theirs and not theirs.get("enable_batching"):
            raise GraphferryError("--batching_parameters_file needs --enable_batching")
        files.check_session_config(theirs.get("tensorflow_session_config_file"))
        for name, flag in WITHOUT_EFFECT.items():
            self._pass_over(name, flag.text)

    def _models(self) -> dict[str, Any]:
        theirs = self.theirs
        if file := theirs.get("model_config_file"):
            for name in ("model_name", "model_base_path"):
                self._pass_over(name, "--model_config_file names the models")
            seconds = max(0, theirs.get("model_config_file_poll_wait_seconds", 0))
            return {"path": file, "model_config": True, "config_poll_seconds": seconds}
        self._pass_over("model_config_file_poll_wait_seconds", "there is no --model_config_file")
        # The program's default name differs from its image's.
        name = os.environ.get("MODEL_NAME") or ("default" if "model_base_path" in theirs else "model")
        folder = (os.environ.get("MODEL_BASE_PATH") or "/models").removesuffix("/")
        return {
            "path": theirs.get("model_base_path", f"{folder}/{name}"),
            "name": theirs.get("model_name", name),
        }

    def _threads(self) -> dict[str, Any]:
        intra, inter, both = (
            f"tensorflow_{each}_parallelism" for each in ("intra_op", "inter_op", "session")
        )
        is_set = {name: self.theirs.get(name, 0) > 0 for name in (intra, inter, both)}
        if is_set[intra] or is_set[inter]:
            self._pass_over(both, f"--{intra if is_set[intra] else inter} comes before it")
            return self._same(intra, "threads") if is_set[intra] else {}
        return self._same(both, "threads") if is_set[both] else {}

    def _gpu_memory_fraction(self) -> float | None:
        flag = "per_process_gpu_memory_fraction"
        fraction: float = self.theirs.get(flag, 0)
        if not fraction > 0:
            return None
        self._refuse_both(f"--{flag}", "gpu_memory_bytes")
        return min(fraction, 1)

    def _request_size(self, size: int | str | None) -> dict[str, Any]:
        if size is None:
            return {}
        if isinstance(size, str):
            raise GraphferryError(f"{_REQUEST_SIZE} is a number of bytes below 2**31, not {size!r}")
        self._refuse_both(_REQUEST_SIZE, "max_request_bytes")
        return {"max_request_bytes": _LARGEST_INT32 if size < 0 else size}

    def _has_http_port(self, grpc_port: int, http_port: int) -> bool:
        if self.theirs.get("rest_api_port") == 0:
            reason = "--rest_api_port is 0"
        elif http_port == grpc_port != 0:
            reason = f"gRPC has port {grpc_port}"
        elif "ssl_config_file" not in self.theirs:
            return True
        elif "rest_api_port" in self.theirs or self._is_chosen("http_port"):
            log.warning(
                "--ssl_config_file leaves HTTP plain, with no check of certificates. --tls-cert covers both"
            )
            return True
        else:
            reason = "it would bypass --ssl_config_file. To open it all the same, give --rest_api_port"
        log.info("there is no HTTP port: %s", reason)
        for name in ("rest_api_timeout_in_ms", "rest_api_enable_cors_support", "monitoring_config_file"):
            self._pass_over(name, "there is no HTTP port")
        return False

    def _same(self, flag: str, setting: str) -> dict[str, Any]:
        """Their flag comes before our variable."""
        if flag not in self.theirs:
            return {}
        self._refuse_both(f"--{flag}", setting)
        return {setting: self.theirs[flag]}

    def _refuse_both(self, theirs: str, setting: str) -> None:
        if setting in self.typed:
            raise GraphferryError(f"give {theirs} or --{setting.replace('_', '-')}, but not both")

    def _is_chosen(self, setting: str) -> bool:
        return setting in self.typed or setting in self.inherited

    def _pass_over(self, flag: str, reason: str) -> None:
        if flag in self.theirs:
            no_effect(f"--{flag}", reason)


def _grpc_options(text: str) -> dict[str, int | str]:
    """A value is a number if it reads as one."""
    options: dict[str, int | str] = {}
    for pair in filter(None, text.split(",")):
        name, has_value, value = (part.strip() for part in pair.partition("="))
        if not (name and has_value and pair.isprintable()):
            raise GraphferryError(f"--grpc_channel_arguments takes NAME=VALUE, not {pair!r}")
        if name in _FIXED_GRPC_OPTIONS:
            no_effect(f"{name} in --grpc_channel_arguments", _FIXED_GRPC_OPTIONS[name])
        elif re.fullmatch("[-+]?[0-9]{1,10}", value) and abs(int(value)) <= _LARGEST_INT32:
            options[name] = int(value)
        else:
            options[name] = value
    return options
