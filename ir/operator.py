"""Operators and blocks. Both are immutable and name their variables, so programs can share them."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, cast

ABSENT = ""  # in place of a variable's name: an optional input or output that is left out
MAX_NESTING = 64  # of blocks
# Of the branches and loops that are built. protobuf reads 31 subgraphs, and an operator may need one.
MAX_GRAPH_NESTING = 30

ONNX = "onnx"
CUSTOM = "graphferry"

# The dialect of the few operators that passes must understand:
#   copy(x) -> x
#   constant() -> the attribute `value`
#   undefined() -> a variable that nothing has set yet on this path
#   if(condition) -> the results of the first block, or else of the second
#   while(condition, *state) -> state; its block takes the state and gives (condition, *state)
#   for(limit, condition, *state) -> (*state, *stacked rows): ONNX's Loop. Its block takes the step's number
#                 and the state, and gives (condition, *state, *rows)
#   map(count) -> each result of its block, which takes a step's number, stacked over the steps; or, at the
#                 positions in the attribute `joined`, concatenated
#   call(*arguments) -> the results of its block, which other calls may share
# A block may also read and write the variables of the blocks around it.
CORE = "core"


class Role(enum.StrEnum):
    """The part of training that an operator belongs to."""

    FORWARD = "forward"
    LOSS = "loss"
    BACKWARD = "backward"
    OPTIMIZE = "optimize"
    SCHEDULE = "schedule"
    RPC = "rpc"
    DISTRIBUTED = "distributed"

    @property
    def is_training(self) -> bool:
        return self not in (Role.FORWARD, Role.LOSS)


class SavedBy(TypedDict, total=False):
    """The release that saved a model. A rule asks, where its operator's answer changed between releases."""

    paddle_version: int  # of a legacy program: 2_006_000 is 2.6.0, and 0 a build between releases
    pir_version: int
    tensorflow_version: str
    keras_version: str
    onnx_ir_version: int


class OperatorMeta(TypedDict, total=False):
    """Optional facts. Through these a reader tells `prune` what it must know of a framework's operator.

    The keys are part of the saved format.
    """

    scope: str  # a path such as "encoder/layer_1"
    location: str  # the file and line that built it
    input_slots: tuple[str, ...]  # for each input, the name of its slot, where a framework names them
    output_slots: tuple[str, ...]
    inference: Operator  # what takes its place in inference mode
    reads_state: bool  # it reads what an earlier call left, so a stateful export passes over its `inference`
    after: tuple[str, ...]  # in a program that runs on demand: variables that are computed before it runs
    recodes: bool  # it only changes how its operand's numbers are stored, as between levels and floats
    note: str  # reported if it survives pruning
    refusal: str  # why it must not survive pruning
    serves: tuple[str, str]  # the parameter and the gradient that it updates or computes
    forward: tuple[str, str]  # of a gradient's operator: the type and first output of the one that it is for
    device: str  # "cpu" keeps it there. Other values, such as TensorFlow's, change nothing
    capture: str  # "1" asks for its capture in a CUDA graph
    stream: str  # the name of the CUDA stream that it runs on
    precision: str  # "fp32" keeps it out of a conversion to fp16
    kernel: str  # "standard" exports a custom op as its standard body
    gradient: str  # the rule that differentiates it, in place of its own
    source: tuple[int, int]  # its block and position in the program that it was pruned from
    saved_by: SavedBy  # for it and for the operators in its blocks, in place of the program's own


DEVICES = r"cpu|cuda(:\d+)?"
PLACEMENT = ("device", "capture", "stream")  # the keys that say where an operator runs
MARKS = (*PLACEMENT, "precision")  # those that its ONNX nodes get as the metadata `graphferry.KEY`
_OF_THE_TRAINING_FORM = ("inference", "input_slots", "output_slots", "note")


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    """One step of a program, in any dialect, whether or not we can export it."""

    dialect: str
    type: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    blocks: tuple[Block, ...] = ()
    role: Role = Role.FORWARD
    meta: OperatorMeta = field(default_factory=OperatorMeta)

    @property
    def full_type(self) -> str:
        return f"{self.dialect}.{self.type}"

    @property
    def label(self) -> str:
        """How a message points a user to this operator."""
        name = next(filter(None, self.outputs), self.type)
        where = self.meta.get("location") or self.meta.get("scope")
        return f"{name} at {where}" if where and not name.startswith(f"{where}/") else name

    @property
    def only_passes_on(self) -> bool:
        return self.is_core("copy") or self.meta.get("recodes", False)

    @property
    def placement(self) -> OperatorMeta:
        """Where it was asked to run. TensorFlow's devices only record where a model was trained."""
        meta: Mapping[str, Any] = self.meta
        marks = {key: meta[key] for key in PLACEMENT if key in meta}
        if not re.fullmatch(DEVICES, marks.get("device", "cpu")):
            del marks["device"]
        return cast(OperatorMeta, marks)

    def is_core(self, type: str) -> bool:
        return self.type == type and self.dialect == CORE

    def for_inference(self) -> Operator:
        """Return what takes its place in inference mode."""
        form = self.meta.get("inference")
        if form is None:
            return self
        inherited = {key: value for key, value in self.meta.items() if key not in _OF_THE_TRAINING_FORM}
        return replace(form, role=self.role, meta=cast(OperatorMeta, inherited) | form.meta)

    def reads(self) -> list[str]:
        """Return its inputs, and the outer variables that its blocks may read."""
        inner = (name for block in self.blocks for name in block.outer_reads())
        return [*filter(None, self.inputs), *inner]

    def renamed(self, names: Mapping[str, str]) -> Operator:
        """Return the same operator over other variables."""
        meta = self.meta.copy()
        if "inference" in meta:
            meta["inference"] = meta["inference"].renamed(names)
        inputs, outputs = _renamed(self.inputs, names), _renamed(self.outputs, names)
        blocks = tuple(block.renamed(names) for block in self.blocks)
        return replace(self, inputs=inputs, outputs=outputs, blocks=blocks, meta=meta)

    def writes(self) -> list[str]:
        """Return its outputs, and the outer variables that its blocks may write."""
        inner = (name for block in self.blocks for name in block.outer_writes())
        return [*filter(None, self.outputs), *inner]


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Operators in the order in which they run. `local` names the variables that live only here."""

    operators: tuple[Operator, ...] = ()
    parameters: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    local: frozenset[str] = frozenset()

    def walk(self) -> Iterator[Operator]:
        """Yield every operator, each followed by those of its blocks."""
        for operator in self.operators:
            yield operator
            for block in operator.blocks:
                yield from block.walk()

    def depth(self, *, with_calls: bool = True) -> int:
        """Return how deep the blocks in it are nested. ONNX has a call's body in its place."""
        depths = (
            block.depth(with_calls=with_calls) + (with_calls or not operator.is_core("call"))
            for operator in self.operators
            for block in operator.blocks
        )
        return max(depths, default=0)

    def outer_writes(self) -> list[str]:
        names = (name for operator in self.operators for name in operator.writes())
        return [name for name in dict.fromkeys(names) if name not in self.local]

    def outer_reads(self) -> list[str]:
        names = [*(name for operator in self.operators for name in operator.reads()), *self.results]
        return [name for name in dict.fromkeys(names) if name not in self.local]

    def renamed(self, names: Mapping[str, str]) -> Block:
        operators = tuple(operator.renamed(names) for operator in self.operators)
        local = frozenset(_renamed(self.local, names))
        return Block(operators, _renamed(self.parameters, names), _renamed(self.results, names), local)


def _renamed(old: Iterable[str], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(name, name) for name in old)
