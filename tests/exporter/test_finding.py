"""Every form in which a model may arrive, and the refusal of all that is no model."""

import gc
import io
import json
import pickle
import shutil
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.exporter.formats import archives
from graphferry.exporter.formats.finding import find
from support import recordings, tensorflow_files
from support.hub_cache import add_snapshot

MODELS = {
    "legacy": (recordings.recording("convolution", "legacy", "conv2d-0"), "model.pdmodel", "model.pdiparams"),
    "pir": (recordings.recording("convolution", "pir", "conv2d-0"), "model.json", "model.pdiparams"),
    "saved_model": (
        tensorflow_files.recording("saved_models", "sharded"),
        "saved/saved_model.pb",
        "saved/variables/variables.index",
    ),
    "checkpoint": (tensorflow_files.recording("variables", "read_in_a_loop-1"), "model.meta", "model.index"),
    "frozen": (tensorflow_files.recording("pruning", "checked_numerics-0"), "model.pb", "model.pb"),
}
PADDLE = ["legacy", "pir"]
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 123456\n"


class Model:
    def __init__(self, kind, folder):
        self.recording, program, weights = MODELS[kind]
        self.options = self.recording.arguments(folder)
        del self.options["source"]
        self.folder, self.program, self.weights = folder, folder / program, folder / weights

    def check(self, path):
        with tempfile.TemporaryDirectory() as out:
            graphferry.export(path, out, **self.options)
            self.recording.check(graphferry.Session(out).run)


@pytest.fixture(params=MODELS)
def model(request, tmp_path):
    return Model(request.param, tmp_path / "模型 é")


@pytest.fixture(params=PADDLE)
def paddle(request, tmp_path):
    return Model(request.param, tmp_path / "model")


def refusal(path, **options):
    with pytest.raises(GraphferryError) as error:
        graphferry.load(path, **options).prune()
    return str(error.value)


def test_a_folder_any_file_or_a_prefix(model):
    model.check(model.folder)
    for file in model.folder.rglob("*"):
        if file.name != "assets":
            model.check(file)
    if model.program.name.startswith("model."):
        model.check(model.folder / "model")


def test_stray_files_do_not_matter(model):
    strays = {
        "README.md": "\n* a model",
        "labels.json": "{}",
        "infer_cfg.yml": "a: 1",
        "empty": "",
        "._model.pb": "\0\5",
    }
    for name, text in strays.items():
        (model.program.parent / name).write_text(text)
    model.check(model.folder)


def test_a_misnamed_file_is_told_by_its_content(model):
    for name in ("model.onnx", "model.pb", "model.pdmodel", "model.txt"):
        model.program = model.program.rename(model.program.with_name(name))
        model.check(model.program)
    model.check(model.folder)


@pytest.mark.parametrize("name", ["best.pdiparams", "weights.bin"])
def test_stems_may_differ(paddle, name):
    weights = paddle.weights.rename(paddle.folder / name)
    for path in (paddle.folder, paddle.program, weights):
        paddle.check(path)


def test_weights_are_never_guessed(paddle):
    shutil.copy(paddle.weights, paddle.folder / "a.pdiparams")
    paddle.weights.rename(paddle.folder / "b.pdiparams")
    assert "may be any of a.pdiparams, b.pdiparams" in refusal(paddle.folder)
    paddle.check(paddle.folder / "b.pdiparams")
    (paddle.folder / "a.pdiparams").unlink()
    shutil.copy(paddle.program, paddle.program.with_stem("b"))
    assert "weights of" in refusal(paddle.program) and "are missing" in refusal(paddle.program)
    assert "several models; name one: b." in refusal(paddle.folder)


def test_the_highest_version_counts(model, tmp_path):
    shutil.copytree(model.program.parent, tmp_path / "served" / "10")
    Model("frozen" if model.program.name != "model.pb" else "pir", tmp_path / "served" / "9")
    (tmp_path / "served" / "11").mkdir()
    model.check(tmp_path / "served")


