"""config.pbtxt's `instance_group` chooses the cards, and `optimization.cuda.graphs` acts."""

import json
import resource

import numpy as np
import psutil
import pytest
from google.protobuf import text_format

from graphferry import Client, GraphferryError
from graphferry.protos.inference import ModelConfig
from graphferry.runtime.cuda.cards import Card, Survey
from graphferry.server import Settings
from graphferry.server.repository.instance_groups import instances_by_card
from graphferry.server.settings import TfServing
from graphferry.server.workers import gpus
from support.serving import adder, http_call, metric, serve, write_model

MACHINE = Survey((Card(0, "old", 70, 100, "too old"), Card(1, "new", 90, 100), Card(2, "new", 90, 200)))
ONES = {"x": np.ones((1, 2), np.float32)}


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    monkeypatch.setattr(gpus, "has_nvidia_driver", lambda: True)


def placed(groups, device="auto", machine=MACHINE):
    config = text_format.Parse(f"instance_group [{groups}]", ModelConfig())
    return instances_by_card("m", config, device, gpus.Gpus(Settings("", device=device), lambda: machine))


@pytest.mark.parametrize(
    ("groups", "instances"),
    [
        ("", {1: 2}),
        ("{kind: KIND_CPU count: 3}", {}),
        ("{count: 3}", {1: 3, 2: 3}),
        ("{kind: KIND_GPU}, {kind: KIND_GPU count: 2 gpus: [2]}", {1: 1, 2: 3}),
        ("{kind: KIND_MODEL}", {1: 1}),
        ("{kind: KIND_CPU count: 4}, {gpus: [2]}", {2: 1}),
        ("{kind: KIND_AUTO gpus: [1, 5]}", {}),
    ],
)
def test_the_instances_on_each_card(groups, instances):
    assert placed(groups) == instances


@pytest.mark.parametrize(("kind", "device"), [("KIND_GPU", "auto"), ("KIND_AUTO", "cuda")])
@pytest.mark.parametrize("card", [0, 3, -1])
def test_a_card_that_is_not_there_or_not_supported(kind, device, card):
    with pytest.raises(GraphferryError, match=f"needs card {card}, and .* too old; card 1 "):
        placed(f"{{kind: {kind} gpus: [1, {card}]}}", device)


def test_without_a_gpu(caplog):
    assert placed("{kind: KIND_CPU}", "cuda", Survey()) == {}
    assert not caplog.text
    assert placed("{kind: KIND_GPU gpus: [3]}", "cpu") == {}
    assert "asks for KIND_GPU, but runs on the CPU: --device is cpu" in caplog.text
    assert placed("{kind: KIND_GPU gpus: [3]}", "auto", Survey()) == {}
    assert "asks for KIND_GPU, but runs on the CPU: the driver offers no card" in caplog.text


@pytest.mark.parametrize(
    ("settings", "budgets"),
    [
        ({}, {1: 80, 2: 160}),
        ({"gpu_memory_bytes": 150}, {1: 100, 2: 150}),
        ({"tf_serving": TfServing(gpu_memory_fraction=0.25)}, {1: 25, 2: 50}),
    ],
)
def test_each_cards_budget(settings, budgets):
    found = gpus.Gpus(Settings("", **settings), lambda: MACHINE)
    found.survey()
    assert found.budgets == budgets


def groups_of(server, model):
    groups = json.loads(http_call(server.http_address, f"/v2/models/{model}/config")[1])["instance_group"]
    return [(group["kind"], group["count"], group.get("gpus", [])) for group in groups]


def processes_with_cuda(server):
    front = psutil.Process(server.process.pid)
    everyone = [front, *front.children(recursive=True)]
    return [each for each in everyone if any("libcudart" in part.path for part in each.memory_maps())]


def limited_workers(server):
    workers = psutil.Process(server.process.pid).children()[0].children()
    return [each for each in workers if each.rlimit(resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY]


@pytest.mark.slow
def test_a_repository_on_two_cards(gpu, tmp_path):
    gpu.cards = 2
    configs = {
        "both": "instance_group [{count: 2}, {gpus: [1]}] optimization {cuda {graphs: false}}",
        "host": "instance_group {kind: KIND_CPU}",
        "second": "instance_group {kind: KIND_GPU gpus: [1]} optimization {cuda {graphs: true}}",
    }
    for name, config in configs.items():
        write_model(tmp_path / name / "1/model.onnx", adder(1))
        (tmp_path / name / "config.pbtxt").write_text(config)
    with (
        serve(tmp_path, "--device=cuda", env=gpu.environment) as server,
        Client(server.grpc_address) as client,
    ):
        assert groups_of(server, "both") == [("KIND_GPU", 2, [0]), ("KIND_GPU", 3, [1])]
        assert groups_of(server, "host") == [("KIND_CPU", 1, [])]
        assert groups_of(server, "second") == [("KIND_GPU", 1, [1])]
        assert "no effect" not in server.log
        assert len(processes_with_cuda(server)) == metric(server, "graphferry_workers") - 1 == 2
        assert len(limited_workers(server)) == 1
        assert client.infer("host", ONES)["y"].tolist() == [[2, 2]]

        before = gpu.counts()
        for _ in range(2):  # One goes to each card.
            client.infer("both", {"x": np.ones((1 << 14, 2), np.float32)})
        during = gpu.counts() - before
        assert during.device_bytes.all() and not during.replays
        client.infer("second", ONES)
        assert (gpu.counts() - before).replays == 1


@pytest.mark.slow
def test_auto_without_cudnn_is_a_server_on_the_cpu(gpu, tmp_path):
    gpu.without = ("cudnn",)
    for name in "ab":
        write_model(tmp_path / name / "1/model.onnx", adder(1))
    with serve(tmp_path, env=gpu.environment) as server:
        assert server.log.count("cuDNN does not load") == 1
        assert groups_of(server, "a") == [("KIND_CPU", 1, [])]
        assert len(limited_workers(server)) == 2 and not processes_with_cuda(server)
