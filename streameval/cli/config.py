"""``--config FILE.toml``: a command's flags, under their own names. They become its defaults, so flags win."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streameval.inputs.errors import quoted
from streameval.options import suggestion


def _load(context: typer.Context, path: Path | None) -> Path | None:
    if path is None:
        return None
    known = {key: parameter for parameter in context.command.params for key in _keys_of(parameter)}
    defaults: dict[Any, Any] = {}
    for written, value in _read(path).items():
        key = written.replace("_", "-").lstrip("-")
        if key not in known:
            guess = suggestion(key, known)
            raise typer.BadParameter(f"{path} has {quoted(written)}, which {context.command_path} does not take{guess}")
        if known[key].name in defaults:
            raise typer.BadParameter(f"{path} gives {key} twice")
        defaults[known[key].name] = _as_given(value, known[key], f"{path}: {key}")
    context.default_map = defaults
    return path


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=lambda text: text.replace("_", ""))
    except OSError as error:
        raise typer.BadParameter(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise typer.BadParameter(f"{path} is not UTF-8, as TOML must be") from None
    except tomllib.TOMLDecodeError as error:
        raise typer.BadParameter(f"{path} is not valid TOML: {error}") from None


def _keys_of(parameter: Any) -> list[str]:
    """The arguments SOURCE... are `source` or `sources`."""
    if parameter.param_type_name == "argument":
        return [parameter.name.removesuffix("s"), parameter.name]
    return [] if parameter.name == "config" else [flag.lstrip("-") for flag in parameter.opts]


def _as_given(value: Any, parameter: Any, place: str) -> Any:
    """The text that the command line would hold, so that both are checked alike. No message shows a value."""
    if getattr(parameter, "is_flag", False):
        if not isinstance(value, bool):
            raise typer.BadParameter(f"{place} is true or false, without quotes")
        return value
    takes_several = parameter.multiple or parameter.nargs == -1
    values = value if isinstance(value, list) and takes_several else [value]
    if any(isinstance(each, list | dict) for each in values):
        raise typer.BadParameter(f"{place} takes {'one value, or a list of them' if takes_several else 'one value'}")
    texts = [str(each).lower() if isinstance(each, bool) else str(each) for each in values]
    return texts if takes_several else texts[0]


Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.toml", is_eager=True, callback=_load, help="Take flags from this file. Flags given here win."
    ),
]
