"""Each step gives what its zoo's own predictor gave. See record_zoos.py."""

import io
import os
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import graphferry
from graphferry import pipelines
from graphferry.pipelines import segmentation
from graphferry.pipelines.classification import steps as classification
from graphferry.pipelines.classification.answers import ANSWERS
from graphferry.pipelines.detection import steps as detection
from graphferry.server.repository.outline import read_outline

HERE = Path(__file__).parent
ZOO_CASES = runpy.run_path(str(HERE / "zoo_cases.py"))
CASES = ZOO_CASES["CASES"]
RECORDED = np.load(os.environ.get("ZOO_RECORDINGS", HERE / "recorded" / "zoos.npz"))


def under(prefix):
    return {key.removeprefix(prefix): RECORDED[key] for key in RECORDED if key.startswith(prefix)}


def answers_by_picture(outputs):
    outputs = {name: np.asarray(value) for name, value in outputs.items()}
    if "mask" in outputs:
        outputs["mask"] = [np.asarray(Image.open(io.BytesIO(file))) for file in outputs["mask"]]
    counts = outputs.pop("count", None)
    for i in range(len(next(iter(outputs.values())) if counts is None else counts)):
        if "box" in outputs:
            yield {name: value[counts[:i].sum() :][: counts[i]] for name, value in outputs.items()}
        elif counts is not None:
            assert (outputs["index"][i, counts[i] :] == -1).all()
            yield {name: value[i, : counts[i]] for name, value in outputs.items()}
        else:
            yield {name: value[i] for name, value in outputs.items()}


@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_unlike_pictures_gets_the_predictors_answer_to_each(name, tmp_path):
    assert str(RECORDED[f"{name}/case"]) == repr(CASES[name]), "the case has changed: record it again"
    for file, data in under(f"models/{CASES[name].model}/").items():
        data.tofile(tmp_path / file)
    (tmp_path / "inference.yml").write_text(CASES[name].yaml)
    (tmp_path / "labels.txt").write_text(ZOO_CASES["CLASS_ID_MAP"])
    pictures = np.array([data.tobytes() for data in under("pictures/").values()], object)

    exported = graphferry.export(pipelines.from_config(tmp_path), tmp_path / "out", check=False)
    outline = read_outline(exported.path.read_bytes())  # what the server makes of it
    assert outline.traits.pictures == {"image"}
    assert outline.why_not_batchable is None
    of_boxes = set(exported.outputs) - {"count"} if "box" in exported.outputs else ()
    assert outline.traits.counted_by == {(name, "count") for name in of_boxes}
    session = graphferry.Session(tmp_path / "out")
    answers = list(
        answers_by_picture(dict(zip(exported.outputs, session.run({"image": pictures}), strict=True)))
    )

    assert len(answers) == len(pictures)
    for i, ours in enumerate(answers):
        theirs = under(f"{name}/{i}/")
        assert ours.keys() == theirs.keys()
        for key, expected in theirs.items():
            if key == "label":
                assert [x.decode() if isinstance(x, bytes) else x for x in ours[key]] == expected.tolist()
            elif len(expected) or len(ours[key]):
                # OpenCV's cubic resizing is a level off ours in a rare pixel, which these models feel.
                tolerance = {"score": 1e-3, "box": 0.05}.get(key, 0)
                np.testing.assert_allclose(
                    ours[key], expected, rtol=0, atol=tolerance, err_msg=f"{key} of {i}"
                )
    assert all(len(output) == 0 for output in session.run({"image": pictures[:0]}))


@pytest.mark.parametrize(
    ("predictor", "section", "table"),
    [
        ("PaddleClas", "PreProcess", classification.STEPS),
        ("PaddleClas", "PostProcess", ANSWERS),
        ("PaddleDetection", "Preprocess", detection.STEPS),
        ("PaddleSeg", "Deploy", segmentation.STEPS),
        ("PaddleX", "Preprocess", detection.PADDLEX_STEPS),
        ("PaddleX", "Deploy", segmentation.PADDLEX_STEPS),
    ],
)
def test_every_step_has_a_recording(predictor, section, table):
    files = [case.yaml for case in CASES.values() if case.predictor == predictor and section in case.yaml]
    words = {word for file in files for word in re.findall(r"\w+", file)}
    assert set(table) <= words


def test_the_recordings_have_something_to_compare():
    for name in CASES:
        assert all(value.size > 0 for value in under(f"{name}/0/").values()), name
