"""A rule, judged in each group that it is about. Gates and alerts both rest on this."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from streameval.inputs.arrays import Integers, Mask
from streameval.inputs.errors import InputError, quoted
from streameval.results.breakdown import Breakdown
from streameval.results.disparity import Disparities, Disparity
from streameval.results.estimate import Estimate, Estimates, exactly
from streameval.results.group_by import GroupBy
from streameval.results.metric import Unit
from streameval.results.notes import Note
from streameval.results.rules import Rule

JOIN = "join."


class Finding(NamedTuple):
    """In one group."""

    # The group's place among the snapshot's windows, if it is in one, and its key, if it is a slice.
    window: int | None
    key: Mapping[str, str]
    rows: int
    estimate: Estimate[float]
    # None if the number is undefined, or has bounds on both sides of the limit.
    holds: bool | None
    # Why the number is no evidence, if it is none.
    doubt: str | None = None
    # For a gap, a ratio or an average, the slices that gave it.
    disparity: Disparity | None = None
    # The budget of buckets has coarsened some of the cells that the number rests on.
    is_coarsened: bool = False


class Findings(NamedTuple):
    """As columns, with a row for each group."""

    rule: Rule
    groups: GroupBy
    estimates: Estimates
    # It has the rows that `min_rows` asks for.
    is_judged: Mask
    doubts: Sequence[Note] = ()
    disparities: Disparities | None = None

    @property
    def is_in_doubt(self) -> Mask:
        is_in_doubt = np.zeros_like(self.is_judged)
        for doubt in self.doubts:
            is_in_doubt |= doubt.holds
        return is_in_doubt

    @property
    def is_false(self) -> Mask:
        return self.is_judged & ~self.is_in_doubt & self.rule.decide(self.estimates)[1]

    def outcome(self) -> tuple[Literal["true", "false", "unknown"], Integers]:
        """A gate's verdict on all the judged groups, and the places of those where the rule is not known to hold.

        The false come first, from the furthest beyond the limit, and then the unknown, from the largest.
        """
        is_true, is_false = self.is_judged & ~self.is_in_doubt & self.rule.decide(self.estimates)[0], self.is_false
        failed = np.flatnonzero(self.is_judged & ~is_true)
        with np.errstate(invalid="ignore"):
            distances = np.nan_to_num(np.abs(self.estimates.value - self.rule.limit))
        failed = failed[np.lexsort([-np.where(is_false, distances, self.groups.sizes)[failed], ~is_false[failed]])]
        if is_false.any():
            return "false", failed
        return "true" if is_true.any() and not len(failed) else "unknown", failed

    def at(self, places: Integers) -> Iterator[Finding]:
        groups, estimates = self.groups.take(places), self.estimates.mapped(lambda column: column[places])
        columns = places, groups.window_places, groups.rows, *self.rule.decide(estimates), *estimates[:3]
        is_coarsened = self._is_coarsened(groups)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for at, (place, window, used, is_true, is_false, value, low, high) in enumerate(rows):
            yield Finding(
                window if groups.by_window else None,
                groups.key(at),
                int(used),
                Estimate(value, low, high),
                is_true if is_true or is_false else None,
                next((doubt.text(place) for doubt in self.doubts if doubt.holds[place]), None),
                self.disparities.at(place) if self.disparities else None,
                bool(is_coarsened[at]),
            )

    def _is_coarsened(self, groups: GroupBy) -> Mask:
        snapshot, subject = groups.snapshot, self.rule.subject
        if snapshot.store.is_coarsened and (subject.contrast or snapshot.is_group_mean(subject.metric)):
            slices = snapshot.group_by(by_window=groups.by_window, by_slice=True)
            return np.isin(groups.window_places, slices.window_places[np.isfinite(slices.bucket_limits)])
        return np.isfinite(groups.bucket_limits)


def judge(rule: Rule, rows: Breakdown, min_rows: int) -> Findings:
    """Without doubts. Raises InputError for a rule that such a result cannot answer, whether or not it has rows."""
    subject = rule.subject
    subject.require_in(rows)
    groups = subject.groups(rows)
    disparities = subject.disparities(rows, min_rows) if subject.contrast else None
    [estimates] = [disparities.estimates] if disparities else rows.get(groups, [subject.metric])
    rule.require_unit(rows.overall.about.metric(subject.metric).unit)
    return Findings(rule, groups, estimates, rows.sizes(groups) >= min_rows, disparities=disparities)


def judge_join(rule: Rule, rows: Breakdown, counts: Mapping[str, int]) -> Findings:
    """A join's counts belong to no rows, so they are always judged."""
    name = str(rule.subject).removeprefix("overall.").removeprefix(JOIN)
    if not counts:
        raise InputError(
            f"{quoted(rule.text)} is about a join with labels (--labels), and there is none; a state or a result "
            "keeps no such counts, so in Python give check() those of a Job's run as join"
        )
    if name not in counts:
        names = ", ".join(JOIN + name for name in counts)
        raise InputError(f"a join's counts are {names}; they take no slice, window or @")
    rule.require_unit(Unit.TOTAL)
    return Findings(rule, rows.whole, exactly(np.array([counts[name]])), np.array([True]))
