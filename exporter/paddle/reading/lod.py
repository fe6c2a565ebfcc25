"""Make each LoD a variable of its own.

A LoD tensor holds sequences back to back along its first axis, and carries their offsets with it:
[0, 2, 5] for one of two rows and one of three. ONNX tensors carry nothing, so the offsets of `x`
become the variable `x.lod`, and those that group its sequences in turn become `x.lod2`. A rule reads
and writes them through slots named the same way, such as "X.lod". Other operators hand them on.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphferry.exporter.lowering.slots import Slots
from graphferry.exporter.paddle.dialects import import_rules, legacy, pir
from graphferry.exporter.paddle.reading.operators import (
    Writer,
    in_slot,
    legacy_operator,
    out_slot,
    with_input,
    with_output,
)
from graphferry.ir.operator import ABSENT, CORE, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Kind, Type, as_dtype
from graphferry.ir.variable import Variable

_LEVELS = (".lod", ".lod2")  # from the innermost
_UNKNOWN = -1  # in place of a number of levels

# The input whose LoD the results get is the first of these that an operator has.
_MAIN_SLOTS = ("X", "Input", "Ids", "Logits", "Emission", "In", "TargetBox")
# With one of these, an operator takes padded input or counts, and has no use for a LoD.
_LENGTH_SLOTS = frozenset({"HypsLength", "InputLength", "MultiLevelRoIsNum", "ROIs.lod", "RoisNum"})
_TAKE_NESTED = frozenset({"lod_reset", "sequence_erase", "sequence_pool", "sequence_softmax"})
# These give a LoD only to the result of an input that has one.
_ONLY_CHANGE = frozenset({"reorder_lod_tensor_by_rank", "sequence_expand", "shrink_rnn_memory"})
_FILL_BATCH = "fill_constant_batch_size_like"
_DROP = frozenset(
    "edit_distance fused_embedding_seq_pool fusion_seqpool_concat lod_array_length "
    "lod_rank_table lod_tensor_to_array max_sequence_len sequence_pad shape".split()
)
_REARRANGE = frozenset({"merge_lod_tensor", "merge_lod_tensor_infer", "slice_array", "split_lod_tensor"})
# PIR does not say which inputs have a LoD, so only these operators ask for one.
_IN_PIR = frozenset(
    "box_clip crf_decoding ctc_align edit_distance fusion_gru fusion_lstm fusion_seqconv_eltadd_relu gru "
    "im2sequence lstm row_conv sequence_conv sequence_expand sequence_pool sequence_softmax".split()
)


def make_lods_explicit(program: Program) -> None:
    if any(_slots(operator) or operator.type == _FILL_BATCH for operator in program.operators()):
        program.rewrite(_Tracker(program).block(program.main).operators)


def _slots(operator: Operator) -> Slots | None:
    """Return the slots of an operator whose rule reads or writes a LoD."""
    is_aware = operator.dialect == legacy.name or (operator.dialect == pir.name and operator.type in _IN_PIR)
    if not is_aware:
        return None
    import_rules()
    rule = legacy.rules.get(operator.type)
    slots = rule.slots if rule else None
    return slots if slots and any(s.endswith(_LEVELS) for s in (*slots.sources, *slots.results)) else None


class _Tracker:
    """Follows the number of levels that each variable has, as the program runs."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._depth: dict[str, int] = {}
        for variable in program.variables():
            if variable.is_data:
                depth = 1 if "pir_version" in program.meta else variable.type.lod_level
                self._depth[variable.name] = depth if depth <= len(_LEVELS) else _UNKNOWN
                for name in self._lod(variable.name):
                    program[name].is_data = True

    def block(self, block: Block) -> Block:
        operators: list[Operator] = []
        local = set(block.local)
        for operator in block.operators:
            writer = Writer(self._program, operator)
            self._visit(writer, operator)
            operators += writer.operators
            local |= writer.variables
        local.update(
            name + level for name in block.local for level in _LEVELS if name + level in self._program
        )
        return replace(block, operators=tuple(operators), local=frozenset(local))

    def _offsets(self, name: str, level: int) -> str:
        kind = Kind.TENSOR_ARRAY if self._program[name].kind is Kind.TENSOR_ARRAY else Kind.DENSE
        offsets = Variable(self._program, name + _LEVELS[level], Type(as_dtype("int64"), (None,), kind))
        return self._program.add(offsets).name

    def _lod(self, name: str) -> list[str]:
        return [self._offsets(name, level) for level in range(self._depth.get(name, 0))]

    def _visit(self, writer: Writer, operator: Operator) -> None:
        if operator.blocks:
            writer.add(self._with_blocks(operator))
        elif operator.type in ("create_array", "read_from_array", "write_to_array"):
            self._on_arrays(writer, operator)
        elif slots := _slots(operator):
            self._on_sequences(writer, operator.for_inference(), slots)
        elif operator.type == _FILL_BATCH:
            self._on_batch_size(writer, operator)
        else:
            writer.add(operator)
            self._hand_on(writer, operator, operator.outputs)

    def _with_blocks(self, operator: Operator) -> Operator:
        """A variable whose number of levels depends on the path that is taken has no LoD that we know."""
        while True:
            before = dict(self._depth)
            blocks = tuple(self.block(block) for block in operator.blocks)
            written = (name for block in operator.blocks for name in block.outer_writes())
            varying = [n for n in written if before.get(n, _UNKNOWN) not in (_UNKNOWN, self._depth.get(n))]
            if not varying:
                break
            self._depth = before | dict.fromkeys(varying, _UNKNOWN)
        self._depth |= {name: _UNKNOWN for name, depth in before.items() if depth == _UNKNOWN}
        results = [name for block in operator.blocks for name in block.results]
        depth = _UNKNOWN if any(self._depth.get(name) for name in results) else 0
        self._depth |= dict.fromkeys(operator.outputs, depth)
        return replace(operator, blocks=blocks)

    def _on_arrays(self, writer: Writer, operator: Operator) -> None:
        """The LoDs of an array's elements lie in arrays beside it."""
        writer.add(operator)
        source, index = _main_input(operator), in_slot(operator, "I")
        for output in filter(None, operator.outputs):
            if operator.type == "create_array":
                self._depth.pop(output, None)
                for level in range(len(_LEVELS)):
                    new = {"Out": [self._offsets(output, level)]}
                    writer.add(legacy_operator("create_array", {}, new, dtype="int64"))
                continue
            depth = self._depth.get(source, 0)
            is_mixed = operator.type == "write_to_array" and self._depth.get(output, depth) != depth
            self._depth[output] = _UNKNOWN if is_mixed else depth
            for old, target in zip(self._lod(source), self._lod(output), strict=False):
                inputs = {"X": [old], "I": index, "Array": [target] if in_slot(operator, "Array") else []}
                writer.add(legacy_operator(operator.type, inputs, {"Out": [target]}))

    def _on_batch_size(self, writer: Writer, operator: Operator) -> None:
        """The batch size of a LoD tensor is its number of sequences."""
        source = _main_input(operator)
        is_declared = source and self._program[source].type.lod_level
        if is_declared and self._depth.get(source) and not operator.attributes.get("input_dim_idx"):
            if lod := self._lod(source):
                ends = writer.onnx("Slice", lod[0], writer.constant([1]), writer.constant([2**62]))
                operator = replace(
                    operator, inputs=tuple(ends if n == source else n for n in operator.inputs)
                )
            else:
                operator = _refused(operator, source)
        writer.add(operator)
        self._depth |= dict.fromkeys(operator.outputs, 0)

    def _on_sequences(self, writer: Writer, source: Operator, slots: Slots) -> None:
        operator = source if source.dialect == legacy.name else _with_slot_names(source, slots)
        for slot in () if self._is_padded(operator) else sorted(slots.sources):
            if slot.endswith(_LEVELS):
                operator = self._reading(operator, slot, slots)
        own_outputs = operator.outputs
        computed: dict[str, list[str]] = {}
        stays_plain = operator.type in _ONLY_CHANGE and not self._depth.get(_main_input(operator))
        for slot in () if stays_plain or self._copies_a_lod(operator) else sorted(slots.results):
            if slot.endswith(_LEVELS):
                tensors = out_slot(operator, slot.rpartition(".")[0])
                offsets = [writer.variable(Type(as_dtype("int64"), (None,))) for _ in tensors]
                operator = with_output(operator, slot, offsets)
                for tensor, level in zip(tensors, offsets, strict=True):
                    computed.setdefault(tensor, []).append(level)
        writer.add(operator if source.dialect == legacy.name else _by_position(operator, slots))
        for output in own_outputs:
            self._hand_on(writer, operator, [output], computed.get(output, ()))

    def _is_padded(self, operator: Operator) -> bool:
        if operator.type == "row_conv":
            return any(len(self._program[name].shape or ()) == 3 for name in in_slot(operator, "X"))
        lengths = ["Length"] if operator.type == "crf_decoding" else _LENGTH_SLOTS
        return any(in_slot(operator, slot) for slot in lengths)

    def _copies_a_lod(self, operator: Operator) -> bool:
        """`lod_reset` takes the LoD of its Y if that has one, and else its values."""
        if operator.type != "lod_reset":
            return operator.type == "sequence_expand_as"
        references = (self._program[name] for name in in_slot(operator, "Y"))
        return any(
            self._depth.get(y.name) and (y.type.dtype != "int32" or y.type.lod_level) for y in references
        )

    def _reading(self, operator: Operator, slot: str, slots: Slots) -> Operator:
        owner, _, suffix = slot.rpartition(".")
        level, offsets = _LEVELS.index(f".{suffix}"), []
        for name in in_slot(operator, owner):
            takes_nested = operator.type in _TAKE_NESTED or owner + _LEVELS[-1] in slots.sources
            if self._depth.get(name) == _UNKNOWN or (len(self._lod(name)) > 1 and not takes_nested):
                return _refused(operator, name)
            offsets += self._lod(name)[level : level + 1]
        return with_input(operator, slot, offsets)

    def _hand_on(
        self, writer: Writer, operator: Operator, outputs: Sequence[str], computed: Sequence[str] = ()
    ) -> None:
        """Give `outputs` the levels that the operator has computed, and those that it keeps of its input."""
        source = in_slot(operator, "Y")[0] if self._copies_a_lod(operator) else _main_input(operator)
        kept = self._kept_levels(operator, source, bool(computed))
        is_known = kept is not None and len(computed) + len(kept) <= len(_LEVELS)
        for output in filter(None, outputs):
            levels = [*computed, *(kept or ())]
            self._depth[output] = len(levels) if is_known else _UNKNOWN
            if is_known and levels and levels != self._lod(output):
                writer.core("copy", levels, self._lod(output))

    def _kept_levels(self, operator: Operator, source: str, has_new: bool) -> list[str] | None:
        if operator.type in _DROP or not self._depth.get(source):
            return []
        if operator.type in ("sequence_erase", "sequence_pool"):
            return self._lod(source)[1:]
        if has_new and not operator.attributes.get("append"):
            return []
        joins_rows = operator.type == "concat" and operator.attributes.get("axis") == 0
        if self._depth[source] == _UNKNOWN or joins_rows or operator.type in _REARRANGE:
            return None
        is_array = [n and self._program[n].kind is Kind.TENSOR_ARRAY for n in (source, *operator.outputs[:1])]
        return self._lod(source) if is_array[0] == is_array[-1] else None


