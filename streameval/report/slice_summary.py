"""What a page's opening says of slices: which are clearly worse, and which could not be judged."""

from collections.abc import Iterator, Sequence

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.report.chance import Standouts
from streameval.report.formatting import counted, percent
from streameval.report.slice_order import SliceOrder
from streameval.report.slices import key_cells
from streameval.report.words import capitalised, for_a_page, the_label, value_in_words
from streameval.results.estimate import exactly, picked
from streameval.results.group_by import GroupBy
from streameval.results.metric import Unit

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
    """The first few of `count`. A name may hold commas."""
    return "; ".join([*named, f"and {count - len(named):,} more"] if count > len(named) else named)


def judged_slices(ranked: SliceOrder, count: int) -> str:
    return f"the {counted(count, 'slice')}{' that can be judged' if count < len(ranked.slices) else ''}"


def _unscored(ranked: SliceOrder) -> Iterator[str]:
    slices = ranked.slices
    if len(places := ranked.places[slices.has_no_prediction[ranked.places]]):
        [name], rows = slice_names(slices, places[:1]), counted(int(slices.unscored[places[0]]))
        yield f"Nothing was scored for {name}: the {slices.snapshot.about.scored_input} is missing in {rows}."
        if len(places) > 1:
            yield f"The same goes for {counted(len(places) - 1, 'other slice')}."


def _findings(ranked: SliceOrder) -> Iterator[str]:
    slices, about, found = ranked.slices, ranked.slices.snapshot.about, ranked.standouts
    scored = ranked.places[~slices.has_no_prediction[ranked.places]]
    has_value = ~np.isnan(slices.get([ranked.name])[0].value[scored])
    places, undefined = scored[has_value], scored[~has_value]
    if found is None or found.name != ranked.name:
        yield from _weakest(ranked, places, f"Of {judged_slices(ranked, len(places))}, the")
    if found is not None:
        yield _verdict(ranked, found)
        if found.name == ranked.name and not len(found.places):
            yield from _weakest(ranked, places, "Perhaps by chance, the")
    elif len(places) > 1 and about.metric(ranked.name).has_direction:
        yield "There are no intervals to tell a weak slice from chance."
    if len(undefined):
        names = some_of(slice_names(slices, undefined[:MAX_NAMED]), len(undefined))
        yield f"{capitalised(the_label(about, ranked.name))} is undefined for {names}."


def _weakest(ranked: SliceOrder, places: Integers, start: str) -> Iterator[str]:
    """Of these, which are in order and have a value. If all are level, none is the weakest."""
    slices, about, name = ranked.slices, ranked.slices.snapshot.about, ranked.name
    [estimates] = slices.get([name])
    if not len(places) or (len(places) > 1 and estimates.value[places[0]] == estimates.value[places[-1]]):
        return
    rows = counted(int(slices.rows[places[0]]), about.noun)
    value = f"{value_in_words(picked(estimates, places[0]), about, name)} on {rows}"
    if about.metric(name).unit is not Unit.TOTAL:
        value += f", against {value_in_words(slices.snapshot.whole.estimate(name), about, name)} overall"
    finding = f"{slice_names(slices, places[:1])[0]}, where {the_label(about, name)} is {value}"
    yield (
        f"{start} {ranked.word} is {finding}."
        if len(places) > 1
        else f"The only slice that can be judged is {finding}."
    )


def _verdict(ranked: SliceOrder, found: Standouts) -> str:
    slices, about, name, count = ranked.slices, ranked.slices.snapshot.about, found.name, len(found.places)
    is_difference, first = about.metric(name).is_difference, found.places[:MAX_NAMED]
    label, among = the_label(about, name.replace(".difference", "")), judged_slices(ranked, found.tested)
    subject, worse = ("the candidate", f"clearly worse on {label}") if is_difference else (label, _WORSE)
    allowance = ", allowing for how many were looked at" if found.tested > 1 else ""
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
