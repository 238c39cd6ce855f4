"""What is said of a drift's slices: which have shifted and how, and which are new or have vanished."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.metrics.drift.result import DriftResult
from streameval.report.chance import Standouts, standouts
from streameval.report.formatting import TextTable, amount, counted
from streameval.report.slice_order import SliceOrder
from streameval.report.slice_summary import MAX_NAMED, judged_slices, slice_names, some_of
from streameval.report.summary import with_numbers
from streameval.results.group_by import GroupBy
from streameval.results.sliced_result import SlicedResult

# By custom, a PSI under this is no cause for concern.
SMALL_SHIFT = 0.1
_MAX_LISTED = 20


@standouts.register
def _shifted(whole: DriftResult, slices: GroupBy, name: str | None, judged: Integers) -> Standouts | None:
    """Those whose PSI counts by custom, and whose KS is beyond chance by Kolmogorov and Smirnov's test.

    That test counts rows, so it does not hold for sampling weights.
    """
    if whole.is_weighted or whole.aggregates.against.reference.snapshot.whole.is_weighted:
        return None
    estimates = slices.get(["psi", "ks", "reference_n"])
    if not len(judged := judged[~np.isnan(estimates[0].value[judged])]):
        return None
    psi, ks, reference_rows = (it.low[judged] for it in estimates)
    level = (1 - slices.confidence) / len(judged)
    by_chance = np.sqrt(math.log(2 / level) / 2 * (1 / slices.rows[judged] + 1 / reference_rows))
    has_shifted = (psi >= SMALL_SHIFT) & (ks > by_chance)
    return Standouts("psi", len(judged), judged[has_shifted][np.argsort(-psi[has_shifted], kind="stable")], "shifted")


def findings(ranked: SliceOrder) -> list[str]:
    slices, found = ranked.slices, ranked.standouts
    if found is None:
        psi = slices.get(["psi"])[0].value[ranked.places]
        named = ranked.places[np.argsort(-psi)[: min(1, np.count_nonzero(~np.isnan(psi)))]]
        weighted = "With weights, a slice's shift cannot be told from chance; the largest follows."
        sentences = [weighted if len(named) else "No slice can be held against the reference."]
    else:
        named, among = found.places[:MAX_NAMED], judged_slices(ranked, found.tested)
        shifted = f"The scores have clearly shifted in {len(found.places):,} of {among}."
        sentences = [shifted if len(named) else f"In none of {among} have the scores clearly shifted."]
    for name, at in zip(slice_names(slices, named), named.tolist(), strict=True):
        result = cast(DriftResult, slices.results()(at))
        size = f"the PSI is {with_numbers('{psi}', result)} on {counted(result.n)}"
        sentences.append(f"For {name}, {': '.join(filter(None, [size, moves_in_words(result)]))}.")
    for words, groups in _one_sided(slices).items():
        if len(groups):
            names = slice_names(groups, np.arange(len(groups))[:MAX_NAMED])
            sentences.append(f"{words}: {some_of(names, len(groups))}.")
    return sentences


def moves_in_words(result: DriftResult) -> str:
    """From the reference's mean score and AUC to the current ones, as far as those are known."""
    subjects = {
        "mean_score": ("the mean score", "fell", "rose", "stayed"),
        "estimated.auc": ("the AUC is estimated to", "fall", "rise", "stay"),
    }
    clauses = []
    for name, (subject, fell, rose, stayed) in subjects.items():
        reference = result.about.references[name]
        before, after = (with_numbers(f"{{{it}}}", result) for it in (reference, name))
        if not math.isnan(move := result[name] - result[reference]):
            way = f"{stayed} at" if before == after else f"{rose if move > 0 else fell} from {before} to"
            clauses.append(f"{subject} {way} {after}")
    return ", and ".join(clauses)


def one_sided_table(result: SlicedResult[DriftResult]) -> Iterator[TextTable]:
    rows, sides = [], _one_sided(result.groups)
    for words, groups in sides.items():
        first = np.arange(len(groups))[:_MAX_LISTED]
        sizes = (amount(int(size)) for size in groups.rows[first])
        rows += [(name, words, size) for name, size in zip(slice_names(groups, first), sizes, strict=True)]
    if rows:
        left_out = sum(map(len, sides.values())) - len(rows)
        footer = f"{left_out:,} smaller ones are left out." if left_out else ""
        title = "Slices that only one side has"
        yield TextTable(rows, ("slice", "side", "rows"), title, "<<", footer, noun="slice", section="slices")


def _one_sided(slices: GroupBy) -> dict[str, GroupBy]:
    """The largest first."""
    vanished, new = cast(DriftResult, slices.snapshot.whole).aggregates.against.reference.unmatched(slices)
    sides = {"Vanished since the reference": vanished, "New since the reference": new}
    return {words: groups.take(np.argsort(-groups.rows, kind="stable")) for words, groups in sides.items()}
