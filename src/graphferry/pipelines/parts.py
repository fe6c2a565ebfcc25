"""A model that goes into a pipeline, with the YAML file that ships with it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.exporter.loading import find_and_load
from graphferry.ir.variable import Variable
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.yaml_file import read_yaml

PathLike = str | os.PathLike[str]
Source = PathLike | ir.Program

CONFIG_NAMES = ("inference.yml", "infer_cfg.yml", "deploy.yaml")


@dataclass(frozen=True)
class Part:
    name: str  # for messages
    program: ir.Program  # pruned
    config: Setting | None
    config_was_named: bool = False  # by the user. One that came with the model is a stranger's.

    @classmethod
    def load(cls, model: Source, config: PathLike | None = None) -> Part:
        """Read a model, and `config` or else the YAML file beside it, if there is one."""
        settings = None if config is None else read_yaml(Path(config))
        if isinstance(model, ir.Program):
            name, program = "the program", model
        else:
            name = str(model)
            found, program = find_and_load(Path(model), None, None)
            if settings is None and (file := config_in(found.model.main_file.parent)):
                settings = read_yaml(file)
        if not program.outputs:
            raise GraphferryError(
                f"{name} does not say which values are its outputs: choose them first, with "
                "`graphferry export --outputs` or `program.prune(outputs)`"
            )
        return cls(name, program.prune(), settings, config is not None)

    @property
    def inputs(self) -> dict[str, Variable]:
        return {name: self.program[name] for name in self.program.inputs}

    @property
    def outputs(self) -> list[Variable]:
        return [self.program[output.variable] for output in self.program.outputs]

    @property
    def picture_input(self) -> Variable:
        if len(self.inputs) != 1:
            raise GraphferryError(f"{self.name} takes {', '.join(self.inputs)}, and not just a picture")
        return self.program[self.program.inputs[0]]

    @property
    def is_from_paddlex(self) -> bool:
        """PaddleX has predictors of its own, and runs only the files that name their model."""
        return self.config is not None and "Global" in self.config and "model_name" in self.config["Global"]

    def run(self, feeds: Mapping[str, Variable] | Variable) -> list[Variable]:
        """Add the model to the program being built. A model with one input may be given just that."""
        if isinstance(feeds, Variable):
            feeds = {self.picture_input.name: feeds}
        return list(ir.include(self.program, feeds).values())


def config_in(folder: Path) -> Path | None:
    """Return the zoos' YAML file in a model's folder. PaddleX's comes first, if there are several."""
    return next((folder / name for name in CONFIG_NAMES if (folder / name).exists()), None)
