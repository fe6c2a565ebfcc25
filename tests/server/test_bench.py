"""`graphferry bench`."""

import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from graphferry.cli import main
from graphferry.server import Server, Settings
from support.serving import metric, write_model

NAME = "$a^$ <b>"  # neither mathematics nor markup


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    graph = "lookup (int64[N, M] ids) => (float[N, M] y) <float[3] t = {5, 6, 7}> { y = Gather(t, ids) }"
    file = write_model(tmp_path_factory.mktemp("bench") / "lookup.onnx", graph)
    with Server(Settings(file, name=NAME, grpc_port=0, http_port=0)) as server:
        yield server


def bench(server, *arguments, model=NAME):
    return CliRunner().invoke(
        main, ["bench", model, f"--address={server.grpc_address}", "--seconds=0.05", *arguments]
    )


def test_the_figures_agree_with_the_servers_count(target, monkeypatch):
    monkeypatch.setattr(sys.modules["graphferry.cli.bench"], "_WARM_UP_SHARE", 0)  # one call for each caller
    before = metric(target, "graphferry_calls_total", status="OK")
    levels = json.loads(bench(target, "--shape=ids=2,5", "--concurrency=1,4", "--json").output)
    assert [(level["concurrency"], level["failures"]) for level in levels] == [(1, {}), (4, {})]
    assert all(0 < level["p50_ms"] <= level["p90_ms"] <= level["p99_ms"] for level in levels)
    unmeasured = 1 + 1 + 4
    assert metric(target, "graphferry_calls_total", status="OK") - before == unmeasured + sum(
        level["calls"] for level in levels
    )


def test_the_table_and_the_plot(target, tmp_path):
    np.savez(tmp_path / "good.npz", ids=[[2]])
    result = bench(
        target, f"--inputs={tmp_path}/good.npz", "--concurrency=1,3", f"--plot={tmp_path}/plot.svg"
    )
    rows = [line.split() for line in result.output.splitlines() if line.strip()[:1].isdigit()]
    assert [(row[0], row[-1]) for row in rows] == [("1", "0"), ("3", "0")]
    texts = {text.text for text in ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}text")}
    assert {f"{NAME} at {target.grpc_address}", "p50", "p99", "3"} <= texts


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 1, "give its sizes with --shape"),
        (["--shape=id=1,1"], 1, "Did you mean 'ids'?"),
        (["--inputs={}/bad.npz"], 1, "INVALID_ARGUMENT: the model rejected these inputs"),
        (["--inputs={}/pickled.npz"], 1, "as an .npz file of plain arrays"),
        (["--model-version=9"], 1, "NOT_FOUND"),
        (["--concurrency=0"], 2, "from 1 to 4096"),
        (["--plot=a.doc"], 2, "must end in .svg"),
    ],
)
def test_mistakes(target, tmp_path, arguments, status, message):
    np.savez(tmp_path / "bad.npz", ids=[[99]])
    np.savez(tmp_path / "pickled.npz", ids=[[None]])
    result = bench(target, *(argument.format(tmp_path) for argument in arguments))
    assert (result.exit_code, message in result.output) == (status, True), result.output
