"""Write docs/operators.md from the lowering and gradient rules."""

import ast
import functools
import inspect
import re
import textwrap
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.rules import Dialect, Rule
from graphferry.ir.autodiff import RULES

WIDTH = 110
OTHERS = "others"
MADE_BY_READERS = (
    "CastPictures KeepOrCastPictures KeepPictures ROUND_TO_LEVELS RowsToSteps StepsToRows".split()
)
INTRODUCTION = """\
# Operators

Written from the rules by `make generate`. A rule handles every attribute that changes the result,
or refuses the operator and names the attribute. Each family's table has the other reasons for which its
rules can refuse; "…" stands for the value that the message names. An operand is constant if it follows from
weights, `--bind` and known sizes. [exporting.md](exporting.md#limits) has the limits that all rules share.
"""
# For each framework: what its reader handles without a rule, and its dialects with their labels.
FRAMEWORKS = {
    "Paddle": (
        "Branches, loops, `StaticRNN`, `pylayer`, copies such as `assign` and `print`, and PIR's in-place "
        "forms such as `relu_` need no rule of their own.",
        {"pd_op": "PIR", "paddle": "Legacy"},
    ),
    "TensorFlow": (
        "Branches, loops, function calls, constants, reads of variables and copies such as `Identity` need "
        "no rule of their own.",
        {"tf": "Operators"},
    ),
    "Keras": (
        "Functional and Sequential models, `Pipeline` and `TimeDistributed` need no rule of their own. "
        "`ops.` stands for `keras.ops`, and `tf.` for what Keras 2 saves as a `TFOpLambda`.",
        {"keras": "Operators"},
    ),
    "TFLite": (
        "`IF`, `WHILE`, `CALL_ONCE`, `STABLEHLO_COMPOSITE`, `DENSIFY`, variables and hash tables need no "
        "rule of their own. A Flex operator takes TensorFlow's.",
        {"tflite": "Operators"},
    ),
}


def is_ours(function: Callable[..., Any]) -> bool:
    """A pattern's own operator is in no file, so it is not listed."""
    return function.__module__.startswith("graphferry.") and ".patterns." not in function.__module__


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(set(names), key=lambda name: (name.lower(), name)))


def paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False) + "\n"


def table(heading: str, operators_by_text: Mapping[str, Iterable[str]]) -> list[str]:
    rows = sorted((listed(names), text.replace("|", "\\|")) for text, names in operators_by_text.items())
    lines = [
        f"| Operators | {heading} |",
        "| --- | --- |",
        *(f"| {names} | {text} |" for names, text in rows),
    ]
    return ["\n".join(lines) + "\n"] if rows else []


def is_constant(annotation: Any) -> bool:
    if typing.get_origin(annotation) is typing.Annotated:
        return "constant" in annotation.__metadata__
    return any(map(is_constant, typing.get_args(annotation)))


def constant_operands(rule: Rule) -> list[str]:
    parameters = inspect.signature(rule.function, eval_str=True).parameters.values()
    return [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY and is_constant(p.annotation)]


@functools.cache
def syntax(definition: Any) -> ast.AST:
    """A lambda's source is the whole lines that hold it, which need not parse."""
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except (OSError, SyntaxError):
        return ast.Pass()


def named(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    """Return what a name, or a module's attribute, refers to."""
    if isinstance(node, ast.Attribute) and inspect.ismodule(module := named(node.value, scope)):
        return getattr(module, node.attr, None)
    return scope.get(node.id) if isinstance(node, ast.Name) else None


def is_helper(found: Any) -> bool:
    """What lowering itself refuses, such as an unknown rank or Keras's unknown setting, is common to all."""
    is_code = inspect.isfunction(found) or inspect.isclass(found)
    common = r"lowering|keras\.(activations|dialect|functions)"
    return is_code and bool(re.match(rf"graphferry\.exporter\.(?!{common})", found.__module__ or ""))


@functools.cache
def mentioned(definition: Any) -> list[Any]:
    """Return the helpers that a function or a class names."""
    scope = dict(vars(inspect.getmodule(definition)))
    if inspect.isfunction(definition):
        scope |= inspect.getclosurevars(definition).nonlocals
    found = (named(node, scope) for node in ast.walk(syntax(definition)))
    members = (item for f in found for item in (f.values() if isinstance(f, dict) else [f]))
    return [inspect.unwrap(member) for member in members if is_helper(member)]


def wording(message: ast.expr) -> Iterator[str]:
    match message:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "…" for part in parts)
            yield re.sub(r"^has (\w+)=…$", r"has an unhandled `\1`", text).replace("`…`", "an operand")
        case ast.IfExp(body=first, orelse=second):
            yield from (*wording(first), *wording(second))


