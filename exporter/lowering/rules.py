"""Rules, and the dialects that hold them.

A rule is a function from values to values. Its first parameter is the emitter, its other positional
parameters are the operands (or `*values`, alone, takes them all), and its keyword parameters are the
attributes, with the framework's defaults. What it neither takes nor declares irrelevant is refused.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.arguments import Converter, converter
from graphferry.exporter.lowering.slots import Slots
from graphferry.exporter.lowering.tolerance import Tolerance
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import Operator
from graphferry.ir.program import Program
from graphferry.plugin_loading import users_rules

Function = TypeVar("Function", bound=Callable[..., Any])

_WRITE_A_RULE = "Write your own rule, as docs/rules.md shows, and load it:  --plugin my_rules.py"


@dataclass(frozen=True)
class _Parameter:
    name: str
    is_operand: bool
    default: Any
    takes_the_rest: bool
    convert: Converter

    def argument(self, op: Emitter, given: Any) -> Any:
        if given is None and self.default is inspect.Parameter.empty:
            raise Unsupported(f"lacks its `{self.name}`")
        return self.default if given is None else self.convert(op, given)


def _default(parameter: inspect.Parameter) -> Any:
    """An optional operand that comes before a required one cannot have a default in Python."""
    is_optional = type(None) in typing.get_args(parameter.annotation)
    return None if parameter.default is parameter.empty and is_optional else parameter.default


@dataclass(frozen=True)
class Rule:
    dialect: Dialect
    function: Callable[..., Any]
    slots: Slots | None  # None where operands and results go by position
    spelling: Mapping[str, str]  # parameter -> attribute, where their names differ
    ignores: Collection[str]

    @functools.cached_property
    def parameters(self) -> list[_Parameter]:
        _, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        return [
            _Parameter(
                p.name,
                p.kind is not p.KEYWORD_ONLY,
                _default(p),
                p.kind is p.VAR_POSITIONAL,
                converter(p.name, p.annotation),
            )
            for p in parameters
        ]

    @functools.cached_property
    def _known_attributes(self) -> set[str]:
        taken = (self.spelling.get(p.name, p.name) for p in self.parameters if not p.is_operand)
        return {*taken, *self.ignores, *self.dialect.irrelevant, *(self.slots.sources if self.slots else ())}

    def is_neutral(self, name: str, value: Any) -> bool:
        """Whether an attribute that the rule does not take changes nothing at this value."""
        if self.dialect.remarks and re.fullmatch(self.dialect.remarks, str(name)):
            return True
        return name in self.dialect.neutral and bool(value == self.dialect.neutral[name])

    def check(self, operator: Operator) -> None:
        """Refuse what the rule would otherwise drop in silence."""
        for name, value in operator.attributes.items():
            if name not in self._known_attributes and not self.is_neutral(name, value):
                raise Unsupported(f"has the attribute {name}={value!r:.60}, which its rule does not handle")
        if self.slots:
            extra = [
                s
                for s in operator.meta.get("input_slots", ())
                if s not in {*self.slots.sources, *self.ignores}
            ]
        elif any(parameter.takes_the_rest for parameter in self.parameters):
            extra = []
        else:
            taken = sum(parameter.is_operand for parameter in self.parameters)
            extra = [str(i) for i, name in enumerate(operator.inputs) if name and i >= taken]
        if extra:
            raise Unsupported(f"has the input {extra[0]}, which its rule does not handle")

    def apply(self, op: Emitter, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
        """Return a value, or None, for each of the operator's first outputs."""
        if self.slots is None:
            return self.results(op, operator, inputs)
        return self.slots.outputs(operator, self.results(op, operator, self.slots.operands(operator, inputs)))

    def results(self, op: Emitter, operator: Operator, given_operands: Sequence[Any]) -> tuple[Any, ...]:
        """Call the function with one operand for each of its positional parameters."""
        operands = iter(given_operands)
        positional: list[Any] = []
        keywords = {}
        for parameter in self.parameters:
            attribute = self.spelling.get(parameter.name, parameter.name)
            if parameter.takes_the_rest:
                positional += [parameter.argument(op, given) for given in operands]
            elif parameter.is_operand:
                positional.append(parameter.argument(op, next(operands, None)))
            else:
                keywords[parameter.name] = parameter.argument(op, operator.attributes.get(attribute))
        with unusable_as_refusal():
            returned = self.function(op, *positional, **keywords)
        return returned if isinstance(returned, tuple) else (returned,)


