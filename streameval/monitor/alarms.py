"""An alert's rule, with what it is about: the metrics, their change, the scores, their drift, or the input's health."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import Enum

from streameval.inputs.errors import InputError, quoted
from streameval.monitor.outlook import Outlook
from streameval.results.group_by import Snapshot
from streameval.results.metric import Unit
from streameval.results.rules import Rule, Verdicts
from streameval.results.windowed_result import WindowedResult

HEALTH_NAMES = ("silence", "rejected_share")
# These are about drift without saying so. Its `ks` must say so, since a binary result has one too.
_DRIFT_NAMES = ("psi", "js", "estimated")


class Topic(Enum):
    """The value is what stands before a dot in a rule."""

    METRICS = ""
    CHANGE = "change"
    SCORES = "scores"
    DRIFT = "drift"
    HEALTH = None


def drift_name(name: str) -> str:
    """What a monitor calls a number of a drift result."""
    return name if re.split("[._@]", name)[0] in _DRIFT_NAMES else f"drift.{name}"


@dataclass(frozen=True)
class Alarm:
    # As it was written.
    rule: Rule
    topic: Topic
    # The rule without the name of its topic.
    inner: Rule

    @classmethod
    def parse(cls, text: str) -> "Alarm":
        rule = Rule.parse(text)
        first, _, rest = rule.name.partition(".")
        if rule.name.partition("@")[0] in HEALTH_NAMES:
            return cls(rule, Topic.HEALTH, rule)
        if drift_name(rule.name) == rule.name:
            return cls(rule, Topic.DRIFT, rule)
        if rest and first in ("change", "scores", "drift"):
            return cls(rule, Topic(first), replace(rule, name=rest))
        return cls(rule, Topic.METRICS, rule)

    @property
    def name(self) -> str:
        """Folders hold their verdicts under this text, so its spelling must not change."""
        return f"{self.rule.subject} {self.rule.operator} {self.rule.limit!r}"

    @property
    def needs_labels(self) -> bool:
        return self.topic in (Topic.METRICS, Topic.CHANGE)

    def snapshot(self, outlook: Outlook) -> Snapshot:
        """Raises InputError if this monitor keeps nothing that the rule could read."""
        if self.needs_labels:
            return outlook.metrics
        if outlook.scores is None:
            raise InputError(f"{quoted(self.rule.text)} is about scores, which only a prediction of one number has")
        if self.topic is Topic.SCORES:
            return outlook.scores
        if outlook.drift is None:
            raise InputError(
                f"{quoted(self.rule.text)} needs a reference (--reference): a span such as 7d, "
                "or a state from `streameval scores` or `streameval binary`"
            )
        return outlook.drift

    def verdicts(self, outlook: Outlook, min_rows: int = 1) -> Iterator[Verdicts]:
        read = outlook.change if self.topic is Topic.CHANGE else None
        return self.inner.window_verdicts(self.snapshot(outlook), read, min_rows)

    def validate(self, empty: Outlook, key_columns: Collection[str]) -> None:
        """Raise InputError now for a rule that could never have a verdict."""
        text = quoted(self.rule.text)
        if self.topic is Topic.HEALTH:
            if self.rule.subject not in HEALTH_NAMES:
                raise InputError(f"{text} is about the whole monitor, so it takes no window, slice or @")
            self.rule.require_unit(Unit.RATE)
            return
        if self.inner.name == "expired":
            raise InputError(f"{text} cannot be an alert: expired rows belong to no window")
        self.inner.validate(WindowedResult(self.snapshot(empty), None), key_columns)
        if self.inner.name.startswith("estimated.") and not empty.has_estimates:
            raise InputError(f"{text} needs a reference with labels, such as a state from `streameval binary`")
        if self.topic is Topic.CHANGE:
            if empty.reference is None:
                raise InputError(f"{text} needs a reference (--reference): a span such as 7d, or a state")
            try:
                list(self.verdicts(empty))
            except InputError as error:
                raise InputError(f"{text} cannot be read in the reference: {error}") from None
