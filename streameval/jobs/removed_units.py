"""What becomes of the saved rows of files that the source no longer has."""

from collections.abc import Sequence

from streameval.inputs.errors import InputError, warn
from streameval.jobs.state_folder import StateFolder
from streameval.jobs.units import Unit, folder_of_part
from streameval.storage.manifest import SavedUnit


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
            f"{folder.path} has the rows of files that the source no longer has: {folder.listed(gone + shrunk)}. If "
            'old files were deleted and their rows should still count, use --removed keep (removed="keep"). If they '
            "were renamed or replaced, or are no longer wanted, use --removed drop"
        )
    if removed != "keep":
        return []
    if lost := [saved for saved in gone if not folder.holds(saved.state)]:
        warn(f"the rows of {folder.listed(lost)} no longer count, since the folder has lost their states too")
    gone = [saved for saved in gone if folder.holds(saved.state)]
    _require_same_grouping(folder, gone, present)
    for saved in shrunk:
        _require_nothing_new(folder, saved, present[saved.name])
    return [saved._replace(is_kept=True) for saved in gone + shrunk]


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
            f"the source is named in another way, which groups the part files of {folder.listed(regrouped)} "
            "differently, so their rows would count twice; name it as before, or use --removed drop"
        )
