"""Write a subgraph's operators into the program, and those of the subgraphs that they call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tflite.dialect import tflite
from graphferry.exporter.tflite.reading import flex
from graphferry.exporter.tflite.reading.computing import compute, convert
from graphferry.exporter.tflite.reading.flatbuffer import NEWER, Damaged, schema
from graphferry.exporter.tflite.reading.model_file import ModelFile, Step, Subgraph, Tensor
from graphferry.exporter.tflite.reading.operands import Operands
from graphferry.exporter.tflite.reading.resources import Resources
from graphferry.exporter.tflite.reading.scope import Scope
from graphferry.exporter.tflite.reading.writer import Writer
from graphferry.ir.operator import CORE, ONNX
from graphferry.ir.types import Type, as_dtype

MAX_DEPTH = 32  # of subgraphs that call subgraphs
_FLAG = Type(as_dtype("bool"))
# The kernels that have these look only at which operators the subgraph holds.
_FORMULAS = {
    "STABLEHLO_REDUCE_WINDOW": "body_subgraph_index",
    "STABLEHLO_SCATTER": "update_computation_subgraph_index",
}

Argument = str | Sequence[str]  # a variable, or the weights behind a resource


class Translation:
    def __init__(self, model: ModelFile, writer: Writer) -> None:
        self.resources = Resources(writer)
        self._model, self._writer = model, writer
        self._operands = Operands()
        self._depth = 0
        self._loaded: set[int] = set()

    def run(self, graph: Subgraph, scope: Scope) -> None:
        self._writer.count(len(graph.steps) + len(graph.inputs) + 1)
        for step in graph.steps:
            newest = schema()["versions"].get(step.type, step.version)
            if step.custom_options is None and step.version > newest:
                self._refuse(step, scope, f"it has version {step.version}, and we know {newest}. {NEWER}")
            else:
                self._step(step, scope)

    def _step(self, step: Step, scope: Scope) -> None:
        match step.type:
            case _ if step.custom_options is not None:
                if step.type.startswith(flex.PREFIX):
                    flex.add_flex(step, scope, self.resources)
                else:
                    compute(_without_scratch(step, scope), scope, self._operands)
            case "IF":
                self._if(step, scope)
            case "STABLEHLO_CASE":
                self._case(step, scope)
            case "WHILE" | "STABLEHLO_WHILE":
                self._while(step, scope)
            case "STABLEHLO_COMPOSITE":
                graph = self._subgraph(step, "decomposition_subgraph_index")
                self._take(step, scope, self._call(graph, scope, _arguments(scope, step.inputs)))
            case "CALL_ONCE":
                self._load(step, scope)
            case "QUANTIZE" | "DEQUANTIZE":
                convert(step, scope)
            case "VAR_HANDLE":
                self.resources.declare_variable(step, scope)
            case "READ_VARIABLE":
                self.resources.read(step, scope)
            case "ASSIGN_VARIABLE":
                self.resources.assign(step, scope, 1)
            case "HASHTABLE":
                self.resources.declare_table(step, scope, step.options)
            case "HASHTABLE_IMPORT":
                self.resources.assign(step, scope, 2)
            case "HASHTABLE_FIND" | "HASHTABLE_SIZE":
                table = self.resources.behind(scope, next(iter(step.inputs), None), 2)
                inputs = [*table, *(scope.real(x) for x in step.inputs[1:] if x)]
                self._writer.add(tflite.name, step.type, inputs, [scope.new_real(y) for y in step.outputs])
            case _:
                compute(self._with_formula(step), scope, self._operands)

    def _refuse(self, step: Step, scope: Scope, reason: str) -> None:
        """It is no error yet, since pruning may remove the operator. One without results has an effect."""
        if not step.outputs:
            raise GraphferryError(f"its {step.type} cannot be read: {reason}")
        inputs = [scope.real(x) for x in step.inputs if x and x not in scope.handles]
        outputs = [scope.new_real(y) for y in step.outputs]
        self._writer.add(tflite.name, step.type, inputs, outputs, meta={"refusal": reason})

    def _with_formula(self, step: Step) -> Step:
        if step.type not in _FORMULAS:
            return step
        body = [inner.type for inner in self._subgraph(step, _FORMULAS[step.type]).steps]
        options = {name: value for name, value in step.options.items() if name != _FORMULAS[step.type]}
        return replace(step, options=options | {"body": body})

    # Calls

    def _subgraph(self, step: Step, option: str) -> Subgraph:
        if option not in step.options:
            raise Damaged(f"a {step.type} names no subgraph")
        return self._model.subgraph(step.options[option])

    def _call(self, graph: Subgraph, caller: Scope, arguments: Sequence[Argument]) -> list[Argument]:
        if self._depth == MAX_DEPTH:
            raise GraphferryError(f"its subgraphs call each other over {MAX_DEPTH} deep, the limit")
        scope = caller.for_call()
        _bind(scope, graph.inputs, arguments)
        self._depth += 1
        self.run(graph, scope)
        self._depth -= 1
        return _arguments(scope, graph.outputs)

    def _take(self, step: Step, scope: Scope, results: Sequence[Argument]) -> None:
        """Give the results their own names."""
        _check_count(step.outputs, results)
        for y, result in zip(step.outputs, results, strict=True):
            if isinstance(result, str):
                copy = scope.new_stored(y)
                self._writer.add(CORE, "copy", [result], [copy])
                result = copy
            _bind(scope, [y], [result])

    def _load(self, step: Step, scope: Scope) -> None:
        graph = self._subgraph(step, "init_subgraph_index")
        if id(graph) not in self._loaded:
            self._loaded.add(id(graph))
            was_loading, self.resources.is_loading = self.resources.is_loading, True
            self._call(graph, scope, [])
            self.resources.is_loading = was_loading

    # Branches and loops

    def _if(self, step: Step, scope: Scope) -> None:
        condition = _condition(_arguments(scope, step.inputs[:1]))
        sides = [self._subgraph(step, f"{side}_subgraph_index") for side in ("then", "else")]
        self._take(step, scope, self._choice(step, scope, [condition], sides))

    def _case(self, step: Step, scope: Scope) -> None:
        """The last branch also runs for any index that is out of range."""
        sides = [self._model.subgraph(index) for index in step.options.get("branch_subgraph_indices", ())]
        if not 0 < len(sides) <= MAX_DEPTH:
            raise GraphferryError(f"a {step.type} has {len(sides)} branches, and may have 1 to {MAX_DEPTH}")
        index, conditions = _condition(_arguments(scope, step.inputs[:1])), []
        for number in range(len(sides) - 1):
            conditions.append(self._writer.temporary(f"{index}/is_{number}", _FLAG))
            label = self._writer.constant(f"{index}/{number}", np.array(number, "int32"))
            self._writer.add(ONNX, "Equal", [index, label], conditions[-1:])
        self._take(step, scope, self._choice(step, scope, conditions, sides))

    def _choice(
        self, step: Step, scope: Scope, conditions: Sequence[str], sides: Sequence[Subgraph]
    ) -> list[Argument]:
        """Run the first side whose condition holds, or else the last."""
        if not conditions:
            return self._call(sides[0], scope, _arguments(scope, step.inputs[1:]))
        blocks, results = [], []
        self._depth += len(conditions) > 1
        for rest in ((), sides[:1]), (conditions[1:], sides[1:]):
            with self._writer.block() as block:
                results.append(self._choice(step, scope, *rest))
            _check_count(step.outputs, results[-1])
            blocks.append(block.closed(_variables(results[-1])))
        self._depth -= len(conditions) > 1
        _check_same_resources(step, *results)
        merged = [
            self._writer.temporary(f"{y.name}/chosen", y.type) if isinstance(result, str) else result
            for y, result in zip(step.outputs, results[0], strict=True)
        ]
        self._writer.add(CORE, "if", conditions[:1], _variables(merged), blocks=blocks)
        return merged

    def _while(self, step: Step, scope: Scope) -> None:
        """What the body gives back unchanged, such as a weight, is not carried."""
        test, body = (self._subgraph(step, f"{part}_subgraph_index") for part in ("cond", "body"))
        first = _arguments(scope, step.inputs)
        for tensors in (step.outputs, body.inputs, body.outputs):
            _check_count(tensors, first)
        carried = [i for i, x in enumerate(first) if isinstance(x, str) and body.outputs[i] != body.inputs[i]]

        def with_new_state(suffix: str) -> list[Argument]:
            state = list(first)
            for i in carried:
                y = step.outputs[i]
                state[i] = self._writer.temporary(f"{y.name}/{suffix}", replace(y.type, shape=None))
            return state

        def of_carried(state: Sequence[Argument]) -> list[str]:
            return _variables([state[i] for i in carried])

        starts = _condition(self._call(test, scope, first))
        with self._writer.block() as block:
            current = with_new_state("current")
            following = self._call(body, scope, current)
            _check_same_resources(step, current, following)
            again = _condition(self._call(test, scope, following))
        turn = block.closed([again, *of_carried(following)], of_carried(current))
        last = with_new_state("last")
        self._writer.add(CORE, "while", [starts, *of_carried(first)], of_carried(last), blocks=[turn])
        self._take(step, scope, last)


def _without_scratch(step: Step, scope: Scope) -> Step:
    """A compiler such as Vela gives its custom operator working memory, as operands that nothing computes."""
    inputs = [x if x and (x.value is not None or x in scope.real_as) else None for x in step.inputs]
    return replace(step, inputs=inputs) if tflite.why_missing(step.type) else step


def _arguments(scope: Scope, tensors: Sequence[Tensor | None]) -> list[Argument]:
    if None in tensors:
        raise Damaged("an operand for a subgraph is absent")
    return [scope.handles.get(x) or scope.stored(x) for x in tensors if x]


def _bind(scope: Scope, tensors: Sequence[Tensor], arguments: Sequence[Argument]) -> None:
    _check_count(tensors, arguments)
    for tensor, argument in zip(tensors, arguments, strict=True):
        if isinstance(argument, str):
            scope.take(tensor, argument)
        else:
            scope.handles[tensor] = argument


def _variables(arguments: Sequence[Argument]) -> list[str]:
    return [argument for argument in arguments if isinstance(argument, str)]


def _condition(results: Sequence[Argument]) -> str:
    if len(results) != 1 or not isinstance(results[0], str):
        raise Damaged("a branch or a loop lacks its condition")
    return results[0]


def _check_count(tensors: Sequence[Tensor], arguments: Sequence[Argument]) -> None:
    if len(tensors) != len(arguments):
        raise Damaged(f"it passes {len(arguments)} tensors where {len(tensors)} are taken")


def _check_same_resources(step: Step, first: Sequence[Argument], second: Sequence[Argument]) -> None:
    if any(
        a != b for a, b in zip(first, second, strict=True) if not (isinstance(a, str) and isinstance(b, str))
    ):
        raise GraphferryError(
            f"its {step.type} chooses between variables or tables while it runs. "
            "Choose between their values instead"
        )
