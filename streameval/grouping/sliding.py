"""Merges panes into windows. Summaries cannot be subtracted, so overlapping windows share partial merges instead."""

from collections.abc import Iterable, Iterator

from sortedcontainers import SortedDict

from streameval.grouping.sliced import Slices, merge_slices


def merged(panes: Iterable[Slices]) -> Slices:
    slices: Slices = {}
    for pane in panes:
        merge_slices(slices, pane)
    return slices


def slide(panes: "SortedDict[int, Slices]", spans: Iterable[tuple[int, int]]) -> Iterator[Slices]:
    """Each span's panes merged, at a few merges a span however many panes it has. Starts must ascend.

    `older` holds, for each pane before some pivot, its merge with the later ones up to the pivot.
    `newer` is the merge of those from the pivot up to `reached`.
    """
    older: list[tuple[int, Slices]] = []
    newer: Slices = {}
    reached = 0
    for start, end in spans:
        while older and older[-1][0] < start:
            older.pop()
        if not older or end < reached:
            older, newer, reached = [], {}, end
            for pane in panes.irange(start, end - 1, reverse=True):
                older.append((pane, merged([panes[pane], older[-1][1]]) if older else panes[pane]))
        for pane in panes.irange(reached, end - 1):
            merge_slices(newer, panes[pane])
        reached = end
        yield (merged([older[-1][1], newer]) if newer else older[-1][1]) if older else {}
