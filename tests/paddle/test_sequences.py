"""How a LoD enters and leaves an exported model. Its operators' answers are in test_rules.py."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from support.paddle_files import LegacyModel
from support.recordings import recording


def exported(case, folder, **options):
    return graphferry.export(case.unpack(folder), folder / "out", **options)


def test_offsets_are_an_input_only_where_something_reads_them(tmp_path):
    case = recording("sequences", "legacy", "pool-0")
    whole = exported(case, tmp_path)
    assert {name: str(t.dtype) for name, t in whole.inputs.items()} == {"x0": "float32", "x0.lod": "int64"}
    assert list(exported(case, tmp_path, outputs=["tanh_0.tmp_0"]).inputs) == ["x0"]


def test_the_offsets_of_a_result_can_be_an_output(tmp_path):
    case = recording("sequences", "legacy", "tokens-0")
    exported(case, tmp_path, outputs=["sequence_erase_0.tmp_0", "sequence_erase_0.tmp_0.lod"])
    feeds = {"x0": np.array([[0], [1], [3], [3], [5], [2]]), "x0.lod": np.array([0, 2, 4, 6])}
    tokens, offsets = graphferry.Session(tmp_path / "out").run(feeds)  # 0 and 3 are erased
    assert (tokens.ravel().tolist(), offsets.tolist()) == ([1, 5, 2], [0, 1, 1, 3])


@pytest.mark.parametrize("offsets", [[0, 2, 3], [0, 2, 5], [1, 4], [0, 3, 2, 4]])
def test_offsets_that_do_not_fit_the_rows_fail_the_call(offsets, tmp_path):
    exported(recording("sequences", "legacy", "softmax-0"), tmp_path)
    with pytest.raises(GraphferryError, match="a LoD must rise from 0 to the number of rows"):
        graphferry.Session(tmp_path / "out").run({"x0": np.ones((4, 1), "float32"), "x0.lod": offsets})


def test_an_input_without_a_lod_is_refused(tmp_path):
    LegacyModel().data("x").op("sequence_reverse", {"X": "x"}, {"Y": "y"}).fetch("y").save(tmp_path)
    with pytest.raises(
        GraphferryError, match=r"sequence_reverse takes a tensor that has no LoD[^$]*lod_level=1"
    ):
        graphferry.export(tmp_path, tmp_path / "out")


def test_a_lod_that_cannot_be_followed_is_refused(tmp_path):
    model = LegacyModel().data("x").op("concat", {"X": "x"}, {"Out": "b"}, axis=0)
    model.block.vars[0].type.dense_tensor.lod_level = 1
    model.op("sequence_reverse", {"X": "b"}, {"Y": "y"}).fetch("y").save(tmp_path)
    with pytest.raises(GraphferryError, match="cannot follow the LoD of 'b'"):
        graphferry.export(tmp_path, tmp_path / "out")
