"""The demo's model: a small detector that learns to find red, green and blue rectangles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphferry import ir
from graphferry.exporter import export
from graphferry.ir.types import Array
from graphferry.session import Session

COLOURS = ("red", "green", "blue")
SIZE, CELL = 32, 4  # pixels along the picture, and along each cell that predicts a box
GRID = SIZE // CELL
STEPS, BATCH = 400, 16


class Rectangle(NamedTuple):
    colour: int
    box: tuple[int, int, int, int]  # left, top, right, bottom


class Detector(NamedTuple):
    program: ir.Program
    loss: ir.Variable
    outputs: list[ir.Variable]


EXAMPLE = (Rectangle(0, (3, 4, 13, 12)), Rectangle(1, (19, 2, 28, 13)), Rectangle(2, (11, 19, 22, 28)))
_CENTRES = (np.stack(np.meshgrid(range(GRID), range(GRID)), -1).reshape(-1, 2) + 0.5) * CELL


def build() -> Detector:
    with ir.Program(seed=1) as program:
        features = ir.data("image", ("batch", 3, SIZE, SIZE))
        with ir.name_scope("backbone"):
            for channels, stride in ((16, 2), (24, 2), (24, 1), (24, 1)):
                features = ir.nn.conv2d(features, channels, 3, stride=stride, padding=1, bias=False)
                features = ir.ops.relu(ir.nn.batch_norm(features))
        with ir.name_scope("head"):
            cells = ir.ops.transpose(ir.ops.reshape(features, [0, 0, -1]), perm=[0, 2, 1])
            logits = ir.nn.linear(ir.nn.dropout(cells, 0.1), len(COLOURS))
            reach = ir.nn.linear(cells, 4) * CELL  # from the cell's centre to each side of its box
            boxes = np.tile(_CENTRES, 2) + reach * [-1, -1, 1, 1]

        true_colours = ir.data("true_colours", logits.shape or ())
        true_boxes = ir.data("true_boxes", boxes.shape or ())
        is_inside = ir.ops.reduce_max(true_colours, [2])
        box_error = ir.nn.huber_loss(boxes * is_inside, true_boxes)
        loss = 5 * ir.nn.binary_cross_entropy(logits, true_colours) + box_error
        ir.optim.Adam(ir.optim.cosine_decay(0.02, STEPS)).minimize(loss)

        scores = ir.ops.transpose(ir.ops.sigmoid(logits), perm=[0, 2, 1])
        found, _, counts = ir.ops.multiclass_nms(
            boxes, scores, score_threshold=0.6, nms_threshold=0.2, background_label=-1
        )
        outputs = [ir.ops.identity(found, name="detections"), ir.ops.identity(counts, name="counts")]
    return Detector(program, loss, outputs)


def train(detector: Detector) -> Iterator[float]:
    """Take each step on new pictures, and yield its loss."""
    session, random = Session(detector.program), np.random.default_rng(0)
    for _ in range(STEPS):
        scenes = [random_scene(random) for _ in range(BATCH)]
        colours, boxes = zip(*map(_targets, scenes), strict=True)
        images = np.stack([paint(scene, random) for scene in scenes])
        feeds = {"image": images, "true_colours": np.stack(colours), "true_boxes": np.stack(boxes)}
        yield float(session.run(feeds, [detector.loss])[0])


def export_detector(out_dir: Path) -> None:
    detector = build()
    for _ in train(detector):
        pass
    export(detector.program, out_dir, outputs=detector.outputs)


def random_scene(random: np.random.Generator) -> list[Rectangle]:
    """Return up to three rectangles that do not overlap."""
    scene: list[Rectangle] = []
    for colour, width, height, x, y in random.integers(
        [0, 7, 7, 0, 0], [3, 13, 13, 999, 999], (3, 5)
    ).tolist():
        left, top = x % (SIZE - width + 1), y % (SIZE - height + 1)
        box = (left, top, left + width, top + height)
        if not any(_overlap(box, other.box) for other in scene):
            scene.append(Rectangle(colour, box))
    return scene


def paint(scene: Sequence[Rectangle], random: np.random.Generator | None = None) -> Array:
    image = 0.3 * (random or np.random.default_rng(1)).random((3, SIZE, SIZE), np.float32)
    for colour, (left, top, right, bottom) in scene:
        image[colour, top:bottom, left:right] += 0.7
    return image


def matches(detections: Array, scene: Sequence[Rectangle]) -> bool:
    """Whether there is exactly one detection for each rectangle, of its colour and mostly over it."""
    return len(detections) == len(scene) and all(
        any(row[0] == colour and _overlap(row[2:], box) > 0.5 for row in detections) for colour, box in scene
    )


def _targets(scene: Sequence[Rectangle]) -> tuple[Array, Array]:
    """Each cell whose centre lies in a rectangle should name its colour and its box."""
    colours, boxes = np.zeros((GRID * GRID, len(COLOURS)), np.float32), np.zeros((GRID * GRID, 4), np.float32)
    for colour, box in scene:
        inside = ((box[:2] <= _CENTRES) & (box[2:] > _CENTRES)).all(1)
        colours[inside, colour], boxes[inside] = 1, box
    return colours, boxes


def _overlap(a: Sequence[float], b: Sequence[float]) -> float:
    """Return the intersection over the union."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)
