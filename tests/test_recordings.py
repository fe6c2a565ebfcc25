"""Every case has a recording, and it was made from the case as it stands. See docs/development.md."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from support import case_sources
from support.case_sources import Source

PADDLE = Path(__file__).parent / "paddle"
TENSORFLOW = Path(__file__).parent / "tensorflow"
KERAS = Path(__file__).parent / "keras"
TFLITE = Path(__file__).parent / "tflite"
# For each suffix of an archive's name, the decorator of the cases that it leaves out.
FORMATS = {
    PADDLE: {"-legacy": "pir_only", "-pir": "legacy_only"},
    TENSORFLOW: {"": None},
    TFLITE: {"": None},
    KERAS: {"-2": "keras_3_only", "-3": "keras_2_only"},
}
SCRIPTS = {
    PADDLE / "recorded" / "paddle_1-legacy.npz": PADDLE / "record_paddle_1.py",
    PADDLE / "recorded" / "quantized-legacy.npz": PADDLE / "record_quantized.py",
    TENSORFLOW / "recorded" / "saved_models.npz": TENSORFLOW / "record_saved_models.py",
    TENSORFLOW / "recorded" / "streams" / "stateful.npz": TENSORFLOW / "record_stateful.py",
}
TRAINING = [PADDLE / "recorded" / "training" / f"adam{suffix}.npz" for suffix in FORMATS[PADDLE]]
FAMILIES = {
    folder / "recorded" / f"{file.stem}{suffix}.npz": (file, folder, left_out)
    for folder, formats in FORMATS.items()
    for file in sorted((folder / "cases").rglob("*.py"))
    for suffix, left_out in formats.items()
}
# Where older releases of Keras compute differently, they have recordings of their own.
for _name in (
    "attention-3.15",
    "masks-3.15",
    "masks-3.3",
    *(f"changed_preprocessing-{release}" for release in ("2.6", "3.3", "3.7")),
):
    FAMILIES[KERAS / "recorded" / f"{_name}.npz"] = FAMILIES[
        KERAS / "recorded" / f"{_name.partition('.')[0]}.npz"
    ]


def label(archive):
    return archive.relative_to(Path(__file__).parent).as_posix()


def problems(archive, hashes):
    """Compare an archive with the cases that it should hold, given as their hashes by name."""
    recorded, stored = set(), {}
    if archive.exists():
        with np.load(archive) as entries:
            recorded = {key.partition("/")[0].partition("-")[0] for key in entries if key != case_sources.KEY}
            stored = case_sources.stored_hashes(entries)
    found = [
        f"{name} is recorded, but is not a case of this format" for name in sorted(recorded - set(hashes))
    ]
    for name, current in hashes.items():
        if name not in recorded:
            found.append(f"{name} has no recording")
        elif stored.get(name) != current:
            found.append(f"{name} has changed since it was recorded")
    return found


def check(archive, hashes, command):
    if found := problems(archive, hashes):
        pytest.fail(f"{'; '.join(found)}. With the framework's Python, run tests/{command}", pytrace=False)


@pytest.mark.parametrize("archive", FAMILIES, ids=label)
def test_a_family_is_recorded_as_it_stands(archive):
    file, folder, left_out = FAMILIES[archive]
    source = Source(file, folder)
    cases = [name for name, decorators in source.functions().items() if left_out not in decorators]
    check(archive, {name: source.hash(name) for name in cases}, f"{folder.name}/record.py {file.stem}")


@pytest.mark.parametrize("archive", SCRIPTS, ids=label)
def test_a_scripts_cases_are_recorded_as_they_stand(archive):
    script = SCRIPTS[archive]
    source = Source(script, script.parent)
    cases = [name for name, decorators in source.functions().items() if "case" in decorators]
    check(archive, {name: source.hash(name) for name in cases}, label(script))


@pytest.mark.parametrize("archive", TRAINING, ids=label)
def test_the_training_program_is_recorded_as_it_stands(archive):
    script = PADDLE / "record_training.py"
    check(archive, {"cnn": Source(script, PADDLE).whole_hash()}, label(script))


@pytest.mark.parametrize("folder", FORMATS, ids=label)
def test_each_archive_comes_from_one_file_of_cases(folder):
    assert set((folder / "recorded").rglob("*.npz")) - {*FAMILIES, *SCRIPTS, *TRAINING} == set()
    families = Counter(file.stem for file in (folder / "cases").rglob("*.py"))
    assert [family for family, count in families.items() if count > 1] == []


def test_no_case_is_left_out_of_both_formats():
    for file in (PADDLE / "cases").rglob("*.py"):
        for name, decorators in Source(file, PADDLE).functions().items():
            assert not decorators >= {"legacy_only", "pir_only"}, name


def test_unrecorded_edited_and_deleted_cases_are_told_apart(tmp_path):
    draws = {f"{name}-0/out0:0": np.zeros(1) for name in ("kept", "edited", "deleted")}
    np.savez(
        tmp_path / "family.npz", **draws, **case_sources.entry({"kept": "1", "edited": "2", "deleted": "3"})
    )
    assert problems(tmp_path / "family.npz", {"kept": "1", "edited": "4", "new": "5"}) == [
        "deleted is recorded, but is not a case of this format",
        "edited has changed since it was recorded",
        "new has no recording",
    ]
    assert problems(tmp_path / "absent.npz", {"new": "5"}) == ["new has no recording"]


MODULES = {
    "family.py": """
import framework.nn as nn
from shared import doubled

_NAMES = "a b"
_NAMES += " c"

def _helper(d):
    return doubled(d.floats(2, 3))

def case(d):
    '''Says what it tests.'''
    return nn.apply(_helper(d)[0, 1:], _NAMES)  # a comment

def other(d):
    return d.floats(7)

case.draws = 4
other.draws = 5
""",
    "shared.py": """
_FACTOR = 2.0

def doubled(x):
    return x * _FACTOR

def unused(x):
    return x + 9
""",
}


def hash_of_case(folder, old="", new=""):
    for name, text in MODULES.items():
        (folder / name).write_text(text.replace(old, new))
    return Source(folder / "family.py", folder).hash("case")


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("[0, 1:]", "[0, :1]", True),
        ("floats(2, 3)", "floats(2, 4)", True),
        ('" c"', '" d"', True),
        ("2.0", "2", True),
        ("framework.nn", "framework.layers", True),
        ("draws = 4", "draws = 6", True),
        ("draws = 5", "draws = 6", False),
        ("floats(7)", "floats(8)", False),
        ("x + 9", "x - 9", False),
        ("a comment", "another", False),
        ("'''Says what it tests.'''", "", False),
        ('"a b"', "(\n    'a '\n    'b'\n)", False),
    ],
)
def test_a_hash_follows_what_the_case_runs_and_nothing_else(old, new, matters, tmp_path):
    assert old in "".join(MODULES.values())
    assert (hash_of_case(tmp_path, old, new) != hash_of_case(tmp_path)) == matters
