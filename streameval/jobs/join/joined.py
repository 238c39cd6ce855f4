"""What both ways of joining share: which side each column comes from, and the counts."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from streameval.inputs.arrays import Array, unwrap
from streameval.inputs.errors import InputError, quoted
from streameval.results.join_counts import JoinCounts
from streameval.sources.chunks import CHUNK_ROWS, Need, Side
from streameval.sources.names import UnknownColumnError
from streameval.sources.source import Source


class Joined(Source):
    """`counts` are those of the latest pass.

    `labels` has the columns of `side`. In a comparison it may hold the candidates, which are joined as labels are.
    """

    def __init__(self, predictions: Source, labels: Source, side: Side) -> None:
        super().__init__((), predictions.options, predictions.progress, predictions.name)
        self.predictions = predictions
        self.labels = labels
        self.side = side
        self.files = predictions.files
        self.must_have_rows = predictions.must_have_rows
        self.counts = JoinCounts()

    @property
    def local_paths(self) -> list[str]:
        return self.predictions.local_paths + self.labels.local_paths

    def sides(
        self, needs: Sequence[Need], ids: Sequence[Need] = (), label_ids: Sequence[Need] = ()
    ) -> tuple[list[Need], list[Need]]:
        """The columns that come from the predictions, and those that come from the labels."""
        needs = list(dict.fromkeys(needs))
        theirs = [need for need in needs if need.side is self.side]
        ours = [need for need in needs if is_prediction(need) and need not in theirs]
        _choose_header(self.predictions, [*ids, *ours])
        _choose_header(self.labels, [*label_ids, *theirs])
        surely_ours = [*ids, *ours][:1]
        for need in needs:
            if not is_prediction(need) and need.side is not self.side:
                (ours if has_column(self.predictions, need, surely_ours) else theirs).append(need)
        return ours, theirs

    def missing_column(self, error: UnknownColumnError, needs: Sequence[Need], side: Source) -> InputError:
        """Says where else a column that may come from either side was looked for."""
        if not any(need.name == error.name and need.side is Side.EITHER for need in needs):
            return error
        if side is self.labels:
            return InputError(f"{error} It is not in {self.predictions.name} either.")
        return InputError(
            f"{error} If {quoted(error.name)} is in the labels, save the predictions to a file first: "
            "they can be read only once, so their columns cannot be looked at beforehand."
        )


def is_prediction(need: Need) -> bool:
    return need.side in (Side.PREDICTIONS, Side.CANDIDATES)


def _choose_header(side: Source, needs: Sequence[Need]) -> None:
    """Without a header, columns are numbers. So a side whose columns have other names keeps its header."""
    if not all(need.name.isdigit() for need in needs):
        side.options = replace(side.options, header=True)


def has_column(source: Source, need: Need, surely_there: Sequence[Need]) -> bool:
    """Reads until the column has a value, since a field of JSON Lines may first appear on any line."""
    if isinstance(source, Joined):
        return has_column(source.predictions, need, surely_there) or has_column(source.labels, need, [])
    if not source.is_repeatable:
        return True
    try:
        with closing(source.pieces([*surely_there, need], 1, CHUNK_ROWS)) as pieces:
            any(_has_a_value(chunk.columns[need]) for piece in pieces for chunk in piece)
    except UnknownColumnError as error:
        if error.name != need.name:
            raise
        return False
    return True


def _has_a_value(values: Array) -> bool:
    array = unwrap(values, "a column")
    return bool(np.ma.count(array) if isinstance(array, np.ndarray) else len(array) > array.null_count)
