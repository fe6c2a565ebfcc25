"""Changing a model so that the CUDA provider answers and fails as the CPU's does."""

from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from graphferry.runtime.cuda import gaps, graphs, placement
from graphferry.runtime.cuda.borders import guard_borders
from graphferry.runtime.cuda.checks import add_checks
from graphferry.runtime.cuda.refusals import refused_nodes
from graphferry.runtime.cuda.transposed import replace_transposed_convolutions
from graphferry.runtime.errors import RuntimeFailure, is_out_of_memory
from graphferry.runtime.options import Options
from graphferry.runtime.sessions import open_on_cpu


@dataclass(frozen=True)
class Prepared:
    model: ir.Model
    folder: Path | None  # of its external data
    input_checks: ir.Model | None  # for the CPU. It takes some of the inputs, and fails if the model would


def prepare(source: bytes | Path, options: Options) -> Prepared:
    try:
        return _prepared(source, options)
    except Exception as error:
        if is_out_of_memory(error) or "CUDA" in str(error):
            raise
        open_on_cpu(source, options)  # which says best what is wrong with a file
        raise RuntimeFailure(
            f"the model cannot be prepared for CUDA, though the CPU opens it: {error}"
        ) from error


def _prepared(source: bytes | Path, options: Options) -> Prepared:
    model = graphs.read(source, options.libraries)
    guard_borders(model)
    input_checks = add_checks(model)  # first, while the nodes are those that the CPU's errors would name
    replace_transposed_convolutions(model)
    _place(model, options)
    return Prepared(model, source.parent if isinstance(source, Path) else None, input_checks)


def _place(model: ir.Model, options: Options) -> None:
    placement.keep_strings_on_host(model)
    gaps.keep_misfits_on_host(model)
    settled = set(filter(placement.is_on_host, model.graph.all_nodes()))
    for node in refused_nodes(model, options):
        if not gaps.has_substitute(model, node):
            placement.keep_on_host(node)
    placement.save_copies(model)
    gaps.rewrite(model)
    gaps.pass_sizes_as_arguments(model, settled)
    placement.keep_waiting_on_host(model)
    placement.keep_sequences_together(model)
    placement.hold_places(model)
    placement.fold_in_subgraphs(model)
    placement.order_downloads(model)
