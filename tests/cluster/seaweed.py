"""An S3 server for the tests, and a count of what is fetched."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from unittest.mock import patch

import fsspec
from s3fs import S3FileSystem

from tests.cluster.processes import addresses, free_ports, started, until


@contextmanager
def serving(folder):
    """The address of a SeaweedFS on loopback that demands the tests' keys, and has the bucket my-bucket."""
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    private = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"]
    small = [
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
        f"-dir={folder}",
        f"-s3.config={folder}/s3.json",
    ]
    flags = [*private, *small, *(f"-{name}={port}" for name, port in ports.items())]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

    with started("weed", "server", "-s3", *flags, cwd=folder, stderr=subprocess.DEVNULL) as server:
        until(listening)
        assert addresses(server) == {"127.0.0.1"}
        address = f"http://127.0.0.1:{ports['s3.port']}"
        fsspec.filesystem("s3", endpoint_url=address).mkdir("my-bucket")
        yield address


@contextmanager
def fetches():
    """A list that gets the size of each answer to this process's requests for objects."""
    sizes, call = [], S3FileSystem._call_s3

    async def counting(self, method, *arguments, **options):
        answer = await call(self, method, *arguments, **options)
        sizes.append(answer["ContentLength"] if method == "get_object" else 0)
        return answer

    with patch.object(S3FileSystem, "_call_s3", counting):
        yield sizes
