"""Where a number is no evidence for a rule, whatever its value. Gates, alerts and training loops all ask here."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.key_columns import key_phrase
from streameval.results.about import About
from streameval.results.aggregates import NOTABLE_SHARE
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.rules import Rule, Verdicts, about_of, snapshot_behind
from streameval.results.windowed_result import whole_of

NO_THRESHOLD = (
    "the scores are not probabilities, so the default threshold means nothing; "
    "name one after an @, or set thresholds (--threshold), or for logits set logits=True (--logits)"
)


def _at(stem: str, at: str | None) -> str:
    return f"{stem}@{at}" if at else stem


class Doubt(NamedTuple):
    # For each part, whether it is in doubt.
    holds: Mask
    # Why, from the part's place.
    reason: Callable[[int], str]


def in_doubt(doubts: Iterable[Doubt]) -> Any:
    """For each part, whether any of these holds."""
    return np.any([doubt.holds for doubt in doubts], axis=0)


@dataclass(frozen=True)
class Doubts:
    """About one result. Those of `rules` that are on `skipped` or `skipped_share` allow for missing predictions."""

    result: Any
    rules: Sequence[Rule] = ()
    # The rules are alerts, which are judged in each window, and are true of what is wrong.
    are_alerts: bool = False
    # The fewest rows of a part that is judged.
    min_rows: int = 1

    def about(self, verdicts: Verdicts) -> list[Doubt]:
        rule = verdicts.rule
        if rule.is_about_skipping:
            return []
        if verdicts.disparities is None:
            doubts = self._about_parts(rule, verdicts.parts)
        else:
            doubts = self._about_slices(verdicts)
        return [doubt for doubt in (*doubts, *self._about_all_rows(verdicts)) if doubt.holds.any()]

    def missing_predictions(self, parts: GroupBy | None = None) -> Iterator[Doubt]:
        """Of these parts, or of the whole result: one for each output of the model."""
        outputs = self._about_kind.outputs
        if parts is not None and not outputs and not parts.unscored.any():
            return
        names = "n", "skipped", "skipped_share", "_unscored", "_blank"
        places: Sequence[str | None] = outputs or (None,)
        values = iter(self._read(parts, [_at(name, at) for at in places for name in names]))
        for at in places:
            yield self._lacking(parts, at, {name: next(values) for name in names})

    def misleading(self, name: str, parts: GroupBy | None = None) -> Iterator[Doubt]:
        """Where this one number would flatter the model, in these parts or in the whole result."""
        if reason := self._about_kind.metric(name).misleads_if:
            yield Doubt(self._read(parts, [_at("_is_misleading", name.partition("@")[2])])[0] > 0, lambda _: reason)

    def _about_parts(self, rule: Rule, parts: GroupBy | None) -> list[Doubt]:
        return [*self.missing_predictions(parts), *self.misleading(rule.name, parts)]

    def _about_slices(self, verdicts: Verdicts) -> list[Doubt]:
        """A gap, a ratio or an average is in doubt if one of the slices that it is of is."""
        disparities = verdicts.disparities
        assert disparities is not None

        def of_groups(doubt: Doubt) -> Doubt:
            firsts = disparities.first_large_slices(doubt.holds)

            def reason(group: int) -> str:
                at = int(firsts[group])
                return f"for {key_phrase(disparities.slices.key(at).items())}, {doubt.reason(at)}"

            return Doubt(firsts >= 0, reason)

        doubts = self._about_parts(verdicts.rule, disparities.slices)
        doubts += self._undefined_by_the_model(verdicts.rule.name, disparities.slices)
        return list(map(of_groups, doubts))

    def _undefined_by_the_model(self, name: str, slices: GroupBy) -> Iterator[Doubt]:
        """A slice whose metric is undefined is otherwise left out, which here would hide the model's failure."""
        metric = self._about_kind.metric(name)
        # An average such as macro.precision only borrows the description, and has its own rule.
        if metric.defined_with and name.startswith(metric.name):
            own, other = self._read(
                slices, [_at(each, name.partition("@")[2]) for each in (metric.name, metric.defined_with)]
            )
            reason = f"{metric.name} is undefined because of what the model predicts there"
            yield Doubt(np.isnan(own) & ~np.isnan(other), lambda _: reason)

    def _about_all_rows(self, verdicts: Verdicts) -> Iterator[Doubt]:
        if self.are_alerts:
            return
        whole, everywhere = whole_of(self.result), np.ones(len(verdicts.rows), np.bool_)
        if whole.lacks_threshold and whole.about.needs_threshold(verdicts.rule.name):
            yield Doubt(everywhere, lambda _: NO_THRESHOLD)
        # Rows without a time are in no window or slice, and could be all the rows of one.
        untimed = self._snapshot.cells.untimed_unscored if self._snapshot else 0
        if verdicts.parts is not None and untimed >= max(self.min_rows, 1):
            values = {name: np.array([getattr(whole, name)]) for name in ("skipped", "skipped_share")}
            fault = f"rows that lack both a {whole.about.scored_input} and a time, {untimed:,} in all, are in no window"
            reason = self._with_remedy(fault, None, None, whole.skipped_share)
            yield Doubt(everywhere & ~self._is_allowed(None, None, values), lambda _: reason)

    def _lacking(self, parts: GroupBy | None, output: str | None, values: dict[str, Floats]) -> Doubt:
        """The share is taken of all rows, and again of the labelled ones, so that the others cannot dilute it."""
        unscored, rows = values["_unscored"], values["n"] + values["skipped"]
        labelled_unscored = unscored - values["_blank"]
        labelled = values["n"] + labelled_unscored
        of_all, of_labelled = unscored > NOTABLE_SHARE * rows, labelled_unscored > NOTABLE_SHARE * labelled

        def reason(at: int) -> str:
            some, total, noun = (
                (unscored, rows, "rows") if of_all[at] else (labelled_unscored, labelled, "labelled rows")
            )
            of_output = "" if output is None else f" for {output!r}"
            fault = f"{some[at]:,.0f} of {total[at]:,.0f} {noun} lack a {self._about_kind.scored_input}{of_output}"
            if not self.rules or not values["n"][at]:
                return fault
            return self._with_remedy(fault, parts, output, values["skipped_share"][at])

        return Doubt((of_all | of_labelled) & ~self._is_allowed(parts, output, values), reason)

    def _is_allowed(self, parts: GroupBy | None, output: str | None, values: dict[str, Floats]) -> Mask:
        """Where a rule on the skipped rows covers the part, and finds nothing wrong with it."""
        is_allowed = np.zeros(len(values["skipped"]), np.bool_)
        for rule in self.rules:
            stem, _, at = rule.name.partition("@")
            if rule.is_about_skipping and at in ("", output):
                is_allowed |= self._covers(rule, parts) & (rule.compare(values[stem]) != self.are_alerts)
        return is_allowed

    def _with_remedy(self, fault: str, parts: GroupBy | None, output: str | None, skipped_share: float) -> str:
        name = _at(f"{self._scope_of(parts)}skipped_share", output)
        allowance = f"{name} <= {math.ceil(100 * skipped_share) / 100:g}"
        return f"{fault}; if that is expected, say how many may be skipped, as in --require {allowance!r}"

    def _covers(self, rule: Rule, parts: GroupBy | None) -> Mask | bool:
        """A rule covers the parts that it is judged on. Without a key, it also covers what those add up to."""
        if parts is None or self._snapshot is None:
            return not rule.key
        by_window, by_slice = rule.grouping(self._snapshot)
        if (parts.by_window and not (by_window or self.are_alerts)) or (parts.by_slice and not by_slice):
            return False
        return rule.names(parts)

    def _scope_of(self, parts: GroupBy | None) -> str:
        """That of a rule which is judged on just such parts."""
        by_window, by_slice = (False, False) if parts is None else (parts.by_window, parts.by_slice)
        if self._snapshot is None or (by_window, by_slice) == (self._snapshot.is_windowed, self._snapshot.is_sliced):
            return ""
        return "windows." if by_window else "slices." if by_slice else "overall."

    def _read(self, parts: GroupBy | None, names: Sequence[str]) -> list[Floats]:
        if parts is None:
            estimates = [whole_of(self.result).estimate(name).mapped(np.atleast_1d) for name in names]
        else:
            estimates = parts.get(names)
        return [each.value.astype(np.float64) for each in estimates]

    @property
    def _snapshot(self) -> Snapshot | None:
        return snapshot_behind(self.result)

    @property
    def _about_kind(self) -> About:
        return about_of(self.result)
