"""Hold the NumPy references to real Paddle. In an environment that has it: against_paddle.py [DRAWS]

Draws are first rid of what Paddle leaves open, or gets wrong; docs/custom-ops.md lists those corners.
"""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import _C_ops

sys.path.append(str(Path(__file__).parents[1]))
from support.op_suites import SUITES


def tensors(*arrays):
    return [paddle.to_tensor(np.ascontiguousarray(array)) for array in arrays]


def pick(attributes, names):
    flags = {"normalized", "use_gaussian", "pixel_offset", "clip_bbox", "iou_aware"}
    return [bool(attributes[name]) if name in flags else attributes[name] for name in names.split()]


def untie(scores):
    scores[...] = np.random.default_rng(scores.size).uniform(-0.3, 1, scores.shape)


def multiclass_nms(boxes, scores, *counts, **attributes):
    names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    if scores.size:
        return _C_ops.multiclass_nms3(
            *tensors(boxes, scores), *tensors(*counts) or [None], *pick(attributes, names)
        )
    return None


def matrix_nms(boxes, scores, **attributes):
    untie(scores)
    names = "score_threshold nms_top_k keep_top_k post_threshold use_gaussian gaussian_sigma"
    names += " background_label normalized"
    if attributes["nms_top_k"] == 0 or attributes["post_threshold"] < 0:  # a crash; ties at 0
        return None
    return _C_ops.matrix_nms(*tensors(boxes, scores), *pick(attributes, names))


def generate_proposals(scores, deltas, shapes, scales, anchors, variances, **attributes):
    untie(scores)
    scales[:] = 1
    if attributes["nms_threshold"] <= 0 < attributes["pre_nms_top_n"] < len(anchors):  # in no order
        return None
    names = "pre_nms_top_n post_nms_top_n nms_threshold min_size nms_eta pixel_offset"
    return _C_ops.generate_proposals(
        *tensors(scores, deltas, shapes, anchors, variances), *pick(attributes, names)
    )


def distribute_fpn_proposals(boxes, counts, **attributes):
    if not counts.all():
        return None
    names = "min_level max_level refer_level refer_scale pixel_offset"
    levels, level_counts, positions = _C_ops.distribute_fpn_proposals(
        *tensors(boxes, counts), *pick(attributes, names)
    )
    return np.concatenate([level.numpy() for level in levels]), positions, paddle.stack(level_counts)


def yolo_box(x, sizes, anchors, **attributes):
    names = "class_num conf_threshold downsample_ratio clip_bbox scale_x_y iou_aware iou_aware_factor"
    return _C_ops.yolo_box(*tensors(x, sizes), anchors.astype(int).ravel().tolist(), *pick(attributes, names))


def viterbi_decode(potentials, transitions, lengths, *, include_bos_eos_tag):
    for scores in (potentials, transitions):
        scores[~np.isfinite(scores)] = -1e4
    if lengths.max() == 0 or len(transitions) < 3:
        return None
    return _C_ops.viterbi_decode(*tensors(potentials, transitions, lengths), bool(include_bos_eos_tag))


def deformable_attention(value, level_shapes, locations, weights):
    images, queries, heads, _, points = weights.shape
    maps = np.split(value.transpose(0, 2, 3, 1), level_shapes.prod(1).cumsum()[:-1], axis=3)
    attended = 0
    for level, (flat, shape) in enumerate(zip(maps, level_shapes, strict=True)):
        grid = 2 * locations[:, :, :, level].swapaxes(1, 2).reshape(-1, queries, points, 2) - 1
        planes = flat.reshape(images * heads, -1, *shape)
        samples = paddle.nn.functional.grid_sample(*tensors(planes, grid), align_corners=False).numpy()
        samples = samples.reshape(images, heads, -1, queries, points)
        attended += np.einsum("nhdqp,nqhp->nqhd", samples, weights[:, :, :, level])
    return [attended.reshape(images, queries, -1)]


def unless_singular(function, x, *arguments):
    return [function(*tensors(x), *arguments)] if np.nan_to_num(x).any(axis=2).all() else None


PADDLE = {
    "Cholesky": lambda x, upper: unless_singular(paddle.linalg.cholesky, x, bool(upper)),
    "DeformableAttention": deformable_attention,
    "DistributeFpnProposals": distribute_fpn_proposals,
    "GenerateProposals": generate_proposals,
    "Inverse": lambda x: unless_singular(paddle.linalg.inv, x),
    "MatrixNms": matrix_nms,
    "MulticlassNms": multiclass_nms,
    "RegionNms": multiclass_nms,
    "TriangularSolve": lambda a, b, upper, unitriangular: [
        paddle.linalg.triangular_solve(*tensors(a, b), bool(upper), False, bool(unitriangular))
    ],
    "ViterbiDecode": viterbi_decode,
    "YoloBox": yolo_box,
}


def main(draws):
    failed = False
    for name, in_paddle in PADDLE.items():
        suite, compared, differing = SUITES[name], 0, []
        for seed in range(draws):
            case = suite.drawn(seed)
            if answer := in_paddle(*case.inputs, **case.attributes):
                compared += 1
                try:
                    close = suite._replace(tolerance=max(suite.tolerance, 1e-6))
                    close.assert_equal(suite.expected(case), [np.asarray(y) for y in answer])
                except AssertionError:
                    differing.append(seed)
        print(
            f"Paddle {paddle.__version__}, {name}: {compared} draws compared; seeds that differ: {differing}"
        )
        failed |= bool(differing)
    return failed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 500))
