"""moto's server on loopback, with one bucket. Every URI names its credentials, region and endpoint."""

import os
from contextlib import contextmanager
from typing import Any, NamedTuple

import pytest

boto3 = pytest.importorskip("boto3")
ThreadedMotoServer = pytest.importorskip("moto.server").ThreadedMotoServer

KEY_ID, SECRET = "TESTKEYID", "wombat/quokka+numbat"


class Server(NamedTuple):
    endpoint: str
    client: Any

    def uri(self, path, secret=SECRET):
        return f"s3://{KEY_ID}:{secret}@{path}?region=us-east-1&scheme=http&endpoint_override={self.endpoint}"


@contextmanager
def serving():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
        client = boto3.client(
            "s3", "us-east-1", endpoint_url=f"http://{endpoint}", aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET
        )
        client.create_bucket(Bucket="bucket")
        yield Server(endpoint, client)
        server.stop()
