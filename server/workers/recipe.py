"""All that it takes to open one graph of a version, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphferry.runtime.options import Options
from graphferry.runtime.shelf import Shelf
from graphferry.server.core.batch import Batch, Shape
from graphferry.server.core.datatypes import Array
from graphferry.server.core.signature import Traits

LONGEST_WARM_UP_S = 30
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
    stated_shapes: Mapping[str, Shape] = field(default_factory=dict)  # inputs' last axes, by config.pbtxt
    sample: Mapping[str, Array] | None = None  # inputs from `samples_file`, to warm a GPU up with

    def __str__(self) -> str:
        return f"{self.subject} version {self.version}"

    @property
    def subject(self) -> str:
        model = f"model {self.name!r}"
        return model if self.signature_name is None else f"signature {self.signature_name!r} of {model}"

    @property
    def is_undecided(self) -> bool:
        return self.tuning is not None and not self.tuning.is_done

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        return self.options.cuda.batch_sizes if self.options.device == "cuda" else ()

    def with_batch_sizes(self, sizes: tuple[int, ...]) -> "Recipe":
        cuda = replace(self.options.cuda, batch_sizes=sizes)
        return replace(self, options=replace(self.options, cuda=cuda))

    def wants_other_threads(self, batch: Batch) -> bool:
        if self.other_threads == 1:
            return not batch.has_all_cores and (batch.is_slow or self.size < _SMALL_BYTES)
        return self.other_threads is not None and batch.has_all_cores and batch.is_slow
