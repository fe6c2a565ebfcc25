"""XLA's reductions, scatters and sorts take a function of scalars. Their rules get it as formulas."""

from __future__ import annotations

from graphferry.protos import tensorflow as messages


def formulas(function: messages.FunctionDef) -> list[str]:
    """Spell out each result: "1" is the second argument, and "Maximum(0,1)" an operator on the first two.

    What takes more than one operator has "..." for the rest.
    """
    arguments = [argument.name for argument in function.signature.input_arg]
    nodes = {node.name: node for node in function.node_def}

    def source(reference: str) -> str:
        name = reference.partition(":")[0]
        for _ in nodes:  # which ends even if a damaged file has a cycle
            if name not in nodes or nodes[name].op != "Identity" or not nodes[name].input:
                break
            name = nodes[name].input[0].partition(":")[0]
        return name

    def argument(name: str) -> str:
        return str(arguments.index(name)) if name in arguments else "..."

    def formula(name: str) -> str:
        if name not in nodes:
            return argument(name)
        operands = [argument(source(reference)) for reference in nodes[name].input]
        return f"{nodes[name].op}({','.join(operands)})"

    return [formula(source(function.ret.get(result.name, ""))) for result in function.signature.output_arg]
