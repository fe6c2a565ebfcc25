"""Changing a model so that the CUDA provider answers and fails as the CPU's does."""

from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.transposed import replace_transposed_convolutions


@dataclass(frozen=True)
class Prepared:
    model: ir.Model
    folder: Path | None  # of its external data
    input_checks: ir.Model | None  # for the CPU. It takes some of the inputs, and fails if the model would


def prepare(source: bytes | Path) -> Prepared:
    model = graphs.read(source)
    replace_transposed_convolutions(model)
    placement.place(model)
    return Prepared(model, source.parent if isinstance(source, Path) else None, None)
