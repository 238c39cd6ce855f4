"""Against moto's server on loopback. Every URI names its credentials, region and endpoint."""

import gzip
from urllib.parse import quote

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from tests.sources.reading import COLUMNS, CSV, ROWS, binary, expected, refusal
from tests.sources.s3_server import KEY_ID, SECRET, serving
from tests.sources.test_arrow import VERSIONS, scores_if
from tests.sources.test_commit_logs import COMMITTED, PART, TABLES, UNCOMMITTED, UNREAD_TABLES
from tests.sources.test_excel import CLEAN, workbook_bytes

pytestmark = pytest.mark.s3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving() as server:
        _fill(server.client, tmp_path_factory.mktemp("delta"))
        yield server


@pytest.fixture
def uri(server):
    return server.uri


def _fill(client, folder):
    objects = {"a.csv": CSV, "me@home.csv.gz": gzip.compress(CSV.encode()), "bad.csv": CSV + "x,1\n"}
    objects |= {"cut.parquet": "PAR1", "out/_SUCCESS": "", "out/": ""}
    objects |= {"odd/a[1].csv": CSV, "odd/a1.csv": CSV + "1,0\n", "odd/b[1]/a.csv": CSV, "odd/b1/a.csv": CSV + "1,0\n"}
    objects |= {"marked": "", "marked/day=1": "", "marked/day=1/a.csv": CSV, "empty.csv": ""}
    objects |= {"both.csv": CSV + "1,0\n", "both.csv/a.csv": CSV}
    for at, logs in enumerate((UNCOMMITTED | COMMITTED).values()):
        objects |= {f"jobs/{at}/{name}": text for name, text in {f"day=1/{PART}": CSV, **logs}.items()}
    for at, log in enumerate(TABLES):
        objects |= {f"tables/{at}/{log}": "{}", f"tables/{at}/data/day=1/part-0.csv": CSV}
    for label in (0, 1):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"score": [score for score, its in ROWS if its == label]}), sink)
        objects[f"out/label={label}/part-0.parquet"] = sink.getvalue().to_pybytes()
    deltalake.write_deltalake(folder, pa.table({"score": [9.0], "label": [1]}))
    deltalake.write_deltalake(folder, pa.table(COLUMNS), mode="overwrite")
    for name in ("delta", "delta #1, 100%", "delta%20b"):
        objects |= {f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in folder.rglob("*.*")}
    objects |= {"sheet.xlsx": workbook_bytes({"Scores": CLEAN}), "score.npy": b"\x93NUMPY"}
    for key, body in objects.items():
        client.put_object(Bucket="bucket", Key=key, Body=body)


@pytest.mark.parametrize(
    "path", ["a.csv", "me@home.csv.gz", "?.csv", "out", "out/", "out/*/*.parquet", "**/part-?.parquet"]
)
def test_objects_folders_and_globs(uri, path):
    assert binary(uri(f"bucket/{path}"), threads=2) == expected()


@pytest.mark.parametrize("path", ["odd/a[1].csv", "odd/b[1]", "marked", "marked/day=1", "marked/*/*.csv", "both.csv/"])
def test_names_that_could_be_read_in_two_ways(uri, path):
    assert binary(uri(f"bucket/{path}")) == expected()


def test_an_object_with_rows_wins_over_the_folder_of_its_name(uri):
    assert binary(uri("bucket/both.csv")) == expected([*ROWS, (1, 0)])


@pytest.mark.parametrize(("at", "log"), list(enumerate(TABLES)))
@pytest.mark.parametrize("path", ["data", "**/*.csv", "data/day=1/part-0.csv"])
def test_objects_inside_a_table(uri, at, log, path):
    refusal(uri(f"bucket/tables/{at}/{path}"), f"s3://bucket/tables/{at}", TABLES[log], "--allow table-files")


@pytest.mark.parametrize(("at", "case"), list(enumerate(UNCOMMITTED | COMMITTED)))
def test_an_engines_objects_are_read_only_if_they_are_committed(uri, at, case):
    if case in UNCOMMITTED:
        refusal(uri(f"bucket/jobs/{at}"), "--allow table-files")
    else:
        assert binary(uri(f"bucket/jobs/{at}")) == expected()


@pytest.mark.parametrize(("at", "log"), [(at, log) for at, log in enumerate(TABLES) if log in UNREAD_TABLES])
def test_a_whole_table_is_refused(uri, at, log):
    refusal(uri(f"bucket/tables/{at}"), TABLES[log])


@pytest.mark.parametrize("path", ["delta", "delta/", "delta #1, 100%", "sheet.xlsx"])
def test_a_delta_table_and_a_workbook(uri, path):
    assert binary(uri(f"bucket/{path}")) == expected()


def test_an_option_that_deltalake_would_not_get_is_refused(uri):
    refusal(uri("bucket/delta") + "&allow_bucket_creation=false", "s3://bucket/delta", "in the environment")


@pytest.mark.parametrize("name", VERSIONS)
def test_an_object_that_is_replaced_while_it_is_read(server, name):
    def put(content):
        server.client.put_object(Bucket="bucket", Key=f"replaced/{name}", Body=content)

    old, new = VERSIONS[name]
    put(old)
    assert scores_if(server.uri(f"bucket/replaced/{name}"), lambda: put(old)) == [0.25] * 6
    with pytest.raises(se.InputError, match=f"^s3://bucket/replaced/{name} changed"):
        scores_if(server.uri(f"bucket/replaced/{name}"), lambda: put(new))


def test_an_escaped_secret(uri):
    assert binary(uri("bucket/a.csv", quote(SECRET, safe=""))) == expected(list(zip(*COLUMNS.values(), strict=True)))


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("bucket/bad.csv", "line 6"),
        ("bucket/cut.parquet", "cut off"),
        ("bucket/score.npy", "local file"),
        ("bucket/tables/0", "Delta table cannot be read"),
        ("bucket/delta%20b", "% before two hex digits"),
        ("bucket/empty.csv", "empty"),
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


def test_a_nightly_job_reads_a_bucket_and_its_folder_answers_from_one(server, uri, tmp_path):
    def put(key, body):
        server.client.put_object(Bucket="bucket", Key=key, Body=body)

    def run():
        options = {"value": "v", "time": "t", "window": "1d", "save_each": tmp_path}
        return se.Job(uri("bucket/days"), se.MeanAccumulator(), **options).run()

    put("days/1.csv", "t,v\n2026-03-01,1\n")
    put("days/2.csv", "t,v\n2026-03-02,2\n")
    assert run().result.overall.sum == 3
    put("days/2.csv", "t,v\n2026-03-02,7\n")
    again = run()
    assert (again.result.overall.sum, again.scored) == (8, ["s3://bucket/days/2.csv"])
    for path in tmp_path.iterdir():
        assert not any(secret.encode() in path.read_bytes() for secret in (KEY_ID, "wombat"))
        put(f"states/{path.name}", path.read_bytes())
    assert se.query(uri("bucket/states"), start="2026-03-02").compute().sum == 7
    assert se.query(uri("bucket/states/*.state")).compute().sum == 8


def test_a_query_reads_a_part_of_a_large_state(server, uri):
    hours = range(5000)
    state = se.Windowed(se.MeanAccumulator()).update(hours, time=[3600 * it for it in hours], time_unit="elapsed-s")
    server.client.put_object(Bucket="bucket", Key="large.state", Body=state.to_bytes())
    assert se.query(uri("bucket/large.state"), start="1970-01-02", end="1970-01-03").compute().sum == sum(hours[24:48])
