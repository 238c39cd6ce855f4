"""What each field of a stored row of the ledger may hold. SQLite has no checksums, so a row is checked when loaded."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Test: TypeAlias = Callable[[Any], bool]

# That of a compressed file whose end has not been reached. No position is larger.
UNKNOWN_LENGTH = 1 << 62
# The first is at 2 kB and each is twice as far, so another would lie beyond any length.
_MOST_MILESTONES = 52


def are_valid(facts: Mapping[str, Any]) -> bool:
    return all(_FIELDS[name](value) for name, value in facts.items())


def _of_type(kind: type) -> Test:
    return lambda value: type(value) is kind


def _optional(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _list_of(test: Test) -> Test:
    return lambda values: type(values) is list and all(map(test, values))


def _tuple_of(*tests: Test) -> Test:
    return lambda values: (
        type(values) is list
        and len(values) == len(tests)
        and all(test(value) for test, value in zip(tests, values, strict=True))
    )


_is_whole, _is_flag, _is_text = _of_type(int), _of_type(bool), _of_type(str)


def _is_count(value: Any) -> bool:
    return _is_whole(value) and 0 <= value <= UNKNOWN_LENGTH


def _is_path(value: Any) -> bool:
    try:
        return _is_text(value) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def _is_character(value: Any) -> bool:
    return _is_text(value) and len(value) == 1 and value.isascii()


def _is_layout(value: Any) -> bool:
    return type(value) is dict and all(name in value and test(value[name]) for name, test in _LAYOUT.items())


_LAYOUT: Mapping[str, Test] = {
    "names": _list_of(_is_text),
    "dialect": _tuple_of(_is_character, _is_character, _is_character),
    "decimal": lambda value: value in (None, ".", ","),
    "start": _is_count,
    "line": _is_count,
}

_FIELDS: Mapping[str, Test] = {
    # Of a content.
    "id": _is_count,
    "opening": _is_text,
    "log": _is_path,
    "counts_once": _is_flag,
    "offset": _is_count,
    "mark": _is_whole,
    "milestones": lambda value: _list_of(_is_whole)(value) and len(value) <= _MOST_MILESTONES,
    "is_skipping": _is_flag,
    "rejected_end": _is_count,
    "layout": _optional(_is_layout),
    "gone_since": _optional(_of_type(float)),
    # Of a file state.
    "path": _is_path,
    "stamp": _tuple_of(_is_whole, _is_count, _is_whole),
    "content": _optional(_is_count),
    "length": _is_count,
    "shared": _tuple_of(_is_count, _is_whole),
    "live_as": _optional(_is_path),
    "is_done": _is_flag,
    "is_doubtful": _is_flag,
    "is_refused": _is_flag,
}
