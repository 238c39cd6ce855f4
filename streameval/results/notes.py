"""The notes of many results at once. Results whose notes read alike share the work of wording them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrays import Integers, arrow_texts, packed_texts, to_arrow, unwrap
from streameval.results.text import Text


class Note(NamedTuple):
    """`holds` says for each result whether it gets this note. Each detail too has a row for each result."""

    # A `Mask`, but NumPy types what `any` gives along an axis as perhaps a scalar.
    holds: Any
    # The text, or what makes it from one result's details: a template of `Text`, or a function.
    words: str | Callable[..., str]
    details: tuple[NDArray[np.generic], ...] = ()

    def text(self, at: int) -> str:
        if isinstance(self.words, Text):
            return self.words
        details = (detail[at].tolist() for detail in self.details)
        return Text(self.words, *details) if isinstance(self.words, str) else self.words(*details)


class Notes:
    def __init__(self, count: int, notes: Iterable[Note]) -> None:
        self._count = count
        self._notes: list[Note] = []
        self.extend(notes)

    def extend(self, notes: Iterable[Note]) -> None:
        self._notes += [note for note in notes if note.holds.any()]

    def each(self) -> list[tuple[str, ...]]:
        texts, codes = self._distinct()
        return [texts[code] for code in codes.tolist()]

    def to_arrow(self) -> pa.Array:
        """Each result's notes as one text."""
        texts, codes = self._distinct()
        return arrow_texts(*packed_texts([" ".join(notes) for notes in texts])).cast(pa.string()).take(to_arrow(codes))

    def _distinct(self) -> tuple[list[tuple[str, ...]], Integers]:
        codes = self._codes()
        examples = np.empty(codes.max(initial=-1) + 1, np.int64)
        examples[codes] = np.arange(self._count)
        texts = [tuple(note.text(at) for note in self._notes if note.holds[at]) for at in examples.tolist()]
        return texts, codes

    def _codes(self) -> Integers:
        """Results get one code if the same notes hold for them, with the same details."""
        if self._count < 2 or not self._notes:
            return np.zeros(self._count, np.int64)
        parts = [note.holds.view(np.uint8)[:, None] for note in self._notes]
        for note in self._notes:
            rows = (np.ascontiguousarray(detail).reshape(self._count, -1) for detail in note.details)
            parts += [row.view(np.uint8) * note.holds[:, None] for row in rows]
        signatures = np.concatenate(parts, axis=1)
        kind = pa.binary(signatures.shape[1])
        encoded = pa.Array.from_buffers(kind, self._count, [None, pa.py_buffer(signatures)]).dictionary_encode()
        codes: Integers = unwrap(encoded.indices, "notes").astype(np.int64)
        return codes


class NotesOfBoth(Notes):
    """A comparison's own notes, and then those of its two models. One that only one model has says whose it is."""

    def __init__(self, count: int, notes: Iterable[Note], models: Mapping[str, Notes]) -> None:
        super().__init__(count, notes)
        self._models = models

    def _distinct(self) -> tuple[list[tuple[str, ...]], Integers]:
        texts, codes = zip(super()._distinct(), *(notes._distinct() for notes in self._models.values()), strict=True)
        combinations, joint_codes = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
        joined = [self._joined(*map(list.__getitem__, texts, row)) for row in combinations.tolist()]
        return joined, joint_codes.ravel()

    def _joined(self, own: tuple[str, ...], *of_models: tuple[str, ...]) -> tuple[str, ...]:
        theirs = (
            note if all(note in notes for notes in of_models) else Text("Of the {}: {}", model, note)
            for model, notes in zip(self._models, of_models, strict=True)
            for note in notes
        )
        return tuple(dict.fromkeys([*own, *theirs]))
