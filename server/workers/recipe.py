"""All that it takes to open one graph of a version, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from graphferry.runtime.options import Options
from graphferry.runtime.shelf import Shelf
from graphferry.server.core.batch import Batch
from graphferry.server.core.signature import Traits

_SMALL_BYTES = 16 << 20


@dataclass(frozen=True)
class Tuning:
    folder: Path  # for the graph with our own kernels in it
    shelf: Shelf | None
    is_done: bool = False  # so the graph is opened from there


@dataclass(frozen=True)
class Recipe:
    """onnxruntime fixes a model's threads when it opens it.

    So a model that should follow the load is opened a second time, with `other_threads`, once that pays.
    """

    name: str
    version: str
    model_file: Path
    size: int  # in bytes, with its external data
    traits: Traits
    samples_file: Path | None
    options: Options
    other_threads: int | None
    warm_up_seconds: float  # for the run on made-up inputs; 0 leaves that out
    graph: int = 0  # its number among the version's graphs
    signature_name: str | None = None  # only for another graph than the default signature's
    mapped_bytes: int = 0  # of its external data
    tuning: Tuning | None = None  # None keeps onnxruntime's kernels

    def __str__(self) -> str:
        return f"{self.subject} version {self.version}"

    @property
    def subject(self) -> str:
        model = f"model {self.name!r}"
        return model if self.signature_name is None else f"signature {self.signature_name!r} of {model}"

    @property
    def is_undecided(self) -> bool:
        return self.tuning is not None and not self.tuning.is_done

    def wants_other_threads(self, batch: Batch) -> bool:
        if self.other_threads == 1:
            return not batch.has_all_cores and (batch.is_slow or self.size < _SMALL_BYTES)
        return self.other_threads is not None and batch.has_all_cores and batch.is_slow
