"""A command that lists its flags by topic, and refuses a flag that takes one value but is given two."""

from copy import copy
from typing import Any

from typer.core import TyperCommand

# A flag that is not listed here is one of the kind's own, and goes under the first topic.
TOPICS = {
    "What to score": "",
    "Slices and clusters": "by band max-slices cluster",
    "Time": "time window step keep timezone naive-timezone time-unit time-format max-future",
    "Labels from elsewhere": "labels id label-id by-position default-label label-timeout label-policy",
    "Gates and alerts": "require alert min-rows confidence webhook",
    "Output": "json html title output save show sort-by top threshold-for gains listen max-exported-slices",
    "Reading": "sql format delimiter decimal encoding quote escape no-header missing-value missing sheet allow unwrap",
    "Precision": "max-buckets focus one-pass exact",
    "Running": "config state-dir rejects once threads memory help",
}
_PLACES = {f"--{flag}": (topic, at) for topic, flags in TOPICS.items() for at, flag in enumerate(flags.split())}


def _place_of(parameter: Any) -> tuple[str, int]:
    """Its topic, and its place there."""
    if parameter.param_type_name == "argument":
        return "Arguments", 0
    return _PLACES.get(max(parameter.opts, key=len), (next(iter(TOPICS)), 0))


def _repeatable(flag: Any) -> Any:
    twin = copy(flag)
    twin.multiple = True
    return twin


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {topic: [] for topic in ("Arguments", *TOPICS)}
        for parameter in sorted(self.get_params(ctx), key=_place_of):
            if record := parameter.get_help_record(ctx):
                sections[_place_of(parameter)[0]].append(record)
        for topic, records in sections.items():
            if records:
                with formatter.section(topic):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = [flag for flag in self.params if flag.param_type_name == "option" and not flag.multiple]
        # A twin of the command, in which every flag may be repeated, collects all their values.
        twin = copy(self)
        twin.params = [_repeatable(flag) if flag in single else flag for flag in self.params]
        values, _, _ = twin.make_parser(ctx).parse_args(list(args))
        for flag in single:
            if len(set(values.get(str(flag.name), ()))) > 1:
                ctx.fail(f"{flag.opts[0]} takes one value, but was given several")
        return super().parse_args(ctx, args)
