"""What becomes of the saved rows of files that the source no longer has."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from streameval.inputs.errors import InputError, listed, warn
from streameval.jobs.state_folder import StateFolder
from streameval.jobs.units import Unit, folder_of_part
from streameval.sources.options import Allow
from streameval.storage.manifest import SavedUnit

_NAMED_UNITS = 5


def kept_units(folder: StateFolder, units: Sequence[Unit], removed: str | None) -> list[SavedUnit]:
    """The saved units that are to count as they are, although some or all of their files have gone."""
    present = {unit.name: unit for unit in units}
    gone = [saved for name, saved in folder.units.items() if name not in present]
    shrunk = [
        saved
        for name, saved in folder.units.items()
        if name in present and _has_shrunk(saved, present[name]) and folder.holds(saved.state)
    ]
    if removed is None and (gone or shrunk):
        raise InputError(
            f"{folder.path} has the rows of files that the source no longer has: {_listed(folder, gone + shrunk)}. If "
            'old files were deleted and their rows should still count, use --removed keep (removed="keep"). If they '
            "were renamed or replaced, or are no longer wanted, use --removed drop"
        )
    if removed != "keep":
        return []
    if lost := [saved for saved in gone if not folder.holds(saved.state)]:
        warn(f"the rows of {_listed(folder, lost)} no longer count, since the folder has lost their states too")
    gone = [saved for saved in gone if folder.holds(saved.state)]
    _require_same_grouping(folder, gone, present)
    for saved in shrunk:
        _require_nothing_new(folder, saved, present[saved.name])
    return [saved._replace(is_kept=True) for saved in gone + shrunk]


def with_kept(
    folder: StateFolder, present: Iterable[SavedUnit], kept: Sequence[SavedUnit], allows_overlap: bool
) -> Iterator[SavedUnit]:
    """The present units, and then those of the kept ones that were not merely renamed."""
    marks: set[Hashable] = set()
    news = []
    for unit in present:
        yield unit
        is_new = unit.name not in folder.units or unit.files != folder.units[unit.name].files
        marks.update(_marks(unit, is_new))
        if is_new and unit.rows:
            news.append(unit)
    kept = [unit for unit in kept if marks.isdisjoint(_marks(unit, True))]
    if not allows_overlap:
        _refuse_replacement(folder, kept, news)
    yield from kept


def _marks(unit: SavedUnit, is_new: bool) -> Iterator[Hashable]:
    """Two units that share one of these have the same rows. An equal state alone may be chance, in a small file."""
    span, times = unit.span and tuple(unit.span), tuple(sorted(time for _, time in unit.files.values()))
    yield unit.digest, times
    if span:
        yield unit.digest, span
    # With fractional weights, two states of the same rows may differ by rounding. Files that were there together may
    # well have been written at one time, for one day.
    if span and is_new:
        yield unit.rows, span, times


def _refuse_replacement(folder: StateFolder, kept: Sequence[SavedUnit], news: Sequence[SavedUnit]) -> None:
    """Retention deletes old days while new ones come. A correction, a compaction or a split brings the same days."""
    # One new unit may replace several, so those pairs come first.
    pairs = [*((old, new) for new, old in _lookalikes(news, kept)), *_lookalikes(kept, news)]
    if not pairs:
        return
    old, new = pairs[0]
    replaced = [it for it in kept if it is old or (it.span and new.span and it.may_overlap(*new.span))]
    states = " ".join(str(folder.path / unit.state) for unit in replaced)
    raise InputError(
        f"{folder.shown(new.name)} looks like a replacement for {_listed(folder, replaced)}, so keeping those rows "
        f"would count them twice. If the rows differ, use {Allow.SAME_TIMES.flag}. If no file that has gone is still "
        f"wanted, use --removed drop. Otherwise delete {states}"
    )


def _lookalikes(units: Sequence[SavedUnit], others: Sequence[SavedUnit]) -> Iterator[tuple[SavedUnit, SavedUnit]]:
    """Each unit that has the state of another, or that starts with one and ends with one; and that other."""
    by_digest = {other.digest: other for other in others}
    by_start = {other.span[0]: other for other in others if other.span}
    ends = {other.span[1] for other in others if other.span}
    for unit in units:
        if unit.digest in by_digest:
            yield unit, by_digest[unit.digest]
        elif unit.span and unit.span[0] in by_start and unit.span[1] in ends:
            yield unit, by_start[unit.span[0]]


def _has_shrunk(saved: SavedUnit, unit: Unit) -> bool:
    """Whether a folder has lost some parts and kept others. One that was written again keeps none as it was."""
    remaining = saved.files.keys() & unit.stamps.keys()
    is_continued = any(saved.is_kept or saved.files[name] == unit.stamps[name] for name in remaining)
    return is_continued and len(remaining) < len(saved.files)


def _require_nothing_new(folder: StateFolder, saved: SavedUnit, unit: Unit) -> None:
    if any(saved.files.get(name) != stamp for name, stamp in unit.stamps.items()):
        raise InputError(
            f"{folder.shown(unit.name)} has lost some part files while others are new or changed, and its one state "
            "cannot keep the rows of just the lost ones; that needs a folder for each day. To give up those rows and "
            f"count the files as they are now, delete {folder.path / saved.state}"
        )


def _require_same_grouping(folder: StateFolder, gone: Sequence[SavedUnit], present: dict[str, Unit]) -> None:
    folders_of_parts = set(map(folder_of_part, present))
    if regrouped := [it for it in gone if it.name in folders_of_parts or folder_of_part(it.name) in present]:
        raise InputError(
            f"the source is named in another way, which groups the part files of {_listed(folder, regrouped)} "
            "differently, so their rows would count twice; name it as before, or use --removed drop"
        )


def _listed(folder: StateFolder, units: Sequence[SavedUnit]) -> str:
    return listed((folder.shown(unit.name) for unit in units), _NAMED_UNITS)
