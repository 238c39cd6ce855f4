"""Ctrl-C at any line of `update` or `merge` leaves all of the rows or none, in a state that is still of use."""

import linecache
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from streameval.accumulators.accumulator import store_of
from tests.cases import CASES, python_row, take

NAMES = (
    "binary-improper",
    "mean",
    "sliced-binary-named",
    "windowed-regression-weighted",
    "windowed-sliced-multiclass-learned",
)
TRACED = (str(Path(se.__file__).parent), "contextlib", "sortedcontainers")


@cache
def is_traced(file):
    return any(name in file for name in TRACED)


@cache
def can_be_interrupted(file, number):
    """Python handles no signal between the end of a block and its first clean-up call, though a tracer could."""
    previous, line = (linecache.getline(file, number - back).strip() for back in (1, 0))
    return previous != "finally:" and not line.startswith(("with ", "try:"))


def traced(change, stop=None):
    """Runs `change`, and interrupts it when it first reaches the place `stop`. Returns the places that it reached."""
    places = {}

    def trace(frame, event, _):
        file = frame.f_code.co_filename
        if not is_traced(file):
            return None
        if event == "line" and can_be_interrupted(file, frame.f_lineno):
            place = file, frame.f_lineno, frame.f_back.f_lineno
            places[place] = None
            if place == stop:
                raise KeyboardInterrupt
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        change()
    finally:
        sys.settrace(earlier)
    return list(places)


def assert_all_or_nothing(start, change, go_on, others=()):
    before, after = start().to_bytes(), change(start()).to_bytes()
    in_the_end, outcomes = go_on(change(start())).to_bytes(), set()
    example = start()
    for place in traced(lambda: change(example)):
        acc, interrupt = start(), None
        try:
            traced(lambda: change(acc), place)  # noqa: B023
        except KeyboardInterrupt as error:
            # A notebook keeps the traceback, so nothing may wait for its frames to be freed.
            interrupt = error
        assert not any(store_of(each).lock.locked() for each in (acc, *others)), place
        state = acc.to_bytes()
        assert state in (before, after), place
        if interrupt:
            outcomes.add(state)
        assert go_on(change(acc) if state == before else acc).to_bytes() == in_the_end, place
    assert before in outcomes
    assert before != after
    assert all(se.from_bytes(state).to_bytes() == state for state in outcomes)


@pytest.mark.long
@pytest.mark.parametrize("known", [0, 30], ids=["empty", "filled"])
@pytest.mark.parametrize("way", ["chunk", "row", "merge"])
@pytest.mark.parametrize("case", [case for case in CASES if case.name in NAMES], ids=lambda case: case.name)
def test_an_interrupt_at_each_line(case, way, known):
    rows = case.sample(80)
    # In order of time, so that the change makes panes expire.
    rows = take(rows, rows["time"].argsort()) if "time" in rows else rows
    first, rest = take(rows, slice(known)), take(rows, slice(known, None))
    others = [case.make().update(**take(rest, part)) for part in (slice(20), slice(20, None))]
    row = next(row for at in range(60, 80) if case.make().update(**(row := python_row(rows, at))) != case.make())
    changes = {
        "chunk": lambda acc: acc.update(**rest),
        "row": lambda acc: acc.update(**row),
        "merge": lambda acc: acc.merge(*others),
    }
    assert_all_or_nothing(lambda: case.make().update(**first), changes[way], lambda acc: acc.update(**row), others)


@pytest.mark.long
def test_an_interrupt_while_many_expired_cells_are_freed():
    values, keys = np.arange(1_500.0), np.arange(1_500)

    def start():
        acc = se.Windowed(se.Sliced(se.MeanAccumulator()), keep="1h")
        return acc.update(values, by=keys, time=np.full(1_500, np.datetime64("2024-01-01T00")))

    assert_all_or_nothing(
        start,
        lambda acc: acc.update([1, 2], by=[5, -1], time=["2024-01-02T00:00"] * 2),
        lambda acc: acc.update([3], by=[5], time=["2024-01-02T05:00"]),
    )
