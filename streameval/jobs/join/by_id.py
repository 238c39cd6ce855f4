"""Joins two sources by a key, in any order and beyond memory. DuckDB does the joining."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.arrays import Array, to_arrow, unwrap
from streameval.inputs.errors import InputError
from streameval.jobs.join.joined import Joined, has_column, is_prediction
from streameval.jobs.join.label_table import LabelTable, may_have_repeats
from streameval.jobs.join.staging import Staged
from streameval.options.job import JoinOptions
from streameval.results.join_counts import JoinCounts
from streameval.sources.chunks import Chunk, Need, Piece, ReadAs, Side
from streameval.sources.database import failures_of
from streameval.sources.names import UnknownColumnError, loose
from streameval.sources.options import Allow
from streameval.sources.source import Source


def id_columns(options: JoinOptions) -> tuple[list[str], list[str]]:
    """The key's columns among the predictions, and among the labels."""
    ids, label_ids = ([] if given is None else settings.several(given) for given in (options.id, options.label_id))
    return list(map(str, ids)), list(map(str, label_ids or ids))


class JoinedById(Joined):
    """The first pass puts both sides into tables of the database. Every pass must need the same columns.

    A row of the labels that meets no prediction is only counted, unless it says that a model failed to score it: in a
    ranking it is an item that was not retrieved, and among the candidates a row that the baseline lacks.
    """

    def __init__(
        self, predictions: Source, labels: Source, side: Side, options: JoinOptions, connection: Any, memory: int
    ) -> None:
        super().__init__(predictions, labels, side)
        self._ids, self._label_ids = id_columns(options)
        self._default_label = options.default_label
        self._connection = connection
        self._memory = memory
        self._tables: tuple[Staged, LabelTable] | None = None
        # If unused labels become rows: the columns that then come from the labels, each with its like there.
        self._stand_ins: dict[Need, Need] | None = None
        self._theirs: list[Need] = []

    @property
    def size(self) -> int | None:
        return None

    @property
    def is_repeatable(self) -> bool:
        return True

    @property
    def why_unordered(self) -> str | None:
        return "a join by id gives its rows in any order"

    @property
    def lends_buffers(self) -> bool:
        return False

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        with failures_of("the join"):
            yield from self._joined_pieces(needs, threads, chunk_rows)

    def _joined_pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Iterator[Piece]:
        self._tables = predictions, labels = self._tables or self._loaded(needs, threads)
        if not predictions.rows:
            return
        # The bar now counts joined rows.
        self.progress.start(predictions.rows)
        matched, unused, first_unused = 0, 0, labels.staged.rows
        for batch in self._batches(predictions, labels, chunk_rows):
            lacks_prediction, lacks_label = (batch.column(name).null_count for name in ("origin", "label_origin"))
            matched += len(batch) - lacks_prediction - lacks_label
            unused += lacks_prediction
            if not lacks_prediction:
                yield self._chunks(batch, predictions, labels, {})
                continue
            yield self._chunks(batch.filter(batch.column("origin").is_valid()), predictions, labels, {})
            alone = batch.filter(batch.column("origin").is_null())
            first_unused = min(first_unused, int(_rowids(alone, "label_origin").min()))
            if self._stand_ins is not None:
                yield self._chunks(alone, predictions, labels, self._stand_ins)
        # A pass that has ended has counted its matches, and has made this search.
        has_strays = unused and matched < predictions.rows and not self.counts.matched
        if has_strays and Allow.SIMILAR_IDS not in self.options.allow:
            labels.refuse_similar_ids(predictions)
        if not matched:
            raise InputError(
                f"no id in {self.predictions.name} is in {self.labels.name}: "
                f"the first has {labels.example(predictions)}, and the second {labels.example(labels.staged)}"
            )
        self.counts = JoinCounts(matched, predictions.rows - matched, unused + labels.without_id)
        if self.counts.unused_labels and self.side is Side.LABELS and any(need.is_required for need in needs):
            place = labels.staged.place(first_unused) if unused else self.labels.name
            raise InputError(
                f"{place}: a label has no prediction, as {self.counts.unused_labels:,} do in all; "
                'missing="skip" (--missing skip) would allow that'
            )

    def _loaded(self, needs: Sequence[Need], threads: int) -> tuple[Staged, LabelTable]:
        ids, label_ids = ([Need(name, ReadAs.TEXT) for name in names] for names in (self._ids, self._label_ids))
        ours, self._theirs = self.sides(needs, ids, label_ids)
        self._stand_ins = self._stand_ins_for(ours, label_ids)
        theirs = list(dict.fromkeys([*self._theirs, *(self._stand_ins or {}).values()]))
        predictions = Staged("predictions", self.predictions, ids, ours, {})
        labels = LabelTable(self._connection, self.labels, label_ids, theirs, self._default_label)
        for table in predictions, labels.staged:
            try:
                table.load(self._connection, threads)
            except UnknownColumnError as error:
                raise self.missing_column(error, table.needs, table.source) from None
        # Until here the order mattered, since it is what gives each row its rowid.
        self._connection.execute("SET preserve_insertion_order = false")
        # With its small default, DuckDB's threads would keep stopping until their rows were fetched.
        self._connection.execute(f"SET streaming_buffer_size = '{self._memory // 32}B'")
        labels.keep_one_row_an_id(self._memory)
        if predictions.rows and any(need.is_group for need in needs):
            self._refuse_repeated_items(predictions)
        return predictions, labels

    def _stand_ins_for(self, ours: Sequence[Need], label_ids: Sequence[Need]) -> dict[Need, Need] | None:
        """None if unused labels are to be no rows."""
        if self.side is Side.LABELS and not any(need.is_group for need in (*ours, *self._theirs)):
            return None
        id_names = dict(zip(map(loose, self._ids), self._label_ids, strict=True))
        stand_ins = {}
        for need in (need for need in ours if not is_prediction(need)):
            # Without a header, one number names different columns on the two sides.
            may_be_there = self.labels.is_repeatable and not need.name.isdigit()
            if loose(need.name) in id_names:
                stand_ins[need] = need._replace(name=id_names[loose(need.name)])
            elif may_be_there and has_column(self.labels, need, label_ids[:1]):
                stand_ins[need] = need
        return stand_ins

    def _refuse_repeated_items(self, predictions: Staged) -> None:
        """Each repeat of a relevant item would count as another hit."""
        keys = [predictions.key(at, predictions.has_only_numbers(at)) for at in range(len(predictions.ids))]
        for need in predictions.needs:
            if need.is_group and need.name not in self._ids:
                keys.append(f"coalesce({', '.join(f'{name}::VARCHAR' for name in predictions.carriers(need))})")
        rows = f"predictions WHERE {' AND '.join(f'{key} IS NOT NULL' for key in keys)}"
        if not may_have_repeats(self._connection, keys, rows, predictions.rows, self._memory):
            return
        query = f"SELECT min(rowid) AS first, max(rowid) FROM {rows} GROUP BY {', '.join(keys)} HAVING count(*) > 1"
        if repeats := self._connection.execute(f"{query} ORDER BY first LIMIT 1").fetchall():
            first, again = map(predictions.place, repeats[0])
            raise InputError(
                f"{again}: this id is listed twice in its group, first at {first}; keep one row for each item"
            )

    def _batches(self, predictions: Staged, labels: LabelTable, chunk_rows: int) -> Iterator[pa.RecordBatch]:
        """`origin` and `label_origin` are each side's rowid, and null where a row has no such side."""
        carriers = [name for need in predictions.needs for name in predictions.carriers(need)]
        query = f"""
            SELECT {", ".join(["origin", "label_origin", *carriers, *labels.outputs])}
            FROM (SELECT {", ".join(["rowid AS origin", *labels.keys_of(predictions), *carriers])} FROM predictions)
            FULL JOIN {labels.name} USING ({", ".join(labels.key_names)})
        """
        yield from self._connection.sql(query).to_arrow_reader(chunk_rows)

    def _chunks(
        self, batch: pa.RecordBatch, predictions: Staged, labels: LabelTable, stand_ins: dict[Need, Need]
    ) -> Piece:
        """One chunk for each mixture of forms. Nearly always there is just one."""
        if not len(batch):
            return
        mixtures, mixture_of_row = np.zeros((1, len(predictions.needs) + len(labels.staged.needs)), np.int64), None
        if predictions.has_several_forms or labels.staged.has_several_forms:
            each_side = (
                predictions.forms_of(_rowids(batch, "origin")),
                labels.staged.forms_of(_rowids(batch, "label_origin")),
            )
            mixtures, mixture_of_row = np.unique(np.hstack(each_side), axis=0, return_inverse=True)
        for at, forms in enumerate(mixtures.tolist()):
            rows = batch if mixture_of_row is None else batch.take(to_arrow(np.flatnonzero(mixture_of_row == at)))
            ours, theirs = forms[: len(predictions.needs)], forms[len(predictions.needs) :]
            of_labels = labels.columns(rows, theirs)
            columns = predictions.columns(rows, ours) | {need: of_labels[need] for need in self._theirs}
            columns |= {need: of_labels[like] for need, like in stand_ins.items()}
            yield Chunk(columns, len(rows), partial(_place, rows, predictions, labels.staged), len(rows))


def _rowids(batch: pa.RecordBatch, name: str) -> Array:
    """A row without this side has nulls in every form, so it may count as the first row."""
    return np.ma.filled(unwrap(batch.column(name), name), 0)


def _place(rows: pa.RecordBatch, predictions: Staged, labels: Staged, row: int) -> str:
    ours, theirs = (rows.column(name)[row].as_py() for name in ("origin", "label_origin"))
    if ours is None:
        return f"{labels.place(theirs)}, which has no prediction"
    return f"{predictions.place(ours)}, " + ("which has no label" if theirs is None else f"with {labels.place(theirs)}")
