"""Compare the package's public surface with its list, tests/public_api.yaml: public_api.py [--add].

`--add` writes the additions into the list. It never removes or changes what is listed: that would be a break.
"""

import argparse
import dataclasses
import dis
import enum
import gc
import importlib
import importlib.metadata
import inspect
import itertools
import re
import runpy
import sys
import tempfile
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import grpc
import yaml
from aiohttp import web
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import graphferry
from graphferry import ir
from graphferry.server import Server, Settings

Facts = dict[str, Any]
Entries = Iterator[tuple[str, Facts]]
Surface = dict[str, dict[str, Facts]]  # by section, and then by name

ROOT = Path(__file__).resolve().parents[1]
LIST = ROOT / "tests" / "public_api.yaml"
HEADING = (
    "# The public surface. Add to it with `python tools/public_api.py --add`; edit only the summaries.\n"
)

# None stands for the module's `__all__`.
MODULES = {
    "graphferry": None,
    "graphferry.exporter": None,
    "graphferry.ir": None,
    "graphferry.ir.nn": None,
    "graphferry.ir.optim": None,
    "graphferry.ir.ops": None,
    "graphferry.plugin": None,
    "graphferry.custom_ops": None,
    "graphferry.custom_ops.binary_strings": ["string_tensor", "elements_of"],
    "graphferry.pipelines": None,
    "graphferry.server": None,
    "graphferry.server.samples": ["FILE_NAME", "Run", "Samples", "write", "read", "difference"],
    "graphferry.server.protocol.datatypes": ["BY_NAME", "Datatype"],
}
# Classes that the package's own code shares with users. Their other members are private, but for operators.
ONLY_THESE_MEMBERS = {
    "graphferry.plugin.Emitter": "several custom constant cast scalar ints size known",
    "graphferry.plugin.Value": "dtype shape rank constant axis",
    "graphferry.custom_ops.BodyValue": "",
    "graphferry.server.protocol.datatypes.Datatype": "name dtype",
    "Dialect": "rule",
    "KerasDialect": "layer",
    "Type": "dtype shape kind lod_level",
}
# What other modules of the package need of a public class, or other headers of a public one.
PRIVATE = (
    "graphferry.ir.Block.depth",
    "graphferry.ir.Operator.only_passes_on",
    "graphferry.ir.Operator.placement",
    "graphferry.ir.Program.reserve_scope",
    "Step.shared",
    "graphferry/allocation.h",
)
PRIVATE_CONSTRUCTORS = {*ONLY_THESE_MEMBERS, "graphferry.custom_ops.Body", "Output", "PruneReport", "Step"}
SPECIAL_METHODS = """
    add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow matmul rmatmul neg abs
    and rand or ror xor rxor invert lt le gt ge getitem contains iter len call getattr enter exit
""".split()


def python_names() -> Entries:
    first_names: dict[int, str] = {}
    for module_name, names in MODULES.items():
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError:
            continue  # Its names are reported as gone.
        for name in names or module.__all__:
            if not hasattr(module, name):
                continue
            thing = getattr(module, name)
            path = f"{module_name}.{name}"
            first_name = first_names.setdefault(id(thing), path)
            if first_name != path:
                yield path, {"same_as": first_name}
            else:
                yield from describe(path, thing)


def returned_types() -> Entries:
    """The classes that users are handed, and have no need to import."""
    with ir.Program() as program:
        x = ir.data("x", (1,))
        pruned = program.prune([-x])
    _, gradient_rule = typing.get_args(typing.get_type_hints(ir.register_gradient)["return"])
    (step,), _ = typing.get_args(gradient_rule)
    plugin = importlib.import_module("graphferry.plugin")
    yield from describe("Dialect", type(plugin.legacy))
    yield from describe("KerasDialect", type(plugin.keras))
    yield from describe("Output", type(pruned.outputs[0]))
    yield from describe("PruneReport", type(pruned.report))
    yield from describe("Step", step)
    yield from describe("Type", type(x.type))


def describe(path: str, thing: Any) -> Entries:
    if inspect.ismodule(thing):
        yield path, {"kind": "module", "summary": summary(thing)}
    elif inspect.isfunction(thing):
        yield path, {"parameters": parameters(thing), "summary": summary(thing)}
    elif inspect.isclass(thing):
        yield path, class_facts(path, thing)
        yield from members(path, thing)
    elif isinstance(thing, str):
        yield path, {"value": thing}
    elif isinstance(thing, dict):
        yield path, {"keys": list(thing)}
    else:
        yield path, {}


def class_facts(path: str, cls: type) -> Facts:
    facts: Facts = {"kind": "class"}
    has_constructor = inspect.isfunction(cls.__init__) and not issubclass(cls, enum.Enum)
    if has_constructor and path not in PRIVATE_CONSTRUCTORS:
        facts["parameters"] = parameters(cls)
    if issubclass(cls, Exception):
        facts["caught_by"] = [
            base.__name__ for base in (graphferry.GraphferryError, Exception) if issubclass(cls, base)
        ]
    special = [name for name in SPECIAL_METHODS if has_special_method(cls, f"__{name}__")]
    if special:
        facts["special_methods"] = special
    return facts | {"summary": summary(cls)}


