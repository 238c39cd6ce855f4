"""How the differences between two models of any kind are tested: by the paired t test, or with clusters a jackknife."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.accumulators.sliced import Sliced
from streameval.jobs.executors import Accumulators, Executor
from streameval.jobs.pairing import PairedRows, Pairing
from streameval.metrics.auc import Estimate
from streameval.metrics.comparison.paired_tests import PairedMean, Test, bucket_notes, subtracted, untested_note
from streameval.metrics.comparison.result import ComparisonResult, about_comparison
from streameval.metrics.regression.accumulator import RegressionAccumulator
from streameval.results.fields import Field, Unit
from streameval.results.intervals import WEIGHTED
from streameval.results.jackknife import smooth_numbers
from streameval.results.notes import Note, Notes, NotesOfBoth
from streameval.results.readout import Readout
from streameval.state.kind import completed
from streameval.state.summaries import Summaries


class Terms(NamedTuple):
    """One candidate's accumulators of paired terms: those from which the whole is read, and those for the slices."""

    whole: Accumulators
    slices: Accumulators


class Method(ABC):
    # Why the rows must be read again, if they must.
    second_pass = ""
    # Why a difference may have no interval.
    untested_because = ""

    def __init__(self, model: Accumulator[Any], fields: Iterable[Field]) -> None:
        """`fields` are those of the models' kind that are compared."""
        self.about = about_comparison(cells_of(model).kind.about, fields)

    def first_blanks(self, model: Accumulator[Any]) -> Accumulators:
        """For one candidate. They are sliced as `model` is."""
        return []

    def add_first(self, rows: PairedRows, pairs: Sequence[Accumulator[Any]]) -> None:  # noqa: B027
        """In the first pass, fills each candidate's `first_blanks`, which follow one another in `pairs`."""

    def further_terms(self, executor: Executor, pairing: Pairing, models: Accumulators) -> list[Terms]:
        """For each candidate, what only the models' finished accumulators can give."""
        return [Terms([], []) for _ in models[1:]]

    def read(self, readouts: Sequence[Readout[Any]], summaries: Summaries, confidence: float) -> ComparisonResult:
        """One record of columns.

        `readouts` have the same runs: the baseline's, the candidate's, and those of its terms.
        `summaries` are the candidate's.
        """
        old, new = results = [
            readout.cells.kind.read(own, readout.cells.header.labels, confidence)
            for readout, own in zip(readouts, (readouts[0].summaries(), summaries), strict=False)
        ]
        baseline, candidate = map(_estimates, results)
        # A class that only one model predicts, and that never happens, is not in the other's result.
        both = {name: (baseline[name], candidate[name]) for name in baseline if name in candidate}
        tests, notes = self.tests(both, readouts, confidence)
        differences = {name: test.result(*both[name], confidence) for name, test in tests.items()}

        merits = {name: it for name, it in differences.items() if self.about.field(name).is_merit}
        rates = [field.name for field in self.about.fields if field.title and field.unit is Unit.RATE]
        notes += [
            untested_note(tests, merits, self.untested_because),
            *bucket_notes(differences, confidence, rates),
        ]
        return completed(
            ComparisonResult,
            self.about,
            # A ranking's summaries count its groups.
            replace(summaries, rows=new.n, weighted=new.weighted_rows),
            confidence,
            [],
            exact=old.exact & new.exact if hasattr(new, "exact") else None,
            differences=differences,
            is_clustered=readouts[0].cells.is_clustered,
            are_probabilities=old.are_probabilities & new.are_probabilities,
            is_misleading=old.is_misleading | new.is_misleading,
            notes=self.all_notes(notes, old, new),
        )

    @abstractmethod
    def tests(
        self, both: Mapping[str, tuple[Estimate, Estimate]], readouts: Sequence[Readout[Any]], confidence: float
    ) -> tuple[dict[str, Test], list[Note]]:
        """Of the metrics that this method can test. `both` has each model's value of every smooth metric."""

    def all_notes(self, own: list[Note], baseline: Any, candidate: Any) -> Notes:
        """The last two are the models' results."""
        return NotesOfBoth(len(candidate.n), own, {"baseline": baseline.notes, "candidate": candidate.notes})


class PairedT(Method):
    """Tests the metrics that are means over rows. A candidate has an accumulator of its rows' differences in each."""

    untested_because = "A test needs at least two rows on which the models do not differ by the same amount."

    def __init__(self, model: Accumulator[Any], also: Sequence[str] = ()) -> None:
        """`also` names the metrics that a subclass tests."""
        cells = cells_of(model)
        self.means = list(cells.kind.row_values(cells.prepare([[]] * len(cells.kind.inputs))))
        stems = {name.partition("@")[0] for name in self.means}
        names = {*self.means, *stems, *also}
        fields = [field for field in cells.kind.about.fields if field.name in names]
        # A kind's own table may show a mean only as a remark, as it does the MSE beside its root.
        titled = [replace(field, title=field.label, headline=2) if field.name == "mse" else field for field in fields]
        super().__init__(model, sorted(titled, key=lambda field: field.headline or np.inf))

    def first_blanks(self, model: Accumulator[Any]) -> Accumulators:
        return [regression_like(model) for _ in self.means]

    def add_first(self, rows: PairedRows, pairs: Sequence[Accumulator[Any]]) -> None:
        baseline, *candidates = rows.values()
        values = [(baseline[name], candidate[name]) for candidate in candidates for name in self.means]
        for accumulator, (old, new) in zip(pairs, values, strict=True):
            rows.add_differences(accumulator, old, new)

    def tests(
        self, both: Mapping[str, tuple[Estimate, Estimate]], readouts: Sequence[Readout[Any]], confidence: float
    ) -> tuple[dict[str, Test], list[Note]]:
        terms = {name: readout.summaries() for name, readout in zip(self.means, readouts[2:], strict=False)}
        # Every mean's terms have the rows' weights.
        is_sampled = np.isnan(readouts[0].cells.kind.critical_values(terms[self.means[0]], confidence))
        tests = {name: PairedMean(own).test(*both[name], is_sampled) for name, own in terms.items() if name in both}
        return tests, [Note(is_sampled, WEIGHTED)]


class Jackknife(Method):
    """Tests every smooth metric, by leaving the same group of clusters out of both models."""

    untested_because = "It is undefined without one group of clusters, or is the same without each."

    def __init__(self, model: Accumulator[Any]) -> None:
        fields = cells_of(model).kind.about.fields
        super().__init__(model, (field for field in fields if field.is_smooth and field.unit is not Unit.TOTAL))

    def tests(
        self, both: Mapping[str, tuple[Estimate, Estimate]], readouts: Sequence[Readout[Any]], confidence: float
    ) -> tuple[dict[str, Test], list[Note]]:
        old, new = (readout.replicates() for readout in readouts)
        tests = {
            name: Test(subtracted(*pair), new.standard_error(new.numbers[name], old.numbers[name]), new.freedom)
            for name, pair in both.items()
        }
        return tests, [new.few_groups_note()]


def regression_like(model: Accumulator[Any]) -> Accumulator[Any]:
    """An empty accumulator for a `PairedMean`, which is sliced if the model is."""
    max_slices = cells_of(model).max_keys
    return RegressionAccumulator() if max_slices is None else Sliced(RegressionAccumulator(), max_slices=max_slices)


def _estimates(result: Any) -> dict[str, Estimate]:
    return {number.name: Estimate(number.value, *number.bounds) for number in smooth_numbers(result, result.about)}
