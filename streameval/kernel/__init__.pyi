import enum
import threading
from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Bytes: TypeAlias = NDArray[np.uint8]
_Counts: TypeAlias = NDArray[np.uint64]
# Their bytes, each one's pane, and the offsets between them.
_Blocks: TypeAlias = tuple[_Bytes, _Integers, _Integers]
_Columns: TypeAlias = tuple[object, object, _Floats | None]

MAX_VALUE: float
MAX_WEIGHT: float
MIN_WEIGHT: float
# Before any time that a row can have.
NEVER: int
# The pane of the rows that have no time. It comes after every other.
NO_TIME: int
# In a stored state, the summary of all rows takes this place among the panes.
WHOLE: int
# How many groups the clusters are dealt to.
GROUPS: int

class Malformed(Exception):
    """Stored bytes are not what any rows could have given."""

class Fate(enum.IntEnum):
    """What becomes of a row. An unscored row is skipped, for lack of a prediction.

    A blank one is unscored, and lacks another value too, such as its label.
    An ungraded one is skipped, and is the first row of a ranking's group that has no grade. A refused one lacks
    a value where none may be missing.
    """

    USED = 0
    SKIPPED = 1
    UNSCORED = 2
    BLANK = 3
    MASKED = 4
    UNGRADED = 5
    REFUSED = 6

class Mark(enum.IntEnum):
    """What is known of one label in one row. A skipped one has no actual, and an unscored one has no score."""

    NEGATIVE = 0
    POSITIVE = 1
    SKIPPED = 2
    UNSCORED = 3

class Recipe:
    """What a kind keeps of its rows, and which loop takes them in. The first sum is always the weight."""

    sums: int
    histograms: int
    has_pairs: bool
    mirrored: bool
    most_buckets: float

    def focused(self, ranges: Sequence[Sequence[float]]) -> Recipe:
        """With finer buckets inside these ranges of scores, which must be nested or apart."""
    @staticmethod
    def binary(max_buckets: int | None, cuts: Sequence[float], logits: bool, mirrored: bool) -> Recipe:
        """Rows are scores, and classes 0 and 1. A `mirrored` histogram is read out negated, with classes swapped."""
    @staticmethod
    def regression(max_buckets: int | None, keeps_errors: bool, terms: int = 0) -> Recipe:
        """Rows are predictions and actuals. With `terms`, that many columns follow the predictions, each summed."""
    @staticmethod
    def multiclass(max_buckets: int | None, class_ids: _Integers, logits: bool, keeps_scores: bool) -> Recipe:
        """Rows are a matrix and the place of the actual class, or else the ids of the predicted and actual class.

        Each class has a histogram only if the recipe `keeps_scores`.
        """
    @staticmethod
    def multilabel(
        max_buckets: int | None, cuts: Sequence[float], labels: int, logits: bool, inclusive: bool
    ) -> Recipe:
        """Rows are a matrix of scores and one of `Mark` bytes. The lowest cut decides whether a row is all right.

        A summary is read out with one more histogram after those of the labels, which pools them.
        """
    @staticmethod
    def terms(
        max_buckets: int | None,
        cuts: Sequence[float],
        width: int,
        sums: Sequence[Sequence[int]],
        histograms: Sequence[Sequence[int]],
        takes_raw: bool,
        checks_binary: bool = False,
    ) -> Recipe:
        """Rows are a matrix of terms, and None.

        Each sum adds the product of the weight and up to two columns; a NaN term makes that one sum undefined.
        Each histogram names its column of scores, and perhaps one that is not zero for class 1.
        With `checks_binary`, a summary notes whether the first column held only 0 and 1.
        """

class Limits:
    """What holds once a change is made; see `Store.limits`."""

class Budget:
    """The buckets that all the histograms of a store, or of each of its panes, may have. None is no limit."""

    def __init__(self, buckets: int | None, is_for_each_pane: bool, /) -> None: ...

