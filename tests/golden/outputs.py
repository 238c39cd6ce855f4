"""Everything that a result shows, as text that gives a readable diff."""

from html.parser import HTMLParser
from pathlib import Path

FOLDER = Path(__file__).parent / "expected"


class VisibleText(HTMLParser):
    """One line for each block or table row of a page, without its plots."""

    HIDDEN = ("svg", "style", "script")
    INLINE = ("a", "b", "code", "em", "i", "small", "span", "strong", "sub", "sup", "td", "th")

    def __init__(self, html):
        super().__init__()
        self.hidden_depth = 0
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.hidden_depth += tag in self.HIDDEN
        if tag in ("td", "th"):
            self.text += " | "
        else:
            self.text += " " if tag in self.INLINE else "\n"

    def handle_endtag(self, tag):
        self.hidden_depth -= tag in self.HIDDEN

    def handle_data(self, data):
        if not self.hidden_depth:
            self.text += data.replace("\n", " ")

    def lines(self):
        return [" ".join(line.split()) for line in self.text.splitlines() if line.strip()]


def outline(name, value, indent=""):
    """A line for each key, in order. `repr` tells 1 from 1.0, and a list from a tuple."""
    if len(repr(value)) <= 100 or not isinstance(value, dict | list):
        return [f"{indent}{name}: {value!r}"]
    items = list(value.items() if isinstance(value, dict) else enumerate(value))
    if indent and not any(isinstance(item, dict | list | str) for _, item in items):
        return [f"{indent}{name}: {value!r}"]
    return [f"{indent}{name}:", *(line for key, item in items for line in outline(repr(key), item, indent + " "))]


def outputs(result):
    """The lines of each output but the page, under its heading."""
    table = result.to_table()
    return {
        "str": str(result).splitlines(),
        "notes": [repr(note) for note in result.notes],
        "to_dict": outline("result", result.to_dict()),
        "to_table": [f"{field.name}: {field.type} {table[field.name].to_pylist()}" for field in table.schema],
    }


def page(result):
    """Without the line that says when it was made."""
    return [line for line in VisibleText(result.to_html()).lines() if not line.startswith("Made on ")]


def write(name, result):
    everything = outputs(result) | {"to_html": page(result)}
    sections = ("\n".join([f"#### {heading}", *lines]) for heading, lines in everything.items())
    (FOLDER / f"{name}.txt").write_text("\n".join(sections) + "\n", encoding="utf-8")


def read(name):
    sections = (FOLDER / f"{name}.txt").read_text(encoding="utf-8").split("#### ")[1:]
    return {heading: lines for heading, *lines in map(str.splitlines, sections)}