@functools.cache
def own_refusals(definition: Any) -> list[str]:
    calls = (node for node in ast.walk(syntax(definition)) if isinstance(node, ast.Call) and node.args)
    refusals = (call for call in calls if isinstance(call.func, ast.Name) and call.func.id == "Unsupported")
    return [text for call in sorted(refusals, key=lambda call: call.lineno) for text in wording(call.args[0])]


def limits(rule: Rule) -> str:
    reached = [inspect.unwrap(rule.function)]
    for definition in reached:
        reached += [helper for helper in dict.fromkeys(mentioned(definition)) if helper not in reached]
    constants = [f"needs a constant {listed(names)}"] if (names := constant_operands(rule)) else []
    return "; ".join(dict.fromkeys([*constants, *(text for d in reached for text in own_refusals(d))]))


def family_of(rule: Rule) -> str:
    """A rule's function lies in rules/GROUP/FAMILY.py, or in a module that several of those share."""
    *_, group, family = rule.function.__module__.split(".")
    if family == "elementwise":
        return "math: elementwise"
    return f"{group}: {family}" if ".rules." in rule.function.__module__ else OTHERS


def family_section(family: str, rules_by_label: Mapping[str, Mapping[str, Rule]]) -> list[str]:
    lines = [f"### {family.replace('_', ' ')}\n"]
    limited = defaultdict(list)
    for label, rules in rules_by_label.items():
        lines.append(paragraph(f"{label}: {listed(rules)}"))
        for op_type, rule in rules.items():
            if text := limits(rule):
                limited[text].append(op_type)
    return lines + table("Can be refused because it", limited)


def framework_section(name: str, preface: str, dialects: Mapping[str, Dialect]) -> list[str]:
    families: defaultdict[str, defaultdict[str, dict[str, Rule]]] = defaultdict(lambda: defaultdict(dict))
    left_out, counts = defaultdict(list), []
    for label, dialect in dialects.items():
        in_files = {
            op_type: rule for op_type, rule in dialect.rules.items() if op_type not in MADE_BY_READERS
        }
        ours = {op_type: rule for op_type, rule in in_files.items() if is_ours(rule.function)}
        counts.append(f"{label}: {len(ours)} with rules.")
        for op_type, rule in ours.items():
            families[family_of(rule)][label][op_type] = rule
        for op_type, reason in dialect.left_out.items():
            left_out[reason].append(op_type)
    lines = [f"## {name}\n", paragraph(" ".join([*counts, preface]))]
    for family in sorted(families, key=lambda family: (family == OTHERS, family)):
        lines += family_section(family, families[family])
    if training := [
        name for dialect in dialects.values() for name in getattr(dialect, "inference_forms", ())
    ]:
        lines += ["### only in training\n", paragraph(f"Pruning replaces these: {listed(training)}")]
    return lines + ([f"### Left out of {name}\n", *table("Why", left_out)] if left_out else [])


def page() -> str:
    lines = [INTRODUCTION]
    for name, (preface, labels) in FRAMEWORKS.items():
        dialects = {label: dialect for key, label in labels.items() if (dialect := find_dialect(key))}
        lines += framework_section(name, preface, dialects)
    lines += [
        "## Gradients\n",
        "`ir.gradients` and `minimize` differentiate these ONNX operators:\n",
        paragraph(listed(name for name, rule in RULES.items() if is_ours(rule))),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).resolve().parents[1] / "docs" / "operators.md").write_text(page())
