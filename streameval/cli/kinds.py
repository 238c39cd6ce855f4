"""The command entry of each kind. A new kind needs one here, and a place in `KINDS`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

from streameval.cli.extras import BinaryExtras
from streameval.cli.settings import Settings

Actual = Annotated[str, Option(metavar="COLUMN", help="What really happened.", show_default=False)]
Prediction = Annotated[str, Option(metavar="COLUMN", help="The model's output.", show_default=False)]
IgnoreLabels = Annotated[list[str] | None, Option(metavar="LABEL", help="Skip the rows with this label. Repeatable.")]
MaxBuckets = Annotated[str, Option(metavar="N|none", help="Exact up to this many distinct values, and bounded beyond.")]
Focus = Annotated[
    list[str] | None,
    Option(
        metavar="SCORE|LOW:HIGH", help="Give these scores buckets of their own, if many rows have them. Repeatable."
    ),
]


def _focus(texts: list[str] | None) -> list[list[float]]:
    try:
        return [[float(end) for end in text.split(":", 1)] for text in texts or ()]
    except ValueError:
        raise typer.BadParameter(
            f"--focus takes a score or a range, such as 0.0312 or 99.9:100, not {' and '.join(map(repr, texts or ()))}"
        ) from None


def _bucket_limit(text: str) -> int | None:
    if text.lower() != "none" and not (text.isdecimal() and len(text) < 20):
        raise typer.BadParameter(f"--max-buckets takes a whole number or 'none', not {text!r}")
    return None if text.lower() == "none" else int(text)


@dataclass(kw_only=True)
class BinarySettings(Settings):
    name = "binary"
    accumulator = "BinaryAccumulator"
    help = """AUC, log loss and confusion counts of a two-class model.

    \b
    Examples:
      streameval binary scores.csv --prediction score --actual label --html report.html
      streameval binary logs/ --prediction p --actual outcome --positive fraud --threshold-for recall=0.8
      streameval binary scores.csv --prediction score --actual label --by region --require 'auc >= 0.7'
    """
    monitor_help = """Watch a two-class model.

    \b
    Example:
      streameval monitor binary scores.jsonl --prediction score --time at --state-dir state \\
        --labels outcomes.jsonl --id order --actual fraud --label-timeout 7d --alert 'auc < 0.7' --min-rows 500
    """
    extras = BinaryExtras
    has_scores = True

    actual: Actual
    positive: Annotated[str | None, Option(metavar="LABEL", help="The positive label, unless it is 1 or true.")] = None
    negative: Annotated[
        str | None, Option(metavar="LABEL", help="The negative label. [default: the first other label]")
    ] = None
    ignore_label: IgnoreLabels = None
    logits: Annotated[bool, Option("--logits", help="Scores are logits; the default threshold becomes 0.")] = False
    lower_is_positive: Annotated[
        bool, Option("--lower-is-positive", help="A high score is safe, as on a credit scorecard.")
    ] = False
    max_buckets: MaxBuckets = "65536"
    focus: Focus = None
    prediction: Prediction
    threshold: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="Count the confusion matrix here. Repeatable. [default: 0.5]")
    ] = None
    exclusive: Annotated[bool, Option("--exclusive", help="A score equal to the threshold is negative.")] = False

    def inputs(self) -> Mapping[str, str]:
        return {"prediction": self.prediction, "actual": self.actual}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "thresholds": self.threshold or None,
            "inclusive": not self.exclusive,
            "positive": self.positive,
            "negative": self.negative,
            "ignore_labels": self.ignore_label or (),
            "logits": self.logits,
            "higher_is_positive": not self.lower_is_positive,
            "max_buckets": _bucket_limit(self.max_buckets),
            "focus": _focus(self.focus),
        }


@dataclass(kw_only=True)
class RegressionSettings(Settings):
    name = "regression"
    accumulator = "RegressionAccumulator"
    has_scores = True
    help = """MAPE, RMSE, R² and their kin for a numeric prediction.

    \b
    Example:
      streameval regression 'logs/*.parquet' --prediction forecast --actual sales --by store --quantile 0.99
    """
    monitor_help = """Watch a numeric prediction.

    \b
    Example:
      streameval monitor regression trips.jsonl --prediction eta --actual took --time at --window 15m --keep 1d
    """

    actual: Actual
    prediction: Prediction
    predictors: Annotated[int, Option(metavar="N", help="The model's number of features, for adjusted R².")] = 1
    quantile: Annotated[
        list[float] | None, Option(metavar="Q", help="Report this quantile of the absolute error. Repeatable.")
    ] = None
    extra: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Add rmsle, poisson_deviance, gamma_deviance, tweedie_deviance@P, huber@D, mase or rmsse. Repeatable.",
        ),
    ] = None
    scale: Annotated[str | None, Option(metavar="COLUMN", help="What mase or rmsse divides each error by.")] = None
    max_buckets: MaxBuckets = "65536"

    def by_size(self) -> Any:
        return replace(self, quantile=None).build()

    def inputs(self) -> Mapping[str, str]:
        scale = {} if self.scale is None else {"scale": self.scale}
        return {"prediction": self.prediction, "actual": self.actual, **scale}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "predictors": self.predictors,
            "extra": self.extra or (),
            "quantiles": self.quantile or (),
            "max_buckets": _bucket_limit(self.max_buckets),
        }


@dataclass(kw_only=True)
class ForecastSettings(Settings):
    name = "forecast"
    accumulator = "ForecastAccumulator"
    help = """Pinball loss and coverage of a forecast's quantiles.

    \b
    Example:
      streameval forecast sales.parquet --actual sales --level 0.1=p10 --level 0.5=p50 --level 0.9=p90 --by store
    """
    monitor_help = """Watch a forecast's quantiles.

    \b
    Example:
      streameval monitor forecast eta.jsonl --level 0.9=p90 --actual took --time at --alert 'coverage@0.9 < 0.85'
    """

    actual: Actual
    level: Annotated[
        list[str],
        Option(metavar="LEVEL[=COLUMN]", help="A quantile's column, as in 0.9=p90. Repeatable.", show_default=False),
    ]

    def inputs(self) -> Mapping[str, str | Mapping[str, str]]:
        return {"prediction": {str(level): name for level, name in self.level_columns()}, "actual": self.actual}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"levels": [level for level, _ in self.level_columns()]}

    def level_columns(self) -> list[tuple[float, str]]:
        """Sorted, so that the state does not depend on the order of the flags."""
        return sorted(map(_level_column, self.level))


def _level_column(text: str) -> tuple[float, str]:
    level, equals, name = text.partition("=")
    try:
        return float(level), name if equals else level
    except ValueError:
        raise typer.BadParameter(f"--level takes a level and its column, such as 0.9=p90, not {text!r}") from None


@dataclass(kw_only=True)
class MulticlassSettings(Settings):
    name = "multiclass"
    accumulator = "MulticlassAccumulator"
    help = """Accuracy, F1 and AUC of a model with several classes.

    \b
    Examples:
      streameval multiclass pets.csv --prediction guess --actual species
      streameval multiclass pets.csv --actual species --probability cat=p_cat --probability dog=p_dog
    """
    monitor_help = """Watch a model with several classes.

    \b
    Example:
      streameval monitor multiclass tickets.jsonl --prediction routed --actual team --time at --listen 127.0.0.1:9464
    """

    actual: Annotated[str | None, Option(metavar="COLUMN", help="What really happened.")] = None
    one_hot: Annotated[
        list[str] | None,
        Option(metavar="CLASS[=COLUMN]", help="A class's column of 0 and 1, in place of --actual. Repeatable."),
    ] = None
    prediction: Annotated[str | None, Option(metavar="COLUMN", help="The predicted label.")] = None
    probability: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS[=COLUMN]", help="A class's column of probabilities, in place of --prediction. Repeatable."
        ),
    ] = None
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="LABEL", help="Declare a class, which is otherwise learned. Repeatable."),
    ] = None
    ignore_label: IgnoreLabels = None
    logits: Annotated[bool, Option("--logits", help="The classes' columns hold logits.")] = False
    no_auc: Annotated[bool, Option("--no-auc", help="Keep no histograms, which allows 250,000 classes.")] = False
    max_buckets: MaxBuckets = "8192"
    focus: Focus = None

    def inputs(self) -> Mapping[str, str | Mapping[str, str]]:
        prediction = dict(_class_columns(self.probability)) if self.prediction is None else self.prediction
        actual = dict(_class_columns(self.one_hot)) if self.actual is None else self.actual
        return {"prediction": prediction, "actual": actual}

    def arguments(self) -> dict[str, Any]:
        from streameval.inputs.labels import declared_classes, in_order

        if (self.prediction is None) == (not self.probability) or (self.probability and self.classes):
            raise typer.BadParameter("give either --prediction (and perhaps --class), or --probability for each class")
        if (self.actual is None) == (not self.one_hot):
            raise typer.BadParameter("give either --actual, or --one-hot for each class")
        classes: Any = self.classes or None
        if not classes and (columns := _class_columns(self.probability or self.one_hot)):
            # Columns are matched by name, so the state need not depend on the order of the flags.
            named = declared_classes([label for label, _ in columns])
            classes = in_order(named) if len(set(named)) == len(named) else named
        return super().arguments() | {
            "classes": classes,
            "ignore_labels": self.ignore_label or (),
            "logits": self.logits,
            "auc": not self.no_auc,
            "max_buckets": _bucket_limit(self.max_buckets),
            "focus": _focus(self.focus),
        }


def _class_columns(texts: list[str] | None) -> list[tuple[str, str]]:
    """Split at the last =, since a class such as <=50K may hold one."""
    parts = [text.rpartition("=") for text in texts or ()]
    return [(label if equals else name, name) for label, equals, name in parts]


@dataclass(kw_only=True)
class MultilabelSettings(Settings):
    name = "multilabel"
    accumulator = "MultilabelAccumulator"
    help = """AUC and F1 of each of several labels or tasks, and their averages.

    The first --prediction goes with the first --actual, and so on.

    \b
    Example:
      streameval multilabel comments.csv --prediction p_toxic --actual toxic --prediction p_spam --actual spam \\
        --require 'auc@toxic >= 0.9' --require 'macro.f1 >= 0.7'
    """
    monitor_help = """Watch a model with several labels or tasks, whose log holds the actuals too.

    \b
    Example:
      streameval monitor multilabel feed.jsonl --prediction p_click --actual click --prediction p_like --actual like \\
        --time at --alert 'auc@click < 0.7'
    """

    actual: Annotated[
        list[str], Option(metavar="COLUMN", help="Whether a row has a label: 0 or 1. Repeatable.", show_default=False)
    ]
    prediction: Annotated[list[str], Option(metavar="COLUMN", help="A label's score. Repeatable.", show_default=False)]
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="LABEL", help="A label's name. Repeatable. [default: that of its --actual]"),
    ] = None
    threshold: Annotated[
        list[float] | None,
        Option(metavar="NUMBER", help="Count every label here; averages use the lowest. Repeatable. [default: 0.5]"),
    ] = None
    exclusive: Annotated[bool, Option("--exclusive", help="A score equal to the threshold is negative.")] = False
    ignore_label: Annotated[
        list[str] | None, Option(metavar="VALUE", help="Skip the cells with this actual. Repeatable.")
    ] = None
    logits: Annotated[bool, Option("--logits", help="Scores are logits; the default threshold becomes 0.")] = False
    max_buckets: MaxBuckets = "8192"
    focus: Focus = None

    def inputs(self) -> Mapping[str, Mapping[str, str]]:
        given = {"prediction": self.prediction, "actual": self.actual}
        return {name: dict(zip(self.label_names(), columns, strict=False)) for name, columns in given.items()}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "labels": self.label_names(),
            "thresholds": self.threshold or None,
            "inclusive": not self.exclusive,
            "ignore_labels": self.ignore_label or (),
            "logits": self.logits,
            "max_buckets": _bucket_limit(self.max_buckets),
            "focus": _focus(self.focus),
        }

    def label_names(self) -> list[str]:
        labels = self.names or self.actual
        # A comparison has no --prediction.
        if not 2 <= len(self.prediction or labels) == len(self.actual) == len(labels):
            raise typer.BadParameter(
                "give one --prediction and one --actual, and perhaps one --name, for each of two or more labels; "
                f"there are {len(self.prediction)}, {len(self.actual)} and {len(self.names or ())}"
            )
        if len(set(labels)) < len(labels):
            raise typer.BadParameter("two labels have the same name; give each its own with --name")
        return labels


class Gain(StrEnum):
    linear = "linear"
    exponential = "exponential"


@dataclass(kw_only=True)
class RankingSettings(Settings):
    name = "ranking"
    accumulator = "RankingAccumulator"
    help = """NDCG, MAP, MRR and AUC within each query or user.

    \b
    Examples:
      streameval ranking results.parquet --prediction score --actual relevance --group query --k 5 --k 10
      streameval ranking clicks/ --prediction score --actual clicked --group user --require 'ndcg@10 >= 0.4'
      streameval ranking run.txt --labels qrels.txt --format csv --delimiter whitespace --no-header \\
        --id 1 --id 3 --group 1 --prediction 5 --actual 4
    """
    monitor_help = """Not available, since a log never says that a group is complete. Run 'streameval ranking'."""

    prediction: Prediction
    actual: Annotated[str, Option(metavar="COLUMN", help="The grade; relevant above 0.", show_default=False)]
    group: Annotated[
        list[str],
        Option(metavar="COLUMN", help="The row's query or user. Repeatable.", show_default=False),
    ]
    k: Annotated[
        list[int] | None, Option("--k", metavar="N", help="Score this many top items. Repeatable. [default: 10]")
    ] = None
    gain: Annotated[Gain, Option(help="For NDCG: the relevance, or 2^relevance - 1.")] = Gain.linear
    lower_is_positive: Annotated[
        bool, Option("--lower-is-positive", help="The lowest prediction comes first, as in a column of ranks.")
    ] = False
    grouped: Annotated[
        bool, Option("--grouped", help="Each group's rows follow one another, so they need no sorting.")
    ] = False

    @property
    def is_grouped(self) -> bool:
        return self.grouped

    def inputs(self) -> Mapping[str, str | Mapping[str, str]]:
        return {"prediction": self.prediction, "actual": self.actual, "group": {name: name for name in self.group}}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "k": self.k or 10,
            "gain": self.gain.value,
            "higher_is_positive": not self.lower_is_positive,
        }


@dataclass(kw_only=True)
class MeanSettings(Settings):
    name = "mean"
    accumulator = "MeanAccumulator"
    help = """Mean, sum and quantiles of any number, such as profit or latency.

    \b
    Example:
      streameval mean requests.parquet --value latency --lower-is-better --quantile 0.99 --by region
    """
    monitor_help = """Watch any number, such as profit or latency.

    \b
    Example:
      streameval monitor mean requests.jsonl --value latency --time at --quantile 0.99 --alert 'quantile@0.99 > 250'
    """

    value: Annotated[str, Option(metavar="COLUMN", help="The number to summarise.", show_default=False)]
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="The slices with the highest mean are the weakest.")
    ] = False
    quantile: Annotated[
        list[float] | None, Option(metavar="Q", help="Report this quantile of the value. Repeatable.")
    ] = None
    max_buckets: MaxBuckets = "65536"

    def inputs(self) -> Mapping[str, str]:
        return {"value": self.value}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "higher_is_better": not self.lower_is_better,
            "quantiles": self.quantile or (),
            "max_buckets": _bucket_limit(self.max_buckets),
        }


@dataclass(kw_only=True)
class UnlabelledSettings(Settings):
    name = "scores"
    accumulator = "ScoreAccumulator"
    help = """The distribution of a model's scores, which needs no labels.

    \b
    Example:
      streameval scores today.parquet --prediction score --threshold 0.5 --save today.state
    """
    monitor_help = """Watch a model's scores, without labels.

    \b
    Example:
      streameval monitor scores scores.jsonl --prediction score --time at --alert 'std < 0.01'
    """

    prediction: Prediction
    threshold: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="Count the rows on each side of this exactly. Repeatable.")
    ] = None
    max_buckets: MaxBuckets = "65536"
    focus: Focus = None

    def inputs(self) -> Mapping[str, str]:
        return {"prediction": self.prediction}

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "thresholds": self.threshold or (),
            "max_buckets": _bucket_limit(self.max_buckets),
            "focus": _focus(self.focus),
        }


KINDS: list[type[Settings]] = [
    BinarySettings,
    RegressionSettings,
    ForecastSettings,
    MulticlassSettings,
    MultilabelSettings,
    RankingSettings,
    MeanSettings,
    UnlabelledSettings,
]
