"""What every result can do: give a number by its name, judge rules, turn into a table, and print or draw itself."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.errors import InputError, quoted
from streameval.results.about import KindMetrics
from streameval.results.breakdown import Breakdown
from streameval.results.doubts import Doubts
from streameval.results.findings import JOIN, Findings, judge, judge_join
from streameval.results.join_counts import JoinCounts
from streameval.results.members import numbers_of
from streameval.results.record import Record
from streameval.results.rules import Rule, Subject
from streameval.results.table import result_table
from streameval.results.verdicts import Verdict, Verdicts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Printer(Protocol):
    """What results need of `streameval.report`, which lies above them."""

    def text(self, result: "Result") -> str: ...
    def notebook(self, result: "Result") -> str: ...
    def page(self, result: "Result", title: str | None) -> str: ...
    def plot(self, result: "Result", kind: str, ax: "Axes | None", options: dict[str, object]) -> "Axes": ...
    def verdict(self, findings: Findings, min_rows: int) -> Verdict: ...


@cache
def _printer() -> Printer:
    printer: Printer = import_module("streameval.report.printer").ReportPrinter()
    return printer


class Result(Record):
    if TYPE_CHECKING:

        @property
        def notes(self) -> tuple[str, ...]: ...

    # A result is indexed by name, so Python must not try to count through it.
    __iter__ = None

    def __getitem__(self, name: str) -> float:
        """Any one number, by its name in rules: "auc", "recall@0.5", "gap.auc", "auc[country=DE]".

        It is about all time, and about all slices together unless it names one. Nothing else is worked out.
        """
        return _over_all_rows(name).value(self.breakdown())

    def doubt(self, name: str) -> str | None:
        """Why a gate would not trust ``result[name]``, whatever its value: many missing predictions, say. Or None."""
        doubts = Doubts(self.breakdown()).about(_over_all_rows(name))
        return next((doubt.text(int(doubt.holds.argmax())) for doubt in doubts if doubt.holds.any()), None)

    def check(self, *rules: str, min_rows: int = 1, join: JoinCounts | None = None) -> Verdicts:
        """The gate: a verdict on each rule. What it returns is true only if every rule is known to hold.

        Args:
            rules: Such as "auc >= 0.7". Without ``overall.``, a rule must hold in each slice and window.
            min_rows: Smaller slices and windows are not judged. Rows that lack a prediction count.
            join: The `JoinCounts` of the job that gave this result, for rules such as "join.unused_labels <= 0".
        """
        if not rules:
            raise InputError("check needs at least one rule, such as 'auc >= 0.7'")
        rows, min_rows = self.breakdown(), settings.whole(min_rows, "min_rows", 0)
        doubts = Doubts(rows, list(map(Rule.parse, rules)), min_rows)

        def findings(rule: Rule) -> Findings:
            if rule.subject.metric.startswith(JOIN):
                return judge_join(rule, rows, {} if join is None else asdict(join))
            found = judge(rule, rows, min_rows)
            rule.require_able_to_fail(rows)
            return found._replace(doubts=list(doubts.about(rule.subject)))

        return Verdicts(tuple(_printer().verdict(findings(rule), min_rows) for rule in doubts.rules))

    def breakdown(self) -> Breakdown:
        """Where its names and rules are read."""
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
        if not (subjects := list(map(Subject.parse, settings.several(names)))):
            raise InputError("to_table needs at least one name, such as 'auc'; without names it gives every number")
        rows = self.breakdown()
        for subject in subjects:
            subject.require_in(rows)
            if subject.key or subject.grouping(rows) != (rows.is_windowed, rows.is_sliced):
                name = quoted(str(subject))
                raise InputError(f"{name} is not about each row of this table; for one number, use result[name]")
        return self._table(list(dict.fromkeys(subject.metric for subject in subjects)))

    def numbers(self) -> dict[str, float]:
        """All that are about all rows, by name."""
        raise NotImplementedError

    def _table(self, names: Sequence[str] | None) -> pa.Table:
        raise NotImplementedError

    def __str__(self) -> str:
        return _printer().text(self)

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
        options = {"metric": metric, "threshold": threshold}
        return _printer().plot(self, kind, ax, {name: value for name, value in options.items() if value is not None})

    def to_html(self, *, title: str | None = None) -> str:
        """A report as one page that needs no network, to be saved as UTF-8. Needs the extra `report`."""
        return _printer().page(self, title)

    def _repr_html_(self) -> str:
        return _printer().notebook(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this text beside the tables; `repr` would store every slice."""
        printer.text(str(self))


def _over_all_rows(name: str) -> Subject:
    subject = Subject.parse(name)
    return subject if subject.scope else replace(subject, scope="overall.")


class PlainResult(KindMetrics, Result):
    """The result of one set of rows, as opposed to one that has slices or windows."""

    def breakdown(self) -> Breakdown:
        return Breakdown(self)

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
