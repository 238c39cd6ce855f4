"""Users' names, shortened so that they can still be told apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix

from rich.cells import cell_len, set_cell_size

from streameval.report.formatting import printable


def short(text: str, width: int = 22) -> str:
    """Both ends are kept, since long names tend to share their beginning."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    head, tail = (set_cell_size(part, width // 2).rstrip() for part in (text, text[::-1]))
    return f"{head}…{tail[::-1]}"


def short_names(texts: Sequence[str], width: int = 22) -> list[str]:
    """No two are alike. Names that share both ends keep the part in which they differ, or at worst get a number."""
    shared = _shared_start(texts) if len(texts) > 1 and max(map(cell_len, texts)) > width else 0
    # A beginning that all share would fill the half of each name that is kept for it.
    names = [short(f"…{text[shared:]}" if shared >= width // 2 else text, width) for text in texts]
    for places in _repeated(names):
        middles = _differing_parts([printable(texts[at]) for at in places])
        middles = [short(middle, width - width // 4 - 2) for middle in middles]
        head = set_cell_size(printable(texts[places[0]]), width - 2 - max(map(cell_len, middles))).rstrip()
        for at, middle in zip(places, middles, strict=True):
            names[at] = f"{head}…{middle}…" if middle else names[at]
    while repeated := _repeated(names):
        for number, at in enumerate(repeated[0], 1):
            names[at] += f" #{number}"
    return names


def _repeated(names: list[str]) -> list[list[int]]:
    """The places of each name that is there more than once. A reader cannot count spaces."""
    places = defaultdict(list)
    for at, name in enumerate(names):
        places[" ".join(name.split())].append(at)
    return [group for group in places.values() if len(group) > 1]


def _shared_start(texts: Sequence[str]) -> int:
    """Its length, without the start of a short word in which the texts differ."""
    return len(re.sub(r"[^\W_]{1,6}$", "", commonprefix(texts)))  # noqa: RUF071


def _differing_parts(texts: list[str]) -> list[str]:
    """Without the beginning and end that all share."""
    start = _shared_start(texts)
    end = _shared_start([text[start:][::-1] for text in texts])
    return [text[start : len(text) - end] for text in texts]
