"""Small models of the kinds that people serve: calls that share a run get what each would get alone."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphferry
from graphferry import custom_ops, ir, pipelines
from graphferry.runtime.options import Options
from graphferry.server import Client
from graphferry.server.core.batch import Batch
from graphferry.server.core.contents import from_raw, to_raw
from graphferry.server.core.job import Job
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.repository.outline import Outline, read_outline
from graphferry.server.workers.local import LocalModel
from graphferry.server.workers.recipe import Recipe
from support import toy_ocr
from support.native_build import need
from support.onnx_models import floats
from support.serving import metric, serve, wait_until
from support.tensorflow_files import recording


@pytest.fixture(autouse=True)
def library():
    need(custom_ops.has_library(), "the native library")


def opened(file):
    outline = Outline.from_json(json.loads(json.dumps(read_outline(file.read_bytes()).as_json())))
    assert outline.why_not_batchable is None
    options = Options(device="cpu", threads=1, libraries=custom_ops.with_our_library(), is_guarded=True)
    recipe = Recipe("m", "1", file, 0, outline.traits, None, options, None, warm_up_seconds=0)
    return LocalModel(recipe, check=lambda _: None, run_seconds=0)


def run(model, calls, outputs=(), sizes=()):
    """Run the calls as one batch, and return each one's outputs."""
    specs = model.signature.inputs

    def job(feeds):
        given = [GivenInput(name, specs[name].datatype.name, x.shape) for name, x in feeds.items()]
        plan = Plan(model.signature, given, outputs)

        def encode(results):
            pairs = zip(plan.outputs, results, strict=True)
            return {spec.name: from_raw(y.raw, spec.datatype, y.shape) for spec, y in pairs}

        return Job(plan, [to_raw(x, specs[name].datatype) for name, x in feeds.items()], 0, encode, print)

    batch = Batch(list(map(job, calls)), has_all_cores=False, is_slow=False)
    batch.pad(sizes)
    assert bool(batch.padding) == bool(sizes)
    model.run(batch)
    return batch.answers


def assert_same(answer, alone):
    assert list(answer) == list(alone)
    for name, y in answer.items():
        if y.dtype.kind == "f":
            np.testing.assert_allclose(y, alone[name], 1e-5, 1e-6, strict=True)
        else:
            np.testing.assert_array_equal(y, alone[name], strict=True)


def own_answers(model, calls, outputs=()):
    answers = run(model, calls, outputs)
    rows = sum(len(next(iter(call.values()))) for call in calls)
    for call, answer, padded in zip(calls, answers, run(model, calls, outputs, [rows + 2]), strict=True):
        [alone] = run(model, [call], outputs)
        assert_same(answer, alone)
        assert_same(padded, alone)
    return answers


def calls_of(case):
    """Return each row of the recorded inputs as a call, and then all of them as one."""
    feeds = {name: as_bytes(x) if x.dtype.kind == "U" else x for name, x in case.entries("in0:").items()}
    rows = range(len(next(iter(feeds.values()))))
    return [*({name: x[i : i + 1] for name, x in feeds.items()} for i in rows), feeds]


def as_bytes(hexadecimal):
    return np.array([bytes.fromhex(text) for text in hexadecimal.flat], object).reshape(hexadecimal.shape)


def exported(case, folder):
    return graphferry.export(**case.arguments(folder), out_dir=folder / "out", check=False).path


@pytest.mark.parametrize(
    "name", ["feature_space-1", "counts-1", "crosses-1", "fixed_features-1", "retrieval-1"]
)
def test_preprocessed_features(name, tmp_path):
    case = recording("rowwise", name)
    own_answers(opened(exported(case, tmp_path)), calls_of(case))


@pytest.mark.parametrize("name", ["near_miss_counts-1", "near_miss_crosses-1"])
def test_features_whose_width_depends_on_the_batch_run_alone(name, tmp_path):
    file = exported(recording("rowwise", name), tmp_path)
    assert "rows" in read_outline(file.read_bytes()).why_not_batchable


@pytest.mark.parametrize("name", ["keras_masked-3", "stacked_in_both_directions-1"])
def test_recurrent_layers_with_a_mask(name, tmp_path):
    case = recording("recurrent", name)
    own_answers(opened(exported(case, tmp_path)), calls_of(case))


