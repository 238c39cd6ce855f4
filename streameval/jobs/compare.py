"""Compares models on the same rows, in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streameval.accumulators.accumulator import Accumulator, cells_of, layers_of, with_settings
from streameval.accumulators.clustered import Clustered
from streameval.accumulators.sliced import Sliced
from streameval.inputs import settings
from streameval.inputs.errors import ArgumentsError, InputError, listed, quoted
from streameval.jobs.columns import By, Columns, Prediction
from streameval.jobs.compare_binary import BinaryJackknife, DeLong
from streameval.jobs.compare_lens import compared
from streameval.jobs.compare_methods import Jackknife, Method, PairedT, Terms
from streameval.jobs.focus import TOLERANCE, refined
from streameval.jobs.join.options import JoinOptions
from streameval.jobs.opening import Opening, pop_reading_arguments
from streameval.jobs.pairing import Pairing
from streameval.jobs.together import Distributed, Local, Pass, Reader, State
from streameval.metrics.binary.accumulator import BinaryAccumulator
from streameval.metrics.comparison.candidates import Candidate, Candidates
from streameval.sources.frames import ENGINES, library_of


def compare(
    source: Any,
    accumulator: Accumulator[Any],
    *,
    baseline: Prediction,
    candidate: Prediction | None = None,
    candidates: Sequence[Prediction] | Mapping[str, Prediction] | None = None,
    candidate_source: Any = None,
    weight: str | None = None,
    by: By | None = None,
    cluster: str | None = None,
    lower_is_positive: str | Sequence[str] = (),
    confidence: float = 0.95,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
    memory: str | int = "1GB",
    **arguments: Any,
) -> Any:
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
        tolerance: As in `evaluate`. Infinity turns the further passes off.

    The other arguments, such as `actual`, are those of `accumulate`. Without `cluster`, a binary comparison reads
    the source at least twice.

    >>> from streameval import RegressionAccumulator
    >>> rows = {"old": [3, 6, 4], "new": [2, 5, 6], "sales": [2, 4, 6]}
    >>> compare(rows, RegressionAccumulator(), baseline="old", candidate="new", actual="sales").mse.difference
    -2.6666666666666665
    """
    if (candidate is None) == (candidates is None):
        raise ArgumentsError("compare needs either candidate or candidates")
    tolerance = settings.number(tolerance, "tolerance", 0)
    opening = Opening.of(pop_reading_arguments(arguments), memory, threads, candidate_source)
    named, reversed_ = by_name([candidate] if candidates is None else candidates), settings.several(lower_is_positive)
    comparison = Comparison(
        accumulator, baseline, named, arguments, weight, by, cluster, reversed_, confidence, opening.join
    )
    if library_of(source) in ENGINES and not opening.is_join:
        return comparison.run(Distributed(source, opening.reading), tolerance)
    with opening.opened(source) as rows:
        return comparison.run(Local(rows, threads), tolerance)


def by_name(candidates: Any) -> dict[str, Prediction]:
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


class Comparison:
    """Everything that can be checked before a row is read. The arguments are those of `compare`."""

    def __init__(
        self,
        accumulator: Accumulator[Any],
        baseline: Prediction,
        candidates: Mapping[str, Prediction],
        inputs: Mapping[str, Any],
        weight: str | None,
        by: By | None,
        cluster: str | None,
        lower_is_positive: Sequence[str],
        confidence: float,
        join: JoinOptions,
    ) -> None:
        prototype = _wrapped(accumulator, by, cluster)
        outputs = [baseline, *candidates.values()]
        output = next(iter(cells_of(prototype).kind.inputs))
        if output in inputs:
            raise ArgumentsError(f"compare takes baseline and candidate in place of {output}")
        self.names = list(candidates)
        self.blanks = _with_directions(prototype, outputs, lower_is_positive)
        each = [Columns.of(prototype, {output: own, **inputs, "cluster": cluster}, weight, by) for own in outputs]
        self._pairing = Pairing.of(each, output, are_candidates_apart=join.candidate_source is not None)
        self.columns.require_distinct(join.has_labels)
        self._method = _method_for(prototype)
        self._confidence = settings.confidence_level(confidence)

    @property
    def columns(self) -> Columns:
        return self._pairing.columns

    def run(self, reader: Reader, tolerance: float) -> Any:
        """The result of the one candidate, or `Candidates`."""
        results = self.results(reader, tolerance)
        if len(results) == 1:
            return results[0]
        about = replace(self._method.about, title=f"{len(results):,} candidates compared with a baseline")
        return Candidates(tuple(map(Candidate, self.names, results)), about)

    def results(self, reader: Reader, tolerance: float) -> list[Any]:
        method, pairing, count = self._method, self._pairing, len(self.blanks)
        if method.second_pass and not reader.is_repeatable:
            raise InputError(f"{reader.name} can be read only once, and {method.second_pass}; use a file")
        blanks = [blank for _ in self.names for blank in method.first_blanks(self.blanks[0])]
        state = reader.read(Pass([*self.blanks, *blanks], self.columns.all, partial(pairing.add, method.add_first)))
        models, pairs = state[:count], state[count:]

        def read_again(focused: State) -> State:
            return reader.read(Pass(focused, self.columns.all, partial(pairing.add, None)))

        if reader.is_repeatable:
            models = refined(models, read_again, reader.name, tolerance)
        results, size = [], len(pairs) // len(self.names)
        for at, further in enumerate(method.further_terms(reader, pairing, models)):
            first = pairs[at * size : (at + 1) * size]
            terms = Terms(first + further.whole, first + further.slices)
            results.append(compared(method, models[0], models[at + 1], terms, self._confidence))
        return results


def _name_of(output: Any) -> str:
    return ", ".join(map(str, output.values() if isinstance(output, Mapping) else settings.several(output)))


def _wrapped(accumulator: Accumulator[Any], by: By | None, cluster: str | None) -> Accumulator[Any]:
    """Inside the `Clustered` and `Sliced` that the arguments call for, whether or not it came in them."""
    if not isinstance(accumulator, Accumulator) or cells_of(accumulator).rows_seen or cells_of(accumulator).timeline:
        raise InputError(
            "compare takes its settings from an accumulator without rows or windows, such as BinaryAccumulator()"
        )
    cells, wrapped = cells_of(accumulator), layers_of(accumulator)[-1]
    if cluster is not None or cells.is_clustered:
        wrapped = Clustered(wrapped)
    if cells.max_keys is not None:
        return Sliced(wrapped, max_slices=cells.max_keys)
    return Sliced(wrapped) if by is not None and settings.several(by) else wrapped


def _with_directions(prototype: Accumulator[Any], outputs: list[Prediction], reversed_: Sequence[str]) -> State:
    """An empty accumulator for each model."""
    if not reversed_:
        return [prototype] * len(outputs)
    if not cells_of(prototype).kind.settings.get("higher_is_positive"):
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


def _method_for(prototype: Accumulator[Any]) -> Method:
    is_clustered = cells_of(prototype).is_clustered
    if isinstance(layers_of(prototype)[-1], BinaryAccumulator):
        return BinaryJackknife(prototype) if is_clustered else DeLong(prototype)
    return Jackknife(prototype) if is_clustered else PairedT(prototype)
