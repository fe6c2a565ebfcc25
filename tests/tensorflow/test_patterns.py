"""Which groups of TensorFlow's operators are replaced. test_rules.py checks the answers of the same cases."""

from dataclasses import replace
from pathlib import Path

import onnx
import pytest

import graphferry
from graphferry.exporter.tensorflow.patterns import replace_patterns
from support.recordings import Recording, all_recordings

FOLDER = Path(__file__).parent / "recorded"
SPELLINGS = [recording for recording in all_recordings(FOLDER) if recording.file.stem == "spellings"]
# What stands in each pattern's place.
REPLACEMENTS = {"gelu": "Gelu", "dropout": "full_mask", "dilation": "dilated_convolution"}


def pruned(recording, folder):
    given = recording.arguments(folder)
    return graphferry.load(given["source"]).prune(given["outputs"], given["inputs"], given["bind"])


def types(program):
    return [operator.type for operator in program.operators()]


def exported_operators(family, name, folder):
    recording = Recording(FOLDER / f"{family}.npz", name)
    result = graphferry.export(**recording.arguments(folder), out_dir=folder / "out")
    return [node.op_type for node in onnx.load(result.path).graph.node]


def test_dropout_that_keeps_everything_draws_nothing(tmp_path):
    assert "RandomUniformLike" not in exported_operators("random", "dropout_that_keeps_all-1", tmp_path)


def test_gelu_written_with_erfc_is_one_operator(tmp_path):
    operators = exported_operators("activation", "activations-0", tmp_path)
    assert "Gelu" in operators
    assert "Exp" not in operators


@pytest.mark.parametrize("recording", SPELLINGS, ids=str)
def test_spellings_are_replaced_and_near_misses_are_not(recording, tmp_path):
    pattern, _, kind = recording.name.partition("_")
    count = types(replace_patterns(pruned(recording, tmp_path))).count(REPLACEMENTS[pattern])
    assert count == (1 if kind.startswith("spellings") else 0)


@pytest.mark.parametrize("number", range(6))
def test_only_a_plain_convolution_between_equal_blocks_is_dilated(number, tmp_path):
    program = pruned(Recording(FOLDER / "dilation.npz", f"by_hand-{number}"), tmp_path)
    assert ("dilated_convolution" in types(replace_patterns(program))) == (number < 2)


def test_what_only_a_match_read_is_not_lowered(tmp_path):
    program = pruned(Recording(FOLDER / "spellings.npz", "gelu_spellings-4"), tmp_path)  # in a loop
    assert {"Erfc", "Neg"} <= set(types(program))
    assert not {"Erfc", "Neg"} & set(types(replace_patterns(program)))


@pytest.mark.parametrize("name", ["gelu_spellings-0", "dropout_spellings-0", "dilation_spellings-0"])
def test_a_program_runs_and_is_saved_with_tensorflows_own_operators(name, tmp_path):
    recording = Recording(FOLDER / "spellings.npz", name)
    program = pruned(recording, tmp_path)
    before = types(program)
    recording.check(graphferry.Session(program).run)
    program.save(tmp_path / "program")
    assert types(graphferry.load(tmp_path / "program")) == before
    assert not set(before) & set(REPLACEMENTS.values())


def test_a_match_drops_no_attribute_that_lowering_would_refuse(tmp_path):
    program = pruned(Recording(FOLDER / "spellings.npz", "gelu_spellings-0"), tmp_path).clone()
    program.rewrite(
        replace(operator, attributes={**operator.attributes, "scale": 2})
        if operator.type == "Erfc"
        else operator
        for operator in program.main.operators
    )
    with pytest.raises(graphferry.GraphferryError, match="Erfc has the attribute scale=2"):
        graphferry.export(program, tmp_path / "out")
