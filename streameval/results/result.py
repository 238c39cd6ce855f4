"""What every result can do: print itself, draw itself, and turn into a table or JSON-safe values."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.errors import InputError
from streameval.results.about import KindMetrics
from streameval.results.members import metric_name, numbers_of
from streameval.results.record import Record
from streameval.results.table import result_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Record):
    if TYPE_CHECKING:

        @property
        def notes(self) -> tuple[str, ...]: ...

    # A result is indexed by name, so Python must not try to count through it.
    __iter__ = None

    def __getitem__(self, name: str) -> float:
        """Any number about all rows, by its name in rules: "auc", "macro.f1", "recall@0.5"."""
        raise NotImplementedError

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists.

        With `flat`, only the finite numbers about all rows, under their names in rules, as a tracker takes them.
        """
        if flat:
            return {name: value + 0 for name, value in self.numbers().items() if math.isfinite(value)}
        return super().to_dict()

    def to_table(self, names: Sequence[str] | str | None = None) -> pa.Table:
        """A row for each slice or window, or else one, led by its window and its key. NaN becomes null.

        Args:
            names: The numbers to give, by their names in rules. No others are worked out. None gives all, with notes.
        """
        if names is None:
            return self._table(None)
        if not (wanted := list(dict.fromkeys(map(metric_name, settings.several(names))))):
            raise InputError("to_table needs at least one name, such as 'auc'; without names it gives every number")
        return self._table(wanted)

    def numbers(self) -> dict[str, float]:
        """All that are about all rows, by name."""
        raise NotImplementedError

    def _table(self, names: Sequence[str] | None) -> pa.Table:
        raise NotImplementedError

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


class PlainResult(KindMetrics, Result):
    """The result of one set of rows, as opposed to one that has slices or windows."""

    def __getitem__(self, name: str) -> float:
        return self.estimate(metric_name(name)).value

    def numbers(self) -> dict[str, float]:
        return {number.name: number.values()[0] for number in numbers_of(type(self), self.aggregates.only(self.row))}

    def _table(self, names: Sequence[str] | None) -> pa.Table:
        return result_table(type(self), self.aggregates.only(self.row), names)


if TYPE_CHECKING:
    import typing_extensions

    # The default lets an annotation say just `Accumulator`.
    R = typing_extensions.TypeVar("R", covariant=True, default=Any)
else:
    R = TypeVar("R", covariant=True)
