"""What the zoos' predictors leave open: the command, thresholds, limits, batching and refusals."""

import io

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from PIL import Image

import graphferry
from graphferry import GraphferryError, ir, pipelines
from graphferry.cli import main
from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.analysis import why_not_independent

CLASSIFIER = """
PreProcess: {transform_ops: [ResizeImage: {resize_short: 512}, CropImage: {size: 512}, ToCHWImage: ]}
PostProcess: {Topk: {topk: 2, label_list: [red, green, blue]}}
"""
TAGGER = """
Global: {model_name: PP-LCNet_x1_0_ML}
PreProcess: {transform_ops: [ResizeImage: {size: 2}, ToCHWImage: ]}
PostProcess: {MultiLabelThreshOutput: {threshold: {default: 100, 2: 10}}}
"""
DETECTOR = "Preprocess: [{type: Resize, target_size: [8]}, {type: Permute}]\nlabel_list: [no, '007']\n"
SEGMENTER = "Deploy: {transforms: [{type: Resize, target_size: [4, 4]}]}"


def model(function, shape=(None, 3, None, None)):
    with ir.Program() as program:
        return program.prune(function(ir.data("image", shape)))


def colours(image):
    return [ir.ops.reduce_mean(image, [2, 3], keepdims=0)]


def table(*rows):
    return lambda image: [np.float32(rows) + 0 * ir.ops.reduce_max(image, keepdims=0)]


def brightest_channel(image):
    return [ir.ops.arg_max(image, axis=1, keepdims=0) * 200]


def pictures(*sizes_and_colours):
    files = []
    for size, colour in sizes_and_colours:
        Image.new("RGB", size, colour).save(file := io.BytesIO(), "PNG")
        files.append(file.getvalue())
    return np.array(files, object)


@pytest.fixture
def build(tmp_path):
    def build(program, text):
        (tmp_path / "config.yml").write_text(text)
        return pipelines.from_config(program, tmp_path / "config.yml")

    return build


def test_the_command_writes_a_classifier_that_batches_and_bounds_its_memory(tmp_path):
    model(colours).save(tmp_path / "colours.gfp")
    (tmp_path / "inference.yml").write_text(CLASSIFIER)
    arguments = ["pipeline", tmp_path / "colours.gfp", "-o", tmp_path / "out", "--rename", "label=colour"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output

    session = graphferry.Session(tmp_path / "out")
    image = pictures(((3, 9), (1, 2, 3)), ((1, 1), (9, 0, 7)))
    index, score, colour = session.run({"image": image}, ["index", "score", "colour"])
    assert index.tolist() == [[2, 1], [0, 2]]
    assert score.tolist() == [[3, 2], [9, 7]]
    assert colour.tolist() == [["blue", "green"], ["red", "blue"]]
    file = tmp_path / "out" / "model.onnx"
    assert "ReduceMean" in [node.op_type for node in onnx.load(file).graph.node]  # outside the loop
    assert why_not_independent(onnx_outline.Model.FromString(file.read_bytes())) is None

    with pytest.raises(GraphferryError, match=r"^the picture would have over 16777216 pixels"):
        session.run({"image": pictures(((1, 5000), "red"))})
    with pytest.raises(GraphferryError, match="at most 128 pictures in one call, not 129"):
        session.run({"image": np.repeat(image[:1], 129)})


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 1, "has no YAML file"),
        (["--config", "none.yml"], 1, "cannot read none.yml"),
        (["--characters", "keys.txt"], 2, "give a detector and a recogniser"),
        (["recogniser", "--config", "a.yml"], 2, "--config is for one model"),
    ],
)
def test_the_command_says_what_is_missing(tmp_path, arguments, status, message):
    model(colours).save(tmp_path / "colours.gfp")
    result = CliRunner().invoke(main, ["pipeline", str(tmp_path), *arguments, "-o", str(tmp_path / "out")])
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert not (tmp_path / "out").exists()


def test_each_class_may_have_its_own_threshold(build):
    session = graphferry.Session(build(model(colours, (1, 3, 2, 2)), TAGGER))
    image = pictures(((2, 2), (150, 50, 50)), ((2, 2), (0, 0, 0)))
    index, score, label, count = session.run({"image": image})
    assert index.tolist() == [[0, 2, -1], [-1, -1, -1]]
    assert (score[0].tolist(), label[0].tolist(), count.tolist()) == ([150, 50, 0], ["0", "2", ""], [2, 0])
    assert session.run({"image": image, "threshold": np.float32([200, 0, 200])})[0][0].tolist() == [1, -1, -1]


def test_the_commands_say_which_inputs_are_optional(tmp_path):
    model(table([0, 0.75, 1, 2, 3, 4])).save(tmp_path / "detector.gfp")
    (tmp_path / "infer_cfg.yml").write_text(DETECTOR)
    out = str(tmp_path / "out")
    for arguments in (["pipeline", str(tmp_path / "detector.gfp"), "-o", out], ["inspect", out]):
        rows = [line.split() for line in CliRunner().invoke(main, arguments).output.splitlines()]
        assert [row[2] for row in rows if row[:2] == ["optional", "input"]] == ["threshold"]


