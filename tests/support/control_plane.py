"""A real Kubernetes control plane on loopback. It has no nodes: see `kubelet`."""

import http.client
import json
import os
import secrets
import ssl
import subprocess
from contextlib import closing, contextmanager

import trustme

from support.processes import free_ports, running, tool
from support.serving import PATIENCE_S, wait_until


class ControlPlane:
    def __init__(self, folder, port):
        self._folder, self._port, self._token = folder, port, secrets.token_hex(16)
        authority, self._tls = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(self._tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    def request(self, method, route, body=None):
        """Return the API's answer, or None if there is no such object."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"authorization": f"Bearer {self._token}", "content-type": kind}
        api = http.client.HTTPSConnection("127.0.0.1", self._port, timeout=PATIENCE_S, context=self._tls)
        with closing(api):
            api.request(method, route, body and json.dumps(body), headers)
            response = api.getresponse()
            text = response.read().decode()
        if response.status == 404:
            return None
        if response.status >= 300:
            raise OSError(f"{method} {route}: {text}")
        return json.loads(text) if text.startswith("{") else text

    def new_namespace(self):
        """Return one that enforces, and warns by, the "restricted" Pod Security Standard."""
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        made = self.request(
            "POST", "/api/v1/namespaces", {"metadata": {"generateName": "n", "labels": labels}}
        )
        namespace = Namespace(self, made["metadata"]["name"], self._folder)
        wait_until(lambda: namespace.request("GET", "serviceaccounts/default"))  # the controllers are at work
        return namespace


class Namespace:
    def __init__(self, plane, name, folder):
        self._plane, self.name, self._folder = plane, name, folder

    def request(self, method, route, body=None):
        return self._plane.request(method, f"/api/v1/namespaces/{self.name}/{route}", body)

    def run(self, name, *arguments, stdin=None):
        """Return what kubectl or helm prints. It sees none of the user's clusters or settings."""
        own = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "KUBECONFIG": str(self._folder / "kubeconfig"),
        }
        command = [tool(name), "--namespace", self.name, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, env=own, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pods_behind(self, service):
        """Return the Pods that a Service would send new calls to."""
        selector = self.request("GET", f"services/{service}")["spec"]["selector"]
        return [
            pod
            for pod in self.request("GET", "pods")["items"]
            if selector.items() <= pod["metadata"]["labels"].items()
            and "deletionTimestamp" not in pod["metadata"]
            and any(
                (c["type"], c["status"]) == ("Ready", "True") for c in pod["status"].get("conditions", ())
            )
        ]


@contextmanager
def control_plane(folder):
    client_port, peer_port, port = free_ports(3)
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    plane = ControlPlane(folder, port)
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients}
        --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    api = f"""--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port}
        --tls-cert-file=server.pem --tls-private-key-file=server.pem --cert-dir=. --token-auth-file=tokens.csv
        --authorization-mode=RBAC --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --service-account-issuer=test --service-account-key-file=server.pem
        --service-account-signing-key-file=server.pem"""
    controllers = """--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
        --flex-volume-plugin-dir=flex --controllers=deployment,replicaset,serviceaccount"""
    with (
        running(folder, "etcd", *etcd.split()),
        running(folder, "kube-apiserver", *api.split(), is_ready=lambda: plane.request("GET", "/readyz")),
        running(folder, "kube-controller-manager", *controllers.split()),
    ):
        yield plane
