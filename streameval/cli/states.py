"""The commands that read saved states: ``merge`` and ``query``."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streameval.cli.extras import BinaryQuestions
from streameval.cli.options import usage
from streameval.cli.output_options import Output
from streameval.inputs.errors import listed
from streameval.options import Option, Options, Topic

if TYPE_CHECKING:
    from streameval import Accumulator
    from streameval.jobs.contents import Contents

_States = Annotated[
    list[str], Option(None, "STATE...", "Files from --save, folders from --save-each or of monitors, globs or URIs.")
]


def _merge_allowances(words: list[str]) -> list[str]:
    if unknown := set(words) - {"copies", "running-total"}:
        raise ValueError(f"{min(unknown)!r} is neither 'copies' nor 'running-total'")
    return words


def _conditions(texts: list[str]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"it takes a column and a value, as in country=BR, not {text!r}")
        values[name].append(value)
    return dict(values)


@dataclass(frozen=True, kw_only=True)
class MergeFlags(Options):
    states: _States
    allow: Annotated[
        list[str] | None,
        Option(
            Topic.READING, "copies|running-total", "What would count rows twice by mistake.", parse=_merge_allowances
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class QueryFlags(Options):
    states: _States
    by: Annotated[list[str] | None, Option(Topic.SLICES, "COLUMN", "Keep this key column, and add up the others.")] = (
        None
    )
    where: Annotated[
        dict[str, list[str]] | None,
        Option(
            Topic.SLICES,
            "COLUMN=VALUE",
            "Take only these rows. Several values of one column are alternatives.",
            takes=list[str],
            parse=_conditions,
        ),
    ] = None
    start: Annotated[str | None, Option(Topic.TIME, "TIME", "The first time that is included.", "--from")] = None
    end: Annotated[str | None, Option(Topic.TIME, "TIME", "The first time that is left out.", "--to")] = None
    window: Annotated[str | None, Option(Topic.TIME, "SPAN", "Report by windows of whole panes, such as 1mo.")] = None
    describe: Annotated[bool, Option(Topic.OUTPUT, "", "Only show what the states hold.")] = False

    @property
    def conditions(self) -> str:
        """As the rest of a sentence."""
        keys = [f"{name} is {' or '.join(map(repr, values))}" for name, values in (self.where or {}).items()]
        times = [f"{word} {time}" for word, time in (("from", self.start), ("up to", self.end)) if time]
        return (f", where {' and '.join(keys)}" if keys else "") + (f", {' '.join(times)}" if times else "")


def merge(flags: MergeFlags, output: Output, extras: BinaryQuestions) -> None:
    """Combine saved states and print the result. One state is just printed.

    \b
    Example:
      streameval merge 'shards/*.state' --save all.state
    """
    from streameval.jobs.query import merged_states
    from streameval.jobs.saved_states import origin_of_states, states_among
    from streameval.sources.files.paths import expand, local_paths

    files, allowed = expand(flags.states), flags.allow or ()
    output.protect_states(local_paths(files), "running-total" in allowed)
    states = states_among(files)
    _deliver(
        merged_states(states, "copies" in allowed), f"From {origin_of_states(flags.states, states)}", output, extras
    )


def query(flags: QueryFlags, output: Output, extras: BinaryQuestions) -> None:
    """Score any dates, slices and periods from saved states, without the rows.

    What is not named is added up, as in SQL's GROUP BY.

    \b
    Examples:
      streameval query states --describe
      streameval query states --by country --where device=ios --from 2026-03-01 --to 2026-04-01
      streameval query states --window 1mo --require 'auc >= 0.7'
    """
    from streameval.accumulators.question import Question
    from streameval.jobs.contents import Contents
    from streameval.jobs.query import answered
    from streameval.jobs.saved_states import origin_of_states, states_among
    from streameval.sources.files.paths import expand, local_paths, would_find

    others = [group.flag(name) for group in (flags, output, extras) for name in group.given() if name != "states"]
    if flags.describe and (useless := [flag for flag in others if flag not in ("--describe", "--json")]):
        raise typer.BadParameter(f"{useless[0]} has no effect with --describe; leave it out")
    with usage():
        question = Question(flags.by, flags.where, flags.start, flags.end, flags.window)
    files = expand(flags.states)
    output.protect(local_paths(files))
    states = states_among(files)
    if flags.describe:
        _describe(Contents(state.read()[0] for state in states), output.json)
        return
    if output.save and any(would_find(path, output.save) for path in flags.states):
        raise typer.BadParameter(
            f"{str(output.save)!r} is among the states, so later queries would count its rows twice; save it elsewhere"
        )
    about = f"From {origin_of_states(flags.states, states)}{flags.conditions}"
    _deliver(answered(question, states), about, output, extras)


def _deliver(total: "Accumulator[Any]", about: str, output: Output, extras: BinaryQuestions) -> None:
    from streameval.accumulators.accumulator import store_of
    from streameval.cli.output import Delivery

    empty_result = partial(total.empty().compute, confidence=output.confidence)
    delivery = Delivery(empty_result, output, extras, store_of(total).key_names)
    delivery.deliver(total, total.compute(confidence=output.confidence), about)


def _describe(contents: "Contents", as_json: bool) -> None:
    from streameval.report.formatting import TextTable
    from streameval.report.text import laid_out
    from streameval.results.record import plain

    description, values, (start, end) = contents.description, contents.values, contents.span or (None, None)
    panes, timezones = sorted(contents.panes), sorted(contents.timezones)
    if as_json:
        keys = {"clustered": contents.is_clustered, "key_columns": list(values), "values": values}
        times = {"panes": panes, "timezones": timezones, "start": start, "end": end}
        counts = {name: getattr(contents, name) for name in ("rows", "skipped", "expired", "states")}
        print(json.dumps(plain(description | keys | times | counts), indent=2))
        return
    dropped = f", and {contents.expired:,} that keep has dropped" if contents.expired else ""
    facts = [
        ["Kind", description["kind"] + (", in clusters" if contents.is_clustered else "")],
        ["Time", f"from {start} up to {end}" if start else "none"],
        ["Panes", f"{', '.join(panes)}, in {', '.join(timezones)}" if panes else "none"],
        ["Rows", f"{contents.rows:,} used, {contents.skipped:,} skipped{dropped}"],
        ["States", f"{contents.states:,}"],
    ]
    columns = [[name, listed(texts, 8)] for name, texts in values.items()] or [["none", ""]]
    settings = [[name, repr(value)] for name, value in description["settings"].items()]
    tables = {"": facts, "Key columns": columns, "Settings": settings}
    print(laid_out(TextTable(rows, title=title, align="<<") for title, rows in tables.items()))
