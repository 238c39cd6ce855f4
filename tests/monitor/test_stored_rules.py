"""A folder knows its rules by their stored names, which old folders fix."""

import sqlite3
from contextlib import closing

import pytest

import streameval as se
from streameval.storage.checkpoint import DATABASE
from tests.monitor.rig import append, hourly, told
from tests.monitor.test_alerts import pairs


def run(rig, *rules):
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", alerts=rules, min_rows=1)


def test_the_spelling_of_stored_names(rig):
    append(rig.log, *pairs(0, False, shop="a"))
    run(rig, "Overall.AUC<.7", "recall[shop = a]@0.5 < 1", "average.scores.n>0")
    with closing(sqlite3.connect(rig.state / DATABASE)) as db:
        names = {name for (name,) in db.execute("SELECT rule FROM verdicts")}
    assert names - {"missing_share >= 0.01"} == {
        "overall.auc < 0.7",
        "recall@0.5[shop=a] < 1.0",
        "average.scores.n > 0.0",
    }


def test_a_folder_with_a_spelling_that_is_now_refused_still_opens(rig):
    append(rig.log, *pairs(0, False, shop="a"))
    run(rig, "overall.auc < 0.7")
    with closing(sqlite3.connect(rig.state / DATABASE)) as db, db:
        db.execute("UPDATE verdicts SET rule = 'overall.' || rule")
        renamed = db.execute(
            "UPDATE facts SET value = replace(value, 'overall.', 'overall.overall.') WHERE name = 'rules'"
        )
        assert renamed.rowcount == 1
    with pytest.raises(se.InputError, match="no metric"):
        run(rig, "overall.overall.auc < 0.7")
    # The shorter spelling is a new rule, which says what holds now.
    run(rig, "overall.auc < 0.7")
    append(rig.log, *pairs(1, True, shop="a"))
    run(rig, "overall.auc < 0.7")
    assert told(rig.alerts) == [("firing", 0), ("firing", 0), ("resolved", 1)]
