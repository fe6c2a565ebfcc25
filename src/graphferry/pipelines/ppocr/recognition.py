"""Read lines of text with a CTC recogniser."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import build, each_row, require
from graphferry.pipelines.parts import Part, PathLike
from graphferry.pipelines.pictures import Picture, as_float64
from graphferry.pipelines.ppocr.characters import class_texts, read_characters
from graphferry.pipelines.ppocr.configs import bound_head, bound_steps
from graphferry.pipelines.ppocr.ctc import Reading, decoded
from graphferry.pipelines.ppocr.lines import MAX_WIDTH, LineFormat, for_each, in_batches, proportions
from graphferry.pipelines.ppocr.models import fixed_sizes, only_output
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Table

MAX_PROPORTION = 500  # of a line in OCR. Attention takes memory by the square of its length
WIDTH_STEP = 16  # In OCR, lines are padded to a multiple of this
SURE = 0.95  # the probability of a character that needs no second reading

STEPS: Table = {"DecodeImage": LineFormat.decode_image, "RecResizeImg": LineFormat.resize_and_pad}


def _ctc_label_decode(
    *,
    character_dict: list[str] | None = None,
    character_dict_path: str | None = None,
    use_space_char: bool = True,
) -> list[str] | None:
    """The path is one on the trainer's machine, and the number of classes says whether there is a space."""
    return character_dict


@dataclass(frozen=True)
class Recogniser:
    model: Part
    format: LineFormat
    characters: list[str]
    characters_file: Path

    @classmethod
    def of(cls, model: Part, characters: PathLike | None = None) -> Recogniser:
        steps, listed = [], None
        if model.config is not None:
            listed = bound_head(model.config, "recogniser", {"CTCLabelDecode": _ctc_label_decode})()
            steps = bound_steps(model.config, STEPS, needed=["RecResizeImg"])
        line_format = LineFormat.of(model, steps, usual_width=320)
        if characters is not None:
            return cls(model, line_format, read_characters(Path(characters)), Path(characters))
        if model.config is None or listed is None:
            raise GraphferryError(
                f"no YAML file lists the characters of {model.name}: name a file of them with --characters"
            )
        return cls(model, line_format, listed, model.config.file)

    def read_picture(self, picture: Picture) -> tuple[Variable, Variable]:
        """Return the text and the score of a picture that is one line, which is resized as PaddleX does."""
        line, size = self.format, as_float64(picture.size)
        proportion = size[1:] / size[:1]
        if fixed_width := fixed_sizes(self.model)[2]:
            width = ir.constant([fixed_width], "float64")
        else:
            padded = ir.ops.floor(line.height * ir.ops.max(proportion, line.width / line.height))
            width = ir.ops.min(padded, MAX_WIDTH)
        filled, whole = (
            ir.ops.concat([line.height], ir.ops.cast(columns, to="int64"), axis=0)
            for columns in (ir.ops.min(ir.ops.ceil(line.height * proportion), width), width)
        )
        picture = picture.resized(filled)
        if line.is_bgr:
            picture = picture.with_channels_reversed()
        picture = picture.normalized(line.scale, line.mean, line.std).padded(whole)
        text, score, _ = self._read(replace(picture, channels_first=True).tensor()[None])
        return text[0], score[0]

    def read_boxes(self, picture: Variable, boxes: Variable, upside_down: Variable) -> list[Variable]:
        """Return the text and the score of the line in each box.

        Most of a short line's time would go on the zoo's padding, which changes only doubtful characters. So
        every line is read without it, and those with such a character are read again with it.
        """

        def read(texts: Variable, scores: Variable, lines: Variable, widths: Variable) -> list[Variable]:
            def read_batch(places: Variable, width: Variable) -> Reading:
                batch = lines[places]
                return self._read(self.format.crop(picture, boxes[batch], upside_down[batch], width))

            reading = Reading(*in_batches(self.model, widths, read_batch, result_count=len(Reading._fields)))
            is_doubtful = (reading.least_sure < SURE) | (reading.score == 0)  # or nothing was read
            again = ir.ops.compress(lines, is_doubtful & (widths < self.format.width), axis=0)
            return [
                ir.ops.scatter_elements(texts, lines, reading.text),
                ir.ops.scatter_elements(scores, lines, reading.score),
                again,
                for_each(again, self.format.width),
            ]

        every_line = ir.ops.range(0, ir.ops.shape(boxes)[0], 1)
        unread = [for_each(boxes, np.array("", object)), for_each(boxes, np.float32(0))]
        return ir.while_loop(
            lambda _texts, _scores, lines, _widths: ir.ops.size(lines) > 0,
            read,
            [*unread, every_line, self._widths(boxes)],
        )[:2]

    def _widths(self, boxes: Variable) -> Variable:
        if fixed_width := fixed_sizes(self.model)[2]:
            return for_each(boxes, fixed_width)
        proportion = proportions(boxes)
        fits = ir.ops.reduce_max(ir.ops.pad(proportion, [0, 1]), keepdims=0) <= MAX_PROPORTION
        proportion = require(
            fits, proportion, f"a line is over {MAX_PROPORTION} times as long as it is high: cut the picture"
        )
        natural = self.format.height * proportion
        # Squeezed by half, a line is still legible.
        squeezed = ir.ops.min(natural, ir.ops.max(natural / 2, MAX_WIDTH))
        return ir.ops.cast(ir.ops.ceil(squeezed / WIDTH_STEP) * WIDTH_STEP, to="int64")

    def _read(self, lines: Variable) -> Reading:
        probabilities = only_output(
            self.model, lines, "a recogniser", "[lines, steps, classes]", (None, None, None)
        )
        class_count = (probabilities.shape or ())[2]
        if not isinstance(class_count, int):
            raise GraphferryError(f"{self.model.name} has no fixed number of classes")
        try:
            texts = class_texts(self.characters, class_count)
        except GraphferryError as error:
            raise GraphferryError(f"{self.characters_file}: {error}") from None
        return decoded(probabilities, texts)


def text_recognition(model: Part, _config: Setting) -> ir.Program:
    recogniser = Recogniser.of(model)

    def outputs(image: Variable) -> dict[str, Variable]:
        text, score = each_row([image], lambda data: recogniser.read_picture(Picture.decoded(data)))
        return {"text": text, "score": score}

    return build(outputs)
