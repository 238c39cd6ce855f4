"""Compares models on the same rows, in bounded memory."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, Unpack, overload

from streameval.accumulators.accumulator import Accumulator, layers_of, snapshot_of, store_of, with_settings
from streameval.inputs import settings
from streameval.inputs.errors import ArgumentsError, InputError, listed, quoted
from streameval.jobs.columns import Columns, inputs_of
from streameval.jobs.compare_placements import placement_terms
from streameval.jobs.executors import Accumulators, Executor, Threads
from streameval.jobs.job import Evaluation, Job
from streameval.jobs.pairing import PairedRows, Pairing, paired_mean_like
from streameval.metrics.binary.accumulator import BinaryAccumulator
from streameval.metrics.comparison.candidates import Candidate, Candidates
from streameval.metrics.comparison.methods import Compared, ComparisonAggregates, DeLong, Jackknife, PairedT
from streameval.metrics.comparison.result import ComparisonResult, comparison_result
from streameval.options import require_known
from streameval.options.job import CompareKeywords
from streameval.options.shared import By, Prediction
from streameval.results.group_by import Snapshot
from streameval.results.result import Result
from streameval.results.sliced_result import SlicedResult
from streameval.sources.source import Source

# Several models' outputs: a list of them, or a mapping from their names.
Outputs: TypeAlias = Sequence[Prediction] | Mapping[str, Prediction]


@overload
def compare(
    source: object,
    accumulator: Accumulator[Any],
    *,
    baseline: Prediction,
    candidate: Prediction,
    by: None = None,
    lower_is_positive: str | Sequence[str] = (),
    **options: Unpack[CompareKeywords],
) -> ComparisonResult: ...
@overload
def compare(
    source: object,
    accumulator: Accumulator[Any],
    *,
    baseline: Prediction,
    candidate: Prediction,
    by: By,
    lower_is_positive: str | Sequence[str] = (),
    **options: Unpack[CompareKeywords],
) -> SlicedResult[ComparisonResult]: ...
@overload
def compare(
    source: object,
    accumulator: Accumulator[Any],
    *,
    baseline: Prediction,
    candidates: Outputs,
    by: By | None = None,
    lower_is_positive: str | Sequence[str] = (),
    **options: Unpack[CompareKeywords],
) -> Candidates | ComparisonResult | SlicedResult[ComparisonResult]: ...
def compare(
    source: object,
    accumulator: Accumulator[Any],
    *,
    baseline: Prediction | None = None,
    candidate: Prediction | None = None,
    candidates: Outputs | None = None,
    by: By | None = None,
    lower_is_positive: str | Sequence[str] = (),
    **options: Unpack[CompareKeywords],
) -> Result:
    """Paired tests of candidate models against a baseline, on the rows that all of them scored.

    Args:
        accumulator: Without rows. It gives the kind and the settings.
        baseline, candidate: Each model's column, or its columns of class probabilities as `accumulate` takes them.
        candidates: In place of `candidate`: a list of them, or a mapping from names. With more than one, the result
            has `candidates`, each with its `name` and a comparison's fields.
        candidate_source: Another source, which holds the candidates' columns. They may then have the baseline's names.
            Its rows meet those of `source` by `id` or `by_position`, as `labels` do.
        by: Compare within each slice too. The result then has `overall` and `slices`.
        cluster: The column that says which rows belong together. Every smooth metric is then tested, and not only
            the means over rows and a binary model's AUC.
        lower_is_positive: The columns of the binary models whose high scores are safe, if not all models' are.

    The other options, such as `actual`, are those of `evaluate`. Without `cluster`, a binary comparison reads
    the source at least twice.

    >>> from streameval import RegressionAccumulator
    >>> rows = {"old": [3, 6, 4], "new": [2, 5, 6], "sales": [2, 4, 6]}
    >>> compare(rows, RegressionAccumulator(), baseline="old", candidate="new", actual="sales").mse.difference
    -2.6666666666666665
    """
    require_known(compare, options, CompareKeywords.__optional_keys__, inputs_of(accumulator))
    if baseline is None:
        raise ArgumentsError("compare needs a baseline")
    if candidate is not None and candidates is None:
        candidates = [candidate]
    elif candidate is not None or candidates is None:
        raise ArgumentsError("compare needs either candidate or candidates")
    job = Comparison(
        source,
        accumulator,
        baseline=baseline,
        candidates=candidates,
        by=by,
        lower_is_positive=lower_is_positive,
        **options,
    )
    return job.run().result


def by_name(candidates: Outputs) -> dict[str, Prediction]:
    """Unless a mapping names them, each is called by its columns."""
    if isinstance(candidates, Mapping):
        named = [(str(name), output) for name, output in candidates.items()]
    else:
        named = [(_name_of(output), output) for output in settings.several(candidates)]
    if not 0 < len(dict(named)) == len(named):
        raise InputError(
            f"the candidates must be one or more different models, not [{listed(name for name, _ in named)}]"
        )
    return dict(named)


class Comparison(Job):
    """The job that `compare` runs, with the same arguments. The `state` of its `Evaluation` is the baseline's."""

    known_keywords = CompareKeywords.__optional_keys__

    def __init__(
        self,
        source: object,
        accumulator: Accumulator[Any],
        *,
        baseline: Prediction,
        candidates: Outputs,
        by: By | None = None,
        lower_is_positive: str | Sequence[str] = (),
        **options: Unpack[CompareKeywords],
    ) -> None:
        output = inputs_of(accumulator)[0]
        if output in options:
            raise ArgumentsError(f"compare takes baseline and candidate in place of {output}")
        if store_of(accumulator).rows_seen or store_of(accumulator).timeline:
            raise InputError(
                "compare takes its settings from an accumulator without rows or windows, such as BinaryAccumulator()"
            )
        of_baseline: dict[str, Any] = {**options, output: baseline}
        super().__init__(source, accumulator, by=by, **of_baseline)
        self._candidates = by_name(candidates)
        outputs = [baseline, *self._candidates.values()]
        self._models = _with_directions(self.accumulator, outputs, settings.several(lower_is_positive))
        each = [Columns.of(self.accumulator, {**options, output: own}, self.options) for own in outputs]
        self._pairing = Pairing.of(each, output, are_candidates_apart=self.options.candidate_source is not None)
        self.columns = self._pairing.columns
        self.columns.require_distinct(has_labels=self.options.labels is not None)
        store, is_binary = store_of(self.accumulator), isinstance(layers_of(self.accumulator)[-1], BinaryAccumulator)
        self._method: type[ComparisonAggregates] = Jackknife if store.is_clustered else DeLong if is_binary else PairedT
        no_rows = store.prepare([[]] * len(store.kind.inputs))
        self._means = [] if store.is_clustered else list(store.kind.row_values(no_rows))

    def make_passes(self, executor: Executor) -> Evaluation:
        baseline, results = self._compared(executor)
        if len(results) == 1:
            return Evaluation(baseline, lambda: results[0])
        return Evaluation(baseline, lambda: Candidates(tuple(map(Candidate, self._candidates, results))))

    def empty_result(self) -> Result:
        """That of one candidate."""
        return self._compared(Threads(Source([]), 1))[1][0]

    def _compared(self, executor: Executor) -> tuple[Accumulator[Any], list[Result]]:
        pairing, count, means = self._pairing, len(self._models), self._means
        if self._method is DeLong and not executor.is_repeatable:
            raise InputError(f"{executor.name} can be read only once, and DeLong's test needs two passes; use a file")
        blanks = [paired_mean_like(self.accumulator) for _ in self._candidates for _ in means]
        add = partial(pairing.add, partial(_add_differences, means) if means else None)
        filled = executor.fill([*self._models, *blanks], self.columns.all, add)
        models = self.tightened(executor, filled[:count], partial(pairing.add, None))
        of_whole, of_slices = placement_terms(executor, pairing, models) if self._method is DeLong else ([], [])

        def snapshots(accumulators: Accumulators) -> list[Snapshot]:
            return [snapshot_of(each, self.options.confidence) for each in accumulators]

        baseline, *candidates = snapshots(models)
        results: list[Result] = []
        for at, candidate in enumerate(candidates):
            own = snapshots(filled[count + at * len(means) :][: len(means)])
            whole, slices = (own + snapshots(terms[2 * at : 2 * at + 2]) for terms in (of_whole, of_slices))
            results.append(comparison_result(self._method, Compared(baseline, candidate, means, whole, slices)))
        return filled[0].copy(), results


