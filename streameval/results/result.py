"""What every result can do: print itself, draw itself, and turn into a table or JSON-safe values."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from streameval.results.fields import About
from streameval.results.record import Record, numbers_in
from streameval.results.table import result_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More skipped rows than this share get a note. More rows without a prediction make a result no evidence.
NOTABLE_SHARE = 0.01


class Result(Record):
    if TYPE_CHECKING:

        @property
        def notes(self) -> tuple[str, ...]: ...

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists.

        With `flat`, only the finite numbers, under the names of `to_table`, as an experiment tracker takes them.
        """
        return finite_numbers(self) if flat else super().to_dict()

    def to_table(self) -> pa.Table:
        """One row, with a column for each number and one for the notes. NaN becomes null."""
        return result_table(self)

    def __str__(self) -> str:
        from streameval.report.text import describe

        return describe(self)

    def plot(
        self, kind: str, ax: "Axes | None" = None, *, metric: str | None = None, threshold: float | None = None
    ) -> "Axes":
        """Draw on `ax`, or on a new pyplot figure, and return the axes. Needs the extra `report`.

        Args:
            kind: For a binary result "roc", "precision_recall", "calibration", "scores", "gains" or "confusion";
                multiclass, "pairs", "confusion" or "classes"; multilabel, "labels"; regression, "errors";
                a forecast, "coverage"; a comparison, "differences"; a drift, "bins".
                A sliced result adds "slices", and a windowed one "time" and, for a regression, "forecast".
                One that is both adds "heat_map" and "weakest".
            metric: What a plot of slices or over time shows, named as in a rule: "log_loss", "recall@0.5".
            threshold: Of a binary "confusion", in place of the lowest declared one.
        """
        from streameval.report.extra import require_extra

        require_extra("matplotlib")
        from streameval.report.plots import plot

        options = {"metric": metric, "threshold": threshold}
        return plot(self, kind, ax, {name: value for name, value in options.items() if value is not None})

    def to_html(self, *, title: str | None = None) -> str:
        """A report as one page that needs no network, to be saved as UTF-8. Needs the extra `report`."""
        from streameval.report.extra import require_extra

        require_extra()
        from streameval.report.page import page

        return page(self, title)

    def _repr_html_(self) -> str:
        from streameval.report.notebook import notebook

        return notebook(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this text beside the tables; `repr` would store every slice."""
        printer.text(str(self))


@dataclass(frozen=True, eq=False)
class Metrics(Result):
    """The result of one set of rows, as opposed to one that has slices or windows."""

    n: int
    skipped: int
    skipped_share: float
    confidence: float
    notes: tuple[str, ...] = field()
    # The skipped rows that lack a prediction.
    unscored: int = field(repr=False)
    # Those of them that lack another value too, such as their label.
    blank: int = field(repr=False)
    # Some weight was not 1.
    weighted_rows: bool = field(repr=False)
    # False if some score lay outside [0, 1] and was no logit, in a kind that has thresholds.
    are_probabilities: bool = field(repr=False)
    # The numbers whose fields have `misleads_if` would flatter the model here.
    is_misleading: bool = field(repr=False)
    about: About = field(repr=False)

    @property
    def lacks_threshold(self) -> bool:
        """Nobody chose a threshold, and the default one means nothing on the scale of these scores."""
        return self.about.has_default_threshold and not self.are_probabilities


if TYPE_CHECKING:
    import typing_extensions

    # The default lets an annotation say just `Accumulator`.
    R = typing_extensions.TypeVar("R", covariant=True, default=Any)
else:
    R = TypeVar("R", covariant=True)


def finite_numbers(record: Record) -> dict[str, Any]:
    """A flag counts as 0 or 1."""
    return {name: value + 0 for name, value, *_ in numbers_in(record) if math.isfinite(value)}
