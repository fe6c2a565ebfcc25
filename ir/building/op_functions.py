"""Make the functions of `ir.ops` from ONNX's schemas and our own declarations."""

from __future__ import annotations

import functools
import inspect
import keyword
import warnings
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

import onnx
import onnx_ir
from onnx import helper
from onnx.defs import OpSchema

from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import OPSET, CustomOp
from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, everyday, graph_ops, random_ops, scopes
from graphferry.ir.building.operands import is_eager, with_lists_packed
from graphferry.ir.onnx import custom, runtime
from graphferry.ir.onnx.emit import eager
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import Schema, schema_of
from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.types import Type
from graphferry.ir.variable import Variable

Function = Callable[..., Any]
_OPTIONAL = OpSchema.FormalParameterOption.Optional
_VARIADIC = OpSchema.FormalParameterOption.Variadic

# The spellings that NumPy and every framework use, beside the strict snake case.
ALIASES = {
    "argmax": "arg_max", "argmin": "arg_min", "cumsum": "cum_sum", "matmul": "mat_mul", "nonzero": "non_zero",
    "prelu": "p_relu", "topk": "top_k",
}  # fmt: skip
WITH_GRAPHS: dict[str, Function] = {
    "if_": graph_ops.if_,
    "loop": graph_ops.loop,
    "scan": graph_ops.scan,
    "sequence_map": graph_ops.sequence_map,
}
FROM_NUMPY: dict[str, Function] = {"stack": everyday.stack, "zeros": everyday.zeros}
_REDUCING_KEYWORDS = ("axis", "dtype", "keepdims")


@functools.cache
def python_name(name: str) -> str:
    snake = builder.snake_case(name)
    return f"{snake}_" if keyword.iskeyword(snake) else snake


def plain_schemas() -> list[Schema]:
    """Return the schemas of our opset's operators, less those that hold graphs."""
    every_version = onnx.defs.get_all_schemas_with_history()
    names = {native.name for native in every_version if not native.domain and native.since_version <= OPSET}
    schemas = (schema_of(name) for name in sorted(names) if python_name(name) not in WITH_GRAPHS)
    return [schema for schema in schemas if not schema.native.deprecated]


def onnx_functions() -> dict[str, Function]:
    functions = {python_name(schema.name): _onnx_function(schema) for schema in plain_schemas()}
    aliases = {alias: functions[name] for alias, name in ALIASES.items()}
    reducing = {name.lower(): _also_reducing(name, functions[name.lower()]) for name in everyday.REDUCTIONS}
    return functions | reducing | WITH_GRAPHS | FROM_NUMPY | aliases


def custom_ops() -> dict[str, CustomOp]:
    """Return our ops and those that plugins have registered so far, by the names of their functions."""
    return {python_name(op.name): op for op in OPS.values()}


def signature_of(schema: Schema) -> inspect.Signature:
    """Inputs are positional, and attributes are keywords."""
    parameters: list[Parameter] = []
    for formal in schema.native.inputs:
        name = python_name(formal.name)
        kind = Parameter.VAR_POSITIONAL if formal.option == _VARIADIC else Parameter.POSITIONAL_OR_KEYWORD
        # Python allows no required parameter after an optional one.
        is_optional = formal.option == _OPTIONAL or any(p.default is None for p in parameters)
        parameters.append(Parameter(name, kind, default=None if is_optional else Parameter.empty))
    for name, attribute in sorted(schema.native.attributes.items()):
        default = Parameter.empty if attribute.required else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    return inspect.Signature(parameters)


def usual_output_count(schema: Schema) -> int | None:
    """Return how many outputs a call gives unless it asks; None where its arguments decide."""
    options = [formal.option for formal in schema.native.outputs]
    if _VARIADIC in options:
        return None
    required = len(options) - options.count(_OPTIONAL)
    return required or len(options)  # All of LSTM's are optional, for one.


def _onnx_function(schema: Schema) -> Function:
    signature = signature_of(schema)

    def function(*args: Any, name: str | None = None, outputs: int | None = None, **kwargs: Any) -> Any:
        operands, attributes = _bind(function, signature, args, kwargs)
        if schema.name == "Split" and everyday.is_count(operands[1]):
            operands[1] = everyday.equal_parts(operands[0], operands[1], attributes["axis"] or 0)
        if schema.name == "Reshape" and attributes["allowzero"] is None and everyday.measures(operands[1]):
            attributes["allowzero"] = 1  # or a size that turns out to be 0 would copy another
        operands = with_lists_packed(schema, operands)
        usual = usual_output_count(schema)
        count = outputs or usual or _split_count(operands, attributes)
        if is_eager(operands):
            results = _run_onnx(schema, operands, schema.typed_attributes(attributes), count)
        else:
            apply = random_ops.apply if schema.name in RANDOM else builder.apply
            results = apply(schema.name, operands, attributes, count=count, name=name)
        return results[0] if usual == 1 and outputs is None else tuple(results)

    return _named(function, schema.name, signature, f"ONNX's {schema.name}, at opset {OPSET}.")


