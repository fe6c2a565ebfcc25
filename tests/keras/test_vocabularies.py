"""Vocabularies as Keras's files hold them, and what the preprocessing layers refuse."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import why_not_independent
from support.keras_files import layer, members, write_h5, write_zip

pytestmark = pytest.mark.usefixtures("listed_here")

ASSET = "assets/layers/string_lookup/vocabulary.txt"
VECTORIZER = {"standardize": "lower_and_strip_punctuation", "split": "whitespace", "output_mode": "int"}


def model_of(only, dtype="string", shape=(None,)):
    x = layer("InputLayer", "x", batch_shape=shape, dtype=dtype)
    return {"module": "keras", "class_name": "Sequential", "config": {"name": "all", "layers": [x, only]}}


def saved(folder, class_name, assets=(), dtype="string", shape=(None,), version="3.5.0", **config):
    model = model_of(layer(class_name, "y", **config), dtype, shape)
    return write_zip(folder / "m.keras", members(model, {}, version) | dict(assets))


def answer(path, x, dtype=object):
    graphferry.export(path, path.parent / "out")
    return graphferry.Session(path.parent / "out").run({"x": np.array(x, dtype)})[0].tolist()


def refusal(path):
    with pytest.raises(GraphferryError) as raised:
        graphferry.export(path, path.parent / "out")
    return str(raised.value)


ODD = ["two words", " ", "ż船", "a\rb", "end\r", "\x0c", "\u2028", "", "last"]
FILES = {
    "odd tokens": (ODD, "\n".join(["[UNK]", *ODD])),
    "from Windows": (ODD, "\r\n".join(["[UNK]", *ODD])),
    "the empty token last": (["a", ""], "[UNK]\na\n"),
    "characters": (["a", "\n", "\r", "b"], "[UNK]\na\n\n\n\r\nb"),
    "characters from Windows": (["a", "\n", "b"], "[UNK]\r\na\r\n\r\n\r\nb"),
    "from an editor": (["one", "two"], "\ufeff[UNK]\none\ntwo\n"),
    "no tokens": ([], "[UNK]"),
}


@pytest.mark.parametrize(("tokens", "text"), FILES.values(), ids=FILES)
def test_each_token_keeps_its_index(tokens, text, tmp_path):
    path = saved(tmp_path, "StringLookup", {ASSET: text.encode()}, vocabulary_size=len(tokens) + 1)
    assert answer(path, ["other", *tokens]) == list(range(len(tokens) + 1))


def test_an_asset_may_have_windows_separators(tmp_path):
    assets = {"assets/_layer_checkpoint_dependencies\\string_lookup/vocabulary.txt": b"[UNK]\r\na"}
    assert answer(saved(tmp_path, "StringLookup", assets, version="2.13.1"), ["a", "b"]) == [1, 0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[UNK]\none\ntwo\nlines", "A token has a line feed"),
        (b"[UNK]\none\n\n", "A token has a line feed"),
        (b"[UNK]\none", "It is cut off"),
        (b"[UNK]\ncaf\xe9\nb", "PYTHONUTF8=1"),
    ],
)
def test_a_vocabulary_that_cannot_be_told_is_refused(data, cause, tmp_path):
    assert cause in refusal(saved(tmp_path, "StringLookup", {ASSET: data}, vocabulary_size=3))


def test_a_path_in_the_config_is_never_opened(tmp_path):
    outside = tmp_path / "tokens.txt"
    outside.write_text("secret\n")
    assert "which is never opened" in refusal(saved(tmp_path, "StringLookup", vocabulary=str(outside)))
    copied = saved(tmp_path, "StringLookup", {ASSET: b"[UNK]\ncopy"}, vocabulary=str(outside))
    assert answer(copied, ["secret", "copy"]) == [0, 1]


def test_an_h5_file_lacks_an_adapted_vocabulary(tmp_path):
    model = model_of(layer("StringLookup", "y", vocabulary=None))
    path = write_h5(tmp_path / "m.h5", model, {"y": {}}, keras_version="3.5.0")
    assert "does not hold its vocabulary" in refusal(path)


def test_without_an_index_for_it_an_unknown_token_fails_the_run(tmp_path):
    with pytest.raises(GraphferryError, match="not in the vocabulary"):
        answer(saved(tmp_path, "StringLookup", vocabulary=["a"], num_oov_indices=0), ["a", "b"])


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (
            {"standardize": {"class_name": "function", "config": "strip_html"}},
            "'strip_html' as its `standardize`",
        ),
        ({"split": "by_comma"}, "'by_comma' as its `split`"),
        ({"split": {"class_name": "__lambda__", "config": {"value": ["4wE="]}}}, "'lambda' as its `split`"),
        ({"ragged": True}, "ragged=False"),
    ],
)
def test_what_text_vectorization_refuses(setting, cause, tmp_path):
    assert cause in refusal(saved(tmp_path, "TextVectorization", vocabulary=["a"], **VECTORIZER | setting))


@pytest.mark.parametrize(
    ("setting", "is_batched"),
    [({"output_sequence_length": 3}, True), ({"output_mode": "count", "ngrams": 2}, True), ({}, False)],
)
def test_texts_are_batched_unless_they_are_padded_to_the_longest(setting, is_batched, tmp_path):
    path = saved(tmp_path, "TextVectorization", vocabulary=["a"], **VECTORIZER | setting)
    model = onnx_outline.Model.FromString(graphferry.export(path, tmp_path / "out").path.read_bytes())
    assert (why_not_independent(model) is None) == is_batched


def test_a_feature_space_alone_is_told_how_to_become_a_model(tmp_path):
    space = {"module": "keras.utils", "class_name": "FeatureSpace", "config": {"features": {}}}
    assert "space.get_encoded_features()" in refusal(write_zip(tmp_path / "m.keras", members(space, {})))


def test_a_hash_that_keras_changes_by_loading_it_is_refused(tmp_path):
    path = saved(tmp_path, "Hashing", version="2.4.0", num_bins=9, salt=[0xDECAFCAFFE] * 2)
    assert "hashes differently" in refusal(path)


def test_bins_that_predict_would_truncate_for_have_a_note(tmp_path):
    path = write_zip(
        tmp_path / "m.keras",
        members(model_of(layer("Discretization", "y", bin_boundaries=[0.5], dtype="int64"), "float32"), {}),
    )
    assert "cut off the fractions" in str(graphferry.export(path, tmp_path / "out").report)


def test_a_scale_for_each_channel_finds_channels_that_come_first(tmp_path):
    path = saved(tmp_path, "Rescaling", dtype="float32", shape=(1, 2, 1, 1), scale=[2, 3])
    assert answer(path, [[[[1]], [[1]]]], "float32") == [[[[2]], [[3]]]]


@pytest.mark.parametrize("text", ["[UNK]\r\none\ntwo", "[UNK] \none \ntwo ", "one\ntwo\n[UNK]"])
def test_an_edit_that_would_shift_every_index_is_refused(text, tmp_path):
    path = saved(tmp_path, "StringLookup", {ASSET: text}, vocabulary_size=3)
    assert "where Keras writes ['[UNK]']" in refusal(path)
