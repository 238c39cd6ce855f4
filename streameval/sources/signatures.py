"""Tells from a file's first bytes why it could not be read. This words errors, and never chooses how to read."""

import re
from contextlib import suppress

import pyarrow as pa

from streameval.core import layout
from streameval.sources.files import File
from streameval.sources.npy import NEEDS_DISK
from streameval.sources.options import Format, format_of

_SAMPLE_BYTES = 4096
_TEXT_FORMATS = ("csv", "jsonl")

_EXPORT = "save its rows as CSV or Parquet"
_LOAD = "load it in Python and pass the columns to streameval.accumulate"
_UNPACK = "unpack it first"
# The pattern of the first bytes, what the file is, and the format that reads it. A workbook may be a zip archive.
_DOCUMENTS = [
    (rb"PK\x03\x04.*(\[Content_Types\]\.xml|_rels/|docProps/|xl/|opendocument)", "a workbook or Office file", "xlsx"),
    (rb"\xd0\xcf\x11\xe0", "a workbook or Office file", "xlsx"),
    (rb"\x93NUMPY", "a NumPy array", "npy"),
]
# What no option can make readable: the pattern of its first bytes, what it is, and the remedy.
_UNREADABLE = [
    (rb"PK\x03\x04.*(\x93NUMPY|\.npy)", "an archive of NumPy arrays", "unzip it, and pass the .npy files"),
    (rb"PK\x03\x04.*data\.pkl", "an archive of PyTorch arrays", _LOAD),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb".{257}ustar(\x00|  \x00)", "a tar archive", _UNPACK),
    (rb"BZh[1-9]1AY&SY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\x00", "compressed with xz", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"\x80[\x02-\x05]", "a Python pickle", _LOAD),
    (rb"\x89HDF", "an HDF5 file", _LOAD),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"ORC[\x00-\x08\x0e-\x1f]|ORC\n[\x00-\x1f]", "an ORC file", _EXPORT),
    (rb"Obj\x01", "an Avro file", _EXPORT),
    (rb"FEA1\x00", "a Feather 1 file", _EXPORT),
    (re.escape(layout.MAGIC), "a saved state", "pass it to `streameval merge` or streameval.load"),
    (rb"%PDF-", "a PDF document", _EXPORT),
]
_COMPRESSIONS = {b"\x1f\x8b": "gz", b"\x28\xb5\x2f\xfd": "zst"}
_FORMATS = {
    rb"PAR1(?![ -~\t\r\n])": "parquet",
    # Arrow gives up on a file in a pipe after four bytes of its signature.
    rb"ARRO(W1\x00|\Z)|\xff\xff\xff\xff": "arrow",
}
# A byte-order mark, or else ASCII letters among NUL bytes.
_WIDE_ENCODINGS = {
    rb"\xff\xfe\x00\x00|\x00\x00\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([\t-~]\x00){4}": "utf-16-le",
    rb"(\x00[\t-~]){4}": "utf-16-be",
}
# One JSON line could be the title of a CSV file, so the next line, if there is one, must be JSON too.
_JSON_LINES = re.compile(r'\s*\{ *"[^\r\n]*\s*(\{|\Z)')
_JSON_ARRAY = re.compile(r"\s*\[\s*\{")
_JSON_OBJECT = re.compile(r"\s*\{\s*\n")
# Many web services export such a page under the name of a workbook.
_MARKUP = re.compile(r"\s*<(!doctype|html|table|\?xml)", re.IGNORECASE)


def has_signature(start: bytes) -> bool:
    """Whether these first bytes show that a file is something other than UTF-8 text."""
    patterns = [*(row[0] for row in _DOCUMENTS + _UNREADABLE), *_FORMATS, *_WIDE_ENCODINGS]
    return start.startswith(tuple(_COMPRESSIONS)) or bool(re.match(b"|".join(patterns), start, re.DOTALL))


