"""What the chart tells the server of its memory, its cache and its workers."""

import shutil
import subprocess

import pytest
import yaml

from graphferry.cli.serve import serve
from support.chart import CHART, render
from support.processes import tool

GI = 1 << 30
FROM_THE_KUBELET = {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1"}}


def server(values, **options):
    """Return the container, its variables, and the source of the volume at each path."""
    spec = render(values, **options)["Deployment", "ocr"]["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    env = {each["name"]: each.get("valueFrom", each.get("value")) for each in container["env"]}
    volumes = {each.pop("name"): each for each in spec["volumes"]}
    assert (len(env), len(volumes)) == (len(container["env"]), len(spec["volumes"])), "a name comes twice"
    return container, env, {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}


def in_memory(size=None):
    return {"emptyDir": {"medium": "Memory"} | ({"sizeLimit": size} if size else {})}


@pytest.mark.parametrize("resources", [{}, None, {"limits": None}, {"limits": {"memory": None}}])
def test_the_kubelet_gives_the_limit_whichever_resources_are_set(resources):
    assert server({"resources": resources})[1]["GRAPHFERRY_MEMORY_BYTES"] == FROM_THE_KUBELET


@pytest.mark.parametrize(
    ("limit", "size", "left"),
    [
        ("2Gi", "512Mi", 3 * GI // 2),
        ("1.5Gi", "100M", 3 * GI // 2 - 10**8),
        (3 * GI, 1000, 3 * GI - 1000),
        ("129e8", ".5Ki", 129 * 10**8 - 512),
        ("1Ti", "1500m", 1024 * GI - 2),
    ],
)
def test_a_memory_backed_volume_is_taken_off(limit, size, left):
    values = {"resources": {"limits": {"memory": limit}}, "tmp": {"volume": in_memory(size)}}
    assert server(values)[1]["GRAPHFERRY_MEMORY_BYTES"] == str(left)


def test_every_memory_backed_volume_counts_and_no_other():
    values = {name: {"volume": in_memory(f"{2**n}Mi")} for n, name in enumerate(("tmp", "cache", "models"))}
    values["volumes"] = [{"name": "a", **in_memory("8Mi")}, {"name": "b", "emptyDir": {"sizeLimit": "1Gi"}}]
    assert server(values)[1]["GRAPHFERRY_MEMORY_BYTES"] == str(2 * GI - (15 << 20))


def test_a_volume_that_may_fill_the_limit_gets_a_warning():
    sizes = {"endless": None, "whole": "2Gi", "half": "1Gi"}
    values = {"volumes": [{"name": name, **in_memory(size)} for name, size in sizes.items()]}
    assert server(values)[1]["GRAPHFERRY_MEMORY_BYTES"] == str(GI)
    command = [tool("helm"), "install", "ocr", CHART, "--dry-run=client", "--values=-"]
    notes = subprocess.check_output(command, input=yaml.safe_dump(values), text=True)
    assert [name for name in sizes if f'WARNING: the memory-backed volume "{name}"' in notes] == [
        "endless",
        "whole",
    ]


def test_the_cache_is_on_the_node_or_on_a_claim():
    claim = {"persistentVolumeClaim": {"claimName": "123"}}
    for cache, source in (({}, {"emptyDir": {}}), ({"claim": "123"}, claim)):
        _, env, mounts = server({"cache": cache})
        assert mounts[env["GRAPHFERRY_CACHE_DIR"]] == source
        assert mounts[env["TMPDIR"]] == {"emptyDir": {}}


def with_disk(**sizes):
    return {"resources": {kind: {"ephemeral-storage": size} for kind, size in sizes.items()}}


OWN_CLAIM = {"ephemeral": {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "2k"}}}}}}


@pytest.mark.parametrize(
    ("values", "bound"),
    [
        ({}, None),
        ({"cache": {"claim": "c", "maxSize": "3Gi"}}, str(3 * GI)),
        ({"cache": {"volume": {"emptyDir": {"sizeLimit": "1G"}}}}, "900000000"),
        ({"cache": {"volume": OWN_CLAIM}}, "1800"),
        (with_disk(limits="8Gi"), str(2 * GI)),
        (with_disk(limits="8Gi", requests="4Gi"), str(GI)),
        (with_disk(limits="8Gi") | {"cache": {"claim": "c"}}, None),
    ],
)
def test_the_cache_stays_within_its_room(values, bound):
    assert server(values)[1].get("GRAPHFERRY_CACHE_BYTES") == bound


def test_the_server_reads_the_variables_and_gets_no_flag_that_an_older_image_refuses(monkeypatch):
    values = {"server": {"runSeconds": 0.5, "workers": 3, "inProcess": True, "tuning": False}}
    values["server"] |= {"maxSequences": 2_000_000, "maxStateSize": "2Gi"}
    values["gpu"] = {"memory": "3Gi"}
    container, env, _ = server(values | {"tmp": {"volume": in_memory("1Gi")}})
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    read = serve.make_context("serve", container["args"][:]).params
    expected = {"run_seconds": 0.5, "workers": 3, "in_process": True, "memory_bytes": GI}
    expected |= {"max_sequences": 2_000_000, "max_state_bytes": 2 * GI, "tuning": False}
    expected["gpu_memory_bytes"] = 3 * GI
    assert expected.items() <= read.items()
    assert str(read["cache_dir"]) == "/var/cache/graphferry"
    released = {"demo", "poll-seconds", "host", "grpc-port", "http-port", "max-connection-seconds"}
    assert {flag[2:].partition("=")[0] for flag in container["args"]} == released | {"drain-seconds"}


def test_the_users_variables_and_volumes_keep_their_names():
    own = {"GRAPHFERRY_MEMORY_BYTES": "5", "GRAPHFERRY_WORKERS": "1", "TMPDIR": "/cache"}
    _, env, mounts = server(
        {
            "server": {"workers": 2},
            "env": [{"name": name, "value": value} for name, value in own.items()],
            "volumes": [{"name": "cache", "configMap": {"name": "mine"}}],
            "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
        }
    )
    assert own.items() <= env.items()
    assert mounts["/cache"] == {"configMap": {"name": "mine"}}


def test_an_upgrade_that_reuses_an_older_releases_values(tmp_path):
    """`--reuse-values` puts those in place of the chart's defaults."""
    file = shutil.copytree(CHART, tmp_path / "chart") / "values.yaml"
    older = yaml.safe_load(file.read_text())
    del older["cache"], older["tmp"], older["models"]["config"], older["models"]["configFile"]
    del older["gpu"]["memory"]
    for key in ("runSeconds", "workers", "inProcess", "tuning", "maxSequences", "maxStateSize"):
        del older["server"][key]
    file.write_text(yaml.safe_dump(older))
    assert server({}, chart=file.parent) == server({})
