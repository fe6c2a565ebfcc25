"""The pipeline around a classifier."""

from __future__ import annotations

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable
from graphferry.pipelines import building, pictures
from graphferry.pipelines.classification.answers import ANSWERS, Outputs, Scores
from graphferry.pipelines.classification.steps import STEPS
from graphferry.pipelines.parts import Part
from graphferry.pipelines.running import first_output
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Step, bind_all, bind_named


def classification(part: Part, config: Setting) -> ir.Program:
    answer = _answering_step(config["PostProcess"])
    steps = bind_all(config["PreProcess"]["transform_ops"], STEPS)

    def body(image: Variable) -> Outputs:
        scores = first_output(part, image, lambda picture: (picture.after(steps), ()))
        if scores.shape and scores.shape[2:] == (1, 1):  # as a last convolution or pooling leaves them
            scores = ir.ops.squeeze(scores, [2, 3])
        if scores.shape is None or scores.rank != 2 or not is_float(scores.dtype):
            raise GraphferryError(f"{part.name} gives {scores.type}, and not a score for each class")
        outputs: Outputs = answer(Scores(pictures.as_float32(scores), part))
        return outputs

    return building.build(body)


def _answering_step(postprocess: Setting) -> Step:
    # SavePreLabel only copies the pictures' files into folders.
    names = [name for name in postprocess.mapping() if name not in ("main_indicator", "SavePreLabel")]
    if len(names) > 1:
        names = [name for name in names if name == postprocess.get("main_indicator", str)]
    if len(names) != 1:
        raise postprocess.error(f"expected one of {', '.join(ANSWERS)}, or a `main_indicator` to choose one")
    return bind_named(names[0], postprocess[names[0]], ANSWERS)
