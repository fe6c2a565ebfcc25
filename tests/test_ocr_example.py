"""The commands of the OCR example, with stand-ins that read blocks of colour as letters."""

import json
import runpy
import sys
import urllib.request
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphferry.cli.pipeline import pipeline
from support.serving import serve
from support.toy_ocr import CHARACTERS, DETECTOR, RECOGNISER, page

EXAMPLE = Path(__file__).parents[1] / "examples" / "ocr.py"


def test_a_served_pipeline_reads_pictures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DETECTOR.save("detector.gfp")
    RECOGNISER.save("recogniser.gfp")
    Path("keys.txt").write_text(CHARACTERS)
    built = CliRunner().invoke(pipeline, "detector.gfp recogniser.gfp --characters keys.txt -o models/ocr/1")
    assert built.exit_code == 0, built.output
    pages = {
        "a.png": page({(30, 40): "rgg", (60, 90): "b"}),
        "b.png": page({}),
        "c.png": page({(30, 40): "b"}),
    }
    for name, data in pages.items():
        Path(name).write_bytes(data)

    with serve(tmp_path / "models") as server:
        with urllib.request.urlopen(
            f"http://{server.http_address}/v2/models/ocr/infer", pages["a.png"]
        ) as reply:
            assert json.load(reply)["outputs"][0]["data"] == ["rgg", "b"]

        monkeypatch.setattr(sys, "argv", ["ocr.py", *pages, f"--server={server.grpc_address}"])
        runpy.run_path(str(EXAMPLE))
        # A box grows by twice its area over its perimeter: by 10 pixels for three letters, and by 7 for one.
        assert capsys.readouterr().out == "a.png (20, 30): rgg\na.png (53, 83): b\nc.png (23, 33): b\n"

        Path("b.png").write_text("no picture")
        with pytest.raises(SystemExit, match="expected a JPEG"):
            runpy.run_path(str(EXAMPLE))
