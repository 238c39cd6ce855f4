"""A private DuckDB database, for a join or for the user's own query."""

import glob
import os
import re
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.inputs.extras import require
from streameval.sources.chunks import Need, Piece
from streameval.sources.files.commit_logs import refuse_uncommitted
from streameval.sources.files.file import File
from streameval.sources.files.paths import is_alphabetical, without_file_scheme
from streameval.sources.frames import MAY_REORDER
from streameval.sources.options import Allow, ReadOptions
from streameval.sources.source import ProgressListener, Source

_QUERY = "the query"
# DuckDB runs out of memory in a join if its threads have much less than this each.
_BYTES_PER_THREAD = 125_000_000
_COMMENT_OR_STRING = re.compile(r"""--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"([^"]*)\"""", re.DOTALL)


@contextmanager
def database(memory: int, threads: int) -> Iterator[Any]:
    """A connection that downloads nothing, and whose temporary files go with it."""
    duckdb = require("duckdb", "sql")
    with tempfile.TemporaryDirectory(prefix="streameval-") as folder:
        settings = {
            "autoinstall_known_extensions": False,
            "memory_limit": f"{memory}B",
            "python_enable_replacements": False,
            "temp_directory": folder,
            "threads": max(1, min(threads, memory // _BYTES_PER_THREAD)),
        }
        with failures_of("starting DuckDB"):
            connection = duckdb.connect(config=settings)
        with closing(connection):
            connection.execute("SET enable_progress_bar = false")
            yield connection


@contextmanager
def failures_of(work: str) -> Iterator[None]:
    """DuckDB's errors come as its own classes, or as Arrow's once its rows are a stream."""
    try:
        yield
    except (require("duckdb", "sql").Error, pa.ArrowException, OSError) as error:
        reason = " ".join(str(error).partition("\n\n")[0].split())
        if reason.startswith("Out of Memory"):
            reason += "; raise memory (--memory), or if the disk is full, set TMPDIR to another folder"
        raise InputError(f"{work} failed: {reason}") from error
    except RuntimeError as error:
        # DuckDB puts this in the place of whatever a signal's handler raised.
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
            raise error.__cause__ from None
        raise


def _without_last_semicolons(query: str) -> str:
    """DuckDB puts a relation's text inside other queries, where a semicolon is an error."""
    text = query.encode()
    starts = [at for at, kind in require("duckdb", "sql").tokenize(query) if kind.name != "comment"]
    while starts and text.startswith(b";", starts[-1]):
        text = text[: starts.pop()]
    return text.decode()


class QuerySource(Source):
    """The rows of a query's last statement. Those before it, such as an ATTACH, are run once, at the start."""

    def __init__(self, connection: Any, query: str, options: ReadOptions, progress: ProgressListener | None) -> None:
        with failures_of(_QUERY):
            query = _without_last_semicolons(query)
            statements = connection.extract_statements(query)
            # A PIVOT is several statements in one.
            if not statements or statements[-1].type.name not in ("SELECT", "MULTI"):
                raise InputError(f"{_QUERY} gives no rows; its last statement must be a SELECT")
            super().__init__(connection.sql(query), options, progress, _QUERY)
        self.must_have_rows = True
        self._query, self._paths = query, _paths_named_in(query)
        if Allow.TABLE_FILES not in options.allow:
            refuse_uncommitted([File(path, path, 0) for path in self.local_paths])

    @property
    def why_unordered(self) -> str | None:
        if _is_sorted(self._query):
            return None
        if any(map(is_alphabetical, self._paths)):
            return (
                "DuckDB reads a glob with part 10 before part 2; list the files in the query, or end it with ORDER BY"
            )
        # A PIVOT has run before there is a plan.
        if re.search(r"\bPIVOT\b", _code(self._query)):
            return MAY_REORDER
        with failures_of(_QUERY):
            return super().why_unordered

    @property
    def local_paths(self) -> list[str]:
        return list(chain(*self._paths))

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        with failures_of(_QUERY):
            yield from super().pieces(needs, threads, chunk_rows)


def _paths_named_in(query: str) -> list[list[str]]:
    """The local files that each string or dotted name matches, in the order in which DuckDB reads them."""
    strings = [(single or double).replace("''", "'") for single, double in _COMMENT_OR_STRING.findall(query)]
    names = re.findall(r"\w+\.[\w.]+", _COMMENT_OR_STRING.sub(" ", query))
    patterns = (os.path.expanduser(without_file_scheme(text)) for text in (*strings, *names) if text != "*")  # noqa: PTH111
    matches = ({pattern, *glob.glob(pattern, recursive=True)} for pattern in patterns)  # noqa: PTH207
    return [sorted(filter(os.path.isfile, paths)) for paths in matches]


def _is_sorted(query: str) -> bool:
    """Whether it has an ORDER BY outside all brackets."""
    *before, last = re.split(r"\bORDER\s+BY\b", _code(query))
    return bool(before) and last.count(")") <= last.count("(")


def _code(query: str) -> str:
    """Without comments and strings, and in upper case."""
    return _COMMENT_OR_STRING.sub(" ", query).upper()
