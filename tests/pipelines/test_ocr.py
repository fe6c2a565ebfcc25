"""OCR's own promises, on toy models."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir, pipelines
from graphferry.pipelines.ppocr.characters import class_texts, read_characters
from support.toy_ocr import CHARACTERS, COLOURS, DETECTOR, RECOGNISER, ink, letters, page, toy


@pytest.fixture(scope="module")
def characters(tmp_path_factory):
    file = tmp_path_factory.mktemp("ocr") / "characters.txt"
    file.write_text(CHARACTERS)
    return file


def reader(program):
    session = graphferry.Session(program)

    def read(*pictures, **feeds):
        outputs = session.run({"image": np.array(pictures, object), **feeds})
        return dict(zip(["text", "score", "box", "count"], outputs, strict=True))

    return read


@pytest.fixture(scope="module")
def read(characters):
    return reader(pipelines.ocr(DETECTOR, RECOGNISER, characters=characters))


def random_words(rng):
    corners = [(left, top + int(rng.integers(6))) for top in range(20, 440, 45) for left in (20, 180)]
    return {corner: "".join(rng.choice(list(COLOURS), rng.integers(1, 5))) for corner in corners}


def test_pages_are_read_in_order_whatever_else_the_call_holds(read):
    rng = np.random.default_rng(0)
    words = [random_words(rng), {}, {(30, 40): "rggb"}, random_words(rng)]
    pages = [page(each, (320, 480 + 32 * i)) for i, each in enumerate(words)]
    together, alone = read(*pages), [read(each) for each in pages]
    assert together["text"].tolist() == [word for each in words for word in each.values()]
    assert together["count"].tolist() == [20, 0, 1, 20]
    for name, values in together.items():
        np.testing.assert_array_equal(values, np.concatenate([each[name] for each in alone]))


def test_a_line_has_the_same_score_beside_a_longer_one(read):
    alone, beside = (read(page({(30, 40): "rg"} | more))["score"] for more in ({}, {(30, 90): "bgrbgrbgrb"}))
    assert alone[0] == beside[0]


def test_only_a_line_with_a_doubtful_character_is_read_again_with_the_zoos_padding(characters):
    def by_width(x):
        """At 320 it reads "r". At less it reads "b", and doubts that unless the line is blue."""
        is_blue = ir.ops.reduce_max(x[:, 0] - x[:, 2], [1, 2], keepdims=0)[:, None, None] > 1
        narrow = ir.ops.where(is_blue, *np.float32([[0, 0.96, 0.04, 0, 0], [0, 0.94, 0.06, 0, 0]]))
        return ir.ops.where(ir.ops.shape(x)[3] == 320, np.float32([0, 0, 0.3, 0.7, 0]), narrow)

    read = reader(pipelines.ocr(DETECTOR, toy(by_width), characters=characters))
    answer = read(page({(30, 40): "b", (30, 90): "g", (30, 140): "bb", (30, 190): "g" * 11}))
    assert answer["text"].tolist() == ["b", "r", "b", "b"]
    np.testing.assert_allclose(answer["score"], [0.96, 0.7, 0.96, 0.94])


def test_no_pictures_and_tiny_ones(read):
    assert [output.shape for output in read().values()] == [(0,), (0,), (0, 4, 2), (0,)]
    answer = read(page({}, (1, 1)), page({(0, 0): "g"}, (24, 12)))
    assert answer["text"].tolist() == ["g"]
    assert answer["box"].tolist() == [[[0, 0], [24, 0], [24, 12], [0, 12]]]


def test_a_long_picture_and_a_long_line_stay_legible(read):
    assert read(page({(8, 9000): "bgr"}, (96, 9600)))["text"].tolist() == ["bgr"]
    assert read(page({(30, 26): "rgb" * 150}, (10880, 64)))["text"].tolist() == ["rgb" * 150]
    with pytest.raises(GraphferryError, match="a line is over 500 times as long as it is high"):
        read(page({(30, 10): "rgb" * 300}, (21760, 32)))
    with pytest.raises(GraphferryError, match="the picture is too long"):
        read(page({}, (2, 40000)))


def test_thresholds_are_inputs(read):
    picture = page({(30, 40): "rg"})
    for name in ("threshold", "box_threshold", "pixel_threshold"):
        assert read(picture, **{name: np.float32(1)})["count"] == [0]
        with pytest.raises(GraphferryError, match=f"{name} must be from 0 to 1"):
            read(picture, **{name: np.float32("nan")})
    assert read(picture, unclip_ratio=np.float32(0))["box"].tolist() == [
        [[30, 40], [77, 40], [77, 51], [30, 51]]
    ]
    assert read(picture, side_limit=np.int64(32))["count"] == [0]


def test_models_of_fixed_sizes(characters):
    models = toy(ink, (1, 3, 256, 192)), toy(letters, (1, 3, 32, 200))
    words = {(30, 40): "rg", (30, 140): "bg", (30, 240): "grb"}
    assert reader(pipelines.ocr(*models, characters=characters))(page(words))["text"].tolist() == [
        *words.values()
    ]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"detector": RECOGNISER}, "is not a DB text detector"),
        ({"recogniser": DETECTOR}, "is not a recogniser"),
        ({"classifier": RECOGNISER}, "is not a classifier of lines"),
        ({"detector": toy(ink, ("n", 1, "h", "w"))}, "should take only pictures"),
        ({"characters": None}, "name a file of them with --characters"),
    ],
)
def test_a_wrong_part_is_named(models, message, characters):
    with pytest.raises(GraphferryError, match=message):
        pipelines.ocr(**{"detector": DETECTOR, "recogniser": RECOGNISER, "characters": characters} | models)


def test_a_classifier_that_cannot_take_its_lines_is_refused_before_any_call(characters, tmp_path):
    def in_fifths(lines):  # of a line that is 48 high
        rows = ir.ops.reduce_mean(lines, [1, 3], keepdims=0)
        return ir.ops.reduce_mean(ir.ops.reshape(rows, [1, 2, 5]), [2], keepdims=0)

    with pytest.raises(GraphferryError, match=r"cannot (include|export)"):
        classifier = toy(in_fifths, (1, 3, "h", "w"))
        graphferry.export(
            pipelines.ocr(DETECTOR, RECOGNISER, classifier=classifier, characters=characters), tmp_path
        )


STEPS = "DecodeImage: null, DetResizeForTest: null, NormalizeImage: null, ToCHWImage: null"


@pytest.mark.parametrize(
    ("steps", "head", "message"),
    [
        (STEPS, "name: EASTPostProcess", "no pipeline for 'EASTPostProcess'"),
        (STEPS, "name: DBPostProcess, box_type: poly", "box_type: expected 'quad', not 'poly'"),
        (STEPS, "name: DBPostProcess, thresh: 30", "thresh must be from 0 to 1"),
        (STEPS.replace("NormalizeImage: null,", ""), "name: DBPostProcess", "NormalizeImage is missing"),
        (f"{STEPS}, NormalizeImage: null", "name: DBPostProcess", "each step may come once"),
        ("SVTRRecResizeImg: null", "name: CTCLabelDecode", "SVTRRecResizeImg: this step is not supported"),
    ],
)
def test_a_file_that_asks_for_something_else_is_refused(steps, head, message, tmp_path):
    (tmp_path / "x.yml").write_text(f"PreProcess: {{transform_ops: [{steps}]}}\nPostProcess: {{{head}}}")
    with pytest.raises(GraphferryError, match=message):
        pipelines.from_config(DETECTOR, tmp_path / "x.yml")


AWKWARD = ["\u3000", "a", " ", "\u2028", "\x85", "\x0c", "#", "p\t", "", "🇫🇷", " "]


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_character_list_reads_the_same_however_it_was_saved(start, newline, tmp_path):
    for last_newlines in range(3):
        (tmp_path / "list").write_bytes((start + newline.join(AWKWARD) + newline * last_newlines).encode())
        assert read_characters(tmp_path / "list") == AWKWARD


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\nb".encode("utf-16"), "save it as UTF-8"),
        (b"\n", "is empty"),
        (b"a \nb \n", "lines 1 and 2 have spaces"),
    ],
)
def test_a_character_list_in_doubt_is_refused(data, message, tmp_path):
    (tmp_path / "list").write_bytes(data)
    with pytest.raises(GraphferryError, match=message):
        read_characters(tmp_path / "list")


def test_the_number_of_classes_says_whether_there_is_a_space():
    assert class_texts(["a", "b"], 4) == ["", "a", "b", " "]
    assert class_texts(["a", "b"], 3) == ["", "a", "b"]
    for listed in (["a"], ["a", "b", "c", "d"], ["title", "a", "b"], ["a", "", "b"], ["a", "b", "b"]):
        with pytest.raises(
            GraphferryError, match=f"has {len(listed)} characters, but the recogniser has 4 classes"
        ):
            class_texts(listed, 4)
    with pytest.raises(GraphferryError, match="right to left"):
        class_texts(["a", "\u0628"], 4)
