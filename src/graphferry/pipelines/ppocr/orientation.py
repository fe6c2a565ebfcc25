"""Tell which lines are upside down, with PP-OCR's angle classifier or PaddleX's orientation model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.parts import Part
from graphferry.pipelines.ppocr.configs import bound_head, bound_steps
from graphferry.pipelines.ppocr.lines import Colour, LineFormat, for_each, in_batches
from graphferry.pipelines.ppocr.models import only_output
from graphferry.pipelines.steps import Table, bind

_USUAL_WIDTH = 192
_Labels = tuple[Literal["0", "0_degree"], Literal["180", "180_degree"]]


def _resize_image(
    line: LineFormat,
    *,
    size: tuple[int, int],
    backend: Literal["cv2"] = "cv2",
    interpolation: Literal["LINEAR"] = "LINEAR",
) -> LineFormat:
    return replace(line, width=size[0], height=size[1], stretch=True, is_bgr=False)


def _normalize_image(
    line: LineFormat,
    *,
    scale: float = 1 / 255,
    mean: Colour = (0.485, 0.456, 0.406),
    std: Colour = (0.229, 0.224, 0.225),
    order: Literal["", "hwc"] = "",
    channel_num: Literal[3] = 3,
) -> LineFormat:
    if min(map(abs, std)) < 1e-20:
        raise GraphferryError("std must not be 0")
    return replace(line, scale=scale, mean=mean, std=std)


def _cls_post_process(*, label_list: _Labels | None = None) -> float:
    """Return the probability above which the zoo turns a line."""
    return 0.9


def _top_k(*, topk: int = 1, label_list: _Labels | None = None) -> float:
    return 0.5


PADDLEOCR_STEPS: Table = {"DecodeImage": LineFormat.decode_image, "ClsResizeImg": LineFormat.resize_and_pad}
PADDLEX_STEPS: Table = {
    "ResizeImage": _resize_image,
    "NormalizeImage": _normalize_image,
    "ToCHWImage": lambda line: line,
}


@dataclass(frozen=True)
class Classifier:
    model: Part
    format: LineFormat
    threshold: float

    @classmethod
    def of(cls, model: Part) -> Classifier:
        if (config := model.config) is None:
            return cls(model, LineFormat.of(model, [], _USUAL_WIDTH), _cls_post_process())
        if "Topk" in config["PostProcess"]:
            head = bind(_top_k, config["PostProcess"]["Topk"])
            steps = bound_steps(config, PADDLEX_STEPS, needed=list(PADDLEX_STEPS))
        else:
            head = bound_head(config, "classifier", {"ClsPostProcess": _cls_post_process})
            steps = bound_steps(config, PADDLEOCR_STEPS, needed=["ClsResizeImg"])
        return cls(model, LineFormat.of(model, steps, _USUAL_WIDTH), head())

    def upside_down(self, picture: Variable, boxes: Variable) -> Variable:
        """Return the probability of that, for the line in each box."""

        def classify(lines: Variable, _width: Variable) -> tuple[Variable]:
            width = ir.constant(self.format.width)  # so a size that the model cannot take is refused now
            batch = self.format.crop(picture, boxes[lines], for_each(lines, False), width)
            layout = "[lines, 2] for 0 and 180 degrees"
            return (only_output(self.model, batch, "a classifier of lines", layout, (None, 2))[:, 1],)

        return in_batches(self.model, for_each(boxes, self.format.width), classify, result_count=1)[0]
