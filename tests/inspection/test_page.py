"""The page of `graphferry inspect --html`, in a real browser."""

# Shapes are written with the multiplication sign.
# ruff: noqa: RUF001

import itertools
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from graphferry import ir
from support.inspecting import inspect, mixed_model
from support.keras_files import write_keras
from support.native_build import need
from support.paddle_files import LegacyModel
from support.programs import classifier, foreign
from support.tensorflow_files import node, placeholder, write_graph
from support.tflite_files import recording

QUIET = "gpu quic background-networking component-update sync".split()
MARKUP = """</script><img src=x onerror="document.title='ran'"><!--$data&amp;"""


@pytest.fixture(scope="module")
def tab():
    chromium = need(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Open a model's page. Afterwards, check that it logged no error and asked for nothing else."""
    file, events = tmp_path / "page.html", []

    def record(event):
        events.append(getattr(event, "url", None) or str(event))

    def open_page(*arguments):
        assert inspect(*arguments, "--html", file).exit_code == 0
        tab.goto(file.as_uri())
        return tab

    for kind in ("request", "console", "pageerror"):
        tab.on(kind, record)
    yield open_page
    for kind in ("request", "console", "pageerror"):
        tab.remove_listener(kind, record)
    assert events == [file.as_uri()]


def titles(page, selector):
    return sorted(page.locator(f"{selector} > title").all_text_contents())


def scope(page, name):
    return page.locator(f".scope:has(> title:text-is('{name}')) > .handle")


def saved(program, folder):
    program.save(folder / "program.gfp")
    return folder / "program.gfp"


def test_each_fate_has_its_colour_and_its_count(show, tmp_path):
    page = show(*mixed_model(tmp_path))
    assert page.locator("#legend button").all_inner_texts() == [
        "3 kept",
        "1 pruned",
        "1 custom",
        "2 unsupported",
    ]
    assert titles(page, ".node.unsupported") == ["body/fussy:0", "body/odd:0"]
    assert titles(page, ".node.custom") == ["buckets:0"]
    assert titles(page, ".node.pruned") == ["spare:0", "unused:0"]
    colours = {
        page.locator(f".node.{state}:not(.end) > rect").first.evaluate("box => getComputedStyle(box).fill")
        for state in ("kept", "pruned", "custom", "unsupported")
    }
    assert len(colours) == 4
    page.uncheck("#show-pruned")
    assert titles(page, ".node.pruned") == []


def box(page, op_type):
    return page.locator(f".node:has(> .name:text-is('{op_type}'))")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_dropout_is_pruned_in_the_header_as_in_the_panel_and_edges_run_on_without_it(show, tmp_path):
    model = (
        LegacyModel()
        .data("x")
        .op("relu", {"X": "x"}, {"Out": "h"})
        .op("dropout", {"X": "h"}, {"Out": "d"}, dropout_implementation="upscale_in_train")
        .op("exp", {"X": "d"}, {"Out": "y"})
        .fetch("y")
    )
    page = show(model.save(tmp_path))
    assert texts(page, "#legend button")[:2] == ["2 kept", "1 pruned"]
    assert page.locator(".row", has_text="forward").text_content() == "forward3 (1 pruned)"
    assert titles(page, ".node.pruned") == ["d"] and page.locator(".edge").count() == 4
    page.uncheck("#show-pruned")
    assert (page.locator(".node").count(), page.locator(".edge").count()) == (4, 3)


def test_a_training_program_shows_its_layers_as_inference_runs_them(show, tmp_path):
    page = show(saved(classifier().program, tmp_path), "--outputs", "logits")
    page.uncheck("#show-pruned")
    assert texts(page, ".on-edge").count("batch×6") >= 4 and "batch×3" in texts(page, ".on-edge")
    assert box(page, "MatMul").locator(".stored").all_text_contents() == ["weight 8×6", "weight 6×3"]
    assert "variance [6]" in texts(page, ".node.normalization .stored")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        colours = page.locator(".band").evaluate_all("all => all.map(band => getComputedStyle(band).fill)")
        assert (len(colours), len(set(colours))) == (6, 4)  # two products, two sums, a norm and a Relu
    page.locator("#families .activation").click()
    assert [text.split()[0] for text in texts(page, "#panel .result")] == ["Relu", "LogSoftmax"]


def test_edges_have_the_shapes_that_lowering_finds_even_if_it_then_fails(show, tmp_path):
    graph = write_graph(
        tmp_path,
        placeholder("x", -1, 3),
        node("sizes", "Shape", "x"),
        node("gram", "MatMul", "x", "x", transpose_b="b: true"),
        node("y", "Frobnicate", "gram", "sizes"),
    )
    page = show(graph, "--outputs", "y", "--shape", "x=5,3")
    assert {"5×5", "int32 [2]"} <= set(texts(page, ".on-edge"))


def test_a_keras_layer_has_its_weights_and_a_shape_that_its_file_lacks(show, tmp_path):
    page = show(write_keras(tmp_path / "model.keras"))
    assert texts(page, ".node.dense .stored") == ["kernel 3×2", "bias [2]"]
    assert sorted(texts(page, ".on-edge")) == ["?×2", "?×3"]


def test_a_quantized_weight_is_shown_in_the_layer_that_it_is_dequantized_for(show, tmp_path):
    page = show(recording("quantized", "int8_network-1").arguments(tmp_path / "model")["source"])
    assert box(page, "FULLY_CONNECTED").locator(".stored tspan").all_text_contents() == ["6×32", "[6]"]
    hidden = box(page, "DEQUANTIZE").count()
    page.check("#show-constants")
    assert box(page, "DEQUANTIZE").count() > hidden
    assert page.locator(".row", has_text="int32 [6] · 24 B").count() == 1  # the bias counts as a weight


def test_a_loops_state_is_not_shown_as_the_constant_that_it_starts_from(show, tmp_path):
    with ir.Program() as program:
        limit = ir.data("limit", (), "float32")
        start = ir.constant(np.float32(1))
        (y,) = ir.while_loop(lambda v: v < limit, lambda v: [v * 2], [start])
        # The frameworks' loops write variables outside them instead.
        total = ir.constant(np.float32(3))
        step = ir.Operator("onnx", "Sin", (total.name,), (total.name,))
        go = (limit > 0).name
        program.append(ir.Operator("core", "while", (go,), blocks=(ir.Block((step,), results=(go,)),)))
    page = show(saved(program, tmp_path), "--outputs", y.name)
    assert box(page, "Mul").locator(".stored tspan").all_text_contents() == ["= 2"]
    page.fill("#search", "is:onnx.Sin")
    page.locator("#panel .result").click()
    assert box(page, "Sin").count() == 1 and not box(page, "Sin").locator(".stored").count()


def test_scopes_open_and_close_and_a_click_shows_details(show, tmp_path):
    page = show(*mixed_model(tmp_path))
    page.click("#close-all")
    assert titles(page, ".scope.closed.unsupported") == ["body"] and not titles(page, ".node.unsupported")
    scope(page, "body").click()
    assert titles(page, ".scope.closed") == ["deep"]
    page.locator(".node", has_text="Frobnicate").click()
    assert "tf.Frobnicate has no rule" in page.inner_text("#panel")
    page.locator("#panel .link", has_text="body/deep/tanh:0").click()  # what it reads, in a closed scope
    assert titles(page, ".node.selected") == ["body/deep/tanh:0"]
    scope(page, "body").click()
    assert titles(page, ".node.selected") == []


def test_blocks_are_scopes_and_a_side_that_never_runs_is_pruned(show, tmp_path):
    with ir.Program() as program:
        x, flag = ir.data("x", (), "float32"), ir.data("flag", (), "bool")
        (grown,) = ir.while_loop(lambda v: v < 9, lambda v: [ir.ops.exp(v)], [x])
        y = ir.cond(flag, lambda: ir.ops.sin(grown), lambda: ir.ops.cos(grown))
    page = show(saved(program, tmp_path), "--outputs", y.name, "--bind", "flag=true")
    assert {"while", "body", "if", "then"} <= set(titles(page, ".scope.kept"))
    assert titles(page, ".scope.pruned") == ["else"]


def test_a_search_finds_one_operator_in_a_long_flat_graph(show, tmp_path):
    steps = (node(f"n{i}", "AddV2", f"n{i - 1}", f"n{max(0, i - 3)}") for i in range(1, 1000))
    page = show(write_graph(tmp_path, placeholder("n0", 2), *steps), "--outputs", "n5")
    assert page.locator(".node, .scope").count() < 100
    page.fill("#search", "addv2 N777")
    page.locator("#panel .result").click()
    assert titles(page, ".node.selected") == ["n777:0"]
    window, found = (page.locator(selector).bounding_box() for selector in ("#viewport", ".node.selected"))
    assert 0 < found["y"] - window["y"] < window["height"] and 0 < found["x"] < window["width"]
    boxes = page.locator(".node, .scope.closed").evaluate_all(
        "all => all.map(box => box.getBoundingClientRect().toJSON())"
    )
    for a, b in itertools.combinations(boxes, 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )


def test_markup_in_names_stays_text(show, tmp_path):
    with ir.Program() as program:
        with ir.name_scope("<b>scope"):
            inner = ir.ops.abs(ir.data(MARKUP, ("<u>size", 2), "float32"))
            inner = inner * ir.parameter("<s>weight", np.ones(2, "float32"))
        foreign(program, MARKUP, [inner], "y", **{MARKUP: MARKUP})
    folder = tmp_path / "<i>"
    page = show(saved(program, folder), "--outputs", "y")
    assert MARKUP in titles(page, ".node.end") and titles(page, ".scope") == ["<b>scope"]
    assert MARKUP in page.inner_text("#panel")
    assert "<u>size×2" in texts(page, ".on-edge") and texts(page, ".stored") == ["<s>weight [2]"]
    assert page.locator("img, s, u").count() == 0
    page.locator(".node.unsupported").click()
    assert page.inner_text("h2") == f"other.{MARKUP}"
    assert page.locator("img, b, i").count() == 0 and page.title() == "<i>/program.gfp"


def test_the_policy_stops_what_the_page_does_not_hold(tab, tmp_path):
    file = tmp_path / "page.html"
    inspect(*mixed_model(tmp_path), "--html", file)
    file.write_text(file.read_text().replace("</body>", "<script>document.body.id = 'ran'</script>"))
    tab.goto(file.as_uri())
    assert tab.locator(".node").count() > 0 and tab.locator("#ran").count() == 0
