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
from graphferry.pipelines.pictures import Picture, as_float32, as_float64
from graphferry.pipelines.ppocr.characters import class_texts, read_characters
from graphferry.pipelines.ppocr.configs import bound_head, bound_steps
from graphferry.pipelines.ppocr.lines import MAX_WIDTH, LineFormat, in_batches, proportions
from graphferry.pipelines.ppocr.models import fixed_sizes, only_output
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Table

MAX_PROPORTION = 500  # of a line in OCR. Attention takes memory by the square of its length
WIDTH_STEP = 16  # In OCR, lines are padded to a multiple of this. The zoo pads each to 320 or more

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
        text, score = self._read(replace(picture, channels_first=True).tensor()[None])
        return text[0], score[0]

    def read_boxes(self, picture: Variable, boxes: Variable, upside_down: Variable) -> list[Variable]:
        """Return the text and the score of the line in each box."""

        def read_batch(lines: Variable, width: Variable) -> tuple[Variable, Variable]:
            return self._read(self.format.crop(picture, boxes[lines], upside_down[lines], width))

        return in_batches(self.model, self._widths(boxes), read_batch, result_count=2)

    def _widths(self, boxes: Variable) -> Variable:
        if fixed_width := fixed_sizes(self.model)[2]:
            return ir.ops.expand(ir.constant(fixed_width, "int64"), ir.ops.shape(boxes, end=1))
        proportion = proportions(boxes)
        fits = ir.ops.reduce_max(ir.ops.pad(proportion, [0, 1]), keepdims=0) <= MAX_PROPORTION
        proportion = require(
            fits, proportion, f"a line is over {MAX_PROPORTION} times as long as it is high: cut the picture"
        )
        natural = self.format.height * proportion
        squeezed = ir.ops.min(
            natural, ir.ops.max(natural / 2, MAX_WIDTH)
        )  # By half at most, to stay legible.
        return ir.ops.cast(ir.ops.ceil(squeezed / WIDTH_STEP) * WIDTH_STEP, to="int64")

    def _read(self, lines: Variable) -> tuple[Variable, Variable]:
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
        return _decoded(probabilities, texts)


def _decoded(probabilities: Variable, texts: list[str]) -> tuple[Variable, Variable]:
    """Take each step's likeliest class, and drop repeats and blanks. The score is the mean of the rest."""
    best = ir.ops.arg_max(probabilities, axis=2, keepdims=0)
    is_kept = (best != ir.ops.pad(best, [0, 1, 0, 0])[:, :-1]) & (best != 0)
    weights = as_float32(is_kept)
    scores = ir.ops.gather_elements(probabilities, best[..., None], axis=2)[..., 0]
    score = _row_sums(scores * weights) / ir.ops.max(_row_sums(weights), 1)

    pieces = ir.ops.gather(np.array(texts, object), ir.ops.where(is_kept, best, 0))
    data, piece_lengths = ir.ops.unpack_strings(ir.ops.reshape(pieces, [-1]))
    lengths = _row_sums(ir.ops.reshape(piece_lengths, ir.ops.shape(best)))
    return ir.ops.pack_strings(data, ir.ops.cum_sum(lengths, 0, exclusive=1), lengths), score


def _row_sums(x: Variable) -> Variable:
    return ir.ops.reduce_sum(x, [1], keepdims=0)


def text_recognition(model: Part, _config: Setting) -> ir.Program:
    recogniser = Recogniser.of(model)

    def outputs(image: Variable) -> dict[str, Variable]:
        text, score = each_row([image], lambda data: recogniser.read_picture(Picture.decoded(data)))
        return {"text": text, "score": score}

    return build(outputs)
