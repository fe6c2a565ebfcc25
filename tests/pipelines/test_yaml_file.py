"""Reading a YAML file: text stays as it was typed, and what is wrong is named with its line."""

import random
from typing import Literal

import pytest
import yaml

from graphferry import GraphferryError
from graphferry.pipelines import small_files, yaml_file
from graphferry.pipelines.labels import read_class_id_map
from graphferry.pipelines.steps import bind_all


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.yml").write_bytes(text.encode() if isinstance(text, str) else text)
        return yaml_file.read_yaml(tmp_path / "a.yml")

    return read


def test_labels_stay_the_text_that_was_typed(read):
    labels = [
        "no",
        "1",
        "007",
        "~",
        "null",
        "1e3",
        "0x1F",
        "1_000",
        "12:30",
        "2020-01-01",
        "=",
        "<<",
        "\u3000",
    ]
    assert read("labels:\n" + "".join(f"- {x}\n" for x in labels))["labels"].read(list[str]) == labels


def test_whatever_text_pyyaml_writes_is_read_back(read):
    rng = random.Random(0)
    signs = " \t\n#-:,'\"\\!&*~%@`[]{}|>?01.en\x85\xa0\u2028\u3000\ufeff猫😀"
    labels = ["".join(rng.choices(signs, k=rng.randrange(4))) for _ in range(500)]
    for text in [yaml.dump({"labels": labels}), yaml.dump({"labels": labels}, allow_unicode=True)]:
        assert read(text)["labels"].read(list[str]) == yaml.safe_load(text)["labels"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_may_be_saved_in_any_usual_way(read, encoding, newline):
    text = newline.join(["---", "a:  # why", "- 猫", "", "- café ", "..."])
    assert read(text.encode(encoding))["a"].read(list[str]) == ["猫", "café"]


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("1./255.", float, 1 / 255),
        ("'1.0 / 255'", float, 1 / 255),
        ("1e-3", float, 0.001),
        ("-.5", float, -0.5),
        ("-1", int, -1),
        ("False", bool, False),
        ("yes", bool, True),
        ("LINEAR", Literal["linear"], "linear"),
        ("0", Literal["a", 0, 1], 0),
        ("~", str | None, None),
        ("!!python/tuple [1, 2]", int | tuple[int, int], (1, 2)),
        ("{<<: [{x: 1}, {x: 2, y: 2, z: 2}], z: 3}", dict[str, int], {"x": 1, "y": 2, "z": 3}),
    ],
)
def test_a_value_is_read_as_the_kind_that_is_asked_for(read, text, kind, value):
    assert read(f"a: {text}")["a"].read(kind) == value


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *[
            (text, float)
            for text in ["__import__('os').getpid()", "1/0", ".nan", "1e99", "0,5", "010", "[1]"]
        ],
        *[(text, int) for text in ["010", "1.5", "true", "9" * 5000]],
        ("'false'", bool),
        ("[1, 2, 3]", tuple[int, int]),
        ("[a, {b: c}]", list[str]),
    ],
)
def test_a_value_of_another_kind_is_refused(read, text, kind):
    with pytest.raises(GraphferryError, match=r"a\.yml, line 2, a: expected"):
        read(f"# first\na: {text}")["a"].read(kind)


def test_a_label_that_yaml_takes_for_a_comment_is_refused(read):
    with pytest.raises(GraphferryError, match=r"line 3, a: the value is empty"):
        read("a:\n- x\n- #\n- y")["a"].read(list[str])


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
REFUSED = {
    "line 3: 'a' is given twice": "a: 1\nb: 2\na: 3",
    "nested more than 32 deep": "a: " + "[" * 40 + "]" * 40,
    "nest": "a: " + "[" * 100_000,
    "more than 200000 values": LAUGHS,
    r"nothing above defines \*a": "a: &a [*a]",
    "the tag .*apply:os.getpid' is not read": "a: !!python/object/apply:os.getpid []",
    "line 3: a second document": "a: 1\n---\na: 2",
    "line 2 is not valid YAML.*not tabs": "a:\n\t- 1",
    "save it as UTF-8": "a: 狗".encode("gbk"),
    "has no settings": "",
    "a key must be a word": "[a]: 1",
    "larger than the limit of 8 MiB": b"#" * (small_files.MAX_BYTES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused(read, message):
    with pytest.raises(GraphferryError, match=message):
        read(REFUSED[message])


def grow(x, *, by: int, twice: bool = False):
    return x + by * (1 + twice)


def test_steps_get_their_keys_and_those_for_training_are_skipped(read):
    text = "a:\n- Grow: {by: 1}\n- CTCLabelEncode:\n- {type: Grow, by: 5, twice: true}\n- KeepKeys:"
    assert [step(100) for step in bind_all(read(text)["a"], {"Grow": grow})] == [101, 110]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("Grew: {by: 1}", "Grew: this step is not supported. Did you mean 'Grow'"),
        ("RandomFlip:", "RandomFlip: this step is not supported.*ir.include"),
        ("Grow: {by: 1, twise: true}", "Grow: the key 'twise' is not supported. Did you mean 'twice'"),
        ("Grow:", "Grow: the key 'by' is missing"),
        ("Grow: {by: big}", "Grow, by: expected a whole number, not 'big'"),
        ("Grow:\n  by: 1", "a: expected one step"),
    ],
)
def test_a_step_that_cannot_be_followed_is_refused(read, step, message):
    with pytest.raises(GraphferryError, match=f"a.yml, line 2, {message}"):
        bind_all(read(f"a:\n- {step}")["a"], {"Grow": grow})


def test_a_file_of_labels_goes_by_its_numbers(read, tmp_path):
    (tmp_path / "labels.txt").write_bytes("\ufeff1 big dog \r\n\r\n0 猫".encode())
    setting = read("file: ../ppcls/utils/labels.txt")["file"]
    assert read_class_id_map(setting, " ", may_leave_folder=False) == ["猫", "big dog"]
    for text, message in [("0 a\n2 b", "no line for class 1"), ("0 a\n0 b", "twice"), ("0\ta", "line 1")]:
        (tmp_path / "labels.txt").write_text(text)
        with pytest.raises(GraphferryError, match=message):
            read_class_id_map(setting, " ", may_leave_folder=False)


def test_only_a_file_that_the_user_named_may_point_outside_its_folder(read, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "labels.txt"
    outside.write_text("0 cat")
    setting = read(f"file: {outside}")["file"]
    assert read_class_id_map(setting, " ", may_leave_folder=True) == ["cat"]
    with pytest.raises(GraphferryError, match="beside this file"):
        read_class_id_map(setting, " ", may_leave_folder=False)
