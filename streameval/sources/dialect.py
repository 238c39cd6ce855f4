"""The marks that give delimited text its structure, and what to advise when a file does not fit them."""

import re
import shlex
from typing import NamedTuple

NO_MARK = "\0"
# The delimiter that stands for a run of spaces and tabs. No user can name this character.
WHITESPACE = "\x7f"


class Dialect(NamedTuple):
    delimiter: str
    quote: str
    # It counts only inside a quoted cell, and only before a quote or itself. That is how Spark writes it.
    escape: str

    def with_doubled_quotes(self, text: str) -> str:
        """The text as it would be written without an escape."""
        if self.escape == NO_MARK:
            return text
        pairs = {self.escape + self.quote: self.quote * 2, self.escape * 2: self.escape}
        return re.sub("|".join(map(re.escape, pairs)), lambda pair: pairs[pair[0]], text)

    def advice(self, record: str) -> str | None:
        """The option to try, if a record that could not be read shows marks other than these."""
        if self.escape == NO_MARK and "\\" + self.quote in record:
            return r"if a backslash comes before each quote inside a cell, as Spark writes it, use --escape '\'"
        edge = re.escape(self.delimiter)
        for quote in "\"'":
            is_round_a_cell = re.search(rf"(^|{edge}) *{quote}[^{quote}]*{quote} *($|{edge})", record)
            if is_round_a_cell and self.quote not in record:
                return f"if cells are quoted with {quote}, use {flag('--quote', quote)}"
        return None


# For text in which every line is a record, such as JSON Lines.
LINES = Dialect(NO_MARK, NO_MARK, NO_MARK)

STRAY_QUOTES = "if quotes are ordinary characters in this file, use --quote none"


def flag(name: str, mark: str) -> str:
    """An option as it is typed in a shell."""
    spellings = {"\t": "tab", WHITESPACE: "whitespace", "'": '"\'"'}
    typed = shlex.quote(mark) if mark.isprintable() else f"${mark!r}"
    return f"{name} {spellings.get(mark, typed)}"
