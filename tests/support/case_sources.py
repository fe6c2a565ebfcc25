"""Hashes of the cases' source code. A recording stores them, so that a test can tell when it is out of date.

A hash covers the case, its `draws` attribute, and the functions, classes and constants that it uses, in its
own module or in another of the framework's test folder. It ignores formatting, comments, docstrings and where
a file lies. Nothing is imported, so no framework is needed. Paddle 1.8's recorder runs this on Python 3.7.
"""

import ast
import hashlib
import json

import numpy as np

KEY = "source_hashes"  # of the archive's one entry that belongs to no draw

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
# The nodes that Python 3.7 has in place of Constant, with the field that holds the value.
_OLD_CONSTANTS = {"Num": "n", "Str": "s", "Bytes": "s", "NameConstant": "value"}


def _plain(node):
    """Return a syntax tree as nested lists, which are the same on every version of Python."""
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if not isinstance(node, ast.AST):
        return ascii(node)
    kind = type(node).__name__
    if kind in _OLD_CONSTANTS or kind == "Constant":
        return ascii(getattr(node, _OLD_CONSTANTS.get(kind, "value")))
    if kind == "Ellipsis":
        return ascii(...)
    if kind == "Index":  # Before 3.9, this and the next wrap what is inside square brackets.
        return _plain(node.value)
    if kind == "ExtSlice":
        return _plain(ast.Tuple(elts=node.dims, ctx=ast.Load()))

    fields = dict(ast.iter_fields(node))
    fields.pop("ctx", None)
    if isinstance(node, (*_DEFINITIONS, ast.Module)) and ast.get_docstring(node) is not None:
        fields["body"] = node.body[1:]
    if kind == "JoinedStr":  # Python 3.12 can leave empty pieces in an f-string.
        fields["values"] = [piece for piece in node.values if _plain(piece) != ascii("")]
    # A field that a later version adds is empty in code that the earlier ones can run.
    return [
        kind,
        *([name, _plain(value)] for name, value in sorted(fields.items()) if value not in (None, [])),
    ]


def _digest(parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _names(node, context=ast.expr_context):
    return {
        item.id for item in ast.walk(node) if isinstance(item, ast.Name) and isinstance(item.ctx, context)
    }


def _sets_attribute(statement):
    return any(
        isinstance(item, ast.Attribute) and isinstance(item.ctx, ast.Store) for item in ast.walk(statement)
    )


class Source:
    """A module of cases. `root` is the folder from which it imports its helpers."""

    def __init__(self, file, root):
        self._file = file
        self._root = root
        self._tree = ast.parse(file.read_bytes())

    def functions(self):
        """Return the name of each public function, with the names of its decorators."""
        functions = [node for node in self._tree.body if isinstance(node, ast.FunctionDef)]
        return {
            function.name: {name for decorator in function.decorator_list for name in _names(decorator)}
            for function in functions
            if not function.name.startswith("_")
        }

    def hash(self, case):
        return _digest(list(self._parts(case, set())))

    def whole_hash(self):
        """For a script that is one case."""
        return _digest(_plain(self._tree))

    def _parts(self, name, seen):
        """Yield the statements that define a module-level name, and those of the names that they use."""
        if (self._file, name) in seen:
            return
        seen.add((self._file, name))
        for statement in self._tree.body:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                yield from self._imported_parts(statement, name, seen)
                continue
            is_definition = isinstance(statement, _DEFINITIONS)
            defined = {statement.name} if is_definition else _names(statement, ast.Store)
            if name in defined:
                yield _plain(statement)
                for used in sorted(_names(statement, ast.Load)):
                    yield from self._parts(used, seen)
            elif not is_definition and _sets_attribute(statement) and name in _names(statement):
                yield _plain(statement)  # such as `softmax.draws = 4`

    def _imported_parts(self, statement, name, seen):
        module = getattr(statement, "module", None) or ""
        file = self._root / (module.replace(".", "/") + ".py")
        for alias in statement.names:
            if name != (alias.asname or alias.name.partition(".")[0]):
                continue
            if module and file.is_file():
                yield from Source(file, self._root)._parts(alias.name, seen)
            else:
                yield [name, module, alias.name]


def entry(hashes):
    """Return the archive's entry for these hashes, which are by case."""
    return {KEY: np.array(json.dumps(hashes).encode())}


def stored_hashes(archive):
    return json.loads(archive[KEY].item()) if KEY in archive else {}
