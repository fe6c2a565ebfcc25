"""`graphferry inspect`: its tables, its JSON and its exit status."""

import json

import pytest

from graphferry import ir
from graphferry.inspection import page
from support.inspecting import inspect, mixed_model
from support.programs import classifier, foreign
from support.tensorflow_files import node, placeholder, write_graph


def summary(*arguments):
    result = inspect(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    file = tmp_path_factory.mktemp("training") / "classifier.gfp"
    classifier().program.save(file)
    return file


def test_the_json_of_format_1(tmp_path):
    graph = write_graph(tmp_path, placeholder("x", -1, 3), node("y", "Tanh", "x"), node("z", "Neg", "y"))
    assert summary(graph, "--outputs", "y") == {
        "format": 1,
        "obstacle": None,
        "tags": [],
        "tag": None,
        "signatures": [],
        "signature": None,
        "inputs": [{"name": "x:0", "dtype": "float32", "shape": [None, 3]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": [None, 3]}],
        "likely_outputs": [],
        "operators": {"forward": 2},
        "pruning": {"operators": {"forward": 1}, "inputs": [], "weights": [], "notes": []},
        "custom_ops": [],
        "unsupported": [],
    }


def test_custom_ops_are_found_beside_missing_rules_and_refused_attributes(tmp_path):
    found = summary(*mixed_model(tmp_path))
    assert found["obstacle"] == "2 operators are unsupported"
    assert found["pruning"]["inputs"] == ["spare:0"]
    hashing = {"type": "tf.StringToHashBucketFast", "output": "buckets:0"}
    assert found["custom_ops"] == [{"name": "HashStrings", "has_standard_body": False, "operator": hashing}]
    missing, refused = found["unsupported"]
    assert missing["operators"] == [{"type": "tf.Frobnicate", "output": "body/odd:0"}]
    assert "--outputs buckets,body/deep/tanh:0" in missing["way_out"]
    assert "tf.Relu" in refused["cause"] and "leak" in refused["cause"]


def test_the_tables_say_the_same(tmp_path):
    result = inspect(*mixed_model(tmp_path))
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert {
        "input x:0 float32[?, 3]",
        "forward 7 1",
        "removes these inputs: spare:0",
        "HashStrings tf.StringToHashBucketFast 1 no",
        "tf.Frobnicate has no rule",
        "at body/odd:0",
    } <= set(lines)


def test_portable_turns_a_custom_op_with_no_standard_body_into_a_problem(tmp_path):
    graph = mixed_model(tmp_path)[0]
    assert len(summary(graph, "--outputs", "buckets")["custom_ops"]) == 1
    found = summary(graph, "--outputs", "buckets", "--portable")
    assert not found["custom_ops"] and "without --portable" in found["unsupported"][0]["way_out"]


def test_a_training_program_lists_its_prediction_first(training):
    found = summary(training)
    assert "--outputs" in found["obstacle"] and found["pruning"] is None
    assert found["likely_outputs"][0] == {"name": "logits", "dtype": "float32", "shape": [None, 3]}
    chosen = summary(training, "--outputs", "logits")
    assert chosen["obstacle"] is None and chosen["pruning"]["inputs"] == ["label"]
    assert chosen["pruning"]["operators"]["backward"] == found["operators"]["backward"] > 0


def test_what_stops_pruning_is_a_finding(training):
    assert "'label' is needed" in summary(training, "--inputs", "pixels", "--outputs", "loss")["obstacle"]


def test_every_tag_and_signature_is_listed(tmp_path):
    nodes = placeholder("x", 2) + node("y", "Neg", "x")
    ends = 'inputs { key: "a" value { name: "x:0" } } outputs { key: "b" value { name: "y:0" } }'
    signatures = "".join(f'signature_def {{ key: "{key}" value {{ {ends} }} }}' for key in ("one", "two"))
    graphs = (
        f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} graph_def {{ {nodes} }} {signatures} }}\n'
        for tag in ("train", "serve")
    )
    (tmp_path / "saved_model.pbtxt").write_text("saved_model_schema_version: 1\n" + "".join(graphs))
    found = summary(tmp_path)
    assert (found["tags"], found["tag"]) == (["train", "serve"], "serve")
    assert (found["signatures"], found["signature"]) == (["one", "two"], None)
    assert "--signature" in found["obstacle"]
    assert summary(tmp_path, "--signature", "two")["outputs"][0]["name"] == "b"


@pytest.mark.parametrize(
    "flags",
    [
        ["--outputs", "pixles"],
        ["--inputs", "pixles"],
        ["--bind", "pixles=1"],
        ["--outputs", "logits", "--shape", "pixles=1,8"],
    ],
)
def test_a_misspelt_name_is_an_error(training, flags):
    result = inspect(training, *flags)
    assert result.exit_code == 1 and "Did you mean 'pixels'" in result.stderr


def test_an_unreadable_model_is_an_error_and_leaves_an_earlier_page(tmp_path):
    (tmp_path / "model.pdmodel").write_bytes(b"\xff" * 9)
    (tmp_path / "page.html").write_text("earlier")
    result = inspect(tmp_path / "model.pdmodel", "--html", tmp_path / "page.html")
    assert result.exit_code == 1 and "model.pdmodel" in result.stderr
    assert (tmp_path / "page.html").read_text() == "earlier"


def test_a_page_that_cannot_be_written_says_why(training, tmp_path, monkeypatch):
    assert "cannot write" in inspect(training, "--html", tmp_path / "missing/page.html").stderr
    monkeypatch.setattr(page, "MOST_OPERATORS", 3)
    assert "a page holds 3 at most" in inspect(training, "--html", tmp_path / "page.html").stderr
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_a_terminal_and_in_a_suggested_command(tmp_path):
    name = "[red]$(x)\x07\x1b]0;title"
    with ir.Program() as program:
        foreign(program, "Odd\x07", [ir.data(f"{name}!", (2,), "float32")], name)
        ir.ops.neg(program[name], name="y")
    program.save(tmp_path / "odd.gfp")
    output = inspect(tmp_path / "odd.gfp", "--outputs", "y").output
    assert "\x07" not in output and "\x1b" not in output
    assert r"--inputs '[red]$(x)\x07\x1b]0;title'" in output
