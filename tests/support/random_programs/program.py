"""A program that belongs to no framework: how to run it, and how to print it."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class Variable:
    name: str


@dataclass
class Step:
    operator: str
    arguments: tuple  # variables, blocks and plain values, which may be inside lists, tuples and slices
    results: list


@dataclass
class Block:
    """A program, a branch or the body of a loop. It may read the variables of the blocks around it."""

    parameters: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    results: list = field(default_factory=list)


def substituted(argument, replace):
    """Return the argument with `replace` applied to each variable and block in it."""
    if isinstance(argument, Variable | Block):
        return replace(argument)
    if isinstance(argument, list | tuple):
        return type(argument)(substituted(item, replace) for item in argument)
    if isinstance(argument, slice):
        return slice(*substituted([argument.start, argument.stop, argument.step], replace))
    return argument


def parts(argument, kind):
    found = []
    substituted(argument, found.append)
    return [part for part in found if isinstance(part, kind)]


def reads(argument):
    """Return the variables in an argument, with all that its blocks read."""
    found = set(parts(argument, Variable))
    for block in parts(argument, Block):
        found |= reads([block.results, *(step.arguments for step in block.steps)])
    return found


def live(steps, results):
    needed, kept = set(results), []
    for step in reversed(steps):
        if needed.intersection(step.results):
            kept.append(step)
            needed |= reads(step.arguments)
    return kept[::-1]


def length(steps):
    """Count the operators, with those in blocks. A constant is not one."""
    inner = sum(length(block.steps) for step in steps for block in parts(step.arguments, Block))
    return inner + sum(step.operator != "constant" for step in steps)


def run_step(step, apply, values):
    """`apply(step, *arguments)` gets each variable's value, and each block as a function."""

    def replace(part):
        if isinstance(part, Variable):
            return values[part]
        return lambda *arguments: run(part, apply, arguments, values)

    results = apply(step, *substituted(step.arguments, replace))
    return list(results) if isinstance(results, list | tuple) else [results]


def run(block, apply, arguments, outer_values=()):
    values = dict(outer_values) | dict(zip(block.parameters, arguments, strict=True))
    for step in block.steps:
        values.update(zip(step.results, run_step(step, apply, values), strict=True))
    return [values[result] for result in block.results]


def listing(block, name="program"):
    """Return the lines of a block as a Python function."""
    lines = []
    for step in block.steps:
        names = {}
        for inner in parts(step.arguments, Block):
            names[id(inner)] = f"{step.results[0].name}_block{len(names)}"
            lines += listing(inner, names[id(inner)])
        call = f"{step.operator}({_spelled(step.arguments, names)[1:-1]})"
        lines.append(f"{_spelled(step.results)[1:-1]} = {call}  # {step.results[0]}")
    lines.append(f"return {_spelled(block.results)}")
    header = f"def {name}({', '.join(f'{x.name}: {x}' for x in block.parameters)}):"
    return [header, *(f"    {line}" for line in lines)]


def _spelled(argument, block_names=None):
    if isinstance(argument, Variable):
        return argument.name
    if isinstance(argument, Block):
        return block_names[id(argument)]
    if isinstance(argument, list | tuple):
        return f"[{', '.join(_spelled(item, block_names) for item in argument)}]"
    if isinstance(argument, slice):
        return f"slice({_spelled([argument.start, argument.stop, argument.step])[1:-1]})"
    if isinstance(argument, np.ndarray):
        return str(argument.tolist()) if argument.size <= 8 else "..."
    return repr(argument)
