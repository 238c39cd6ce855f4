"""Joins two sources by a key, in any order and beyond memory. DuckDB does the joining."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import Array, to_arrow, unwrap
from streameval.core.errors import InputError
from streameval.jobs.join.joined import JoinCounts, Joined
from streameval.jobs.join.label_table import LabelTable
from streameval.jobs.join.options import JoinOptions
from streameval.jobs.join.staging import Staged
from streameval.sources.chunks import Cell, Chunk, Need, Piece
from streameval.sources.database import failures_of
from streameval.sources.names import UnknownColumnError
from streameval.sources.source import Source


class JoinedById(Joined):
    """The first pass puts both sides into tables of the database. Every pass must need the same columns."""

    def __init__(self, predictions: Source, labels: Source, options: JoinOptions, connection: Any, memory: int) -> None:
        super().__init__(predictions, labels)
        self._options = options
        self._connection = connection
        self._memory = memory
        self._tables: tuple[Staged, LabelTable] | None = None

    @property
    def size(self) -> int | None:
        return None

    @property
    def is_repeatable(self) -> bool:
        return True

    @property
    def has_row_order(self) -> bool:
        return False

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
        matched = unused = 0
        for batch in self._batches(predictions, labels, chunk_rows):
            lacks_prediction, lacks_label = (batch.column(name).null_count for name in ("origin", "label_origin"))
            matched += len(batch) - lacks_prediction - lacks_label
            unused += lacks_prediction
            yield self._chunks(batch, predictions, labels)
        if not matched:
            raise InputError(
                f"no id in {self.predictions.name} is in {self.labels.name}: "
                f"the first has {labels.example(predictions)}, and the second {labels.example(labels.staged)}"
            )
        self.counts = JoinCounts(matched, predictions.rows - matched, unused + labels.without_id)

    def _loaded(self, needs: Sequence[Need], threads: int) -> tuple[Staged, LabelTable]:
        ids, label_ids = (
            [Need(name, Cell.TEXT) for name in names] for names in (self._options.ids, self._options.label_ids)
        )
        ours, theirs = self.sides(needs, ids, label_ids)
        predictions = Staged("predictions", self.predictions, ids, ours, {})
        labels = LabelTable(self._connection, self.labels, label_ids, theirs, self._options.default_label)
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
        return predictions, labels

    def _batches(self, predictions: Staged, labels: LabelTable, chunk_rows: int) -> Iterator[pa.RecordBatch]:
        """`origin` and `label_origin` are each side's rowid, and null where a row has no such side."""
        carriers = [name for need in predictions.needs for name in predictions.carriers(need)]
        query = f"""
            SELECT {", ".join(["origin", "label_origin", *carriers, *labels.outputs])}
            FROM (SELECT {", ".join(["rowid AS origin", *labels.keys_of(predictions), *carriers])} FROM predictions)
            FULL JOIN {labels.name} USING ({", ".join(labels.key_names)})
        """
        yield from self._connection.sql(query).to_arrow_reader(chunk_rows)

    def _chunks(self, batch: pa.RecordBatch, predictions: Staged, labels: LabelTable) -> Piece:
        """One chunk for each mixture of forms. Nearly always there is just one."""
        if batch.column("origin").null_count:
            batch = batch.filter(batch.column("origin").is_valid())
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
            columns = predictions.columns(rows, ours) | labels.columns(rows, theirs)
            yield Chunk(columns, len(rows), partial(_place, rows, predictions, labels.staged), len(rows))


def _rowids(batch: pa.RecordBatch, name: str) -> Array:
    """A row without this side has nulls in every form, so it may count as the first row."""
    return np.ma.filled(unwrap(batch.column(name), name), 0)


def _place(rows: pa.RecordBatch, predictions: Staged, labels: Staged, row: int) -> str:
    ours, theirs = (rows.column(name)[row].as_py() for name in ("origin", "label_origin"))
    return f"{predictions.place(ours)}, " + ("which has no label" if theirs is None else f"with {labels.place(theirs)}")