def own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith("graphferry")]


def has_special_method(cls: type, name: str) -> bool:
    return any(vars(base).get(name) is not None for base in own_bases(cls))


def member_names(cls: type) -> list[str]:
    """Its methods, properties and fields, and the attributes that its constructor sets."""
    names: list[str] = []
    for base in reversed(own_bases(cls)):
        names += inspect.get_annotations(base)
        if inspect.isfunction(base.__init__):
            names += [
                step.argval for step in dis.get_instructions(base.__init__) if step.opname == "STORE_ATTR"
            ]
        names += vars(base)
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def members(path: str, cls: type) -> Entries:
    names = member_names(cls)
    if path in ONLY_THESE_MEMBERS:
        names = [name for name in ONLY_THESE_MEMBERS[path].split() if name in names]
    for name in (name for name in names if f"{path}.{name}" not in PRIVATE):
        member = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(member):
            facts = {"parameters": parameters(member, is_method=True), "summary": summary(member)}
        elif isinstance(member, enum.Enum):
            facts = {"value": member.value}
        else:
            facts = {}
        yield f"{path}.{name}", facts


def parameters(function: Any, *, is_method: bool = False) -> str:
    """Spell the parameters as a lambda would, with nothing that could name a private module."""
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {f.name: f.default_factory for f in fields if f.default_factory is not dataclasses.MISSING}
    plain = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if parameter.name in factories:
            default = factories[parameter.name]()
        elif isinstance(default, enum.Enum):
            default = default.value
        elif inspect.isfunction(default) or dataclasses.is_dataclass(default):
            default = ...
        plain.append(parameter.replace(annotation=parameter.empty, default=default))
    if is_method:
        del plain[0]
    return str(inspect.Signature(plain))[1:-1].replace("=Ellipsis", "=...")


def summary(thing: Any) -> str:
    """A first draft of the entry's line in docs/api.md."""
    first_paragraph = inspect.cleandoc(thing.__doc__ or "").split("\n\n")[0]
    return " ".join(first_paragraph.split())


def flags(command: click.Command, name: str, parent: click.Context | None = None) -> Entries:
    context = click.Context(command, parent, name, **command.context_settings)
    yield context.command_path, {"kind": "command", "summary": command.get_short_help_str(200)}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.get_params(context):
        facts = flag_facts(parameter, context)
        if isinstance(parameter, click.Argument):
            spelling = parameter.human_readable_name
            facts["position"] = arguments.index(parameter)
        else:
            spelling = max(parameter.opts, key=len)
            facts["spellings"] = parameter.opts + parameter.secondary_opts
        yield f"{context.command_path} {spelling}", facts
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from flags(subcommand, subcommand_name, context)


def flag_facts(parameter: click.Parameter, context: click.Context) -> Facts:
    info = parameter.to_info_dict()
    facts: Facts = {}
    if isinstance(parameter.type, click.Choice):
        facts["choices"] = list(parameter.type.choices)
    elif not info.get("is_flag"):
        facts["takes"] = parameter.type.name.removesuffix(" range")
    if info["default"] == sys.executable:
        facts["default"] = "sys.executable"
    elif info["default"] is not None and info["default"] is not False:
        facts["default"] = info["default"]
    if parameter.required:
        facts["required"] = True
    if parameter.multiple or parameter.nargs != 1:
        facts["repeats"] = True
    if parameter.envvar:
        facts["variable"] = parameter.envvar
    elif (
        context.auto_envvar_prefix
        and parameter.expose_value
        and getattr(parameter, "allow_from_autoenv", False)
    ):
        facts["variable"] = f"{context.auto_envvar_prefix}_{parameter.name}".upper()
    return facts


def routes() -> Entries:
    """Those of the server that is running in this process."""
    applications = [thing for thing in gc.get_objects() if type(thing) is web.Application]
    for application in applications:
        for route in application.router.routes():
            if route.method not in ("HEAD", "*"):  # aiohttp adds one beside each GET; the other refuses
                for path in route_paths(route):
                    yield f"{route.method} {path}", {}


def route_paths(route: web.AbstractRoute) -> list[str]:
    """`/{name}/{action:load|unload}` gives `/NAME/load` and `/NAME/unload`."""
    info = route.get_info()
    if "path" in info:
        return [info["path"]]
    choices = {name: [name.upper()] for name in info["pattern"].groupindex}
    for name, words in re.findall(r"\(\?P<(\w+)>([\w|]+)\)", info["pattern"].pattern):
        choices[name] = words.split("|")
    combinations = itertools.product(*choices.values())
    return [info["formatter"].format_map(dict(zip(choices, words, strict=True))) for words in combinations]


