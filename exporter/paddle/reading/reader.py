"""Read a Paddle model: its program in either format, then its weights in any layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.paddle.reading.array_dtypes import settle_array_dtypes
from graphferry.exporter.paddle.reading.files import ModelFiles
from graphferry.exporter.paddle.reading.legacy_reader import read_legacy
from graphferry.exporter.paddle.reading.lod import make_lods_explicit
from graphferry.exporter.paddle.reading.pickles import read_pickle
from graphferry.exporter.paddle.reading.pir_reader import read_pir
from graphferry.exporter.paddle.reading.quantized import declare_as_stored, settle_quantization
from graphferry.exporter.paddle.reading.records import read_records
from graphferry.ir.program import Program
from graphferry.ir.types import Kind, Type
from graphferry.ir.variable import Variable
from graphferry.ir.weights import Weight


def read(files: ModelFiles) -> Program:
    try:
        program = (read_pir if files.is_pir else read_legacy)(files.program.read_bytes())
        settle_array_dtypes(program)
        make_lods_explicit(program)
    except GraphferryError as error:
        raise GraphferryError(f"cannot read {files.program}: {error}") from None
    variables = [v for v in program.variables() if v.persistable and v.kind is Kind.DENSE]
    stored = _stored_weights(files, sorted(variable.name for variable in variables))
    declare_as_stored(program, stored)
    for variable in variables:
        if variable.name in stored:
            _attach(variable, stored[variable.name], files.program)
    if not files.is_pir:
        settle_quantization(program)
    return program


def _stored_weights(files: ModelFiles, names: Sequence[str]) -> Mapping[str, Weight]:
    if files.combined:
        records = read_records(files.combined)
        if len(records) != len(names):
            cause = "they were not saved together"
            if len(records) < len(names):
                cause = f"it has been cut off, or {cause}. Copy or download it again"
            raise GraphferryError(
                f"{files.combined} holds {len(records)} weights, but {files.program.name} has {len(names)}: "
                + cause
            )
        return dict(zip(names, records, strict=True))  # the file has no names, only their sorted order
    if files.pickles:
        return {name: array for file in files.pickles for name, array in read_pickle(file).items()}
    # Only what the folder lists, so that a variable's name cannot lead anywhere else.
    beside = {file.name: file for file in files.program.parent.iterdir() if file.is_file()}
    stored = {name: record for name in names if name in beside for record in read_records(beside[name])}
    if names and not stored:
        expected = f"{files.program.stem}.pdiparams" if files.program.suffix else "__params__"
        raise GraphferryError(f"the weights of {files.program} are missing: expected {expected} beside it")
    return stored


def _attach(variable: Variable, weight: Weight, program_file: Path) -> None:
    declared = variable.type
    if isinstance(weight, np.ndarray) and weight.dtype == "uint16" and str(declared.dtype) == "bfloat16":
        weight = weight.view(variable.dtype)
    found = Type(weight.dtype, weight.shape)
    # Releases disagree on whether one number has rank 0 or 1, and on the size of an RNN's random state.
    is_free = declared.element_count == found.element_count == 1 or declared.element_count == 0
    if not is_free and (str(declared.dtype) != str(found.dtype) or not declared.admits(weight.shape)):
        raise GraphferryError(
            f"{variable.name!r} is {declared} in {program_file}, but its saved weight is {found}: "
            "they were not saved together"
        )
    variable.type, variable.weight = replace(declared, dtype=weight.dtype, shape=weight.shape), weight
