"""Flags that ask more of a result than its fields. A kind's entry names its own; a monitor has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import streameval as se
from streameval.inputs.errors import InputError, warn
from streameval.options import Option, Options, Topic

if TYPE_CHECKING:
    from streameval.metrics.binary.goals import Goal
    from streameval.report.formatting import TextTable
    from streameval.results.result import Result


class Answer(NamedTuple):
    """`value` joins the JSON under `name`, and `table` joins the text and the page."""

    name: str
    value: Any
    table: "TextTable"


@dataclass(frozen=True, kw_only=True)
class Extras(Options):
    """Those of a kind that has none."""

    @property
    def threshold_goals(self) -> list[str]:
        return []

    def validate(self, empty: "Result") -> None:
        """Raises InputError, before any row is read, if the flags do not suit results like this one."""

    def answers(self, whole: Any) -> Iterator[Answer]:
        """`whole` is the result of all rows."""
        return iter(())


@dataclass(frozen=True, kw_only=True)
class BinaryQuestions(Extras):
    """A state can answer these without its rows, so ``merge`` has them too."""

    threshold_for: Annotated[
        list[str] | None,
        Option(Topic.OUTPUT, "RATE=GOAL", "Find the threshold for a recall, precision, fpr or neg_rate."),
    ] = None
    gains: Annotated[bool, Option(Topic.OUTPUT, "", "Show lift and cumulative recall by tenths.")] = False

    @property
    def threshold_goals(self) -> list[str]:
        return self.threshold_for or []

    def validate(self, empty: "Result") -> None:
        from streameval.results.windowed_result import whole_of

        if (self._goals() or self.gains) and not isinstance(whole_of(empty), se.BinaryResult):
            raise InputError("--threshold-for and --gains need a binary state")

    def answers(self, whole: "se.BinaryResult") -> Iterator[Answer]:
        from streameval.report import binary

        if found := {goal: _reaching(whole, *goal) for goal in self._goals()}:
            yield Answer("threshold_for", found, binary.goals(whole, found))
        if self.gains:
            yield Answer("gains", whole.gains_table(), binary.gains(whole))

    def _goals(self) -> list["Goal"]:
        from streameval.metrics.binary.goals import Goal

        try:
            return [Goal.parse(text) for text in self.threshold_goals]
        except InputError as error:
            raise InputError(f"--threshold-for: {error}") from None


def _reaching(result: "se.BinaryResult", rate: str, goal: float) -> "se.Confusion | None":
    try:
        return result.threshold_for(**{rate: goal})
    except InputError as error:
        warn(str(error))
        return None
