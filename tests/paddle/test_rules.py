"""Every rule, against the answers of the real Paddle."""

import pytest

import graphferry
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.paddle import dialects
from support.exports import check_export
from support.paddle_files import LegacyModel
from support.recordings import IN_REPOSITORY, all_recordings


@pytest.mark.parametrize("recording", all_recordings(), ids=str)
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
