"""The names that a log takes when it is rotated."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

# Also those that cannot be read, so that they get a warning.
_COMPRESSED = re.compile(r"\.(?:gz|gzip|zst|zstd|bz2|xz|lz4|zip)$")
_DATE = r"(?:19|20)[0-9]{2}[._-]?[01][0-9][._-]?[0-3][0-9](?:[T._:-]?[0-9])*"
_NUMBER_AFTER = re.compile(r"(?=[._-][0-9][0-9T:._-]*$)")
_DATE_INSIDE = re.compile(rf"(.+?)[._-]{_DATE}(?:\.[0-9]+)?(\.[A-Za-z]\w*)")
_NUMBER_INSIDE = re.compile(r"(.+)\.[0-9]{1,3}(\.[A-Za-z]\w*)")
_COPY_SUFFIX = re.compile(r"(\.[A-Za-z]+)(?:[._-][0-9][0-9T:._-]*|\.(?:bak|backup|copy|old|orig|save)|~)+$")
_MOST_DIGITS_OF_A_COUNT = 4


def uncompressed(name: str) -> str:
    return _COMPRESSED.sub("", name)


def stem_of(name: str) -> str:
    return os.path.splitext(name)[0]


def originals(name: str, doubtful: bool = False) -> Iterator[str]:
    """The logs of which this would be a usual rotation, such as s.jsonl for s.jsonl.2.gz or s-2024-05-01.jsonl.

    The name s.1.jsonl is `doubtful`: it could as well be another replica's log.
    """
    plain = uncompressed(name)
    for number in _NUMBER_AFTER.finditer(plain):
        yield plain[: number.start()]
    if dated := _DATE_INSIDE.fullmatch(plain):
        yield dated[1] + dated[2]
    if doubtful and (numbered := _NUMBER_INSIDE.fullmatch(plain)):
        yield numbered[1] + numbered[2]
    if plain != name:
        yield plain


def original_of(path: str) -> str:
    """The path without what compression, a backup or a rotation has put after its extension."""
    return _COPY_SUFFIX.sub(r"\1", uncompressed(path))


def are_related(path: str, other: str) -> bool:
    """Whether their names say that one file may be a copy of the other."""
    path, other = original_of(path), original_of(other)
    return path == other or path in originals(other) or other in originals(path)


def generation(name: str, log: str) -> tuple[int, ...]:
    """Sorts the rotations of one log oldest first: .2 is older than .1, and dates ascend."""
    numbers = re.findall("[0-9]+", uncompressed(name).removeprefix(stem_of(log)))
    if len(numbers) == 1 and len(numbers[0]) <= _MOST_DIGITS_OF_A_COUNT:
        return (-int(numbers[0]),)
    return tuple(map(int, numbers))


class NamingScheme(NamedTuple):
    """A way of naming rotations that a known file was seen to take."""

    # Relative to the log's own folder.
    folder: str
    pattern: str
    # The log's name, after the part that the pattern's group gives.
    ending: str

    @classmethod
    def of(cls, log: str, rotated: str) -> "NamingScheme":
        home, name = os.path.split(log)
        folder, rotated_name = os.path.split(rotated)
        stem = stem_of(name)
        before, found, after = uncompressed(rotated_name).partition(stem)
        relative = os.path.relpath(folder, home)
        if not found:
            # Without the log's name in it, any number but a date may be what tells the replicas apart.
            return cls(relative, "()" + _with_any(_DATE, before), name)
        pattern = f"{_with_any('[0-9]+', before)}(.+){_with_any('[0-9]+', after)}"
        return cls(relative, pattern, name.removeprefix(stem))

    def original(self, name: str) -> str | None:
        found = re.fullmatch(self.pattern, uncompressed(name))
        return found[1] + self.ending if found else None


def _with_any(pattern: str, text: str) -> str:
    """A pattern for the text, in which each part that matches `pattern` may be any other match."""
    return pattern.join(map(re.escape, re.split(pattern, text)))
