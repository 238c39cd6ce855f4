"""What a page's opening says of all rows: how good the model is."""

import math

from streameval.report.figures import filled, names_in
from streameval.report.formatting import counted
from streameval.report.words import for_a_page, the_label
from streameval.results.result import PlainResult


def over_the_rows(result: PlainResult, finding: str) -> str:
    """The first sentence, of which `finding` is the end."""
    if not result.n:
        return "No row has been scored."
    convention = f" {result.about.convention}," if result.about.convention else ""
    return f"Over {counted(result.n)},{convention} {finding}."


def usual_sentences(result: PlainResult) -> list[str]:
    """The sentences of a kind that has no function of its own for them."""
    if result.n and _can_fill(result.about.detail, result):
        return [how_good(result), with_numbers(result.about.detail, result)]
    return [how_good(result)]


def how_good(result: PlainResult) -> str:
    """From the kind's own words if their numbers are defined, or else from its first headline that is."""
    about = result.about
    if _can_fill(about.summary, result):
        return over_the_rows(result, with_numbers(about.summary, result))
    for name in about.headlines:
        if _can_fill(f"{{{name}}}", result):
            value = with_numbers(f"{{{name}}}{{{name}:ci}}", result)
            return over_the_rows(result, f"{the_label(about, name)} is {value}")
    return over_the_rows(result, "no main figure is defined")


def with_numbers(template: str, result: PlainResult) -> str:
    return for_a_page(filled(template, result))


def _can_fill(template: str, result: PlainResult) -> bool:
    names = names_in(template)
    if result.lacks_threshold and any(map(result.about.needs_threshold, names)):
        return False
    return bool(template) and not any(math.isnan(result[name]) for name in names)
