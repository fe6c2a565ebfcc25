"""Read PIR JSON, the program format of Paddle 3."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.paddle.dtypes import known_dtype
from graphferry.exporter.paddle.reading.modes import with_inference_facts
from graphferry.ir.operator import ABSENT, CORE, MAX_NESTING, Block, Operator, OperatorMeta, Role
from graphferry.ir.passes.verify import is_whole
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Kind, Type
from graphferry.ir.variable import Variable

Json = dict[str, Any]

NEWEST_VERSION = 4
_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}
_SPECIAL_NUMBERS = {"INF": float("inf"), "-INF": float("-inf"), "NaN": float("nan")}
_OPTIMIZERS = frozenset(
    "adadelta_ adagrad_ adam_ adamax_ adamw_ asgd_ average_accumulates_ check_finite_and_unscale_ "
    "fused_adam_ lamb_ lars_momentum_ merged_adam_ merged_momentum_ momentum_ nadam_ radam_ rmsprop_ "
    "rprop_ sgd_ update_loss_scaling_".split()
)
# An operator whose name ends in "_" overwrites its first operand with its first result, except for these.
_OVERWRITES = {
    "array_pop": {0: 0},
    "assign_out_": {0: 1},
    "where_": {0: 1},
    "rnn_": {1: 4},
    "batch_norm_": {1: 1, 2: 2},
    "sync_batch_norm_": {1: 1, 2: 2},
}


def read_pir(data: bytes) -> Program:
    try:
        document = json.loads(data)
        version = document["base_code"]["version"]
        if version > NEWEST_VERSION:
            raise GraphferryError(
                f"it is PIR version {version}, and the newest that we know is {NEWEST_VERSION}"
            )
        return _Reader(document["program"]["regions"][0], version).program
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise GraphferryError(
            f"its JSON is damaged or cut off ({error}). Copy or download it again"
        ) from None
    except RecursionError:
        raise GraphferryError("its JSON is nested too deep") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise GraphferryError(
            f"a part of its PIR program is missing or malformed ({type(error).__name__}: {error})"
        ) from None


class _Reader:
    def __init__(self, region: Json, version: int) -> None:
        self.program = Program(seed=0)
        self.program.meta["pir_version"] = version
        self._variables = {0: ABSENT}  # by the file's value number
        self._roles: dict[str, Role] = {}  # of the variables that training computes
        self._locals: list[set[str]] = []
        self._inputs: list[str] = []
        self._fetches: list[tuple[int, Output]] = []
        self.program.append(*self._block(region).operators)
        self.program.outputs = tuple(output for _, output in sorted(self._fetches))
        self.program.inputs = tuple(self._inputs) if self._fetches else ()

    def _block(self, region: Json) -> Block:
        if len(self._locals) > MAX_NESTING:
            raise GraphferryError(f"its blocks are nested more than {MAX_NESTING} deep")
        self._locals.append(set())
        (block,) = region["blocks"] or [{"args": [], "ops": []}]
        parameters = tuple(self._define(argument["#"], argument["TT"]) for argument in block["args"])
        operators, results = [], ()  # type: list[Operator], tuple[str, ...]
        for op in block["ops"]:
            if op["#"] == "2.yield":
                results = self._operands(op)
            elif operator := self._operator(op):
                operators.append(operator)
        return Block(tuple(operators), parameters, results, frozenset(self._locals.pop()))

    def _define(self, number: int, value_type: Json) -> str:
        name = self.program.unique_name(f"%{number}")
        self._variables[number] = self.program.add(Variable(self.program, name, _type(value_type))).name
        self._locals[-1].add(name)
        return name

    def _define_named(self, result: Json, name: str, **flags: bool) -> None:
        variable = Variable(self.program, _name(name), _type(result["TT"]), **flags)  # type: ignore[arg-type]
        self._variables[result["%"]] = self.program.add(variable).name

    def _operands(self, op: Json) -> tuple[str, ...]:
        return tuple(self._variables[operand["%"]] for operand in op["I"])

    def _operator(self, op: Json) -> Operator | None:
        if op["#"] == "p":
            persistable, stop_gradient, _ = op.get("OA", (True, False, True))
            self._define_named(
                op["O"], op["A"][3], persistable=bool(persistable), stop_gradient=bool(stop_gradient)
            )
            return None
        attributes = {entry["N"]: _attribute(entry["AT"]) for entry in op["A"]}
        inputs = self._operands(op)
        if op["#"] in ("1.data", "1.feed"):
            is_state = any(
                entry["N"] == "persistable" and any(_attribute(entry["AT"])) for entry in op.get("OA", ())
            )
            is_data = not is_state
            self._define_named(
                op["O"][0], attributes["name"], persistable=is_state, is_data=is_data, need_check_feed=is_data
            )
            self._inputs += [attributes["name"]] * is_data
            return None
        if op["#"] == "1.fetch":
            self._fetches.append((int(attributes["col"]), Output(_name(attributes["name"]), inputs[0])))
            return None
        if op["#"] == "0.shadow_output":
            name = self.program.unique_name(_name(attributes["output_name"]))
            self.program.add(Variable(self.program, name, self.program[inputs[0]].type))
            return Operator(CORE, "copy", inputs, (name,), role=self._role("", inputs))
        return self._computation(op, inputs, attributes)

    def _computation(self, op: Json, inputs: tuple[str, ...], attributes: Json) -> Operator:
        dialect, op_type = op["#"].split(".", 1)
        blocks = tuple(self._block(region) for region in op.get("regions", ()))
        overwrites = _OVERWRITES.get(op_type, {0: 0} if op_type.endswith("_") and inputs else {})
        outputs = []
        for position, result in enumerate(op["O"]):
            if (
                position in overwrites
            ):  # Later readers of either number see one value, so both name one variable.
                self._variables[result["%"]] = inputs[overwrites[position]]
            else:
                self._define(result["%"], result["TT"])
            outputs.append(self._variables[result["%"]])
        role = self._role(op_type, inputs)
        if role.is_training:
            self._roles.update(
                (name, role) for name in outputs if name and not self.program[name].persistable
            )
        meta = OperatorMeta()
        if scope := str(attributes.pop("struct_name", "")).strip("/"):
            meta["scope"] = scope
        operator = Operator(
            _DIALECTS.get(dialect, dialect), op_type, inputs, tuple(outputs), attributes, blocks, role, meta
        )
        if op["#"] == "1.full" and attributes.get("shape") == [] and self.program[outputs[0]].shape:
            # `to_static` starts a loop's variable that is not bound yet as a 0 with the later type.
            return Operator(CORE, "undefined", (), operator.outputs, role=role)
        if op["#"] in ("1.if", "1.while", "1.pylayer"):
            return _control_flow(operator)
        return with_inference_facts(operator, self.program)

    def _role(self, op_type: str, inputs: Sequence[str]) -> Role:
        """PIR records no roles. Training is the gradient and optimizer operators, and their readers."""
        read = {self._roles.get(name) for name in inputs}
        if op_type in _OPTIMIZERS or Role.OPTIMIZE in read:
            return Role.OPTIMIZE
        return (
            Role.BACKWARD if op_type.rstrip("_").endswith("_grad") or Role.BACKWARD in read else Role.FORWARD
        )


def _control_flow(operator: Operator) -> Operator:
    core = replace(operator, dialect=CORE, attributes={})
    if operator.type == "pylayer":  # Its block is the forward pass, and reads the outer values.
        core = replace(core, type="call", inputs=(), blocks=operator.blocks[:1])
    if not is_whole(core):
        raise GraphferryError(f"the blocks of its `{operator.type}` do not match that operator's values")
    return core


def _name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise GraphferryError(f"{name!r:.60} is not a name")
    return name


def _type(value_type: Json) -> Type:
    kind = {"0.t_dtensor": Kind.DENSE, "1.t_dense_tensor_array": Kind.TENSOR_ARRAY}.get(value_type["#"])
    if kind is None:
        return Type(kind=Kind.OPAQUE)
    element, dims, *_ = value_type["D"]
    if kind is Kind.TENSOR_ARRAY:  # Its recorded shape is that of some write, or of none.
        return Type(known_dtype(element["#"]), None, kind)
    return Type(known_dtype(element["#"]), tuple(int(size) if size >= 0 else None for size in dims), kind)


def _attribute(attribute: Json) -> Any:
    if "VD" in attribute:
        return _SPECIAL_NUMBERS[attribute["VD"]]
    if attribute["#"] == "0.a_array":
        return [_attribute(item) for item in attribute["D"]]
    return attribute.get("D")
