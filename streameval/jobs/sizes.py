"""A second accumulator that the same pass fills, sliced by fine bands of the prediction."""

from dataclasses import dataclass
from typing import Any

from streameval.inputs.bands import FINE_STEPS, band_keys
from streameval.jobs.columns import Columns
from streameval.sources.chunks import Chunk


@dataclass(frozen=True, kw_only=True)
class SizedColumns(Columns):
    """They give each chunk to `by_size` too, so that no source is read twice. The threads share that accumulator.

    It must be sliced, and take the same inputs as the first accumulator, so that both skip the same rows.
    """

    by_size: Any

    def update(self, accumulator: Any, chunk: Chunk) -> None:
        with self.locating(chunk):
            arguments = {**self.arguments(chunk), **self.options}
            accumulator.update(**arguments)
            self.by_size.update(**arguments | {"by": band_keys(arguments["prediction"], FINE_STEPS, "prediction")})
