"""The marks that give delimited text its structure, and what to advise when a file does not fit them."""

import re
import shlex
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from streameval.sources.cells import one_cell

NO_MARK = "\0"
# The delimiter that stands for a run of spaces and tabs. No user can name this character.
WHITESPACE = "\x7f"
_MARK = WHITESPACE.encode()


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


def with_delimiters(text: bytes, dialect: Dialect) -> bytes:
    """Rewrites columns that runs of spaces separate, so that they can be parsed as any delimited text.

    The records get one `WHITESPACE` between cells and none round them. Every line keeps its number.
    """
    has_quotes = dialect.quote != NO_MARK and dialect.quote.encode() in text
    marked = _marked_outside_quotes(text, dialect) if has_quotes else _marked(text)
    return marked.replace(_MARK + b"\n", b"\n").replace(_MARK + b"\r", b"\r").removesuffix(_MARK) or b"\n"


def _marked(text: bytes) -> bytes:
    """Each run that follows a cell becomes a mark. This is several times as fast as the pattern for quoted cells."""
    codes = np.frombuffer(text.translate(bytes.maketrans(b" \t", _MARK * 2)), np.uint8)
    is_gap = codes == ord(_MARK)
    is_outside_cells = is_gap | (codes == ord("\n")) | (codes == ord("\r"))
    is_spare = is_gap & np.append(True, is_outside_cells[:-1])
    return bytes(codes[~is_spare].data)


def _marked_outside_quotes(text: bytes, dialect: Dialect) -> bytes:
    """Each cell gets a mark after it, in place of the runs round it."""
    quote, escape = (rf"\x{ord(mark):02x}" for mark in (dialect.quote, dialect.escape))
    inside = f"[^{quote}]" if dialect.escape == NO_MARK else f"[^{quote}{escape}]|{escape}(?s:.)"
    quoted_cell = f"{quote}(?:{inside}|{quote}{quote})*{quote}"
    pattern = rf"[ \t]*({quoted_cell}[^ \t\r\n]*|[^ \t\r\n]+)[ \t]*"
    return bytes(pc.replace_substring_regex(one_cell(text), pattern, rb"\1" + _MARK)[0].as_py())
