"""How the differences between two models are tested: by the paired t test, DeLong's test, or a jackknife."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Mask
from streameval.metrics.binary.aggregates import BinaryAggregates
from streameval.metrics.binary.notes import no_threshold_note, probability_notes, reversal_remedy
from streameval.metrics.comparison.paired_tests import PairedMean, Test, bucket_notes, untested_note
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, cached
from streameval.results.estimate import Estimates, subtracted
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.metric import Unit
from streameval.results.notes import Note, Notes, NotesOfBoth
from streameval.results.text import Text, setting

_LOWER_IS_POSITIVE = setting("lower_is_positive", "--lower-is-positive-for")


@dataclass(frozen=True, eq=False)
class Compared:
    """The same rows went into every one of these, so their slices are the same, and in one order."""

    baseline: Snapshot
    candidate: Snapshot
    # The metrics that are means over rows.
    means: Sequence[str]
    # A `PairedMean` for each of those, and then for DeLong's placements of positives and of negatives.
    # The placements in the whole differ from those in the slices.
    terms_of_whole: Sequence[Snapshot]
    terms_of_slices: Sequence[Snapshot]

    @cached_property
    def smooth_names(self) -> list[str]:
        """A class that only one model predicts, and that never happens, is not among the other's."""
        baseline, candidate = (
            dict.fromkeys(number.name for number in model.group_by().take(slice(0)).smooth_numbers())
            for model in (self.baseline, self.candidate)
        )
        return [name for name in baseline if name in candidate]


class ComparisonAggregates(Aggregates, ABC):
    groups: GroupBy
    can_jackknife = False
    # Why a difference may have no interval.
    untested_because = ""

    def __init__(self, groups: GroupBy, compared: Compared) -> None:
        super().__init__(groups)
        self.compared = compared
        self.scored_input = compared.candidate.result_class.aggregates_class.scored_input

    @abstractmethod
    def names(self) -> Sequence[str]:
        """Of the metrics that this method tests."""

    @abstractmethod
    def _test(self, name: str, baseline: Estimates, candidate: Estimates) -> Test: ...

    def _method_notes(self) -> Iterator[Note]:
        yield self.weights_note()

    def listed(self, names: Sequence[str]) -> list[str]:
        """Those of these that are tested, in the order in which a report lists them."""
        tested = set(self.names())
        return [name for name in names if name in tested]

    @property
    def about_models(self) -> About:
        return self.compared.candidate.about

    @cached
    def model_groups(self) -> tuple[GroupBy, GroupBy]:
        """The same groups in the baseline and in the candidate."""
        return self.groups.among(self.compared.baseline), self.groups.among(self.compared.candidate)

    @property
    def models(self) -> list[Aggregates]:
        return [groups.aggregates() for groups in self.model_groups]

    def of_models(self, name: str) -> list[Estimates]:
        return self.once(("models", name), lambda: [it.number(name).estimates() for it in self.model_groups])

    def test(self, name: str) -> Test:
        return self.once((Test, name), lambda: self._test(name, *self.of_models(name)))

    @property
    def rows(self) -> NDArray[np.uint64]:
        return self.models[1].rows

    @property
    def is_weighted(self) -> Mask:
        return self.models[1].is_weighted

    @property
    def has_default_threshold(self) -> bool:
        return self.about_models.has_default_threshold

    @property
    def are_probabilities(self) -> Mask:
        return self.models[0].are_probabilities & self.models[1].are_probabilities

    @property
    def is_misleading(self) -> Mask:
        return self.models[0].is_misleading | self.models[1].is_misleading

    @property
    def further_buckets(self) -> Floats:
        """The baseline's, and with clusters the cells from which each group of those is left out."""
        runs = self.groups.grouping.runs
        return self.groups.buckets() + (runs.lasts - runs.firsts) * self.groups.snapshot.numbers_in_a_result

    def own_notes(self) -> Iterator[Note]:
        about, confidence = self.about_models, self.groups.confidence
        tests = {name: self.test(name) for name in self.names()}
        merits = {name: test for name, test in tests.items() if about.metric(name).is_merit}
        yield from self._method_notes()
        yield untested_note(merits, confidence, self.untested_because)
        yield from bucket_notes(tests, confidence, [it for it in about.figures if about.metric(it).unit is Unit.RATE])

    def notes(self) -> Notes:
        baseline, candidate = (model.notes() for model in self.models)
        return NotesOfBoth(len(self), self.own_notes(), {"baseline": baseline, "candidate": candidate})


