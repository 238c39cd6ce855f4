"""Lets a command take its flags as a few dataclasses."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from streameval.cli.config import Config
from streameval.cli.output_options import Output


def with_groups(command: Callable[..., None], **chosen: type) -> Callable[..., None]:
    """Shows typer each dataclass parameter of a command as that class's fields, and adds ``--config``.

    `chosen` gives a parameter another class than its annotation, so that one function can serve every kind.
    """
    parameters = inspect.signature(command).parameters
    classes = {name: parameter.annotation for name, parameter in parameters.items()} | chosen
    groups: dict[str, Any] = {name: group for name, group in classes.items() if dataclasses.is_dataclass(group)}

    @functools.wraps(command)
    def run(config: Path | None, **given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        if config and isinstance(output := given.get("output"), Output):
            output.protect([str(config)])
        command(**given)

    flat = [
        member.replace(kind=member.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    flat.append(inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Config))
    flat.sort(key=lambda parameter: parameter.default is not parameter.empty)
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
