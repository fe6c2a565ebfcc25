"""Every rule, against the answers of the real TFLite interpreter."""

import contextlib
import os
from pathlib import Path

import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from support.exports import check_export
from support.recordings import all_recordings, as_parameters

IN_REPOSITORY = Path(__file__).parent / "recorded"
FOLDER = Path(os.environ.get("TFLITE_RECORDINGS", IN_REPOSITORY))


@pytest.mark.parametrize("recording", as_parameters(all_recordings(FOLDER)))
def test_export_gives_tflites_answers(recording, tmp_path):
    check_export(recording, tmp_path)


def test_every_rule_has_a_recorded_case(tmp_path):
    reached = set()
    for recording in all_recordings(IN_REPOSITORY):
        given = recording.arguments(tmp_path / str(recording))
        program = graphferry.load(given["source"], signature=given.get("signature"))
        with contextlib.suppress(graphferry.GraphferryError):  # The test above judges refusals.
            reached.update(each.type for each in program.prune().operators() if each.dialect == "tflite")
    rules = find_dialect("tflite").rules
    ours = [name for name, rule in rules.items() if rule.function.__module__.startswith("graphferry.")]
    assert " ".join(name for name in ours if name not in reached) == ""
