"""Where the rows of a chunk belong: under which key, and in which pane of time."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Integers, Mask
from streameval.inputs.calendar import SECOND
from streameval.inputs.errors import RowError, quoted
from streameval.inputs.selection import Selection, require_one_length
from streameval.inputs.timeline import Timeline
from streameval.inputs.times import Times

# As the kernel takes a key column: integers alone, or codes with the offsets and bytes of the texts that they pick.
KeyArrays: TypeAlias = tuple[Integers, Integers | None, NDArray[np.uint8] | None]
# Or without codes, so that each row has a text of its own.
AnyKeyArrays: TypeAlias = tuple[Integers | None, Integers | None, NDArray[np.uint8] | None]


class Keys(Protocol):
    """The key columns of a chunk."""

    @property
    def lengths(self) -> dict[str, int]:
        """By column, in order of the columns' names."""

    def arrays(self, rows: Mask | None) -> Sequence[AnyKeyArrays]:
        """Only the keys of these rows, or of all, need be valid."""


class Places(NamedTuple):
    fates: NDArray[np.uint8] | None
    panes: Integers | None = None
    keys: Sequence[AnyKeyArrays] = ()
    # The key columns' names, if some row has a key.
    names: tuple[str, ...] = ()
    # The time of the newest used row.
    newest: int = kernel.NEVER
    clusters: AnyKeyArrays | None = None


def timed(selection: Selection, times: Times, timeline: Timeline) -> Places:
    """A row that is skipped anyway needs no valid time. It then belongs to the pane NO_TIME."""
    if (is_invalid := times.invalid & selection.used).any():
        row = int(is_invalid.argmax())
        raise RowError("time", row, times.problem(row))
    seconds = times.micros // SECOND
    panes = timeline.panes_of(seconds)
    newest = _newest(seconds, selection)
    has_no_time = times.missing | times.invalid
    if selection.fates is None or not has_no_time.any():
        return Places(selection.fates, panes, newest=newest)
    # Lacking a time does not make a row blank, since it may well have a label.
    fates = np.where(
        has_no_time & (selection.fates == kernel.Fate.BLANK), np.uint8(kernel.Fate.UNSCORED), selection.fates
    )
    return Places(fates, np.where(has_no_time, kernel.NO_TIME, panes), newest=newest)


def _newest(seconds: Integers, selection: Selection) -> int:
    """Of the used rows. They need not be picked out if the newest row of all is one of them."""
    if len(seconds) and selection.used[row := seconds.argmax()]:
        return int(seconds[row])
    return int(selection.keep(seconds).max(initial=kernel.NEVER))


def keyed(places: Places, keys: Keys, rows: int) -> Places:
    require_one_length({"the chunk": rows, **{f"by {quoted(name)}": length for name, length in keys.lengths.items()}})
    live = _live_rows(places)
    has_rows = rows > 0 if live is None else live.any()
    return places._replace(keys=keys.arrays(live), names=tuple(keys.lengths) if has_rows else ())


def clustered(places: Places, clusters: Keys, rows: int) -> Places:
    require_one_length({"the chunk": rows, **clusters.lengths})
    (arrays,) = clusters.arrays(_live_rows(places))
    return places._replace(clusters=arrays)


def _live_rows(places: Places) -> Mask | None:
    return None if places.fates is None else places.fates != np.uint8(kernel.Fate.MASKED)