def select_rows(
    rows: int,
    predictions: Sequence[NDArray[np.generic]],
    others: Sequence[NDArray[np.generic]],
    ignored: NDArray[np.bool_] | None,
    weights: _Floats | None,
    refuses_missing: bool,
    /,
) -> tuple[_Bytes | None, int]:
    """Each row's `Fate`, or None if all are used, and how many are.

    Each of the `predictions` and `others` is a mask of the rows that lack a value, or floats of which NaN is missing.
    """

def copy_used_rows(values: NDArray[np.generic], fates: _Bytes, kept: NDArray[np.generic], /) -> None: ...
def within(values: object, low: float, high: float, /) -> bool:
    """Whether these are contiguous floats that all lie in [low, high], and none is NaN."""

class SortedChunk: ...

class Tasks:
    def help(self) -> None:
        """Work on them until every one has been taken. Any number of threads may, without the store's lock."""
    def finish(self) -> None:
        """Likewise, and then wait for the other threads to end theirs."""

class Store:
    """The rows of an accumulator's cells. Only a settled one may be used by several threads, and only to read it.

    The exceptions are `offer`, `sort_chunk` and helping with a `compaction`, which any thread may do at any time.
    A call that changes it does all that it was asked to, or nothing.
    """

    # The caller's own facts about the rows. They change in the same call as the rows.
    header: Any
    # The cells that were ever numbered, and how many of those have expired.
    size: int
    expired_cells: int
    # Rows.
    used: int
    skipped: int
    expired: int
    # Some key starts with a bracket.
    may_have_bands: bool
    # Seconds since 1970.
    newest: int
    horizon: int
    # Of a settled store: a budget has coarsened some cell.
    is_coarsened: bool
    # If it has a `whole`, that counts the same rows.
    agrees_with_whole: bool
    # It has no keys, no time and no clusters.
    has_one_cell: bool
    compaction: Tasks | None
    # A writer has had to wait for a compaction, so chunks should be summarised as they are sorted.
    is_behind: bool

    def __init__(
        self,
        recipe: Recipe,
        is_keyed: bool,
        is_timed: bool,
        header: object,
        /,
        is_clustered: bool = False,
        budget: Budget = ...,
    ) -> None: ...
    def expect(
        self,
        numbers: tuple[float, float],
        texts: tuple[object, object],
        classes: tuple[int, _Integers],
        key_names: tuple[str, ...],
        max_keys: int,
        lock: threading.Lock,
        /,
    ) -> None:
        """What `offer` needs. The first two are the labels of a binary kind's classes 0 and 1.

        `classes` are a multiclass kind's: an integer label, and the ids of that and the next integers.
        """
    def expect_nothing(self) -> None:
        """`offer` then declines all rows, as it does in a new store or a copy."""
    def offer(
        self,
        first: object,
        second: object,
        weight: object,
        /,
        by: object = None,
        moment: tuple[int, int, int] | None = None,
    ) -> bool:
        """Add numbers or contiguous NumPy arrays as they are, if every row is used. False if they need any more care.

        It takes the lock itself. A store with keys or time takes only one row, with a dict of its keys, and with the
        start of its pane, its time, and the latest horizon that a row of that pane can bring.
        """
    def limits(self, newest: int, horizon: int, expiring: _Integers, max_keys: int, budget: Budget, /) -> Limits:
        """`expiring` are the cells that lie before the new horizon."""
    def add(self, columns: _Columns, rows: int, fates: _Bytes | None, header: object, /) -> None:
        """For a store of one cell. The `columns` hold the used ones of these `rows`: first, second and weights.

        Multiclass labels come as two pairs: each row's code, and each code's class id.
        """
    def sort_chunk(
        self,
        columns: _Columns,
        rows: int,
        fates: _Bytes | None,
        panes: _Integers | None,
        keys: Sequence[tuple[_Integers | None, _Integers | None, _Bytes | None]],
        clusters: tuple[_Integers | None, _Integers | None, _Bytes | None] | None,
        summarises: bool,
        /,
    ) -> SortedChunk:
        """For any other store: a copy of the rows, sorted by cell. It changes nothing, and needs no lock.

        A key column is integers alone, or codes with the offsets and bytes of the texts that they pick, or a text
        for each row. So are the `clusters`.
        """
    def commit(self, chunk: SortedChunk, limits: Limits, header: object, /) -> bool:
        """Add its rows. False if there would be too many keys. This and the next two may start a `compaction`."""
    def merge(self, others: Sequence[Store], limits: Limits, header: object, /) -> bool:
        """Likewise for the cells of other stores, which must be settled."""
    def merge_cells(
        self,
        other: Store,
        cells: _Integers,
        key_columns: Sequence[int],
        panes: _Integers | None,
        limits: Limits,
        header: object,
        /,
    ) -> bool:
        """Likewise for some cells. Their keys keep only the `key_columns`, if any, and they move to the `panes`."""
    def finish_compaction(self, threads: int, /) -> None: ...
    def settle(self, threads: int, /) -> None:
        """Needed before `read` and `encode`. It starts further threads only for much work, and waits for them."""
    def copy(self) -> Store: ...
    def whole(self) -> Store | None:
        """A copy of the one cell that has all the rows at full resolution, if the budget has called for one."""
    def bucket_limits(self, cells: _Integers, /) -> _Integers:
        """The limit to which a budget has coarsened each cell's histograms, or else 0."""
    def addresses(self, first: int, /) -> tuple[_Integers, _Integers, NDArray[np.uint64], NDArray[np.uint64]]:
        """From that cell on, each cell's pane, key, used rows and skipped rows. An expired cell has no rows."""
    def unscored_rows(self, cells: _Integers, /) -> NDArray[np.uint64]: ...
    def used_rows(self, cells: _Integers, /) -> NDArray[np.uint64]: ...
    def groups(self, cells: _Integers, /) -> _Integers:
        """Each cell's group of clusters."""
    def keys_in_order(self) -> _Integers: ...
    def key_texts(self, column: int, keys: _Integers, /) -> tuple[_Integers, _Bytes]:
        """Offsets and bytes, as Arrow lays text out."""
    def read_counts(self, members: _Integers, firsts: _Integers, lasts: _Integers, /) -> tuple[_Counts, ...]:
        """For each run of cells ``members[first:last]``: its used, skipped, unscored, blank and ungraded rows, and
        whether it is weighted. The next three read the other parts of each run's summary, as `Summaries` names them.
        """
    def read_sums(
        self, members: _Integers, firsts: _Integers, lasts: _Integers, /
    ) -> tuple[list[Exacts], _Floats, _Bytes]: ...
    def read_histograms(
        self, members: _Integers, firsts: _Integers, lasts: _Integers, expected_buckets: int, /
    ) -> tuple[tuple[_Floats, _Integers], tuple[_Floats, _Integers]]: ...
    def read_pairs(
        self, members: _Integers, firsts: _Integers, lasts: _Integers, /
    ) -> tuple[_Integers, _Integers, _Floats]: ...
    def encode(self, class_ids: _Integers, is_complete: bool, threads: int, /) -> _Blocks:
        """The stored form of the cells. Unless it `is_complete`, it lacks the repeated scores and the whole."""
    def decode(
        self,
        data: _Bytes,
        panes: _Integers,
        offsets: _Integers,
        key_columns: int,
        class_ids: _Integers,
        sums: int,
        version: int,
        wanted: Mapping[int, Set[str]],
        /,
    ) -> None:
        """Add the cells in these blocks of format 2 or 3. After Malformed, the store is of no more use.

        Each summary has this many of the recipe's `sums`, and any others are undefined. Format 3 lets it pass over
        the cells that lack one of the `wanted` texts in some key column.
        """

