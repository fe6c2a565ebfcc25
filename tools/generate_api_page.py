"""Write docs/api.md from the list of the public surface, tests/public_api.yaml."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

Facts = dict[str, Any]
Entries = dict[str, Facts]

ROOT = Path(__file__).resolve().parents[1]
INTRODUCTION = """\
# The public API

<!-- Written by tools/generate_api_page.py, from tests/public_api.yaml. -->

What this page lists keeps working from one release to the next, and a test holds the package to it.
**Everything else is private**, whether or not its name starts with an underscore, and can change in any
release. Import each name from the module that it is listed under, and not from the file that defines it.

[Python](#python) · [Commands](#commands) · [HTTP routes](#http-routes) · [RPCs](#rpcs) ·
[Chart values](#chart-values) · [C++ headers](#c-headers)"""
OPS = """\
One function for each ONNX operator of opset 21 and each [custom op](custom-ops.md). Their parameters are
public too: `help(ir.ops.conv)` shows them."""
COMMANDS = """\
`graphferry COMMAND --help` describes each flag. `python -m graphferry` is the same as `graphferry`, and
`python -m graphferry.custom_ops HEADER [PLUGIN.py]` writes the C++ declarations of a plugin's ops."""
HEADERS = """\
They are in `graphferry.custom_ops.include_dir()`. An op that was written for one release compiles against
the next. [released_op/](../tests/custom_ops/released_op) uses each name that ops may rely on. The other
names, such as those in `gf::abi`, are private."""


def code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def children(entries: Entries, parent: str, separator: str = ".") -> Entries:
    """Return the entries directly under `parent`, by their last names."""
    found = {}
    for path, facts in entries.items():
        start, _, name = path.rpartition(separator)
        if start == parent:
            found[name] = facts
    return found


def call(name: str, facts: Facts) -> str:
    if "parameters" in facts:
        return f"`{name}({facts['parameters']})`"
    if "value" in facts:
        return f"`{name} = {facts['value']!r}`"
    return f"`{name}`"


def name_table(heading: str, entries: Entries) -> str:
    rows = []
    for name, facts in entries.items():
        description = f"The same as `{facts['same_as']}`." if "same_as" in facts else facts.get("summary", "")
        rows.append([call(name, facts), description])
    return table([heading, "Description"], rows)


def class_blocks(entries: Entries, path: str) -> Iterator[str]:
    facts = entries[path]
    name = path.rpartition(".")[2]
    yield f"#### {name}"
    if "parameters" in facts:
        constructor = textwrap.fill(f"{name}({facts['parameters']})", 110, subsequent_indent="    ")
        yield f"```text\n{constructor}\n```"
    yield paragraph(facts.get("summary", ""))
    members = children(entries, path)
    described = {
        name: member for name, member in members.items() if member.keys() & {"parameters", "summary"}
    }
    attributes = [call(name, member) for name, member in members.items() if name not in described]
    if attributes:
        yield paragraph(f"Attributes: {', '.join(attributes)}.")
    if "special_methods" in facts:
        yield paragraph(f"Special methods: {code(f'__{name}__' for name in facts['special_methods'])}.")
    if described:
        yield name_table("Member", described)


def python_blocks(entries: Entries) -> Iterator[str]:
    classes = {path for path, facts in entries.items() if facts.get("kind") == "class"}
    parents = dict.fromkeys(path.rpartition(".")[0] for path in entries)
    for module in parents:
        if module in classes:
            continue
        yield f"### {module}"
        names = children(entries, module)
        if module == "graphferry.ir.ops":
            yield OPS
            yield paragraph(code(names))
            continue
        yield name_table(
            "Name", {name: facts for name, facts in names.items() if facts.get("kind") != "class"}
        )
        for name in names:
            if f"{module}.{name}" in classes:
                yield from class_blocks(entries, f"{module}.{name}")


def flag_row(name: str, facts: Facts) -> list[str]:
    takes = [code(facts.get("choices", ())), facts.get("takes")]
    takes += [word for word in ("required", "repeats") if word in facts]
    default = f"`{facts['default']}`" if facts.get("default", "") != "" else ""
    variable = f"`{facts['variable']}`" if "variable" in facts else ""
    return [code(facts.get("spellings", [name])), "; ".join(filter(None, takes)), default, variable]


def command_blocks(entries: Entries) -> Iterator[str]:
    for command, facts in entries.items():
        if facts.get("kind") == "command":
            flags = children(entries, command, " ")
            rows = [flag_row(name, flag) for name, flag in flags.items() if flag.get("kind") != "command"]
            yield f"### {command}"
            yield paragraph(facts["summary"])
            yield table(["Argument or flag", "Takes", "Default", "Variable"], rows)


def blocks(surface: dict[str, Entries]) -> Iterator[str]:
    yield INTRODUCTION
    yield "## Python"
    yield from python_blocks(surface["python"])
    yield "### Objects that you are given"
    yield "Their members are public. The names of their classes are not."
    for name in children(surface["returned"], ""):
        yield from class_blocks(surface["returned"], name)

    yield "## Commands"
    yield COMMANDS
    yield from command_blocks(surface["commands"])

    yield "## HTTP routes"
    yield "[protocol.md](protocol.md) describes the routes and the RPCs."
    yield "\n".join(["```text", *surface["routes"], "```"])
    yield "## RPCs"
    rpcs = surface["rpcs"].items()
    yield table(
        ["Method or standard service", "Request", "Response"],
        ([f"`{name}`", facts.get("request", ""), facts.get("response", "")] for name, facts in rpcs),
    )

    yield "## Chart values"
    yield "[values.yaml](../helm/graphferry/values.yaml) and [kubernetes.md](kubernetes.md) describe them."
    values = surface["chart"].items()
    yield table(
        ["Value", "Default"], ([f"`{name}`", f"`{json.dumps(facts['default'])}`"] for name, facts in values)
    )

    yield "## C++ headers"
    yield HEADERS
    yield name_table("Header", surface["headers"])


def page() -> str:
    surface = yaml.safe_load((ROOT / "tests" / "public_api.yaml").read_text())
    return "\n\n".join(blocks(surface)) + "\n"


if __name__ == "__main__":
    (ROOT / "docs" / "api.md").write_text(page())
