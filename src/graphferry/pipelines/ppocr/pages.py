"""OCR: find the lines of a page, turn them upright and read them."""

from __future__ import annotations

from dataclasses import replace

from graphferry import ir
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import build, found_in_each, require, threshold
from graphferry.pipelines.parts import Part, PathLike, Source
from graphferry.pipelines.pictures import Picture
from graphferry.pipelines.ppocr.detection import Detector
from graphferry.pipelines.ppocr.lines import for_each
from graphferry.pipelines.ppocr.orientation import Classifier
from graphferry.pipelines.ppocr.recognition import Recogniser
from graphferry.pipelines.ppocr.sizing import SideLimit


def ocr(
    detector: Source,
    recogniser: Source,
    *,
    classifier: Source | None = None,
    characters: PathLike | None = None,
) -> ir.Program:
    """Return a program that takes encoded pictures, and gives their lines of text in reading order.

    Each model is a path or a program, and follows the `inference.yml` beside it or else PP-OCR's defaults.
    `classifier` finds the lines that are upside down. `characters` is a file with one character on each line.
    """
    finder = Detector.of(Part.load(detector))
    if isinstance(finder.sizing, SideLimit):
        finder = replace(finder, sizing=replace(finder.sizing, keeps_oblong_legible=True))
    reader = Recogniser.of(Part.load(recogniser), characters)
    turner = None if classifier is None else Classifier.of(Part.load(classifier))

    def read_page(data: Variable) -> tuple[Variable, ...]:
        picture = Picture.decoded(data)
        boxes, _ = finder.find(picture, "box_threshold")
        if turner:
            upside_down = turner.upside_down(picture.pixels, boxes) > _share(
                turner.threshold, "turn_threshold"
            )
        else:
            upside_down = for_each(boxes, False)
        texts, scores = reader.read_boxes(picture.pixels, boxes, upside_down)
        sure = ir.ops.non_zero(scores >= _share(0.5, "threshold"))[0]
        return texts[sure], scores[sure], boxes[sure]

    def outputs(image: Variable) -> dict[str, Variable]:
        count, (text, score, box) = found_in_each(image, read_page, most_results=3)
        return {"text": text, "score": score, "box": box, "count": count}

    return build(outputs)


def _share(default: float, name: str) -> Variable:
    value = threshold(default, name)
    return require((value >= 0) & (value <= 1), value, f"{name} must be from 0 to 1")
