"""What a page's opening says of slices: which are clearly worse, and which could not be judged."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.report.chance import Standouts
from streameval.report.formatting import counted, joined, percent
from streameval.report.slice_order import SliceOrder
from streameval.report.slices import key_cells
from streameval.report.words import capitalised, for_a_page, the_label, value_in_words
from streameval.results.estimate import exactly, picked
from streameval.results.group_by import GroupBy
from streameval.results.metric import Better, Unit

MAX_NAMED = 3
_KEY_WIDTH = 60
_COMPARED_KEYS = 500
_WORSE = "clearly worse than elsewhere"


def slice_sentences(ranked: SliceOrder, findings: Sequence[str] | None = None) -> list[str]:
    """`findings` are a kind's own sentences on the slices that could be judged."""
    if ranked.unjudged == len(ranked.slices):
        return [f"No slice is large enough to judge: each has {ranked.reason}."]
    return [*_unscored(ranked), *(_findings(ranked) if findings is None else findings), *_unjudged(ranked)]


def slice_names(slices: GroupBy, places: Integers) -> list[str]:
    """As in "country = BR". A long key keeps the part that tells it from the keys of other slices."""
    among = np.append(places, np.arange(min(len(slices), _COMPARED_KEYS)))
    columns = (
        [f"{column} = {for_a_page(cell)}" for cell in key_cells(texts, _KEY_WIDTH)[: len(places)]]
        for column, texts in slices.take(among).key_columns.items()
    )
    return [", ".join(parts) for parts in zip(*columns, strict=True)]


def some_of(named: Sequence[str], count: int) -> str:
    """The first few of `count`."""
    return joined([*named, f"{count - len(named):,} more"] if count > len(named) else named)


def judged_slices(ranked: SliceOrder) -> str:
    slices = counted(len(ranked.places), "slice")
    return f"the {slices} that can be judged" if ranked.unjudged else f"the {slices}"


def _unscored(ranked: SliceOrder) -> Iterator[str]:
    slices = ranked.slices
    if len(places := ranked.places[slices.has_no_prediction[ranked.places]]):
        [name], rows = slice_names(slices, places[:1]), counted(int(slices.unscored[places[0]]))
        yield f"Nothing was scored for {name}: the {slices.snapshot.about.scored_input} is missing in {rows}."
        if len(places) > 1:
            yield f"The same goes for {counted(len(places) - 1, 'other slice')}."


def _findings(ranked: SliceOrder) -> Iterator[str]:
    about, found = ranked.slices.snapshot.about, ranked.standouts
    is_tested = found is not None and the_label(about, found.name) == the_label(about, ranked.name)
    if not is_tested:
        yield from _weakest(ranked, f"Of {judged_slices(ranked)}, the")
    if found is not None:
        yield _verdict(ranked, found)
        if is_tested and not len(found.places):
            yield from _weakest(ranked, "Perhaps by chance, the")
    elif len(ranked.places) > 1 and about.metric(ranked.name).has_direction:
        yield "There are no intervals to tell that from chance."


def _weakest(ranked: SliceOrder, start: str) -> Iterator[str]:
    slices, about, name = ranked.slices, ranked.slices.snapshot.about, ranked.name
    places = ranked.places[~slices.has_no_prediction[ranked.places]][:1]
    first = slices.take(places)
    if not len(first):
        return
    metric, estimate = about.metric(name), picked(first.get([name])[0], 0)
    if math.isnan(estimate.value):
        yield f"No slice has a value for {the_label(about, name)}."
        return
    value = f"{value_in_words(estimate, about, name)} on {counted(int(first.rows[0]), about.noun)}"
    if metric.unit is not Unit.TOTAL:
        value += f", against {value_in_words(slices.snapshot.whole.estimate(name), about, name)} overall"
    finding = f"{slice_names(slices, places)[0]}, where {the_label(about, name)} is {value}"
    if len(ranked.places) == 1:
        yield f"The only slice that can be judged is {finding}."
    else:
        yield f"{start} {'highest' if metric.better is Better.NEITHER else 'weakest'} is {finding}."


def _verdict(ranked: SliceOrder, found: Standouts) -> str:
    slices, about, name, count = ranked.slices, ranked.slices.snapshot.about, found.name, len(found.places)
    is_difference, first = about.metric(name).is_difference, found.places[:MAX_NAMED]
    label, among = the_label(about, name.replace(".difference", "")), judged_slices(ranked)
    subject, worse = ("the candidate", f"clearly worse on {label}") if is_difference else (label, _WORSE)
    allowance = ", allowing for how many were looked at" if len(ranked.places) > 1 else ""
    if not count:
        return f"In none of {among} is {subject} {worse}{allowance}."
    claim = f"{capitalised(subject)} is {worse} in {count:,} of {among}{allowance}"

    def values(name: str) -> list[str]:
        [estimates] = slices.take(first).get([name])
        return [value_in_words(picked(estimates, at), about, name) for at in range(len(first))]

    if is_difference:
        models = (values(name.replace("difference", model)) for model in ("candidate", "baseline"))
        figures = [f"{candidate} against {baseline}" for candidate, baseline in zip(*models, strict=True)]
    else:
        figures = values(name)
    parts = zip(slice_names(slices, first), figures, slices.rows[first], strict=True)
    named = [f"{key} ({figure}, on {counted(int(rows), about.noun)})" for key, figure, rows in parts]
    return f"{claim}: {some_of(named, count)}.{'' if is_difference else _on_the_others(ranked, name)}"


def _on_the_others(ranked: SliceOrder, name: str) -> str:
    slices, [estimates] = ranked.slices, ranked.slices.get([name])
    others = ranked.places[~ranked.are_marked(ranked.places) & np.isfinite(estimates.value[ranked.places])]
    average = exactly(float(np.average(estimates.value[others], weights=slices.rows[others])))
    return f" The rest average {value_in_words(average, slices.snapshot.about, name)}."


def _unjudged(ranked: SliceOrder) -> Iterator[str]:
    slices = ranked.slices
    if ranked.unjudged:
        share = percent(100 * (1 - slices.sizes[ranked.places].sum() / (slices.sizes.sum() or 1)))
        yield (
            f"Not judged, for having {ranked.reason}: {ranked.unjudged:,} of the {len(slices):,} slices, "
            f"with {share} of the {slices.snapshot.about.noun}s."
        )
