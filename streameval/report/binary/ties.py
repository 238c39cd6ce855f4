"""Rows that share a score, which no ranking can order and no threshold can split."""

from typing import NamedTuple

from streameval.metrics.binary.result import BinaryResult
from streameval.report.formatting import threshold
from streameval.report.words import for_a_page

# Below these, ties change too little to be worth a reader's time: a share of the pairs, of the rows, and some rows.
_NOTABLE_PAIRS = 0.005
_NOTABLE_SHARE = 0.05
_NOTABLE_ROWS = 10


class Tie(NamedTuple):
    score: float
    share: float
    # At a threshold that leaves the tie out, and at one that takes it in.
    fpr: tuple[float, float]
    recall: tuple[float, float]

    @property
    def words(self) -> str:
        return f"{self.share:.1%} of the rows share the score {for_a_page(threshold(self.score))}"


def tied_pairs(result: BinaryResult) -> float:
    """The share of the pairs of a positive and a negative row that certainly tie, or 0 if that is not notable."""
    ranking = result.ranked_buckets
    if not (ranking.positives and ranking.negatives):
        return 0
    share = float((ranking.tie.positives / ranking.positives * (ranking.tie.negatives / ranking.negatives)).sum())
    return share if share >= _NOTABLE_PAIRS else 0


def largest_tie(result: BinaryResult) -> Tie | None:
    """None unless it is notable, and the rows are of both classes."""
    ranking = result.ranked_buckets
    if not (ranking.positives and ranking.negatives):
        return None
    tie = ranking.tie
    at = int(tie.weights.argmax())
    share = float(tie.weights[at]) / (ranking.positives + ranking.negatives)
    # With weights, a bucket of one class may be a single heavy row.
    is_one_row = result.is_weighted and not (tie.positives[at] and tie.negatives[at])
    if is_one_row or share <= _NOTABLE_SHARE or share * result.n < _NOTABLE_ROWS:
        return None
    fpr, recall = ranking.fp[at : at + 2] / ranking.negatives, ranking.tp[at : at + 2] / ranking.positives
    return Tie(float(ranking.scale.turned(tie.low[at])), share, tuple(fpr.tolist()), tuple(recall.tolist()))
