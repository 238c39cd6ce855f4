"""A model's scores with no labels: all that can be known of it before the labels come."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PlainAccumulator, cells_of
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.focus import Focus
from streameval.inputs.labels import Labels
from streameval.metrics.meanings import SCORES, explained
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantiles_of
from streameval.results.fields import MAX_LISTED_THRESHOLDS, SHARE, About, Better, Field, Unit
from streameval.results.notes import Note
from streameval.results.result import Metrics
from streameval.state.arithmetic import ratio
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input, completed
from streameval.state.summaries import Summaries
from streameval.state.terms import TermsKind

_LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)
_TOO_LARGE = f"mean and std are undefined: a score is infinite, or beyond ±{kernel.MAX_VALUE:g}."


@dataclass(frozen=True, eq=False)
class ScoreResult(Metrics):
    """All are weighted. `share_at_least` maps each declared threshold to the share of rows at or above it."""

    mean: float
    std: float
    min: float
    max: float
    quantiles: tuple[Quantile, ...]
    share_at_least: Mapping[float, float]


class ScoreAccumulator(PlainAccumulator[ScoreResult], stored_name="scores"):
    """The distribution of a model's scores, on any scale. `streameval.drift` compares two.

    Args:
        thresholds: Where the counts of rows below, at and above are kept exactly.
        max_buckets: Results are exact up to this many distinct scores, and bounded beyond. None keeps every score.
        focus: Scores, and (low, high) ranges of them, whose rows get `max_buckets` further buckets.
        frequency_weights: Each weight counts repeats of its row.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> result = ScoreAccumulator(thresholds=[0.5]).update([0.25, 0.25, 0.5, 1]).compute()
    >>> result.mean, result.max, result.share_at_least[0.5]
    (0.5, 1.0, 0.5)
    """

    def __init__(
        self,
        *,
        thresholds: Iterable[float] | float = (),
        max_buckets: int | None = 65_536,
        focus: Focus = (),
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = ScoreKind(
            thresholds=sorted({settings.number(value, "a threshold") for value in settings.several(thresholds)}),
            max_buckets=settings.bucket_limit(max_buckets),
            focus=focus,
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind)

    def update(self, prediction: Any, *, weight: Any = None) -> Self:
        """Add a column of scores, or one score, in any of the containers that the other accumulators take."""
        cells_of(self).update([prediction], weight)
        return self


class ScoreKind(TermsKind[ScoreResult]):
    def __init__(self, **given: Any) -> None:
        self.inputs = {"prediction": Input()}
        sums = {"total": ["summable"], "squares": ["summable", "summable"]}
        super().__init__(sums, histograms=[["score"]], cuts=given["thresholds"], **given)
        summary = "the scores run from {min} to {max}, with a mean of {mean}{mean:ci}"
        detail = "Half of them are at most {quantile@0.5}, and nine in ten at most {quantile@0.9}."
        self.about = About(
            "Scores", explained(_fields(given["thresholds"]), SCORES), at_label="at", summary=summary, detail=detail
        )

    def terms(self, used: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The histogram takes any score, and the sums only those within their limit. Adding 0 turns -0 into 0."""
        scores = used["prediction"] + 0.0
        return {"score": scores, "summable": np.where(np.abs(scores) <= kernel.MAX_VALUE, scores, np.nan)}

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        scores, thresholds = self.term(batch, "score"), self.settings["thresholds"][:MAX_LISTED_THRESHOLDS]
        shares = {f"share_at_least@{threshold}": 1.0 * (scores >= threshold) for threshold in thresholds}
        return {"mean": self.term(batch, "summable"), **shares}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return [Moments(*sums).spread]

    def read(self, summaries: Summaries, labels: Labels, confidence: float) -> ScoreResult:
        moments = Moments(**self.sums(summaries))
        mean = moments.mean
        lowest, *quantiles, highest = quantiles_of(summaries, [0, *_LEVELS, 1])
        is_constant = (lowest.value == highest.value) & (summaries.rows > 1)
        return completed(
            ScoreResult,
            self.about,
            summaries,
            confidence,
            [Note(np.isnan(mean), _TOO_LARGE), Note(is_constant, "Every row has the same score.")],
            mean=mean,
            std=moments.std,
            min=lowest.value,
            max=highest.value,
            quantiles=tuple(quantiles),
            share_at_least=self._shares_at_least(summaries),
        )

    def _shares_at_least(self, summaries: Summaries) -> dict[float, Floats]:
        thresholds, histograms = self.settings["thresholds"], summaries.histograms
        counts = histograms.counts_at(histograms.count_below(np.array(thresholds, np.float64)))
        return dict(zip(thresholds, ratio(counts.fp, counts.fp + counts.tn).T, strict=True))


def _fields(thresholds: Sequence[float]) -> Iterable[Field]:
    def figure(name: str, title: str, headline: int = 0, is_smooth: bool = False) -> Field:
        return Field(name, title, Unit.DATA, Better.NEITHER, headline, is_exported=True, is_smooth=is_smooth)

    yield figure("mean", "Mean", headline=1, is_smooth=True)
    yield figure("std", "Standard deviation", headline=2, is_smooth=True)
    yield figure("min", "Lowest", headline=3)
    yield from (figure(f"quantile@{q}", f"Quantile {q:g}") for q in _LEVELS)
    yield figure("max", "Highest", headline=4)
    for threshold in thresholds[:MAX_LISTED_THRESHOLDS]:
        title = f"Share at {threshold:g} or more"
        yield Field(f"share_at_least@{threshold!r}", title, better=Better.NEITHER, is_exported=True, limits=SHARE)
