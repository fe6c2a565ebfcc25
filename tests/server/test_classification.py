"""Triton's classification extension, and its label files."""

import math

import numpy as np
import pytest

from graphferry.server.core.contents import Tensor, from_raw
from graphferry.server.core.datatypes import BY_NUMPY_NAME, BYTES
from graphferry.server.core.plan import Plan
from graphferry.server.core.signature import Labels, Signature, TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference.classification import Classifier
from graphferry.server.repository import side_files
from graphferry.server.repository.config import ConfigReader
from graphferry.server.repository.layout import Place
from graphferry.server.repository.presenting import labels_in


def classify(scores, count, labels=None):
    spec = TensorSpec("y", BY_NUMPY_NAME[scores.dtype.name], (-1, -1), labels=labels)
    classifier = Classifier(Plan(Signature({}, {"y": spec}, {}), [], []), {"y": count})
    ((shape, raw),) = classifier.classified([Tensor(scores.shape, scores.tobytes())])
    return from_raw(raw, BYTES, shape).tolist()


@pytest.mark.parametrize("dtype", "uint8 uint16 uint32 uint64 int8 int16 int32 int64 float32 float64".split())
@pytest.mark.parametrize(("shape", "count"), [((3, 5), 9), ((700, 7), 2), ((2, 3000), 5), ((1, 4200), 4199)])
def test_the_greatest_come_first_and_ties_in_order(dtype, shape, count):
    if dtype.startswith("float"):
        pool, form = [-math.inf, -1.5, -0.0, 0.0, 1e-9, 0.25, 3e20, math.inf, math.nan], "{:.6f}:{}"
    else:
        pool, form = [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max - 1, np.iinfo(dtype).max], "{}:{}"
    scores = np.random.default_rng(0).choice(np.array(pool, dtype), shape)

    def expected(row):
        order = sorted(range(len(row)), key=lambda i: (1, 0) if math.isnan(row[i]) else (0, -row[i]))
        return [form.format(row[i], i).encode() for i in order[:count]]

    assert classify(scores, count) == [expected(row) for row in scores.tolist()]


def test_empty_outputs():
    assert classify(np.zeros((0, 4), "float32"), 2) == []
    assert classify(np.zeros((2, 0), "float32"), 2) == [[], []]


@pytest.mark.parametrize("dtype", ["bool", "float16", "object"])
def test_types_that_triton_does_not_classify(dtype):
    with pytest.raises(StatusError, match="unsupported type"):
        classify(np.zeros((1, 1), dtype), 1)


def test_limits():
    assert classify(np.arange(10**6, dtype="int32")[None], 1) == [[b"999999:999999"]]
    with pytest.raises(StatusError, match="classification output tensor too large"):
        classify(np.zeros((1, 10**6 + 1), "uint8"), 1)
    with pytest.raises(StatusError, match="the classes are over their limit"):
        classify(np.zeros((10**6, 1), "uint8"), 1, Labels([b"x" * 2**20]))


def read_labels(folder, name="labels.txt"):
    (folder / "config.pbtxt").write_text(f'output {{ label_filename: "{name}" }}')
    return labels_in(ConfigReader().of(Place(folder, (folder,), watches_yaml=False)).side_files, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_label_files_as_people_save_them(tmp_path, encoding, newline):
    (tmp_path / "labels.txt").write_text("café\n\na\u2028b\x0c \nlast", encoding, newline=newline)
    assert [name.decode() for name in read_labels(tmp_path).names] == ["café", "", "a\u2028b\x0c ", "last"]


def test_label_files_that_are_not_read(tmp_path, monkeypatch):
    model = tmp_path / "model"
    model.mkdir()
    (tmp_path / "secret").write_text("secret")
    (model / "link").symlink_to(tmp_path / "secret")
    (model / "wide").write_text("cat", "utf-16")
    (model / "long").write_text("cat\n" * 3)
    monkeypatch.setattr(side_files, "MAX_BYTES", 11)
    for name, problem in {
        "../secret": "expected a path inside",
        str(tmp_path / "secret"): "expected a path inside",
        "link": "leads outside the repository",
        "wide": "is UTF-16",
        "long": "may have 11 bytes in all",
        ".": "has no such file",
    }.items():
        labels = read_labels(model, name)
        assert problem in labels.problem and not labels.names