def test_several_models_below_a_folder_are_listed(tmp_path):
    Model("pir", tmp_path / "a")
    Model("frozen", tmp_path / "b")
    assert "several models; name one: a/model.json, b/model.pb" in refusal(tmp_path)


def test_the_latest_checkpoint_counts(tmp_path):
    model = Model("checkpoint", tmp_path)
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / file.name.replace("model", "model.ckpt-100"))
    shutil.copy(tmp_path / "model.ckpt-100.meta", tmp_path / "model.ckpt-20.meta")
    model.check(tmp_path)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_an_archive(model, form, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", form, tmp_path, model.folder.name)
    model.check(shutil.move(archive, tmp_path / "download"))


def test_an_unpacked_archive_lasts_as_long_as_its_weights(paddle, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "packed", "zip", paddle.folder)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    pruned = graphferry.load(archive).prune()
    gc.collect()
    paddle.recording.check(graphferry.Session(pruned).run)
    del pruned
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_again_on_windows(encoding, tmp_path):
    model = Model("pir", tmp_path / "paddle")
    text = json.dumps(json.loads(model.program.read_bytes()), indent=4, sort_keys=True)
    model.program.write_text(text, encoding, newline="\r\n")
    model.check(model.folder)
    graph = tmp_path / "graph.pbtxt"
    graph.write_text("# é\n" + tensorflow_files.placeholder("x", 1), encoding, newline="\r\n")
    assert list(graphferry.load(graph)) == ["x:0"]


def test_a_frozen_graphs_inputs_and_outputs_are_inferred(tmp_path):
    program = graphferry.load(Model("frozen", tmp_path).program).prune()
    assert (program.inputs, [output.name for output in program.outputs]) == (("x0:0",), ["y0:0"])


def test_a_training_graphs_outputs_are_suggested(tmp_path):
    model = Model("checkpoint", tmp_path)
    assert "--outputs y1:0" in refusal(model.program)
    with pytest.raises(GraphferryError, match=r"no variable 'y11:0'\. Did you mean 'y1:0'"):
        graphferry.load(model.program).prune(["y11:0"])


@pytest.mark.parametrize("part", ["program", "weights"])
@pytest.mark.parametrize(
    ("text", "message"), [(LFS, "git lfs pull"), ("<!DOCTYPE html><p>", "is a web page")], ids=["lfs", "page"]
)
def test_a_file_that_was_never_fetched(model, part, text, message):
    file = getattr(model, part)
    file.write_text(text)
    for path in (model.folder, file):
        assert f"{file} is a" in refusal(path) and message in refusal(path)


@pytest.mark.parametrize("part", ["program", "weights"])
def test_a_cut_off_download(model, part):
    file = getattr(model, part)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    assert all(words in refusal(model.folder) for words in (file.name, "cut off", "ownload it again"))


def test_weights_with_no_program(model):
    model.program.unlink()
    if model.weights != model.program:
        assert str(model.weights) in refusal(model.folder)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "best.pdparams",
            pickle.dumps({"w": np.zeros(2)}, 4),
            "no graph. Build the model in Paddle, load them, and save it with paddle.jit.save",
        ),
        ("model.weights.h5", b"\x89HDF\r\n\x1a\n" + bytes(99), "holds weights alone"),
        ("model.pdmodel", b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_other_formats_are_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path, tmp_path / name.partition(".")[0]):
        assert refusal(path).startswith(str(tmp_path / name)) and message in refusal(path)


def test_a_misspelt_path_gets_the_nearest(paddle):
    assert "does not exist. Did you mean 'model'?" in refusal(paddle.folder.with_name("modle"))


def test_only_tensorflow_has_signatures(paddle):
    assert "has no signatures or tags" in refusal(paddle.folder, signature="serving_default")


