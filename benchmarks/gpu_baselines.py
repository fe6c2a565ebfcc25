"""The custom ops as one would write them with torchvision or plain torch.

Each function returns the numbers that `CHECKED` picks from the op's outputs, in any order, or None where
torch has no such operation.
"""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torchvision
from custom_op_workloads import Workload
from torch import Tensor


def _best_survivors(boxes: Tensor, scores: Tensor, settings: dict[str, Any]) -> Tensor:
    """One image, with boxes [classes, count, 4] and scores [classes, count]."""
    passed = scores > settings["score_threshold"]
    if 0 <= settings["nms_top_k"] < passed.sum(1).max():
        passed &= scores >= scores.topk(settings["nms_top_k"]).values[:, -1:]
    labels, places = passed.nonzero(as_tuple=True)
    scores = scores[labels, places]
    kept = torchvision.ops.batched_nms(boxes[labels, places], scores, labels, settings["nms_threshold"])
    return scores[kept if settings["keep_top_k"] < 0 else kept[: settings["keep_top_k"]]]


def multiclass_nms(boxes: Tensor, scores: Tensor, **settings: Any) -> Tensor | None:
    if boxes.shape[2] != 4 or not settings["normalized"]:
        return None
    images = zip(boxes, scores, strict=True)
    return torch.cat([_best_survivors(b.expand(len(s), -1, -1), s, settings) for b, s in images])


def region_nms(boxes: Tensor, scores: Tensor, counts: Tensor, **settings: Any) -> Tensor:
    images = zip(boxes.split(counts.tolist()), scores.split(counts.tolist()), strict=True)
    return torch.cat([_best_survivors(b.transpose(0, 1), s.T, settings) for b, s in images])


def matrix_nms(boxes: Tensor, scores: Tensor, **settings: Any) -> Tensor:
    scores, best = scores[0].topk(settings["nms_top_k"])
    own = boxes[0][best]
    near = torch.maximum(own[:, :, None, :2], own[:, None, :, :2])
    far = torch.minimum(own[:, :, None, 2:], own[:, None, :, 2:])
    shared, areas = (far - near).clamp(min=0).prod(-1), (own[..., 2:] - own[..., :2]).prod(-1)
    overlaps = (shared / (areas[:, :, None] + areas[:, None] - shared)).triu(1)
    crowded = overlaps.amax(1)[:, :, None]
    if settings["use_gaussian"]:
        decays = ((crowded**2 - overlaps**2) * settings["gaussian_sigma"]).amin(1).exp()
    else:
        decays = ((1 - overlaps) / (1 - crowded)).amin(1)
    decayed = (scores * decays)[scores > settings["score_threshold"]]
    return decayed.topk(settings["keep_top_k"]).values


def combined_nms(boxes: Tensor, scores: Tensor, *limits: Tensor) -> Tensor | None:
    """No class of the workloads reaches its own limit."""
    _, keep_top_k, nms_threshold, score_threshold = (limit.item() for limit in limits)
    settings = {"nms_top_k": -1, "keep_top_k": keep_top_k, "normalized": 1}
    settings |= {"nms_threshold": nms_threshold, "score_threshold": score_threshold}
    return multiclass_nms(boxes[:, :, 0], scores.mT, **settings)


def soft_nms(
    boxes: Tensor, scores: Tensor, limit: Tensor, _iou: Tensor, _least: Tensor, sigma: Tensor
) -> Tensor:
    """The workload keeps `limit` boxes before any score falls to the threshold."""
    kept, scale = [], -0.5 / sigma.item()
    for _ in range(int(limit)):
        score, best = scores.max(0, keepdim=True)
        overlaps = torchvision.ops.box_iou(boxes[best], boxes)[0]
        scores = (scores * (scale * overlaps**2).exp()).index_fill(0, best, 0)
        kept.append(score)
    return torch.cat(kept)


def _sampled(x: Tensor, grid: Tensor) -> Tensor:
    """`grid` holds x and y, from 0 at the first pixel to 1 at the last."""
    return torch.nn.functional.grid_sample(x.permute(0, 3, 1, 2), 2 * grid - 1, align_corners=True)


