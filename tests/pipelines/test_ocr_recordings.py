"""Text is found and read as by PaddleX and PaddleOCR. See record_ocr.py."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import ir, pipelines
from graphferry.pipelines.building import build
from graphferry.pipelines.parts import Part
from graphferry.pipelines.ppocr import detection, orientation, recognition

HERE = Path(__file__).parent
OCR_CASES = runpy.run_path(str(HERE / "ocr_cases.py"))
CASES = OCR_CASES["CASES"]
RECORDED = np.load(HERE / "recorded" / "ocr.npz")


def under(prefix):
    return {key.removeprefix(prefix): RECORDED[key] for key in RECORDED if key.startswith(prefix)}


def pictures(folder):
    return np.array([data.tobytes() for data in under(f"files/{folder}/").values()], object)


def model(role, text, folder):
    (folder / role).mkdir()
    for name, data in under(f"files/{role}/").items():
        data.tofile(folder / role / name)
    if text:
        (folder / role / "inference.yml").write_text(text, "utf-8")
    return folder / role


def expected(kind, name):
    answers = under(f"{kind}/{name}/")
    assert str(answers.pop("case")) == repr(CASES[kind][name]), "the case has changed: record it again"
    assert len(answers["score"]) >= 4
    return answers


def run(program, image, exported_to=None):
    if exported_to:
        graphferry.export(program, exported_to, check=False)
    outputs = graphferry.Session(exported_to or program).run({"image": image})
    return dict(zip(dict(program.outputs), outputs, strict=True))


def assert_same_boxes(ours, theirs):
    """OpenCV puts some corners at the likes of 19.999996, which the zoos cut to 19."""
    errors = abs(ours - theirs).max(axis=(1, 2))
    assert np.median(errors) == 0 and errors.max() <= 1


@pytest.mark.parametrize("name", CASES["detector"])
def test_text_detection(name, tmp_path):
    program = pipelines.from_config(model("detector", CASES["detector"][name], tmp_path))
    ours, theirs = run(program, pictures("pages")), expected("detector", name)
    assert ours["count"].tolist() == theirs["count"].tolist()
    assert_same_boxes(ours["box"], theirs["box"])
    errors = abs(ours["score"] - theirs["score"])
    assert (errors < 1e-6).mean() >= 0.5 and errors.max() < 0.07


@pytest.mark.parametrize("name", CASES["recogniser"])
def test_text_recognition(name, tmp_path):
    program = pipelines.from_config(model("recogniser", CASES["recogniser"][name], tmp_path))
    ours, theirs = run(program, pictures("lines")), expected("recogniser", name)
    assert ours["text"].tolist() == theirs["text"].tolist()
    np.testing.assert_allclose(ours["score"], theirs["score"], atol=1e-5)


@pytest.mark.parametrize("name", CASES["classifier"])
def test_the_probability_that_a_line_is_upside_down(name, tmp_path):
    classifier = orientation.Classifier.of(
        Part.load(model("classifier", CASES["classifier"][name], tmp_path))
    )
    theirs = expected("classifier", name)
    count = theirs["count"][0]

    def outputs(image):
        boxes = ir.constant(theirs["box"][:count], "float32")
        return {"score": classifier.upside_down(ir.ops.decode_picture(image[0]), boxes)}

    ours = run(build(outputs), pictures("pages"))
    np.testing.assert_allclose(ours["score"], theirs["score"][:count], atol=0.005)


@pytest.mark.parametrize("name", CASES["system"])
def test_ocr(name, tmp_path):
    roles = zip(["detector", "recogniser", "classifier"], CASES["system"][name], strict=True)
    detector, recogniser, classifier = (model(role, text, tmp_path) for role, text in roles)
    (tmp_path / "characters.txt").write_text("\n".join(OCR_CASES["CHARACTERS"]), "utf-8")
    characters = tmp_path / "characters.txt" if name == "PaddleOCR" else None
    program = pipelines.ocr(detector, recogniser, classifier=classifier, characters=characters)
    ours, theirs = run(program, pictures("pages"), tmp_path / "out"), expected("system", name)
    assert ours["count"].tolist() == theirs["count"].tolist()
    assert ours["text"].tolist() == theirs["text"].tolist()
    assert_same_boxes(ours["box"], theirs["box"])
    # The toy recogniser feels a shift of one pixel, as where PaddleX turns a line or fits a tilted box again.
    assert (abs(ours["score"] - theirs["score"]) < 0.005).sum() >= {"PaddleOCR": 5, "PaddleX": 3}[name]


def test_every_step_has_a_recording():
    tables = [detection.STEPS, recognition.STEPS, orientation.PADDLEOCR_STEPS, orientation.PADDLEX_STEPS]
    assert {name for table in tables for name in table} <= set(re.findall(r"\w+", repr(CASES)))
