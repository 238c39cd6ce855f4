"""Where a number is no evidence for a rule, whatever its value. Gates, alerts and training loops all ask here.

A doubt is a `Note`: it holds for some groups, and has the reason for each.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.key_columns import key_phrase
from streameval.results.aggregates import NOTABLE_SHARE
from streameval.results.breakdown import Breakdown
from streameval.results.group_by import GroupBy
from streameval.results.notes import Note
from streameval.results.rules import Rule, Subject
from streameval.results.text import MetricName, Text, Wording, advice_to_set

NO_THRESHOLD = Text(
    "the scores are not probabilities, so the default threshold means nothing; "
    "name one after an @, or {}, or for logits {}",
    advice_to_set("thresholds", "--threshold"),
    advice_to_set("logits=True", "--logits"),
)


@dataclass(frozen=True)
class Doubts:
    rows: Breakdown
    # Where one of these is a ceiling on the skipped rows, and is true, it allows for missing predictions.
    rules: Sequence[Rule] = ()
    # The fewest rows of a group that is judged.
    min_rows: int = 1

    def about(self, subject: Subject) -> Iterator[Note]:
        """In each of the subject's groups."""
        yield from self.within_groups(subject)
        if not subject.is_about_skipping:
            yield from self._from_all_rows(subject)

    def within_groups(self, subject: Subject) -> Iterator[Note]:
        """Those that each group's own rows raise."""
        if subject.contrast:
            yield from self._between_slices(subject)
        elif not subject.is_about_skipping:
            groups = subject.groups(self.rows)
            yield from self._missing_predictions(subject, groups)
            yield from self._misleading(subject.metric, groups)

    def _between_slices(self, subject: Subject) -> Iterator[Note]:
        """A gap, a ratio or an average is in doubt if one of the slices that it is of is."""
        each = subject.in_each_slice
        wholes, slices = subject.groups(self.rows), each.groups(self.rows)

        def of_wholes(doubt: Note) -> Note:
            places = np.flatnonzero(doubt.holds & (slices.sizes >= max(self.min_rows, 1)))
            windows, firsts = np.unique(slices.window_places[places], return_index=True)
            first = np.full(len(wholes), -1)
            first[wholes.window_places.searchsorted(windows)] = places[firsts]
            return Note(
                first >= 0, lambda at: Text("for {}, {}", key_phrase(slices.key(at).items()), doubt.text(at)), (first,)
            )

        doubts = (
            *self._missing_predictions(each, slices),
            *self._misleading(each.metric, slices),
            *self._undefined_by_the_model(each.metric, slices),
        )
        return map(of_wholes, doubts)

    def _misleading(self, name: str, groups: GroupBy) -> Iterator[Note]:
        if reason := self.rows.overall.about.metric(name).misleads_if:
            [is_misleading] = self._values(groups, ["_is_misleading"], name.partition("@")[2])
            yield Note(is_misleading > 0, reason)

    def _undefined_by_the_model(self, name: str, slices: GroupBy) -> Iterator[Note]:
        """A slice whose metric is undefined is otherwise left out, which here would hide the model's failure."""
        metric = self.rows.overall.about.metric(name)
        # An average such as macro.precision only borrows the description, and has its own rule.
        if metric.defined_with and name.startswith(metric.name):
            own, other = self._values(slices, [metric.name, metric.defined_with], name.partition("@")[2])
            reason = Text("{} is undefined because of what the model predicts there", MetricName(metric.name))
            yield Note(np.isnan(own) & ~np.isnan(other), reason)

    def _missing_predictions(self, subject: Subject, groups: GroupBy) -> Iterator[Note]:
        # A training loop asks about thousands of numbers, and a model may have as many outputs.
        if (key := (Doubts, self.rows.overall.aggregates.suffix)) not in groups.cache:
            groups.cache[key] = list(self._notable_lacks(groups))
        for output, what, is_notable, counts in groups.cache[key]:
            is_allowed, remedy = self._allowance(subject, groups, output)
            yield Note(is_notable & ~is_allowed, partial(_lacking, what, remedy), counts)

    def _notable_lacks(self, groups: GroupBy) -> Iterator[tuple[str, str, Mask, tuple[Floats, ...]]]:
        """For each output, the share is taken of all rows, and again of the labelled ones, which none can dilute."""
        about = self.rows.overall.about
        if not (about.outputs or self.rows.overall.aggregates.suffix or groups.unscored.any()):
            return
        stems, outputs = ("n", "skipped", "_unscored", "_blank"), about.outputs or [""]
        # All outputs are read in one pass.
        values = iter(self._values(groups, [_name(stem, output) for output in outputs for stem in stems]))
        for output in outputs:
            used, skipped, unscored, blank = islice(values, len(stems))
            lack = f"lack a {about.scored_input}" + (f" for {output!r}" if output else "")
            shares = ("rows", unscored, used + skipped), ("labelled rows", unscored - blank, used + unscored - blank)
            for noun, some, total in shares:
                if (is_notable := some > NOTABLE_SHARE * total).any():
                    yield output, f"{noun} {lack}", is_notable, (some, total, used)

    def _from_all_rows(self, subject: Subject) -> Iterator[Note]:
        rows, overall = self.rows, self.rows.overall
        store, (by_window, by_slice) = rows.snapshot.store, subject.grouping(rows)
        # Rows without a time are in no window, and could be all the rows of one. In format 2 they have no slice.
        untimed = store.untimed_unscored if by_window else store.header.keyless_unscored
        if (
            untimed >= max(self.min_rows, 1)
            and (subject.contrast or by_window or by_slice)
            and not rows.whole.by_window
        ):
            [is_allowed], remedy = self._allowance(Subject("n", "overall."), rows.whole, "")
            lack = f"lack both a {overall.about.scored_input} and a time"
            reason = Text("rows that {}, {:,} in all, are in no window{}", lack, untimed, remedy)
            yield Note(np.full(len(subject.groups(rows)), not is_allowed), reason)
        if overall.about.needs_threshold(subject.metric) and overall.lacks_threshold:
            yield Note(np.full(len(subject.groups(rows)), True), NO_THRESHOLD)

    def _allowance(self, subject: Subject, groups: GroupBy, output: str) -> tuple[Mask, str]:
        """Where a rule on the skipped rows covers the subject's group and is true, and advice on writing one.

        A rule covers the groups that it is judged on. Without a key, it also covers what those add up to.
        """
        is_allowed, grouping = np.zeros(len(groups), np.bool_), subject.grouping(self.rows)
        for rule in self.rules:
            stem, _, at = rule.subject.metric.partition("@")
            is_as_fine = all(map(operator.ge, rule.subject.grouping(self.rows), grouping))
            if rule.subject.is_about_skipping and rule.is_ceiling and at in ("", output) and is_as_fine:
                is_true, _ = rule.decide(*self.rows.get(groups, [_name(stem, output)]))
                is_allowed |= is_true & rule.subject.matches(groups)
        return is_allowed, self._remedy(subject, groups, output) if self.rules else ""

    def _remedy(self, subject: Subject, groups: GroupBy, output: str) -> str:
        """Its rule is judged on the same groups as the subject, and is true in all of them that have a used row."""
        by_window, by_slice = subject.grouping(self.rows)
        scope = "windows." if by_window else "slices." if by_slice else "overall."
        if (by_window, by_slice) == (self.rows.is_windowed, self.rows.is_sliced):
            scope = ""
        used, shares = self._values(groups, ["n", "skipped_share"], output)
        most = shares.max(initial=0, where=(used > 0) & (self.rows.sizes(groups) >= self.min_rows))
        rule = f"{Subject(_name('skipped_share', output), scope, key=subject.key)} <= {math.ceil(100 * most) / 100:g}"
        where = Wording(" with another rule in check(),", ",")
        return Text("; if that is expected, say how many may be skipped{} as in --require {!r}", where, rule)

    def _values(self, groups: GroupBy, stems: Sequence[str], at: str = "") -> list[Floats]:
        return [it.value.astype(np.float64) for it in self.rows.get(groups, [_name(stem, at) for stem in stems])]


def _name(stem: str, at: str) -> str:
    return f"{stem}@{at}" if at else stem


def _lacking(what: str, remedy: str, some: float, total: float, used: float) -> Text:
    """No allowance helps where no row is left."""
    return Text("{:,.0f} of {:,.0f} {}{}", some, total, what, remedy if used else "")
