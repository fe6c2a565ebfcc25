"""Every rule, against the answers of the real Paddle."""

import numpy as np
import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.paddle import dialects
from graphferry.protos import paddle
from support.exports import check_export
from support.paddle_files import LegacyModel
from support.recordings import IN_REPOSITORY, Recording, all_recordings, as_parameters


@pytest.mark.parametrize("recording", as_parameters(all_recordings()))
def test_export_gives_paddles_answers(recording, tmp_path):
    check_export(recording, tmp_path)


def test_every_rule_has_a_recorded_case(tmp_path):
    reached = set()
    for recording in all_recordings(IN_REPOSITORY):
        for operator in graphferry.load(recording.unpack(tmp_path / str(recording))).prune().operators():
            if dialect := find_dialect(operator.dialect):
                reached.add(id(dialect.rule_for(operator)))
    rules = {
        f"{name}.{op_type}": rule
        for name in dialects.BY_NAME
        for op_type, rule in find_dialect(name).rules.items()
    }
    ours = {name: rule for name, rule in rules.items() if rule.function.__module__.startswith("graphferry.")}
    assert " ".join(name for name, rule in ours.items() if id(rule) not in reached) == ""


def test_recordings_hold_no_path_of_the_machine_that_made_them():
    for recording in all_recordings(IN_REPOSITORY):
        assert not any(b"site-packages" in data.tobytes() for data in recording.entries("file:").values())


@pytest.mark.parametrize(("op_type", "reason"), [("py_func", "runs code"), ("fc_xpu", "one kind of device")])
def test_an_operator_that_is_left_out_says_why(op_type, reason, tmp_path):
    LegacyModel().data("x").op(op_type, {"X": "x"}, {"Out": "y"}).fetch("y").save(tmp_path)
    with pytest.raises(graphferry.GraphferryError, match=f"{op_type} has no rule: .*{reason}"):
        graphferry.export(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("name", ["paddle", "pd_op"])
def test_no_operator_with_a_rule_is_listed_as_left_out(name):
    dialect = find_dialect(name)
    assert [op_type for op_type in dialect.rules if dialect.why_missing(op_type)] == []


def test_a_seeded_top_p_sampling_is_refused(tmp_path):
    model = LegacyModel().data("x").data("p", (-1, 1))
    model.op("top_p_sampling", {"x": "x", "ps": "p"}, {"out": "y"}, random_seed=3).fetch("y").save(tmp_path)
    with pytest.raises(graphferry.GraphferryError, match="is given a seed"):
        graphferry.export(tmp_path, tmp_path / "out")


def test_paddle_3s_dequantize_comes_with_a_note(tmp_path):
    recording = Recording(IN_REPOSITORY / "quantization-pir.npz", "dequantize_in_pir-0")
    program = graphferry.load(recording.unpack(tmp_path))
    (note,) = program.prune().report.notes
    assert "Paddle 3's own kernel quantizes again" in note


def test_a_squeeze_fails_if_its_readers_need_an_axis_that_paddle_would_drop(tmp_path):
    model = LegacyModel().data("x", (-1, 3, 1)).op("squeeze2", {"X": "x"}, {"Out": "rows"})
    model.op("flatten2", {"X": "rows"}, {"Out": "y"}).fetch("y").save(tmp_path)
    graphferry.export(tmp_path, tmp_path / "out")
    session, x = graphferry.Session(tmp_path / "out"), np.arange(6, dtype="float32").reshape(2, 3, 1)
    np.testing.assert_array_equal(session.run({"x": x})[0], x[..., 0], strict=True)
    with pytest.raises(graphferry.GraphferryError, match="would drop an axis"):
        session.run({"x": x[:1]})


@pytest.mark.parametrize(
    ("version", "is_checked", "last", "height"),
    [
        (1_007_000, False, "sum", None),
        (1_007_000, True, "sum", 4),
        (1_007_000, False, "mul", 4),
        (2_006_000, False, "sum", 4),
    ],
)
def test_a_convolutional_model_of_paddle_1_takes_images_of_any_size(
    version, is_checked, last, height, tmp_path
):
    model = LegacyModel().variable("x", (-1, 1, 4, 4), need_check_feed=is_checked).weight("w", [[[[1]]]])
    model.op("feed", {}, {"Out": "x"}, col=0).op(
        "conv2d", {"Input": "x", "Filter": "w"}, {"Output": "features"}
    )
    model.op(last, {"X": "features"}, {"Out": "y"}).fetch("y").message.version.version = version
    assert graphferry.load(model.save(tmp_path))["x"].shape == (None, 1, height, height)


def test_scales_that_do_not_fit_an_integer_weight_are_refused(tmp_path):
    Recording(IN_REPOSITORY / "quantized-legacy.npz", "only_weights-0").unpack(tmp_path)
    description = paddle.ProgramDesc.FromString((tmp_path / "model.pdmodel").read_bytes())
    scales = next(a for op in description.blocks[0].ops for a in op.attrs if a.name.endswith("_quant_scale"))
    (scales.floats or scales.doubles).append(1.0)
    (tmp_path / "model.pdmodel").write_bytes(description.SerializeToString())
    with pytest.raises(graphferry.GraphferryError, match="its stored scales do not fit"):
        graphferry.load(tmp_path)


def test_solve_does_not_take_one_matrix_for_as_many_numbers_in_vectors(tmp_path):
    model = LegacyModel().data("a", (-1, 3, 3)).data("b", (-1, -1))
    model.op("solve", {"X": "a", "Y": "b"}, {"Out": "x"}).fetch("x")
    session = graphferry.Session(graphferry.load(model.save(tmp_path)))
    doubling, b = np.float32([2 * np.eye(3)] * 2), np.float32([[2, 4, 6], [8, 10, 12]])
    assert session.run({"a": doubling, "b": b})[0].tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(graphferry.GraphferryError, match="not a vector for each matrix"):
        session.run({"a": doubling, "b": b.T})
