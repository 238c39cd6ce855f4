"""The classes of a multiclass state, and the kernel's names for them."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import count, takewhile

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.inputs.labels import Label, Labels, in_order

# With a histogram for each class, or with a confusion matrix that is filled out with its zeros.
MAX_CLASSES = 5000
MAX_CLASSES_WITHOUT_AUC = 250_000


@lru_cache(2 * MAX_CLASSES)
def _class_id(label: Label | None) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(label).encode(), digest_size=8).digest(), signed=True)


def class_ids(labels: Iterable[Label | None]) -> Integers:
    """A class's id does not depend on what other classes there are, so it stays as more are learned."""
    return _ids_of_range(labels) if isinstance(labels, range) else np.fromiter(map(_class_id, labels), np.int64)


@lru_cache(64)
def _ids_of_range(labels: range) -> Integers:
    return class_ids(list(labels))


class Classes:
    """In sorted order."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = in_order(labels)
        self.places = {label: at for at, label in enumerate(self.labels)}
        self.ids = class_ids(self.labels)
        self._by_id = self.ids.argsort()

    def places_of(self, ids: Integers) -> Integers:
        places: Integers = self._by_id[self.ids.searchsorted(ids, sorter=self._by_id)]
        return places


@lru_cache(8)
def classes_of(labels: Labels) -> Classes:
    return Classes(labels)


@lru_cache(8)
def consecutive_classes(labels: Labels, ignored: Labels) -> tuple[int, Integers]:
    """The lowest integer among the labels that are not ignored, and the ids of those that follow it without a gap."""
    usable = labels - ignored
    first = min((label for label in usable if isinstance(label, int) and abs(label) < 2**53), default=0)
    return first, class_ids(takewhile(usable.__contains__, count(first)))
