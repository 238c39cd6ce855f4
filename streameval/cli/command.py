"""A command that lists its flags by topic, and refuses a flag that takes one value but is given two."""

from copy import copy
from typing import Any

from typer.core import TyperCommand

from streameval.options import Topic


def _repeatable(flag: Any) -> Any:
    twin = copy(flag)
    twin.multiple = True
    return twin


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {topic: [] for topic in ("Arguments", *Topic)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                topic = getattr(parameter, "rich_help_panel", None) or Topic.RUNNING
                sections["Arguments" if parameter.param_type_name == "argument" else topic].append(record)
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
