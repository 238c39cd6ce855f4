"""An alert as it is sent: cut to a bounded size, and with a line for a chat channel in which users' text stays text."""

import html
import re
from collections.abc import Mapping
from typing import Any

from streameval.report.formatting import amount, printable

# In characters. A line with a reason and a few keys then fits the 1,000 that Apprise allows for Teams.
_LONGEST_KEY = 100
_LONGEST_REASON = 400
# One < or > alone is no markup, and nor is the @ of a threshold.
_PLAIN_RULE = re.compile(r"([\w .%+-]|@(?=-?[\d.]))*([<>]=?[\w .%+-]*)?")


def shortened(alert: Mapping[str, Any]) -> dict[str, Any]:
    """A copy, in which long keys and a long reason have lost their middles."""
    short = {**alert, "key": _short_key(alert["key"])}
    for end in ("lowest", "highest"):
        if alert.get(end):
            short[end] = {**alert[end], "key": _short_key(alert[end]["key"])}
    if alert.get("reason"):
        short["reason"] = _cut(alert["reason"], _LONGEST_REASON)
    return short


def chat_line(alert: Mapping[str, Any]) -> str:
    """
    >>> chat_line({"status": "firing", "rule": "auc < 0.7", "key": {}, "value": 0.6, "start": "14:00", "end": "15:00"})
    'Firing: auc < 0.7. The value is 0.6 from 14:00 to 15:00.'
    """
    rule = alert["rule"] if _PLAIN_RULE.fullmatch(alert["rule"]) else _as_text(alert["rule"], _LONGEST_REASON)
    subject = f"{rule} for {_key_text(alert['key'])}" if alert["key"] else rule
    sentences = [f"{alert['status'].capitalize()}: {subject}."]
    if alert.get("reason"):
        sentences.append(_as_text(alert["reason"], _LONGEST_REASON))
    span = f"from {alert['start']} to {alert['end']}"
    if alert["value"] is None:
        sentences.append(f"There is no value {span}.")
    else:
        sentences.append(f"The value is {amount(alert['value'])} {span}.")
    if alert.get("bounds"):
        low, high = ("unbounded" if bound is None else amount(bound) for bound in alert["bounds"])
        sentences.append(f"Its bounds are {low} and {high}.")
    if alert.get("lowest") and alert.get("highest"):
        lowest, highest = _key_text(alert["lowest"]["key"]), _key_text(alert["highest"]["key"])
        sentences.append(f"The lowest is {lowest}, and the highest {highest}.")
    if alert.get("latest") is False:
        sentences.append("This is about an earlier window, not the latest.")
    return " ".join(sentences)


def without_entities(line: str) -> str:
    """A chat line for Apprise, which does each service's escaping itself, but lets mentions through to some.

    So a < that could open one, as in <!channel>, <users/all> or <at>, becomes a character that looks like it.
    """
    return re.sub(r"<(?![\d =.-])", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", html.unescape(line))


def _short_key(key: Mapping[str, str]) -> dict[str, str]:
    return {name: _cut(text, _LONGEST_KEY) for name, text in key.items()}


def _key_text(key: Mapping[str, str]) -> str:
    return " and ".join(_as_text(f"{name}={text}", _LONGEST_KEY) for name, text in key.items())


def _as_text(words: str, longest: int) -> str:
    """Chat services find no markup in a span of code. Some still read < and >, or @, there."""
    escaped = html.escape(_cut(printable(words), longest), quote=False)
    return "`" + escaped.replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}") + "`"


def _cut(text: str, longest: int) -> str:
    """Both ends stay, since paths and ids often differ only in the last few characters."""
    if len(text) <= longest:
        return text
    tail = longest // 4
    return f"{text[: longest - tail - 3]}...{text[-tail:]}"
