"""The IR's data classes lie below the builder, the passes, storage and the text form."""

import ast
import importlib
import inspect

import pytest

DATA = [
    "arithmetic",
    "layouts",
    "names",
    "operator",
    "program",
    "report",
    "traces",
    "types",
    "variable",
    "weights",
]
ALLOWED = {"graphferry.errors", "graphferry.scratch", *(f"graphferry.ir.{name}" for name in DATA)}
# These methods only hand their work on, and import what does it as they are called.
FORWARDING = {
    "program": {"__enter__", "__exit__", "__str__", "clone", "prune", "save", "verify"},
    "variable": {"__getitem__", "_apply"},
}


def imported_names(node, skipped_functions):
    """Imports for type checking count too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        package = "graphferry.ir" if node.level else None
        yield from (".".join(filter(None, [package, node.module, alias.name])) for alias in node.names)
    elif not (isinstance(node, ast.FunctionDef) and node.name in skipped_functions):
        for child in ast.iter_child_nodes(node):
            yield from imported_names(child, skipped_functions)


@pytest.mark.parametrize("module", DATA)
def test_a_data_class_imports_only_other_data_classes(module):
    tree = ast.parse(inspect.getsource(importlib.import_module(f"graphferry.ir.{module}")))
    ours = [
        name for name in imported_names(tree, FORWARDING.get(module, ())) if name.startswith("graphferry")
    ]
    assert [name for name in ours if ALLOWED.isdisjoint([name, name.rpartition(".")[0]])] == []