def test_a_class_token_that_paddle_expands_to_the_batch(tmp_path):
    """Its `expand` keeps the sizes that are given as -1, so the export chooses each with a `Where`."""
    with ir.Program() as program:
        patches = ir.data("patches", ("n", 3, 2))
        wanted = ir.ops.concat(ir.ops.shape(patches, end=1), [-1, -1], axis=0)
        token = ir.ops.expand(ir.constant([[[1, 2]]], "float32"), ir.ops.where(wanted == -1, 1, wanted))
        tokens = ir.ops.concat(token, patches, axis=1)
        y = ir.ops.softmax(tokens @ ir.ops.transpose(tokens, perm=[0, 2, 1])) @ tokens
    model = opened(graphferry.export(program.prune([y]), tmp_path, check=False).path)
    own_answers(model, [{"patches": floats(rows, 3, 2)} for rows in (1, 3, 2)])


def detector(folder):
    """A picture's pixels are the scores of its four boxes, which do not overlap."""
    with ir.Program() as program:
        scores = ir.data("scores", ("n", 1, 4))
        corners = np.arange(4, dtype="float32")[:, None] * 2 + np.float32([0, 0, 1, 1])
        boxes = ir.ops.transpose(scores, perm=[0, 2, 1]) + corners
        table, _, count = ir.ops.multiclass_nms(boxes, scores, score_threshold=0.5, background_label=-1)
        label = ir.ops.cast(ir.ops.cast(table[:, 1] * 10, to="int64"), to="string")
    names = {table.name: "table", label.name: "label", count.name: "count"}
    return graphferry.export(program.prune([table, label, count]), folder, rename=names, check=False).path


def scores_of(*pictures):
    return {"scores": np.float32(pictures)[:, None]}


NOTHING = [0, 0, 0, 0]
PICTURES = [
    scores_of([0.9, 0, 0.7, 0]),
    scores_of(NOTHING),
    scores_of([0, 0.6, 0, 0], NOTHING, [1, 0.8, 0, 0]),
]


def test_boxes_go_to_the_call_whose_picture_they_are_in(tmp_path):
    model = opened(detector(tmp_path))
    answers = own_answers(model, PICTURES)
    assert [answer["count"].tolist() for answer in answers] == [[2], [0], [1, 0, 2]]
    assert [answer["label"].tolist() for answer in answers] == [[b"9", b"7"], [], [b"6", b"10", b"8"]]
    assert [list(answer) for answer in own_answers(model, PICTURES, ["table"])] == [["table"]] * 3
    assert [answer["table"].shape for answer in own_answers(model, [scores_of(NOTHING)] * 2)] == [(0, 6)] * 2


def test_a_server_divides_the_boxes_under_load(tmp_path):
    with (
        serve(detector(tmp_path / "m").parent) as server,
        Client(server.grpc_address) as client,
        ThreadPoolExecutor(9) as callers,
    ):
        alone = [client.infer("m", call) for call in PICTURES]

        def has_batched():
            for i, answer in enumerate(callers.map(lambda call: client.infer("m", call), PICTURES * 12)):
                assert_same(answer, alone[i % len(PICTURES)])
            return metric(server, "graphferry_batch_rows_count") < metric(
                server, "graphferry_call_seconds_count"
            )

        wait_until(has_batched)


def test_lines_go_to_the_call_whose_page_they_are_on(tmp_path):
    (tmp_path / "characters.txt").write_text(toy_ocr.CHARACTERS)
    program = pipelines.ocr(toy_ocr.DETECTOR, toy_ocr.RECOGNISER, characters=tmp_path / "characters.txt")
    model = opened(graphferry.export(program, tmp_path / "out", check=False).path)
    pages = [[{(20, 20): "rgb", (20, 80): "gr"}], [{}], [{(30, 40): "bg"}, {(10, 10): "rb"}]]
    calls = [
        {"image": np.array([toy_ocr.page(words, (160, 128)) for words in call], object)} for call in pages
    ]
    texts = [answer["text"].tolist() for answer in own_answers(model, calls)]
    assert texts == [[b"rgb", b"gr"], [], [b"bg", b"rb"]]
