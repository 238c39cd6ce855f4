"""A JSON file that is one array of objects. Its items are put one to a line, and then read as JSON Lines."""

import json
import re
from collections.abc import Iterator

from streameval.inputs.errors import InputError, quoted
from streameval.sources.dialect import LINES
from streameval.sources.files.file import File
from streameval.sources.formats.blocks import BLOCK_BYTES, Block, TextFile, lines_before

# The whole text is held in memory, and one thread finds where the items end.
MAX_ARRAY_BYTES = 128 << 20

_OPENING = re.compile(rb"\s*\[\s*")
_SEPARATOR = re.compile(r"\s*(?:,\s*|(?=\]))", re.ASCII)
_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


def json_blocks(text: TextFile) -> Iterator[Block]:
    """One object a line, whether the file holds them so or in an array."""
    opening = _OPENING.match(text.pending)
    return _array_blocks(text.file, _whole(text), opening.end()) if opening else text.blocks(LINES)


def _whole(text: TextFile) -> bytes:
    whole = bytearray()
    while text.pending:
        whole += text.pending
        if max(len(whole), text.file.size or 0) > MAX_ARRAY_BYTES:
            raise InputError(
                f"{text.file.name}: a JSON array may take at most {MAX_ARRAY_BYTES >> 20} MB; write one object a line, "
                "as `jq -c '.[]'` does, which has no limit"
            )
        text.skip(len(text.pending), 0)
        text.read_more()
    return bytes(whole)


def _array_blocks(file: File, whole: bytes, start: int) -> Iterator[Block]:
    first_item = 1
    try:
        # In Latin-1 a character is a byte, so positions carry over. The JSON reader checks the encoding later.
        for spans in _item_spans(whole.decode("latin-1"), start):
            # JSON allows a line break only between values, where a space means the same.
            lines = b"\n".join(whole[begin:end].translate(_BREAKS_TO_SPACES) for begin, end in spans) + b"\n"
            size = (file.size or 0) * (spans[-1][1] - spans[0][0]) / len(whole)
            yield Block(memoryview(lines), first_item, len(spans), False, size, "item")
            first_item += len(spans)
    except json.JSONDecodeError as error:
        raise _malformed(file, whole, error) from None


def _item_spans(text: str, position: int) -> Iterator[list[tuple[int, int]]]:
    """Where each item begins and ends, for about a block of the text at a time."""
    # Numbers are left as text, since only their ends matter here.
    decode = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode
    spans: list[tuple[int, int]] = []
    while not text.startswith("]", position):
        if spans and position - spans[0][0] > BLOCK_BYTES:
            yield spans
            spans = []
        try:
            item, end = decode(text, position)
        except RecursionError:
            raise json.JSONDecodeError("it is nested too deeply", text, position) from None
        if not isinstance(item, dict):
            raise json.JSONDecodeError("the item is not an object", text, position)
        spans.append((position, end))
        if not (separator := _SEPARATOR.match(text, end)):
            raise json.JSONDecodeError("a comma or ] must follow an item", text, end)
        position = separator.end()
    if rest := text[position + 1 :].lstrip():
        raise json.JSONDecodeError("more follows the array's end", text, len(text) - len(rest))
    if spans:
        yield spans


def _malformed(file: File, whole: bytes, error: json.JSONDecodeError) -> InputError:
    place = f"{file.name}, line {lines_before(whole, error.pos) + 1:,}"
    if not whole.rstrip().endswith(b"]") and not error.msg.startswith("more"):
        return InputError(f"{place}: the JSON array does not end; the file may be cut off")
    found = quoted(whole[error.pos : error.pos + 60].decode(errors="replace"))
    return InputError(f"{place}: expected one JSON array of objects, but found {found} ({error.msg})")
