"""The page of `graphferry inspect --html`, in a real browser."""

import itertools
import shutil

import pytest
from playwright.sync_api import sync_playwright

from graphferry import ir
from support.inspecting import inspect, mixed_model
from support.native_build import need
from support.programs import foreign
from support.tensorflow_files import node, placeholder, write_graph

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
            inner = ir.ops.neg(ir.ops.abs(ir.data(MARKUP, (2,), "float32")))
        foreign(program, MARKUP, [inner], "y", **{MARKUP: MARKUP})
    folder = tmp_path / "<i>"
    page = show(saved(program, folder), "--outputs", "y")
    assert MARKUP in titles(page, ".node.end") and titles(page, ".scope") == ["<b>scope"]
    assert MARKUP in page.inner_text("#panel")
    page.locator(".node.unsupported").click()
    assert page.inner_text("h2") == f"other.{MARKUP}"
    assert page.locator("img, b, i").count() == 0 and page.title() == "<i>/program.gfp"


def test_the_policy_stops_what_the_page_does_not_hold(tab, tmp_path):
    file = tmp_path / "page.html"
    inspect(*mixed_model(tmp_path), "--html", file)
    file.write_text(file.read_text().replace("</body>", "<script>document.body.id = 'ran'</script>"))
    tab.goto(file.as_uri())
    assert tab.locator(".node").count() > 0 and tab.locator("#ran").count() == 0