def rpcs(address: str) -> Entries:
    with grpc.insecure_channel(address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        for service in database.get_services():
            if service.startswith("grpc."):  # Its methods come with grpcio.
                yield service, {}
                continue
            for method in pool.FindServiceByName(service).methods:
                request = ("stream " if method.client_streaming else "") + method.input_type.name
                response = ("stream " if method.server_streaming else "") + method.output_type.name
                yield f"{service}/{method.name}", {"request": request, "response": response}


def chart_values(values: dict[str, Any], prefix: str = "") -> Entries:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from chart_values(value, f"{prefix}{key}.")
        else:
            yield prefix + key, {"default": value}


def headers() -> Entries:
    """tests/custom_ops/test_released_headers.py checks what is in them."""
    folder = graphferry.custom_ops.include_dir()
    for file in sorted(folder.rglob("*.h")):
        first_line = file.read_text().partition("\n")[0]
        if (name := file.relative_to(folder).as_posix()) not in PRIVATE:
            yield name, {"summary": first_line.removeprefix("// ")}


def current_surface() -> Surface:
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="graphferry")
    values = yaml.safe_load((ROOT / "helm" / "graphferry" / "values.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        with ir.Program() as program:
            graphferry.export(program, folder, outputs=[-ir.data("x", (1,))])
        settings = Settings(folder, host="127.0.0.1", grpc_port=0, http_port=0)
        with Server(settings) as server:
            served = {"routes": dict(routes()), "rpcs": dict(rpcs(server.grpc_address))}
    return {
        "python": dict(python_names()),
        "returned": dict(returned_types()),
        "commands": dict(flags(script.load(), "graphferry")),
        **served,
        "chart": dict(chart_values(values)),
        "headers": dict(headers()),
    }


def parse_parameters(text: str) -> list[inspect.Parameter]:
    return list(inspect.signature(eval(f"lambda {text}: None")).parameters.values())


def accepts_same_calls(listed: str, found: str) -> bool:
    """Whether `found` has the `listed` parameters as they were, and only adds what callers may leave out."""
    old = parse_parameters(listed)
    new = parse_parameters(found)
    old_names = {parameter.name for parameter in old}
    if [str(p) for p in new if p.name in old_names] != [str(p) for p in old]:
        return False
    for position, parameter in enumerate(old):
        now = next(p for p in new if p.name == parameter.name)
        is_positional = parameter.kind < parameter.KEYWORD_ONLY
        if now.kind != parameter.kind or (is_positional and new.index(now) != position):
            return False
    added = [p for p in new if p.name not in old_names]
    return all(p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in added)


def only_adds(key: str, listed: Any, found: Any) -> bool:
    """Whether a fact that differs keeps all that the listed one promised. None stands for no such fact."""
    if found is None:
        return False
    if listed is None:
        return key in ("special_methods", "variable")
    if key in ("caught_by", "choices", "keys", "special_methods", "spellings"):
        return set(listed) <= set(found)
    return key == "parameters" and accepts_same_calls(listed, found)


def compare(listed: Surface, found: Surface) -> tuple[list[str], list[str]]:
    """Return the breaks and the additions."""
    breaks, additions = [], []
    for section, entries in found.items():
        listed_entries = listed.get(section, {})
        breaks += [f"{name} is gone ({section})" for name in listed_entries if name not in entries]
        for name, facts in entries.items():
            if name not in listed_entries:
                additions.append(f"{name} is new ({section})")
                continue
            for key in sorted({*facts, *listed_entries[name]} - {"summary"}):
                old, new = listed_entries[name].get(key), facts.get(key)
                if old != new:
                    changes = additions if only_adds(key, old, new) else breaks
                    changes.append(f"{name}: {key} changed from {old!r} to {new!r}")
    return breaks, additions


def write_list(listed: Surface, found: Surface) -> None:
    """Write what was found, with the summaries that the list already has."""
    lines = [HEADING]
    for section, entries in found.items():
        lines.append(f"{section}:")
        for name, facts in entries.items():
            old = listed.get(section, {}).get(name)
            kept = {key: value for key, value in facts.items() if key != "summary"}
            text = facts.get("summary") if old is None else old.get("summary")
            if text and not name.startswith("graphferry.ir.ops."):  # The page only lists those.
                kept["summary"] = text
            flow = yaml.safe_dump(
                kept, default_flow_style=True, sort_keys=False, width=sys.maxsize, allow_unicode=True
            )
            lines.append(f"  {name}: {flow.strip()}")
    LIST.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", action="store_true", help="list the additions, and write docs/api.md")
    arguments = parser.parse_args()

    listed = yaml.safe_load(LIST.read_text())
    found = current_surface()
    breaks, additions = compare(listed, found)
    if breaks:
        sys.exit(
            "\n  ".join(["This is a break: programs that use the released package would fail.", *breaks])
        )
    if arguments.add:
        write_list(listed, found)
        runpy.run_path(str(ROOT / "tools" / "generate_api_page.py"), run_name="__main__")
        print("\n".join(additions))
    elif additions:
        advice = (
            "These are public but not listed. Make them private, or run `python tools/public_api.py --add`."
        )
        sys.exit("\n  ".join([advice, *additions]))


if __name__ == "__main__":
    main()
