"""Checks rows before they count or wait, and keeps the slices within their limit."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.arrays import Array, Mask, arrow_texts, column, packed_texts, to_arrow
from streameval.inputs.class_spellings import Spellings, with_spellings
from streameval.inputs.columns import Categories, categories, numbers
from streameval.inputs.errors import InputError, RowError, listed, quoted
from streameval.inputs.keys import key_text
from streameval.inputs.labels import Label, Labels, label_column, label_setting
from streameval.kernel import NEVER, Fate
from streameval.sources.chunks import Need, ReadAs
from streameval.state.kind import Batch, Form, Input, Kind

logger = logging.getLogger("streameval")

# In every key column of the rows that are past the limit on slices.
OTHER = "(other)"


class Checked(NamedTuple):
    bad_rows: list[RowError]
    lacks_prediction: Mask


class Screen:
    """Checks a row, or half of one beside a stand-in for the other half, while its line is at hand."""

    def __init__(self, kind: Kind, labels: Iterable[Label] = ()) -> None:
        # The labels that have been let in, also those that still wait.
        self.labels = frozenset(labels)
        self._kind = kind
        self._spellings: Spellings = {}

    def check(self, given: Mapping[str, Array], weight: Array | None = None) -> Checked:
        """Of some of the kind's inputs. The labels are let in only if no row is bad."""
        values = next(iter(given.values()))
        inputs = [given[name] if name in given else _stand_in(form, values) for name, form in self._kind.inputs.items()]
        batch = self._kind.prepare(self._kind.unwrap(inputs), None if weight is None else column(weight, "weight"), {})
        labels, bad_rows = admitted(self._kind, self.labels, batch)
        if not bad_rows:
            self.labels, self._spellings = labels, with_spellings(self._spellings, batch.spellings)
        fates = np.zeros(len(values), np.uint8) if batch.selection.fates is None else batch.selection.fates
        return Checked(bad_rows, (fates == Fate.UNSCORED) | (fates == Fate.BLANK))

    def default_label(self, label: Any, need: Need) -> Label:
        try:
            is_number = need.kind is ReadAs.NUMBER
            default = settings.number(float(label), "it") if is_number else label_setting(label, "it", need.words)
            if bad_rows := self.check({"actual": np.array([default], object)}).bad_rows:
                raise bad_rows[0]
        except (ValueError, TypeError) as error:
            raise InputError(f"default_label cannot be {quoted(label)}: {getattr(error, 'problem', error)}") from None
        return default


def admitted(kind: Kind, labels: Labels, batch: Batch) -> tuple[Labels, list[RowError]]:
    """The labels to remember after a batch, and its bad rows. A row that is bad anyway teaches no label."""
    if bad_rows := list(batch.selection.bad_rows()):
        return labels, bad_rows
    labels = kind.admit(labels, batch)
    return labels, list(batch.selection.bad_rows())


def _stand_in(form: Input, beside: Array) -> Array:
    """A matrix of numbers must have its width, where classes may come as one label a row."""
    if form.stand_in is None:
        return beside
    width = [len(form.matrix_columns)] if form.matrix_columns and form.form is Form.NUMBER else []
    return np.full([len(beside), *width], form.stand_in)


def has_label(actual: Array, need: Need) -> Mask:
    if need.kind is ReadAs.NUMBER:
        is_missing: Mask = np.isnan(numbers(column(actual, "actual"), "actual"))
        return ~is_missing
    return ~label_column(column(actual, "actual"), "actual", need.words).nulls()


def key_tuples(columns: Iterable[Array], rows: int) -> Categories:
    """Each row's texts in these key columns."""
    each = (categories(column(values, "by"), "by").among(None) for values in columns)
    return crossed([Categories(list(zip(map(key_text, keys.values))), keys.codes) for keys in each], rows)


def crossed(columns: Iterable[Categories], rows: int) -> Categories:
    """Of columns of tuples, the joined tuples that occur."""

    def cross(first: Categories, second: Categories) -> Categories:
        width = len(second.values)
        pairs = categories(first.codes * width + second.codes, "by").among(None)
        return Categories([first.values[at // width] + second.values[at % width] for at in pairs.values], pairs.codes)

    first, *others = [*columns] or [Categories([()], np.zeros(rows, np.int64))]
    return reduce(cross, others, first)


class SliceLimit:
    """The keys that have a slice of their own. Once they are `most`, the rows of any other share the slice OTHER."""

    def __init__(self, db: sqlite3.Connection, names: list[str], most: int) -> None:
        self._db, self._names, self._most = db, names, most
        # With a time that none of the key's panes starts after.
        self._known = {tuple(json.loads(key)): int(time) for key, time in db.execute("SELECT * FROM slices")}
        self._changed: set[tuple[str, ...]] = set()
        self._has_warned = False

    def limited(self, keys: Categories, pane: int) -> dict[str, Array]:
        """The `by` of ``update`` for rows with these key tuples, none of which is in a later pane than this one."""
        known, other = self._known, (OTHER,) * len(self._names)
        # Those that come first in the log are let in first.
        in_order = map(keys.values.__getitem__, keys.codes[np.sort(np.unique(keys.codes, return_index=True)[1])])
        new = list(dict.fromkeys(filterfalse(known.__contains__, in_order)))
        past_limit = set(new[max(self._most - len(known), 0) :])
        if past_limit and not self._has_warned:
            self._has_warned = True
            logger.warning(
                f"slicing by {listed(self._names)} gives more than {self._most:,} slices, so the rows of the others "
                f"count in the slice {OTHER}; use a column with fewer values, or raise max_slices (--max-slices)"
            )
        moved = [key for key in set(keys.values) - past_limit if known.get(key, NEVER) < pane]
        self._changed.update(moved)
        known.update(dict.fromkeys(moved, pane))
        texts = [other if key in past_limit else key for key in keys.values] if past_limit else keys.values
        return {
            name: pa.DictionaryArray.from_arrays(to_arrow(keys.codes), arrow_texts(*packed_texts(own)))
            for name, own in zip(self._names, zip(*texts, strict=True), strict=True)
        }

    def save(self) -> None:
        rows = ((json.dumps(key), self._known[key]) for key in self._changed)
        self._db.executemany("INSERT OR REPLACE INTO slices VALUES (?, ?)", rows)
        self._changed.clear()

    def drop_before(self, horizon: int) -> None:
        """After `save`."""
        for (key,) in self._db.execute("DELETE FROM slices WHERE time < ? RETURNING key", [horizon]).fetchall():
            del self._known[tuple(json.loads(key))]