def _add_differences(means: Sequence[str], rows: PairedRows, terms: Sequence[Accumulator[Any]]) -> None:
    """`terms` has an accumulator for each candidate, and within that for each of the means."""
    baseline, *candidates = rows.values()
    values = [(baseline[name], candidate[name]) for candidate in candidates for name in means]
    for accumulator, (old, new) in zip(terms, values, strict=True):
        rows.add_differences(accumulator, old, new)


def _name_of(output: Prediction) -> str:
    return ", ".join(map(str, output.values() if isinstance(output, Mapping) else settings.several(output)))


def _with_directions(prototype: Accumulator[Any], outputs: list[Prediction], reversed_: Sequence[str]) -> Accumulators:
    """An empty accumulator for each model."""
    if not reversed_:
        return [prototype] * len(outputs)
    if not store_of(prototype).kind.settings.get("higher_is_positive"):
        raise InputError(
            "lower_is_positive (--lower-is-positive-for) turns some binary models round, "
            "in place of higher_is_positive=False (--lower-is-positive), which turns all"
        )
    names = list(map(_name_of, outputs))
    for name in reversed_:
        if str(name) not in names:
            raise InputError(
                f"lower_is_positive (--lower-is-positive-for) names {quoted(name)}, "
                f"which is not among the models' columns {listed(names)}"
            )
    turned = with_settings(prototype, higher_is_positive=False)
    return [turned if name in map(str, reversed_) else prototype for name in names]
