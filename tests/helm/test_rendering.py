"""What the chart makes of its values, where no control plane is needed to tell."""

import json
import re
import subprocess
import tomllib

import pytest
import yaml

from support.chart import CHART, Refused, render
from support.processes import tool
from support.serving import adder, http_call, serve, write_model

DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
SCHEMA = json.loads((CHART / "values.schema.json").read_text())


def server_pod(objects):
    return objects["Deployment", "ocr"]["spec"]["template"]


def selects(selector, metadata):
    return selector["matchLabels"].items() <= metadata["labels"].items()


def example(name):
    return render(yaml.safe_load((CHART / f"ci/{name}-values.yaml").read_text()))


def test_lint_and_versions():
    subprocess.run([tool("helm"), "lint", "--strict", CHART], check=True)
    project = tomllib.loads((CHART.parents[1] / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]
    assert SCHEMA["properties"].keys() - {"global"} == DEFAULTS.keys()


def test_a_misspelt_key_is_refused_in_every_group():
    groups = [name for name, schema in SCHEMA["properties"].items() if "properties" in schema]
    with pytest.raises(Refused) as refusal:
        render({"replicaCount": 2} | {name: {f"{name}Typo": 1} for name in groups})
    assert len(groups) > 10
    assert all(f"{name}Typo" in str(refusal.value) for name in groups)
    assert "replicaCount" in str(refusal.value)


MISTAKES = {
    "these are set: models.url, models.claim": {"models": {"url": "s3://b/m", "claim": "c"}},
    "models.path needs": {"models": {"path": "x"}},
    "models.path": {"models": {"claim": "c", "path": "../secrets"}},
    "models.url": {"models": {"url": "bucket/models"}},
    "models.config or models.configFile": {"models": {"claim": "c", "config": "a", "configFile": "b"}},
    "models.configFile needs": {"models": {"configFile": "models.config"}},
    "models.configFile": {"models": {"claim": "c", "configFile": "../secrets"}},
    "models.name must be empty": {"models": {"config": "a", "name": "b"}},
    "but not both": {"cache": {"claim": "c", "volume": {"emptyDir": {}}}},
    "must differ from models.claim": {"cache": {"claim": "c"}, "models": {"claim": "c"}},
    "is not a size": {"resources": {"limits": {"memory": "2GB"}}},
    "must differ": {"server": {"grpcPort": 8000}},
    "needs tls.secret": {"tls": {"clientSecret": "c"}},
    "serviceAccount.name must be empty": {"serviceAccount": {"name": "a", "annotations": {"b": "c"}}},
    "must name a Gateway": {"route": {"enabled": True}},
    "ingress.host must be set": {"ingress": {"enabled": True}},
    "needs cpuPercent or": {"autoscaling": {"enabled": True, "cpuPercent": 0}},
    "needs resources.requests.cpu": {"autoscaling": {"enabled": True}, "resources": None},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(Refused, match=message):
        render(MISTAKES[message])


def test_users_text_stays_text():
    text = "no\" }\n---\n# {{ fail 'x' }} é: [\U0001f600"
    objects = render(
        {
            "image": {"tag": text},
            "models": {"image": text, "path": text, "name": text},
            "token": {"secret": "123", "key": "null"},
            "env": [{"name": "A", "value": text}],
            "podAnnotations": {"note": text},
            "podLabels": {"app.kubernetes.io/component": "mine", "on": "true"},
            "ingress": {"enabled": True, "host": "*.example.com", "annotations": {"note": text}},
        }
    )
    pod = server_pod(objects)
    (container,) = pod["spec"]["containers"]
    assert container["args"][:2] == [f"/models/{text}", f"--name={text}"]
    assert (container["image"], container["env"][-1]["value"]) == (f"graphferry:{text}", text)
    assert pod["spec"]["initContainers"][0]["image"] == pod["metadata"]["annotations"]["note"] == text
    assert pod["spec"]["volumes"][-1]["secret"] == {
        "secretName": "123",
        "items": [{"key": "null", "path": "token"}],
    }
    assert selects(objects["Deployment", "ocr"]["spec"]["selector"], pod["metadata"])
    assert pod["metadata"]["labels"]["on"] == "true"
    assert objects["Ingress", "ocr"]["spec"]["rules"][0]["host"] == "*.example.com"


def test_every_container_has_a_read_only_root():
    for objects in map(example, ("public", "mutual-tls")):
        spec = server_pod(objects)["spec"]
        containers = (
            spec["initContainers"] + spec["containers"] + objects["Pod", "ocr-test"]["spec"]["containers"]
        )
        assert [each["securityContext"]["readOnlyRootFilesystem"] for each in containers] == [True] * 3


def test_pipelines_are_built_only_if_asked_for():
    for name, is_asked_for in (("public", True), ("gpu", False)):
        (container,) = server_pod(example(name))["spec"]["containers"]
        assert ("--pipeline" in container["args"]) == is_asked_for


def test_a_models_config_in_the_values_changes_with_no_rollout_unless_nothing_polls():
    text = 'a: "{{ fail }}"\r\n---\n\t# é $(HOME)\n'
    objects = render({"models": {"config": text}})
    assert objects["ConfigMap", "ocr-models"]["data"] == {"models.config": text}
    assert server_pod(objects) == server_pod(render({"models": {"config": "other"}}))
    (container,) = server_pod(objects)["spec"]["containers"]
    assert not any("subPath" in mount for mount in container["volumeMounts"])
    first, second = (server_pod(render({"models": {"config": each, "pollSeconds": 0}})) for each in "ab")
    assert first != second


def test_a_models_config_on_the_volume():
    objects = render({"models": {"claim": "c", "configFile": "live/models.config"}})
    (container,) = server_pod(objects)["spec"]["containers"]
    assert container["args"][:2] == ["/models/live/models.config", "--model-config"]


def test_an_ingress_admits_both_rest_protocols():
    (rule,) = example("public")["Ingress", "ocr"]["spec"]["rules"]
    ports = {each["path"]: each["backend"]["service"]["port"]["name"] for each in rule["http"]["paths"]}
    assert ports == {"/v2": "http", "/v1/models": "http"}


def test_a_gpu():
    objects = example("gpu")
    spec = server_pod(objects)["spec"]
    (container,) = spec["containers"]
    assert container["resources"]["limits"] == {"cpu": 4, "memory": "8Gi", "nvidia.com/gpu": 1}
    assert container["image"].endswith("-cuda")
    assert "--device=cuda" in container["args"]
    assert (spec["runtimeClassName"], [each["key"] for each in spec["tolerations"]]) == (
        "nvidia",
        ["dedicated", "nvidia.com/gpu"],
    )
    (target,) = objects["HorizontalPodAutoscaler", "ocr"]["spec"]["metrics"]
    assert target["pods"]["target"]["averageValue"] == "50m"
    assert "replicas" not in objects["Deployment", "ocr"]["spec"]  # or each upgrade would undo the autoscaler


def test_selectors_find_the_servers_and_not_the_test():
    objects = example("mutual-tls") | example("bucket")
    pod, test = server_pod(objects), objects["Pod", "ocr-test"]
    policy = objects["NetworkPolicy", "ocr"]["spec"]
    for selector in (
        {"matchLabels": objects["Service", "ocr"]["spec"]["selector"]},
        objects["PodDisruptionBudget", "ocr"]["spec"]["selector"],
        pod["spec"]["topologySpreadConstraints"][0]["labelSelector"],
        policy["podSelector"],
    ):
        assert selects(selector, pod["metadata"])
        assert not selects(selector, test["metadata"])
    assert selects(policy["ingress"][0]["from"][0]["podSelector"], test["metadata"])


def test_the_route_and_the_monitor():
    objects = render(
        {
            "server": {"grpcPort": 9001},
            "route": {"enabled": True, "parentRefs": [{"name": "public"}], "hostnames": ["ocr.example.com"]},
            "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
            "token": {"secret": "token"},
            "tls": {"secret": "server", "clientSecret": "caller"},
        }
    )
    route = objects["HTTPRoute", "ocr"]["spec"]
    assert (route["parentRefs"], route["hostnames"]) == ([{"name": "public"}], ["ocr.example.com"])
    ports = {
        match["path"]["value"]: rule["backendRefs"] for rule in route["rules"] for match in rule["matches"]
    }
    assert ports == {
        "/inference.GRPCInferenceService": [{"name": "ocr", "port": 9001}],
        "/tensorflow.serving.PredictionService": [{"name": "ocr", "port": 9001}],
        "/tensorflow.serving.ModelService": [{"name": "ocr", "port": 9001}],
        "/v2": [{"name": "ocr", "port": 8000}],
        "/v1/models": [{"name": "ocr", "port": 8000}],
    }

    monitor = objects["ServiceMonitor", "ocr"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    services = [each["metadata"] for (kind, _), each in objects.items() if kind == "Service"]
    assert [each["name"] for each in services if selects(monitor["spec"]["selector"], each)] == ["ocr"]
    (endpoint,) = monitor["spec"]["endpoints"]
    assert endpoint["authorization"] == {"credentials": {"name": "token", "key": "token"}}
    assert (endpoint["scheme"], endpoint["tlsConfig"]["serverName"]) == ("https", "ocr.shop.svc")
    assert endpoint["tlsConfig"]["keySecret"] == {"name": "caller", "key": "tls.key"}


def test_the_dashboard_asks_for_metrics_that_the_server_has(tmp_path):
    (text,) = example("bucket")["ConfigMap", "ocr-dashboard"]["data"].values()
    queries = [panel["targets"][0]["expr"] for panel in json.loads(text)["panels"]]
    asked = [re.findall(r'(\w+)\{namespace="shop", service="ocr"', query) for query in queries]
    assert len(asked) == 11
    assert all(asked)
    with serve(write_model(tmp_path / "add.onnx", adder(1))) as server:
        offered = re.findall(
            r"(?m)^(?:# TYPE )?(\w+)", http_call(server.http_address, "/metrics")[1].decode()
        )
    assert set().union(*asked) <= set(offered)
