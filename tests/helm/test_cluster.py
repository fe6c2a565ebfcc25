"""The chart, against a real control plane."""

import json
import re
import ssl
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import numpy as np
import pytest
import tritonclient.grpc as triton
import trustme
from tritonclient.utils import InferenceServerException

from graphferry import demo
from support.chart import CHART
from support.control_plane import control_plane
from support.kubelet import Kubelet, endpoints
from support.processes import free_ports
from support.serving import COUNTER, PATIENCE_S, adder, http_call, tensors, wait_until, write_model

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="each Pod takes a loopback address of its own"
)

VALUE_FILES = [CHART / "values.yaml", *sorted(CHART.glob("ci/*-values.yaml"))]
STRICT_DRY_RUN = ["apply", "--dry-run=server", "--warnings-as-errors", "--filename=-"]
ROUTING_LAG_S = 1


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest.fixture
def namespace(plane):
    return plane.new_namespace()


@pytest.fixture
def kubelet(namespace, tmp_path_factory):
    with Kubelet(namespace, tmp_path_factory.mktemp("pods")) as kubelet:
        yield kubelet


@pytest.fixture
def deploy(namespace, kubelet):
    grpc_port, http_port = free_ports(2)

    def deploy(action, server=(), **values):
        """Install or upgrade the release "ocr", with each Pod on its own address. Return the notes."""
        values["server"] = {"host": "$(POD_IP)", "grpcPort": grpc_port, "httpPort": http_port, **dict(server)}
        values["env"] = [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]
        flags = ["--values=-", "--wait", f"--timeout={2 * PATIENCE_S}s"]
        return namespace.run("helm", action, "ocr", CHART, *flags, stdin=json.dumps(values))

    return deploy


def admit(namespace, *flags):
    """Dry-run every object, the Pod of `helm test` among them. That needs its account to exist."""
    namespace.request("POST", "serviceaccounts", {"metadata": {"name": "ocr"}})
    manifests = namespace.run("helm", "template", "ocr", CHART, *flags)
    return namespace.run("kubectl", *STRICT_DRY_RUN, "--server-side", stdin=manifests)


def helm_test(namespace, kubelet):
    namespace.run("helm", "test", "ocr", f"--timeout={PATIENCE_S}s")
    return [pod for pod in kubelet.pods.values() if pod.name == "ocr-test"][-1].log


@pytest.mark.parametrize("file", VALUE_FILES, ids=lambda file: file.stem)
def test_restricted_admits_it_without_a_warning(namespace, file):
    admitted = admit(namespace, "--values", file)
    assert {"deployment.apps/ocr", "pod/ocr-test", "service/ocr-headless"} <= set(admitted.split())


def test_that_admission_refuses_an_unsafe_deployment(namespace):
    with pytest.raises(AssertionError, match=r"would violate PodSecurity.*hostPath"):
        admit(namespace, "--set=models.volume.hostPath.path=/srv")


def test_a_first_install_answers(namespace, kubelet, deploy):
    notes = deploy("install")
    (address,) = endpoints(namespace, "ocr", "grpc")
    with triton.InferenceServerClient(address) as client:
        answer = client.infer("demo", tensors(image=demo.paint(demo.EXAMPLE)[None]))
    assert demo.matches(answer.as_numpy("detections"), demo.EXAMPLE)
    assert "demo answers {'detections': [" in helm_test(namespace, kubelet)

    (address,) = endpoints(namespace, "ocr", "http")
    script, route = re.search(r"python3 -c '(.+)' \|\n +curl -d @- http://[^/]+(\S+)", notes).groups()
    status, body = http_call(address, route, subprocess.check_output([sys.executable, "-c", script]))
    assert status == 200, body
    found = np.reshape(json.loads(body)["outputs"][0]["data"], (-1, 6))
    assert demo.matches(found, [demo.Rectangle(demo.COLOURS.index("red"), (8, 4, 18, 14))])


