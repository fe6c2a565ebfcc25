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
    "DeformableAttention": deformable_attention,
    "DistributeFpnProposals": distribute,
    "GenerateProposals": generate_proposals,
    "Inverse": lambda x: torch.linalg.inv_ex(x).inverse,
    "MatrixNms": matrix_nms,
    "MulticlassNms": multiclass_nms,
    "RegionNms": region_nms,
    "TriangularSolve": lambda a, b, **flags: torch.linalg.solve_triangular(
        a, b, **{k: bool(v) for k, v in flags.items()}
    ),
    "ViterbiDecode": viterbi_decode,
    "YoloBox": yolo_box,
}
ON_HOST = {"DeformableAttention": 1, "RegionNms": 2}  # inputs that are sizes, as they are for our kernels
CHECKED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(BASELINES, lambda outputs: outputs[0]),
    **dict.fromkeys(["GenerateProposals", "ViterbiDecode", "YoloBox"], lambda outputs: outputs[1]),
    **dict.fromkeys(["MatrixNms", "MulticlassNms", "RegionNms"], lambda outputs: outputs[0][:, 1]),
}


def time_baseline(
    workload: Workload, outputs: Any, runs: int, device: str = "cuda"
) -> tuple[float, bool] | None:
    """Return torch's median milliseconds, and whether its answer agrees with `outputs`."""
    op, _, arrays, attributes = workload
    inputs = [torch.from_numpy(x).to("cpu" if i == ON_HOST.get(op) else device) for i, x in enumerate(arrays)]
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
