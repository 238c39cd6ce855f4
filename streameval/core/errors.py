"""The errors that streameval raises, and how values are quoted in them."""

from collections.abc import Callable, Iterable


class StreamevalError(Exception):
    """The base of every error that streameval raises."""


class InputError(StreamevalError, ValueError):
    """Rows, a source or a setting cannot be used. The accumulator is unchanged."""


class MergeError(StreamevalError, ValueError):
    """Two accumulators differ in kind, settings or labels. Both are unchanged."""


class StateError(StreamevalError):
    """Stored bytes are cut off, altered, from a newer release, or not a state at all."""


class RowError(InputError):
    """Points at a row of a chunk, so that a source can put it in terms of its own file and columns."""

    def __init__(self, argument: str, row: int, problem: str) -> None:
        super().__init__(argument, row, problem)
        self.argument, self.row, self.problem = argument, row, problem
        # Every row that the same check refuses, for a caller that sets them all aside.
        self.problems: Callable[[], dict[int, str]] = lambda: {row: problem}

    def __reduce__(self) -> tuple[object, ...]:
        return RowError, self.args

    def __str__(self) -> str:
        return f"{self.argument}[{self.row}]: {self.problem}"


def quoted(value: object) -> str:
    """A user's value, short and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listed(values: Iterable[object], most: int = 30) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more
