"""The ranking of slices, and its tables: the weakest first or bands in their order, and the small ones apart."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.key_columns import are_bands
from streameval.report.formatting import TableColumn, TextTable, table_of
from streameval.report.headlines import FULL_TABLE, headline_columns, headlines
from streameval.report.parts import View
from streameval.results.group_by import GroupBy
from streameval.results.metric import Better, Unit
from streameval.results.sliced_result import SlicedResult
from streameval.results.text import MetricName, Text, Wording

# Below these, chance alone puts a slice among the weakest. They are the usual rules of thumb.
_ENOUGH_ROWS = 30
_ENOUGH_OF_A_CLASS = 5
_MAX_NAMED = 5


class SliceOrder(NamedTuple):
    """The one order of slices that every table, chart and sentence follows."""

    # Of the metric that ranks them.
    name: str
    # The places of the slices that are ranked, the weakest first.
    places: Integers
    # Likewise those that are set apart as too small to judge.
    small: Integers
    # What makes a slice too small, as in "fewer than 30 rows".
    reason: str
    # No slice is large enough, so the small ones are ranked after all.
    are_all_small: bool


def slice_order(slices: GroupBy, name: str | None = None, min_rows: int = 0) -> SliceOrder:
    """By the metric of this name, or else the first headline. Slices under `min_rows` are in neither list."""
    name = name or headlines(slices.snapshot)[0]
    is_small, reason = too_small(slices, name, min_rows)
    order = _weakest_first(slices, name, min_rows)
    is_small &= ~slices.has_no_prediction
    places, small = order[~is_small[order]], order[is_small[order]]
    if len(small) and not len(places):
        return SliceOrder(name, small, places, reason, are_all_small=True)
    return SliceOrder(name, places, small, reason, are_all_small=False)


def too_small(groups: GroupBy, name: str, min_rows: int = 0) -> tuple[Mask, str]:
    """Which slices or windows are too small to judge, and why. A `min_rows` above 1 is the user's own answer."""
    metric = groups.snapshot.about.metric(name)
    if min_rows > 1 or metric.unit is Unit.TOTAL:
        return groups.sizes < min_rows, f"fewer than {min_rows:,} rows"
    # Weighted counts are not numbers of rows.
    classes = () if groups.snapshot.whole.is_weighted else metric.rests_on
    # The metric is asked for too, so that one pass serves the ranking as well.
    _, *counts = groups.get([name, *classes])
    is_small = np.any([groups.rows < _ENOUGH_ROWS, *(count.value < _ENOUGH_OF_A_CLASS for count in counts)], axis=0)
    if not classes:
        return is_small, f"fewer than {_ENOUGH_ROWS} rows"
    return is_small, f"fewer than {_ENOUGH_ROWS} rows, or fewer than {_ENOUGH_OF_A_CLASS} {' or '.join(classes)}"


def _weakest_first(slices: GroupBy, name: str, min_rows: int) -> Integers:
    """The places of the slices of at least `min_rows`: those with no prediction, the weakest, and those with no value.

    Where neither way is better, as for a count of rows, the largest come first.
    """
    places, better = np.flatnonzero(slices.sizes >= min_rows), slices.snapshot.about.metric(name).better
    values = slices.get([name])[0].value[places].astype(np.float64)
    order: Integers = np.lexsort([strength(values, better), ~slices.has_no_prediction[places]])
    return places[order]


def strength(values: Floats, better: Better) -> Floats:
    """The higher, the better."""
    if better is Better.NEARER_ZERO:
        values = np.abs(values)
    if better is Better.NEARER_ONE:
        values = np.abs(values - 1)
    return values if better is Better.HIGHER else -values


def first_in_order(slices: GroupBy, name: str) -> str:
    """What the slices that come first are called."""
    return "highest" if slices.snapshot.about.metric(name).better is Better.NEITHER else "weakest"


def slice_tables(result: SlicedResult[object], view: View) -> list[TextTable]:
    """The ranked slices, and then the small ones, as far as `view.top` has room for them."""
    slices = result.groups
    ranked = slice_order(slices, view.sort_by, view.min_rows)
    places = ranked.places[: view.top]
    small = ranked.small[: view.top - len(places)]
    is_by_band = view.sort_by is None and any(map(are_bands, slices.take(places).key_columns.values()))
    by_metric = Text("{} first by {}", first_in_order(slices, ranked.name), MetricName(ranked.name))

    def table(places: Integers, title: str, *remarks: str) -> TextTable:
        by_band = places[np.lexsort([places, ~slices.has_no_prediction[places]])]
        shown = slices.take(by_band if is_by_band else places)
        keys = [TableColumn(name, key_cells(texts, view.key_width)) for name, texts in shown.key_columns.items()]
        return table_of(*keys, *headline_columns(shown, ranked.name, view.show))._replace(
            title=title,
            order="in order of bands" if is_by_band else by_metric,
            align="<" * len(keys),
            footer=Text.joined(" ", filter(None, remarks)),
            noun="slice",
            section="slices",
        )

    rest, title = "", "Slices"
    if left_out := len(slices) - len(places) - len(small):
        rest = Text("{:,} of {:,} slices are left out; {} gives them all.", left_out, len(slices), FULL_TABLE)
    if is_by_band and len(places) < len(ranked.places):
        title = Text("The weakest slices by {}", MetricName(ranked.name))
    if len(small) and is_by_band:
        # A run of bands is kept whole.
        remark = Text("Too small to judge, with {}: {}.", ranked.reason, _listed_keys(slices.take(small)))
        return [table(np.append(places, small), title, remark, rest)]
    if len(small):
        reason = f"Each has {ranked.reason}."
        return [table(places, title), table(small, "Slices too small to judge", reason, rest)]
    if ranked.are_all_small:
        return [table(places, title, f"All are too small to judge: each has {ranked.reason}.", rest)]
    among_them = f"Of those, {len(ranked.small):,} are too small to judge, with {ranked.reason}."
    return [table(places, title, rest, among_them if len(ranked.small) else "")]


def key_cells(texts: pa.Array, width: int | None = None) -> list[str]:
    """Of one key column, cut to this width."""
    cells = [text or "(empty)" for text in texts.to_pylist()]
    cells = [cell[: width - 3] + "..." if width and len(cell) > width else cell for cell in cells]
    return list(map(band_cell, cells)) if are_bands(texts) else cells


def band_cell(key: str) -> Text:
    """A band is stored as its key alone."""
    return Text("{}", Wording(key, key.replace("inf", "∞")))


def _listed_keys(slices: GroupBy) -> Text:
    columns = map(key_cells, slices.take(slice(_MAX_NAMED)).key_columns.values())
    named = Text.joined("; ", (Text.joined("/", key) for key in zip(*columns, strict=True)))
    return Text("{} and {:,} more", named, len(slices) - _MAX_NAMED) if len(slices) > _MAX_NAMED else named
