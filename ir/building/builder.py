"""Adding variables and operators to a program. A mistake is refused by the call that makes it."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.ir.building import scopes
from graphferry.ir.onnx import custom
from graphferry.ir.onnx.inference import hashable, infer
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.operator import ABSENT, CORE, CUSTOM, ONNX, Block, Operator, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Array, Dim, Type, as_array, as_dtype, as_shape, is_float
from graphferry.ir.variable import Variable

_NOT_THE_USERS = ("graphferry.ir", "graphferry.errors", "contextlib", "numpy.")  # modules that pass calls on
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def data(
    name: str,
    shape: Sequence[Dim],
    dtype: npt.DTypeLike = "float32",
    *,
    default: npt.ArrayLike | None = None,
    need_check_feed: bool = True,
) -> Variable:
    """Declare an input. A name in `shape` is a size that must be the same wherever it appears.

    Callers may leave out an input that has a `default`. Without `need_check_feed`, a session takes
    other sizes too.
    """
    program = scopes.default_program()
    value_type = Type(as_dtype(dtype), as_shape(shape))
    wanted = Variable(program, _checked(name), value_type, is_data=True, need_check_feed=need_check_feed)
    if default is not None:
        array = as_array(default, value_type.dtype)
        if array.ndim == 0 and value_type.element_count == 1:
            array = array.reshape((1,) * wanted.rank)
        if not value_type.admits(array.shape):
            raise GraphferryError(f"{name!r} is {value_type}, so its default cannot be {Type.of(array)}")
        wanted.meta["default"] = array
    variable = program.add(wanted)
    if not variable.is_data:
        raise GraphferryError(f"{name!r} is already a variable, and not an input")
    if hashable(variable.meta.get("default")) != hashable(wanted.meta.get("default")):
        raise GraphferryError(f"{name!r} is already declared, with another default")
    return variable


def parameter(name: str, array: npt.ArrayLike, *, trainable: bool = True) -> Variable:
    """Declare a weight, with its first value. Declaring it again, just the same, returns the same weight."""
    program = scopes.default_program()
    value = as_array(array)
    is_fixed = not (trainable and is_float(value.dtype))
    name = scopes.current().qualify(_checked(name))
    wanted = Variable(
        program, name, Type(value.dtype, value.shape), persistable=True, stop_gradient=is_fixed, weight=value
    )
    scopes.claim(name)
    sharing = scopes.current().sharing_of(name)
    if sharing and sharing.has_weights:
        return _shared_weight(wanted, sharing.path)
    if sharing:
        wanted.meta["shared_in"] = sharing.path
    variable = program.add(wanted)
    if variable is wanted or (variable.persistable and np.array_equal(variable.numpy(), value)):
        return variable
    raise GraphferryError(f"{name!r} is already declared, with another value")


def _shared_weight(wanted: Variable, owner: str) -> Variable:
    program, name = wanted.program, wanted.name
    if name not in program or not program[name].persistable:
        raise GraphferryError(
            f"the calls of {owner!r} share their weights, but the first made no {name!r}: "
            "each call must use the same layers, in the same order"
        )
    if program[name].type != wanted.type:
        raise GraphferryError(
            f"the calls of {owner!r} share their weights, but {name!r} is {program[name].type}, "
            f"and this call needs {wanted.type}"
        )
    return program[name]


def new_weight(name: str, array: npt.ArrayLike, *, trainable: bool = True) -> Variable:
    """Declare a weight under the first free name like `name`."""
    wanted = scopes.current().qualify(name)
    unique = scopes.shared_name(wanted) or scopes.default_program().unique_name(wanted)
    with scopes.changed(path=""):
        return parameter(unique, array, trainable=trainable)


def constant(
    value: npt.ArrayLike, dtype: npt.DTypeLike | None = None, *, name: str | None = None
) -> Variable:
    program = scopes.default_program()
    array = as_array(value, None if dtype is None else as_dtype(dtype))
    return _constant(program, array, name)


def _constant(program: Program, array: Any, name: str | None = None) -> Variable:
    return emit(program, CORE, "constant", (), [Type.of(array)], {"value": array}, name=name)[0]


class _Assignment(Operator):
    """It is false, so that a lambda can go on after it: `ir.assign(total, total + i) or i + 1`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def assign(target: Variable, value: Variable | npt.ArrayLike) -> Operator:
    """Overwrite a variable: operators added after this read the new value, and a weight keeps it.

    The result is for `control_dependencies`.
    """
    program = program_of([target, value])
    source = value if isinstance(value, Variable) else _constant(program, as_array(value, target.dtype))
    if target.type.constant is not None or target.type.sizes is not None:
        raise GraphferryError(f"{target.name!r} is a constant, which cannot be assigned to")
    shape_fits = source.shape is not None and target.type.admits(source.shape)
    if not shape_fits or source.dtype != target.dtype or source.kind != target.kind:
        raise GraphferryError(f"{target.name!r} is {target.type}, so it cannot be assigned {source.type}")
    append(program, Operator(CORE, "copy", (source.name,), (target.name,)))
    return _Assignment(CORE, "copy", (source.name,), (target.name,))