def misread(file: File, read_as: Format, encoding: str | None) -> str | None:
    """What the file is and what to do about it, if it is plainly not what it was taken for."""
    stored = file.start()
    extension = next((name for magic, name in _COMPRESSIONS.items() if stored.startswith(magic)), None)
    start = _decompressed(stored, extension) if extension else stored[:_SAMPLE_BYTES]
    if not start:
        return None
    for pattern, description, format_name in _DOCUMENTS:
        if re.match(pattern, start, re.DOTALL):
            if extension:
                return f"it is {description} inside .{extension}, which cannot be read; {_UNPACK}"
            if format_name == "npy" and not file.is_on_disk:
                return NEEDS_DISK
            return None if format_name == read_as.name else f"it is {description}; use --format {format_name}"
    for pattern, description, remedy in _UNREADABLE:
        if re.match(pattern, start, re.DOTALL):
            return f"it is {description}, which cannot be read as rows; {remedy}"
    if name := _first_match(_FORMATS, start):
        if extension:
            return f"it is {name.title()} inside .{extension}, which cannot be read; {_UNPACK}"
        return _misread_columnar(file, name, start, read_as)
    wide = _first_match(_WIDE_ENCODINGS, start)
    if not wide and b"\0" in start:
        return _misread_binary(start, read_as, encoding)
    if wide and _text(start, wide) != _text(start, encoding):
        return f"it is not {encoding or 'UTF-8'} text; use --encoding {wide}"
    return _misread_text(file, _text(start, wide), extension, read_as)


def _misread_columnar(file: File, name: str, start: bytes, read_as: Format) -> str | None:
    if file.size is None and not start.startswith(b"\xff"):
        return f"this {name.title()} file keeps its index at the end, so it cannot be read from a pipe; pass its path"
    return None if name == read_as.name else f"it is {name.title()}; use --format {name}"


def _misread_binary(start: bytes, read_as: Format, encoding: str | None) -> str | None:
    """A damaged Parquet or Arrow file has no signature either, and text may hold a stray NUL."""
    is_taken_for_text = read_as.name in (None, *_TEXT_FORMATS) and encoding is None
    # The sample may end inside a character.
    is_utf8 = "\N{REPLACEMENT CHARACTER}" not in start.decode(errors="replace")[:-1]
    if is_taken_for_text and (read_as.name is None or not is_utf8):
        return f"it is a binary file of a kind that cannot be read; {_EXPORT}"
    return None


def _misread_text(file: File, text: str, extension: str | None, read_as: Format) -> str | None:
    if _JSON_OBJECT.match(text) and read_as.name != "jsonl":
        return "it is one JSON object; write one object a line, and use --format jsonl"
    if _MARKUP.match(text) and read_as.name == "xlsx":
        return "it is HTML or XML, and not a workbook; open it in a spreadsheet and save it as .xlsx"
    name = "jsonl" if _JSON_LINES.match(text) or _JSON_ARRAY.match(text) or read_as.name == "jsonl" else "csv"
    choice = f"{name}.{extension}" if extension else name
    if format_of(choice) == read_as:
        return None
    # No --format takes away a compression that the name gives.
    if not extension and format_of(file.path).compression:
        return "it is not compressed, though its name says so; rename it"
    return f"it looks like {'JSON' if name == 'jsonl' else 'delimited text'}; use --format {choice}"


def _first_match(patterns: dict[bytes, str], start: bytes) -> str | None:
    return next((name for pattern, name in patterns.items() if re.match(pattern, start)), None)


def _text(start: bytes, encoding: str | None) -> str:
    return start.decode(encoding or "utf-8", "ignore").removeprefix("\ufeff")


def _decompressed(stored: bytes, extension: str) -> bytes:
    """Nothing if the stream is damaged."""
    with suppress(OSError, pa.ArrowException):
        stream = pa.CompressedInputStream(pa.BufferReader(stored), format_of(extension).compression)
        return bytes(stream.read(_SAMPLE_BYTES))
    return b""
