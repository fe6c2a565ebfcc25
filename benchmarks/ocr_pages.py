"""Drawn pages of several kinds, each with the lines that it holds. It needs Pillow and NumPy."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

ENGLISH = (
    "the of and to in a is for on with by at from this will be not Port Pier Sunday Night Office boat "
    "crossing island weather passenger luggage vehicle lounge timetable delayed boarding receipt amount "
    "Total VAT No. 4 12 36 250 1998 07:20 18:05 9.90 42% (West) B-7 e-mail, open; closed."
).split()
CHINESE = (
    "渡轮 码头 船票 星期一 发票 合计 往返 甲板 客舱 北方 旅客 "
    "行李 天气 时间表 请 在 的 和 元 号 出发 到达 服务中心 36 2024"
).split()


class Page(NamedTuple):
    jpeg: bytes
    lines: list[str]


def draw(
    seed: int,
    size: tuple[int, int] = (736, 960),
    *,
    columns: int = 2,
    heights: tuple[int, int] = (18, 26),
    spacing: float = 3.6,
    words: tuple[int, int] = (1, 4),
    tilt: float = 6,
    font: Path | None = None,
    vocabulary: list[str] = ENGLISH,
    finish: Callable[[Image.Image, np.random.Generator], Image.Image] = lambda page, _: page,
) -> Page:
    """Fill a grid with lines. `heights` and `words` are ranges, and `tilt` is in degrees."""
    rng, page, lines = np.random.default_rng(seed), Image.new("RGB", size, (246, 244, 238)), []
    cell = (size[0] - 32) // columns, int(spacing * heights[1])
    for top in range(16, size[1] - cell[1], cell[1]):
        for left in range(16, size[0] - cell[0], cell[0]):
            height = int(rng.integers(*heights))
            face = ImageFont.truetype(font, height) if font else ImageFont.load_default(height)
            chosen, between = (
                list(rng.choice(vocabulary, rng.integers(*words))),
                " " * (vocabulary is ENGLISH),
            )
            while face.getlength(between.join(chosen)) > cell[0] - 2 * height:
                chosen.pop()
            if chosen:
                lines.append(between.join(chosen))
                ink = Image.new("L", cell)
                ImageDraw.Draw(ink).text((8, cell[1] / 2), lines[-1], 255, face, "lm")
                page.paste(
                    (25, 25, 35), (left, top), ink.rotate(rng.uniform(-tilt, tilt), Image.Resampling.BICUBIC)
                )
    file = io.BytesIO()
    finish(page, rng).save(file, "JPEG", quality=88)
    return Page(file.getvalue(), lines)


def _photographed(page: Image.Image, rng: np.random.Generator) -> Image.Image:
    """At a slant, out of focus, unevenly lit and grainy."""
    width, height = page.size
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    corners = (corners + (2 * corners - 1) * rng.uniform(0, 0.15, (4, 2))) * page.size
    page = page.transform(
        page.size, Image.Transform.QUAD, corners.ravel(), Image.Resampling.BICUBIC, 1, "sienna"
    )
    light = np.outer(np.linspace(1, 0.7, height), np.linspace(0.7, 1, width))[..., None]
    pixels = light * page.filter(ImageFilter.GaussianBlur(1.6)) + rng.normal(0, 9, (height, width, 3))
    return Image.fromarray(np.uint8(pixels.clip(0, 255)))


KINDS = {
    "tickets": draw,
    "dense": partial(draw, columns=1, heights=(13, 16), spacing=1.5, words=(9, 20), tilt=0),
    "table": partial(draw, columns=5, heights=(14, 18), spacing=2.6, words=(1, 2), tilt=0),
    "small": partial(draw, size=(400, 240), columns=1, spacing=2, tilt=2),
    "Chinese": partial(draw, words=(1, 8), tilt=3, vocabulary=CHINESE),
    "upside down": partial(draw, finish=lambda page, _: page.rotate(180)),
    "photo": partial(draw, size=(1472, 1920), heights=(26, 48), tilt=1, finish=_photographed),
}
