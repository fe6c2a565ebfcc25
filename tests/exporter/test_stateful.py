"""`export --stateful`, run in plain onnxruntime with the state carried by hand."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import ir
from graphferry.cli import main
from graphferry.errors import GraphferryError
from support.paddle_files import LegacyModel
from support.streams import STREAMS, assert_is_answer, recorded

SAMPLE = Path(__file__).parents[1] / "samples" / "exported-stateful-1"


def run_stream(folder, calls):
    """Return the first output of each call. The first state is junk, which the model must not read."""
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    mark = json.loads(session.get_modelmeta().custom_metadata_map["graphferry.state"])
    inputs = {value.name: value for value in session.get_inputs()}
    feeds = {}
    for pair in mark["state"]:
        value = inputs[pair["input"]]
        dtype = {"float": "float32", "string": object}.get(value.type[7:-1], value.type[7:-1])
        shape = [size if isinstance(size, int) else 1 for size in value.shape]
        feeds[value.name] = np.full(shape, "junk" if dtype is object else 77, dtype)
    names = [value.name for value in session.get_outputs()]
    answers = []
    for number, call in enumerate(calls):
        feeds |= call | {mark["start"]: np.array([number == 0])}
        outputs = dict(zip(names, session.run(None, feeds), strict=True))
        feeds |= {pair["input"]: outputs[pair["output"]] for pair in mark["state"]}
        answers.append(outputs[names[0]])
    return answers


def accumulator(first=10):
    """Its answer is the sum so far. `step` reaches that only through `total`, and `calls` not at all."""
    with ir.Program() as program:
        x = ir.data("x", [2])
        total = ir.parameter("total", np.full(2, first, "float32"))
        step, calls = ir.parameter("step", np.float32(1)), ir.parameter("calls", np.float32(0))
        y = ir.ops.add(x, total, name="y")
        ir.assign(total, y * step)
        ir.assign(step, step + 1)
        ir.assign(calls, calls + 1)
    return program


ONES = [{"x": np.ones(2, "float32")}] * 4
SUMS = [[11, 11], [12, 12], [25, 25], [76, 76]]


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_gets_tensorflows_answers(name, tmp_path):
    source, xs, ys = recorded(name, tmp_path)
    with pytest.raises(GraphferryError, match=r"earlier calls.*\n.*graphferry export --stateful"):
        graphferry.export(source, tmp_path / "out")
    graphferry.export(source, tmp_path / "out", stateful=True, check=False)
    for x, y in zip(xs, ys, strict=True):
        for actual, expected in zip(
            run_stream(tmp_path / "out", [{"x": each} for each in x]), y, strict=True
        ):
            assert_is_answer(actual, expected)


def test_state_is_what_an_answer_depends_on(tmp_path):
    result = graphferry.export(accumulator(), tmp_path, outputs=["y"], inputs=["x"], stateful=True)
    assert list(result.inputs) == ["x", "sequence_start", "state_in_0", "state_in_1"]
    assert list(result.outputs) == ["y", "state_out_0", "state_out_1"]
    assert result.report.notes[1:] == ("state_in_1 and state_out_1 are the weight 'step'",)
    assert result.report.removed_weights == ("calls",)
    np.testing.assert_array_equal(run_stream(tmp_path, ONES), SUMS)


def test_a_paddle_model_with_the_cut_that_its_refusal_advises(tmp_path):
    model = (
        LegacyModel()
        .data("x", (1, 3))
        .weight("total", [[10, 20, 30]])
        .op("mystery", {"X": "x"}, {"Out": "a"})
    )
    model.op("elementwise_add", {"X": "a", "Y": "total"}, {"Out": "y"}, axis=-1)
    source = model.op("assign", {"X": "y"}, {"Out": "total"}).fetch("y").save(tmp_path / "source")
    with pytest.raises(GraphferryError, match="--inputs") as refusal:
        graphferry.export(source, tmp_path, stateful=True)
    graphferry.export(source, tmp_path, inputs=str(refusal.value).split()[-1].split(","), stateful=True)
    answers = run_stream(tmp_path, [{"a": np.ones((1, 3), "float32")}] * 2)
    np.testing.assert_array_equal(answers, [[[11, 21, 31]], [[12, 22, 32]]])


def test_a_bound_weight_is_no_state(tmp_path):
    graphferry.export(accumulator(), tmp_path, outputs=["y"], bind={"step": 1}, stateful=True)
    np.testing.assert_array_equal(run_stream(tmp_path, ONES), [[11, 11], [12, 12], [13, 13], [14, 14]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stateful": False}, "earlier calls.*\n.*graphferry export --stateful"),
        ({"outputs": ["x"]}, "no state to keep: leave out --stateful"),
        ({"rename": {"state_in_0": "h"}}, "'state_in_0' belongs to the state"),
        ({"outputs": None, "all_signatures": True}, "`stateful` is for the export of one signature"),
    ],
)
def test_refusals(options, message, tmp_path):
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(accumulator(), tmp_path / "out", **{"outputs": ["y"], "stateful": True} | options)
    assert not (tmp_path / "out").exists()


def test_an_export_of_an_export_keeps_all_of_its_state(tmp_path):
    graphferry.export(SAMPLE, tmp_path)
    np.testing.assert_array_equal(run_stream(tmp_path, ONES), SUMS)
    with pytest.raises(GraphferryError, match="'state_in_1' belongs to the state"):
        graphferry.export(SAMPLE, tmp_path, outputs=["y"])


def test_only_an_unedited_config_is_replaced_or_removed(tmp_path):
    def export(**options):
        return graphferry.export(accumulator(), tmp_path, outputs=["y"], check=False, **options)

    config, stateless = tmp_path / "config.pbtxt", {"bind": {"total": [0, 0]}}
    export(stateful=True)
    assert "state_in_1" in config.read_text()
    export(stateful=True, bind={"step": 1})
    assert "state_in_1" not in config.read_text()
    edited = config.read_text().replace("60000000", "5000000")
    export(**stateless)
    assert not config.exists()

    config.write_text(edited)
    assert any("is yours" in note for note in export(stateful=True).report.notes)
    export(**stateless)
    assert config.read_text() == edited


def test_the_command_writes_what_the_sample_holds(tmp_path):
    accumulator().save(tmp_path / "sum.gfp")
    arguments = [
        "export",
        str(tmp_path / "sum.gfp"),
        "-o",
        str(tmp_path / "out"),
        "--outputs=y",
        "--stateful",
    ]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert (tmp_path / "out/config.pbtxt").read_text() == (SAMPLE / "config.pbtxt").read_text()
    for folder in (tmp_path / "out", SAMPLE):
        np.testing.assert_array_equal(run_stream(folder, ONES), SUMS)
