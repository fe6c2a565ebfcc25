"""What a server is told."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import get_args

from graphferry.errors import GraphferryError
from graphferry.runtime.options import Device
from graphferry.runtime.shelf import DEFAULT_BYTES

_LONGEST_S = 2_000_000  # gRPC counts milliseconds in 32 bits
_RANGES = {
    "grpc_port": (0, 65535),
    "http_port": (0, 65535),
    "threads": (1, 1024),
    "workers": (1, 1024),
    "memory_bytes": (1, 2**63 - 1),
    "gpu_memory_bytes": (1, 2**63 - 1),
    "cache_bytes": (1, 2**63 - 1),
    "run_seconds": (0, _LONGEST_S),
    "poll_seconds": (0, _LONGEST_S),
    "max_request_bytes": (1, 2**31 - 1),
    "max_queued_calls": (1, 2**31 - 1),
    "max_queued_bytes": (1, 2**63 - 1),
    "max_sequences": (1, 2**31 - 1),
    "max_state_bytes": (1, 2**63 - 1),
    "config_poll_seconds": (0, _LONGEST_S),
    "max_connection_seconds": (0, _LONGEST_S),
    "drain_seconds": (0, _LONGEST_S),
}


@dataclass(frozen=True)
class GrpcTls:
    """Texts in PEM, which never reach a file."""

    key: str = field(repr=False)
    certificate: str
    client_authorities: str | None  # if callers need a certificate


@dataclass(frozen=True, kw_only=True)
class TfServing:
    """What only `graphferry tf-serving` asks for. The defaults are how `serve` behaves."""

    loads_before_listening: bool = False
    has_grpc_port: bool = True
    grpc_socket: Path | None = None
    grpc_tls: GrpcTls | None = None  # leaves the HTTP port plain
    grpc_options: Sequence[tuple[str, int | str]] = ()
    has_http_port: bool = True
    http_answer_seconds: float | None = None  # that an HTTP call may wait and run
    allows_any_origin: bool = False
    metrics_path: str | None = None  # beside /metrics
    tags: str | None = None  # of each SavedModel's graph, with commas between them
    prefers_tflite: bool = False  # to a saved_model.pb beside it
    max_batch_rows: int | None = None  # for a model whose config.pbtxt does not say
    gpu_memory_fraction: float | None = None  # of each card, in place of `gpu_memory_bytes`
    answers_in_tensor_content: bool = False
    checks_method_names: bool = False  # of the signatures that calls name
    any_base_path: bool = False  # whether a caller may load models from outside PATH


@dataclass(frozen=True)
class Settings:
    """The argument and flags of `graphferry serve`. A port of 0 picks a free one."""

    path: Path | str  # or the URL of a folder in object storage
    _: KW_ONLY
    name: str | None = None
    poll_seconds: float = 2
    model_config: bool = False
    config_poll_seconds: float | None = None
    labels_before_loading: bool = False
    warm_up_requests: bool = True
    model_control: bool = False
    op_libraries: Sequence[Path] = ()
    plugins: Sequence[str] = ()
    cache_dir: Path | None = None
    cache_bytes: int = DEFAULT_BYTES

    device: Device = "auto"
    threads: int | None = None
    tuning: bool = True
    workers: int = 4
    in_process: bool = False
    memory_bytes: int | None = None
    gpu_memory_bytes: int | None = None
    run_seconds: float = 0

    host: str = "127.0.0.1"
    grpc_port: int = 8001
    http_port: int = 8000
    fast_path: bool = True

    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    token_file: Path | None = None

    max_request_bytes: int = 256 << 20
    max_queued_calls: int = 256
    max_queued_bytes: int = 1 << 30
    max_sequences: int = 10_000
    max_state_bytes: int = 256 << 20
    max_connection_seconds: float = 0
    drain_seconds: float = 25  # Kubernetes kills a pod 30 s after asking it to stop

    otlp_endpoint: str | None = None

    tf_serving: TfServing = TfServing()

    def __post_init__(self) -> None:
        if self.name is not None and (not self.name or "/" in self.name):
            raise GraphferryError(f"a model's name cannot be empty or hold a slash: {self.name!r}")
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise GraphferryError(f"--{name.replace('_', '-')} is from {low} to {high}, not {value}")
        if self.device not in get_args(Device):
            raise GraphferryError(f"the device is one of {', '.join(get_args(Device))}, not {self.device!r}")
        if (self.tls_cert is None) != (self.tls_key is None) or (self.tls_client_ca and not self.tls_cert):
            raise GraphferryError("TLS needs both --tls-cert and --tls-key")
        if self.tls_cert and self.tf_serving.grpc_tls:
            raise GraphferryError("give --ssl_config_file, for gRPC alone, or --tls-cert, for both ports")