def test_an_upgrade_under_load_loses_no_call(namespace, kubelet, deploy, tmp_path):
    for release, amount in (("old", 1), ("new", 2)):
        write_model(tmp_path / release / "add/1/model.onnx", adder(amount))
        write_model(tmp_path / release / "count/1/model.onnx", COUNTER)
    kubelet.claims["models"] = tmp_path
    settings = {"replicas": 2, "server": {"maxConnectionSeconds": 2}}
    deploy("install", models={"claim": "models", "path": "old"}, **settings)
    old_pods, routes = list(kubelet.pods.values()), [endpoints(namespace, "ocr-headless", "grpc")]
    answers, is_over = Counter(), Event()

    def follow_the_ready_pods():
        while not is_over.is_set():
            ready = endpoints(namespace, "ocr-headless", "grpc")
            time.sleep(ROUTING_LAG_S)  # as DNS and kube-proxy lag
            routes.append(ready)

    def call(caller):
        with ExitStack() as stack:
            clients = {}
            while not is_over.wait(0.01):
                for address in routes[-1]:
                    if address not in clients:
                        clients[address] = stack.enter_context(triton.InferenceServerClient(address))
                    answers[caller, address, one_answer(clients[address])] += 1

    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(follow_the_ready_pods), *(threads.submit(call, caller) for caller in range(3))]
        try:
            wait_until(lambda: len(answers) >= 6)
            deploy("upgrade", models={"claim": "models", "path": "new"}, **settings)
            wait_until(lambda: all(pod.exit_status is not None for pod in old_pods))
            wait_until(lambda: len(answers) >= 12)
        finally:
            is_over.set()
    for run in runs:
        run.result()
    print(answers.total(), "pairs of calls")
    assert Counter(answer for _, _, answer in answers) == {1: 6, 2: 6}  # each caller, at each of four Pods
    assert min(map(len, routes)) >= 2
    assert [pod.exit_status for pod in old_pods] == [0, 0]


def one_answer(client):
    """Return what the model adds, after a slower call, or else the failure."""
    try:
        assert client.infer("count", tensors(steps=np.array(2000))).as_numpy("total") == 2000
        return client.infer("add", tensors(x=np.zeros((1, 2), np.float32))).as_numpy("y")[0, 0].item()
    except InferenceServerException as error:
        return str(error)


def test_an_upgrade_of_a_models_config_restarts_nothing(namespace, kubelet, deploy, tmp_path):
    for version in (1, 2):
        write_model(tmp_path / f"{version}/model.onnx", adder(version))

    def pin(action, version):
        policy = f"model_version_policy {{ specific {{ versions: {version} }} }}"
        model = f'name: "add" base_path: "{tmp_path}" model_platform: "tensorflow" {policy}'
        deploy(action, models={"config": f"model_config_list {{ config {{ {model} }} }}", "pollSeconds": 0.1})

    def predictions():
        (address,) = endpoints(namespace, "ocr", "http")
        return json.loads(http_call(address, "/v1/models/add:predict", {"instances": [[0, 0]]})[1])

    pin("install", 2)
    assert predictions() == {"predictions": [[2, 2]]}
    pin("upgrade", 1)
    wait_until(lambda: predictions() == {"predictions": [[1, 1]]})
    assert len(kubelet.pods) == 1


def test_a_model_from_an_image_behind_a_token_and_mutual_tls(namespace, kubelet, deploy, tmp_path):
    name = 'a: "b" $(TMPDIR) #c'  # stays text on its way through YAML and the kubelet
    write_model(tmp_path / "image/3/model.onnx", adder(5))
    kubelet.images["example/model:1"] = tmp_path / "image"
    servers, callers = trustme.CA(), trustme.CA()
    secrets = {"token": {"bearer": "sesame\n"}, "settings": {"GRAPHFERRY_THREADS": "3"}}
    for secret, authority, names in (("server", servers, kubelet.addresses), ("caller", callers, ["caller"])):
        pair = authority.issue_cert(*names)
        pems = {
            "tls.crt": pair.cert_chain_pems[0],
            "tls.key": pair.private_key_pem,
            "ca.crt": authority.cert_pem,
        }
        secrets[secret] = {key: pem.bytes().decode() for key, pem in pems.items()}
    for secret, data in secrets.items():
        namespace.request("POST", "secrets", {"metadata": {"name": secret}, "stringData": data})
    deploy(
        "install",
        models={"image": "example/model:1", "name": name},
        token={"secret": "token", "key": "bearer"},
        tls={"secret": "server", "clientSecret": "caller"},
        envFrom=[{"secretRef": {"name": "settings"}}],
    )
    assert "with 3 thread(s)" in next(iter(kubelet.pods.values())).log
    assert helm_test(namespace, kubelet) == f"{name} answers {{'y': [1, 2]}}\n"

    (address,), token = endpoints(namespace, "ocr", "http"), {"authorization": "Bearer sesame"}
    servers.configure_trust(tls := ssl.create_default_context())
    assert http_call(address, "/metrics", headers=token, tls=tls)[0] == 401
    callers.issue_cert("caller").configure_cert(tls)
    assert http_call(address, "/metrics", tls=tls)[0] == 401
    assert http_call(address, "/metrics", headers=token, tls=tls)[0] == 200
