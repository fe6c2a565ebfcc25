"""What recorded answers cannot show of tensorflow-text's rules: refusals, damage and long input."""

import base64
import contextlib
import random
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.custom_ops.ops.text import sentence_pieces
from graphferry.exporter.lowering import Unsupported
from graphferry.exporter.tensorflow.text import compiled_models
from graphferry.ir import ops, weights
from graphferry.protos import sentence_piece
from support.recordings import Recording

RECORDED = Path(__file__).parent / "recorded" / "tf_text.npz"


def strings(*items):
    return np.array(items, object)


def arguments(case, folder):
    return Recording(RECORDED, case).arguments(folder)


def stored_model(case, folder):
    """Return the largest vector of bytes in a recorded graph."""
    program = graphferry.load(arguments(case, folder)["source"])
    arrays = [weights.read(v.weight) for v in program.variables() if v.weight is not None]
    arrays += [op.attributes["value"] for op in program.operators() if op.type == "constant"]
    return max((array for array in arrays if array.dtype == "uint8"), key=len)


def damaged(model, seed):
    rng, copy = np.random.default_rng(seed), model.copy()
    span = rng.choice([100, len(copy)])  # The header is where a change goes furthest.
    copy[rng.integers(span, size=3)] = rng.choice([0, 1, 8, 0x7F, 0xFF], 3)
    return copy[: rng.choice([len(copy), len(copy), rng.integers(len(copy))])]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_a_long_run_of_marks_is_sorted_as_python_sorts_it(form):
    text = "a" + "".join(random.Random(0).choices("\u0301\u0323\u0334\u0f73\u0344\uff9e\u20ac\u2260", k=500))
    assert ops.normalize_strings(strings(text), form=form).tolist() == [unicodedata.normalize(form, text)]


def test_very_many_marks_take_no_quadratic_time():
    (got,) = ops.normalize_strings(strings("\u0301\u0323" * 200_000), form="NFD")
    assert got == "\u0323" * 200_000 + "\u0301" * 200_000


def test_word_pieces_spell_their_word_and_none_could_be_longer():
    known = {
        "a": 0,
        "ab": 1,
        "\u00e9b": 2,
        "##a": 3,
        "##b": 4,
        "##bab": 5,
        "##\u00e9": 6,
        "b": 7,
        "\u00e9": 8,
    }
    rng = random.Random(0)
    words = ["".join(rng.choices("ab\u00e9", k=rng.randrange(9))) for _ in range(200)]
    vocabulary = str(known).replace("'", '"')
    pieces, ids, starts, _, counts = ops.split_word_pieces(strings(*words), vocabulary=vocabulary)
    assert ids.tolist() == [known[piece] for piece in pieces]
    for word, row in zip(words, np.split(np.arange(len(ids)), np.cumsum(counts)[:-1]), strict=True):
        assert "".join(pieces[row]).replace("##", "") == word
        for piece, start in zip(pieces[row], starts[row], strict=True):
            rest = "##" * (int(start) > 0) + word.encode()[start:].decode()
            assert piece == max((p for p in known if rest.startswith(p)), key=len)


@pytest.mark.parametrize(
    ("case", "read"),
    [
        ("fast_word_pieces-1", compiled_models.word_piece_model),
        ("fast_word_pieces-1", compiled_models.word_piece_spellings),
        ("fast_sentence_pieces-0", compiled_models.unigram_model),
    ],
)
def test_a_damaged_compiled_model_is_read_or_refused(case, read, tmp_path):
    class Known:
        def known(self, model):
            return model

    model, refused = stored_model(case, tmp_path), 0
    for seed in range(60):
        try:
            with compiled_models.opened(Known(), damaged(model, seed)) as fields:
                read(fields)
        except Unsupported:
            refused += 1
    assert 5 < refused < 55


def test_a_damaged_sentence_piece_model_works_or_is_refused(tmp_path):
    model, worked = stored_model("sentence_pieces-0", tmp_path), 0
    for seed in range(200):
        attribute = base64.b64encode(damaged(model, seed)).decode()
        with contextlib.suppress(GraphferryError):
            sentence_pieces.encode_sentence_pieces(strings("the \ufb01 x\u4e2d".encode()), model=attribute)
            worked += 1
    assert 0 < worked < 200


def test_very_long_pieces_are_refused_before_they_fill_the_memory(tmp_path):
    model = sentence_piece.Model.FromString(stored_model("sentence_pieces-0", tmp_path).tobytes())
    for letter in b"ABCDEFGHIJKL":
        model.pieces.add(text=bytes([letter]) * 5000)
    with pytest.raises(GraphferryError, match="pieces are too long"):
        ops.encode_sentence_pieces(strings("a"), model=base64.b64encode(model.SerializeToString()).decode())


def test_a_missing_library_is_named_by_the_export(tmp_path, monkeypatch):
    monkeypatch.setattr(sentence_pieces, "processor", sentence_pieces.processor.__wrapped__)
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(GraphferryError, match=r'(?s)library sentencepiece.*pip install "\.\[text\]"'):
        graphferry.export(**arguments("sentence_pieces-0", tmp_path), out_dir=tmp_path / "out")


def test_a_saved_program_keeps_its_sentence_piece_model(tmp_path):
    recording = Recording(RECORDED, "sentence_pieces-0")
    given = recording.arguments(tmp_path / "source")
    graphferry.load(given["source"]).save(tmp_path / "saved.gfp")
    given["source"].unlink()
    graphferry.export(**given | {"source": tmp_path / "saved.gfp"}, out_dir=tmp_path / "out")
    recording.check(graphferry.Session(tmp_path / "out").run)
