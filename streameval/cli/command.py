"""A command that lists its flags by topic, and warns of a flag which is given twice but takes one value."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from streameval.core.errors import quoted, warn

# A flag that is not listed here is one of the kind's own, and goes under the first topic.
TOPICS = {
    "What to score": "",
    "Slices and clusters": "by band max-slices cluster",
    "Time": "time window step keep timezone naive-timezone time-unit time-format max-future",
    "Labels from elsewhere": "labels id label-id by-position default-label label-timeout label-policy",
    "Gates and alerts": "require alert min-rows confidence webhook",
    "Output": "json html title output save show sort-by top threshold-for gains listen max-exported-slices",
    "Reading": "sql format delimiter decimal encoding quote escape no-header missing-value missing sheet unwrap",
    "Precision": "max-buckets focus one-pass exact",
    "Running": "config state-dir rejects once threads memory help",
}
_PLACES = {f"--{flag}": (topic, at) for topic, flags in TOPICS.items() for at, flag in enumerate(flags.split())}


def _place_of(parameter: Any) -> tuple[str, int]:
    """Its topic, and its place there."""
    if parameter.param_type_name == "argument":
        return "Arguments", 0
    return _PLACES.get(max(parameter.opts, key=len), (next(iter(TOPICS)), 0))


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
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(given).items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                is_secret = getattr(flag, "hide_input", False)
                used = "" if is_secret else f", {quoted(values[str(flag.name)])},"
                warn(f"{flag.opts[0]} takes one value but was given {times} times; the last{used} is used")
        return super().parse_args(ctx, args)
