"""A real S3 server on loopback: SeaweedFS."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from support.processes import free_ports, running
from support.serving import http_call

KEY, SECRET, BUCKET = "test-key", "test-secret", "models"


class S3Server:
    """Its S3 port is a process of its own, since the storage behind it takes 20 s to start."""

    def __init__(self, folder):
        self._folder, self._storage, self._gateway = folder, ExitStack(), ExitStack()
        parts, ports = ("master", "volume", "filer", "s3"), free_ports(8)
        self._http, self._grpc = (dict(zip(parts, half, strict=True)) for half in (ports[:4], ports[4:]))
        endpoint = f"http://127.0.0.1:{self._http['s3']}"
        # With no keys, a client would look for a cloud's metadata address.
        self.env = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
        self.env |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
        self._store = S3Store(
            BUCKET,
            access_key_id=KEY,
            secret_access_key=SECRET,
            endpoint=endpoint,
            client_options={"allow_http": True},
        )

    def __enter__(self):
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (self._folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        flags = """-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false
            -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=1MiB
            -filer -filer.localSocket=filer.sock""".split()
        for part in ("master", "volume", "filer"):
            flags += [f"-{part}.port={self._http[part]}", f"-{part}.port.grpc={self._grpc[part]}"]
        with ExitStack() as stack:
            for part, port in self._grpc.items():  # no flag moves these
                stack.callback(Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink, missing_ok=True)
            is_ready = partial(http_call, f"127.0.0.1:{self._http['filer']}", "/healthz")
            stack.enter_context(running(self._folder, "weed", "server", *flags, is_ready=is_ready))
            stack.callback(self.stop)
            self.start()
            self._storage = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._storage.close()

    def start(self):
        flags = f"""-ip.bind=127.0.0.1 -port={self._http["s3"]} -port.grpc={self._grpc["s3"]} -port.iceberg=0
            -filer=127.0.0.1:{self._http["filer"]}.{self._grpc["filer"]}
            -config=identities.json -localSocket=s3.sock"""
        self._gateway.enter_context(
            running(self._folder, "weed", "s3", *flags.split(), is_ready=self._takes_objects)
        )

    def stop(self):
        self._gateway.close()

    def put(self, key, data):
        obstore.put(self._store, key, data)

    def upload(self, folder, prefix):
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

    def delete(self, key):
        obstore.delete(self._store, key)

    def _takes_objects(self):
        http_call(f"127.0.0.1:{self._http['s3']}", "/status")
        try:
            self.put("started", b"yes")  # which also makes the bucket
        except (BaseError, OSError):
            return False
        return True
