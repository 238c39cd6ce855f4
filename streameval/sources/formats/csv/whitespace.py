"""Rewrites columns that are separated by runs of spaces and tabs, so that they can be parsed as any delimited text."""

import numpy as np
import pyarrow.compute as pc

from streameval.sources.cells import one_cell
from streameval.sources.dialect import NO_MARK, WHITESPACE, Dialect

_MARK = WHITESPACE.encode()


def with_delimiters(text: bytes, dialect: Dialect) -> bytes:
    """Whole records with one `WHITESPACE` between cells and none round them. Every line keeps its number."""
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
