"""What a server is told."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal, get_args

from graphferry.errors import GraphferryError

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Settings:
    """The argument and flags of `graphferry serve`. A port of 0 picks a free one."""

    path: Path
    _: KW_ONLY
    name: str | None = None
    host: str = "127.0.0.1"
    grpc_port: int = 8001
    http_port: int = 8000
    threads: int | None = None
    device: Device = "auto"
    fast_path: bool = True
    op_libraries: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.name is not None and (not self.name or "/" in self.name):
            raise GraphferryError(f"a model's name cannot be empty or hold a slash: {self.name!r}")
        for port in (self.grpc_port, self.http_port):
            if not 0 <= port <= 65535:
                raise GraphferryError(f"a port is a number from 0 to 65535, not {port}")
        if self.threads is not None and self.threads < 1:
            raise GraphferryError(f"a model needs at least one thread, not {self.threads}")
        if self.device not in get_args(Device):
            raise GraphferryError(f"the device is one of {', '.join(get_args(Device))}, not {self.device!r}")
