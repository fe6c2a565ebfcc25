"""examples/ocr.py, over gRPC, against stand-ins that read blocks of colour as letters."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import graphferry
from graphferry import ir
from support.serving import serve

EXAMPLE = Path(__file__).parents[1] / "examples" / "ocr.py"
# By class: the blank, the characters "b" and "r", and the space. Channels are blue, green, red.
CLASSES = np.array([[1, 1, 1], [1, -1, -1], [-1, -1, 1], [-1, 1, -1]], "float32")
COLOURS = {"-": "white", "b": "blue", "r": "red", " ": "lime"}


def export_stand_ins(folder):
    with ir.Program() as detector:
        darkest = ir.ops.reduce_min(ir.data("x", (1, 3, None, None), "float32"), [1])
        scores = ir.ops.relu(-darkest)
    graphferry.export(detector, folder / "detector/1", outputs=[scores])
    with ir.Program() as recogniser:
        middle = ir.data("x", (1, 3, 48, None), "float32")[:, :, 24, 4::8]
        scores = ir.ops.transpose(middle, perm=[0, 2, 1]) @ CLASSES.T
    graphferry.export(recogniser, folder / "recogniser/1", outputs=[scores])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    export_stand_ins(folder)
    with serve(folder) as running:
        yield running


@pytest.fixture
def read(server, tmp_path, monkeypatch, capsys):
    def run(*lines, characters="b\nr\n"):
        image = Image.new("RGB", (1500, 500), "white")  # too wide for the detector, so boxes are scaled
        for row, line in enumerate(lines):
            for column, letter in enumerate(line):
                left, top = 700 + 80 * column, 20 + 300 * row
                ImageDraw.Draw(image).rectangle((left, top, left + 79, top + 60), COLOURS[letter])
        image.save(tmp_path / "image.png")
        (tmp_path / "keys.txt").write_text(characters)
        flags = [f"--characters={tmp_path / 'keys.txt'}", f"--server={server.grpc_address}"]
        monkeypatch.setattr(sys, "argv", ["ocr.py", str(tmp_path / "image.png"), *flags])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_each_line_is_found_cropped_and_decoded(read):
    assert read("bbr-r b", "rb") == "brr b\nrb\n"
    assert read() == "(no text found)\n"
    with pytest.raises(SystemExit, match="knows 2 characters, not 3"):
        read("b", characters="a\nb\nc\n")
