"""Tell from a model's YAML file what the model does, and build that pipeline."""

from __future__ import annotations

from collections.abc import Callable

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.pipelines.parts import CONFIG_NAMES, Part, PathLike, Source
from graphferry.pipelines.ppocr.detection import text_detection
from graphferry.pipelines.ppocr.recognition import text_recognition
from graphferry.pipelines.settings import Setting

Task = Callable[[Part, Setting], ir.Program]

# PaddleOCR's files say `PostProcess: {name: ...}`.
_BY_POSTPROCESS: dict[str, Task] = {"DBPostProcess": text_detection, "CTCLabelDecode": text_recognition}

_WAY_OUT = "export the model alone with `graphferry export`, or build a pipeline in Python with ir.include"


def from_config(model: Source, config: PathLike | None = None) -> ir.Program:
    """Return a model with the steps of its YAML file around it: encoded pictures in, the answer out.

    `model` is a path or a program. `config` is the `inference.yml`, `infer_cfg.yml` or `deploy.yaml` to
    read, if it is not the one beside the model.
    """
    part = Part.load(model, config)
    if part.config is None:
        names = ", ".join(CONFIG_NAMES)
        raise GraphferryError(f"{part.name} has no YAML file ({names}) beside it: name one with --config")
    return _task(part.config)(part, part.config)


def _task(config: Setting) -> Task:
    if "PostProcess" in config and "name" in config["PostProcess"]:
        setting = config["PostProcess"]["name"]
        if (name := setting.read(str)) not in _BY_POSTPROCESS:
            raise setting.error(f"there is no pipeline for {name!r:.60}: {_WAY_OUT}")
        return _BY_POSTPROCESS[name]
    raise GraphferryError(
        f"{config.file} is not a zoo's file for inference: it has no Preprocess, PostProcess or Deploy"
    )
