"""The general way into the kernel, with which a new kind needs no C++."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Floats
from streameval.inputs.selection import Selection
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Kind


class TermsKind(Kind):
    """A kind that makes named columns of terms from its inputs, and keeps exact sums and histograms of them.

    Args:
        sums: For each sum's name, the one or two terms that it multiplies by the row's weight. The sum "weight" is
            always there. A term that is NaN in some row makes the sums that use it undefined, and no others.
        histograms: For each, the term that holds its scores, and perhaps one that is not 0 for the positive class.
        cuts: Ascending scores that no bucket reaches across, so that counts on either side of them stay exact.
        checks_binary: A summary notes whether the one term was ever other than 0 or 1. The first two of `sums` must be
            of that term and of its square.
    """

    def __init__(
        self,
        sums: Mapping[str, Sequence[str]],
        histograms: Sequence[Sequence[str]] = (),
        *,
        cuts: Sequence[float] = (),
        max_buckets: int | None = None,
        checks_binary: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(max_buckets=max_buckets, **settings)
        self._sums = {"weight": (), **sums}
        self._summed = {term for terms in sums.values() for term in terms}
        self._terms = sorted(self._summed.union(*histograms))

        def places(groups: Iterable[Sequence[str]]) -> list[list[int]]:
            return [list(map(self._terms.index, terms)) for terms in groups]

        takes_raw = type(self).terms is TermsKind.terms and len(self.inputs) == 1
        columns = len(self._terms), places(self._sums.values()), places(histograms)
        self.recipe = kernel.Recipe.terms(max_buckets, cuts, *columns, takes_raw, checks_binary)

    def terms(self, used: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The terms, from the used rows of the inputs. Unless a subclass says otherwise, they are the inputs.

        A term must have the same bits on every processor. NumPy's + - * / and sqrt do, but its log and exp do not;
        use `kernel.log` and `kernel.exp`.
        """
        return used

    def batch(self, selection: Selection, used: Mapping[str, Floats]) -> Batch:
        terms = self.terms({name: values.astype(np.float64, copy=False) for name, values in used.items()})
        for name in sorted(self._summed):
            selection.within_limits(name, terms[name])
        return Batch(selection, self.stacked(terms))

    def stacked(self, terms: Mapping[str, Floats]) -> Floats:
        """As the recipe takes them."""
        return np.column_stack([terms[name] for name in self._terms]).astype(np.float64, copy=False)

    def term(self, batch: Batch, name: str) -> Floats:
        """The reverse of `stacked`, for one term."""
        column: Floats = batch.first[:, self._terms.index(name)]
        return column

    def named(self, sums: Sequence[Exact]) -> dict[str, Exact]:
        return dict(zip(self._sums, sums, strict=True))