class Exacts:
    """A column of exact numbers. One of length 1 stands for its number in every row."""

    def __init__(self, values: _Floats, /) -> None: ...
    def plus(self, other: Exacts, /) -> Exacts: ...
    def minus(self, other: Exacts, /) -> Exacts: ...
    def times(self, other: Exacts, /) -> Exacts: ...
    def over(self, other: Exacts, /) -> _Floats: ...
    def root_over(self, other: Exacts, /) -> _Floats: ...
    def signs(self) -> _Floats: ...

# In the next six, histogram i is the rows of `buckets` from offsets[i] up to offsets[i + 1]. auc.h names the
# columns of each result.
def rank(
    buckets: _Floats,
    offsets: _Integers,
    ties: _Floats,
    tie_offsets: _Integers,
    tier: tuple[float, float, float, float] | None,
    /,
) -> _Floats: ...
def weigh(buckets: _Floats, offsets: _Integers, /) -> _Floats: ...
def count_edges(buckets: _Floats, offsets: _Integers, /) -> _Floats: ...
def pool_violators(buckets: _Floats, offsets: _Integers, /) -> tuple[_Floats, _Integers]: ...
def calibration_errors(
    buckets: _Floats,
    offsets: _Integers,
    crowds: _Floats,
    crowd_offsets: _Integers,
    inner_edges: _Floats,
    logits: bool,
    shift: float,
    /,
) -> _Floats: ...
def bucket_probabilities(
    buckets: _Floats,
    offsets: _Integers,
    crowds: _Floats,
    crowd_offsets: _Integers,
    inner_edges: _Floats,
    logits: bool,
    shift: float,
    /,
) -> _Floats: ...
def count_below(values: _Floats, offsets: _Integers, limits: _Floats, or_equal: bool, /) -> _Integers:
    """For each ascending run of values, and each limit in its row of `limits`: how many values lie below it."""

