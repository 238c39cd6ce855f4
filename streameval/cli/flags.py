"""Makes a command's flags of the dataclasses of options that its function takes."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import typer

from streameval.cli.config import Config
from streameval.cli.options import usage
from streameval.cli.output_options import Output
from streameval.options import Option, Options

T = TypeVar("T", bound=Options)


def without(group: type[T], *names: str, **values: object) -> type[T]:
    """The same options, but no flag for these. They keep their defaults, or get the values."""
    fixed = {each.name: each.default for each in fields(group) if each.name in names} | values
    plain = [(name, object, field(default=value)) for name, value in fixed.items()]
    return make_dataclass(group.__name__, plain, bases=(group,), frozen=True, kw_only=True)


def with_flags(command: Callable[..., None], **chosen: type[Options]) -> Callable[..., None]:
    """The command as typer takes it: with a parameter for each option, and ``--config``.

    `chosen` gives a parameter another class than its annotation, so that one function can serve every kind.
    An option that two of the classes share is one flag.
    """
    groups = {name: parameter.annotation for name, parameter in inspect.signature(command).parameters.items()} | chosen

    @functools.wraps(command)
    def run(config: Path | None, **flags: Any) -> None:
        with usage():
            arguments = {name: _filled(group, flags) for name, group in groups.items()}
        if config and isinstance(output := arguments.get("output"), Output):
            output.protect([str(config)])
        command(**arguments)

    parameters = {
        each.name: _parameter(each, option, group.flag(each.name))
        for group in groups.values()
        for each in fields(group)
        if (option := group.declared().get(each.name))
    }
    config = inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Config)
    flat = sorted([config, *parameters.values()], key=lambda parameter: parameter.default is not parameter.empty)
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _parameter(declared: Field[Any], option: Option, flag: str) -> inspect.Parameter:
    """A flag that is left out comes as None, or a switch as False, so the dataclass alone knows the default."""
    takes = option.takes or get_args(declared.type)[0] if option.metavar else bool
    help = option.help
    if option.topic and list in map(get_origin, (takes, *get_args(takes))):
        before, bracket, default = help.partition(" [default")
        help = f"{before} Repeatable.{bracket}{default}"
    if option.metavar and isinstance(declared.default, str | int | float):
        help += f" [default: {declared.default}]"
    shown: dict[str, Any] = {"metavar": option.metavar or None, "help": help, "show_default": False}
    if option.topic is None:
        info = typer.Argument(**shown)
    else:
        info = typer.Option(
            flag, **shown, rich_help_panel=option.topic, envvar=option.variable, hide_input=option.is_secret
        )
    left_out = inspect.Parameter.empty if declared.default is MISSING else None if option.metavar else False
    annotation = Annotated[takes, info]  # type: ignore[valid-type]
    return inspect.Parameter(declared.name, inspect.Parameter.KEYWORD_ONLY, default=left_out, annotation=annotation)


def _filled(group: type[T], flags: dict[str, Any]) -> T:
    values = {}
    for name, option in group.declared().items():
        given = flags[name]
        if given is None or given is False or given == []:
            continue
        if option.parse is None:
            values[name] = given if option.metavar else not getattr(group, name)
            continue
        try:
            values[name] = option.parse(given)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint=group.flag(name)) from None
    return group(**values)
