"""An incremental job: it scores only the units that are new or have changed, and merges the states of all."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streameval import storage
from streameval.accumulators.accumulator import Accumulator, description_of, digest_of, store_of, with_settings
from streameval.inputs import settings
from streameval.inputs.defaults import Default
from streameval.inputs.errors import InputError
from streameval.jobs.columns import Columns
from streameval.jobs.executors import Accumulators, AddChunk, Threads, is_on_engine
from streameval.jobs.fold import thread_count
from streameval.jobs.opening import Query
from streameval.jobs.query import merged_states
from streameval.jobs.removed_units import kept_units
from streameval.jobs.replaced_units import with_kept
from streameval.jobs.state_folder import StateFolder, fixed_settings
from streameval.jobs.unit_groups import group_hashes, refusing_shared_groups, save_groups
from streameval.jobs.units import Unit, units_of
from streameval.options.job import JobOptions
from streameval.options.shared import FormatOptions
from streameval.sources.chunks import Chunk
from streameval.sources.files.paths import is_remote, would_find
from streameval.sources.frames import is_frame
from streameval.sources.options import Allow
from streameval.sources.source import ProgressListener, Source
from streameval.storage.manifest import MANIFEST, Manifest, SavedUnit

# With this, a day of 50 slices takes under 2 MB.
UNIT_BUDGET = 32_768
_OPTION = "save_each (--save-each)"
_NEEDS_FILES = f"{_OPTION} keeps a state for each file, so it needs files that can be read again"


def require_incremental(source: object, options: JobOptions) -> None:
    """Raises InputError if the options, or the sort of source, mean that no file can be scored alone."""
    if not isinstance(options.save_each, str | os.PathLike) or is_remote(os.fspath(options.save_each)):
        raise InputError(f"{_OPTION} writes to a local folder; afterwards that can be copied to a bucket and queried")
    if options.removed is not None:
        settings.choice(options.removed, "removed", ("keep", "drop"))
    if options.is_join:
        raise InputError(
            f"{_OPTION} scores each file alone, but in a join its labels may be in any other file, and may come "
            "later; write the joined rows to a file for each day, and score those"
        )
    if isinstance(source, Query):
        raise InputError(
            f"{_OPTION} scores each file alone, but a query's rows may depend on every file; write its rows to a "
            "file for each day, and score those"
        )
    if options.exact:
        raise InputError(f"{_OPTION} scores each file alone, but the exact ranking (--exact) sorts all rows together")
    if is_frame(source) or is_on_engine(source):
        raise InputError(f"{_NEEDS_FILES}, and not a frame")


def require_apart(folder: Path, source: object) -> None:
    """The next run would take the states for rows."""
    for path in source if isinstance(source, list | tuple) else [source]:
        if isinstance(path, str | os.PathLike) and would_find(path, folder / MANIFEST):
            raise InputError(f"{_OPTION} needs a folder outside the source, but {path} takes in {folder}")


@dataclass(frozen=True)
class IncrementalRun:
    source: Source
    # It gives the settings. Its rows, if any, are not used.
    accumulator: Accumulator[Any]
    columns: Columns
    options: JobOptions
    add: AddChunk

    def into(self, path: Path) -> tuple[Accumulator[Any], list[str]]:
        """The merge of every unit's state, and the names of the units that had to be read."""
        source = self.source
        if source.files is None or not source.is_repeatable:
            raise InputError(f"{_NEEDS_FILES}, and {source.name} cannot")
        has_unit_budget = isinstance(store_of(self.accumulator).bucket_budget, Default)
        blank = with_settings(self.accumulator, bucket_budget=UNIT_BUDGET) if has_unit_budget else self.accumulator
        # Through JSON, as they will be read back, so that a tuple equals its list.
        description, reading = json.loads(json.dumps([description_of(blank), self._reading()]))
        manifest = Manifest(description, reading, has_unit_budget, None)
        allows_lookalikes = Allow.LOOKALIKES in source.options.allow

        with StateFolder.locked(path, manifest) as folder:
            paths = settings.several(source.data)
            units = units_of(source.files, paths, path, self.columns.all, fixed_settings(manifest))
            kept = {saved.name: saved for saved in kept_units(folder, units, self.options.removed)}
            units = [unit for unit in units if unit.name not in kept]
            unread = [unit for unit in units if not folder.holds(unit.state)]
            counted = with_kept(
                folder, self._saved(folder, units, unread, blank), list(kept.values()), allows_lookalikes
            )
            saved = list(refusing_shared_groups(folder, counted) if self.columns.group else counted)
            total = merged_states(folder.states(saved))
            source.require_rows(store_of(total).rows_used, store_of(total).rows_seen)
            folder.commit(saved)
        return total, [folder.shown(unit.name) for unit in unread]

    def _reading(self) -> dict[str, Any]:
        columns, reading = self.columns, self.source.options.given()
        several = {**columns.matrices, "group": columns.group, "by": sorted(columns.by, key=lambda need: need.name)}
        found = {
            **{argument: need.name for argument, need in columns.needs.items()},
            **{argument: [need.name for need in needs] for argument, needs in several.items()},
            **columns.options,
            "bands": columns.bands,
            **{name: reading[name] for name in (*FormatOptions.declared(), "sheet") if name in reading},
            "missing_values": sorted(reading.get("missing_values", ())),
        }
        return {name: value for name, value in found.items() if value not in (None, [], {})}

    def _saved(
        self, folder: StateFolder, units: Sequence[Unit], unread: Sequence[Unit], blank: Accumulator[Any]
    ) -> Iterator[SavedUnit]:
        """Each unit's entry in the manifest, once its state is saved."""
        if any(unit.has_coarse_times for unit in unread):
            # Any write from then on gives a file another time than the one in its state's name.
            time.sleep(1)
        self.source.progress.start(sum(file.size or 0 for unit in unread for file in unit.files))
        to_read = {unit.name for unit in unread}
        for unit in units:
            path, earlier = folder.path / unit.state, folder.units.get(unit.name)
            if unit.name in to_read:
                yield self._entry(unit, self._scored(unit, blank, path))
            elif earlier and earlier.state == unit.state:
                yield earlier._replace(is_kept=False)
            else:
                yield self._entry(unit, storage.load(path))

    def _scored(self, unit: Unit, blank: Accumulator[Any], path: Path) -> Accumulator[Any]:
        hashes = []

        def add(accumulators: Accumulators, chunk: Chunk) -> None:
            self.add(accumulators, chunk)
            if self.columns.group:
                hashes.append(group_hashes(chunk))

        source = self.source.part(unit.files, _Continuing(self.source.progress))
        [state] = Threads(source, thread_count(self.options.threads)).fill([blank], self.columns.all, add)
        self.columns.require_likely_times(state)
        if self.columns.group:
            save_groups(path, hashes)
        state.save(path)
        return state

    def _entry(self, unit: Unit, state: Accumulator[Any]) -> SavedUnit:
        store = store_of(state)
        span = store.timeline.extent(store.pane_starts()) if store.timeline and not store.expired else None
        return SavedUnit(unit.name, unit.state, unit.stamps, store.rows_seen, span, digest_of(state))


class _Continuing(ProgressListener):
    """Makes the passes over several units look like one."""

    def __init__(self, listener: ProgressListener) -> None:
        self._listener = listener

    def advance(self, rows: int, size: float) -> None:
        self._listener.advance(rows, size)
