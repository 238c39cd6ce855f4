"""Tests on every smooth metric of any kind, from leaving the same group of clusters out of both models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.core.fields import About, Unit
from streameval.core.jackknife import smooth_numbers
from streameval.core.kind import completed
from streameval.core.notes import Note, NotesOfBoth
from streameval.core.readout import Readout
from streameval.core.summaries import Summaries
from streameval.jobs.compare_lens import Method
from streameval.metrics.comparison import ClusteredComparison, about_comparison
from streameval.metrics.paired_tests import bucket_notes, paired_test, subtracted
from streameval.metrics.ranking import Estimate


class Jackknife(Method):
    def __init__(self, about: About) -> None:
        """`about` is that of the models' kind."""
        smooth = [field for field in about.fields if field.is_smooth and field.unit is not Unit.TOTAL]
        title = f"{about.title}: two models compared"
        self.about = replace(
            about_comparison(title, smooth),
            at_label=about.at_label,
            scored_input=about.scored_input,
            convention=about.convention,
        )

    def read(self, readouts: Sequence[Readout[Any]], summaries: Summaries, confidence: float) -> ClusteredComparison:
        models = readouts[0].summaries(), summaries
        results = [
            readout.cells.kind.read(own, readout.cells.header.labels, confidence)
            for readout, own in zip(readouts, models, strict=True)
        ]
        baseline, candidate = map(_estimates, results)
        old, new = (readout.replicates() for readout in readouts)
        critical = new.critical_values(confidence)
        differences, lacks_error = {}, np.zeros(len(summaries), np.bool_)
        # A class that only one model predicts, and that never happens, is not in the other's result.
        for name in (name for name in baseline if name in candidate):
            difference = subtracted(baseline[name], candidate[name])
            error = new.standard_error(new.numbers[name] - old.numbers[name])
            differences[name] = paired_test(baseline[name], candidate[name], difference, error, critical, new.p_values)
            lacks_error |= np.isnan(error) & ~np.isnan(difference.value + critical)

        rates = [field.name for field in self.about.fields if field.title and field.unit is Unit.RATE]
        notes = [
            new.few_groups_note(),
            Note(
                lacks_error,
                "Some differences are not tested, because without one group of clusters they are undefined.",
            ),
            *bucket_notes(differences, confidence, rates),
            *self.further_notes(models),
        ]
        exact = results[0].exact & results[1].exact if hasattr(results[0], "exact") else None
        all_notes = NotesOfBoth(len(summaries), notes, {"baseline": results[0].notes, "candidate": results[1].notes})
        fields = {"exact": exact, "differences": differences, "notes": all_notes}
        return completed(ClusteredComparison, self.about, summaries, confidence, [], **fields)

    def further_notes(self, models: Sequence[Summaries]) -> list[Note]:
        """What a kind has to say of the two models together."""
        return []


def _estimates(result: Any) -> dict[str, Estimate]:
    return {number.name: Estimate(number.value, *number.bounds) for number in smooth_numbers(result, result.about)}