@pytest.mark.parametrize("name", ["../escaped", "/escaped", "a\\..\\..\\escaped", "C:/escaped"])
def test_an_archive_cannot_write_outside_its_folder(name, tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped(**{name: "x"}))
    assert "would lie outside its folder" in refusal(tmp_path / "a.zip")


def test_an_archives_links_are_not_followed(paddle, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(paddle.program, paddle.program.name)
        link = tarfile.TarInfo(paddle.weights.name)
        link.type, link.linkname = tarfile.SYMTYPE, str(paddle.weights)
        archive.addfile(link)
    assert f"the weights of {tmp_path / 'a.tar' / paddle.program.name} are missing" in refusal(
        tmp_path / "a.tar"
    )


def test_an_archive_has_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "SMALLEST_LIMIT", 100_000)
    (tmp_path / "a.zip").write_bytes(zipped(zeros=bytes(200_000)))
    assert "unpacks to more than 100,000 bytes" in refusal(tmp_path / "a.zip")


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_a_cut_off_archive(paddle, form, tmp_path):
    with open(archive := shutil.make_archive(tmp_path / "packed", form, paddle.folder), "r+b") as file:  # noqa: PTH123
        file.truncate(min(len(file.read()) // 2, 3000))
    assert all(words in refusal(archive) for words in (archive, "cut off", "Download it again"))


def test_a_hugging_face_cache_is_the_model_in_it(model, tmp_path):
    cache = tmp_path / "hub" / "models--org--name"
    (older := tmp_path / "older").mkdir()
    tensorflow_files.write_graph(older, tensorflow_files.placeholder("other"))
    add_snapshot(cache, "f0", older)
    snapshot = add_snapshot(cache, "a1", model.folder)
    for path in (cache, snapshot):
        model.check(path)
    for path in (cache.parent, cache / "snapshots", snapshot / model.program.relative_to(model.folder)):
        assert find(path).model.main_file == snapshot / model.program.relative_to(model.folder)


def test_a_cache_with_no_main_ref_gives_its_only_snapshot_or_lists_them(paddle, tmp_path):
    cache = tmp_path / "models--org--name"
    first = add_snapshot(cache, "a1", paddle.folder, ref="v1")
    assert find(cache).model.main_file.parent == first
    second = add_snapshot(cache, "b2", paddle.folder, ref="v2")
    assert refusal(cache).endswith(f"name one of these: {first}, {second}")


def test_a_ref_cannot_lead_out_of_the_cache(paddle, tmp_path):
    cache = tmp_path / "models--org--name"
    add_snapshot(cache, "a1", paddle.folder)
    (cache / "refs" / "main").write_text("../../model")
    assert "names the snapshot '../../model', which it lacks" in refusal(cache)


@pytest.mark.parametrize("part", ["program", "weights"])
def test_a_blob_that_never_came_is_named(model, part, tmp_path):
    cache = tmp_path / "models--org--name"
    link = add_snapshot(cache, "a1", model.folder) / getattr(model, part).relative_to(model.folder)
    link.resolve().unlink()
    assert f"{link} is a link to {link.readlink()}, which is missing" in refusal(cache)


def test_a_cache_of_weights_alone_is_named_as_such(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "model.safetensors").write_bytes(b"\x08" + bytes(7) + b'{"a":{}}')
    add_snapshot(tmp_path / "models--org--name", "a1", tmp_path / "files")
    assert "model.safetensors is a safetensors file" in refusal(tmp_path / "models--org--name")


def test_several_models_in_an_archive_must_be_unpacked_to_be_named(paddle, tmp_path):
    for name in ("det", "rec"):
        shutil.copytree(paddle.folder, tmp_path / "both" / name)
    archive = shutil.make_archive(tmp_path / "both", "zip", tmp_path / "both")
    advice, names = refusal(archive).split(": ")
    assert advice == f"{archive} holds several models; unpack it, and name one"
    paddle.check(tmp_path / "both" / names.split(", ")[0])
