"""The errors and warnings that streameval raises, and how values are quoted in them."""

import warnings
from collections.abc import Iterable


class StreamevalError(Exception):
    """The base of every error that streameval raises."""


class InputError(StreamevalError, ValueError):
    """Rows, a source or a setting cannot be used. The accumulator is unchanged."""


class ArgumentsError(InputError, TypeError):
    """A call does not give the inputs that its kind takes."""


class MergeError(StreamevalError, ValueError):
    """Two accumulators differ in kind, settings or labels. Both are unchanged."""


class ConflictError(MergeError):
    """Two accumulators differ in something that `reason` names."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"cannot merge: {self.reason}"


class StateError(StreamevalError):
    """Stored bytes are cut off, altered, from a newer release, or not a state at all."""


class DataWarning(UserWarning):
    """The input can be used, but may well not mean what it seems to."""


def warn(message: str) -> None:
    """The command prints each distinct message once, as Python does by default."""
    warnings.warn(message, DataWarning, stacklevel=2)


class ColumnError(InputError):
    """Names the argument at fault, so that a source can put the error in terms of its own file and columns."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(argument, problem)
        self.argument = argument
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.argument} {self.problem}"


class RowError(InputError):
    """Also points at a row of the chunk. The `remedy` may be empty."""

    def __init__(self, argument: str, row: int, problem: str, remedy: str = "") -> None:
        super().__init__(argument, row, problem, remedy)
        self.argument = argument
        self.row = row
        self.problem = problem
        self.remedy = remedy

    @property
    def explanation(self) -> str:
        return f"{self.problem}; {self.remedy}" if self.remedy else self.problem

    def __reduce__(self) -> tuple[object, ...]:
        return RowError, self.args

    def __str__(self) -> str:
        return f"{self.argument}[{self.row}]: {self.explanation}"


def quoted(value: object) -> str:
    """A user's value, short and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listed(values: Iterable[object], most: int = 30) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more