def search_runs(
    values: _Floats, offsets: _Integers, limits: _Floats, limit_offsets: _Integers, which: _Integers, /
) -> _Integers:
    """Each ascending run i of limits is sought in the ascending run ``which[i]`` of values.

    Gives, for each limit, the place of the first value that is not below it, or else the end of that run.
    """

def score_queries(scores: _Floats, gains: _Floats, offsets: _Integers, ks: _Integers, discounts: _Floats, /) -> _Floats:
    """Query i is the items from offsets[i] up to offsets[i + 1], in any order. An item with a gain is relevant.

    A NaN score means that the item was not retrieved, and a NaN gain that it has no grade.
    The result has a column for each query. Its rows are the relevant items, the items that the AUC is of (0 if there
    is no AUC), average precision, reciprocal rank and AUC. Then come NDCG, precision, recall, hit rate, average
    precision and reciprocal rank at each k in turn. `discounts` start at the first place.
    """

def log(values: _Floats, /) -> _Floats:
    """With the same bits on every processor, as a term of a sum must have."""

def exp(values: _Floats, /) -> _Floats:
    """With the same bits on every processor. It is 0 under -708, and infinite over 709."""

def binary_losses(scores: _Floats, classes: _Bytes, logits: bool, /) -> _Floats:
    """Two rows: each score's log loss and its squared error."""

def multiclass_losses(matrix: _Floats, actual: _Integers, classes: int, logits: bool, /) -> _Floats:
    """Three rows: the log loss and squared error of each row of a flattened matrix, and its class's rank from 0."""

def hash_texts(offsets: _Integers, data: _Bytes, /) -> NDArray[np.uint64]:
    """The FNV-1a hash of each text."""

def instruction_sets() -> list[str]:
    """The instruction sets that this machine can run, fastest first."""

def use_instruction_set(name: str, /) -> None: ...
def scan_records(
    text: NDArray[np.uint8], dialect: tuple[str, str, str], last: bool, /
) -> tuple[int, int, bool, int | None]:
    """The length of the whole records, their line ends, whether they need normalizing, and a broken quote's position.

    A dialect is the delimiter, the quote and the escape, with NUL for a mark that the text does not use.
    """

def normalize_records(text: NDArray[np.uint8], dialect: tuple[str, str, str], /) -> tuple[bytes, bytes, bytes]:
    """The text without padding, escapes or blank records, and as int64 each record's first line and number of cells."""

def find_swallowed_rows(
    text: NDArray[np.uint8], dialect: tuple[str, str, str], is_number: Sequence[bool], /
) -> int | None:
    """The position of a quoted cell whose lines look like whole rows. `is_number` has an entry for each column."""
