"""The whole path from a model to an exported folder."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import onnx_ir

from graphferry.custom_ops import with_our_library
from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError
from graphferry.exporter.advice import advice_on_refusal
from graphferry.exporter.barriers import notes_on_passes
from graphferry.exporter.cuts import types_at_cuts
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.garbage import full_collections_postponed
from graphferry.exporter.loading import find_model, read, signatures_of
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.precision.accuracy import Accuracy
from graphferry.exporter.precision.reducing import MAX_ERROR, Reduction, reduced
from graphferry.exporter.precision.samples import Samples
from graphferry.exporter.rewrites.opsets.conversion import check_opset
from graphferry.exporter.selection import Selection
from graphferry.exporter.signatures import every
from graphferry.exporter.stages import PRECISIONS, first_stages, last_stages, stages
from graphferry.exporter.stateful import StatefulSelection, refuse_changes_to_state, update_config
from graphferry.exporter.writing import folder
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.program import Program, Reference
from graphferry.ir.report import PruneReport
from graphferry.ir.types import Dim, Type


class ExportError(GraphferryError):
    """A model was read, but cannot be exported."""

    def __init__(self, model: object, reason: str) -> None:
        super().__init__(str(model), reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"cannot export {self.args[0]}: {self.reason}"


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    path: Path
    inputs: Mapping[str, Type]
    outputs: Mapping[str, Type]
    custom_ops: tuple[str, ...]
    report: PruneReport | None
    optional_inputs: tuple[str, ...] = ()  # those of `inputs` that have a default
    # With `all_signatures`: those that were exported, the one described above first, and why others were not.
    signatures: tuple[str, ...] = ()
    problems: Mapping[str, str] = field(default_factory=dict)
    accuracy: Accuracy | None = None  # with a precision other than fp32
    accuracy_by_signature: Mapping[str, Accuracy] = field(default_factory=dict)  # with `all_signatures` too


@full_collections_postponed()
def export(
    source: str | os.PathLike[str] | Program,
    out_dir: str | os.PathLike[str],
    *,
    inputs: Sequence[Reference] | None = None,
    outputs: Sequence[Reference] | None = None,
    signature: str | None = None,
    all_signatures: bool = False,
    stateful: bool = False,
    tag: str | None = None,
    bind: Mapping[Any, Any] | None = None,
    shapes: Mapping[Any, Sequence[Dim]] | None = None,
    rename: Mapping[Any, str] | None = None,
    nchw: Sequence[Reference] | None = None,
    opset: int | None = None,
    precision: Literal["fp32", "fp16", "int8"] = "fp32",
    samples: Samples | None = None,
    max_error: float | None = None,
    portable: bool = False,
    op_libraries: Sequence[str | os.PathLike[str]] = (),
    check: bool = True,
    progress: folder.Progress = folder.quietly,
) -> Export:
    """Prune a model or a program for inference and write `out_dir/model.onnx`.

    `signature` and `tag` are those of `load`; `inputs`, `outputs` and `bind` those of `Program.prune`.
    `shapes` narrows the inputs' shapes, `rename` gives inputs and outputs other names, and those in `nchw`
    change from channels last to channels first. `portable` writes standard operators only. `check` loads
    and tries the result, with the kernels of the user's own ops from `op_libraries`. `progress` gets each
    stage's name, and the share of it that is done. If anything is refused, `out_dir` stays as it was.

    With a `precision` other than fp32, the result's `accuracy` has the error of each output, on `samples` or
    else on made-up inputs. A sample is one run's arrays by name, or the path of an .npz file, a picture or a
    folder of those. With samples, int8 also calibrates convolutions, and keeps layers in float32 until no
    output's relative error is over `max_error`, which is 0.1 by default.

    `all_signatures` writes each of a SavedModel's signatures, on one copy of the weights. One that is
    refused is listed in the result's `problems`; only if all are is that an error.

    `stateful` turns the weights that a call reads and then changes into state that the server keeps for each
    sequence of calls, and writes a `config.pbtxt` for that, unless `out_dir` has a user's own.
    """
    opset = OPSET if opset is None else opset
    check_opset(opset)
    _check_precision(precision, samples, max_error, stateful)
    if isinstance(source, Program) and (signature or tag):
        raise GraphferryError("a program has one signature: give `signature` and `tag` to graphferry.load")
    if all_signatures:
        every.refuse_options_for_one(
            signature=signature,
            stateful=stateful,
            inputs=inputs,
            outputs=outputs,
            bind=bind,
            shapes=shapes,
            rename=rename,
            nchw=nchw,
            samples=samples is not None,
        )
    reduction = Reduction(precision, samples, MAX_ERROR if max_error is None else max_error, check, progress)
    convert = functools.partial(_to_measured_onnx, portable=portable, opset=opset, reduction=reduction)
    progress("Reading", None)
    if isinstance(source, Program):
        program = source
    else:
        found = find_model(Path(source))
        folder.refuse_to_replace(found.model.main_file, Path(out_dir))
        if all_signatures and (index := signatures_of(found, tag)):
            with _as_export_error(source):
                unmeasured = functools.partial(
                    to_onnx, portable=portable, for_speed=True, precision=precision, opset=opset
                )
                job = every.Job(
                    convert, unmeasured, portable, with_our_library(op_libraries), check, progress
                )
                written = every.export_all(found, index, tag, Path(out_dir), job)
                update_config(written.model, Path(out_dir))
            result = _described(Path(out_dir) / folder.MODEL_FILE, written.model, written.report)
            return replace(
                result,
                signatures=written.signatures,
                problems=written.problems,
                accuracy=written.accuracy.get(written.signatures[0]),
                accuracy_by_signature=written.accuracy,
            )
        program = read(found, signature, tag)
    with _as_export_error("the program" if source is program else source):
        progress("Pruning", None)
        selection = (StatefulSelection if stateful else Selection).of(program, outputs, inputs, bind)
        pruned = selection.pruned()
        progress("Converting", None)
        asked = Signature.asked(pruned, shapes, rename, nchw, found=types_at_cuts(program, pruned, bind))
        refuse_changes_to_state(asked)
        libraries = with_our_library(op_libraries)
        with advice_on_refusal(selection, asked, portable=portable):
            model, accuracy = convert(asked, libraries=libraries)
        path = folder.write(model, Path(out_dir), libraries, load=check, progress=progress)
        notes = update_config(model, Path(out_dir))
    return replace(_described(path, model, pruned.report, notes), accuracy=accuracy)


def _check_precision(
    precision: str, samples: Samples | None, max_error: float | None, stateful: bool
) -> None:
    if not isinstance(precision, str) or precision not in PRECISIONS:
        raise GraphferryError(f"the precision must be 'fp32', 'fp16' or 'int8', not {precision!r}")
    if samples is not None and precision == "fp32":
        raise GraphferryError("`samples` are for the precisions 'fp16' and 'int8': choose one, or give none")
    if samples is not None and stateful:
        raise GraphferryError("`samples` are single runs, with no state: leave them out, or `stateful`")
    if max_error is not None and (samples is None or precision != "int8"):
        raise GraphferryError("`max_error` needs `samples` to be measured on, and the precision 'int8'")
    if max_error is not None and not (isinstance(max_error, numbers.Real) and max_error >= 0):
        raise GraphferryError(f"`max_error` must be a share such as 0.05, not {max_error!r}")


@contextlib.contextmanager
def _as_export_error(source: object) -> Iterator[None]:
    try:
        yield
    except GraphferryError as error:
        raise ExportError(source, str(error)) from None


def _described(
    path: Path, model: onnx_ir.Model, report: PruneReport | None, notes: Sequence[str] = ()
) -> Export:
    custom_ops = sorted({node.op_type for node in model.graph.all_nodes() if node.domain})
    input_types, output_types = exported_types(model)
    report = report and replace(report, notes=(*report.notes, *notes_on_passes(model), *notes))
    optional = tuple(name for name in input_types if name in model.graph.initializers)
    return Export(path, input_types, output_types, tuple(custom_ops), report, optional)


def _to_measured_onnx(
    signature: Signature, *, portable: bool, opset: int, reduction: Reduction, libraries: Sequence[Path]
) -> tuple[onnx_ir.Model, Accuracy | None]:
    if reduction.precision == "fp32":
        return to_onnx(signature, portable=portable, for_speed=True, opset=opset, libraries=libraries), None
    model = lower(signature, find_dialect, portable=portable, libraries=libraries)
    for stage in first_stages(portable=portable, for_speed=True):
        stage(model)
    return reduced(
        model, signature, last_stages(portable=portable, for_speed=True, opset=opset), libraries, reduction
    )


def to_onnx(
    signature: Signature,
    *,
    portable: bool,
    for_speed: bool = False,
    precision: str = "fp32",
    opset: int = OPSET,
    writer: GraphWriter | None = None,
    libraries: Sequence[Path] = (),
) -> onnx_ir.Model:
    """Lower a program, and take the model through the stages that these options ask for."""
    model = lower(signature, find_dialect, portable=portable, writer=writer, libraries=libraries)
    for stage in stages(portable=portable, for_speed=for_speed, precision=precision, opset=opset):
        stage(model)
    signature.store_defaults(model)
    return model
