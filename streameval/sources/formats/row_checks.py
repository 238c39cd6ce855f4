"""Refuses rows that parse but would be misread: a total, a second header, or a class that is spelt NA.

They occur in the tables that people edit and join by hand, which are delimited text and workbooks.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from streameval.inputs.arrays import Floats, column
from streameval.inputs.columns import categories, numbers
from streameval.inputs.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Need, Piece, Place, ReadAs, Side
from streameval.sources.names import loose
from streameval.sources.options import Allow, ReadOptions

_FEWEST_ROWS_IN_A_TOTAL = 10
# Each spelling of NA, with the codes among which it could be one: regions, languages, elements.
_CODES_LIKE = {"NA": "[A-Z]{2,5}", "na": "[a-z]{2}", "Na": "[A-Z][a-z]"}


class RowChecks:
    """For one pass over a source. Threads may read its pieces at once."""

    def __init__(self, needs: Sequence[Need], options: ReadOptions) -> None:
        self._classes = {need: ClassWords(need) for need in needs if need.learns_classes}
        self._allows_total = Allow.TOTAL in options.allow

    def checked(self, pieces: Iterable[Piece], needs: Sequence[Need]) -> Iterator[Piece]:
        """The pieces of one file."""
        sums = _ColumnSums([] if self._allows_total else _summed(needs))

        def checked_piece(piece: Piece, number: int) -> Piece:
            for chunk in piece:
                _refuse_repeated_header(chunk)
                for need in self._classes.keys() & chunk.columns.keys():
                    if problem := self._classes[need].problem(chunk):
                        raise InputError(f"from {chunk.place(0)}, {problem}")
                sums.add(chunk, number)
                yield chunk
            sums.leave()

        for number, piece in enumerate(pieces):
            sums.enter()
            yield checked_piece(piece, number)
        sums.leave()


def _refuse_repeated_header(chunk: Chunk) -> None:
    """Where classes are learned, the names in a second header would become classes."""
    needs = [need for need in chunk.columns if need.learns_classes]
    names = {loose(need.name) for need in needs if not cells.is_number(need.name)}
    if not names:
        return
    is_header = np.ones(chunk.rows, np.bool_)
    for need in needs:
        words = categories(chunk.columns[need], need.name)
        is_header &= words.rows_with([loose(word).lstrip("\ufeff") in names for word in words.values])
    if is_header.any():
        raise InputError(
            f"{chunk.place(int(is_header.argmax()))}: this row repeats the header, as when files are joined with cat; "
            "pass the files themselves, or if these names are classes, declare every class with classes (--class)"
        )


class ClassWords:
    """Notices an NA that was read as a missing value in a column whose other words are codes like it."""

    def __init__(self, need: Need) -> None:
        self._need = need
        settled = {word.lower() for word in (*need.words, *need.missing)}
        self._patterns = {} if "na" in settled else _CODES_LIKE
        self._lock = threading.Lock()
        # For each spelling: whether it has occurred, and a code that has.
        self._lost: set[str] = set()
        self._codes: dict[str, str] = {}

    def problem(self, chunk: Chunk) -> str | None:
        words = chunk.columns[self._need].dictionary
        with self._lock:
            for na, pattern in self._patterns.items():
                codes = set(words.filter(pc.match_substring_regex(words, f"^{pattern}$")).to_pylist())
                self._lost |= codes & {na}
                if others := {code for code in codes if not cells.is_missing(code)}:
                    self._codes.setdefault(na, min(others))
                if na in self._lost and na in self._codes:
                    return (
                        f"column {quoted(self._need.name)}: {quoted(na)} may be a missing value, or a class like "
                        f"{quoted(self._codes[na])}; name it in missing_values (--missing-value {na}), "
                        "or declare every class with classes (--class)"
                    )
        return None


def _summed(needs: Sequence[Need]) -> list[Need]:
    """The scored columns. Beside labels there are none to check, since the total of labels is no label."""
    if any(need.kind is ReadAs.LABEL for need in needs):
        return []
    numeric = [need for need in needs if need.kind is ReadAs.NUMBER]
    # The value of a mean has no side, and comes before its weight.
    return [need for need in numeric if need.side is not Side.EITHER] or numeric[:1]


class _ColumnSums:
    """Adds up a file's columns. The thread that leaves last checks whether the file ends in a total."""

    def __init__(self, needs: Sequence[Need]) -> None:
        self._needs = needs
        self._lock = threading.Lock()
        # The pieces that are not yet read, and the thread that lists them.
        self._busy = 1
        self._sums = np.zeros((3, len(needs)))
        # The latest piece that has rows, and its last rows.
        self._last_piece = -1
        self._last_rows: list[_EndRow] = []

    def enter(self) -> None:
        with self._lock:
            self._busy += 1

    @np.errstate(all="ignore")
    def add(self, chunk: Chunk, piece: int) -> None:
        if not (self._needs and chunk.rows):
            return
        values = np.array([numbers(column(chunk.columns[need], need.name), need.name) for need in self._needs])
        is_missing = np.isnan(values)
        complete = np.flatnonzero(~is_missing.any(axis=0))
        values[is_missing] = 0
        sums = _sums_of(values)
        # A row of averages may follow a total, and so may notes. A pivot table may have its total on top.
        first = [_EndRow(chunk.place, at, values[:, [at]]) for at in complete[:1]]
        last = [_EndRow(chunk.place, at, values[:, [at]]) for at in complete[::-1][:2]]
        # A chunk of the first piece may be a whole table, one of several that were joined. Later chunks are arbitrary
        # stretches, and a large file has so many that some would add up by chance.
        if piece == 0:
            _refuse_total(last, sums)
            _refuse_total(first, sums)
        with self._lock:
            self._sums += sums
            if last and piece >= self._last_piece:
                self._last_piece, self._last_rows = piece, last

    def leave(self) -> None:
        with self._lock:
            self._busy -= 1
            if not self._busy:
                _refuse_total(self._last_rows, self._sums)


