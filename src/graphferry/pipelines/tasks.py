"""Tell from a model's YAML file what the model does, and build that pipeline."""

from __future__ import annotations

from collections.abc import Callable

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.pipelines.classification.task import classification
from graphferry.pipelines.detection.task import detection
from graphferry.pipelines.parts import CONFIG_NAMES, Part, PathLike, Source
from graphferry.pipelines.ppocr.detection import text_detection
from graphferry.pipelines.ppocr.recognition import text_recognition
from graphferry.pipelines.segmentation import segmentation
from graphferry.pipelines.settings import Setting

Task = Callable[[Part, Setting], ir.Program]

# PaddleOCR's files say `PostProcess: {name: ...}`.
_BY_POSTPROCESS: dict[str, Task] = {"DBPostProcess": text_detection, "CTCLabelDecode": text_recognition}

# What PaddleDetection's other architectures do. None of these has outputs that a pipeline fixes.
_OTHER_ARCHITECTURES = {
    **dict.fromkeys(["HRNet", "HigherHRNet", "TopDownHRNet", "METRO_Body", "PETR"], "keypoints"),
    **dict.fromkeys(["JDE", "FairMOT", "DeepSORT", "ByteTrack", "CenterTrack"], "tracking"),
    "S2ANet": "rotated boxes",
    "CLRNet": "lanes",
}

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
    if "Preprocess" in config:
        _refuse_other_uses_of_detectors(config)
        return detection
    if "Deploy" in config:
        return segmentation
    if "PostProcess" in config and "name" in config["PostProcess"]:
        setting = config["PostProcess"]["name"]
        if (name := setting.read(str)) not in _BY_POSTPROCESS:
            raise setting.error(f"there is no pipeline for {name!r:.60}: {_WAY_OUT}")
        return _BY_POSTPROCESS[name]
    if "PostProcess" in config:
        return classification
    raise GraphferryError(
        f"{config.file} is not a zoo's file for inference: it has no Preprocess, PostProcess or Deploy"
    )


def _refuse_other_uses_of_detectors(config: Setting) -> None:
    if (arch := config.get("arch", str)) in _OTHER_ARCHITECTURES:
        raise config["arch"].error(
            f"{arch} is for {_OTHER_ARCHITECTURES[arch]}, which has no pipeline: {_WAY_OUT}"
        )
    if config.get("metric", str) == "RBOX":
        raise config["metric"].error(f"RBOX is for rotated boxes, which have no pipeline: {_WAY_OUT}")
