"""What a kind says about its numbers, so that tables, plots, rules and exporters need not know the kind."""

import math
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property


class Unit(Enum):
    # A count of rows, or a sum over them. It grows with the rows, so the whole is no yardstick for a part.
    TOTAL = auto()
    # A number of the order of 1.
    RATE = auto()
    PERCENT = auto()
    P_VALUE = auto()
    # That of the data.
    DATA = auto()


class Better(Enum):
    HIGHER = auto()
    LOWER = auto()
    NEARER_ZERO = auto()
    NEARER_ONE = auto()
    NEITHER = auto()


@dataclass(frozen=True)
class Field:
    # As a rule names it: "auc", "macro.f1" or "quantile@0.5". Without an @, it describes the number at every @.
    name: str
    # A field with a title is among the figures that open a printed result.
    title: str = ""
    unit: Unit = Unit.RATE
    better: Better = Better.HIGHER
    # Its place among the columns of a table of slices or windows, from 1. The first ranks the slices.
    headline: int = 0
    # Shown beside the figure. Other fields may be named in braces.
    remark: str = ""
    # The figure is left out while it is undefined.
    is_optional: bool = False
    # A monitor gives it to Prometheus.
    is_exported: bool = False
    # A few rows move it only a little. A maximum or a quantile is not smooth, and gets no interval from a jackknife.
    is_smooth: bool = True
    # It says how good a model is. A comparison's table leaves out one that only describes the rows or the scores.
    is_merit: bool = True
    # No interval reaches beyond these.
    limits: tuple[float, float] = (-math.inf, math.inf)
    # The counts of which a slice needs some, beside its rows, before this number can be judged.
    rests_on: tuple[str, ...] = ()
    # It is counted at a threshold, which is the result's own unless its name gives another.
    is_at_threshold: bool = False
    # In words, when this number would mislead a rule. A result's `is_misleading` says whether that is the case.
    misleads_if: str = ""
    # Names a number that needs the same of the labels, as recall does for precision. Where only that one is defined,
    # the model is to blame, for predicting the same in every row.
    defined_with: str = ""
    # What a page calls it, and one line for a reader who does not know it. {at} stands for what follows the @.
    label: str = ""
    meaning: str = ""
    # A share of some rows, which a page shows as a percentage.
    is_share: bool = False


# Of a result's declared thresholds, the lowest this many get fields of their own.
MAX_LISTED_THRESHOLDS = 10

# The usual limits.
SHARE = (0.0, 1.0)
CORRELATION = (-1.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)
AT_MOST_ONE = (-math.inf, 1.0)

ROW_FIELDS = (
    Field("n", unit=Unit.TOTAL, better=Better.NEITHER, label="Rows", meaning="The rows that were scored."),
    Field("skipped", unit=Unit.TOTAL, better=Better.LOWER, label="Skipped", meaning="The rows that were left out."),
    Field(
        "skipped_share",
        better=Better.LOWER,
        is_smooth=False,
        label="Share skipped",
        meaning="The share of all rows that were left out.",
        is_share=True,
    ),
)

_INTERVAL_END = re.compile(r"_(ci|bounds)_(low|high)$")


@dataclass(frozen=True)
class GroupMean:
    """A field whose mean over slices, weighted by their rows, a sliced result gives as ``group_`` and its name."""

    name: str
    title: str
    # Why a slice may be left out; it follows the word "which".
    undefined_because: str


@dataclass(frozen=True, eq=False)
class About:
    """One kind's title and fields, under one accumulator's settings."""

    title: str
    fields: tuple[Field, ...]
    group_mean: GroupMean | None = None
    # What the @ of an exported field stands for.
    at_label: str = "at"
    # What an unscored row lacks.
    scored_input: str = "prediction"
    # How good the result is, as the end of a page's first sentence. It names fields in braces: {auc} is the value,
    # {auc:%} that as a percentage, and {auc:ci} its interval in brackets, if it has one.
    summary: str = ""
    # A whole sentence to follow it, written in the same way.
    detail: str = ""
    # What a reader must know to understand the first sentence, as a clause in it.
    convention: str = ""
    # The kind has a threshold, and nobody chose it.
    has_default_threshold: bool = False
    # If a row has several predictions, each of which may be missing alone: what follows the @ for each.
    outputs: tuple[str, ...] = ()

    @cached_property
    def headlines(self) -> list[Field]:
        return sorted((field for field in self.fields if field.headline), key=lambda field: field.headline)

    def field(self, name: str) -> Field:
        """The end of an interval is described as its number is, and ``macro.f1`` as ``f1`` if nothing else says."""
        stem = _INTERVAL_END.sub("", name.partition("@")[0])
        return self._by_stem.get(stem) or self._by_stem.get(stem.rpartition(".")[2]) or Field(name)

    def needs_threshold(self, name: str, at: str | None) -> bool:
        """Whether the number is counted at a threshold that its name does not give."""
        return self.field(name).is_at_threshold and (at is None or (self.at_label == "label" and "@" not in at))

    @cached_property
    def _by_stem(self) -> dict[str, Field]:
        return {field.name.partition("@")[0]: field for field in (*ROW_FIELDS, *self.fields)}
