"""A lenient graph gives TensorFlow's answer to an undeclared shape, or an error."""

import json

import numpy as np
import pytest

import graphferry
from graphferry.custom_ops import with_our_library
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.onnx.reading.signatures import index_of
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from support import other_shapes

NO_LENIENT_GRAPH = {"asserted", "branch", "dense", "ensured", "unsorted_top"}
# These refuse some shapes that TensorFlow runs. The others run them all.
NARROWER = {
    *["batch_norm", "bias_first", "examples", "products"],  # other ranks
    *["asserted", "branch", "held_and_folded", "unsorted_top"],  # held to the declared shapes
    "einsum",  # sizes that differ, beside an empty axis
    *["average_pool", "classifier", "convolution_1d", "convolutions", "depthwise", "max_pool", "strided"],
    "reshape_the_rest",  # like the line above: empty results
}


@pytest.fixture(scope="module")
def outcomes(recorded, tmp_path_factory):
    """By signature: its entry, and for each run the shapes, TensorFlow's answer and ours."""
    out = tmp_path_factory.mktemp("shapes")
    result = graphferry.export(recorded / "shapes", out, all_signatures=True, check=False)
    assert not result.problems
    entries, outcomes = index_of(result.path).entries, {}
    for name, case in json.loads((recorded / "answers.json").read_text()).items():
        entry = entries[name]
        runner = Runner(out / (entry.lenient_file or entry.file), Options(libraries=with_our_library()))
        runs = [
            ([x.shape for x in feeds.values()], expected, answer(runner, feeds))
            for feeds, expected in zip(other_shapes.feeds(case["dtypes"]), case["runs"], strict=True)
        ]
        assert any(expected for _, expected, _ in runs), name
        outcomes[name] = entry, runs
    return outcomes


def answer(runner, feeds):
    try:
        return runner.run(None, feeds)[0]
    except RuntimeFailure:
        return None


def test_every_answer_is_tensorflows(outcomes):
    for name, (_, runs) in outcomes.items():
        for shapes, expected, ours in runs:
            if ours is not None:
                assert expected is not None, f"TensorFlow refuses {shapes} for {name}"
                values = np.reshape(expected["values"], expected["shape"])
                assert ours.shape == values.shape, (name, shapes)
                np.testing.assert_allclose(ours, values, 1e-4, 1e-4, err_msg=f"{name} {shapes}")


def test_what_tensorflow_runs_is_run(outcomes):
    narrower = {
        name
        for name, (_, runs) in outcomes.items()
        if any(expected and ours is None for _, expected, ours in runs)
    }
    assert narrower == NARROWER


def test_no_graph_is_written_where_the_declared_shapes_are_all_that_it_could_take(outcomes):
    assert {name for name, (entry, _) in outcomes.items() if not entry.lenient_file} == NO_LENIENT_GRAPH


def test_every_tolerance_has_a_recorded_case(recorded):
    reached = {operator.type for operator in graphferry.load(recorded / "shapes").operators()}
    # These share their rule and their tolerance with one that is reached.
    twins = {"BatchMatMulV3", "FusedBatchNorm", "FusedBatchNormV2", "Gather", "LookupTableFind"}
    from_a_pattern = {"exact_bilinear"}  # of the case "resize_to_integers"
    assert find_dialect("tf").tolerances.keys() - reached == twins | from_a_pattern
