"""Judges a monitor by its rules, and speaks only when a verdict changes."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import DAY, Duration
from streameval.kernel import NEVER
from streameval.monitor.database import Database
from streameval.monitor.health import Health
from streameval.monitor.outlook import Outlook, SavedReference
from streameval.monitor.rules import NO_REFERENCE_YET, WHOLE, AlertRule, Source, Verdicts
from streameval.monitor.schedule import Schedule
from streameval.monitor.scorer import Scorer
from streameval.monitor.series import Span
from streameval.monitor.verdicts import Firing, Stored, VerdictTable
from streameval.results.disparity import Disparity
from streameval.results.estimate import Estimate, exactly, picked
from streameval.results.findings import JOIN
from streameval.results.record import plain
from streameval.storage.checkpoint import stored_time

logger = logging.getLogger("streameval")

Alert: TypeAlias = dict[str, Any]

# These limit the memory of a review.
_WINDOWS_AT_ONCE, _ROWS_AT_ONCE = 64, 1 << 19
# A rule is unknown once this many windows running could not be judged, and a new rule looks back as far.
_WINDOWS_RUNNING = 3
# A slice that has been too small to judge for this many days, and as many windows, stops firing.
_PATIENCE = 7
# This many missing predictions are no accident, so their window need not have ended.
_MANY_MISSING = 20
# Whoever follows the files warns of these.
_OF_FILES = ("changed_files", "lost_files", "unread_files")
# These tell of the input, and are true only while the monitor's figures are wrong.
_SPOILING = ("missing_share", "rejected_share", "conflict_share", "unmatched_ids", *_OF_FILES)


class Judging(NamedTuple):
    # The user's, and then those that are built in.
    rules: Sequence[AlertRule]
    min_rows: int | None
    reference: SavedReference | Duration | None
    confidence: float

    def outlook(self, scorer: Scorer, spans: Integers, score_buckets: int | None = None) -> Outlook:
        return Outlook(scorer, spans, self.reference, self.confidence, score_buckets)


@dataclass
class Progress:
    """How far a rule has come."""

    # What its verdicts depend on beside its text. If that changes, the rule counts as new.
    terms: list[object]
    # The start of the last window that it was tried on, and what it could not judge there.
    tried: int = NEVER
    obstacle: str = ""
    # In how many windows running it could not be judged for all rows together.
    unjudged: int = 0
    # Some window has had the rows that it is about. Until then, a slice that it names may be misspelt.
    has_had_rows: bool = False


class _Judgement(NamedTuple):
    rule: AlertRule
    key: str
    span: Span
    status: str
    estimate: Estimate[float]
    rows: int
    # The verdict has changed.
    is_news: bool = True
    reason: str | None = None
    disparity: Disparity | None = None


class Alerts:
    def __init__(self, judging: Judging, scorer: Scorer, health: Health, database: Database) -> None:
        self.rules = list({rule.name: rule for rule in judging.rules}.values())
        self.schedule = Schedule(scorer, database)
        # Why the figures of this run are wrong, if they are.
        self.failure: str | None = None
        self._judging, self._scorer, self._health, self._database = judging, scorer, health, database
        self._tables = {rule.name: VerdictTable(database.db, rule.name) for rule in self.rules}
        known = {name: Progress(**facts) for name, facts in (database.get("rules") or {}).items()}
        self._new = [rule for rule in self.rules if known.get(rule.name, Progress([])).terms != self._terms(rule)]
        self.progress = {
            rule.name: Progress(self._terms(rule)) if rule in self._new else known[rule.name] for rule in self.rules
        }
        for progress in self.progress.values():
            stored_time(progress.tried, "how far a rule has come")
        self._forgotten_until = NEVER

    def firing(self, rule: AlertRule) -> dict[str, Firing]:
        """By key, as JSON."""
        return self._tables[rule.name].firing

    def introduce(self) -> list[Alert]:
        """A rule that is new to the folder judges its last windows in silence, and says only what holds now."""
        news: list[_Judgement] = []
        new, self._new = self._new, []
        for rule in (rule for rule in new if rule.source is not Source.MONITOR):
            self._tables[rule.name].forget_references()
            was_firing, latest = set(self.firing(rule)), {}
            for outlook in self._outlooks(self.schedule.latest_fit(rule.needs_labels, _WINDOWS_RUNNING)):
                latest.update({(it.key, it.status == "unknown"): it for it in self._judge(rule, outlook)})
            changed = was_firing ^ set(self.firing(rule))
            news += (it for (key, is_unknown), it in latest.items() if is_unknown or key in changed)
        return list(map(self._alert, news))

    def end_run(self) -> None:
        """What still fires spoils this run's figures too, unless it is a share and this run's lines were good."""
        for rule in (rule for rule in self.rules if self.firing(rule) and self._spoils(rule)):
            share = self._health.signal(rule.number).in_this_run if rule.source is Source.MONITOR else None
            if share is None or rule.decide(np.array([share]))[0].item():
                self.failure = self.failure or self.complaint(rule) or f"{rule.written.text} is true"

    def review(self, needs_labels: bool, read_until: int) -> list[Alert]:
        """Judges the windows of one queue that are now fit."""
        rules = [it for it in self.rules if it.source is not Source.MONITOR and it.needs_labels == needs_labels]
        news: list[_Judgement] = []
        for outlook in self._outlooks(self.schedule.take(needs_labels, read_until, self._health.silence)):
            news += (it for rule in rules for it in self._judge(rule, outlook) if it.is_news)
        for rule in (rule for rule in rules if rule.number == "missing_share" and rule.source is Source.TALLIES):
            news += (it for it in self._judge_open_windows(rule, read_until) if it.is_news)
        # Made only now, when it is known which window is the latest with a verdict.
        return list(map(self._alert, sorted(news, key=lambda judgement: judgement.span)))

    def check_health(self, is_caught_up: bool) -> list[Alert]:
        """These rules are about no window, so their alerts run from the last prediction's reading until now.

        How many rows wait or have met says nothing while one log is ahead of the other.
        """
        news = []
        for rule in (rule for rule in self.rules if rule.source is Source.MONITOR):
            if is_caught_up or not (rule.number == "unmatched_ids" or rule.number.startswith(JOIN)):
                signal, table = self._health.signal(rule.number), self._tables[rule.name]
                is_true, is_false = (bool(it[0]) for it in rule.decide(np.array([signal.value])))
                if is_false if table.firing else is_true:
                    span = int(self._health.heard), int(time.time())
                    table.replace_all(WHOLE, Stored(span[1], is_true, signal.value))
                    status, reason = ("firing", self.complaint(rule)) if is_true else ("resolved", None)
                    news.append(
                        _Judgement(rule, WHOLE, span, status, exactly(signal.value), signal.lines, True, reason)
                    )
        return list(map(self._alert, news))

    def queue_changed_windows(self) -> None:
        self.schedule.queue_changed(with_next_panes=any(rule.is_count for rule in self.rules))

    def save(self) -> None:
        """Just before a commit, with the scorer, which drops no pane that a review still needs."""
        self.queue_changed_windows()
        self._scorer.save(self._needed_from(), self._pinned_references)
        self.schedule.save()
        known = [rule.name for rule in self.rules if rule not in self._new]
        self._database.put("rules", {name: asdict(self.progress[name]) for name in known})
        if (horizon := self._scorer.metrics.horizon) > self._forgotten_until:
            self._forgotten_until = horizon
            for rule in (rule for rule in self.rules if rule.source is not Source.MONITOR):
                self._tables[rule.name].forget_before(horizon)

    def _needed_from(self) -> int:
        """The start of the oldest pane that a review may yet read, apart from the pinned references."""
        start, lag, calendar = self.schedule.needed_from(), self._judging.reference, self._scorer.calendar
        return calendar.floor(calendar.before(start, lag)) if isinstance(lag, Duration) and start != NEVER else start

    def _pinned_references(self) -> list[Span]:
        return [span for rule in self.rules if rule.has_reference for span in self._tables[rule.name].references()]

    def as_judged(self, outlook: Outlook, source: Source) -> Outlook:
        """An outlook on one window, with the reference that the first rule on that source has for all its rows."""
        rules = [rule for rule in self.rules if rule.source is source]
        span = tuple(outlook.spans[0].tolist())
        pins = (self._pin(rule, outlook, WHOLE, span) for rule in rules)
        return outlook.against(next(filter(None, pins), None))

    def _terms(self, rule: AlertRule) -> list[object]:
        return [self._judging.confidence, str(self._judging.reference) if rule.has_reference else None]

    def _outlooks(self, spans: Integers) -> Iterator[Outlook]:
        rows, first = self._scorer.coverage.within(spans).predictions, 0
        while first < len(spans):
            count = max(int(rows[first : first + _WINDOWS_AT_ONCE].cumsum().searchsorted(_ROWS_AT_ONCE)), 1)
            yield self._judging.outlook(self._scorer, spans[first : first + count])
            first += count

    def _judge_open_windows(self, rule: AlertRule, read_until: int) -> Iterator[_Judgement]:
        """They can raise the alert on missing predictions, but cannot resolve it."""
        spans = self.schedule.due(needs_labels=False)
        spans = spans[(spans[:, 0] <= read_until) & (spans[:, 1] > time.time())]
        outlook = self._judging.outlook(self._scorer, spans)
        is_certain = self._verdicts(rule, outlook).is_true & (outlook.tallies.missing >= _MANY_MISSING)
        for outlook in self._outlooks(spans[is_certain][:1]):
            if not self._tables[rule.name].standing(WHOLE, int(outlook.spans[0, 0])).is_true:
                yield from self._judge(rule, outlook)

    def _verdicts(self, rule: AlertRule, outlook: Outlook) -> Verdicts:
        return rule.verdicts(outlook, self._judging.min_rows, self._judging.rules)

    def _judge(self, rule: AlertRule, outlook: Outlook) -> Iterator[_Judgement]:
        """Window by window, with the whole before its slices. Only a count is judged in a window with no prediction.

        Most slices never fire, and are recorded all at once. The others go one at a time, since what each is held
        against, and whether its verdict is news, depend on its verdicts in the windows before.
        """
        table, spans = self._tables[rule.name], list(map(tuple, outlook.spans.tolist()))
        against = cache(lambda pinned: self._verdicts(rule, outlook.against(pinned)))
        usual, is_tried = against(None), (outlook.tallies.predictions > 0) | rule.is_count
        lately = outlook.earlier(spans[0]) if outlook.lag and rule.has_reference else spans[0]
        watched = {WHOLE, *usual.keys[usual.is_true], *table.firing, *table.keys_that_fired(lately[0])}
        is_watched = np.fromiter(map(watched.__contains__, usual.keys), np.bool_, len(usual.keys))
        is_quiet = ~is_watched & usual.is_false & is_tried[usual.windows]
        table.record_false(usual.keys[is_quiet], outlook.spans[usual.windows[is_quiet], 0].tolist())

        for window in np.flatnonzero(is_tried).tolist():
            span, places = spans[window], np.flatnonzero(is_watched & (usual.windows == window))
            pin_of_whole = self._pin(rule, outlook, WHOLE, span)
            for place, key in zip(places.tolist(), usual.keys[places], strict=True):
                pinned = self._pin(rule, outlook, key, span)
                yield from self._settle(rule, outlook, against(pinned), place, pinned)
            absent = watched - {WHOLE, *usual.keys[places]}
            if outlook.tallies.predictions[window]:
                yield from self._stop(rule, outlook, window, sorted(absent))
            yield from self._track(rule, against(pin_of_whole), window, span)
        for key in watched:
            table.refresh(key)

    def _pin(self, rule: AlertRule, outlook: Outlook, key: str, span: Span) -> Span | None:
        """The reference that an alert fired on: while it fires, and while the rolling one is a window that fired."""
        if outlook.lag is None or not rule.has_reference:
            return None
        earlier = (self._tables[rule.name].standing(key, start) for start in (span[0] - 1, outlook.earlier(span)[0]))
        return next((verdict.reference for verdict in earlier if verdict.is_true and verdict.reference), None)

    def _settle(
        self, rule: AlertRule, outlook: Outlook, found: Verdicts, place: int, pinned: Span | None
    ) -> Iterator[_Judgement]:
        """Records one group's verdict, if it has one."""
        table, key, window = self._tables[rule.name], found.keys[place], int(found.windows[place])
        span, is_true = tuple(outlook.spans[window].tolist()), bool(found.is_true[place])
        estimate, rows, standing = picked(found.estimates, place), int(found.rows[place]), table.standing(key, span[0])
        if not (is_true or found.is_false[place]):
            patience = _PATIENCE * max(DAY, span[1] - span[0])
            if key != WHOLE and standing.is_true and span[0] - standing.start >= patience:
                yield self._let_go(rule, key, span, rows, "the slice has long had too few rows to be judged")
            return
        is_news = is_true != standing.is_true and not table.is_overshadowed(key, span[0])
        is_rolling = is_true and rule.has_reference and outlook.lag is not None
        table.record(
            key, Stored(span[0], is_true, estimate.value, pinned or outlook.earlier(span) if is_rolling else None)
        )
        reason = None
        if is_true and rule.source is Source.TALLIES and rule.number == "missing_share":
            reason = f"{outlook.tallies.missing[window]:,} of {rows:,} predictions are missing"
        disparity = found.disparities.at(place) if found.disparities else None
        yield _Judgement(
            rule, key, span, "firing" if is_true else "resolved", estimate, rows, is_news, reason, disparity
        )

    def _stop(self, rule: AlertRule, outlook: Outlook, window: int, keys: Iterable[str]) -> Iterator[_Judgement]:
        """Of these slices, which have no rows for the rule, those that sent no prediction either stop firing."""
        span = tuple(outlook.spans[window].tolist())
        firing = [key for key in keys if self._tables[rule.name].standing(key, span[0]).is_true]
        sending = outlook.slices_in(window) if firing else set()
        for key in (key for key in firing if frozenset(json.loads(key).items()) not in sending):
            yield self._let_go(rule, key, span, 0, "the slice has stopped sending")

    def _let_go(self, rule: AlertRule, key: str, span: Span, rows: int, reason: str) -> _Judgement:
        self._tables[rule.name].record(key, Stored(span[0], False))
        return _Judgement(rule, key, span, "resolved", exactly(np.nan), rows, reason=reason)

    def _track(self, rule: AlertRule, found: Verdicts, window: int, span: Span) -> Iterator[_Judgement]:
        """Notes what the rule could not judge. A rolling reference that has yet to fill is no fault of the rule."""
        progress, obstacle = self.progress[rule.name], found.obstacles.get(window)
        if span[0] < progress.tried:
            return
        is_first_try, progress.tried = span[0] > progress.tried, span[0]
        is_slice = (found.windows == window) & (found.keys != WHOLE)
        small = int((is_slice & ~found.is_true & ~found.is_false).sum())
        of_slices = f"{small:,} of {is_slice.sum():,} slices have too few rows, or no value" if small else ""
        progress.has_had_rows |= bool((found.windows == window).any())
        if rule.rule.subject.key and not progress.has_had_rows:
            obstacle = "no slice has yet had the key that it names"
        progress.obstacle = obstacle or of_slices
        if obstacle is None:
            progress.unjudged = 0
        elif is_first_try and obstacle != NO_REFERENCE_YET:
            progress.unjudged += 1
            if progress.unjudged == _WINDOWS_RUNNING:
                reason = f"it could not be judged in {_WINDOWS_RUNNING} windows running: {obstacle}"
                rows = int(found.rows[(found.windows == window) & ~is_slice].sum())
                yield _Judgement(rule, WHOLE, span, "unknown", exactly(np.nan), rows, reason=reason)

    def complaint(self, rule: AlertRule) -> str | None:
        complaint = self._health.signal(rule.number).complaint if rule.source is Source.MONITOR else None
        return complaint() if complaint else None

    def _spoils(self, rule: AlertRule) -> bool:
        """A late label leaves a row out, unless the row has counted with another label."""
        join = self._scorer.plan.join
        if rule.source not in (Source.MONITOR, Source.TALLIES) or rule.rule.is_ceiling:
            return False
        return rule.number in _SPOILING or (rule.number == "late_label_share" and bool(join and join.holds_rows_back))

    def _alert(self, judgement: _Judgement) -> Alert:
        rule, key, span, status, estimate, rows, _, reason, disparity = judgement
        start, end = (self._scorer.calendar.local(edge).isoformat(timespec="seconds") for edge in span)
        is_of_window = rule.source is not Source.MONITOR
        alert = {
            "status": status,
            "rule": rule.written.text,
            "start": start,
            "end": end,
            "key": json.loads(key),
            "value": plain(estimate.value),
            "n": rows,
            "coverage": plain(self._scorer.coverage.within(np.array([span])).coverage.item()) if is_of_window else None,
            "latest": not (is_of_window and self._tables[rule.name].following(key, span[0])),
        }
        if estimate.low < estimate.high:
            alert["bounds"] = plain(estimate.bounds)
        if disparity:
            alert |= plain({"lowest": disparity.lowest, "highest": disparity.highest})
        if reason:
            alert["reason"] = reason
            self._warn(rule, status, f"from {start} to {end}, {reason}" if is_of_window else reason)
        return alert

    def _warn(self, rule: AlertRule, status: str, complaint: str) -> None:
        if status == "firing":
            if rule.number not in _OF_FILES:
                logger.warning("%s", complaint)
            if self._spoils(rule):
                self.failure = self.failure or complaint
