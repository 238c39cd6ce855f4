"""Which cells of a store are wanted, by their panes and keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from streameval.inputs.arrays import Integers
from streameval.kernel import NEVER, NO_TIME, WHOLE


@dataclass(frozen=True)
class CellFilter:
    """A reader of stored cells may use it to pass over the others, and need not."""

    # The panes from the first up to the second. None also takes the rows that have no time.
    span: tuple[int, int] | None = None
    # For some key columns, the texts of which a cell must have one.
    keys: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def stored_span(self) -> tuple[int, int]:
        """The range of pane numbers to read. It takes in WHOLE, the summary of all rows, if all cells are wanted."""
        return self.span or (NEVER, WHOLE if self.keys else WHOLE + 1)

    def blocks_among(self, panes: Integers) -> slice:
        """The places of the blocks to read, in the index of a stored state."""
        first, last = panes.searchsorted(self.stored_span).tolist()
        takes_all_used_rows = first == 0 and last == panes.searchsorted(NO_TIME) and not self.keys
        return slice(0, len(panes)) if takes_all_used_rows else slice(first, last)


ALL_CELLS = CellFilter()
