"""Saved programs."""

import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from support.programs import classifier, classifier_by_hand, floats, foreign, run
from support.recordings import Recording, recording

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def saved(tmp_path):
    classifier().program.save(tmp_path / "model.gfp")
    return tmp_path / "model.gfp"


def test_training_resumes_exactly(tmp_path):
    model = classifier(ir.optim.Adam(ir.optim.cosine_decay(0.1, 8)))
    session = graphferry.Session(model.program)
    for _ in range(3):
        session.run(model.batch, [])
    model.program.save(tmp_path / "model.gfp")
    resumed = graphferry.Session(graphferry.load(tmp_path / "model.gfp"))
    for _ in range(3):
        assert resumed.run(model.batch, ["loss"]) == session.run(model.batch, ["loss"])


def test_nothing_is_narrowed_or_lost(tmp_path):
    attributes = {
        "double": 0.1, "big": 2**63 - 1, "bigger": 2**64, "flag": True, "none": None, "bytes": b"\xff",
        "complex": 1j, "list": [1, (2.0, "é")], "mapping": {"a": -0.0}, "infinite": float("-inf"),
    }  # fmt: skip
    with ir.Program(seed=2**70) as program, ir.name_scope("s"):
        x = ir.ragged_data("x", ("n", None, 2), "bfloat16")
        words = ir.parameter("words", np.array(["a", "é"]))
        program.add_to_collection("things", foreign(program, "op", [x], "y", ir.Role.RPC, **attributes))
    program.finalize().save(tmp_path / "p")
    loaded = graphferry.load(tmp_path / "p")
    (operator,) = loaded.operators()
    assert repr(operator.attributes) == repr(dict(sorted(attributes.items())))
    assert (loaded.seed, loaded.finalized, operator.role) == (2**70, True, ir.Role.RPC)
    assert [(v.name, v.type, v.meta) for v in loaded.variables()] == [
        (v.name, v.type, v.meta) for v in program.variables()
    ]
    assert loaded[words].numpy().tolist() == ["a", "é"]
    assert [v.name for v in loaded.collection("things")] == ["y"]
    with loaded.clone(), ir.name_scope("s"):
        assert ir.constant(1).name == "s_1/constant"


@pytest.mark.parametrize("dialect", ["legacy", "pir"])
@pytest.mark.parametrize(("family", "name"), [("control_flow", "loop-0"), ("normalization", "batch_norm-1")])
def test_an_imported_program_outlives_its_files(family, dialect, name, tmp_path):
    recorded = recording(family, dialect, name)
    graphferry.load(recorded.unpack(tmp_path / "paddle")).save(tmp_path / "model.gfp")
    for file in (tmp_path / "paddle").iterdir():
        file.unlink()
    graphferry.export(tmp_path / "model.gfp", tmp_path / "out")
    recorded.check(graphferry.Session(tmp_path / "out").run)


def test_saving_over_the_file_that_was_loaded(saved):
    program = graphferry.load(saved)
    before, first = program.prune(["logits"]), program["linear/weight"].numpy()
    run(program, classifier().batch, [])
    program.save(saved)
    np.testing.assert_array_equal(before["linear/weight"].numpy(), first)
    assert not np.array_equal(graphferry.load(saved)["linear/weight"].numpy(), first)


def test_a_failed_save_keeps_the_old_file(saved):
    program, before = graphferry.load(saved), saved.read_bytes()
    program.meta["callback"] = print
    with pytest.raises(GraphferryError, match="plain data only"):
        program.save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:12], "cut off"),
        (lambda data: data[:-1], "cut off"),
        (lambda data: data[:8] + b"\x03" + data[9:], "format version 3.*upgrade"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum"),
    ],
)
def test_a_damaged_file_is_refused(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(GraphferryError, match=f"model.gfp: .*{message}"):
        graphferry.load(saved)


def test_a_mutated_graph_with_a_good_checksum_loads_or_is_refused(saved):
    data, draw, refused = saved.read_bytes(), random.Random(0), 0
    (length,) = struct.unpack_from("<Q", data, 16)
    for _ in range(150):
        message = bytearray(data[24 : 24 + length])
        message[draw.randrange(length)] = draw.randrange(128)
        saved.write_bytes(
            data[:12] + struct.pack("<IQ", zlib.crc32(message), length) + message + data[24 + length :]
        )
        try:
            graphferry.load(saved).prune(["logits"])
        except GraphferryError:
            refused += 1
    assert 0 < refused < 150


def test_format_1_still_opens_and_trains():
    program, pixels = graphferry.load(SAMPLES / "program-1.gfp"), floats(4, 8)
    expected = classifier_by_hand(program, pixels)
    np.testing.assert_allclose(run(program.prune(["logits"]), {"pixels": pixels})[0], expected, atol=1e-5)
    np.testing.assert_allclose(
        run(SAMPLES / "exported-1", {"pixels": pixels}, ["logits"])[0], expected, atol=1e-5
    )
    assert run(program, classifier().batch, ["adam/step"]) == [4]


@pytest.mark.parametrize("framework", ["keras", "tflite"])
def test_a_stored_program_of_keras_or_tflite_gives_that_frameworks_answers(framework):
    session = graphferry.Session(graphferry.load(SAMPLES / f"{framework}-program-1.gfp"))
    Recording(SAMPLES / f"{framework}-program-1.npz", "sample").check(session.run)
