"""Boxes around text. Regions and holes come from flood fills, and rectangles from every pair of points."""

import itertools
import math
from fractions import Fraction

import numpy as np

from support.op_suites.suite import Case, Suite, choose, sometimes_spoil

SIDES = [(1, 0), (0, 1), (-1, 0), (0, -1)]
AROUND = [*SIDES, (1, 1), (1, -1), (-1, 1), (-1, -1)]


def parts(pixels, moves):
    """The connected parts of a set of (y, x), by their first pixels."""
    left, found = set(pixels), []
    while left:
        part = [min(left)]
        left.remove(part[0])
        for y, x in part:
            beside = {(y + down, x + across) for down, across in moves} & left
            left -= beside
            part += beside
        found.append(set(part))
    return found


def surroundings(pixels):
    low, high = np.min(list(pixels), 0), np.max(list(pixels), 0)
    return set(itertools.product(*map(range, low - 1, high + 2)))


def shapes(bitmap):
    """Yield where each border starts, and the pixels on and within it."""
    for region in parts(map(tuple, np.argwhere(bitmap).tolist()), AROUND):
        _, *holes = parts(surroundings(region) - region, SIDES)
        yield min(region), region.union(*holes)
        for hole in holes:
            yield min(hole), hole | {(y + down, x + across) for y, x in hole for down, across in SIDES}


def least_rectangle(points):
    """Return the corners from the top left, and the sides from the shorter."""
    points = np.unique(np.int64(points), axis=0)
    moves = (points[:, None] - points).reshape(-1, 2)
    moves = np.concatenate([moves, moves[:, ::-1] * [1, -1]])
    moves = moves[(moves[:, 0] > 0) & (moves[:, 1] >= 0)]
    if not len(moves):
        return None, [0, 0]
    u, v = moves @ points.T, (moves[:, ::-1] * [-1, 1]) @ points.T
    squares = (moves**2).sum(1)
    best = np.lexsort([moves[:, 1] / moves[:, 0], np.ptp(u, 1) * np.ptp(v, 1) / squares])[0]
    (x, y), u, v, square = moves[best], u[best], v[best], squares[best]
    ends = itertools.product((u.min(), u.max()), (v.min(), v.max()))
    corners = sorted(((x * a - y * b) / square, (y * a + x * b) / square) for a, b in ends)
    left, right = (sorted(pair, key=lambda corner: corner[1]) for pair in (corners[:2], corners[2:]))
    return np.array([left[0], *right, left[1]]), sorted(np.ptp([u, v], 1) / math.sqrt(square))


def row_ends(pixels):
    rows = [list(row) for _, row in itertools.groupby(sorted(pixels), key=lambda pixel: pixel[0])]
    return [(x, y) for row in rows for y, x in (row[0], row[-1])]


def painted(box):
    """The pixels of a box's edges, and those between them."""
    edges = set()
    for pair in zip(box, box[1:] + box[:1], strict=True):
        start, end = sorted(pair, key=lambda corner: corner[0])
        move = np.subtract(end, start).tolist()
        steps = max(map(abs, move))
        for step in range(steps + 1):
            x, y = (np.sign(m) * math.ceil(Fraction(2 * abs(m) * step - steps, 2 * steps)) for m in move)
            edges.add((start[1] + y, start[0] + x))
    ends = row_ends(edges)
    return {
        (y, x)
        for (left, y), (right, _) in zip(ends[::2], ends[1::2], strict=True)
        for x in range(left, right + 1)
    }


def grown(box, distance):
    corners = np.array(box) @ [1, 1j]
    edges = np.roll(corners, -1) - corners
    normals = edges.imag / abs(edges) - 1j * (edges.real / abs(edges))
    chord, points = 2 * math.acos(1 - 0.25 / max(distance, 1)), []
    for corner, before, after in zip(corners, np.roll(normals, 1), normals, strict=True):
        turns = chord * np.arange(max(1, round(np.angle(after / before) / chord)))
        points.extend(corner + distance * np.append(before * np.exp(1j * turns), after))
    points = np.stack([np.real(points), np.imag(points)], 1)
    return np.trunc(points + np.copysign(0.5, points))


def in_reading_order(found):
    ordered = []
    for box, score in sorted(found, key=lambda each: tuple(each[0][0, ::-1])):
        place = len(ordered)
        while place and abs((move := box[0] - ordered[place - 1][0][0])[1]) < 10 and move[0] < 0:
            place -= 1
        ordered.insert(place, (box, score))
    return ordered


def reference(values, size, pixel_threshold, box_threshold, ratio, *, max_candidates, dilate, score_outline):
    bitmap, found = values > pixel_threshold, []
    if dilate:
        bitmap[1:] |= bitmap[:-1]
        bitmap[:, 1:] |= bitmap[:, :-1]
    for _, pixels in sorted(shapes(bitmap), key=lambda shape: shape[0], reverse=True)[:max_candidates]:
        core, (short, long) = least_rectangle(row_ends(pixels))
        if short < 3:
            continue
        core = core.astype(int).tolist()
        pixels = np.array(list(pixels if score_outline else painted(core)))
        inside = pixels[((pixels >= 0) & (pixels < values.shape)).all(1)]
        score = np.float32(values[tuple(inside.T)].mean(dtype=float))
        box, sides = least_rectangle(grown(core, short * long * float(ratio[0]) / (2 * (short + long))))
        if score >= box_threshold and sides[0] >= 5:
            found.append((np.clip(np.round(box * (size / values.shape)[::-1]), 0, size[::-1]), score))
    found = in_reading_order(found)
    return [
        np.float32([box for box, _ in found]).reshape(-1, 4, 2),
        np.float32([score for _, score in found]),
    ]


def case(height, width, bars, rng=None, max_candidates=1000, dilate=0, score_outline=0):
    """Bars at any angle, with specks around them and holes in them."""
    rng = rng or np.random.default_rng(0)
    y, x = np.mgrid[:height, :width]
    is_text = rng.random((height, width)) < rng.choice([0, 0.03])
    for _ in range(bars):
        turn = np.exp(1j * rng.choice([0, np.pi / 4, *rng.uniform(0, np.pi, 2)]))
        place = (x - rng.uniform(0, width) + 1j * (y - rng.uniform(0, height))) * turn
        is_text ^= (abs(place.real) < rng.uniform(2, 9)) & (abs(place.imag) < rng.uniform(1, 4))
    is_text &= rng.random((height, width)) >= rng.choice([0, 0.1])
    values = sometimes_spoil(rng, 0.7 * is_text + rng.uniform(0, 0.29, (height, width)), [np.nan])
    size = np.int64(np.multiply([height, width], rng.choice([0.5, 1, 3.3], 2)))
    settings = [np.float32([each]) for each in (0.3, rng.choice([0, 0.6]), rng.choice([0, 1.5, 2]))]
    attributes = {"max_candidates": max_candidates, "dilate": dilate, "score_outline": score_outline}
    return Case([values, size, *settings], attributes)


def draw(rng):
    attributes = choose(rng, max_candidates=[2, 1000, 1000], dilate=[0, 1], score_outline=[0, 1])
    return case(*rng.integers(1, [24, 30, 4]), rng, **attributes)


SUITES = [
    Suite(
        "FindTextBoxes",
        reference,
        draw,
        large=[case(60, 90, 14), case(60, 90, 14, dilate=1, score_outline=1)],
        empty=[case(0, 5, 0), case(5, 0, 0, dilate=1), case(20, 20, 2, max_candidates=0)],
        tolerance=1e-6,
        cuda=False,
    )
]