class PairedT(ComparisonAggregates):
    """Tests the metrics that are means over rows."""

    untested_because = "A test needs at least two rows on which the models do not differ by the same amount."

    def names(self) -> Sequence[str]:
        smooth = set(self.compared.smooth_names)
        return [name for name in self.compared.means if name in smooth]

    def listed(self, names: Sequence[str]) -> list[str]:
        """The headlines come first. A kind's own table shows the MSE only as a remark, beside its root."""
        headlines = list(self.about_models.headlines)
        if "mae" in names:
            headlines.insert(headlines.index("mae") + 1, "mse")
            names = [*names, "mse"]
        return super().listed(list(dict.fromkeys([*(name for name in headlines if name in names), *names])))

    def _test(self, name: str, baseline: Estimates, candidate: Estimates) -> Test:
        return self._paired_mean(self.compared.means.index(name)).test(baseline, candidate, self.is_sampled)

    def _paired_mean(self, at: int) -> PairedMean:
        terms = self.compared.terms_of_slices if self.groups.by_slice else self.compared.terms_of_whole
        return PairedMean(self.groups.among(terms[at]).summaries())


class DeLong(PairedT):
    """Tests a binary model's AUC too."""

    untested_because = f"{PairedT.untested_because} The test on an AUC needs two of each class."

    def names(self) -> Sequence[str]:
        return ["auc", *super().names()]

    def _test(self, name: str, baseline: Estimates, candidate: Estimates) -> Test:
        if name != "auc":
            return super()._test(name, baseline, candidate)
        error = np.sqrt(self._paired_mean(-2).variance + self._paired_mean(-1).variance)
        # The test is normal, and applies where those of the means do.
        return Test(
            subtracted(candidate, baseline), error, np.where(np.isnan(self.test("brier").freedom), np.nan, np.inf)
        )

    def own_notes(self) -> Iterator[Note]:
        yield from super().own_notes()
        models, has_losses = cast(list[BinaryAggregates], self.models), np.ones(len(self), np.bool_)
        for model in models:
            is_noted = model.are_probabilities | ~has_losses
            yield from probability_notes(
                model.summaries.histograms, is_noted, model.scale, Text("`log_loss` and `brier`")
            )
            has_losses &= model.are_probabilities
        yield no_threshold_note(self.lacks_threshold)
        yield from _reversal_notes(models)

    def notes(self) -> Notes:
        """Most of the models' own notes are about metrics that are not compared."""
        return Aggregates.notes(self)


class Jackknife(ComparisonAggregates):
    """Tests every smooth metric, by leaving the same group of clusters out of both models."""

    untested_because = "It is undefined without one group of clusters, or is the same without each."

    def names(self) -> Sequence[str]:
        return self.compared.smooth_names

    def _test(self, name: str, baseline: Estimates, candidate: Estimates) -> Test:
        old, new = (groups.replicates() for groups in self.model_groups)
        return Test(
            subtracted(candidate, baseline), new.standard_error(new.numbers[name], old.numbers[name]), new.freedom
        )

    def _method_notes(self) -> Iterator[Note]:
        yield self.model_groups[1].replicates().few_groups_note()

    def own_notes(self) -> Iterator[Note]:
        yield from super().own_notes()
        baseline, candidate = self.models
        if isinstance(baseline, BinaryAggregates) and isinstance(candidate, BinaryAggregates):
            words = Text("To turn only one model round, name its column in {}.", _LOWER_IS_POSITIVE)
            yield Note(baseline.is_reversed != candidate.is_reversed, words)


def _reversal_notes(models: Sequence[BinaryAggregates]) -> Iterator[Note]:
    scales, (baseline, candidate) = [it.scale for it in models], [it.is_reversed for it in models]
    both = baseline & candidate & (scales[0].sign == scales[1].sign)
    words = "The AUCs of both the baseline and the candidate are clearly under 0.5. {}"
    yield Note(both, Text(words, reversal_remedy(scales[0])))
    for name, scale, is_reversed in ("baseline", scales[0], baseline), ("candidate", scales[1], candidate):
        if scale.sign > 0:
            remedy = "If a low score of its own means positive, name its column in"
        else:
            remedy = "If a high score of its own means positive, name only the other models' columns in"
        words = Text("The AUC of the {} is clearly under 0.5. {} {}.", name, remedy, _LOWER_IS_POSITIVE)
        yield Note(is_reversed & ~both, words)
