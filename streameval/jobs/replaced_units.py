"""Tells a unit that was deleted for its age from one whose rows are still there under another name."""

from collections.abc import Hashable, Iterable, Iterator, Sequence, Set

from streameval.inputs.errors import InputError
from streameval.jobs.state_folder import StateFolder
from streameval.jobs.units import folder_of_part
from streameval.sources.options import Allow
from streameval.storage.manifest import SavedUnit


def with_kept(
    folder: StateFolder, present: Iterable[SavedUnit], kept: Sequence[SavedUnit], allows_lookalikes: bool
) -> Iterator[SavedUnit]:
    """The present units, and then those of the kept ones that were not merely renamed."""
    new: list[SavedUnit] = []
    unchanged: list[SavedUnit] = []
    for unit in present:
        yield unit
        earlier = folder.units.get(unit.name)
        (unchanged if earlier and earlier.files == unit.files else new).append(unit)
    proofs = {proof for unit in unchanged for proof in _proofs(unit)}
    proofs.update(proof for unit in new for proof in (*_proofs(unit), *_proofs_among_new(unit)))
    kept = [unit for unit in kept if proofs.isdisjoint([*_proofs(unit), *_proofs_among_new(unit)])]
    if not allows_lookalikes:
        _refuse_replacement(folder, kept, [unit for unit in new if unit.rows], unchanged)
    yield from kept


def _proofs(unit: SavedUnit) -> Iterator[Hashable]:
    """Two units that share one of these have the same rows. An equal state alone may be chance, in a small file."""
    yield unit.digest, _times(unit)
    if unit.span:
        yield unit.digest, tuple(unit.span)


def _proofs_among_new(unit: SavedUnit) -> Iterator[Hashable]:
    """With fractional weights, two states of the same rows may differ by rounding, so this does without the digest.

    It proves nothing of units that were there together, which one job may have written at one time for one day.
    """
    if unit.span:
        yield unit.rows, tuple(unit.span), _times(unit)


def _times(unit: SavedUnit) -> tuple[int, ...]:
    return tuple(sorted(time for _, time in unit.files.values()))


def _refuse_replacement(
    folder: StateFolder, kept: Sequence[SavedUnit], new: Sequence[SavedUnit], unchanged: Sequence[SavedUnit]
) -> None:
    # The folders that still have a part as it was, and so were not written again.
    continued = {folder_of_part(unit.name) for unit in unchanged}
    # A new unit may stand for several old ones, or several new ones for an old one.
    suspects = [*_lookalikes(new, kept, continued), *((unit, old) for old, unit in _lookalikes(kept, new, continued))]
    if not suspects:
        return
    unit, first = suspects[0]
    signs = set(_signs(unit, continued))
    replaced = [
        old for old in kept if old is first or signs.intersection(_signs(old, continued)) or _overlap(old, unit)
    ]
    states = " ".join(str(folder.path / old.state) for old in replaced)
    raise InputError(
        f"{folder.shown(unit.name)} looks like a replacement for {folder.listed(replaced)}, so keeping those rows "
        f"would count them twice. If the rows differ, use {Allow.LOOKALIKES.flag}. If no file that has gone is still "
        f"wanted, use --removed drop. Otherwise delete {states}"
    )


def _overlap(one: SavedUnit, other: SavedUnit) -> bool:
    return one.span is not None and other.span is not None and one.may_overlap(*other.span)


def _lookalikes(
    units: Sequence[SavedUnit], others: Sequence[SavedUnit], continued: Set[str | None]
) -> Iterator[tuple[SavedUnit, SavedUnit]]:
    """Each unit that shares a sign with one of the others, or starts with one and ends with one; and that other.

    Retention deletes old days while new ones come. A correction, a compaction or a split brings the same days.
    """
    by_sign = {sign: other for other in others for sign in _signs(other, continued)}
    by_start = {other.span[0]: other for other in others if other.span}
    ends = {other.span[1] for other in others if other.span}
    for unit in units:
        yield from ((unit, by_sign[sign]) for sign in _signs(unit, continued) if sign in by_sign)
        if unit.span and unit.span[0] in by_start and unit.span[1] in ends:
            yield unit, by_start[unit.span[0]]


def _signs(unit: SavedUnit, continued: Set[str | None]) -> Iterator[Hashable]:
    """Two units that share one of these may be the same: a state, a file, or a folder that was written again."""
    yield unit.digest
    yield from map(tuple, unit.files.values())
    if unit.span is None and (parent := folder_of_part(unit.name)) and parent not in continued:
        yield "parts", parent
