"""A tokenizer.json inside a program, against its own library."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from tokenizers import Padding, Truncation

import graphferry
from graphferry import GraphferryError, ir, pipelines
from graphferry.custom_ops.ops.text import hugging_face
from graphferry.server import Client, Server, Settings
from support.tiny_tokenizers import KINDS, write_tokenizer

TEXTS = ["The ferry, sailing.", "", "caf\u00e9 \u4e2d\u6587 \U0001f600\0[SEP]", "a" * 30, " the  the\n" * 4]
LEFT = {"direction": "Left", "pad_id": 1, "pad_type_id": 5, "pad_token": "[PAD]", "pad_to_multiple_of": 4}
SHORT = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}


def strings(texts):
    return np.array(texts, object)


def encoder(file, pairs=False, **options):
    with ir.Program() as program:
        columns = [ir.data(name, ("batch",), "string") for name in ("text", "pair")[: 1 + pairs]]
        tokens = pipelines.Tokenizer(file).encode(*columns, **options)
    return program.prune(list(tokens.values()))


def encoded(file, texts, **options):
    return graphferry.Session(encoder(file, **options)).run({"text": strings(texts)})


def assert_same(got, rows):
    for array, field in zip(got, ("ids", "attention_mask", "type_ids"), strict=True):
        np.testing.assert_array_equal(array, np.int64([getattr(row, field) for row in rows]), strict=True)


def library(file):
    return tokenizers.Tokenizer.from_file(file).compile()


@pytest.mark.parametrize("kind", KINDS)
def test_texts_and_pairs_go_both_ways(kind, tmp_path):
    file = write_tokenizer(tmp_path, kind)
    with ir.Program() as program:
        tokenizer = pipelines.Tokenizer(tmp_path)
        text, pair = (ir.data(name, ("batch",), "string") for name in ("text", "pair"))
        single, both = tokenizer.encode(text), tokenizer.encode(text, pair, max_length=12)
        spelled = [tokenizer.decode(both["input_ids"], special_tokens=keep) for keep in (False, True)]
    feeds = {"text": strings(TEXTS), "pair": strings(TEXTS[::-1])}
    got = graphferry.Session(program).run(feeds, [*single.values(), *both.values(), *spelled])

    peer, padding = library(file), Padding(pad_id=1)
    pairs = peer.encode_batch(
        list(zip(*feeds.values(), strict=True)), padding=padding, truncation=Truncation(12)
    )
    assert_same(got[:3], peer.encode_batch(TEXTS, padding=padding))
    assert_same(got[3:6], pairs)
    assert got[6].tolist() == [peer.decode(row.ids) for row in pairs]
    assert got[7].tolist() == [peer.decode(row.ids, skip_special_tokens=False) for row in pairs]


@pytest.mark.parametrize("strategy", ["BatchLongest", {"Fixed": 14}])
def test_the_files_padding_and_truncation_are_the_default(strategy, tmp_path):
    file = write_tokenizer(tmp_path, padding=LEFT | {"strategy": strategy}, truncation=SHORT)
    assert_same(encoded(file, TEXTS), library(file).encode_batch(TEXTS))


@pytest.mark.parametrize(
    ("options", "length", "limit"),
    [
        ({"pad_to": 6}, 6, 6),
        ({"pad_to": 11}, 11, 9),
        ({"pad_to": "longest"}, 8, 9),
        ({"max_length": 19}, 20, 19),
    ],
)
def test_options_replace_the_files_lengths(options, length, limit, tmp_path):
    file = write_tokenizer(tmp_path, padding=LEFT | {"strategy": {"Fixed": 14}}, truncation=SHORT)
    settings = {
        "padding": Padding("left", pad_id=1, pad_type_id=5, length=length),
        "truncation": Truncation(limit, direction="left"),
        "add_special_tokens": False,
    }
    got = encoded(file, TEXTS * 2, special_tokens=False, **options)
    assert_same(got, library(file).encode_batch(TEXTS * 2, **settings))


def test_a_saved_program_and_its_export_need_no_file(tmp_path):
    file = write_tokenizer(tmp_path)
    encoder(file, pad_to=5).save(tmp_path / "encoder.gfp")
    file.unlink()
    graphferry.export(tmp_path / "encoder.gfp", tmp_path / "out")
    session = graphferry.Session(tmp_path / "out")
    assert session.run({"text": strings(["Sailing"])})[0].tolist() == [[2, 6, 7, 3, 1]]
    assert session.run({"text": strings([])})[0].shape == (0, 5)


def test_a_file_from_windows_is_the_same(tmp_path):
    file = write_tokenizer(tmp_path)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert encoded(file, ["the ferry"])[0].tolist() == [[2, 4, 5, 3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500].encode(), "is damaged"),
        (lambda text: b'{"a": 0}', "not in the format of tokenizer.json"),
        (lambda text: b"[" * 100_000, "is damaged"),
        (lambda text: text.replace('"[UNK]": 0', '"[UNK]": "0"').encode(), "'0', which is not a number"),
        (lambda text: text.encode("utf-16"), "is not UTF-8"),
        (lambda text: text.replace('"t h"', '"t hhh"').encode(), "is damaged"),
        (lambda text: text.replace('"merges"', '"dropout": 0.5, "merges"').encode(), "dropout"),
        (lambda text: text.replace('"ing": ', '"ing": 2000000').encode(), "the limit is 16,777,216"),
    ],
)
def test_a_bad_file_is_refused_by_name(change, message, tmp_path):
    file = write_tokenizer(tmp_path, "byte_pairs")
    file.write_bytes(change(file.read_text("utf-8")))
    with pytest.raises(GraphferryError, match=rf"tokenizer\.json.*{message}"):
        pipelines.Tokenizer(file)


def test_a_vocabulary_is_never_read_from_another_file(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"[UNK]": 0}))
    model = {"type": "WordLevel", "unk_token": "[UNK]", "vocab": str(tmp_path / "vocab.json")}
    with pytest.raises(GraphferryError, match="is damaged"):
        pipelines.Tokenizer(write_tokenizer(tmp_path, model=model))


def test_a_panic_is_an_error_like_any_other(tmp_path, monkeypatch):
    class Panic(BaseException):
        pass

    class Panicking:
        def from_str(_):
            raise Panic("index out of bounds")

    monkeypatch.setattr(tokenizers, "Tokenizer", Panicking)
    with pytest.raises(GraphferryError, match="index out of bounds"):
        pipelines.Tokenizer(write_tokenizer(tmp_path, version="panics"))


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([b"a", b"ab\xff"], {}, "text 1 is not UTF-8, at byte 2"),
        (["a b c"], {}, "has 5 tokens, and the tokenizer pads to 4"),
        (["a"] * 100, {"pad_to": 1 << 20}, "more than 67,108,864 in all"),
        (["a"], {"pad_to": "max"}, "`pad_to` must be a number"),
        (["a"], {"max_length": 0}, "`max_length` must be a number"),
        (["a"], {"max_length": 9, "pad_to": 8}, "would not fit"),
    ],
)
def test_what_cannot_be_encoded_says_why(texts, options, message, tmp_path):
    file = write_tokenizer(tmp_path, padding=LEFT | {"strategy": {"Fixed": 4}})
    with pytest.raises(GraphferryError, match=message):
        encoded(file, texts, **options)


def test_a_negative_id_is_refused(tmp_path):
    with pytest.raises(GraphferryError, match="-100 is not a token's id"):
        ir.ops.detokenize(np.int64([[4, -100]]), tokenizer=write_tokenizer(tmp_path).read_text("utf-8"))


@pytest.mark.parametrize(("version", "named"), [(None, "the library tokenizers"), ("0.22.2", "1.0 or later")])
def test_a_missing_library_is_named_as_the_model_loads(version, named, tmp_path, monkeypatch):
    graphferry.export(encoder(write_tokenizer(tmp_path)), tmp_path / "out")
    monkeypatch.setattr(hugging_face, "load", hugging_face.load.__wrapped__)  # as in a new process
    if version:
        monkeypatch.setattr(tokenizers, "__version__", version)
    else:
        monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(GraphferryError, match=rf'{named}.*pip install "\.\[text\]"'):
        graphferry.Session(tmp_path / "out")


def test_the_embeddings_example_gives_each_sentence_its_mean_and_batches(tmp_path, monkeypatch, caplog):
    file, table = write_tokenizer(tmp_path), np.random.default_rng(0).normal(size=(60, 8)).astype("float32")
    with ir.Program() as model:
        ids, mask, types = (
            ir.data(name, ("batch", "length"), "int64") for name in hugging_face.TOKENIZE.outputs
        )
        states = ir.ops.gather(ir.parameter("table", table), ids * mask + types, name="last_hidden_state")
    graphferry.export(model, tmp_path / "onnx", outputs=[states])
    monkeypatch.setattr(sys, "argv", ["embeddings.py", str(tmp_path), str(tmp_path / "out")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "embeddings.py"))

    caplog.set_level("INFO")
    settings = Settings(tmp_path / "out", name="tiny", grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        vectors = client.infer("tiny", {"text": strings(TEXTS)})["embedding"]
    means = np.array([table[row.ids].mean(0) for row in library(file).encode_batch(TEXTS)])
    np.testing.assert_allclose(vectors, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-6)
    assert "the graph keeps rows independent" in caplog.text
