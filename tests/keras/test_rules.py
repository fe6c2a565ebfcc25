"""Every rule, against the answers of the real Keras 2 and 3."""

import contextlib
import os
from pathlib import Path

import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from support.exports import check_export
from support.recordings import all_recordings

IN_REPOSITORY = Path(__file__).parent / "recorded"
FOLDER = Path(os.environ.get("KERAS_RECORDINGS", IN_REPOSITORY))

pytestmark = pytest.mark.usefixtures("listed_here")


def with_marks(recording):
    """Older releases run with the slow tests, as do the later draws of the families that take longest."""
    family, _, release = recording.file.stem.partition("-")
    is_long = family in ("attention", "graphs", "masks", "recurrent") and not recording.name.endswith("-0")
    is_slow = FOLDER == IN_REPOSITORY and ("." in release or is_long)
    return pytest.param(recording, id=str(recording), marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("recording", [with_marks(each) for each in all_recordings(FOLDER)])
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
