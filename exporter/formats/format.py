"""What a kind of model file provides, so that it can be found, read, exported, inspected and verified.

Every format's `format.py` is imported whatever the model is. So it imports its reader and its rules
inside the methods that need them.
"""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.rules import Dialect
from graphferry.ir.program import Program
from graphferry.ir.types import Array
from graphferry.runtime.signature_index import SignatureIndex


@dataclass(frozen=True)
class ReferenceJob:
    """How `verify` runs a model in its own framework, in another Python."""

    package: str  # what that Python must be able to import
    runner: str  # the name of a script in verification/runners
    arguments: Mapping[str, Any]  # for the script: JSON's types, and paths
    environment: Mapping[str, str] = field(default_factory=dict)  # for variables that the user has not set
    weights: Mapping[str, Array] | None = None  # given where the framework must not read their file itself
    # For each result that it rounds coarsely, the step between two levels. None if each run chooses its own.
    steps: Mapping[str, float | None] = field(default_factory=dict)
    hint: str = ""  # for when the framework cannot load the model


@dataclass(frozen=True)
class Call:
    """One signature, as a server's callers meet it."""

    program: Program
    uses: Set[str] = frozenset()  # the weights that a call reads or writes
    changes: Set[str] = frozenset()
    takes_other_shapes: bool = False  # whether its framework runs any shapes that the operators accept
    lenient: Program | None = None  # of an export: the graph that it already has for such shapes


class Model(abc.ABC):
    """One model on disk. It may be read several times, once for each signature."""

    has_signatures = False  # If not, `read` is never given a tag, nor a signature unless it lists some.

    def __init__(self, main_file: Path) -> None:
        self.main_file = main_file  # the one that holds the graph, and that messages name

    @abc.abstractmethod
    def read(self, *, signature: str | None, tag: str | None) -> Program:
        """Return the whole program. Its `meta` lists the signatures, and says which one it has."""

    def signatures(self, tag: str | None) -> SignatureIndex | None:
        """If the model has named signatures, return their definitions, and the problems that are known."""
        return None

    def read_call(self, signature: str, tag: str | None) -> Call:
        """Read one of those signatures. What it does not need may be left out."""
        return Call(self.read(signature=signature, tag=tag))

    def tags(self) -> Sequence[str]:
        """If the file can hold several graphs, return the tags of each, as `--tag` takes them."""
        return []

    def reference_job(self, program: Program) -> ReferenceJob:
        """Say how the model's framework runs it. `program` is what `read` returned."""
        raise GraphferryError(f"{self.main_file} has no framework to be compared with")


class Format:
    """A kind of model file. One whose model is a single file needs only `from_file`."""

    description: str  # for the message that lists what a model may be
    file_names: str  # a regular expression for its files' usual names, used only to explain a failure

    def from_file(self, file: Path) -> Model | None:
        """Return the model that this file is by its content alone, whatever lies beside it.

        Every format is asked this first, before an archive is unpacked, so the file may be a zip.
        """
        return None

    def find(self, path: Path) -> Model | None:
        """Return the model that `path` is the folder, a file or the prefix of, without searching below it."""
        if not path.is_dir():
            return None
        models = [self.from_file(file) for file in sorted(path.iterdir()) if file.is_file()]
        return only_model(path, [model for model in models if model is not None])

    def why_incomplete(self, file: Path) -> str | None:
        """If the file is a part of a model, such as its weights, say what is missing: "holds ..."."""
        return None

    def dialect(self, name: str) -> Dialect | None:
        """If this format's operators have a dialect of this name, return it, with its rules imported."""
        return None


def only_model(folder: Path, models: Sequence[Model]) -> Model | None:
    """Return the one model that was found in a folder, if any. Several are an error."""
    if len(models) > 1:
        names = ", ".join(str(model.main_file.relative_to(folder)) for model in models)
        raise GraphferryError(f"{folder} holds several models; name one: {names}")
    return models[0] if models else None
