"""Puts names, numbers and notes into the words of a page's reader, who does not know the code."""

import re
from decimal import Decimal

from streameval.report.formatting import Term
from streameval.results.about import About
from streameval.results.text import MetricName, Wording, parts_of

_END = re.compile(r"_(ci|bounds)_(low|high)$")
_ENDS = {"ci": "its interval", "bounds": "its bounds"}
_DECIMAL = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_NUMBERS = re.compile(rf"{_DECIMAL}( to {_DECIMAL})?")
# A remark may also hold counts, which are no shares.
_SHARES_IN_A_REMARK = re.compile(rf"{_DECIMAL} to {_DECIMAL}|(?<=estimate of ){_DECIMAL}")
# A note quotes users' text, which must stay as it is. An apostrophe inside a word opens no quotation.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_ARGUMENT_AND_FLAG = r"""(?P<verb>set )?\b\w+(?:=(?:\[.*?\]|\S+))? \((?P<flag>--[^()]+)\)"""
_IN_A_NOTE = re.compile(rf"{_QUOTED}|{_ARGUMENT_AND_FLAG}|(?P<call> or \w+\(\))|(?P<name>(?<![\w-])[a-z][\w.]*\w)")
_ABBREVIATIONS = {"ece", "fpr", "npv"}
_OTHER_NAMES = {"p_value": "the p-value", "ci": "the interval"}


def term(about: About, name: str) -> Term:
    """Of a number that is named as in a rule."""
    stem, _, at = name.partition("@")
    if (mean := about.group_mean) and stem == f"group_{mean.name}":
        return Term(
            mean.label, name, f"The mean of the slices' {term(about, mean.name).label}, weighted by their rows."
        )
    field = about.metric(name)
    label = field.label or stem.replace("_", " ").capitalize()
    if at and "{at}" not in label:
        label += {"threshold": " at {at}", "level": " at {at}", "k": "@{at}"}.get(about.at_label, " of {at}")
    group, dot, _ = stem.partition(".")
    if group in ("macro", "micro", "weighted") and dot and "." not in field.name:
        label += f", {group} average"
    if (end := _END.search(stem)) and not _END.search(field.name):
        label += f", {end[2]} end of {_ENDS[end[1]]}"
    label, meaning = (text.replace("{at}", at or "k") for text in (label, field.meaning))
    return Term(label, name, meaning, field.is_share)


def in_a_sentence(label: str) -> str:
    """Without its capital, unless it is an acronym or someone's name."""
    is_name = label.startswith(("Gini", "Brier", "Huber", "Poisson", "Tweedie", "Hamming", "Jensen"))
    return label if is_name or not label[1:2].islower() else label[0].lower() + label[1:]


def for_a_page(text: str, about: About) -> str:
    """A `Text` with labels for the names of metrics, and flags for Python's arguments. Any other string stays."""
    worded = ""
    for part in parts_of(text):
        if isinstance(part, str):
            worded += part
            continue
        words = _part_for_a_page(part, about)
        starts_a_sentence = not worded or worded.endswith(". ")
        worded += words[:1].upper() + words[1:] if starts_a_sentence else words
    return worded


def _part_for_a_page(part: str | MetricName | Wording, about: About) -> str:
    if isinstance(part, Wording):
        return "".join(_part_for_a_page(inner, about) for inner in parts_of(part.on_a_page))
    if isinstance(part, MetricName) and (found := term(about, part.name)).meaning:
        return in_a_sentence(found.label).removesuffix("@k")
    return str(part)


def as_percentages(cell: str) -> str:
    """A share, or a span of two. Moving the point keeps the rounding, so a span still holds what it held."""
    if not _NUMBERS.fullmatch(cell):
        return cell
    return " to ".join(f"{Decimal(number).scaleb(2):g}%" for number in cell.split(" to ")).replace("1e+2", "100")


def remark_as_percentages(remark: str) -> str:
    return _SHARES_IN_A_REMARK.sub(lambda shares: as_percentages(shares[0]), remark)


def without_inf(cell: str) -> str:
    return re.sub(r"\binf\b", "∞", cell)


def reworded(note: str, about: About) -> str:
    """With flags in place of Python's arguments, and labels in place of the fields' names."""

    def replaced(found: re.Match[str]) -> str:
        if found["flag"]:
            return ("use " if found["verb"] else "") + found["flag"]
        if found["call"]:
            return ""
        if not found["name"] or (label := _name_in_words(found["name"], about)) == found["name"]:
            return found[0]
        starts_a_sentence = not found.start() or note.endswith(". ", 0, found.start())
        return label[0].upper() + label[1:] if starts_a_sentence else label

    return _IN_A_NOTE.sub(replaced, note)


def _name_in_words(name: str, about: About) -> str:
    if name in _OTHER_NAMES:
        return _OTHER_NAMES[name]
    found = term(about, name.removesuffix("_ci"))
    label = in_a_sentence(found.label)
    # A name such as "support" or "skipped" may be meant as the plain word.
    is_code = "_" in name or name in _ABBREVIATIONS or not label[:2].islower()
    if not (found.meaning and is_code):
        return name
    label = label.removesuffix("@k")
    return f"the interval of {label}" if name.endswith("_ci") else label
