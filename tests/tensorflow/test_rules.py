"""Every rule, against the answers of the real TensorFlow."""

import contextlib
import os
from pathlib import Path

import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from support.exports import check_export
from support.recordings import all_recordings, as_parameters

IN_REPOSITORY = Path(__file__).parent / "recorded"
FOLDER = Path(os.environ.get("TENSORFLOW_RECORDINGS", IN_REPOSITORY))
CASES = [case for case in all_recordings(FOLDER) if case.file.stem != "recurrent"]  # see test_recurrent.py


@pytest.mark.parametrize("recording", as_parameters(CASES))
def test_export_gives_tensorflows_answers(recording, tmp_path):
    check_export(recording, tmp_path)


def test_every_rule_has_a_recorded_case(tmp_path):
    reached = set()
    for recording in all_recordings(IN_REPOSITORY):
        given = recording.arguments(tmp_path / str(recording))
        program = graphferry.load(given["source"], signature=given.get("signature"))
        with contextlib.suppress(graphferry.GraphferryError):  # The test above judges refusals.
            kept = program.prune(given.get("outputs"), given.get("inputs"), given.get("bind")).operators()
            reached.update(operator.type for operator in kept if operator.dialect == "tf")
    rules = find_dialect("tf").rules
    modules = {name: rule.function.__module__ for name, rule in rules.items()}
    # A pattern's own operator is in no file: test_patterns.py reaches those.
    ours = [name for name, m in modules.items() if m.startswith("graphferry.") and ".patterns." not in m]
    assert " ".join(name for name in ours if name not in reached) == ""
