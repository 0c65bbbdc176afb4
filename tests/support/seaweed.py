"""A real S3 server, SeaweedFS, that listens on loopback only. Its `weed` program must be on the PATH."""

import contextlib
import json
import shutil
import socket
import subprocess
import time

import boto3
import botocore.config
import botocore.exceptions

BUCKET, KEY, SECRET = "bucket", "test-key", "test-secret-not-for-logs"
READER = "test-reader"  # a key that may not write
_PORTS = [f"{service}.port{kind}" for service in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def s3_server(folder):
    """Yields a client with an empty BUCKET, and the environment variables that lead Beam to the same server."""
    assert shutil.which("weed"), "install SeaweedFS, for example: micromamba install -c conda-forge seaweedfs"
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    reader = {
        "name": "reader",
        "credentials": [{"accessKey": READER, "secretKey": SECRET}],
        "actions": ["Read", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [user, reader]}))
    command = [
        *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-s3", f"-s3.config={folder}/s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0", "-master.raftHashicorp"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    config = botocore.config.Config(retries={"mode": "standard", "max_attempts": 3}, proxies={})
    client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
        "s3", endpoint_url=environment["AWS_ENDPOINT_URL"], config=config
    )
    log = folder / "log.txt"
    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 90
            while not _takes_writes(client):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.2)
            yield client, environment
        finally:
            server.kill()


def _takes_writes(client):
    try:
        if not client.list_buckets().get("Buckets"):
            client.create_bucket(Bucket=BUCKET)
        client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
        return client.delete_object(Bucket=BUCKET, Key="ready")
    except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
        return None
