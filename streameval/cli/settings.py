"""The options that make an accumulator of any kind, with its slices and windows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, ClassVar

import typer
from typer import Option

import streameval as se
from streameval.cli.extras import Extras
from streameval.cli.options import usage

_NAMED_COLUMNS = 5


class Missing(StrEnum):
    skip = "skip"
    error = "error"


@dataclass(kw_only=True)
class Settings(ABC):
    """A kind's command entry. Its fields are the flags of both ``streameval KIND`` and ``streameval monitor KIND``."""

    name: ClassVar[str]
    help: ClassVar[str]
    monitor_help: ClassVar[str]
    extras: ClassVar[type[Extras]] = Extras
    # The prediction is one number, which a monitor can watch without an actual.
    has_scores: ClassVar[bool] = False
    # The public name of the class, which is imported only when the command runs.
    accumulator: ClassVar[str]

    weight: Annotated[str | None, Option(metavar="COLUMN", help="Row weights; 0 masks a row.")] = None
    frequency_weights: Annotated[
        bool, Option("--frequency-weights", help="Weights count repeats, so confidence intervals apply.")
    ] = False
    missing: Annotated[Missing, Option(help="Count a row with a missing value as skipped, or stop.")] = Missing.skip

    def arguments(self) -> dict[str, Any]:
        """Those of the accumulator's class."""
        return {"frequency_weights": self.frequency_weights, "missing": self.missing.value}

    def build(self) -> Any:
        with usage():
            return getattr(se, self.accumulator)(**self.arguments())

    @property
    def is_grouped(self) -> bool:
        """The user says that the rows which are scored together follow one another."""
        return False

    def by_size(self) -> Any:
        """The accumulator for each band of the prediction, if this kind's page shows such bands."""
        return None

    @abstractmethod
    def inputs(self) -> Mapping[str, str | Mapping[str, str]]:
        """The column of each input of the accumulator's ``update``. A matrix has a column for each class."""


def columns_of(settings: Settings) -> str:
    """What was scored against what, to head the printed result."""
    weighted = f", weighted by {settings.weight}" if settings.weight else ""
    (_, output), *others = settings.inputs().items()
    return _column_names(output) + beside_output(dict(others)) + weighted


def beside_output(inputs: Mapping[str, str | Mapping[str, str]]) -> str:
    """The inputs that follow the model's output, as the rest of a sentence."""
    words = {"group": ", for each", "scale": ", scaled by"}
    return "".join(f"{words.get(name, ' against')} {_column_names(columns)}" for name, columns in inputs.items())


def _column_names(columns: str | Mapping[str, str]) -> str:
    names = [columns] if isinstance(columns, str) else list(columns.values())
    more = f" and {len(names) - _NAMED_COLUMNS:,} more" if len(names) > _NAMED_COLUMNS else ""
    return ", ".join(names[:_NAMED_COLUMNS]) + more


@dataclass
class Slicing:
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Slice by this column's values. Repeatable.")] = None
    band: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN[=EDGES]",
            help="Slice by ranges of a number, as in score=500,550,600, or by 1-2-5 steps. Repeatable.",
        ),
    ] = None
    max_slices: Annotated[int, Option(metavar="N", help="Stop if there are more slices than this.")] = 100_000

    def wrap(self, accumulator: Any) -> Any:
        with usage():
            return se.Sliced(accumulator, max_slices=self.max_slices) if self.keys else accumulator

    @property
    def keys(self) -> list[Any]:
        """What a job takes as `by`."""
        return [*(self.by or ()), *map(banded_column, self.band or ())]

    @property
    def names(self) -> list[str]:
        return [key if isinstance(key, str) else key.name for key in self.keys]


def banded_column(text: str) -> Any:
    """The edges follow the last =, so a column whose name has one is written with another at its end."""
    name, _, listed = text.rpartition("=") if "=" in text else (text, "", "")
    try:
        return se.bands(name, [float(edge) for edge in listed.split(",")] if listed else None)
    except ValueError as error:
        reason = error if isinstance(error, se.InputError) else "write a column, or as in score=500,550,600"
        raise typer.BadParameter(f"--band {text!r}: {reason}") from None


@dataclass
class Grouping(Slicing):
    """For a command that gives confidence intervals."""

    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows with one value, such as a user, are not independent.")
    ] = None

    def inputs(self, settings: Settings) -> Mapping[str, Any]:
        """The kind's columns, and that of the clusters."""
        return {**settings.inputs(), "cluster": self.cluster}

    def wrap(self, accumulator: Any) -> Any:
        return super().wrap(accumulator if self.cluster is None else se.Clustered(accumulator))


@dataclass
class Clock:
    step: Annotated[str | None, Option(metavar="SPAN", help="Start a window this often, so that they slide.")] = None
    timezone: Annotated[str, Option(metavar="NAME", help="Of days, and of times without an offset.")] = "UTC"
    naive_timezone: Annotated[
        str | None, Option(metavar="NAME", help="Of times without an offset, if that is not --timezone.")
    ] = None
    time_unit: Annotated[
        str | None, Option(metavar="UNIT", help="s, ms, us or ns since 1970; elapsed-s and so on from any start.")
    ] = None
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="Unless it has one meaning; as in %d/%m/%Y.")] = (
        None
    )


@dataclass
class Windowing(Clock):
    time: Annotated[str | None, Option(metavar="COLUMN", help="Each row's time, for --window.")] = None
    window: Annotated[str | None, Option(metavar="SPAN", help="Report by windows of 15m, 1h, 1d, 1w, 1mo...")] = None

    def wrap(self, accumulator: Any) -> Any:
        if self == Windowing():
            return accumulator
        if self.time is None or self.window is None:
            raise typer.BadParameter("windows need both --time COLUMN and --window SPAN")
        with usage():
            return se.Windowed(accumulator, size=self.window, step=self.step, timezone=self.timezone)
