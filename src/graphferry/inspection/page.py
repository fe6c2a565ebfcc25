"""Findings as one HTML file that needs nothing else, and may fetch nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path
from string import Template

from graphferry.errors import GraphferryError
from graphferry.inspection.drawing import Drawing
from graphferry.inspection.findings import Findings
from graphferry.inspection.summary import as_json
from graphferry.scratch import scratch_folder

MOST_OPERATORS = 100_000
_SCRIPTS = ("graph.js", "layout.js", "canvas.js", "panel.js", "main.js")


def write(findings: Findings, path: Path) -> None:
    if (count := len(findings.source.operators())) > MOST_OPERATORS:
        raise GraphferryError(f"cannot draw {count:,} operators: a page holds {MOST_OPERATORS:,} at most")
    text = _html(findings)
    try:
        with scratch_folder(path.parent) as folder:
            partial = folder / path.name
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
    except OSError as error:
        raise GraphferryError(f"cannot write {path}: {error.strerror}") from None


def _html(findings: Findings) -> str:
    drawing = Drawing(findings)
    ends = {"Inputs": findings.inputs, "Outputs": findings.outputs, "Likely outputs": findings.likely_outputs}
    data = {
        "title": "/".join(findings.file.parts[-2:]),
        "summary": as_json(findings),
        "counts": drawing.counts(),
        "ends": {kind: [(name, str(t)) for name, t in types.items()] for kind, types in ends.items()},
        "nodes": drawing.nodes,
        "scopes": drawing.scopes,
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        # Users' text enters only here. With no "<" in it, it cannot end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return resources.files("graphferry.inspection").joinpath("assets", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
