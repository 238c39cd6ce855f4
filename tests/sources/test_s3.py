"""Against moto's server on loopback. Every URI names its credentials, region and endpoint."""

import gzip
import os
from urllib.parse import quote

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from tests.sources.reading import COLUMNS, CSV, ROWS, binary, expected, read, refusal

KEY_ID, SECRET = "TESTKEYID", "wombat/quokka+numbat"


@pytest.fixture(scope="module")
def uri():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
        _fill(endpoint)
        query = f"region=us-east-1&scheme=http&endpoint_override={endpoint}"
        yield lambda path, secret=SECRET: f"s3://{KEY_ID}:{secret}@{path}?{query}"
        server.stop()


def _fill(endpoint):
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=f"http://{endpoint}", aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET
    )
    client.create_bucket(Bucket="bucket")
    objects = {"a.csv": CSV, "me@home.csv.gz": gzip.compress(CSV.encode()), "bad.csv": CSV + "x,1\n"}
    objects |= {"cut.parquet": "PAR1", "out/_SUCCESS": "", "out/": ""}
    for label in (0, 1):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"score": [score for score, its in ROWS if its == label]}), sink)
        objects[f"out/label={label}/part-0.parquet"] = sink.getvalue().to_pybytes()
    for key, body in objects.items():
        client.put_object(Bucket="bucket", Key=key, Body=body)


@pytest.mark.parametrize("path", ["a.csv", "me@home.csv.gz", "?.csv", "out", "out/", "out/*/*.parquet", "**/part-*"])
def test_objects_folders_and_globs(uri, path):
    assert binary(uri(f"bucket/{path}"), threads=2) == expected()


def test_an_escaped_secret(uri):
    assert read(uri("bucket/a.csv", quote(SECRET, safe=""))) == list(zip(*COLUMNS.values(), strict=True))


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("bucket/bad.csv", "line 6"),
        ("bucket/cut.parquet", "cut off"),
        ("bucket/none.csv", "no such file"),
        ("bucket/*.tsv", "matches no file"),
        ("nobucket/a.csv", "no such file"),
        ("b*/a.csv", "one bucket"),
        ("b d/a.csv", "URI"),
    ],
)
def test_errors_name_the_object_and_never_the_credentials(uri, path, part):
    message = refusal(uri(path), f"s3://{path}", part)
    assert not any(word in message for word in (KEY_ID, "wombat", "numbat"))
