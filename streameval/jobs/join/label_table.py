"""The labels of a join by id, as a table with one row for each id."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array, unwrap
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.labels import label_setting
from streameval.jobs.join.carriers import LabelCodes
from streameval.jobs.join.staging import Staged
from streameval.sources.chunks import Need, ReadAs, Side
from streameval.sources.options import Allow
from streameval.sources.source import Source

# The share of the memory that the hashes of the ids may take while repeats are looked for.
_HASH_SHARE = 0.2


class LabelTable:
    """The table or view `name` has the columns `key_names`, `label_origin` and the carriers."""

    def __init__(self, connection: Any, source: Source, ids: list[Need], needs: list[Need], default: object) -> None:
        self._connection = connection
        self._actuals = [need for need in needs if need.side is Side.LABELS]
        self._codes = {need: LabelCodes(need) for need in self._actuals if need.kind is ReadAs.LABEL}
        self._defaults = {} if default is None else {need: self._carried(default, need) for need in self._actuals}
        self.staged = Staged("labels", source, ids, needs, self._codes)
        self.name = "labels_with_ids"
        self.key_names = [f"key_{at}" for at in range(len(ids))]
        self.without_id = 0

    def keys_of(self, side: Staged) -> list[str]:
        """SQL for a side's ids. They are compared as numbers if the labels' are all numbers, which is faster."""
        return [f"{side.key(at, self.staged.has_only_numbers(at))} AS {name}" for at, name in enumerate(self.key_names)]

    @property
    def outputs(self) -> list[str]:
        return [name for need in self.staged.needs for name in self.staged.carriers(need)]

    def keep_one_row_an_id(self, memory: int) -> None:
        """Raises InputError if the rows of one id disagree. A missing value disagrees with none."""
        if not self.staged.rows:
            raise InputError(f"{self.staged.source.name}: there are no labels")
        columns = ", ".join(["rowid AS label_origin", *self.keys_of(self.staged), *self.outputs])
        has_id = " AND ".join(f"{name} IS NOT NULL" for name in self.key_names)
        self._connection.execute(f"CREATE VIEW {self.name} AS FROM (SELECT {columns} FROM labels) WHERE {has_id}")
        self.without_id = self.staged.rows - self._row(f"SELECT count(*) FROM {self.name}")[0]
        if may_have_repeats(self._connection, self.key_names, self.name, self.staged.rows, memory):
            self._drop_repeats()

    def columns(self, rows: pa.RecordBatch, forms: Sequence[int]) -> dict[Need, Array]:
        columns = self.staged.columns(rows, forms)
        if self._defaults and rows.column("label_origin").null_count:
            is_unlabelled = np.ma.getmaskarray(unwrap(rows.column("label_origin"), "the labels"))
            for need, default in self._defaults.items():
                actual: Any = np.ma.MaskedArray(unwrap(columns[need], need.name), copy=True)
                actual[is_unlabelled] = default
                columns[need] = actual
        return columns | {need: codes.decoded(columns[need]) for need, codes in self._codes.items()}

    def example(self, side: Staged) -> str:
        """For an error: one id of a side, as text."""
        keys = [side.key(at, as_number=False) for at in range(len(side.ids))]
        has_id = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        found = self._row(f"SELECT {', '.join(keys)} FROM {side.table} WHERE {has_id} ORDER BY rowid LIMIT 1")
        return "no id at all" if found is None else _named(side.ids, found)

    def refuse_similar_ids(self, predictions: Staged) -> None:
        """Raises InputError if a prediction and a label both lack a partner, and their ids are one whole number."""
        sides, places = (predictions, self.staged), range(len(self.key_names))
        texts = [(side, f"text_{at}") for side in sides for at in places if not side.has_only_numbers(at)]
        if not any(
            self._row(f"SELECT 1 FROM {side.table} WHERE {_bare(text)} <> {text} LIMIT 1") for side, text in texts
        ):
            return
        keys = ", ".join(self.key_names)
        ours, theirs = (
            f"(SELECT {', '.join(f'{side.key(at, as_number=False)} AS key_{at}' for at in places)} FROM {side.table})"
            for side in sides
        )
        found = self._row(f"""
            FROM (FROM {ours} ANTI JOIN {theirs} USING ({keys})) AS unlabelled
            JOIN (FROM {theirs} ANTI JOIN {ours} USING ({keys})) AS unused
            ON {" AND ".join(f"{_bare('unlabelled.' + key)} = {_bare('unused.' + key)}" for key in self.key_names)}
            LIMIT 1
        """)
        if found:
            raise InputError(
                f"{predictions.source.name} has the id {_named(predictions.ids, found[: len(places)])} and "
                f"{self.staged.source.name} has {_named(self.staged.ids, found[len(places) :])}, which do not match; "
                f"write the ids alike on both sides, or if these are two ids, use {Allow.SIMILAR_IDS.flag}"
            )

    def _carried(self, default: object, actual: Need) -> float:
        label = label_setting(default, "default_label", actual.words)
        if actual in self._codes:
            return self._codes[actual].code_of(label)
        if isinstance(label, str):
            raise InputError(f"default_label (--default-label) must be a number here, not {quoted(default)}")
        return float(label)

    def _drop_repeats(self) -> None:
        keys = ", ".join(self.key_names)
        lowest = [f"min({name}) AS {name}" for name in ["label_origin", *self.outputs]]
        conflicts = [f"min({name}) <> max({name})" for name in self.outputs] or ["false"]
        self._connection.execute(
            f"CREATE TABLE single_labels AS SELECT {keys}, {', '.join(lowest)}, "
            f"{' OR '.join(conflicts)} AS is_conflict FROM {self.name} GROUP BY {keys}"
        )
        if key := self._row(f"SELECT {keys} FROM single_labels WHERE is_conflict ORDER BY label_origin LIMIT 1"):
            raise self._conflict(key)
        self.name = "single_labels"

    def _conflict(self, key: Sequence[object]) -> InputError:
        is_key = " AND ".join(f"{name} = ?" for name in self.key_names)
        for need in self.staged.needs:
            for name in self.staged.carriers(need):
                query = (
                    f"SELECT {name}, min(label_origin) AS first FROM {self.name} WHERE {is_key} AND {name} IS NOT NULL"
                )
                found = self._connection.execute(f"{query} GROUP BY {name} ORDER BY first LIMIT 2", key).fetchall()
                if len(found) == 2:
                    first, second = (f"{self._shown(need, value)}({self.staged.place(row)})" for value, row in found)
                    return InputError(
                        f"the id {_named(self.staged.ids, key)} has two different values of {quoted(need.name)}: "
                        f"{first} and {second}; keep one row for each id, or add a column to the id"
                    )
        raise AssertionError("a conflict has two values")

    def _shown(self, need: Need, value: Any) -> str:
        if need not in self._actuals:
            return "one "
        return quoted(self._codes[need].labels[value] if need in self._codes else value) + " "

    def _row(self, query: str) -> Any:
        return next(iter(self._connection.execute(query).fetchall()), None)


def may_have_repeats(connection: Any, keys: Sequence[str], table: str, rows: int, memory: int) -> bool:
    """Sorting the keys' hashes takes a fraction of the time of grouping by them, which most tables do not need."""
    parts = int(8 * rows / (_HASH_SHARE * memory)) + 1
    hashed = f"SELECT hash({', '.join(keys)}) AS hashed FROM {table}"
    for part in range(parts):
        hashes = connection.sql(f"FROM ({hashed}) WHERE hashed % {parts} = {part}").fetchnumpy()["hashed"]
        hashes.sort()
        if (hashes[1:] == hashes[:-1]).any():
            return True
    return False


def _bare(text: str) -> str:
    """SQL for an id without the leading zeros, the .0 or the exponent that a spreadsheet, pandas or R gives it."""
    is_respelt = rf"regexp_full_match({text}, '-?(0[0-9]+|[0-9]+\.0*|[0-9](\.[0-9]+)?e\+[0-9]+)')"
    return f"coalesce(CASE WHEN {is_respelt} THEN TRY_CAST({text} AS DECIMAL(38, 0))::VARCHAR END, {text})"


def _named(ids: Sequence[Need], values: Sequence[object]) -> str:
    return ", ".join(f"{need.name}={quoted(str(value))}" for need, value in zip(ids, values, strict=True))