def apply(
    op_type: str,
    operands: Sequence[Any],
    attributes: Mapping[str, Any] | None = None,
    *,
    count: int = 1,
    name: str | None = None,
    inference: Operator | None = None,
) -> list[Variable]:
    """Add an ONNX operator. `inference` takes its place in inference mode, and gets its first output."""
    program = program_of(operands)
    schema = schema_of(op_type)
    typed = schema.typed_attributes(attributes or {})
    dtypes = [x.dtype if isinstance(x, Variable) else None for x in operands]
    operands = schema.with_arrays(operands, dtypes)  # A literal takes the dtype that the schema ties it to.
    # Inference comes first, so that a refused call leaves no constants behind.
    results = infer(op_type, [_type_of(x) for x in operands], typed, count)
    inputs = [_as_input(program, x) for x in operands]

    meta = OperatorMeta()
    if op_type == "Dropout" and inputs[0] is not None:
        # With no `training_mode`, Dropout passes its input on, and its mask is all true.
        has_mask = count > 1
        inference = Operator(ONNX, op_type, (inputs[0].name,)) if has_mask else copy_of(inputs[0])
    elif op_type == "BatchNormalization" and typed.get("training_mode"):
        inference = Operator(ONNX, op_type, _names(inputs), attributes={**typed, "training_mode": 0})
    if inference:
        meta["inference"] = inference
    return emit(program, ONNX, op_type, inputs, results, typed, name=name, meta=meta)


def _type_of(operand: Variable | Array | None) -> Type | None:
    if operand is None:
        return None
    return operand.type if isinstance(operand, Variable) else Type.of(operand)


def _as_input(program: Program, operand: Variable | Array | None) -> Variable | None:
    if operand is None or isinstance(operand, Variable):
        return operand
    return _constant(program, operand)


def single(op_type: str, /, *operands: Any, **attributes: Any) -> Variable:
    """Add an ONNX operator with one result, for the modules that `ir.ops` itself depends on."""
    return apply(op_type, operands, attributes)[0]


def apply_custom(
    op_type: str, operands: Sequence[Any], attributes: Mapping[str, Any], *, name: str | None = None
) -> list[Variable]:
    """Add one of our custom ops."""
    program = program_of(operands)
    declaration = OPS[op_type]
    inputs = [
        x if isinstance(x, Variable) else _constant(program, custom.as_input(declaration, position, x))
        for position, x in enumerate(operands)
    ]
    typed = custom.typed_attributes(declaration, attributes)
    results = custom.infer(declaration, [x.type for x in inputs], typed)
    return emit(program, CUSTOM, op_type, inputs, results, typed, name=name)


def copy_of(x: Variable) -> Operator:
    """Return the inference form of an operator that then only passes `x` on."""
    return Operator(CORE, "copy", (x.name,))


def emit(
    program: Program,
    dialect: str,
    op_type: str,
    inputs: Sequence[Variable | None],
    results: Sequence[Type],
    attributes: Mapping[str, Any] | None = None,
    *,
    blocks: Sequence[Block] = (),
    name: str | None = None,
    meta: OperatorMeta | None = None,
) -> list[Variable]:
    """Add an operator whose result types are known, and return its outputs."""
    outputs = []
    for result in results:
        wanted_name = snake_case(op_type) if name is None else _checked(name)
        outputs.append(temporary(program, wanted_name, result))
    output_names = _names(outputs)
    meta = (meta or OperatorMeta()).copy()
    if inference := meta.get("inference"):
        # Only Dropout has its further output, the mask, in inference mode too.
        shared_outputs = output_names if inference.type == "Dropout" else output_names[:1]
        meta["inference"] = replace(inference, outputs=shared_outputs)
    operator = Operator(
        dialect, op_type, _names(inputs), output_names, attributes or {}, tuple(blocks), meta=meta
    )
    append(program, operator)
    return outputs


def temporary(program: Program, name: str, value_type: Type) -> Variable:
    """Declare a variable of the block that is being built."""
    scope = scopes.current()
    variable = program.add(Variable(program, program.unique_name(scope.qualify(name)), value_type))
    if scope.blocks:
        scope.blocks[-1].local.add(variable.name)
        variable.block = scope.blocks[-1]
    return variable


def append(program: Program, operator: Operator) -> None:
    """Add an operator to the block that is being built, with all that the scopes around it say."""
    scope = scopes.current()
    if scope.waiting:
        scope.waiting.append(operator)
        return
    meta = scope.meta | operator.meta | {"location": _users_line()}
    if scope.path:
        meta["scope"] = scope.path
    if operator.type in scope.gradients:
        meta["gradient"] = scope.gradients[operator.type]
    operator = replace(operator, role=scope.role, meta=meta)
    if scope.blocks:
        scope.blocks[-1].operators.append(operator)
    else:
        program.append(operator)


def program_of(operands: Sequence[Any]) -> Program:
    """Return the one program that these operands belong to, if they can be read from here."""
    scope = scopes.current()
    variables = [x for x in operands if isinstance(x, Variable)]
    # Outside `with program:`, `x + 1` adds to the program of `x`.
    is_outside = scope.program is None
    program = variables[0].program if is_outside and variables else scopes.default_program()
    for variable in variables:
        if variable.program is not program:
            raise GraphferryError(
                f"{variable.name!r} belongs to another program: look it up with program[name]"
            )
        if variable.block and variable.block not in scope.blocks:
            raise GraphferryError(
                f"{variable.name!r} lives inside a branch, loop or function: return it from there"
            )
    return program


def snake_case(op_type: str) -> str:
    return _WORD_START.sub("_", op_type.replace("NaN", "Nan")).lower()


def _names(variables: Sequence[Variable | None]) -> tuple[str, ...]:
    return tuple(ABSENT if variable is None else variable.name for variable in variables)


def _checked(name: str) -> str:
    if not isinstance(name, str) or not name:
        raise GraphferryError(f"{name!r:.80} is not a name")
    return name


def _users_line() -> str:
    """Return the file and line of the nearest caller outside the IR, for later errors to name."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