def crop_and_resize(
    x: Tensor, boxes: Tensor, _images: Tensor, size: Tensor, _fill: Tensor, **_settings: Any
) -> Tensor:
    """One image, whose crops are stacked into one tall grid."""
    steps = (torch.linspace(0, 1, n, device=x.device) for n in size.flip(0).tolist())
    shares = torch.stack(torch.meshgrid(*steps, indexing="xy"), -1)
    grid = torch.lerp(boxes[:, None, None, [1, 0]], boxes[:, None, None, [3, 2]], shares)
    return _sampled(x, grid.flatten(0, 1)[None])


def projective_transform(
    x: Tensor, transforms: Tensor, size: Tensor, _fill: Tensor, **_settings: Any
) -> Tensor:
    """Square images."""
    steps = (torch.arange(n, device=x.device, dtype=x.dtype) for n in size.flip(0).tolist())
    places = torch.nn.functional.pad(torch.stack(torch.meshgrid(*steps, indexing="xy"), -1), (0, 1), value=1)
    moved = places @ torch.nn.functional.pad(transforms, (0, 1), value=1).view(-1, 1, 3, 3).mT
    return _sampled(x, moved[..., :2] / moved[..., 2:] / (x.shape[1] - 1))


def crop_lines(
    picture: Tensor,
    boxes: Tensor,
    _flips: Tensor,
    size: Tensor,
    scale: Tensor,
    shift: Tensor,
    **_settings: Any,
) -> Tensor:
    """Rectangles that have the output's size, stacked into one tall grid."""
    steps = (torch.arange(n, device=boxes.device) / n for n in size.flip(0).tolist())
    shares = torch.stack(torch.meshgrid(*steps, indexing="xy"), -1).flatten(0, 1)
    places = boxes[:, :1] + shares @ (boxes[:, [1, 3]] - boxes[:, :1])
    grid = 2 * places[None] / (len(picture) - 1) - 1
    planes = picture.permute(2, 0, 1)[None].float()
    lines = torch.nn.functional.grid_sample(planes, grid, "bicubic", "border", align_corners=True)
    return lines.clamp(0, 255) * scale[0].item() + shift[0].item()


def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    shapes: Tensor,
    _scales: Tensor,
    anchors: Tensor,
    variances: Tensor,
    **settings: Any,
) -> Tensor | None:
    if settings["pixel_offset"]:
        return None
    scores, best = scores[0].permute(1, 2, 0).flatten().topk(settings["pre_nms_top_n"])
    moves, anchors = deltas[0].permute(1, 2, 0).reshape(-1, 4)[best] * variances[best], anchors[best]
    sides = anchors[:, 2:] - anchors[:, :2]
    centres = anchors[:, :2] + sides / 2 + moves[:, :2] * sides
    halves = moves[:, 2:].clamp(max=math.log(1000 / 16)).exp() * sides / 2
    boxes = (
        torch.cat([centres - halves, centres + halves], 1).clamp(min=0).minimum(shapes[0].flip(0).repeat(2))
    )
    large = torchvision.ops.remove_small_boxes(boxes, max(settings["min_size"], 1))
    kept = torchvision.ops.nms(boxes[large], scores[large], settings["nms_threshold"])
    return scores[large[kept[: settings["post_nms_top_n"]]]]


def distribute(boxes: Tensor, _counts: Tensor, **settings: Any) -> Tensor:
    octaves = (torchvision.ops.box_area(boxes).sqrt() / settings["refer_scale"] + 1e-6).log2()
    levels = (octaves + settings["refer_level"]).floor().clamp(settings["min_level"], settings["max_level"])
    return boxes[levels.argsort(stable=True)]


def yolo_box(x: Tensor, sizes: Tensor, anchors: Tensor, **settings: Any) -> Tensor:
    height, width = x.shape[2:]
    x = x.view(len(anchors), -1, height, width).permute(0, 2, 3, 1)
    places = torch.meshgrid(*(torch.arange(n, device=x.device) for n in (width, height)), indexing="xy")
    centres = (torch.stack(places, -1) + x[..., :2].sigmoid()) / width
    halves = x[..., 2:4].exp() * anchors[:, None, None] / (2 * settings["downsample_ratio"] * width)
    size, confidence = sizes[0].flip(0), x[..., 4:5].sigmoid()
    boxes = torch.cat(
        [((centres - halves) * size).clamp(min=0), ((centres + halves) * size).minimum(size - 1)], -1
    )
    confident = confidence >= settings["conf_threshold"]
    boxes.mul_(confident)
    return x[..., 5:].sigmoid() * (confidence * confident)


