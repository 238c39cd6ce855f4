"""The Jinja2 templates, with escaping on."""

from functools import cache

import jinja2
from markupsafe import Markup

from streameval.report.formatting import printable

_LOADER = jinja2.PackageLoader("streameval.report")


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def asset(name: str) -> Markup:
    """One of our own scripts or style sheets, as it is."""
    return Markup(_LOADER.get_source(_environment(), name)[0])


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )


def _visible(value: object) -> object:
    """Control characters and a file name's undecodable bytes are written out, as they are in a terminal."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
