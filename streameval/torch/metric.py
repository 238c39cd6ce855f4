"""An accumulator as a ``torchmetrics.Metric``.

The rows live in the accumulator, and no state is declared with ``add_state``. So ``.to()`` cannot round them, and a
``MetricCollection``, which groups metrics whose declared states look alike, never groups two of these. In return this
class does what torchmetrics would do with such states: reset, sync, merge, save and load. The underscore names that it
shares with its base class are torchmetrics' hooks and caches; Lightning reads `_forward_cache` too.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Generic, TypeVar, cast

import numpy as np

from streameval import storage
from streameval.accumulators.accumulator import Accumulator, described, description_of, snapshot_of, store_of
from streameval.inputs.errors import ArgumentsError, MergeError, quoted
from streameval.inputs.extras import require
from streameval.jobs.group_runs import Hashes
from streameval.jobs.torch import all_reduce
from streameval.results.members import metric_name
from streameval.results.metric import Better
from streameval.state.store import Store
from streameval.torch.callers import caller
from streameval.torch.groups import TIME_OPTIONS, GroupBuffer
from streameval.torch.names import R, checked_names, own_accumulator, reported
from streameval.torch.repeats import without_repeat
from streameval.torch.shapes import Rows, as_rows

torch = require("torch", "torch")
torchmetrics = require("torchmetrics", "torch")

# The key in a checkpoint. Its value is a tensor of bytes, which ``torch.load`` accepts under `weights_only`.
_STATE = "state"
# Beside it, the hashes of a ranking's groups, so that none is counted both before and after the checkpoint.
_GROUPS = "groups"
# And the rank that saved it, unless that was rank 0.
_RANK = "rank"

F = TypeVar("F")


def _uncompiled(method: F) -> F:
    """``torch.compile`` would replace NumPy's operations with its own, whose arrays the kernel refuses."""
    return cast(F, torch.compiler.disable(method))