def test_a_call_may_set_a_detectors_threshold(build):
    rows = table([0, 0.75, 1, 2, 3, 4], [1, 0.25, 5, 6, 7, 8], [2, 0.125, 0, 0, 1, 1])
    session = graphferry.Session(build(model(rows), DETECTOR))
    image = pictures(((4, 4), "red"), ((5, 3), "red"))

    def labels(**threshold):
        *_, label, count = session.run({"image": image, **threshold})
        return label.tolist(), count.tolist()

    assert labels() == (["no", "no"], [1, 1])
    assert labels(threshold=0.2) == (["no", "007"] * 2, [2, 2])
    assert labels(threshold=0.75) == ([], [0, 0])
    with pytest.raises(GraphferryError, match="a class beyond its 2 labels"):
        labels(threshold=0.1)
    with pytest.raises(GraphferryError, match=r"^the picture is so thin that no pixels are left$"):
        session.run({"image": pictures(((1, 100), "red"))})


@pytest.mark.parametrize("order", ["count table mask", "table mask count", "table mask"])
def test_a_detectors_outputs_may_come_in_any_order(build, order):
    def detector(image):
        (rows,) = table([1, 0.75, 0, 0, 2, 1])(image)
        others = {"count": np.int32([1]), "mask": np.int32([[[0, 1]]])}
        return [ir.constant(others[name]) if name in others else rows for name in order.split()]

    session = graphferry.Session(build(model(detector), DETECTOR))
    box, (mask,) = session.run({"image": pictures(((2, 1), "red"))}, ["box", "mask"])
    assert box.tolist() == [[0, 0, 2, 1]]
    assert np.asarray(Image.open(io.BytesIO(mask))).tolist() == [[False, True]]


def test_a_classifier_may_end_in_a_pooling(build):
    session = graphferry.Session(build(model(lambda x: [ir.ops.global_max_pool(x)]), TAGGER))
    assert session.run({"image": pictures(((2, 2), "lime"))})[0].tolist() == [[1, -1, -1]]


def test_a_model_must_name_its_outputs(build):
    with ir.Program() as program:
        colours(ir.data("image", (1, 3, 2, 2)))
    with pytest.raises(GraphferryError, match=r"choose them first, with `graphferry export --outputs`"):
        build(program, TAGGER)


def test_a_segmenter_batches_and_keeps_classes_above_255(build, tmp_path):
    exported = graphferry.export(build(model(brightest_channel), SEGMENTER), tmp_path / "out", check=False)
    (files,) = graphferry.Session(tmp_path / "out").run(
        {"image": pictures(((3, 1), "lime"), ((1, 2), "blue"))}
    )
    masks = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    assert [(mask.dtype, mask.tolist()) for mask in masks] == [
        ("uint8", [[200] * 3]),
        ("uint16", [[400]] * 2),
    ]
    assert why_not_independent(onnx_outline.Model.FromString(exported.path.read_bytes())) is None


def test_a_picture_that_the_steps_leave_too_large_for_the_model_is_refused(build):
    session = graphferry.Session(build(model(brightest_channel, (1, 3, 2, 4)), "Deploy: {transforms: []}"))
    assert len(session.run({"image": pictures(((4, 2), "red"))})[0]) == 1
    with pytest.raises(GraphferryError, match=r"not that of the model's input, float32\[1, 3, 2, 4\]"):
        session.run({"image": pictures(((2, 4), "red"))})


@pytest.mark.parametrize(
    ("function", "text", "message"),
    [
        (colours, f"{DETECTOR}arch: HRNet", "HRNet is for keypoints"),
        (colours, f"{DETECTOR}arch: FairMOT", "FairMOT is for tracking"),
        (colours, f"{DETECTOR}metric: RBOX", "rotated boxes"),
        (colours, f"{DETECTOR}layout_nms: true", "layout_nms: this is not supported"),
        (table([0] * 10), DETECTOR, "gives rotated boxes"),
        (lambda x: [x], DETECTOR, "not detections that we know"),
        (lambda x: [ir.ops.reshape(x, [1, -1, 4]), x[0]], DETECTOR, "exported without NMS"),
        (
            lambda x: [ir.ops.reshape(x, [1, -1, 1]), ir.ops.reshape(x, [1, -1, 32])],
            f"{DETECTOR}arch: PicoDet\nfpn_stride: [8]\nNMS: {{nms_threshold: 50}}",
            "nms_threshold: it must be from 0 to 1",
        ),
        (colours, "PostProcess: {name: TableLabelDecode}", "no pipeline for 'TableLabelDecode'"),
        (colours, "PostProcess: {NormalizeFeatures: }", "NormalizeFeatures: this step is not supported"),
        (colours, "architecture: YOLOv3", "not a zoo's file for inference"),
        (colours, CLASSIFIER.replace(", blue", ""), "3 classes, but there are only 2 labels"),
        (colours, CLASSIFIER.replace("size: 512", "size: 99999"), "CropImage: a size of 99999 by 99999"),
        (colours, CLASSIFIER.replace("ToCHWImage: ", ""), "check that the YAML file is this model's"),
        (lambda x: [x], CLASSIFIER, "not a score for each class"),
        (lambda x: [x[:, :1]], SEGMENTER, "no pipeline for matting"),
    ],
)
def test_what_has_no_pipeline_is_refused_by_name(build, function, text, message):
    with pytest.raises(GraphferryError, match=message):
        build(model(function), text)
