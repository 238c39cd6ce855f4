"""The command entry of each kind. A new kind needs one here, and a place in `KINDS`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import streameval as se
from streameval.cli.entry import InputOption, KindEntry, column, setting
from streameval.cli.extras import BinaryQuestions
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import InputError
from streameval.options import Option, Topic
from streameval.options.shared import Prediction


def _focus(texts: list[str]) -> list[list[float]]:
    try:
        return [[float(end) for end in text.split(":", 1)] for text in texts]
    except ValueError:
        raise ValueError(
            f"it takes a score or a range, such as 0.0312 or 99.9:100, not {' and '.join(map(repr, texts))}"
        ) from None


def _bucket_limit(text: str) -> int | None:
    if text.lower() != "none" and not (text.isdecimal() and len(text) < 20):
        raise ValueError(f"it takes a whole number or 'none', not {text!r}")
    return None if text.lower() == "none" else int(text)


def _level_columns(texts: list[str]) -> list[tuple[float, str]]:
    """Sorted, so that the state does not depend on the order of the flags."""
    parts = [text.partition("=") for text in texts]
    try:
        return sorted((float(level), name if equals else level) for level, equals, name in parts)
    except ValueError:
        raise ValueError(
            f"it takes a level and its column, such as 0.9=p90, not {' and '.join(map(repr, texts))}"
        ) from None


def _class_columns(texts: list[str]) -> list[tuple[str, str]]:
    """Split at the last =, since a class such as <=50K may hold one."""
    parts = [text.rpartition("=") for text in texts]
    return [(label if equals else name, name) for label, equals, name in parts]


def _for_each_class(help: str) -> Option:
    return InputOption(Topic.SCORING, "CLASS[=COLUMN]", help, takes=list[str], parse=_class_columns)


PredictionFlag = Annotated[str, column("The model's output.")]
ActualFlag = Annotated[str, column("What really happened.")]
IgnoreFlag = Annotated[list[str] | None, setting("LABEL", "Skip the rows with this label.", "--ignore-label")]
LogitsFlag = Annotated[bool, setting("", "Scores are logits; the default threshold becomes 0.")]
ExclusiveFlag = Annotated[bool, setting("", "A score equal to the threshold is negative.", "--exclusive")]
BucketsFlag = Annotated[
    int | None,
    Option(
        Topic.PRECISION,
        "N|none",
        "Exact up to this many distinct values, and bounded beyond.",
        takes=str,
        parse=_bucket_limit,
    ),
]
BudgetFlag = Annotated[
    int | None,
    Option(
        Topic.PRECISION,
        "N|none",
        "The buckets that all slices, windows and classes share.",
        takes=str,
        parse=_bucket_limit,
    ),
]
FocusFlag = Annotated[
    list[list[float]] | None,
    Option(
        Topic.PRECISION,
        "SCORE|LOW:HIGH",
        "Give these scores buckets of their own, if rows crowd there.",
        takes=list[str],
        parse=_focus,
    ),
]


@dataclass(frozen=True, kw_only=True)
class BinaryEntry(KindEntry):
    name = "binary"
    accumulator = "BinaryAccumulator"
    extras = BinaryQuestions
    job_options = ("exact",)
    has_scores = True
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

    prediction: PredictionFlag
    actual: ActualFlag
    positive: Annotated[str | None, setting("LABEL", "The positive label, unless it is 1 or true.")] = None
    negative: Annotated[str | None, setting("LABEL", "The negative label. [default: the first other label]")] = None
    ignore_labels: IgnoreFlag = None
    logits: LogitsFlag = False
    higher_is_positive: Annotated[
        bool, setting("", "A high score is safe, as on a credit scorecard.", "--lower-is-positive")
    ] = True
    thresholds: Annotated[
        list[float] | None, setting("NUMBER", "Count the confusion matrix here. [default: 0.5]", "--threshold")
    ] = None
    inclusive: ExclusiveFlag = True
    max_buckets: BucketsFlag = 65_536
    bucket_budget: BudgetFlag = BUCKET_BUDGET
    focus: FocusFlag = None


@dataclass(frozen=True, kw_only=True)
class RegressionEntry(KindEntry):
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

    prediction: PredictionFlag
    actual: ActualFlag
    predictors: Annotated[int, setting("N", "The model's number of features, for adjusted R².")] = 1
    quantiles: Annotated[
        list[float] | None, setting("Q", "Report this quantile of the absolute error.", "--quantile")
    ] = None
    extra: Annotated[
        list[str] | None,
        setting("NAME", "Add rmsle, poisson_deviance, gamma_deviance, tweedie_deviance@P, huber@D, mase or rmsse."),
    ] = None
    scale: Annotated[str | None, column("What mase or rmsse divides each error by.")] = None
    max_buckets: BucketsFlag = 65_536
    bucket_budget: BudgetFlag = BUCKET_BUDGET

    def by_size(self) -> "se.Accumulator[Any]":
        return replace(self, quantiles=None).build()


@dataclass(frozen=True, kw_only=True)
class ForecastEntry(KindEntry):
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

    level: Annotated[
        list[tuple[float, str]],
        InputOption(
            Topic.SCORING,
            "LEVEL[=COLUMN]",
            "A quantile's column, as in 0.9=p90.",
            takes=list[str],
            parse=_level_columns,
        ),
    ]
    actual: ActualFlag

    def inputs(self) -> dict[str, Any]:
        return {"prediction": self.output_columns("{level}"), "actual": self.actual}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"levels": [level for level, _ in self.level]}

    def output_columns(self, text: str) -> Prediction:
        if "{level}" not in text and len(self.level) > 1:
            raise InputError(f"{text!r} needs {{level}}: with --level 0.9=p90, 'old_{{level}}' reads old_p90")
        return {str(level): text.replace("{level}", name) for level, name in self.level}


@dataclass(frozen=True, kw_only=True)
class MulticlassEntry(KindEntry):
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

    prediction: Annotated[str | None, column("The predicted label.")] = None
    probability: Annotated[
        list[tuple[str, str]] | None, _for_each_class("A class's column of probabilities, in place of --prediction.")
    ] = None
    actual: Annotated[str | None, column("What really happened.")] = None
    one_hot: Annotated[
        list[tuple[str, str]] | None, _for_each_class("A class's column of 0 and 1, in place of --actual.")
    ] = None
    classes: Annotated[
        list[str] | None, setting("LABEL", "Declare a class, which is otherwise learned.", "--class")
    ] = None
    ignore_labels: IgnoreFlag = None
    logits: Annotated[bool, setting("", "The classes' columns hold logits.")] = False
    auc: Annotated[bool, setting("", "Keep no histograms, which allows 250,000 classes.", "--no-auc")] = True
    max_buckets: BucketsFlag = 8192
    bucket_budget: BudgetFlag = BUCKET_BUDGET
    focus: FocusFlag = None

    def __post_init__(self) -> None:
        if (self.prediction is None) == (not self.probability) or (self.probability and self.classes):
            raise InputError("give either --prediction (and perhaps --class), or --probability for each class")
        if (self.actual is None) == (not self.one_hot):
            raise InputError("give either --actual, or --one-hot for each class")

    def inputs(self) -> dict[str, Any]:
        prediction = dict(self.probability or ()) if self.prediction is None else self.prediction
        return {"prediction": prediction, "actual": dict(self.one_hot or ()) if self.actual is None else self.actual}

    def settings(self) -> dict[str, Any]:
        from streameval.inputs.labels import declared_classes, in_order

        if self.classes or not (columns := self.probability or self.one_hot):
            return super().settings()
        # Columns are matched by name, so the state need not depend on the order of the flags.
        named = declared_classes([label for label, _ in columns])
        return super().settings() | {"classes": in_order(named) if len(set(named)) == len(named) else named}

    def output_columns(self, text: str) -> Prediction:
        if "{class}" not in text:
            return text
        if not self.classes:
            raise InputError(f"{text!r} stands for a column for each class, so name each with --class")
        return {label: text.replace("{class}", label) for label in self.classes}


@dataclass(frozen=True, kw_only=True)
class MultilabelEntry(KindEntry):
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

    prediction: Annotated[list[str], column("A label's score.")]
    actual: Annotated[list[str], column("Whether a row has a label: 0 or 1.")]
    # The setting is `labels`, but so is the job's option for a source of them.
    names: Annotated[
        list[str] | None,
        InputOption(Topic.SCORING, "LABEL", "A label's name. [default: that of its --actual]", "--name"),
    ] = None
    thresholds: Annotated[
        list[float] | None,
        setting("NUMBER", "Count every label here; averages use the lowest. [default: 0.5]", "--threshold"),
    ] = None
    inclusive: ExclusiveFlag = True
    ignore_labels: Annotated[
        list[str] | None, setting("VALUE", "Skip the cells with this actual.", "--ignore-label")
    ] = None
    logits: LogitsFlag = False
    max_buckets: BucketsFlag = 8192
    bucket_budget: BudgetFlag = BUCKET_BUDGET
    focus: FocusFlag = None

    def __post_init__(self) -> None:
        labels = self.names or self.actual
        # A comparison has no --prediction.
        if not 2 <= len(self.prediction or labels) == len(self.actual) == len(labels):
            raise InputError(
                "give one --prediction and one --actual, and perhaps one --name, for each of two or more labels; "
                f"there are {len(self.prediction)}, {len(self.actual)} and {len(self.names or ())}"
            )
        if len(set(labels)) < len(labels):
            raise InputError("two labels have the same name; give each its own with --name")

    def inputs(self) -> dict[str, Any]:
        given = {"prediction": self.prediction, "actual": self.actual}
        return {name: dict(zip(self.names or self.actual, each, strict=False)) for name, each in given.items()}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"labels": self.names or self.actual}

    def output_columns(self, text: str) -> Prediction:
        if "{label}" not in text:
            raise InputError(f"{text!r} needs {{label}}: with --actual spam, 'old_{{label}}' reads old_spam")
        return {label: text.replace("{label}", label) for label in self.names or self.actual}


@dataclass(frozen=True, kw_only=True)
class RankingEntry(KindEntry):
    name = "ranking"
    accumulator = "RankingAccumulator"
    job_options = ("grouped",)
    help = """NDCG, MAP, MRR and AUC within each query or user.

    \b
    Examples:
      streameval ranking results.parquet --prediction score --actual relevance --group query --k 5 --k 10
      streameval ranking clicks/ --prediction score --actual clicked --group user --require 'ndcg@10 >= 0.4'
      streameval ranking run.txt --labels qrels.txt --format csv --delimiter whitespace --no-header \\
        --id 1 --id 3 --group 1 --prediction 5 --actual 4
    """
    monitor_help = """Not available, since a log never says that a group is complete. Run 'streameval ranking'."""

    prediction: PredictionFlag
    actual: Annotated[str, column("The grade; relevant above 0.")]
    group: Annotated[list[str], column("The row's query or user.")]
    k: Annotated[list[int] | None, setting("N", "Score this many top items. [default: 10]")] = None
    gain: Annotated[str, setting("linear|exponential", "For NDCG: the relevance, or 2^relevance - 1.")] = "linear"
    higher_is_positive: Annotated[
        bool, setting("", "The lowest prediction comes first, as in a column of ranks.", "--lower-is-positive")
    ] = True


@dataclass(frozen=True, kw_only=True)
class MeanEntry(KindEntry):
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

    value: Annotated[str, column("The number to summarise.")]
    higher_is_better: Annotated[
        bool, setting("", "The slices with the highest mean are the weakest.", "--lower-is-better")
    ] = True
    quantiles: Annotated[list[float] | None, setting("Q", "Report this quantile of the value.", "--quantile")] = None
    max_buckets: BucketsFlag = 65_536
    bucket_budget: BudgetFlag = BUCKET_BUDGET


@dataclass(frozen=True, kw_only=True)
class ScoresEntry(KindEntry):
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

    prediction: PredictionFlag
    thresholds: Annotated[
        list[float] | None, setting("NUMBER", "Count the rows on each side of this exactly.", "--threshold")
    ] = None
    max_buckets: BucketsFlag = 65_536
    bucket_budget: BudgetFlag = BUCKET_BUDGET
    focus: FocusFlag = None


KINDS: list[type[KindEntry]] = [
    BinaryEntry,
    RegressionEntry,
    ForecastEntry,
    MulticlassEntry,
    MultilabelEntry,
    RankingEntry,
    MeanEntry,
    ScoresEntry,
]