def _also_reducing(op_type: str, combine: Function) -> Function:
    """With one of NumPy's keywords, the function reduces its one operand."""

    @functools.wraps(combine)
    def function(*args: Any, **kwargs: Any) -> Any:
        if kwargs.keys().isdisjoint(_REDUCING_KEYWORDS):
            own = combine.__name__
            if len(args) == 2 and isinstance(args[0], Variable) and isinstance(args[1], int | tuple):
                problem = f"ops.{own}(x, {args[1]}) is ONNX's {op_type} of two operands"
                warnings.warn(f"{problem}. For the {own} along an axis, say `axis=`", stacklevel=2)
            elif len(args) == 1 and isinstance(args[0], Variable):
                problem = f"ops.{own}(x) is ONNX's {op_type} of one operand, which is x itself"
                warnings.warn(f"{problem}. For the {own} of its elements, use x.{own}()", stacklevel=2)
            return combine(*args, **kwargs)
        if len(args) != 1 or kwargs.keys() - {*_REDUCING_KEYWORDS, "name"}:
            raise GraphferryError(
                f"{combine.__name__} takes several operands, or one with `axis`, `dtype` and `keepdims`"
            )
        return everyday.reduce(op_type, args[0], **kwargs)

    function.__doc__ = f"{combine.__doc__} With `axis`, `dtype` or `keepdims`, NumPy's {combine.__name__}."
    return function


def custom_signature(op: CustomOp) -> inspect.Signature:
    inputs = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in op.inputs]
    attributes = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in op.attributes.items()
    ]
    return inspect.Signature(inputs + attributes)


_custom_functions: dict[int, Function] = {}  # by the identity of the op, which its function keeps alive


def custom_function(op: CustomOp) -> Function:
    if id(op) not in _custom_functions:
        _custom_functions[id(op)] = _custom_function(op)
    return _custom_functions[id(op)]


def _custom_function(op: CustomOp) -> Function:
    signature = custom_signature(op)

    def function(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        operands, attributes = _bind(function, signature, args, kwargs)
        if is_eager(operands):
            results = _run_custom(op, operands, custom.typed_attributes(op, attributes))
        else:
            results = builder.apply_custom(op.name, operands, attributes, name=name)
        return results[0] if len(results) == 1 else tuple(results)

    return _named(function, op.name, signature, f"The custom op {op.name}. Returns {', '.join(op.outputs)}.")


def _named(function: Function, op_type: str, signature: inspect.Signature, doc: str) -> Function:
    function.__name__ = python_name(op_type)
    function.__qualname__ = function.__name__
    function.__module__ = "graphferry.ir.ops"
    function.__doc__ = doc
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _bind(
    function: Function, signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Sort a call's arguments into operands and attributes, with the defaults of `attribute_scope`."""
    parameters = signature.parameters
    keywords = {name for name, parameter in parameters.items() if parameter.kind is Parameter.KEYWORD_ONLY}
    defaults = {name: value for name, value in scopes.current().attributes.items() if name in keywords}
    try:
        bound = signature.bind(*args, **{**defaults, **kwargs})
    except TypeError as error:
        raise GraphferryError(f"{function.__name__}{signature}: {error}") from None
    bound.apply_defaults()
    operands = list(bound.args)
    if len(operands) == 1 and isinstance(operands[0], list | tuple) and _is_variadic(signature):
        operands = list(operands[0])  # concat([a, b]) as well as concat(a, b)
    return operands, bound.kwargs


def _is_variadic(signature: inspect.Signature) -> bool:
    return any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in signature.parameters.values())


def _split_count(operands: Sequence[Any], attributes: Mapping[str, Any]) -> int:
    """Of the operators without graphs, only Split has as many outputs as its arguments say."""
    sizes = operands[1]
    if sizes is None:
        count = attributes["num_outputs"]
    elif isinstance(sizes, Variable):
        count = sizes.type.element_count
    else:
        count = len(sizes)
    if not count:
        raise GraphferryError("split needs a number of parts, or sizes of a known length")
    return int(count)


def _run_onnx(
    schema: Schema, operands: Sequence[Any], attributes: Mapping[str, Any], count: int
) -> list[Any]:
    arrays = eager.as_arrays(schema, operands)
    types = [None if x is None else runtime.type_of(x).without_value() for x in arrays]
    infer(schema.name, types, attributes, count)  # for its clearer errors
    return eager.run(schema.name, count, *arrays, **attributes)


def _run_custom(op: CustomOp, operands: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
    arrays = [custom.as_input(op, position, x) for position, x in enumerate(operands)]
    types = [Type.of(array) for array in arrays]
    custom.infer(op, types, attributes)
    body = Emitter(GraphWriter()).standard_body(op, types, attributes)
    node = helper.make_node(op.name, list(op.inputs), list(op.outputs), domain=op.domain)
    node.attribute.extend(custom.attribute_protos(op, attributes))
    return runtime.evaluate(node, arrays, [] if isinstance(body, str) else [onnx_ir.to_proto(body)])
