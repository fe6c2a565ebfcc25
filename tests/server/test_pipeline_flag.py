"""`serve --pipeline`."""

import io
import json

import pytest
from PIL import Image

import graphferry
from graphferry import custom_ops, pipelines
from graphferry.server.repository.layout import Layout
from support.native_build import need
from support.serving import adder, http_call, serve, wait_until, write_model

# Its scores are the means of the picture's channels.
COLOURS = (
    "g (float[N, 3, 2, 2] x) => (float[N, 3] y) <int64[2] a = {2, 3}> { y = ReduceMean<keepdims = 0>(x, a) }"
)
YAML = """
PreProcess: {transform_ops: [ResizeImage: {size: 2}, NormalizeImage: {}, ToCHWImage: null]}
PostProcess: {Topk: {topk: 1, label_list: [LABELS]}}
"""


@pytest.fixture(autouse=True)
def library():
    need(custom_ops.has_library(), "the native library")


def label(server, model):
    file = io.BytesIO()
    Image.new("RGB", (5, 4), "blue").save(file, "JPEG")
    answer = json.loads(http_call(server.http_address, f"/v2/models/{model}/infer", file.getvalue())[1])
    return answer.get("error") or answer["outputs"][-1]["data"][0]


def test_only_a_model_with_a_yaml_file_becomes_a_pipeline_and_follows_that_file(tmp_path):
    source = write_model(tmp_path / "colours/1/model.onnx", COLOURS)
    graphferry.export(source, tmp_path / "exported/1")
    write_model(tmp_path / "plain/1/model.onnx", adder(1))
    for name in ("colours", "exported"):
        (tmp_path / name / "1/inference.yml").write_text(YAML.replace("LABELS", "red, green, blue"))
    graphferry.export(pipelines.from_config(source), tmp_path / "built/1")
    (tmp_path / "built/1/inference.yml").write_text(YAML.replace("LABELS", "r, g, b"))

    with serve(tmp_path, "--pipeline", "--poll-seconds=0.05", "--cache-dir", tmp_path / ".cache") as server:
        assert [label(server, name) for name in ("colours", "exported", "built")] == ["blue"] * 3
        server.wait_for_log("'colours'.* the graph keeps rows independent")
        assert "no BYTES input" in label(server, "plain")
        for name, reason in (("built", "already takes pictures"), ("plain", "has no YAML file")):
            server.wait_for_log(f"{name}.* is served as it is: it {reason}")

        source.with_name("inference.yml").write_text(YAML.replace("ToCHWImage", "Juggle"))
        server.wait_for_log("Juggle")
        assert label(server, "colours") == "blue"
        source.with_name("inference.yml").write_text(YAML.replace("LABELS", "rot, grün, blau"), "utf-8")
        wait_until(lambda: label(server, "colours") == "blau")

        assert "from the cache" not in server.log
        source.with_name("inference.yml").write_text(YAML.replace("LABELS", "red, green, blue"))
        wait_until(lambda: label(server, "colours") == "blue")
        assert "colours/1/model.onnx comes from the cache" in server.log


def test_without_the_flag_a_yaml_file_is_not_even_watched(tmp_path):
    model = write_model(tmp_path / "model.onnx", COLOURS)

    def fingerprint(**options):
        (place,) = Layout(model, None, **options).scan().values()
        return place.versions(None)[1].fingerprint()

    before = fingerprint(), fingerprint(watches_yaml=True)
    (tmp_path / "infer_cfg.yml").write_text(YAML)
    assert fingerprint() == before[0]
    assert fingerprint(watches_yaml=True) != before[1]
