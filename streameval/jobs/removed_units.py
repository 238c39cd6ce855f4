"""What becomes of the saved rows of files that the source no longer has."""

from collections.abc import Sequence

from streameval.inputs.errors import InputError, listed, warn
from streameval.jobs.state_folder import StateFolder
from streameval.jobs.units import Unit, folder_of_part
from streameval.storage.manifest import SavedUnit

_NAMED_UNITS = 5


def kept_units(folder: StateFolder, units: Sequence[Unit], removed: str | None) -> list[SavedUnit]:
    """The saved units that are to count as they are, although some or all of their files have gone."""
    present = {unit.name: unit for unit in units}
    gone = [saved for saved in folder.units.values() if saved.name not in present]
    if gone and removed is None:
        raise InputError(
            f"{folder.path} has the rows of {_listed(folder, gone)}, which the source no longer has. If old files were "
            'deleted and their rows should still count, use --removed keep (removed="keep"). If they were renamed or '
            "replaced, or are no longer wanted, use --removed drop"
        )
    if removed != "keep":
        return []
    if lost := [saved for saved in gone if not folder.holds(saved.state)]:
        warn(f"the rows of {_listed(folder, lost)} no longer count, since the folder has lost their states too")
    held = [saved for saved in folder.units.values() if folder.holds(saved.state)]
    _require_same_grouping(folder, [saved for saved in held if saved.name not in present], present)
    return [saved for saved in held if saved.name not in present or _has_shrunk(folder, saved, present[saved.name])]


def _require_same_grouping(folder: StateFolder, gone: Sequence[SavedUnit], present: dict[str, Unit]) -> None:
    folders_of_parts = set(map(folder_of_part, present))
    if regrouped := [it for it in gone if it.name in folders_of_parts or folder_of_part(it.name) in present]:
        raise InputError(
            f"the source is named in another way, which groups the part files of {_listed(folder, regrouped)} "
            "differently, so their rows would count twice; name it as before, or use --removed drop"
        )


def _has_shrunk(folder: StateFolder, saved: SavedUnit, unit: Unit) -> bool:
    """Whether a folder has lost parts and kept others. One that was written again keeps none as it was."""
    unchanged = saved.files.items() & unit.stamps.items()
    if not unchanged or saved.files.keys() <= unit.stamps.keys():
        return False
    if len(unchanged) < len(unit.stamps):
        raise InputError(
            f"{folder.shown(unit.name)} has lost some part files and gained others, and its one state cannot keep the "
            f"rows of just the lost ones; to count the files as they are now, delete {folder.path / saved.state}"
        )
    return True


def _listed(folder: StateFolder, units: Sequence[SavedUnit]) -> str:
    return listed((folder.shown(unit.name) for unit in units), _NAMED_UNITS)
