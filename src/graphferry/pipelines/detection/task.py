"""The pipeline around a detector."""

from __future__ import annotations

from dataclasses import replace

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines import building, pictures
from graphferry.pipelines.detection import heads
from graphferry.pipelines.detection.heads import Detections
from graphferry.pipelines.detection.steps import PADDLEX_STEPS, STEPS
from graphferry.pipelines.labels import labels_of
from graphferry.pipelines.parts import Part
from graphferry.pipelines.pictures import Picture
from graphferry.pipelines.running import as_input
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import bind_all

_SIZE_INPUTS = {"im_shape": heads.im_shape, "scale_factor": heads.scale_factor}
_LAYOUT_KEYS = ("layout_nms", "layout_unclip_ratio", "layout_merge_bboxes_mode")


def detection(part: Part, config: Setting) -> ir.Program:
    """The model sees each picture alone: many of the zoo's are right only for a batch of one."""
    steps = bind_all(config["Preprocess"], PADDLEX_STEPS if part.is_from_paddlex else STEPS)
    labels = config.get("label_list", list[str], [])
    for key in _LAYOUT_KEYS:
        if config.get(key, bool | Setting) not in (None, False):
            raise config[key].error(
                "this is not supported: delete it to get the boxes as the model gives them"
            )

    def detect(data: Variable, threshold: Variable) -> list[Variable]:
        picture = Picture.decoded(data)
        if config.get("mask", bool):  # The model makes each mask in the original's size.
            picture = picture.checked()
        picture = picture.after(steps)
        run = heads.Run(picture, part.run(_feeds(part, picture)), "scale_factor" in part.inputs)
        found = heads.detections(run, config, threshold)
        if part.is_from_paddlex and config.get("arch", str) != "SOLOv2":
            found = _as_paddlex_leaves_them(found, picture.original_size, labels)
        index = _among(labels, found.index)
        masks = [] if found.mask is None else [_as_pngs(found.mask, picture.original_size)]
        return [ir.ops.reshape(found.box, [-1, 4]), index, found.score, *masks]

    def body(image: Variable) -> dict[str, Variable]:
        threshold = building.threshold(config.get("draw_threshold", float, 0.5))
        count, results = building.found_in_each(image, lambda data: detect(data, threshold), most_results=4)
        box, index, score, *masks = results
        outputs = {
            "box": box,
            "index": index,
            "score": score,
            "label": labels_of(index, labels),
            "count": count,
        }
        return outputs | dict(zip(["mask"], masks, strict=False))

    return building.build(body)


def _feeds(part: Part, picture: Picture) -> dict[str, Variable]:
    others = [name for name in part.inputs if name not in _SIZE_INPUTS]
    if len(others) != 1:
        raise GraphferryError(
            f"{part.name} takes {', '.join(part.inputs)}, but a detector takes a picture, "
            f"and perhaps {' and '.join(_SIZE_INPUTS)}"
        )
    feeds = {name: value_of(picture) for name, value_of in _SIZE_INPUTS.items() if name in part.inputs}
    feeds[others[0]] = as_input(picture, part.inputs[others[0]])
    return {name: ir.ops.cast(row, to=part.inputs[name].dtype)[None] for name, row in feeds.items()}


def _among(labels: list[str], index: Variable) -> Variable:
    if not labels:
        return index
    unlisted = ir.ops.size(ir.ops.non_zero(index >= len(labels)))
    return building.require(unlisted == 0, index, f"the model found a class beyond its {len(labels)} labels")


def _as_paddlex_leaves_them(found: Detections, size: Variable, labels: list[str]) -> Detections:
    """PaddleX cuts each box to the picture, drops the empty ones, and cuts each mask to its box."""
    found = replace(found, box=heads.clipped(found.box, size))
    if "image" in labels and found.mask is None:
        found = _without_whole_pages(found, size, labels.index("image"))
    found = found.where((found.box[:, 2] > found.box[:, 0]) & (found.box[:, 3] > found.box[:, 1]))
    if found.mask is None:
        return found
    edges = pictures.rounded(found.box)[:, :, None]
    ys, xs = (ir.ops.range(0, ir.ops.shape(found.mask)[axis], 1) for axis in (1, 2))
    in_rows = (ys >= edges[:, 1]) & (ys < edges[:, 3])
    in_columns = (xs >= edges[:, 0]) & (xs < edges[:, 2])
    return replace(found, mask=_is_set(found.mask) & in_rows[:, :, None] & in_columns[:, None])


def _without_whole_pages(found: Detections, size: Variable, image_class: int) -> Detections:
    """Layout models may call nearly all of a page an image. PaddleX drops that, if anything else is left."""
    page = pictures.as_float32(size)
    share = ir.ops.where(page[1] > page[0], ir.constant(0.82, "float32"), 0.93)
    sides = found.box[:, 2:] - found.box[:, :2]
    is_kept = (found.index != image_class) | (sides[:, 0] * sides[:, 1] <= share * page[0] * page[1])
    return found.where(is_kept | (ir.ops.size(ir.ops.non_zero(is_kept)) == 0))


def _is_set(mask: Variable) -> Variable:
    return mask if mask.dtype == "bool" else mask > (0.5 if mask.dtype.kind == "f" else 0)


def _as_pngs(masks: Variable, size: Variable) -> Variable:
    return ir.ops.encode_masks(_is_set(masks), size)
