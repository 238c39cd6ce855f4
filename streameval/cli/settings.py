"""The options that make an accumulator."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

import streameval as se
from streameval.cli.options import usage


class Missing(StrEnum):
    skip = "skip"
    error = "error"


IgnoreLabels = Annotated[list[str] | None, Option(metavar="LABEL", help="Skip the rows with this label. Repeatable.")]
MaxBuckets = Annotated[str, Option(metavar="N|none", help="Exact up to this many distinct values, and bounded beyond.")]


def _bucket_limit(text: str) -> int | None:
    if text.lower() != "none" and not (text.isdecimal() and len(text) < 20):
        raise typer.BadParameter(f"--max-buckets takes a whole number or 'none', not {text!r}")
    return None if text.lower() == "none" else int(text)


@dataclass
class RowSettings:
    """The columns and settings of every kind."""

    actual: Annotated[str, Option(metavar="COLUMN", help="What really happened.", show_default=False)]
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Row weights; 0 masks a row.")] = None
    frequency_weights: Annotated[
        bool, Option("--frequency-weights", help="Weights count repeats, so confidence intervals apply.")
    ] = False
    missing: Annotated[Missing, Option(help="Count a row with a missing value as skipped, or stop.")] = Missing.skip

    def build(self) -> Any:
        with usage():
            return self._build(frequency_weights=self.frequency_weights, missing=self.missing.value)

    def _build(self, **settings: Any) -> Any:
        return se.RegressionAccumulator(**settings)


@dataclass
class ScoreSettings(RowSettings):
    positive: Annotated[str | None, Option(metavar="LABEL", help="The positive label, unless it is 1 or true.")] = None
    ignore_label: IgnoreLabels = None
    logits: Annotated[bool, Option("--logits", help="Scores are logits; the default threshold becomes 0.")] = False
    lower_is_positive: Annotated[
        bool, Option("--lower-is-positive", help="A high score is safe, as on a credit scorecard.")
    ] = False
    max_buckets: MaxBuckets = "65536"

    def _build(self, **settings: Any) -> Any:
        return se.BinaryAccumulator(
            positive=self.positive,
            ignore_labels=self.ignore_label or (),
            logits=self.logits,
            higher_is_positive=not self.lower_is_positive,
            max_buckets=_bucket_limit(self.max_buckets),
            **settings,
        )


Prediction = Annotated[str, Option(metavar="COLUMN", help="The model's output.", show_default=False)]


@dataclass(kw_only=True)
class BinarySettings(ScoreSettings):
    prediction: Prediction
    threshold: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="Count the confusion matrix here. Repeatable. [default: 0.5]")
    ] = None
    exclusive: Annotated[bool, Option("--exclusive", help="A score equal to the threshold is negative.")] = False

    def _build(self, **settings: Any) -> Any:
        return super()._build(thresholds=self.threshold or None, inclusive=not self.exclusive, **settings)

    def predicted(self) -> str:
        return self.prediction


@dataclass(kw_only=True)
class RegressionSettings(RowSettings):
    prediction: Prediction
    predictors: Annotated[int, Option(metavar="N", help="The model's number of features, for adjusted R².")] = 1
    quantile: Annotated[
        list[float] | None, Option(metavar="Q", help="Report this quantile of the absolute error. Repeatable.")
    ] = None
    max_buckets: MaxBuckets = "65536"

    def _build(self, **settings: Any) -> Any:
        limit = _bucket_limit(self.max_buckets)
        return super()._build(predictors=self.predictors, quantiles=self.quantile or (), max_buckets=limit, **settings)

    def predicted(self) -> str:
        return self.prediction


@dataclass
class MulticlassSettings(RowSettings):
    prediction: Annotated[str | None, Option(metavar="COLUMN", help="The predicted label.")] = None
    probability: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS[=COLUMN]", help="A class's column of probabilities, in place of --prediction. Repeatable."
        ),
    ] = None
    classes: Annotated[
        list[str] | None,
        Option(
            "--class", metavar="LABEL", help="With --prediction, declare a class rather than learn them. Repeatable."
        ),
    ] = None
    ignore_label: IgnoreLabels = None
    logits: Annotated[bool, Option("--logits", help="The --probability columns hold logits.")] = False
    max_buckets: MaxBuckets = "8192"

    def _build(self, **settings: Any) -> Any:
        from streameval.core.labels import in_order, label_setting

        if (self.prediction is None) == (not self.probability) or (self.probability and self.classes):
            raise typer.BadParameter("give either --prediction (and perhaps --class), or --probability for each class")
        classes: Any = self.classes or None
        if self.probability:
            # Columns are matched by name, so the state need not depend on the order of the flags.
            named = [label_setting(label, "a class") for label, _ in self._pairs()]
            classes = in_order(named) if len(set(named)) == len(named) else named
        return se.MulticlassAccumulator(
            classes=classes,
            ignore_labels=self.ignore_label or (),
            logits=self.logits,
            max_buckets=_bucket_limit(self.max_buckets),
            **settings,
        )

    def predicted(self) -> str | dict[str, str]:
        return dict(self._pairs()) if self.prediction is None else self.prediction

    def _pairs(self) -> list[tuple[str, str]]:
        """Split at the last =, since a class such as <=50K may hold one."""
        parts = [text.rpartition("=") for text in self.probability or ()]
        return [(label if equals else name, name) for label, equals, name in parts]


Settings = BinarySettings | RegressionSettings | MulticlassSettings


@dataclass
class Slicing:
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Slice by this column's values. Repeatable.")] = None
    max_slices: Annotated[int, Option(metavar="N", help="Stop if there are more slices than this.")] = 100_000

    def wrap(self, accumulator: Any) -> Any:
        with usage():
            return se.Sliced(accumulator, max_slices=self.max_slices) if self.by else accumulator


@dataclass
class Clock:
    step: Annotated[str | None, Option(metavar="SPAN", help="Start a window this often, so that they slide.")] = None
    timezone: Annotated[str, Option(metavar="NAME", help="Of days, and of times without an offset.")] = "UTC"
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="Times count s, ms, us or ns since 1970.")] = None
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="Unless ISO 8601; as in %d/%m/%Y.")] = None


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