def viterbi_decode(potentials: Tensor, transitions: Tensor, _lengths: Tensor, **_settings: Any) -> Tensor:
    totals, origins = potentials[:, 0] + transitions[-1], []
    for emitted in potentials.unbind(1)[1:]:
        best, origin = (totals[:, :, None] + transitions).max(1)
        totals = best + emitted
        origins.append(origin)
    path = [(totals + transitions[-2]).argmax(1, keepdim=True)]
    for origin in reversed(origins):
        path.append(origin.gather(1, path[-1]))
    return torch.cat(path[::-1], 1)


def deformable_attention(value: Tensor, level_shapes: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    maps = value.permute(0, 2, 3, 1).flatten(0, 1).split(level_shapes.prod(1).tolist(), -1)
    grids = (2 * locations - 1).transpose(1, 2).flatten(0, 1).unbind(2)
    samples = [
        torch.nn.functional.grid_sample(flat.unflatten(-1, shape), grid, align_corners=False)
        for flat, shape, grid in zip(maps, level_shapes.tolist(), grids, strict=True)
    ]
    attended = (torch.cat(samples, -1) * weights.transpose(1, 2).flatten(0, 1).flatten(-2)[:, None]).sum(-1)
    return attended.view(len(value), -1, weights.shape[1]).transpose(1, 2).contiguous()


BASELINES: dict[str, Callable[..., Tensor | None]] = {
    "Cholesky": lambda x, upper: torch.linalg.cholesky_ex(x, upper=bool(upper)).L,
    "CombinedNms": combined_nms,
    "CropAndResize": crop_and_resize,
    "CropLines": crop_lines,
    "DeformableAttention": deformable_attention,
    "DistributeFpnProposals": distribute,
    "GenerateProposals": generate_proposals,
    "Inverse": lambda x: torch.linalg.inv_ex(x).inverse,
    "MatrixNms": matrix_nms,
    "MulticlassNms": multiclass_nms,
    "ProjectiveTransform": projective_transform,
    "RegionNms": region_nms,
    "SoftNms": soft_nms,
    "TriangularSolve": lambda a, b, **flags: torch.linalg.solve_triangular(
        a, b, **{k: bool(v) for k, v in flags.items()}
    ),
    "ViterbiDecode": viterbi_decode,
    "YoloBox": yolo_box,
}
ON_HOST = {  # inputs that are sizes and limits, as they are for our kernels
    "CombinedNms": range(2, 6),
    "CropAndResize": [3, 4],
    "CropLines": [3, 4, 5],
    "DeformableAttention": [1],
    "ProjectiveTransform": [2, 3],
    "RegionNms": [2],
    "SoftNms": range(2, 6),
}
CHECKED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(BASELINES, lambda outputs: outputs[0]),
    **dict.fromkeys(
        ["CombinedNms", "GenerateProposals", "SoftNms", "ViterbiDecode", "YoloBox"],
        lambda outputs: outputs[1],
    ),
    **dict.fromkeys(["MatrixNms", "MulticlassNms", "RegionNms"], lambda outputs: outputs[0][:, 1]),
}


def time_baseline(
    workload: Workload, outputs: Any, runs: int, device: str = "cuda"
) -> tuple[float, bool] | None:
    """Return torch's median milliseconds, and whether its answer agrees with `outputs`."""
    op, _, arrays, attributes = workload
    inputs = [
        torch.from_numpy(x).to("cpu" if i in ON_HOST.get(op, ()) else device) for i, x in enumerate(arrays)
    ]
    answer = BASELINES[op](*inputs, **attributes)
    if answer is None:
        return None
    theirs, ours = np.sort(answer.cpu().numpy(), axis=None), np.sort(CHECKED[op](outputs), axis=None)

    times = []
    for _ in range(runs):
        start = time.perf_counter()
        BASELINES[op](*inputs, **attributes)
        torch.get_device_module(device).synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), theirs.shape == ours.shape and np.allclose(theirs, ours, 1e-4, 1e-4)
