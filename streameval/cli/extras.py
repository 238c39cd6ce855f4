"""Flags that ask more of a result than its fields. A kind's entry names its own; a monitor has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

import streameval as se
from streameval.inputs.errors import InputError, warn

if TYPE_CHECKING:
    from streameval.jobs.columns import Columns
    from streameval.jobs.opening import Opening
    from streameval.metrics.binary.goals import Goal
    from streameval.report.formatting import Table
    from streameval.results.result import Result
    from streameval.sources.source import Source


class Answer(NamedTuple):
    """`value` joins the JSON under `name`, and `table` joins the text and the page."""

    name: str
    value: Any
    table: "Table"


@dataclass
class Extras:
    """Those of a kind that has none."""

    @property
    def threshold_goals(self) -> list[str]:
        return []

    def validate(self, empty: "Result") -> None:
        """Raises InputError, before any row is read, if the flags do not suit results like this one."""

    def second_pass(
        self, source: "Source", total: Any, columns: "Columns", opening: "Opening", confidence: float
    ) -> "Result | None":
        """A better result than that of `total`, if one was asked for."""
        return None

    def answers(self, whole: Any) -> Iterator[Answer]:
        """`whole` is the result of all rows."""
        return iter(())


@dataclass
class BinaryQuestions(Extras):
    """A state can answer these without its rows, so ``merge`` has them too."""

    threshold_for: Annotated[
        list[str] | None,
        Option(metavar="RATE=GOAL", help="Find the threshold for a recall, precision, fpr or neg_rate. Repeatable."),
    ] = None
    gains: Annotated[bool, Option("--gains", help="Show lift and cumulative recall by tenths.")] = False

    @property
    def threshold_goals(self) -> list[str]:
        return self.threshold_for or []

    def validate(self, empty: "Result") -> None:
        from streameval.results.windowed_result import whole_of

        if (self._goals() or self.gains) and not isinstance(whole_of(empty), se.BinaryResult):
            raise InputError("--threshold-for and --gains need a binary state")

    def answers(self, whole: "se.BinaryResult") -> Iterator[Answer]:
        from streameval.report import binary

        if found := {str(goal): _reaching(whole, *goal) for goal in self._goals()}:
            yield Answer("threshold_for", found, binary.goals(whole, found))
        if self.gains:
            yield Answer("gains", whole.gains_table(), binary.gains(whole))

    def _goals(self) -> list["Goal"]:
        from streameval.metrics.binary.goals import Goal

        try:
            return [Goal.parse(text) for text in self.threshold_goals]
        except InputError as error:
            raise InputError(f"--threshold-for: {error}") from None


@dataclass
class BinaryExtras(BinaryQuestions):
    exact: Annotated[
        bool, Option("--exact", help="Exact AUC, average precision and KS at any size, by a second pass if needed.")
    ] = False

    def validate(self, empty: "Result") -> None:
        super().validate(empty)
        if self.exact and not isinstance(empty, se.BinaryResult):
            raise InputError("--exact ranks the rows as one; for exact slices or windows use --max-buckets none")

    def second_pass(
        self, source: "Source", total: Any, columns: "Columns", opening: "Opening", confidence: float
    ) -> "Result | None":
        from streameval.jobs.exact import refine

        return refine(source, total, columns, opening.memory, opening.threads, confidence) if self.exact else None


def _reaching(result: "se.BinaryResult", rate: str, goal: float) -> "se.Confusion | None":
    try:
        return result.threshold_for(**{rate: goal})
    except InputError as error:
        warn(str(error))
        return None
