"""MulticlassNms under onnxruntime: the CPU kernel, and the standard body as a function and inlined."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx_ir
import onnxruntime
import pytest
from onnx import helper
from onnx_ir.passes.common import InlinePass
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from graphferry.custom_ops.catalog import OPS
from support.native_models import WAYS, assert_identical, one_node_model, runner
from support.nms_cases import PLAIN, case, crowd, draw_attributes, draw_inputs, empty
from support.nms_corners import CORNERS
from support.nms_reference import multiclass_nms

NMS = OPS["MulticlassNms"]
DYNAMIC = [("images", "boxes", None), ("images", "classes", "boxes")]
LOAD_ERRORS = (Fail, InvalidArgument, RuntimeException)  # which one depends on the version
every_way = pytest.mark.parametrize("way", WAYS)


def assert_matches_reference(way, inputs, attributes, shapes=DYNAMIC, threads=1):
    outputs = runner(way, NMS, attributes, shapes, threads)(*inputs)
    assert_identical(outputs, multiclass_nms(*inputs, **attributes))


@pytest.mark.parametrize("way", ["reference", "kernel", "function"])
@pytest.mark.parametrize("name", CORNERS)
def test_corner_case_gives_paddles_answer(way, name):
    (inputs, attributes), labels_and_indices = CORNERS[name]
    if way == "reference":
        detections, indices, _ = multiclass_nms(*inputs, **attributes)
    else:
        detections, indices, _ = runner(way, NMS, attributes, DYNAMIC)(*inputs)
    assert list(zip(detections[:, 0], indices[:, 0], strict=True)) == labels_and_indices


@pytest.mark.parametrize("first_seed", range(0, 80, 20))
def test_kernel_and_body_equal_the_reference_on_random_draws(first_seed):
    for seed in range(first_seed, first_seed + 20):
        rng = np.random.default_rng(seed)
        attributes = draw_attributes(rng)
        runners = {
            way: runner(way, NMS, attributes, DYNAMIC) for way in (WAYS if seed % 4 == 0 else WAYS[:2])
        }
        for _ in range(8):
            inputs = draw_inputs(rng)
            expected = multiclass_nms(*inputs, **attributes)
            for way, run in runners.items():
                assert_identical(run(*inputs), expected, f"{way}, seed {seed}, {attributes}")


@every_way
@pytest.mark.parametrize(
    "limits", [{}, {"nms_top_k": 200, "keep_top_k": 150}, {"normalized": 0, "keep_top_k": 300}]
)
def test_crowded_batch_of_fixed_shape_on_several_threads(way, limits):
    inputs, attributes = crowd(3, 3, 400, field=30, **limits)
    assert_matches_reference(way, inputs, attributes, [x.shape for x in inputs], threads=3)


@every_way
@pytest.mark.parametrize("normalized", [0, 1])
def test_empty_inputs(way, normalized):
    run = runner(way, NMS, PLAIN | {"normalized": normalized, "nms_top_k": 5, "keep_top_k": 5}, DYNAMIC)
    for images, classes, box_count in [(0, 2, 3), (2, 0, 3), (2, 3, 0), (0, 0, 0)]:
        nothing = [np.zeros((0, 6), np.float32), np.zeros((0, 1), np.int32), np.zeros(images, np.int32)]
        assert_identical(run(*empty(images, classes, box_count).inputs), nothing)


@pytest.mark.parametrize("nms_top_k", [-1, 300])
def test_kernel_sorts_long_rows_of_either_sign(nms_top_k):
    (boxes, scores), attributes = crowd(1, 2, 600, field=40, score_threshold=-1.0, nms_top_k=nms_top_k)
    assert_matches_reference("kernel", [boxes, scores - 0.5], attributes)


@pytest.mark.parametrize("inline", [False, True])
def test_two_nodes_share_one_body(inline):
    inputs, attributes = crowd(2, 2, 30)
    model = one_node_model(NMS, attributes, DYNAMIC)
    twin = model.graph.node.add()
    twin.CopyFrom(model.graph.node[0])
    twin.output[:] = [f"twin_{name}" for name in NMS.outputs]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, twin.output))
    if inline:
        model = onnx_ir.to_proto(InlinePass()(onnx_ir.from_proto(model)).model)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    outputs = session.run(None, dict(zip(NMS.inputs, inputs, strict=True)))
    assert_identical(outputs, 2 * multiclass_nms(*inputs, **attributes))


def test_kernel_does_no_work_for_a_vast_empty_tensor():
    *_, counts = runner("kernel", NMS, PLAIN)(*empty(2, 2**40, 0).inputs)
    assert counts.tolist() == [0, 0]


def test_one_session_serves_concurrent_calls():
    run = runner("kernel", NMS, PLAIN, threads=2)
    requests = [crowd(2, 3, box_count).inputs for box_count in range(50, 58)]
    answers = [multiclass_nms(*inputs, **PLAIN) for inputs in requests]
    with ThreadPoolExecutor(4) as pool:
        for outputs, expected in zip(pool.map(lambda x: run(*x), requests * 20), answers * 20, strict=True):
            assert_identical(outputs, expected)


BAD_SHAPES = [
    ((5, 4), (1, 2, 5), r"expected boxes \[images, boxes, 4\].*got boxes \[5, 4\] and scores \[1, 2, 5\]"),
    ((1, 5, 4), (), "expected boxes"),
    ((1, 5, 4), (1, 2, 5, 1), "expected boxes"),
    ((2, 5, 4), (1, 2, 5), "expected boxes"),
    ((1, 5, 4), (1, 2, 6), "expected boxes"),
    ((2, 3, 4), (3, 1, 2), "expected boxes"),
    ((1, 5, 8), (1, 2, 5), "polygons are not supported"),
    ((1, 5, 0), (1, 2, 5), "4 coordinates"),
]


@pytest.mark.parametrize(("boxes", "scores", "message"), BAD_SHAPES)
def test_bad_shapes_are_refused(boxes, scores, message):
    inputs, attributes = case(np.zeros(boxes), np.ones(scores))
    with pytest.raises(ValueError, match=message):
        NMS.output_shapes(boxes, scores, **attributes)
    with pytest.raises(InvalidArgument, match=f"MulticlassNms: .*{message}"):
        runner("kernel", NMS, attributes)(*inputs)
    if len(boxes) == len(scores) == 3:
        with pytest.raises((Fail, InvalidArgument), match="expected boxes"):
            runner("function", NMS, attributes, [(None,) * 3] * 2)(*inputs)


def test_kernel_refuses_a_vast_batch_of_empty_images():
    with pytest.raises(InvalidArgument, match="at most 1048576 images"):
        runner("kernel", NMS, PLAIN)(*empty(2**40, 1, 0).inputs)


def test_kernel_refuses_more_scores_than_it_can_index():
    boxes, scores = np.zeros((1, 2**15, 4), np.float32), np.zeros((1, 2**15 + 1, 2**15), np.float32)
    with pytest.raises(InvalidArgument, match="at most 1073741824 scores"):  # The pages are never touched.
        runner("kernel", NMS, PLAIN)(boxes, scores)


@pytest.mark.parametrize(
    ("name", "value"), [("nms_threshold", np.nan), ("nms_eta", np.nan), ("normalized", 2)]
)
def test_bad_attributes_are_refused(name, value):
    attributes = PLAIN | {name: value}
    with pytest.raises(ValueError, match=f"{name} must be"):
        NMS.output_shapes(*DYNAMIC, **attributes)
    with pytest.raises(LOAD_ERRORS, match=f"MulticlassNms: {name} must be"):
        runner("kernel", NMS, attributes)


@pytest.mark.parametrize("name", NMS.attributes)
def test_kernel_reads_every_declared_attribute(name):
    kind = "float" if isinstance(NMS.attributes[name], float) else "integer"
    with pytest.raises(LOAD_ERRORS, match=f"needs the {kind} attribute {name}"):
        runner("kernel", NMS, {key: value for key, value in NMS.attributes.items() if key != name})


@pytest.mark.parametrize(
    ("in_boxes", "in_scores", "images"), [(2, "n", 2), ("n", 2, 2), (None, "n", "n"), ("n", None, "n")]
)
def test_output_shapes_keep_what_is_known_of_the_batch(in_boxes, in_scores, images):
    shapes = NMS.output_shapes((in_boxes, "m", 4), (in_scores, 3, 9), **PLAIN)
    assert shapes == [(None, 6), (None, 1), (images,)]