@contextlib.contextmanager
def unusable_as_refusal(*also: type[Exception]) -> Iterator[None]:
    """Such as one stride for two axes. The framework would refuse it too, unless the rule is at fault."""
    caught: tuple[type[Exception], ...] = (
        ArithmeticError,
        LookupError,
        MemoryError,
        TypeError,
        ValueError,
        *also,
    )
    try:
        yield
    except caught as error:
        raise Unsupported(f"has operands or attributes that its rule cannot use ({error!r:.120})") from error


def by_name(by_reason: Mapping[str, str]) -> dict[str, str]:
    """Turn a table of reasons, each with names between spaces, into a dialect's `left_out`."""
    return {name: reason for reason, names in by_reason.items() for name in names.split()}


def is_ours(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("graphferry.")


@dataclass
class Dialect:
    """The rules for one framework's operators."""

    name: str
    irrelevant: Collection[str] = ()  # attributes that never change a result
    remarks: str = ""  # a regular expression for more of those, whose names vary
    neutral: Mapping[str, Any] = field(default_factory=dict)  # attributes that change nothing at this value
    left_out: Mapping[str, str] = field(default_factory=dict)  # by pattern: why there is no rule
    # The operators whose result may have another rank than the one recorded, each with how that comes.
    rank_by_data: Mapping[str, str] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    tolerances: dict[str, Tolerance] = field(default_factory=dict)  # by operator: see lenient.py
    passes: list[Callable[[Program], Program]] = field(default_factory=list)  # run just before lowering

    def rule(
        self, types: str, slots: str | None = None, /, *, ignores: str = "", **spelling: str
    ) -> Callable[[Function], Function]:
        """Register a function for the operator types in `types`, which spaces separate.

        `slots` is for dialects that name their operands (see `Slots`). `ignores` lists attributes and
        slots that cannot change this result. Other keywords give the attribute for a parameter.
        """

        def register(function: Function) -> Function:
            for op_type in types.split():
                # A plugin's rule outranks ours, so a plugin keeps working when a release adds the same rule.
                earlier = self.rules.get(op_type)
                if earlier and is_ours(earlier.function) == is_ours(function):
                    raise GraphferryError(f"{self.name}.{op_type} already has a rule")
                if earlier and is_ours(function):
                    continue
                parsed = None if slots is None else Slots.parse(slots)
                self.rules[op_type] = self.completed(
                    op_type, Rule(self, function, parsed, spelling, ignores.split())
                )
                if not is_ours(function):
                    users_rules.append(f"{self.name}.{op_type}")
            return function

        return register

    def completed(self, op_type: str, rule: Rule) -> Rule:
        """Add to a new rule what the dialect knows of its operator."""
        return rule

    def why_missing(self, op_type: str) -> str | None:
        name = op_type.removesuffix("_")
        matches = (why for pattern, why in self.left_out.items() if fnmatchcase(name, pattern))
        return self.left_out.get(name) or next(matches, None)

    def refusal(self, op_type: str) -> Unsupported:
        """Return the error for an operator that has no rule."""
        reason = self.why_missing(op_type)
        return Unsupported(f"has no rule: {reason}" if reason else "has no rule", _WRITE_A_RULE)

    def rule_for(self, operator: Operator) -> Rule | None:
        return self.rules.get(operator.type)
