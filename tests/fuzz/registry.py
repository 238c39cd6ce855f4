"""A restart on a folder whose registry of log files has been changed, after the logs have moved on."""

import gzip
import json
import logging
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from streameval.monitor.database import Database
from streameval.monitor.logs import Feed, FeedOptions
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions
from streameval.storage.checkpoint import restoring

NEEDS = [Need("score", ReadAs.NUMBER)]
PATH_FIELDS = ("path", "log", "live_as")
# The logs are far shorter than a batch, so a feed that needs more reads than this will never end.
MOST_READS = 20


def lines(first, count):
    return b"".join(b'{"score": 0.%d}\n' % number for number in range(first, first + count))


def read_to_the_end(folder, database):
    logs = [str(folder / name) for name in ("a.jsonl", "b.csv")]
    with restoring("what it holds of the last run"):
        feed = Feed(0, logs, NEEDS, FeedOptions(ReadOptions(), None), database, lambda *line: None, lambda *fault: None)
    with closing(feed):
        feed.stop_at_present_end(True)
        for _ in range(MOST_READS):
            list(feed.read())
            if feed.at_end:
                break
        assert feed.at_end
        feed.record_progress()


def change(db, folder, edit):
    """Two bytes pick a row and one of its fields. The rest is the field's new JSON."""
    rows = [(table, *row) for table in ("contents", "files") for row in db.execute(f"SELECT rowid, facts FROM {table}")]
    table, rowid, text = rows[sum(edit[:1]) % len(rows)]
    with suppress(ValueError, RecursionError):
        facts = json.loads(text)
        name = list(facts)[sum(edit[1:2]) % len(facts)]
        text = "damaged"
        facts[name] = json.loads(edit[2:])
        if name in PATH_FIELDS and isinstance(facts[name], str):
            # The search must not send the monitor to files that are not its own.
            facts[name] = f"{folder}/{facts[name].replace('/', '_').strip('.') or '_'}"
        text = json.dumps(facts)
    db.execute(f"UPDATE {table} SET facts = ? WHERE rowid = ?", [text, rowid])


def move_on(folder, how):
    log, table = folder / "a.jsonl", folder / "b.csv"
    text = log.read_bytes() + lines(200, 2)
    log.write_bytes(text)
    table.write_bytes(table.read_bytes() + b"5,x\n0.75,y\n")
    if how % 4 == 1:
        log.rename(folder / "a.jsonl.1")
    if how % 4 == 2:
        (folder / "a.jsonl.1.gz").write_bytes(gzip.compress(text))
    if how % 4:
        log.write_bytes(lines(300, 2))


def registry(data):
    """The first byte picks whether the log grows, is renamed, is compressed or is lost. Each line is then a change."""
    with tempfile.TemporaryDirectory() as name, closing(Database(None)) as database:
        folder = Path(name).resolve()
        (folder / "a.jsonl").write_bytes(lines(0, 200))
        (folder / "b.csv").write_bytes(b"score,note\n0.5,x\n0.2")
        logging.disable(logging.WARNING)
        try:
            read_to_the_end(folder, database)
            for edit in data[1:].splitlines():
                change(database.db, folder, edit)
            move_on(folder, sum(data[:1]))
            read_to_the_end(folder, database)
        finally:
            logging.disable(logging.NOTSET)


# The rows are the entries of a.jsonl and b.csv, and then their states. The fields are those of Entry and FileState.
SEEDS = [
    b"0\x00\x041500\n\x00\x07[7, 8]\n\x00\x08true",
    b'1\x02\x01[1, 20, 3]\n\x02\x04[16, 5, 9]\n\x02\x05"b.csv"',
    b'2\x00\x01"0123456789abcdef"\n\x00\x03true\n\x01\x0999',
    b"3\x02\x02null\n\x03\x0340\n\x03\x06false",
    b'0\x01\x16{"names": ["score", "note"], "dialect": [",", "\\"", "\\u0000"], '
    b'"decimal": ".", "start": 11, "line": 3}',
]
