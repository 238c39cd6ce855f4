"""Tells which content a file holds. A file that starts with what was read of a content is that content."""

import itertools
from collections.abc import Iterator

from streameval.monitor import logs
from streameval.monitor.logs.ledger import HASH_DIGITS, Content, FileState, Ledger
from streameval.monitor.logs.lines import whole_lines
from streameval.monitor.logs.opened import OPENING_LINES, Opened
from streameval.monitor.logs.text import LogText

_FIRST_MILESTONE = 2048
# Of contents that all open alike, only this many are compared with a file.
_MOST_CANDIDATES = 1000


def known_content(ledger: Ledger, file: Opened, before: FileState) -> Content | None:
    """`before` is how the same inode or path was last seen, which settles a tie."""
    if before.content is not None and holds(file, ledger.contents[before.content]):
        return ledger.contents[before.content]
    alike = itertools.islice(ledger.alike(file.opening), _MOST_CANDIDATES)
    candidates = sorted(alike, key=lambda content: content.offset)
    held = [content for content in candidates if holds(file, content)]
    # A file that reaches a content's offset has shown more than one that stops short of it.
    return max(held, key=lambda content: (content.offset <= file.length, content.offset), default=None)


def holds(file: Opened, content: Content) -> bool:
    """Whether the file agrees with the content for as far as both are known."""
    if not (file.opening.startswith(content.opening) or content.opening.startswith(file.opening)):
        return False
    if file.is_parquet:
        return True
    text = file.text
    if not text.is_plain or file.length < content.offset:
        for offset, mark in zip(_milestones(), content.milestones, strict=False):
            if text.mark(offset) not in (mark, None):
                return False
    return text.mark(content.offset) in (content.mark, None)


def new_content(ledger: Ledger, file: Opened, before: FileState) -> Content:
    """A copy that has gone its own way starts where it parted. A few equal lines are taken for chance."""
    content = ledger.add(file.opening, file.found.log if not file.counts_once else file.found.path, file.counts_once)
    if before.content is None or file.counts_once:
        return content
    offset, mark = before.shared
    if not opens_alike(file, ledger.contents[before.content]) or file.text.mark(offset) != mark:
        return content
    shared = file.text.read(0, min(offset, logs.BATCH_BYTES))
    is_long = len(shared) == logs.BATCH_BYTES or len(shared.splitlines()) >= OPENING_LINES
    return ledger.put(advanced(content, file.text, offset)) if is_long else content


def opens_alike(file: Opened, content: Content) -> bool:
    """Whether both have a full opening, and the same one."""
    return file.opening == content.opening and len(file.opening) >= OPENING_LINES * HASH_DIGITS


def shared_part(file: Opened, content: Content, before: FileState) -> tuple[int, int]:
    """An offset up to which the file holds what was read, and the mark there."""
    if file.is_parquet or not file.text.is_plain:
        return 0, 0
    if file.length >= content.offset:
        return content.offset, content.mark
    # What a short copy has gained since it was first seen cannot be checked.
    if before.content == content.id and before.shared[0] and file.text.mark(before.shared[0]) == before.shared[1]:
        return before.shared
    start = max(0, file.length - logs.BATCH_BYTES)
    end = start + whole_lines(file.text.read(start, logs.BATCH_BYTES))
    return end, file.text.mark(end) or 0


def advanced(content: Content, text: LogText, offset: int) -> Content:
    """The content when it has been read up to `offset`."""
    unmarked = itertools.islice(_milestones(), len(content.milestones), None)
    passed = [text.mark(milestone) or 0 for milestone in itertools.takewhile(lambda at: at <= offset, unmarked)]
    return content._replace(offset=offset, mark=text.mark(offset) or 0, milestones=(*content.milestones, *passed))


def passed_over(content: Content, text: LogText) -> Content:
    """The content as if all that the text now holds had been read."""
    while text.length is None:
        size = len(text.read(content.offset, logs.BATCH_BYTES))
        content = advanced(content, text, content.offset + size)
    content = advanced(content, text, text.length)
    return content._replace(is_skipping=text.read(text.length - 1, 1) not in b"\r\n")


def _milestones() -> Iterator[int]:
    return (_FIRST_MILESTONE << power for power in itertools.count())
