"""The rows that a program hands to its monitor, in place of a log."""

import json
import time
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import unwrap
from streameval.inputs.calendar import SECOND
from streameval.inputs.columns import is_null
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.selection import require_one_length
from streameval.monitor.logs import Events, records_as_events, table_as_events
from streameval.monitor.logs.parsers import Reject
from streameval.monitor.scorer import Scorer
from streameval.sources import frames
from streameval.sources.chunks import Need
from streameval.sources.options import ReadOptions

# A program that has added no row for this long has none left. Before its first, it gets the time of a lap.
_IDLE_SECONDS = 5.0
# One that never pauses has caught up if, over a lap, its events go by at most this many times as fast as they happened.
_LAP_SECONDS, _FASTEST_PACE = 60.0, 2


class _Progress(NamedTuple):
    wall_seconds: float
    event_seconds: float
    predictions: float
    labels: float


class Program:
    """Tells whether the program has caught up with its events, which only its pace can show."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._is_stopping = self._keeps_pace = False
        self._idle_from = monotonic() + _LAP_SECONDS
        self._lap_start = self._progress()

    def stop_at_present_end(self, stop: bool) -> None:
        self._is_stopping = stop

    def note_activity(self) -> None:
        self._idle_from = monotonic() + _IDLE_SECONDS

    def note_rows(self) -> None:
        self.note_activity()
        lap = _Progress(*np.subtract(self._progress(), self._lap_start).tolist())
        is_racing = lap.event_seconds > _FASTEST_PACE * max(lap.wall_seconds, _LAP_SECONDS)
        if is_racing or lap.wall_seconds >= _LAP_SECONDS:
            # Labels have no times, so a backlog of theirs shows only in their number.
            self._keeps_pace = not is_racing and lap.labels <= _FASTEST_PACE * lap.predictions
            self._lap_start = self._progress()

    @property
    def at_end(self) -> bool:
        return self._has_paused or self._keeps_pace

    @property
    def read_until(self) -> float:
        return time.time() if self._has_paused else min(time.time(), self._scorer.clock.now / SECOND)

    @property
    def _has_paused(self) -> bool:
        return self._is_stopping or monotonic() >= self._idle_from

    def _progress(self) -> _Progress:
        counts = self._scorer.counts
        return _Progress(monotonic(), self._scorer.clock.now / SECOND, counts["predictions"], counts["labels"])


def position_as_json(position: object) -> Any:
    """As it will come back after a restart."""
    try:
        return json.loads(json.dumps(position, default=np.generic.item, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError(f"a position must be a JSON value, not {quoted(position)}") from None


def events_of(
    batch: object, needs: Sequence[Need], optional: Sequence[Need], options: ReadOptions, reject: Reject
) -> Iterator[Events]:
    """Of a frame, a dict of columns, or a list of records, which are dicts or JSON texts."""
    if frames.is_frame(batch):
        return table_as_events(_as_table(batch, [*needs, *optional]), needs, optional, options, reject)
    if not isinstance(batch, list | tuple):
        raise InputError(f"a batch is a frame, a dict of columns or a list of records, not a {type(batch).__name__}")
    return records_as_events(b"\n".join(map(_as_line, batch)), needs, optional, options, reject)


def _as_line(record: object) -> bytes:
    """JSON allows a line break only between values, where a space means the same."""
    text = record if isinstance(record, str | bytes) else json.dumps(record, default=_as_json)
    line = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return line.replace(b"\n", b" ").replace(b"\r", b" ")


def _as_json(value: Any) -> object:
    """For arrays and NumPy's numbers, and as text for times, decimals and the like."""
    if is_null(value):
        return None
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, np.datetime64) else str(value)


def _as_table(frame: Any, needs: Sequence[Need]) -> pa.Table:
    if not frames.has_python_columns(frame):
        return frames.arrow_stream(frame).read_all()
    if hasattr(frame, "index") and any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    wanted = tuple(need.name.casefold() for need in needs)
    names = [name for name in frame.keys() if any(it.startswith(str(name).strip().casefold()) for it in wanted)]  # noqa: SIM118
    columns = {str(name): _as_column(frame[name], str(name)) for name in names}
    require_one_length({name: len(column) for name, column in columns.items()})
    return pa.table(columns)


def _as_column(values: object, name: str) -> pa.Array:
    """A column of mixed types becomes text, so that one odd cell spoils only its own row."""
    array = unwrap(values, name)
    if not isinstance(array, np.ndarray):
        return array
    array = np.atleast_1d(array)
    try:
        return pa.array(array if array.ndim == 1 else array.tolist(), from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        texts = [None if is_null(cell) else str(cell).encode(errors="backslashreplace") for cell in array.tolist()]
        return pa.array(texts, pa.string())
