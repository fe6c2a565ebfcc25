"""The pipeline that the manual builds by hand."""

import io
import re
from pathlib import Path

import numpy as np
from PIL import Image

import graphferry
from graphferry import ir

MANUAL = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text()


def plain_picture(size, colour):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    return file.getvalue()


def test_it_turns_pictures_of_any_sizes_into_embeddings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ir.Program() as backbone:
        colour = ir.ops.reduce_mean(ir.data("x", ("n", 3, 224, 224), "float32"), [2, 3], keepdims=0)
    backbone.prune([colour]).save("backbone")

    code = re.search(r"## Building your own.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    exec(code, {"graphferry": graphferry, "ir": ir})

    pictures = [plain_picture((30, 7), (30, 40, 0)), plain_picture((300, 500), (0, 0, 9))]
    (embedding,) = graphferry.Session("models/embedding/1").run({"image": np.array(pictures, object)})
    np.testing.assert_allclose(embedding, [[0.6, 0.8, 0], [0, 0, 1]], atol=1e-4)
