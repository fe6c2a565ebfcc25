"""Every rule, against the answers of the real Keras 2 and 3."""

import contextlib
import os
from pathlib import Path

import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from support.exports import check_export
from support.recordings import all_recordings, as_parameters

IN_REPOSITORY = Path(__file__).parent / "recorded"
FOLDER = Path(os.environ.get("KERAS_RECORDINGS", IN_REPOSITORY))

pytestmark = pytest.mark.usefixtures("listed_here")


OLDER = [each for each in all_recordings(FOLDER) if "." in each.file.stem]  # such as masks-3.15
CURRENT = [each for each in all_recordings(FOLDER) if each not in OLDER]


@pytest.mark.slow
@pytest.mark.parametrize("recording", OLDER, ids=str)
def test_export_gives_an_older_releases_answers(recording, tmp_path):
    check_export(recording, tmp_path)


@pytest.mark.parametrize("recording", as_parameters(CURRENT))
def test_export_gives_kerass_answers(recording, tmp_path):
    check_export(recording, tmp_path)


def cell_types(operator):
    """Those of the layers that a rule makes of a config, such as a ConvLSTM's cell."""
    traits = find_dialect("keras").traits_of(operator.type)
    return layer_types(traits.children(operator.attributes)) if traits else set()


def layer_types(nest):
    """Those of the layers that a config holds, such as a recurrent layer's cell."""
    if isinstance(nest, dict):
        return {nest.get("class_name")} | layer_types(list(nest.values()))
    return {found for item in nest for found in layer_types(item)} if isinstance(nest, list) else set()


def operators_of(recording, folder):
    with contextlib.suppress(*[graphferry.GraphferryError] * bool(recording.may_refuse)):
        return graphferry.load(recording.arguments(folder / str(recording))["source"]).operators()
    return []


def test_every_rule_has_a_recorded_case(tmp_path):
    reached = set()
    for recording in all_recordings(IN_REPOSITORY):
        for operator in operators_of(recording, tmp_path):
            reached |= {operator.type, operator.for_inference().type, *layer_types(operator.attributes)}
            reached |= cell_types(operator)
    keras = find_dialect("keras")
    ours = [name for name, rule in keras.rules.items() if rule.function.__module__.startswith("graphferry.")]
    assert " ".join(name for name in [*ours, *keras.inference_forms] if name not in reached) == ""
