"""Tells a header from a row of data, in delimited text and in workbooks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from streameval.inputs.errors import InputError
from streameval.sources import cells
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import Allow

MAX_TITLE_LINES = 1000
# How many rows below the header show what a row looks like.
SAMPLE_ROWS = 100


def column_names(count: int) -> list[str]:
    """Of a table without a header."""
    return [str(at + 1) for at in range(count)]


def is_data(row: Sequence[str]) -> bool:
    """Whether it holds a number, and otherwise only missing values."""
    known = [cell for cell in row if cell not in cells.MISSING]
    return bool(known) and all(map(cells.is_number, known))


def may_be_a_row(names: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether a header could be data that holds the numbers of the wanted columns by chance."""
    return all(name.isdecimal() for name in wanted) and is_data(names)


def refuse_row_as_header(names: Sequence[str], wanted: Sequence[str], place: str) -> None:
    """Raises InputError if the header is all numbers, and the wanted names could as well be positions."""
    numbers = list(filter(None, names))
    # pandas writes 0, 1, 2 above columns that have no names.
    is_from_pandas = numbers == [str(at) for at in range(len(numbers))]
    if is_data(names) and set(wanted) <= set(column_names(len(names))) and not is_from_pandas:
        raise InputError(
            f"{place}: these numbers may be the header or the first row; if they are a row, use --no-header, which "
            f"names the columns 1, 2, ..., and otherwise {Allow.NUMERIC_HEADER.flag}"
        )


def refuse_rows_above_header(
    above: Mapping[str, Sequence[str]],
    names: Sequence[str],
    below: Iterable[Sequence[str]],
    columns: Mapping[Need, int],
) -> None:
    """`above` has the cells of each line by its place. One is a row if its cells are like those of rows."""
    scored = {at: need.kind for need, at in columns.items() if need.kind is not ReadAs.TEXT}
    rows = [row for row in below if len(row) == len(names)]
    known = [{row[at] for row in rows}.difference(cells.MISSING) for at in range(len(names))]
    # In a sorted file, the labels above the header are others than those below. But unlike titles, they recur.
    counts = Counter(row[at] for row in above.values() for at in scored if at < len(row))
    labels = {word for word, count in counts.items() if count > 1}.union(*(known[at] for at in scored))

    def fits(at: int, cell: str) -> bool:
        if scored.get(at) is ReadAs.NUMBER or (known[at] and all(map(cells.is_number, known[at]))):
            return cells.is_number(cell)
        return at not in scored or cell in labels

    def is_row(row: Sequence[str]) -> bool:
        filled = {at: cell for at, cell in enumerate(row[: len(names)]) if cell not in cells.MISSING}
        if not scored or not scored.keys() <= filled.keys():
            return False
        if len(scored) > 1:
            return all(fits(at, filled[at]) for at in scored)
        # One number shows little, so beside it the other cells must fit as well.
        return len(row) == len(names) and all(fits(at, cell) for at, cell in filled.items())

    for place, row in above.items():
        if is_row(row):
            raise InputError(
                f"{place}: this looks like a row, but it is above the header and would not be counted; move the header "
                f"to the top, or if it is a title, use {Allow.TITLES.flag}"
            )
