"""A result as a notebook shows it."""

import html
from importlib.util import find_spec

from streameval.report.parts import View
from streameval.report.tables import tables
from streameval.results.result import Result


def notebook(result: Result) -> str:
    """Showing a value must not fail, so without the extra this gives the printed tables."""
    if find_spec("jinja2") is None:
        return f"<pre>{html.escape(str(result))}</pre>"
    from streameval.report.templating import render

    return render("notebook.html", tables=tables(result, View()), notes=result.notes)
