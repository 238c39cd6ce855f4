"""All that is needed only to open what earlier releases stored. Nothing but loading imports this.

docs/format.md draws each format. Format 1 is converted to the longest form of each field of format 2, so that
needs no choices, and the kernel then checks and loads it.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PlainAccumulator, store_of
from streameval.metrics.ranking.accumulator import RankingKind
from streameval.metrics.regression.accumulator import RegressionAccumulator, RegressionKind
from streameval.metrics.regression.extra import extra_names
from streameval.metrics.regression.result import RegressionResult
from streameval.state import encoding
from streameval.state.cell_filter import ALL_CELLS, CellFilter
from streameval.state.encoding import Blocks, StoredCells
from streameval.state.layout import VERSION, Reader, require
from streameval.state.store import Header, Store

_WEIGHTED = 1
_NO_PROBABILITIES = 2
_HAS_MAX_ERROR = 2
# The tag of a bucket that has a highest score and two float totals.
_FULL_BUCKET = 0xFF
_BUCKET = np.dtype([("tag", "u1"), ("numbers", "<f8", 4)])


def stored_cells(reader: Reader, store: Store, wanted: CellFilter = ALL_CELLS) -> StoredCells:
    """As `encoding.stored_cells`, from any format. The older ones have no index, so all their cells are read."""
    if reader.version == VERSION:
        return encoding.stored_cells(reader, store, wanted)
    reader.verify()
    kind, sums = store.kind, store.kind.recipe.sums
    if reader.version == 1:
        header, newest, data = _cells_of_format_1(reader, store)
    else:
        header, newest = encoding.read_header(reader, store)
        data = bytes(reader.rest())
        # A ranking lacks two counts, and for each k the sums and squares of MAP and MRR.
        sums -= 2 + 4 * len(kind.settings["k"]) if isinstance(kind, RankingKind) else 0
    # There is one list of cells. With time, each of them names its own pane.
    blocks = {0 if store.timeline is None else kernel.NEVER: data}
    if header.keyless and not (store.is_keyed or store.is_clustered):
        blocks[kernel.NO_TIME] = b"".join(map(varint, [1, 0, header.keyless, header.keyless_unscored]))
        header = header._replace(keyless=0, keyless_unscored=0)
    return StoredCells(header, newest, Blocks.of(blocks), sums, 2)


def _regression(settings: Mapping[str, Any]) -> RegressionAccumulator:
    """A state that began in format 2 may have both mase and rmsse, which the constructor now refuses."""
    accumulator = RegressionAccumulator(**{**settings, "extra": ()})
    checked = {**store_of(accumulator).kind.settings, "extra": extra_names(settings.get("extra"))}
    PlainAccumulator.__init__(accumulator, RegressionKind(**checked), RegressionResult)
    return accumulator


# For `described`: the kinds whose stored settings may no longer be allowed.
CONSTRUCTORS = {"regression": _regression}


def _cells_of_format_1(reader: Reader, store: Store) -> tuple[Header, int, bytes]:
    """With the newest time. A windowed state has a list of key columns even if it is not sliced."""
    labels, is_timed = encoding.read_labels(reader, store), store.timeline is not None
    has_names = store.is_keyed or is_timed
    names = encoding.read_key_names(reader) if has_names else ()
    require(store.is_keyed or not names, "its key columns are invalid")
    (newest, *counts), data = _converted(reader, store.kind.recipe, len(names) if has_names else None, is_timed)
    return Header(labels, names, *counts), newest, data


def _converted(
    reader: Reader, recipe: kernel.Recipe, key_columns: int | None, is_timed: bool
) -> tuple[tuple[int, ...], bytes]:
    """The newest time, then with time the expired and untimed rows; and the cells. A plain state has no key columns."""
    times: tuple[int, ...] = (kernel.NEVER,)
    if key_columns is None:
        cells = [_summary(reader, recipe)]
        cells = [cell for cell in cells if cell[0] != varint(0) + varint(0)]
    elif not is_timed:
        cells = _slices(reader, recipe, key_columns, None)
    else:
        require(not reader.json(list), "it has rows outside its panes")
        times, cells, previous = reader.unpack("<qQQ"), [], kernel.NEVER
        for _ in range(*reader.unpack("<Q")):
            (start,) = reader.unpack("<q")
            require(start > previous, "a pane is out of place")
            slices = _slices(reader, recipe, key_columns, start - previous)
            require(slices, "a pane is empty")
            cells += slices
            previous = start
    # This format did not record why rows were skipped, so none counts as lacking a prediction.
    unscored = bytes(sum(has_skipped for _, has_skipped in cells))
    return times, b"".join([varint(len(cells)), *(data for data, _ in cells), unscored])


def _slices(reader: Reader, recipe: kernel.Recipe, key_columns: int, rise: int | None) -> list[tuple[bytes, bool]]:
    cells = []
    for key in reader.json(list):
        is_key = isinstance(key, list) and len(key) == key_columns and all(isinstance(text, str) for text in key)
        require(is_key, "a key is invalid")
        summary, has_skipped = _summary(reader, recipe)
        cells.append(((b"" if rise is None else varint(rise)) + address(key) + summary, has_skipped))
        rise = rise and 0
    return cells


def _summary(reader: Reader, recipe: kernel.Recipe) -> tuple[bytes, bool]:
    """With whether it has skipped rows."""
    rows, skipped, flags, max_error = reader.unpack("<QQBd")
    require(flags <= _WEIGHTED | _NO_PROBABILITIES, "a summary's flags are invalid")
    sums = [_sum(reader) for _ in range(recipe.sums)]
    histograms = [_histogram(reader) for _ in range(recipe.histograms)]
    classes = _classes(reader) if recipe.has_pairs else b""
    counts = varint(rows) + varint(skipped)
    if not rows:
        require(not (flags or max_error or any(b"".join([*sums, *histograms, classes]))), "an empty summary has rows")
        return counts, skipped > 0
    if flags & _NO_PROBABILITIES:
        require(not any(b"".join(sums)), "it has sums but no probabilities")
        sums = [varint(1)] * recipe.sums
    head = struct.pack("<Bd", flags & _WEIGHTED | _HAS_MAX_ERROR, max_error)
    return b"".join([counts, head, *sums, *histograms, classes]), skipped > 0


def _sum(reader: Reader) -> bytes:
    zeros, length = reader.unpack("<HH")
    value = int.from_bytes(reader.raw(length), "little", signed=True)
    magnitude = abs(value).to_bytes((abs(value).bit_length() + 7) // 8, "little")
    return varint(2 * len(magnitude) + (value < 0)) + varint(zeros) + magnitude if value else varint(0)


def _histogram(reader: Reader) -> bytes:
    level, size = reader.unpack("<BQ")
    table = np.frombuffer(reader.raw(32 * size), "<f8").reshape(4, -1)
    buckets = np.empty(size, _BUCKET)
    buckets["tag"] = _FULL_BUCKET
    buckets["numbers"] = table.T
    return bytes([level]) + varint(size) + buckets.tobytes()


def _classes(reader: Reader) -> bytes:
    def total(weight: float) -> bytes:
        return varint(1) + struct.pack("<d", weight)

    (size,) = reader.unpack("<Q")
    stored = struct.iter_unpack("<IId", reader.raw(16 * size))
    pairs = [varint(actual) + varint(predicted) + total(weight) for actual, predicted, weight in stored]
    ranks = [total(weight) for (weight,) in struct.iter_unpack("<d", reader.raw(8 * reader.unpack("<I")[0]))]
    return b"".join([varint(len(pairs)), *pairs, varint(len(ranks)), *ranks])


def address(key: Iterable[str], group: int | None = None) -> bytes:
    """What precedes a cell's summary."""
    texts = [text.encode(errors="surrogatepass") for text in key]
    return b"".join([*(varint(len(text)) + text for text in texts), b"" if group is None else varint(group)])


def varint(value: int) -> bytes:
    """Seven bits a byte from the lowest up, with the top bit set if more follow."""
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)
