"""Find the lines of text in a picture with a DB detector."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import build, found_in_each, require, threshold
from graphferry.pipelines.parts import Part
from graphferry.pipelines.pictures import Picture, as_float32, as_float64
from graphferry.pipelines.ppocr.configs import bound_head, bound_steps
from graphferry.pipelines.ppocr.lines import Colour
from graphferry.pipelines.ppocr.models import fixed_sizes, only_output
from graphferry.pipelines.ppocr.sizing import (
    MAX_SIDE,
    STRIDE,
    SideLimit,
    Sizing,
    det_resize_for_test,
    to_size,
)
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Table


@dataclass(frozen=True)
class Normalisation:
    scale: float
    mean: Colour
    std: Colour


@dataclass(frozen=True)
class BoxFinding:
    pixel_threshold: float
    box_threshold: float
    unclip_ratio: float
    max_candidates: int
    dilate: bool
    score_outline: bool


def _is_bgr(*, img_mode: Literal["RGB", "BGR"] = "RGB", channel_first: Literal[False] = False) -> bool:
    return img_mode == "BGR"


def _normalize_image(
    *,
    scale: float = 1 / 255,
    mean: Colour = (0.485, 0.456, 0.406),
    std: Colour = (0.229, 0.224, 0.225),
    order: Literal["", "hwc"] = "hwc",
) -> Normalisation:
    return Normalisation(scale, mean, std)


def _db_post_process(
    *,
    thresh: float = 0.3,
    box_thresh: float = 0.6,
    unclip_ratio: float = 2.0,
    max_candidates: int = 1000,
    use_dilation: bool = False,
    score_mode: Literal["fast", "slow"] = "fast",
    box_type: Literal["quad"] = "quad",
) -> BoxFinding:
    for name, value, most in [
        ("thresh", thresh, 1),
        ("box_thresh", box_thresh, 1),
        ("unclip_ratio", unclip_ratio, 10),
        ("max_candidates", max_candidates, 100_000),
    ]:
        if not 0 <= value <= most:
            raise GraphferryError(f"{name} must be from 0 to {most}, not {value}")
    return BoxFinding(thresh, box_thresh, unclip_ratio, max_candidates, use_dilation, score_mode == "slow")


STEPS: Table = {
    "DecodeImage": _is_bgr,
    "DetResizeForTest": det_resize_for_test,
    "NormalizeImage": _normalize_image,
    "ToCHWImage": lambda: None,
}


@dataclass(frozen=True)
class Detector:
    model: Part
    is_bgr: bool
    sizing: Sizing
    normalisation: Normalisation
    finding: BoxFinding

    @classmethod
    def of(cls, model: Part) -> Detector:
        _, height, width = fixed_sizes(model)
        if (config := model.config) is None:
            detector = cls(model, True, SideLimit(960, "max"), _normalize_image(), _db_post_process())
        else:
            head = bound_head(config, "detector", {"DBPostProcess": _db_post_process})
            decode, resize, normalize, _ = bound_steps(config, STEPS, needed=list(STEPS))
            model_name = config["Global"].get("model_name", str) if "Global" in config else None
            detector = cls(model, decode(), resize(model_name), normalize(), head())
        return replace(detector, sizing=to_size((height, width))) if height and width else detector

    def find(self, picture: Picture, threshold_name: str) -> tuple[Variable, Variable]:
        """Return the boxes [K, 4, 2] in reading order, and their scores."""
        size = picture.size
        is_tiny = ir.ops.reduce_sum(size) < 2 * STRIDE  # the zoo pads such a picture with black
        canvas = ir.ops.where(is_tiny, ir.ops.max(size, STRIDE), size)
        pixels = ir.cond(
            is_tiny,
            lambda: ir.ops.pad(picture.pixels, ir.ops.pad(canvas - size, [3, 1])),
            lambda: picture.pixels,
        )
        finding = self.finding
        boxes, scores = ir.ops.find_text_boxes(
            self._probabilities(Picture.of(pixels)),
            canvas,
            threshold(finding.pixel_threshold, "pixel_threshold")[None],
            threshold(finding.box_threshold, threshold_name)[None],
            threshold(finding.unclip_ratio, "unclip_ratio")[None],
            max_candidates=finding.max_candidates,
            dilate=finding.dilate,
            score_outline=finding.score_outline,
        )
        return ir.ops.min(boxes, as_float32(size[[1, 0]])), scores

    def _probabilities(self, picture: Picture) -> Variable:
        size = ir.ops.cast(self.sizing(as_float64(picture.size)), to="int64")
        fits = ir.ops.reduce_max(size, keepdims=0) <= MAX_SIDE
        picture = picture.resized(require(fits, size, "the picture is too long: cut it into pieces"))
        if self.is_bgr:
            picture = picture.with_channels_reversed()
        picture = picture.normalized(
            self.normalisation.scale, self.normalisation.mean, self.normalisation.std
        )
        batch = replace(picture, channels_first=True).tensor()[None]
        maps = only_output(
            self.model, batch, "a DB text detector", "[N, 1, height, width]", (None, 1, None, None)
        )
        return ir.ops.squeeze(maps, [0, 1])


def text_detection(model: Part, _config: Setting) -> ir.Program:
    detector = Detector.of(model)

    def find(data: Variable) -> tuple[Variable, ...]:
        return detector.find(Picture.decoded(data), "threshold")

    def outputs(image: Variable) -> dict[str, Variable]:
        count, (box, score) = found_in_each(image, find, most_results=2)
        return {"box": box, "score": score, "count": count}

    return build(outputs)
