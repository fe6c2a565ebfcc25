"""Run a block again, on the way back, for the intermediate values that its gradients need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, scopes
from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import CORE, ONNX, Block, Operator, Role
from graphferry.ir.passes.inline import inlined
from graphferry.ir.variable import Variable

_OTHER_NUMBERS = "the gradient of its branch or loop runs it again, and it would draw other numbers"


class Replay:
    """A block's operators, added to the block that is being built, over variables of their own.

    It changes nothing outside itself. The counter of random numbers is one of the values that it is given,
    so it draws what the first run drew.
    """

    def __init__(self, block: Block, values: Mapping[str, Variable], origins: Mapping[str, str]) -> None:
        """`values` has the parameters and the outer variables, as the block found them."""
        self._program = scopes.default_program()
        self.parameters = block.parameters
        self.origins = dict(origins)  # for each variable of a replay: the one of the forward pass
        self._names = {name: self._new_local(name) for name in sorted(block.local)}
        for name in dict.fromkeys([*block.outer_reads(), *block.outer_writes(), *values]):
            if name not in block.local:
                self._names[name] = self._new_local(name)
                self[name].meta.pop("clip", None)  # That is for its whole gradient, and this is a part.
        for name, value in values.items():
            builder.append(self._program, Operator(CORE, "copy", (value.name,), (self._names[name],)))

        own = [self._again(operator, in_training=False).renamed(self._names) for operator in block.operators]
        self.operators = [
            replace(
                operator,
                role=Role.BACKWARD,
                meta=operator.meta | {"forward": origin_of(operator, self.origins)},
            )
            for operator in inlined(own, self._new_local)
        ]
        host = scopes.current().blocks[-1]
        self.start = len(host.operators)  # where they are in that block
        host.operators += self.operators

    def __getitem__(self, name: str) -> Variable:
        """Return what stands for one of the block's variables."""
        return self._program[self._names[name]]

    def _new_local(self, name: str) -> str:
        original = self._program[name]
        local = builder.temporary(self._program, name.rpartition("/")[2], original.type)
        local.stop_gradient = original.stop_gradient
        if "clip" in original.meta and not original.persistable:
            local.meta["clip"] = original.meta["clip"]
        self.origins[local.name] = self.origins.get(name, name)
        return local.name

    def _again(self, operator: Operator, *, in_training: bool) -> Operator:
        """Return an operator that gives the same results as this one did, in either mode."""
        if _is_drawn_by_the_runtime(operator):
            raise GraphferryError(
                f"it holds {operator.full_type} ({operator.label}), whose numbers cannot be drawn again. "
                "Draw them outside it"
            )
        in_training = in_training or operator.role.is_training
        meta = operator.meta.copy()
        if in_training and any(name and self._program[name].persistable for name in operator.outputs):
            meta["inference"] = Operator(CORE, "copy", operator.outputs, operator.outputs)  # It is not made.
        elif "inference" in meta and _is_drawn_by_the_runtime(inference := meta["inference"]):
            meta["inference"] = replace(inference, meta=inference.meta | {"refusal": _OTHER_NUMBERS})
        blocks = tuple(
            replace(
                block, operators=tuple(self._again(op, in_training=in_training) for op in block.operators)
            )
            for block in operator.blocks
        )
        return replace(operator, blocks=blocks, meta=meta)


def origin_of(operator: Operator, origins: Mapping[str, str]) -> tuple[str, str]:
    """Return the type and the first output of the forward operator that this one is, or replays."""
    output = next(iter(operator.writes()), "")
    return operator.type, origins.get(output, output)


def _is_drawn_by_the_runtime(operator: Operator) -> bool:
    if operator.dialect == ONNX and operator.type == "Dropout":
        return any(operator.inputs[2:])
    is_ours = operator.dialect == ONNX and operator.type in RANDOM
    return is_ours or operator.meta.get("note", "").startswith("is random")
