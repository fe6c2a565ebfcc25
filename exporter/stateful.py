"""`export --stateful`: a model whose state the server keeps between the calls of a sequence."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx_ir
from google.protobuf import text_encoding

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.selection import Selection
from graphferry.exporter.writing import folder
from graphferry.ir.passes.state import ADDED_NAME, find_state, with_state_outside
from graphferry.ir.program import Program
from graphferry.runtime.state_mark import IDLE_MICROSECONDS, METADATA_KEY, StateMark

CONFIG_FILE = "config.pbtxt"

_CONFIG = """\
# In a repository this file is read beside the version folders, and not inside one.
# Each version takes its first state from its own model.onnx.
max_batch_size: 0
sequence_batching {{
  max_sequence_idle_microseconds: {idle}
  control_input {{
    name: {start}
    control {{ kind: CONTROL_SEQUENCE_START bool_false_true: [false, true] }}
  }}
{states}}}
"""
_TRITONS_NAMES = {
    "float16": "FP16",
    "bfloat16": "BF16",
    "float32": "FP32",
    "float64": "FP64",
    "object": "STRING",
}


class StatefulSelection(Selection):
    """Its pruned program has more inputs and outputs, which a `StateMark` in its metadata lists."""

    def pruned(self) -> Program:
        source = _with_state_read(self.source)
        outputs, inputs = self._users_own(self.outputs), self._users_own(self.inputs)
        with source.lock:
            state = find_state(source, outputs, inputs, self.bind)
            if not state:
                raise GraphferryError(
                    "no weight is read and then changed, so there is no state to keep: leave out --stateful"
                )
            program, mark = with_state_outside(source, state)
        program.meta["metadata"] = program.meta.get("metadata", {}) | {METADATA_KEY: mark.as_json()}
        if outputs is not None:
            outputs += [pair.output for pair in mark.pairs]
        if inputs is not None:
            inputs += [mark.start, *(pair.input for pair in mark.pairs)]
        pruned = Selection(program, outputs, inputs, self.bind).pruned()

        assert pruned.report
        notes = [note for note in pruned.report.notes if f"--bind {mark.start}=" not in note]
        notes += [f"{pair.input} and {pair.output} are the weight {pair.weight!r}" for pair in mark.pairs]
        removed = tuple(name for name in pruned.report.removed_weights if name not in state)
        pruned.report = replace(pruned.report, removed_weights=removed, notes=tuple(notes))
        return pruned

    def _users_own(self, names: Sequence[str] | None) -> list[str] | None:
        """The advice on a refusal lists the ends of the pruned program, with those that the state added."""
        if names is None:
            return None
        return [name for name in names if name in self.source or not ADDED_NAME.fullmatch(name)]


def _with_state_read(program: Program) -> Program:
    """Some operators start anew in each call, unless there is a server to keep their state."""
    result = program.clone()
    result.rewrite(
        replace(operator, meta={}) if operator.meta.get("reads_state") else operator
        for operator in result.main.operators
    )
    return result


def refuse_changes_to_state(asked: Signature) -> None:
    """The mark goes by name, and the state that goes out must fit where it comes in."""
    if text := asked.program.meta.get("metadata", {}).get(METADATA_KEY):
        mark = StateMark.from_json(text)
        names = {mark.start, *(name for pair in mark.pairs for name in (pair.input, pair.output))}
        kept = set(asked.public_names()).difference(asked.nchw)
        if changed := sorted(names - kept):
            raise GraphferryError(f"{changed[0]!r} belongs to the state, so it stays as it is")


def update_config(model: onnx_ir.Model, out_dir: Path) -> list[str]:
    """Write the model's config.pbtxt, or remove an earlier export's if it has no state. Return any notes.

    A file that a user has written or edited stays as it is.
    """
    file = out_dir / CONFIG_FILE
    mark = model.metadata_props.get(METADATA_KEY)
    is_ours = _is_unedited(file)
    if not mark:
        if is_ours:
            file.unlink()
        return []
    if not is_ours and (file.exists() or file.is_symlink()):
        return [f"{file} is yours, and stays as it is: the server finds the state in model.onnx"]
    with folder.staging(out_dir) as staged:
        (staged / CONFIG_FILE).write_bytes(_signed(_config(StateMark.from_json(mark), model).encode()))
    return []


def _config(mark: StateMark, model: onnx_ir.Model) -> str:
    types, _ = exported_types(model)
    states = ""
    for pair in mark.pairs:
        names = f"input_name: {_quoted(pair.input)} output_name: {_quoted(pair.output)}"
        dtype = str(types[pair.input].dtype)
        dims = [size if isinstance(size, int) else -1 for size in types[pair.input].shape or ()]
        data_type = f"TYPE_{_TRITONS_NAMES.get(dtype, dtype.upper())}"
        states += f"  state {{ {names} data_type: {data_type} dims: {dims} }}\n"
    return _CONFIG.format(idle=IDLE_MICROSECONDS, start=_quoted(mark.start), states=states)


def _quoted(name: str) -> str:
    return f'"{text_encoding.CEscape(name.encode(), as_utf8=False)}"'


def _signed(text: bytes) -> bytes:
    heading = f"# graphferry export replaces this file unless it has been edited ({zlib.crc32(text):08x})."
    return heading.encode() + b"\n" + text


def _is_unedited(file: Path) -> bool:
    with contextlib.suppress(OSError):
        if file.is_file():
            text = file.read_bytes()
            return text == _signed(text.partition(b"\n")[2])
    return False
