"""The ranking of slices, and its tables: the weakest first or bands in their order, and the small ones apart."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.key_columns import are_bands
from streameval.report.formatting import Table
from streameval.report.headlines import Column, headline_columns, headlines, table_of
from streameval.report.parts import View
from streameval.report.words import without_inf
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.metric import Better, Unit
from streameval.results.sliced_result import SlicedResult

# Below these, chance alone puts a slice among the weakest. They are the usual rules of thumb.
_ENOUGH_ROWS = 30
_ENOUGH_OF_A_CLASS = 5
_MAX_NAMED = 5


class Ranking(NamedTuple):
    """The one order of slices that every table, chart and sentence follows."""

    metric: str
    # The places of the slices that are ranked, in the order of `weakest`.
    places: Integers
    # Likewise those that are set apart as too small to judge.
    small: Integers
    # What makes a slice too small, as in "fewer than 30 rows".
    reason: str
    # No slice is large enough, so the small ones are ranked after all.
    are_all_small: bool


def ranking(snapshot: Snapshot, slices: GroupBy, metric: str | None = None, min_rows: int = 0) -> Ranking:
    """By `metric`, or else the first headline. Slices under `min_rows` are in neither list."""
    metric = metric or headlines(snapshot)[0]
    is_small, reason = too_small(snapshot, slices, metric, min_rows)
    order = weakest(slices, metric, snapshot.about.metric(metric).better, min_rows)
    is_small &= ~slices.has_no_prediction
    places, small = order[~is_small[order]], order[is_small[order]]
    if len(small) and not len(places):
        return Ranking(metric, small, places, reason, are_all_small=True)
    return Ranking(metric, places, small, reason, are_all_small=False)


def too_small(snapshot: Snapshot, parts: GroupBy, metric: str, min_rows: int = 0) -> tuple[Mask, str]:
    """Which slices or windows are too small to judge, and why. A `min_rows` above 1 is the user's own answer."""
    field, rows = snapshot.about.metric(metric), parts.rows
    if min_rows > 1 or field.unit is Unit.TOTAL:
        return parts.sizes < min_rows, f"fewer than {min_rows:,} rows"
    # Weighted counts are not numbers of rows.
    names = () if snapshot.whole.is_weighted else field.rests_on
    _, *counts = parts.get([metric, *names])
    is_small = np.any([rows < _ENOUGH_ROWS, *(count.value < _ENOUGH_OF_A_CLASS for count in counts)], axis=0)
    classes = f", or fewer than {_ENOUGH_OF_A_CLASS} {' or '.join(names)}" if names else ""
    return is_small, f"fewer than {_ENOUGH_ROWS} rows{classes}"


def weakest(slices: GroupBy, metric: str, better: Better, min_rows: int) -> Integers:
    """The places of the slices of at least `min_rows`: those with no prediction, the weakest, and those with no value.

    Where neither way is better, as for a count of rows, the largest come first.
    """
    places = np.flatnonzero(slices.sizes >= min_rows)
    values = slices.get([metric])[0].value[places].astype(np.float64)
    order: Integers = np.lexsort([strength(values, better), ~slices.has_no_prediction[places]])
    return places[order]


def strength(values: Floats, better: Better) -> Floats:
    """The higher, the better."""
    if better is Better.NEARER_ZERO:
        values = np.abs(values)
    if better is Better.NEARER_ONE:
        values = np.abs(values - 1)
    return values if better is Better.HIGHER else -values


def slice_tables(result: SlicedResult[Any], view: View) -> list[Table]:
    """The ranked slices, and then the small ones, as far as `view.top` has room for them."""
    snapshot, slices = result.snapshot, result.groups
    ranked = ranking(snapshot, slices, view.sort_by, view.min_rows)
    places = ranked.places[: view.top]
    small = ranked.small[: view.top - len(places)]
    is_by_band = view.sort_by is None and any(map(are_bands, slices.take(places).key_columns.values()))

    def table(places: Integers, title: str, *remarks: str) -> Table:
        by_band = places[np.lexsort([places, ~slices.has_no_prediction[places]])]
        shown = slices.take(by_band if is_by_band else places)
        keys = [
            Column(name, [_cut(cell, view.key_width) for cell in key_cells(texts, view)])
            for name, texts in shown.key_columns.items()
        ]
        return table_of(
            [*keys, *headline_columns(snapshot, shown, ranked.metric, view.show)],
            title=title,
            order="in order of bands" if is_by_band else _order(snapshot, ranked.metric),
            align="<" * len(keys),
            footer=" ".join(filter(None, remarks)),
            noun="slice",
            section="slices",
        )

    left_out = len(slices) - len(places) - len(small)
    rest = f"{left_out:,} of {len(slices):,} slices are left out; --output or to_table() gives them all." * bool(
        left_out
    )
    is_cut = len(places) < len(ranked.places)
    title = f"The weakest slices by {ranked.metric}" if is_by_band and is_cut else "Slices"
    if len(small) and is_by_band:
        # A run of bands is kept whole.
        names = ["/".join(slices.take(small[[at]]).key(0).values()) for at in range(min(len(small), _MAX_NAMED))]
        named = "; ".join(names) + f" and {len(small) - len(names):,} more" * (len(small) > len(names))
        remark = f"Too small to judge, with {ranked.reason}: {without_inf(named) if view.is_page else named}."
        return [table(np.append(places, small), title, remark, rest)]
    if len(small):
        reason = f"Each has {ranked.reason}."
        return [table(places, title), table(small, "Slices too small to judge", reason, rest)]
    if ranked.are_all_small:
        return [table(places, title, f"All are too small to judge: each has {ranked.reason}.", rest)]
    among_them = f"Of those, {len(ranked.small):,} are too small to judge, with {ranked.reason}."
    return [table(places, title, rest, among_them if len(ranked.small) else "")]


def _order(snapshot: Snapshot, metric: str) -> str:
    has_direction = snapshot.about.metric(metric).better is not Better.NEITHER
    return f"{'weakest' if has_direction else 'highest'} first by {metric}"


def key_cells(texts: pa.Array, view: View) -> list[str]:
    cells = list(map(key_cell, texts.to_pylist()))
    return list(map(without_inf, cells)) if view.is_page and are_bands(texts) else cells


def key_cell(text: str) -> str:
    return text or "(empty)"


def _cut(text: str, width: int) -> str:
    return text[: width - 3] + "..." if len(text) > width else text
