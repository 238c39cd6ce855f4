"""The options of both a job and a monitor. Each TypedDict repeats its dataclass for editors; a test checks that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypedDict, Union

from streameval.options import Option, Options, Topic

if TYPE_CHECKING:
    from streameval.inputs.bands import BandedColumn

# One column, or for class probabilities several: in the order of `classes`, or by class.
Prediction: TypeAlias = str | Sequence[str] | Mapping[Any, str]
# The key columns: each by its name, or as ``bands(name, edges)``.
By: TypeAlias = Union[str, "BandedColumn", Sequence[Union[str, "BandedColumn"]]]

_TIME = ("time",)
_CSV = ("csv",)


class InputKeywords(TypedDict, total=False):
    """The column for each input of an accumulator's ``update``. Its kind says which of them there are."""

    prediction: Prediction
    actual: Prediction
    value: str
    scale: str
    group: str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class GroupingOptions(Options):
    """The columns beside a kind's inputs, and the settings of the `Clustered`, `Sliced` and `Windowed` for them."""

    weight: Annotated[str | None, Option(Topic.SCORING, "COLUMN", "Row weights; 0 masks a row.")] = None
    by: Annotated[By | None, Option(Topic.SLICES, "COLUMN", "Slice by this column's values.", takes=list[str])] = None
    max_slices: Annotated[
        int | None, Option(Topic.SLICES, "N", "Stop if there are more slices. [default: 100000]", needs=("by",))
    ] = None
    cluster: Annotated[
        str | None, Option(Topic.SLICES, "COLUMN", "Rows with one value, such as a user, are not independent.")
    ] = None
    time: Annotated[str | None, Option(Topic.TIME, "COLUMN", "Each row's time, for --window.")] = None
    window: Annotated[
        str | None, Option(Topic.TIME, "SPAN", "Report by windows of 15m, 1h, 1d, 1w, 1mo...", needs=_TIME)
    ] = None
    step: Annotated[
        str | None, Option(Topic.TIME, "SPAN", "Start a window this often, so that they slide.", needs=_TIME)
    ] = None
    keep: Annotated[
        str | None, Option(Topic.TIME, "SPAN", "Drop panes older than this. [default: keep all]", needs=_TIME)
    ] = None
    timezone: Annotated[
        str | None, Option(Topic.TIME, "NAME", "Of days, and of times without an offset. [default: UTC]", needs=_TIME)
    ] = None
    time_unit: Annotated[
        str | None,
        Option(Topic.TIME, "UNIT", "s, ms, us or ns since 1970; elapsed-s and so on from any start.", needs=_TIME),
    ] = None
    time_format: Annotated[
        str | None, Option(Topic.TIME, "FORMAT", "Unless it has one meaning; as in %d/%m/%Y.", needs=_TIME)
    ] = None
    naive_timezone: Annotated[
        str | None, Option(Topic.TIME, "NAME", "Of times without an offset, if that is not --timezone.", needs=_TIME)
    ] = None


class TimeKeywords(TypedDict, total=False):
    """Without `window`, on which the type of a result depends."""

    time: str | None
    step: str | None
    keep: str | None
    timezone: str | None
    time_unit: str | None
    time_format: str | None
    naive_timezone: str | None


@dataclass(frozen=True, kw_only=True)
class FormatOptions(Options):
    """How files are read, where they do not show it themselves."""

    format: Annotated[
        str | None, Option(Topic.READING, "NAME", "Such as csv, jsonl or xlsx, in place of the extension.")
    ] = None
    delimiter: Annotated[
        str | None, Option(Topic.READING, "CHAR|whitespace", "In place of the one the header shows.", formats=_CSV)
    ] = None
    decimal: Annotated[
        str | None, Option(Topic.READING, "CHAR", "The decimal mark: a point or a comma.", formats=("csv", "xlsx"))
    ] = None
    encoding: Annotated[
        str | None, Option(Topic.READING, "NAME", "Of text files. [default: utf-8]", formats=("csv", "jsonl"))
    ] = None
    quote: Annotated[
        str | None, Option(Topic.READING, "CHAR|none", 'Round a cell of CSV. [default: "]', formats=_CSV)
    ] = None
    escape: Annotated[
        str | None,
        Option(Topic.READING, "CHAR", "Before a quote in a quoted cell, as Spark writes a backslash.", formats=_CSV),
    ] = None
    header: Annotated[
        bool,
        Option(
            Topic.READING, "", "The first line is data, and columns are 1, 2...", "--no-header", formats=("csv", "xlsx")
        ),
    ] = True
    missing_values: Annotated[
        Sequence[str],
        Option(Topic.READING, "WORD", "Also means a missing value, such as ? or -999.", "--missing-value", list[str]),
    ] = ()


class FormatKeywords(TypedDict, total=False):
    format: str | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    quote: str | None
    escape: str | None
    header: bool
    missing_values: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(Options):
    confidence: Annotated[float, Option(Topic.GATES, "LEVEL", "Of the confidence intervals.")] = 0.95
