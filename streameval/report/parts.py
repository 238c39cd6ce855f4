"""What a report is made of: tables of text, the choice of their rows, and the parts that a kind adds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from streameval.metrics.confusion import Confusion
from streameval.report.drawing import OnPage
from streameval.report.formatting import TextTable
from streameval.report.slice_order import SliceOrder
from streameval.results.group_by import Snapshot
from streameval.results.sliced_result import SlicedResult

R = TypeVar("R")

# It takes the axes, and perhaps a result and options.
Drawing: TypeAlias = Callable[..., OnPage | None]


class View(NamedTuple):
    """Which slices, windows or classes are shown, and how."""

    sort_by: str | None = None
    min_rows: int = 0
    top: int = 20
    key_width: int = 40
    # What the command has found for the page: the same rows by fine bands of the prediction, and each goal's answer.
    by_size: Snapshot | None = None
    goals: Mapping[Any, Confusion | None] = {}
    # The columns of slices and windows, in place of the headlines.
    show: Sequence[str] = ()
    is_page: bool = False

    @property
    def chosen(self) -> list[str]:
        """The metrics that were asked for, the most important first."""
        return list(filter(None, [self.sort_by, *self.show]))


class PageParts(NamedTuple):
    """What a kind changes on the HTML page."""

    # The opening figures, if the kind's first table is too wide to serve as those.
    figures: TextTable | None = None
    # The name of a template for a section of its own, and the value that the template gets as `panel`.
    template: str = ""
    panel: object = None
    # The plots that the panel makes needless.
    replaced_plots: Sequence[str] = ()
    tables: Sequence[TextTable] = ()
    # Plots that come before the kind's usual ones. Each takes the axes.
    plots: Mapping[str, Drawing] = {}


@dataclass(frozen=True)
class KindReport(Generic[R]):
    """What is shown of one kind beyond what its metrics say. Its functions take a result without slices or windows."""

    # The first table holds the opening figures.
    tables: Callable[[R, View], Iterable[TextTable]]
    # By name. Each takes the axes, the result and perhaps options.
    plots: Mapping[str, Drawing] = field(default_factory=dict)
    page_parts: Callable[[R, View], PageParts] = lambda result, view: PageParts()
    # As `plots`, but each takes a windowed result.
    window_plots: Mapping[str, Drawing] = field(default_factory=dict)
    # What a page opens with, the most important first. None stands for those that the kind's `About` gives.
    sentences: Callable[[R], list[str]] | None = None
    # These three are for a sliced result: further tables and plots, and sentences in place of the usual findings.
    slice_tables: Callable[[SlicedResult[R]], Iterable[TextTable]] = lambda result: ()
    slice_plots: Mapping[str, Drawing] = field(default_factory=dict)
    slice_findings: Callable[[SliceOrder], list[str] | None] = lambda ranked: None
