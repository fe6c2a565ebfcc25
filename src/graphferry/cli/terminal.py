"""Print what comes from a model's file as text, never as escape codes or markup."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)


def print_ends(
    inputs: Mapping[str, object], optional: Collection[str], outputs: Mapping[str, Mapping[str, object]]
) -> None:
    """List a model's inputs with their types, and then each kind of output."""
    rows = [("optional input" if name in optional else "input", name, inputs[name]) for name in inputs]
    rows += [(kind, name, types[name]) for kind, types in outputs.items() for name in types]
    print_table(["", "name", "type"], rows)
