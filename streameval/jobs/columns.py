"""Which columns of a source feed which arguments of ``update``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, RowError, quoted
from streameval.metrics.binary import BinaryAccumulator
from streameval.sources.chunks import Chunk, Kind, Need, cell_error


@dataclass(frozen=True)
class Columns:
    """From an argument's name, as errors give it, to its column."""

    needs: dict[str, Need]

    @classmethod
    def of(cls, accumulator: Accumulator[Any], prediction: str, actual: str, weight: str | None) -> "Columns":
        if not isinstance(accumulator, Accumulator):
            raise InputError(f"expected an accumulator, such as BinaryAccumulator(), not {quoted(accumulator)}")
        needs = {"prediction": _need(prediction, Kind.NUMBER), "actual": _need(actual, Kind.NUMBER)}
        if isinstance(accumulator, BinaryAccumulator):
            needs["actual"] = _need(actual, Kind.LABEL)._replace(words=accumulator._named_words())
        if weight is not None:
            needs["weight"] = _need(weight, Kind.NUMBER)
        return cls(needs)

    def arguments(self, chunk: Chunk) -> dict[str, Any]:
        return {argument: chunk.columns[need] for argument, need in self.needs.items()}

    def update(self, accumulator: Any, chunk: Chunk) -> None:
        with self.locating(chunk):
            accumulator.update(**self.arguments(chunk))

    @contextmanager
    def locating(self, chunk: Chunk) -> Iterator[None]:
        """Restates an error about a chunk in terms of the source's files, lines and columns."""
        try:
            yield
        except RowError as error:
            need = self.needs.get(error.argument)
            raise cell_error(chunk.place(error.row), need.name if need else error.argument, error.problem) from None
        except InputError as error:
            need = self.needs.get(str(error).partition(" ")[0])
            if need:
                raise cell_error(chunk.place(0), need.name, str(error)) from None
            raise InputError(f"from {chunk.place(0)}: {error}") from None


def _need(name: object, kind: Kind) -> Need:
    if not isinstance(name, str | int):
        raise InputError(f"columns are given by name, not as a {type(name).__name__}; `update` takes arrays")
    return Need(str(name), kind)