class Metric(torchmetrics.Metric, Generic[R]):  # type: ignore[misc, name-defined]
    """One number of an accumulator's result as a tensor, or several as a dict of tensors.

    If over 1% of the rows lack a prediction, as when a model diverges, the numbers are NaN, with a warning.
    ``.to()`` sets only the device of the answers. A ranking's group cannot go on after a checkpoint is loaded, and
    to find one that is split between ranks, a sync sends each rank eight bytes for every key.

    Args:
        accumulator: An empty one, of which the metric keeps its own copy as `accumulator`.
        names: As a rule names them: "auc", "macro.f1" or "recall@0.5". A list gives a dict.
        process_group: The ranks that `compute` merges; by default, all.
        sync_on_compute: False scores each rank's rows alone.
        compute_with_cache: Whether `compute` repeats its answer, without a sync, until this rank's next `update`.
        drop_repeats: Under Lightning, whether to leave out the samples that a ``DistributedSampler`` repeats.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        accumulator: Accumulator[R],
        names: str | Iterable[str],
        *,
        process_group: object = None,
        sync_on_compute: bool = True,
        compute_with_cache: bool = True,
        drop_repeats: bool = True,
    ) -> None:
        super().__init__(
            process_group=process_group, sync_on_compute=sync_on_compute, compute_with_cache=compute_with_cache
        )
        # This rank's rows, but for those that `_groups` holds back.
        self._added = own_accumulator(accumulator)
        self._groups = GroupBuffer()
        # The settings as they were given. A pickled accumulator no longer tells whether its threshold was chosen.
        self._description = description_of(accumulator)
        # Every rank's rows, between `sync` and `unsync`.
        self._synced: Accumulator[R] | None = None
        self._names = checked_names(names, accumulator)
        about = snapshot_of(accumulator).about
        self._directions = {about.metric(metric_name(name)).better for name in self._names}
        self._gives_dict = not isinstance(names, str)
        self._drops_repeats = drop_repeats
        self._is_saved = False
        # The rank whose rows were loaded from a checkpoint, until the next reset.
        self._loaded_rank: int | None = None
        # A compute group that is declared by hand raises the update count of its members, but gives them no rows.
        self._has_own_updates = False

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self._added = described(self._description).merge(self._added)

    @property
    def accumulator(self) -> Accumulator[R]:
        """This rank's rows."""
        held = self._groups.held()
        return self._added if held is None else self._added.copy().update(**held)

    @property
    def higher_is_better(self) -> bool | None:
        """None if the names disagree, or if neither direction is better."""
        directions = self._directions
        return directions == {Better.HIGHER} if directions in ({Better.HIGHER}, {Better.LOWER}) else None

    @_uncompiled
    def update(self, preds: object, target: object = None, **columns: object) -> None:
        """Add a batch: (N, ...) for one value a row, and (N, C, ...) for classes, labels or quantiles.

        `columns` are the accumulator's further arguments, such as `weight` or `by`, for each row or each sample.
        """
        self._has_own_updates = True
        if not _can_be_resampled({"target": target, **columns}) and caller(".wrappers.bootstrapping.update"):
            raise ArgumentsError(
                "BootStrapper resamples only tensors, and breaks up groups; pass tensors, and a ranking as matrices"
            )
        rows = self._rows(preds, target, columns)
        if self._drops_repeats and self.distributed_available_fn():
            rows = without_repeat(rows, next(iter(store_of(self._added).kind.inputs)), preds)
        if rows.get("group") is not None:
            # This refuses a bad batch before any of its rows is held back.
            self._added.empty().update(**rows)
            rows = self._groups.add(rows)
        self._added.update(**rows)

    @_uncompiled
    def forward(self, preds: object, target: object = None, **columns: object) -> Any:
        """Add a batch, and return the value of that batch alone on this rank."""
        self.update(preds, target, **columns)
        # The rows go in twice, since a merge into the epoch would copy all its histograms every few batches.
        self._forward_cache = self._tensors(self._added.empty().update(**self._rows(preds, target, columns)))
        return self._forward_cache

    @_uncompiled
    def compute(self) -> Any:
        """The value of all rows so far. In a process group every rank must call this, even one without rows."""
        if self.update_called and not self._has_own_updates:
            raise ArgumentsError("this metric cannot share another's rows; take it out of compute_groups")
        return self._tensors(self._scored)

    @_uncompiled
    def result(self, *, confidence: float = 0.95) -> R:
        """The accumulator's whole result, with bounds, intervals, notes and plots. It syncs as `compute` does."""
        should_sync = self.sync_on_compute and self._synced is None
        with self.sync_context(should_sync=should_sync, should_unsync=should_sync):
            scored = self._scored
        return scored.compute(confidence=confidence)

    def reset(self) -> None:
        if caller("torchmetrics.metric._forward_full_state_update"):
            raise ArgumentsError(
                "calling a wrapper such as MinMaxMetric or BootStrapper makes it forget the earlier batches; "
                "use its update and compute"
            )
        super().reset()
        self._added.reset()
        self._groups = GroupBuffer()
        self._synced = self._loaded_rank = None
        self._has_own_updates = False

    def merge_state(self, incoming_state: "Metric[R]") -> None:
        """Add the rows of another metric, which stays as it is."""
        if not isinstance(incoming_state, Metric):
            raise MergeError(f"merge_state takes another streameval.torch.Metric, not {quoted(incoming_state)}")
        merged = self._added + incoming_state.accumulator
        if self._groups.seen.add(incoming_state._groups.seen.members()) is not None:
            raise MergeError("a group has rows in both metrics; give each group a key of its own, and to one metric")
        self._go_on_from(merged)

    def unsync(self, should_unsync: bool = True) -> None:
        super().unsync(should_unsync)
        if should_unsync:
            self._synced = None

    def persistent(self, mode: bool = False) -> None:
        """Whether `state_dict` holds the rows so far. As with any of torchmetrics' metrics, at first it does not."""
        self._is_saved = mode

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        destination = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)
        if self._is_saved:
            destination[prefix + _STATE] = torch.from_numpy(np.frombuffer(self._scored.to_bytes(), np.uint8).copy())
            if len(groups := self._groups.seen.members()):
                destination[prefix + _GROUPS] = torch.from_numpy(groups.view(np.int64))
            if self.distributed_available_fn() and (rank := torch.distributed.get_rank()):
                destination[prefix + _RANK] = torch.tensor(rank)
        return destination

    def extra_repr(self) -> str:
        return f"{self.accumulator!r}, {self._names if self._gives_dict else self._names[0]!r}"

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: object) -> None:
        if prefix + _STATE in state_dict:
            saved = storage.from_bytes(state_dict.pop(prefix + _STATE).numpy(force=True).tobytes())
            # The merge refuses a state that has other settings.
            self._go_on_from(self._added.empty().merge(saved))
            self._groups = GroupBuffer()
            rank = int(state_dict.pop(prefix + _RANK, 0))
            self._loaded_rank = rank if store_of(saved).rows_seen else None
        if prefix + _GROUPS in state_dict:
            self._groups.seen.add(state_dict.pop(prefix + _GROUPS).numpy(force=True).view(np.uint64))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _sync_dist(self, dist_sync_fn: object = None, process_group: object = None) -> None:
        group = process_group or self.process_group
        total = all_reduce(self.accumulator, group)
        # Every rank sees the same, so all refuse or none does.
        ranks: list[Any] = [None] * torch.distributed.get_world_size(group)
        torch.distributed.all_gather_object(ranks, (self._loaded_rank, self._groups.seen.members()), group)
        loaded = [rank for rank, _ in ranks if rank is not None]
        if len(set(loaded)) < len(loaded):
            raise MergeError(
                "several ranks loaded one rank's rows from a checkpoint, and would each count them; "
                "let each rank save and load its own, or call reset() after loading"
            )
        if Hashes().add(np.concatenate([hashes for _, hashes in ranks])) is not None:
            raise MergeError(
                "a group has rows on several ranks; keep each group on one rank, with a key that no other rank uses"
            )
        self._synced = total

    def _filter_kwargs(self, **given: object) -> dict[str, object]:
        """This member's share of a collection's keywords. A likely misspelling is kept, so that `update` refuses it."""
        keywords = _keywords(store_of(self._added))
        taken, absent = ["preds", "target", *keywords], [name for name in keywords if name not in given]
        return {name: value for name, value in given.items() if name in taken or get_close_matches(name, absent)}

    def _reduce_states(self, incoming_state: object) -> None:
        raise ArgumentsError(
            "Running keeps only states that are tensors, and this metric's rows are in an accumulator; "
            "use Windowed(accumulator, ...) and read the windows from result()"
        )

    @property
    def _scored(self) -> Accumulator[R]:
        """The merge gives synced rows the settings as they were given."""
        return self.accumulator if self._synced is None else self._added.empty().merge(self._synced)

    def _go_on_from(self, accumulator: Accumulator[R]) -> None:
        super().reset()
        self._added, self._synced = accumulator, None
        self._update_count = 1
        self._has_own_updates = True

    def _rows(self, preds: object, target: object, columns: Rows) -> Rows:
        kind = store_of(self._added).kind
        names = list(kind.inputs)[:2]
        positional = [preds] if target is None else [preds, target]
        if len(positional) != len(names):
            found = "no target" if target is None else "a target too"
            raise ArgumentsError(f"this accumulator takes {' and '.join(names)}, but got {found}")
        return as_rows(kind, columns | dict(zip(names, positional, strict=True)), matrix_axis=1)

    def _tensors(self, accumulator: Accumulator[R]) -> Any:
        # Apple's GPUs have no float64.
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        numbers = reported(accumulator.compute(), self._names)
        tensors = {name: torch.tensor(value, dtype=dtype, device=self.device) for name, value in numbers.items()}
        return tensors if self._gives_dict else tensors[self._names[0]]


def _keywords(store: Store) -> list[str]:
    """Those that the accumulator's ``update`` takes after its first two inputs."""
    keywords = ["weight", *list(store.kind.inputs)[2:]]
    if store.max_keys is not None:
        keywords.append("by")
    if store.is_clustered:
        keywords.append("cluster")
    return keywords if store.timeline is None else [*keywords, "time", *TIME_OPTIONS]


def _can_be_resampled(columns: Mapping[str, object]) -> bool:
    return columns.get("group") is None and all(
        _can_be_resampled(values) if isinstance(values, Mapping) else torch.is_tensor(values) or np.isscalar(values)
        for values in columns.values()
        if values is not None
    )
