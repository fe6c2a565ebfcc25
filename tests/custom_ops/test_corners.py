"""What the ops other than Paddle's NMS refuse, and the corners that docs/custom-ops.md defines for them."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from graphferry import GraphferryError
from graphferry.custom_ops.catalog import OPS
from support.native_models import open_shapes, run
from support.op_suites import (
    SUITES,
    ctc_beam_search,
    deformable_attention,
    linalg,
    proposals,
    tensorflow_nms,
    viterbi_decode,
    warping,
    yolo_box,
)
from support.op_suites.suite import Case

both_ways = pytest.mark.parametrize("way", ["kernel", "function"])


def changed(case, position=None, change=None, **attributes):
    inputs = [change(x) if i == position else x for i, x in enumerate(case.inputs)]
    return Case(inputs, case.attributes | attributes)


ATTENTION, NETWORK = deformable_attention.case(1, 2, 1, 4, 2, [[2, 3]]), proposals.network(1, 2, 3, 3)
HEAD, REGIONS = yolo_box.head(1, 2, 3, 3, 4), proposals.regions([2, 3])
REFUSED = [
    ("DeformableAttention", changed(ATTENTION, 1, lambda x: x + 1), "areas must add up to value's pixels"),
    ("DeformableAttention", changed(ATTENTION, 1, lambda x: x - 1), "areas must add up to value's pixels"),
    ("DeformableAttention", changed(ATTENTION, 1, lambda x: -x), "level_shapes must be positive"),
    ("DistributeFpnProposals", changed(REGIONS, 1, lambda x: x + 1), "nor add up to more than the number"),
    ("DistributeFpnProposals", changed(REGIONS, min_level=6), "min_level <= max_level"),
    ("DistributeFpnProposals", changed(REGIONS, refer_scale=0), "refer_scale must be positive"),
    ("GenerateProposals", changed(NETWORK, 1, lambda x: x[:, 1:]), "deltas must have 4 channels"),
    (
        "GenerateProposals",
        Case([*NETWORK.inputs[:4], *2 * [NETWORK.inputs[4][1:]]], NETWORK.attributes),
        "an anchor for each score",
    ),
    ("ViterbiDecode", viterbi_decode.chain([4], 3, 2), "lengths must be from 0 to the number of steps"),
    ("ViterbiDecode", viterbi_decode.chain([-1], 3, 2), "lengths must be from 0 to the number of steps"),
    ("ViterbiDecode", viterbi_decode.chain([0], 0, 2), "there must be a step and a tag"),
    ("ViterbiDecode", viterbi_decode.chain([1], 1, 1), "two tags with include_bos_eos_tag"),
    ("YoloBox", changed(HEAD, class_num=5), r"5 \+ class_num channels for each anchor"),
    ("YoloBox", changed(HEAD, iou_aware=1), "one more with iou_aware"),
    ("YoloBox", changed(HEAD, downsample_ratio=0), "downsample_ratio must be positive"),
]


@pytest.mark.parametrize(("name", "case", "message"), REFUSED, ids=[name for name, _, _ in REFUSED])
def test_kernel_says_what_is_wrong_and_the_body_fails_too(name, case, message):
    op = OPS[name]
    with pytest.raises(InvalidArgument, match=f"{name}: .*{message}"):
        run("kernel", op, case)
    with pytest.raises((GraphferryError, Fail, InvalidArgument, RuntimeException)):
        run("function", op, case, open_shapes(op, case.inputs, SUITES[name].fixed_sizes))


def test_attention_kernel_takes_at_most_32_levels():
    with pytest.raises(InvalidArgument, match="at most 32 levels"):
        run("kernel", OPS["DeformableAttention"], deformable_attention.case(1, 1, 1, 1, 1, [[1, 1]] * 33))


@pytest.mark.parametrize("location", [np.nan, np.inf])
def test_attention_kernel_gives_nan_for_a_location_that_is_not_finite(location):
    case = changed(ATTENTION, 2, np.copy)
    case.inputs[2][0, 0, 0, 0, 0, 0] = location
    (attended,) = run("kernel", OPS["DeformableAttention"], case)
    assert np.isnan(attended).tolist() == [[[True] * 4, [False] * 4]]


@both_ways
def test_attention_outside_the_levels_reads_no_value(way):
    case = changed(changed(ATTENTION, 0, lambda x: x * np.nan), 2, lambda x: x + 5)
    assert not run(way, OPS["DeformableAttention"], case)[0].any()


@both_ways
def test_an_image_without_proposals_gets_one_of_zeros(way):
    boxes, scores, counts = run(way, OPS["GenerateProposals"], proposals.network(2, 1, 2, 2, min_size=1e3))
    assert (boxes.tolist(), scores.tolist(), counts.tolist()) == ([[0] * 4] * 2, [[0]] * 2, [1, 1])


@both_ways
@pytest.mark.parametrize("name", ["Inverse", "Cholesky"])
def test_a_singular_matrix_is_nan_and_leaves_its_batch_alone(way, name):
    x = np.float32([[[9, 3], [3, 1]], [[1, 0], [0, 1]]])
    x[0] = [[3, 1], [3, 1]] if name == "Inverse" else x[0]
    (result,) = run(way, OPS[name], Case([x], dict.fromkeys(OPS[name].attributes, 0)))
    np.testing.assert_array_equal(result, [np.full((2, 2), np.nan), np.eye(2)])


@both_ways
@pytest.mark.parametrize("name", ["Inverse", "Cholesky", "TriangularSolve"])
def test_a_nan_in_a_matrix_shows_in_its_result(way, name):
    case = {"Inverse": linalg.invertible, "Cholesky": linalg.positive, "TriangularSolve": linalg.system}[
        name
    ](2, 4)
    case.inputs[0][0, 2, 1] = np.nan
    assert np.isnan(run(way, OPS[name], case)[0]).any(axis=(1, 2)).tolist() == [True, False]


@both_ways
def test_a_zero_on_the_diagonal_gives_no_finite_solution(way):
    case = linalg.system(2, 3)
    case.inputs[0][0, 1, 1] = 0
    assert np.isfinite(run(way, OPS["TriangularSolve"], case)[0]).all(axis=(1, 2)).tolist() == [False, True]


@both_ways
def test_viterbi_gives_a_tie_to_the_lowest_tags(way):
    flat = changed(changed(viterbi_decode.chain([3], 3, 4), 0, np.ones_like), 1, np.zeros_like)
    scores, paths = run(way, OPS["ViterbiDecode"], flat)
    assert (scores.tolist(), paths.tolist()) == ([3], [[0, 0, 0]])


COMBINED, SOFT = tensorflow_nms.combined(1, 4, 3, shared=False), tensorflow_nms.soft(4)
CROPS, WARPS = warping.crops((1, 2, 2, 1), 1, (2, 2)), warping.warps((1, 2, 2, 1), (2, 2))
SEARCH = ctc_beam_search.case(2, 1, 2, top_paths=2)
REFUSED_BY_KERNEL = [
    ("CombinedNms", changed(COMBINED, 0, lambda x: x[:, :, :2]), "one box for all classes, or one for each"),
    ("CombinedNms", changed(COMBINED, 2, lambda x: -x), "limits must not be negative"),
    ("CombinedNms", changed(COMBINED, 3, lambda x: x << 20), "padded batch .* is too large"),
    ("CombinedNms", changed(COMBINED, 4, lambda x: x + 1), "iou_threshold must be from 0 to 1"),
    ("CropAndResize", changed(CROPS, 3, lambda x: x - 2), "size must be positive"),
    ("CropAndResize", changed(CROPS, 3, lambda x: x << 20), "output .* is too large"),
    ("CtcBeamSearch", changed(SEARCH, 1, lambda x: x + 2), "lengths must be from 0 to the number of steps"),
    ("CtcBeamSearch", changed(SEARCH, beam_width=1), "top_paths must be from 1 to beam_width"),
    ("CtcBeamSearch", changed(SEARCH, top_paths=3), "fewer than top_paths paths"),
    ("ProjectiveTransform", changed(WARPS, border=4), "border must be from 0 to 3"),
    ("SoftNms", changed(SOFT, 2, lambda x: -x), "limit must not be negative"),
    ("SoftNms", changed(SOFT, 5, lambda x: -x), "sigma must not be negative"),
]


@pytest.mark.parametrize(
    ("name", "case", "message"), REFUSED_BY_KERNEL, ids=[name for name, _, _ in REFUSED_BY_KERNEL]
)
def test_kernel_refuses_limits_out_of_range(name, case, message):
    with pytest.raises(InvalidArgument, match=f"{name}: .*{message}"):
        run("kernel", OPS[name], case)


@both_ways
@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_crop_of_a_box_that_is_not_finite_is_the_fill_value(way, odd):
    x, _, _, size, fill = CROPS.inputs
    case = Case([x, np.float32([[0, odd, 1, 1]]), np.int32([0]), size, fill], CROPS.attributes)
    np.testing.assert_array_equal(run(way, OPS["CropAndResize"], case)[0], np.full((1, 2, 2, 1), fill))


@both_ways
def test_svd_of_low_rank_repeated_values_and_odd_numbers(way):
    rng = np.random.default_rng(0)
    low_rank, rotation = (
        rng.normal(size=(6, 2)) @ rng.normal(size=(2, 6)),
        np.linalg.qr(rng.normal(size=(6, 6))).Q,
    )
    x = np.stack([low_rank, rotation, np.ones((6, 6)), np.zeros((6, 6)), np.diag([np.inf, 1, 1, 1, 1, 1])])
    values, vectors = run(way, OPS["Svd"], Case([x], {}))
    assert np.isnan(values[-1]).all() and np.isnan(vectors[-1]).all()
    x, values, vectors = x[:-1], values[:-1], vectors[:-1]
    np.testing.assert_allclose(values, np.linalg.svdvals(x), atol=1e-13)
    np.testing.assert_allclose(vectors @ vectors.mT, [np.eye(6)] * 4, atol=1e-13)
    np.testing.assert_allclose(vectors * values[:, None] ** 2 @ vectors.mT, x @ x.mT, atol=1e-12)
