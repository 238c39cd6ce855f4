"""Puts names, numbers and notes into the words of a page's reader, who does not know the code."""

from streameval.report.formatting import Heading, figure
from streameval.results.about import About
from streameval.results.estimate import Estimate
from streameval.results.text import MetricName, TextPart, Wording, parts_of

_AVERAGES = {f"{name}.": f", {name} average" for name in ("macro", "micro", "weighted")}
_ENDS = {
    f"_{which}_{side}": f", {side} end of {words}"
    for which, words in (("ci", "its interval"), ("bounds", "its bounds"))
    for side in ("low", "high")
}
# By what follows the @.
_PLACES = {"threshold": " at {at}", "level": " at {at}", "k": "@{at}"}
_PEOPLE = "Gini", "Brier", "Huber", "Poisson", "Tweedie", "Hamming", "Jensen"


def heading_of(about: About, name: str, plain: str | None = None) -> Heading:
    """Of a number that is named as in a rule. The terminal shows that name, unless it is given `plain`."""
    stem, _, at = name.partition("@")
    plain = name if plain is None else plain
    if (mean := about.group_mean) and stem == f"group_{mean.name}":
        meaning = f"The mean of the slices' {label_of(about, mean.name)}, weighted by their rows."
        return Heading(plain, mean.label, name, meaning)
    metric = about.metric(name)
    label = metric.label or stem.replace("_", " ").capitalize()
    if at and "{at}" not in label:
        label += _PLACES.get(about.at_label, " of {at}")
    before, _, after = stem.rpartition(metric.name) if metric.name else ("", "", "")
    label += _AVERAGES.get(before, "") + _ENDS.get(after, "")
    label, meaning = (text.replace("{at}", at or "k") for text in (label, metric.meaning))
    return Heading(plain, label, name, meaning)


def label_of(about: About, name: str) -> str:
    return heading_of(about, name).label


def the_label(about: About, name: str) -> str:
    return f"the {in_a_sentence(label_of(about, name))}"


def value_in_words(estimate: Estimate[float], about: About, name: str) -> str:
    return for_a_page(figure(estimate, about.metric(name)))


def in_a_sentence(label: str) -> str:
    """Without its capital, unless it is an acronym or someone's name."""
    return label if label.startswith(_PEOPLE) or not label[1:2].islower() else label[0].lower() + label[1:]


def capitalised(words: str) -> str:
    """A label such as sMAPE stays as it is."""
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]


def for_a_page(text: str, about: About | None = None) -> str:
    """The page's wording of a `Text`. Any other string stays as it is. `about` has the labels of the metrics."""
    worded = ""
    for part in parts_of(text):
        words, starts_a_sentence = _worded(part, about), not worded or worded.endswith(". ")
        worded += capitalised(words) if starts_a_sentence and words != str(part) else words
    return worded


def _worded(part: TextPart, about: About | None) -> str:
    if isinstance(part, Wording):
        return "".join(_worded(inner, about) for inner in parts_of(part.on_a_page))
    if isinstance(part, MetricName) and about and (heading := heading_of(about, part.name)).meaning:
        label = in_a_sentence(heading.label)
        return label if "@" in part.name else label.removesuffix("@k")
    return str(part)
