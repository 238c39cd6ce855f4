"""Brings a folder of schema 1 or 2 up to the present one. Nothing else in the monitor knows of those."""

import json
import sqlite3
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import store_of
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.calendar import SECOND, Calendar, Duration
from streameval.jobs.drift import is_of_scores
from streameval.kernel import NEVER
from streameval.options.shared import FormatOptions
from streameval.state.store import Store
from streameval.storage import old_folders
from streameval.storage.checkpoint import (
    METRICS,
    SCORES,
    Shelf,
    damaged,
    json_fact,
    put_fact,
    put_segment,
    stored_head,
    stored_time,
)
from streameval.storage.segments import segments_of

# These get other columns.
_CHANGED_TABLES = {1: ("waiting", "coverage", "verdicts"), 2: ("waiting", "coverage", "verdicts", "outbox")}
_NOW_FREE_TO_CHANGE = ("keep", "label_timeout", "max_slices")
# These could change unnoticed, so nothing says what they were.
_UNRECORDED = ("label_id", "unwrap", *FormatOptions.declared())


def upgrade(
    db: sqlite3.Connection, version: int, add_tables: Callable[[sqlite3.Connection], None], given: dict[str, Any]
) -> None:
    """`add_tables` creates those of the present schema that are not there. `given` are this run's settings."""
    for table in ("contents", "files") if version == 2 else ():
        db.execute(f"SELECT 1 FROM {table}")
    for table in _CHANGED_TABLES[version]:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.execute("DROP INDEX waiting_by_time")
    add_tables(db)

    settings = json_fact(db, "settings")
    head = _move_panes(db, version, settings)
    _move_waiting_rows(db, len(settings["by"]))
    _move_verdicts(db, timeline_of(head).calendar)
    db.execute("INSERT INTO coverage (start, predictions, labelled) SELECT * FROM old_coverage")
    if version == 2:
        db.execute("INSERT INTO outbox (number, body) SELECT * FROM old_outbox")
    for table in _CHANGED_TABLES[version]:
        db.execute(f"DROP TABLE old_{table}")

    _update_scorer(db, head)
    if health := json_fact(db, "health"):
        put_fact(db, "health", {"heard": health["heard"]})
    unrecorded = {name: given.get(name) for name in _UNRECORDED}
    kept = {name: value for name, value in settings.items() if name not in _NOW_FREE_TO_CHANGE}
    put_fact(db, "settings", unrecorded | kept | {"labels": settings["id"] is not None})


def _move_panes(db: sqlite3.Connection, version: int, settings: dict[str, Any]) -> Windowed[Any]:
    """Returns the head of the metrics."""
    if (stored := stored_head(db, METRICS)) is None:
        raise damaged(f"its entry {METRICS.head!r}")
    head, _ = stored
    counts_coverage = version == 1 and not settings["id"]
    _move_series(db, METRICS, METRICS, counts_coverage)
    if is_of_scores(store_of(head).kind):
        # A monitor of scores alone kept them only as its metrics.
        db.execute("INSERT INTO facts SELECT ?, value FROM facts WHERE name = ?", [SCORES.head, METRICS.head])
        put_fact(db, SCORES.horizon, stored[1])
        _move_series(db, METRICS, SCORES)
    elif version == 2:
        _move_series(db, SCORES, SCORES)
    for table in old_folders.TABLES.values():
        db.execute(f"DROP TABLE IF EXISTS {table}")
    return head


def _move_series(db: sqlite3.Connection, old: Shelf, new: Shelf, counts_coverage: bool = False) -> None:
    if (stored := stored_head(db, old)) is None:
        return
    rows = 0
    for pane in old_folders.panes_of(db, old.series, stored[0], None):
        for segment in segments_of(pane):
            put_segment(db, new, segment)
            _note_slices(db, pane, segment.start)
            rows += segment.rows
            if counts_coverage:
                # With one log, schema 1 kept no coverage. Its skipped rows are taken to have lacked their label.
                db.execute("REPLACE INTO old_coverage VALUES (?, ?, ?)", (segment.start, segment.rows, pane.rows_used))
    put_fact(db, new.rows, rows)


def _note_slices(db: sqlite3.Connection, pane: Store, start: int) -> None:
    columns = [texts.to_pylist() for texts in pane.key_texts(pane.keys_in_order()).values()]
    db.executemany(
        "INSERT INTO slices VALUES (?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)",
        ((json.dumps(key), start) for key in zip(*columns, strict=True)),
    )


def _move_waiting_rows(db: sqlite3.Connection, key_columns: int) -> None:
    """A prediction's words began with its key."""

    @lru_cache(1 << 16)
    def part(words: str, start: int, end: int | None) -> str:
        return json.dumps(json.loads(words)[start:end])

    db.create_function("part", 3, part)
    db.execute(
        "INSERT INTO waiting SELECT id, iif(words IS NULL, '', part(words, 0, ?1)), time, numbers, "
        "iif(words IS NULL, NULL, part(words, ?1, NULL)), label FROM old_waiting ORDER BY rowid",
        [key_columns],
    )


def _move_verdicts(db: sqlite3.Connection, calendar: Calendar) -> None:
    """One that is about no window was filed after all time. A folder of schema 1 shows its rules only by these."""
    db.execute(
        "INSERT INTO verdicts (rule, key, start, verdict) "
        "SELECT rule, key, iif(start = ?, ?, start), verdict FROM old_verdicts",
        (-NEVER, int(time.time())),
    )
    rules = json_fact(db, "rules")
    if rules is None:
        rules = {rule: [1, 0.95, None] for (rule,) in db.execute("SELECT DISTINCT rule FROM verdicts")}
    put_fact(db, "rules", {rule: {"terms": terms[1:]} for rule, terms in rules.items()})
    for rule, (_, _, reference) in rules.items():
        # A saved reference was known by a hash, which is longer than any span.
        if reference and len(reference) < 64:
            _pin_references(db, rule, Duration.parse(reference, "reference"), calendar)


def _pin_references(db: sqlite3.Connection, rule: str, lag: Duration, calendar: Calendar) -> None:
    """Each true verdict had the window that long before as its reference."""
    query = "SELECT DISTINCT start FROM verdicts WHERE rule = ? AND verdict"
    for (start,) in db.execute(query, [rule]).fetchall():
        window = calendar.windows(np.array([start]))[-1].tolist()
        db.execute(
            "UPDATE verdicts SET reference_start = ?, reference_end = ? WHERE rule = ? AND start = ? AND verdict",
            (*(calendar.before(edge, lag) for edge in window), rule, start),
        )


def _update_scorer(db: sqlite3.Connection, head: Windowed[Any]) -> None:
    """Every window had been judged as its rows came. Those that may yet gain some are judged again in their time."""
    facts = json_fact(db, "scorer")
    clock = stored_time(facts["clock"], "its clock")
    facts["clock"] = {"newest": clock, "agreed": clock, "last": [clock, clock]}
    facts["counts"]["waiting_labels"] = db.execute("SELECT count(*) FROM waiting WHERE slice = ''").fetchone()[0]
    put_fact(db, "scorer", facts)
    put_fact(db, "read until", [clock // SECOND] * 2)
    calendar = timeline_of(head).calendar
    panes = np.array([start for (start,) in db.execute("SELECT start FROM coverage ORDER BY start")], np.int64)
    spans = calendar.windows(panes)
    for needs_labels, moment in (False, clock), (True, facts.get("settled", clock)):
        unfinished = spans[spans[:, 1] > moment // SECOND].tolist()
        db.executemany("INSERT INTO due VALUES (?, ?, ?)", ((needs_labels, *span) for span in unfinished))
