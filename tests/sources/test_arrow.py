"""Arrow files and streams with more in them than their reader would see, and files that change."""

import io
import os

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.sources.formats import parquet
from streameval.sources.source import Source
from tests.sources.reading import COLUMNS, ROWS, SCORE, piped, read, refusal, rows_in

TABLE = pa.table({**COLUMNS, "key": pa.array(list("abab")).dictionary_encode()})


def stored(new, table=TABLE, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=3)
    return sink.getvalue().to_pybytes()


FILE, STREAM = stored(pa.ipc.new_file), stored(pa.ipc.new_stream)


@pytest.mark.parametrize("rest", [b"\n", b"done, 4 rows\n", STREAM[:30], bytes(8) + STREAM, FILE], ids=len)
def test_bytes_after_the_last_stream_are_refused(write, tmp_path, rest):
    for path in (write(STREAM + rest, "a.arrows"), piped(tmp_path / "pipe.arrows", STREAM + rest)):
        refusal(path, f"what follows byte {len(STREAM):,}")


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_files_joined_with_cat_are_refused(write, rows):
    second = stored(pa.ipc.new_file, TABLE[:rows])
    refusal(write(FILE + second, "both.arrow"), "joined with cat")
    assert read([write(FILE, "a.arrow"), write(second, "b.arrow")]) == ROWS + ROWS[:rows]
    assert read(write(STREAM + stored(pa.ipc.new_stream, TABLE[:rows]), "both.arrows")) == ROWS + ROWS[:rows]


def test_a_stream_after_a_file_is_refused(write):
    refusal(write(FILE + STREAM, "a.arrow"), "damaged")


@pytest.mark.parametrize("rows", [0, 4])
def test_the_index_of_any_writer_covers_its_file(write, rows):
    wide = pa.table({**COLUMNS, **{f"feature {at}": list("abcd") for at in range(300)}}, metadata={"a": "b" * 5000})
    pl.from_arrow(wide[:rows]).write_ipc(by_polars := io.BytesIO())
    options = {}, {"compression": "zstd"}, {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4}
    for content in (by_polars.getvalue(), *(stored(pa.ipc.new_file, wide[:rows], **each) for each in options)):
        assert read(write(content, "a.arrow")) == ROWS[:rows]


def test_a_file_in_a_pipe(tmp_path):
    refusal(piped(tmp_path / "a.arrow", FILE), "pass its path")


def _parquet(table):
    pq.write_table(table, sink := io.BytesIO(), row_group_size=3, compression="none")
    return sink.getvalue()


_TABLES = [pa.table({"score": [score] * 6}) for score in (0.25, 0.75)]
# Two versions of one size.
VERSIONS = {
    "a.parquet": [_parquet(table) for table in _TABLES],
    "a.arrow": [stored(pa.ipc.new_file, table) for table in _TABLES],
    "a.arrows": [stored(pa.ipc.new_stream, table) for table in _TABLES],
    "a.csv": [b"score\n" + row * 6 for row in (b"0.25\n", b"0.75\n")],
}


def scores_if(path, change):
    """The scores that are read if `change` is called after the first chunk."""
    rows = rows_in(Source(path), [SCORE], chunk_rows=3)
    first = next(rows)
    change()
    return [score for (score,) in (first, *rows)]


@pytest.mark.parametrize("name", VERSIONS)
def test_a_file_that_is_overwritten_while_it_is_read(write, name):
    old, new = VERSIONS[name]
    assert len(old) == len(new)
    path = write(old, name)
    # The clock of a file system may tick only every few milliseconds.
    os.utime(path, (0, 0))
    assert scores_if(path, lambda: path.chmod(0o600)) == [0.25] * 6
    with pytest.raises(se.InputError, match=f"{name} changed"):
        scores_if(path, lambda: path.write_bytes(new))


def test_text_that_only_grows_while_it_is_read(write, small_blocks):
    path = write("score\n" + "0.25\n" * 100)
    with path.open("ab", buffering=0) as log:
        assert scores_if(path, lambda: log.write(b"0.75\n")) == [0.25] * 100 + [0.75]
    with pytest.raises(se.InputError, match="changed"):
        scores_if(path, lambda: path.write_text("score\n" + "0.75\n" * 200))


def test_a_parquet_file_that_is_replaced_between_row_groups(write, monkeypatch):
    old, new = VERSIONS["a.parquet"]
    path = write(old, "a.parquet")
    assert scores_if(path, lambda: write(old, "next").replace(path)) == [0.25] * 6
    monkeypatch.setattr(parquet, "_PIECE_ROWS", 3)
    with pytest.raises(se.InputError, match=r"a\.parquet changed"):
        scores_if(path, lambda: write(new, "next").replace(path))
