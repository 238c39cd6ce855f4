"""What is asked of every file of a log, and how cells that cannot be read are set aside."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from streameval.inputs.arrays import Array
from streameval.inputs.errors import InputError, RowError
from streameval.monitor.events import Events
from streameval.sources import cells
from streameval.sources.chunks import CellError, Need
from streameval.sources.options import ReadOptions

logger = logging.getLogger("streameval")

# Takes a file's name, a reason and a line, or None for the whole file.
Reject: TypeAlias = Callable[[str, str, bytes | None], None]
Convert: TypeAlias = Callable[[Mapping[Need, Array]], Mapping[Need, Array]]

_REMEMBERED_WARNINGS = 10_000


@dataclass
class Request:
    needs: Sequence[Need]
    options: ReadOptions
    reject: Reject
    has_checked_names: bool = False
    _warnings: set[str] = field(default_factory=set)

    def warn_once(self, message: str) -> None:
        """For what would otherwise be said at every poll."""
        if message not in self._warnings:
            if len(self._warnings) == _REMEMBERED_WARNINGS:
                self._warnings.clear()
            self._warnings.add(message)
            logger.warning("%s", message)


def converted(events: Events, convert: Convert) -> list[Events]:
    """The events with their columns converted, in order. Those with a cell that `convert` refuses are rejected."""
    accepted = []

    def accept(part: Events) -> list[RowError]:
        try:
            accepted.append(replace(part, columns=convert(part.columns)))
        except CellError as error:
            if not (problems := error.problems()):
                raise InputError(f"{error.column}: {error.problem}") from None
            return [RowError(error.column, row, problem) for row, problem in problems.items()]
        except UnicodeError:
            raise InputError("a field holds half of a surrogate pair, where a number is expected") from None
        return []

    events.sift(accept, str)
    return accepted


def with_partitions(events: Events, partitions: Mapping[Need, str]) -> list[Events]:
    """Adds the columns that only the file's folders name."""
    absent = [need for need in partitions if need not in events.columns]

    def complete(columns: Mapping[Need, Array]) -> Mapping[Need, Array]:
        rows = len(next(iter(columns.values())))
        return {**columns, **{need: cells.constant(partitions[need], need, rows, str) for need in absent}}

    return converted(events, complete) if absent else [events]
