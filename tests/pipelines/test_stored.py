"""A pipeline as users have stored it. These samples must always open, so they are never written again.

It holds the toy OCR models, a thumbnail, a round trip through a tokenizer, and an ONNX file's loop.
"""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import graphferry
from support.toy_ocr import page

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize("name", ["pipeline-2.gfp", "exported-pipeline-1"])
def test_it_gives_its_answers(name):
    source = graphferry.load(SAMPLES / name) if name.endswith(".gfp") else SAMPLES / name
    feeds = {"image": [page({(0, 0): "b", (30, 90): "rggb"})], "sentence": ["The FERRY sailing"]}
    text, (thumbnail,), echo, powers = graphferry.Session(source).run(feeds)
    assert text.tolist() == ["b", "rggb"]
    assert np.asarray(Image.open(io.BytesIO(thumbnail)))[..., 0].tolist() == [[0, 255, 255], [255, 255, 255]]
    assert echo.tolist() == ["the ferry sailing"]
    assert powers.tolist() == [2, 4, 8]
