"""A real S3 server on loopback: SeaweedFS."""

import json
from contextlib import ExitStack
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from support.processes import free_ports, running
from support.serving import http_call

KEY, SECRET, BUCKET = "test-key", "test-secret", "models"


class S3Server:
    """Keeps its objects and its address from one start to the next."""

    def __init__(self, folder):
        self._folder, self._process = folder, ExitStack()
        flags = [
            f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
        ]
        self._ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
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
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1")  # a second takes 15 s

    def start(self):
        flags = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false -master.electionTimeout=1s"
        flags += " -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=1MiB"
        flags += " -filer.localSocket=filer.sock -s3 -s3.config=identities.json -s3.localSocket=s3.sock"
        flags += " -s3.port.iceberg=0 -master.resumeState=false"
        ports = (f"-{flag}={port}" for flag, port in self._ports.items())
        self._process.enter_context(
            running(self._folder, "weed", "server", *flags.split(), *ports, is_ready=self._takes_objects)
        )

    def stop(self):
        self._process.close()
        for flag, port in self._ports.items():  # no flag moves these
            Path(f"/tmp/seaweedfs-{flag.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def put(self, key, data):
        obstore.put(self._store, key, data)

    def upload(self, folder, prefix):
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

    def delete(self, key):
        obstore.delete(self._store, key)

    def _takes_objects(self):
        http_call(f"127.0.0.1:{self._ports['s3.port']}", "/status")
        try:
            self.put("started", b"yes")  # which also makes the bucket
        except (BaseError, OSError):
            return False
        return True