def _main_input(operator: Operator) -> str:
    if "input_slots" not in operator.meta or operator.dialect == CORE:
        return next(iter(operator.inputs), ABSENT)
    decodes = operator.type == "box_coder" and operator.attributes.get("code_type") == "decode_center_size"
    if decodes and operator.attributes.get("axis") == 1:
        return next(iter(in_slot(operator, "PriorBox")), ABSENT)
    return next((name for slot in _MAIN_SLOTS for name in in_slot(operator, slot)), ABSENT)


def _refused(operator: Operator, name: str) -> Operator:
    reason = (
        f"we cannot follow the LoD of {name!r}, or it has too many levels. "
        "Set it with `lod_reset`, or end the model before this operator"
    )
    return replace(operator, meta={**operator.meta, "refusal": reason})


def _with_slot_names(operator: Operator, slots: Slots) -> Operator:
    """One rule serves both formats, so the legacy slots name PIR's operands and results in order."""
    meta = operator.meta.copy()
    meta["input_slots"] = tuple(choices[0] for choices in slots.choices[: len(operator.inputs)])
    meta["output_slots"] = slots.results[: len(operator.outputs)]
    return replace(operator, meta=meta)


def _by_position(operator: Operator, slots: Slots) -> Operator:
    inputs = [next(iter(in_slot(operator, choices[0])), ABSENT) for choices in slots.choices]
    outputs = [next(iter(out_slot(operator, slot)), ABSENT) for slot in slots.results]
    meta = operator.meta.copy()
    del meta["input_slots"], meta["output_slots"]
    return replace(operator, inputs=tuple(inputs), outputs=tuple(outputs), meta=meta)
