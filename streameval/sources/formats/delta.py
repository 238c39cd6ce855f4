"""Delta tables. The deltalake package reads the log, and gives only the rows that exist now."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.inputs.extras import require
from streameval.sources.chunks import Piece
from streameval.sources.files.file import File
from streameval.sources.scan import Scan

_S3_OPTIONS = ("region", "scheme", "endpoint_override")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def pieces(scan: Scan) -> Iterator[Piece]:
    root = scan.file
    deltalake = require("deltalake", "delta")
    try:
        with _location(root) as uri:
            table = deltalake.DeltaTable(uri, root.pinned.get("version"), _storage_options(root))
            root.pinned["version"] = table.version()
            paths = scan.paths_in(pa.schema(table.schema().to_arrow()))
            # The log need not count the rows, and then there is no measure of progress.
            chunker, row_size = scan.chunker(), scan.row_size(table.count())
            columns = list(dict.fromkeys(path[0] for path in paths.values()))
            for batch in _coalesced(pa.RecordBatchReader.from_stream(table.scan(columns)), scan.chunk_rows):
                yield chunker.cut_batch(batch, paths, row_size)
    except (deltalake.exceptions.DeltaError, OSError, pa.ArrowException) as error:
        reason = " ".join(_COLOUR.sub("", str(error)).split())
        if "type: 'udt'" in reason:
            raise InputError(
                f"{root.name}: the Delta table has a column of Spark ML vectors or another user-defined type, and "
                "deltalake cannot open such a table, whichever columns are used; write the vectors as arrays, with "
                "Spark's vector_to_array"
            ) from error
        raise InputError(f"{root.name}: the Delta table cannot be read ({reason})") from error


def _coalesced(reader: pa.RecordBatchReader, rows: int) -> Iterator[pa.RecordBatch]:
    """deltalake gives a few thousand rows at a time, which are too few to be worth a thread's while."""
    batches: list[pa.RecordBatch] = []
    for batch in reader:
        if batches and sum(map(len, batches)) + len(batch) > rows:
            yield from pa.Table.from_batches(batches).combine_chunks().to_batches()
            batches = []
        batches.append(batch)
    yield from pa.Table.from_batches(batches, reader.schema).combine_chunks().to_batches()


@contextmanager
def _location(root: File) -> Iterator[str]:
    """deltalake decodes a URI twice, so that it would look for the files of "a%20b" in "a b"."""
    if root.filesystem is not None:
        if unquote(root.path) != root.path:
            raise InputError(
                f"{root.name}: deltalake cannot read a table in a bucket if its path has % before two hex digits; "
                "copy the table to a disk or to another path"
            )
        yield root.filesystem.scheme.replace("gcs", "gs") + quote(root.path)
    elif "%" in str(folder := Path(root.path).resolve()):
        # It resolves a link to the table's folder, but not links to what is in it.
        with TemporaryDirectory(prefix="streameval-") as links:
            for entry in folder.iterdir():
                Path(links, entry.name).symlink_to(entry)
            yield Path(links).as_uri()
    else:
        yield folder.as_uri()


def _storage_options(root: File) -> dict[str, str]:
    """The login and query of a URI are written for pyarrow, and deltalake has other names for them."""
    if root.filesystem is None:
        return {}
    uri = urlsplit(root.filesystem.uri)
    query = dict(parse_qsl(uri.query))
    is_understood = query.keys() <= set(_S3_OPTIONS) if uri.scheme == "s3" else not (query or uri.username)
    if not is_understood:
        raise InputError(
            f"{root.name}: the URI of a Delta table may hold only an S3 login and {', '.join(_S3_OPTIONS)}; "
            "give other settings in the environment"
        )
    options = {
        "aws_access_key_id": unquote(uri.username or ""),
        "aws_secret_access_key": unquote(uri.password or ""),
        "aws_region": query.get("region", ""),
    }
    if endpoint := query.get("endpoint_override"):
        url = endpoint if "://" in endpoint else f"{query.get('scheme', 'https')}://{endpoint}"
        options["aws_endpoint_url"] = url
        options["aws_allow_http"] = str(url.startswith("http://")).lower()
    return {name: value for name, value in options.items() if value}