class _EndRow(NamedTuple):
    """A row at either end of a table, where a total may stand."""

    place: Place
    at: int
    # A matrix of one column.
    values: Floats


def _sums_of(values: Floats) -> Floats:
    """For each scored column: its sum, its sum of squares, and how many of its values are not zero."""
    return np.array([values.sum(axis=1), np.einsum("ij,ij->i", values, values), (values != 0).sum(axis=1)])


@np.errstate(all="ignore")
def _refuse_total(rows: Sequence[_EndRow], sums: Floats) -> None:
    """Takes the rows out of the sums one by one, and compares each with what is left."""
    for row in rows:
        sums = sums - _sums_of(row.values)
        if _is_total(row.values[:, 0], *sums):
            raise InputError(
                f"{row.place(row.at)}: this row is the total of the others, and would count as one more; delete it, "
                f"or if it is a row like them, use {Allow.TOTAL.flag}"
            )


def _is_total(row: Floats, sums: Floats, squares: Floats, counts: Floats) -> bool:
    """Each array has a number for each scored column. The last three are `_sums_of` the other rows."""
    if counts.max() < _FEWEST_ROWS_IN_A_TOTAL or not np.isfinite(row).all():
        return False
    # A total is often of the values before they were rounded, and their errors grow with the root of their number.
    unit = np.array([10.0 ** min(0, int(Decimal(repr(x)).normalize().as_tuple().exponent)) for x in row.tolist()])
    rounding = np.minimum(unit * (0.5 + 1.2 * np.sqrt(counts)), 0.02 * np.abs(row))
    tolerance = rounding + 1e-5 * np.sqrt(np.maximum(squares, row**2))
    # Where values of both signs cancel, an ordinary row can be near their sum by chance.
    is_no_chance = (row**2 > squares).any() or np.prod((2 * tolerance + unit) / np.sqrt(squares)) < 1e-3
    return bool((np.abs(row - sums) <= tolerance).all() and is_no_chance)
