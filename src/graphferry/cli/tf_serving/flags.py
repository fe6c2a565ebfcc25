"""Each flag of tensorflow_model_server: it acts, has no effect, or is refused."""

import logging
from typing import Any, NamedTuple

import click

log = logging.getLogger(__name__)


class _Switch(click.ParamType[bool]):
    """click's own would take an empty value, such as that of an unset variable, for false."""

    name = "boolean"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> bool:
        if str(value).lower() not in ("true", "false", "1", "0"):
            self.fail(f"{value!r} is not true, false, 1 or 0.", param, ctx)
        return str(value).lower() in ("true", "1")


class Flag(NamedTuple):
    kind: Any
    text: str  # what it does, or else why it does not


SWITCH = _Switch()
_PORT = click.IntRange(0, 65535)

ACTING = {
    "port": Flag(_PORT, "For gRPC. 0 opens none. By default 8500."),
    "grpc_socket_path": Flag(str, "A Unix socket for gRPC."),
    "grpc_channel_arguments": Flag(str, "gRPC's own settings, as NAME=VALUE,NAME=VALUE."),
    "ssl_config_file": Flag(str, "TLS for gRPC. REST stays plain, and opens only if its port is given."),
    "rest_api_port": Flag(_PORT, "For HTTP. 0 opens none. By default 8501."),
    "rest_api_timeout_in_ms": Flag(int, "For an HTTP call to wait and run. 0 is no limit. By default 30000."),
    "rest_api_enable_cors_support": Flag(SWITCH, "Let any site's pages call the routes under /v1."),
    "monitoring_config_file": Flag(str, "Serve the metrics at its Prometheus path too."),
    "model_name": Flag(str, "By default $MODEL_NAME."),
    "model_base_path": Flag(str, "The model's folder of versions. By default $MODEL_BASE_PATH/$MODEL_NAME."),
    "model_config_file": Flag(str, "A models.config, in place of those two."),
    "model_config_file_poll_wait_seconds": Flag(int, "How often to read it again. By default never."),
    "file_system_poll_wait_seconds": Flag(
        int, "How often to look for new versions. 0 never does. By default 1."
    ),
    "allow_version_labels_for_unavailable_models": Flag(
        SWITCH, "A new label may name a version yet to load."
    ),
    "saved_model_tags": Flag(str, "Those of the graph to serve, with commas between them."),
    "prefer_tflite_model": Flag(SWITCH, "Serve a version's model.tflite even if it has a saved_model.pb."),
    "enable_model_warmup": Flag(SWITCH, "Replay each version's warm-up requests. By default true."),
    "enable_signature_method_name_check": Flag(SWITCH, "Refuse a call to a signature of another method."),
    "enable_serialization_as_tensor_content": Flag(
        SWITCH, "Predict answers in that, not in the typed fields."
    ),
    "batching_parameters_file": Flag(str, "Its largest batch acts, and its padding is refused."),
    "per_process_gpu_memory_fraction": Flag(float, "As --gpu-memory-bytes, but a share of each card."),
    "tensorflow_intra_op_parallelism": Flag(int, "As --threads. 0 leaves it open."),
    "tensorflow_session_parallelism": Flag(int, "The same, if neither _op_parallelism flag is set."),
    "version": Flag(SWITCH, "Show the version."),
}

_OWN_THREADS = "the server sizes its own pools of threads"
_OWN_RETRIES = "a load is tried again when its files change, or if its failure may pass"
_NO_TENSORFLOW = "models run in onnxruntime"
_NO_TFLITE = "a .tflite file runs in onnxruntime, and needs no pool of interpreters"

WITHOUT_EFFECT = {
    "enable_batching": Flag(SWITCH, "calls are batched whenever a model's graph keeps rows independent"),
    "enable_grpc_healthcheck_service": Flag(SWITCH, "the health service is always on"),
    "enable_profiler": Flag(SWITCH, "there is no profiler service"),
    "flush_filesystem_caches": Flag(SWITCH, "TensorFlow's file systems are not used"),
    "grpc_max_threads": Flag(int, _OWN_THREADS),
    "load_retry_interval_micros": Flag(int, _OWN_RETRIES),
    "max_num_load_retries": Flag(int, _OWN_RETRIES),
    "num_load_threads": Flag(int, _OWN_THREADS),
    "num_request_iterations_for_warmup": Flag(int, "each warm-up request is replayed once"),
    "num_tflite_interpreters_per_pool": Flag(int, _NO_TFLITE),
    "num_tflite_pools": Flag(int, _NO_TFLITE),
    "num_unload_threads": Flag(int, _OWN_THREADS),
    "remove_unused_fields_from_bundle_metagraph": Flag(SWITCH, "no MetaGraphDef is kept"),
    "rest_api_num_threads": Flag(int, _OWN_THREADS),
    "skip_initialize_tpu": Flag(SWITCH, "no TPU is used"),
    "tensorflow_inter_op_parallelism": Flag(int, "a run takes its operators one at a time"),
    "tensorflow_session_config_file": Flag(str, _NO_TENSORFLOW),
    "thread_pool_factory_config_file": Flag(str, _OWN_THREADS),
    "xla_cpu_compilation_enabled": Flag(SWITCH, _NO_TENSORFLOW),
    "xla_gpu_compilation_enabled": Flag(SWITCH, _NO_TENSORFLOW),
}

HALF_PRECISION = "models run in their own precision. For half, use `graphferry export --precision fp16`"

# Ignoring one of these would change answers or security. False and empty values pass.
REFUSED = {
    "enable_per_model_batching_parameters": Flag(
        SWITCH, "those files may ask for padding, and are not read. Use `max_batch_size` in a config.pbtxt"
    ),
    "mixed_precision": Flag(str, HALF_PRECISION),
    "platform_config_file": Flag(
        str, "it may choose tags, padding or fixed inputs, and is not read. Say what you need with flags"
    ),
    "use_alts_credentials": Flag(SWITCH, "there is no ALTS. Use --ssl_config_file, or --tls-cert"),
}

HEADINGS = {
    heading: " ".join(f"--{name}" for name in table)
    for heading, table in (
        ("TensorFlow Serving's flags", ACTING),
        ("Its flags that have no effect", WITHOUT_EFFECT),
        ("Its flags that are refused", REFUSED),
    )
}


def no_effect(what: str, reason: str) -> None:
    log.warning("%s has no effect: %s", what, reason)


def options() -> list[click.Option]:
    """Each is None unless it is given."""
    tables = (ACTING, "{}"), (WITHOUT_EFFECT, "No effect: {}."), (REFUSED, "Refused: {}.")
    return [
        _option(name, flag.kind, form.format(flag.text))
        for table, form in tables
        for name, flag in table.items()
    ]


def _option(name: str, kind: Any, text: str) -> click.Option:
    alone: dict[str, Any] = {"is_flag": False, "flag_value": "true"} if kind is SWITCH else {}
    # A Kubernetes Service named graphferry sets GRAPHFERRY_PORT, to a URL.
    return click.Option([f"--{name}"], type=kind, help=text, allow_from_autoenv=False, **alone)
