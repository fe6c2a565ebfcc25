"""A stand-in for the kubelet, which runs each Pod of a namespace as local processes.

It takes the Pod's own commands, environment, volumes, probes and way of stopping. It ignores images and
security contexts, and enforces no limit. In place of mounts and DNS, it rewrites paths and Services' names in
arguments and variables.
"""

import base64
import ipaddress
import os
import re
import secrets
import shutil
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.serving import http_call

_TICK_S = 0.1
# What an image would provide. Nothing else is inherited, least of all credentials.
_IMAGE_ENV = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "OMP_"))}
_IMAGE_ENV["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])


class Kubelet:
    """`claims` gives a folder for each claim's name, and `images` one for each image's /models."""

    def __init__(self, namespace, folder):
        self.namespace, self.folder, self.claims, self.images = namespace, folder, {}, {}
        network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"  # apart from other tests' Pods
        self.addresses = [f"{network}.{host}" for host in range(1, 17)]
        self.pods, self.is_closing = {}, threading.Event()
        self._threads, self._runs = ThreadPoolExecutor(len(self.addresses) + 1), []

    def __enter__(self):
        self._runs.append(self._threads.submit(self._watch))
        return self

    def __exit__(self, *_):
        self.is_closing.set()
        for run in self._runs:
            run.result()
        self._threads.shutdown()

    def _watch(self):
        while not self.is_closing.wait(_TICK_S):
            for manifest in self.namespace.request("GET", "pods")["items"]:
                if (uid := manifest["metadata"]["uid"]) not in self.pods:
                    self.pods[uid] = Pod(self, manifest, self.addresses[len(self.pods)])
                    self._runs.append(self._threads.submit(self.pods[uid].run))
                if "deletionTimestamp" in manifest["metadata"]:
                    self.pods[uid].is_deleted = True


class Pod:
    def __init__(self, kubelet, manifest, address):
        self._kubelet, self._api, self._spec = kubelet, kubelet.namespace.request, manifest["spec"]
        self.name, self.address = manifest["metadata"]["name"], address
        self.is_deleted, self.exit_status = False, None
        self._folder = kubelet.folder / manifest["metadata"]["uid"]
        self._folder.mkdir()
        (self._folder / "log").touch()
        self._config_maps = {}  # each one's name, by its volume's folder

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def run(self):
        # Without a node, a Pod would be deleted at once.
        self._api(
            "POST", f"pods/{self.name}/binding", {"metadata": {"name": self.name}, "target": {"name": "here"}}
        )
        try:
            volumes = {volume["name"]: self._volume(volume) for volume in self._spec.get("volumes", ())}
            for container in self._spec.get("initContainers", ()):
                assert self._start(container, volumes).wait() == 0, self.log
            (container,) = self._spec["containers"]
            process = self._start(container, volumes)
            try:
                self._supervise(container, process)
            finally:
                process.kill()
                self.exit_status = process.wait()
        finally:
            print(f"--- {self.name} ended with {self.exit_status}\n{self.log}")
            self._report("Succeeded" if self.exit_status == 0 else "Failed", is_ready=False)
        if self.is_deleted:
            self._api("DELETE", f"pods/{self.name}?gracePeriodSeconds=0")

    def _supervise(self, container, process):
        kinds = ("startup", "readiness", "liveness")
        startup, readiness, liveness = (_Probe(container, kind, self.address) for kind in kinds)
        reported = None
        while process.poll() is None and not self.is_deleted:
            if self._kubelet.is_closing.wait(_TICK_S):
                return
            self._update_config_maps()
            has_started = startup.verdict or startup.poll()
            if has_started is False or (has_started and liveness.poll() is False):
                raise AssertionError(f"{self.name} failed a probe:\n{self.log}")
            if (is_ready := bool(has_started and readiness.poll())) != reported:
                self._report("Running", reported := is_ready)
        if process.poll() is None:
            delay = container.get("lifecycle", {}).get("preStop", {"sleep": {"seconds": 0}})["sleep"][
                "seconds"
            ]
            self._kubelet.is_closing.wait(delay)
            process.terminate()
            process.wait(self._spec["terminationGracePeriodSeconds"] - delay)

    def _report(self, phase, is_ready):
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        conditions = [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}]
        status = {"phase": phase, "podIP": self.address, "conditions": conditions}
        self._api("PATCH", f"pods/{self.name}/status", {"status": status})

    def _volume(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            return self._kubelet.claims[claim["claimName"]]
        (folder := self._folder / volume["name"]).mkdir()
        if "configMap" in volume:
            self._config_maps[folder] = volume["configMap"]["name"]
            self._update_config_maps()
        elif "emptyDir" not in volume:
            secret = self._secret(volume["secret"]["secretName"])
            for item in volume["secret"].get("items") or ({"key": key, "path": key} for key in secret):
                (folder / item["path"]).write_text(secret[item["key"]])
        return folder

    def _update_config_maps(self):
        """Each file is a link through `..data`, itself a link to a folder that every change replaces."""
        for folder, name in self._config_maps.items():
            config_map = self._api("GET", f"configmaps/{name}")
            if (edition := folder / f"..{config_map['metadata']['resourceVersion']}").exists():
                continue
            former = [each for each in folder.iterdir() if not each.is_symlink()]
            edition.mkdir()
            for key, text in config_map["data"].items():
                (edition / key).write_text(text)
                if not (folder / key).is_symlink():
                    (folder / key).symlink_to(f"..data/{key}")
            (folder / "..data_tmp").symlink_to(edition.name)
            (folder / "..data_tmp").replace(folder / "..data")
            for each in former:
                shutil.rmtree(each)

    def _secret(self, name):
        data = self._api("GET", f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _start(self, container, volumes):
        places = (
            {"/models": self._kubelet.images[image]}
            if (image := container["image"]) in self._kubelet.images
            else {}
        )
        places |= {mount["mountPath"]: volumes[mount["name"]] for mount in container.get("volumeMounts", ())}
        env = {}
        for source in container.get("envFrom", ()):
            env |= self._secret(source["secretRef"]["name"])
        for variable in container.get("env", ()):
            env[variable["name"]] = self._value(variable, container, env, places)
        command = [
            self._localize(word, env, places) for word in container["command"] + container.get("args", [])
        ]
        for word in command:
            if word.startswith("--host="):
                assert ipaddress.ip_address(word.removeprefix("--host=")).is_loopback, (
                    "tests stay on loopback"
                )
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(command, env=_IMAGE_ENV | env, cwd=self._folder, stdout=log, stderr=log)

    def _value(self, variable, container, env, places):
        match variable.get("valueFrom"):
            case None:
                return self._localize(variable.get("value", ""), env, places)
            case {"fieldRef": {"fieldPath": "status.podIP"}}:
                return self.address
            case {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1"}}:
                return str(int(container["resources"]["limits"]["memory"].removesuffix("Gi")) << 30)
            case {"secretKeyRef": {"name": name, "key": key}}:
                return self._secret(name)[key]
        raise NotImplementedError(variable)

    def _localize(self, text, env, places):
        text = re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)
        namespace = self._kubelet.namespace
        if service := re.fullmatch(rf"([-\w]+)\.{namespace.name}\.svc:(\d+)", text):
            return endpoints(namespace, service[1], int(service[2]))[0]
        for path, folder in places.items():
            if match := re.fullmatch(rf"(--[-\w]+=)?{path}(/.*)?", text):
                return f"{match[1] or ''}{folder}{match[2] or ''}"
        return text


class _Probe:
    """Its verdict is None until it has passed, or has failed often enough."""

    def __init__(self, container, kind, address):
        self._container, self._spec, self._address = container, container.get(f"{kind}Probe"), address
        self.verdict, self._failures, self._due = None if self._spec else True, 0, 0

    def poll(self):
        if self._spec and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._spec["periodSeconds"]
            self._failures = 0 if self._passes(self._spec["httpGet"]) else self._failures + 1
            if not 0 < self._failures < self._spec["failureThreshold"]:
                self.verdict = not self._failures
        return self.verdict

    def _passes(self, get):
        tls = ssl._create_unverified_context() if get["scheme"] == "HTTPS" else None  # as the kubelet does
        try:
            address = f"{self._address}:{_port(self._container, get['port'])}"
            return 200 <= http_call(address, get["path"], tls=tls)[0] < 400
        except OSError:
            return False


def endpoints(namespace, service, port):
    """Return the addresses behind a Service's port, which is given by name or number."""
    ports = namespace.request("GET", f"services/{service}")["spec"]["ports"]
    (target,) = (each["targetPort"] for each in ports if port in (each["name"], each["port"]))
    pods = namespace.pods_behind(service)
    return [f"{pod['status']['podIP']}:{_port(pod['spec']['containers'][0], target)}" for pod in pods]


def _port(container, name):
    (number,) = (port["containerPort"] for port in container["ports"] if port["name"] == name)
    return number
