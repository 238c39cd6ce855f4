"""The tables of slices: the weakest first or bands in their order, and the small ones apart."""

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Integers
from streameval.inputs.key_columns import are_bands
from streameval.report.formatting import TableColumn, TextTable, table_of
from streameval.report.headlines import FULL_TABLE, headline_columns, headlines
from streameval.report.names import short_names
from streameval.report.parts import View
from streameval.report.slice_order import slice_order
from streameval.results.group_by import GroupBy
from streameval.results.sliced_result import SlicedResult
from streameval.results.text import MetricName, Text, Wording

_MAX_NAMED = 5


def slice_tables(result: SlicedResult[object], view: View) -> list[TextTable]:
    """The ranked slices, and then the small ones, as far as `view.top` has room for them."""
    slices = result.groups
    ranked = slice_order(slices, view.sort_by, view.min_rows)
    places = ranked.first(view.top)
    small = ranked.small[: view.top - len(places)]
    is_by_band = view.sort_by is None and any(map(are_bands, slices.take(places).key_columns.values()))
    # Keys are shortened together, so that none looks like one in the other table.
    listed = np.append(places, small)
    keys = {
        name: dict(zip(listed.tolist(), key_cells(texts, view.key_width), strict=True))
        for name, texts in slices.take(listed).key_columns.items()
    }

    def table(places: Integers, title: str, *remarks: str) -> TextTable:
        if is_by_band:
            places = places[np.lexsort([places, ~slices.has_no_prediction[places]])]
        columns = [TableColumn(name, [cells[at] for at in places.tolist()]) for name, cells in keys.items()]
        are_marked = ranked.are_marked(places)
        tested = [ranked.standouts.name] if ranked.standouts and are_marked.any() else []
        columns += headline_columns(
            slices.take(places), ranked.name, [*(view.show or headlines(slices.snapshot)), *tested]
        )
        if tested:
            columns.append(TableColumn("", [ranked.mark if is_marked else "" for is_marked in are_marked]))
        return table_of(*columns)._replace(
            title=title,
            order="in order of bands" if is_by_band else Text("{} first by {}", ranked.word, MetricName(ranked.name)),
            align="<" * len(keys),
            footer=Text.joined(" ", filter(None, remarks)),
            noun="slice",
            section="slices",
            flagged=np.flatnonzero(are_marked).tolist(),
        )

    rest, title = "", "Slices"
    if left_out := len(slices) - len(listed):
        rest = Text("{:,} of {:,} slices are left out; {} gives them all.", left_out, len(slices), FULL_TABLE)
    if is_by_band and len(places) < len(ranked.places):
        title = Text("The weakest slices by {}", MetricName(ranked.name))
    if len(small) and is_by_band:
        # A run of bands is kept whole.
        remark = Text("Too small to judge, with {}: {}.", ranked.reason, _listed_keys(slices.take(small)))
        return [table(listed, title, remark, rest)]
    if len(small):
        return [table(places, title), table(small, "Slices too small to judge", f"Each has {ranked.reason}.", rest)]
    if ranked.are_all_small:
        return [table(places, title, f"All are too small to judge: each has {ranked.reason}.", rest)]
    among_them = f"Too small to judge, with {ranked.reason}: {ranked.unjudged:,} of those."
    return [table(places, title, rest, among_them if ranked.unjudged else "")]


def key_cells(texts: pa.Array, width: int | None = None) -> list[str]:
    """Of one key column. Keys that are longer than `width` are shortened, and stay distinct."""
    cells = [text or "(empty)" for text in texts.to_pylist()]
    if are_bands(texts):
        return list(map(band_cell, cells))
    long = list(dict.fromkeys(cell for cell in cells if width and len(cell) > width))
    shortened = dict(zip(long, short_names(long, width or 0), strict=True))
    return [shortened.get(cell, cell) for cell in cells]


def band_cell(key: str) -> Text:
    """A band is stored as its key alone."""
    return Text("{}", Wording(key, key.replace("inf", "∞")))


def _listed_keys(slices: GroupBy) -> Text:
    columns = map(key_cells, slices.take(slice(_MAX_NAMED)).key_columns.values())
    named = Text.joined("; ", (Text.joined("/", key) for key in zip(*columns, strict=True)))
    return Text("{} and {:,} more", named, len(slices) - _MAX_NAMED) if len(slices) > _MAX_NAMED else named
