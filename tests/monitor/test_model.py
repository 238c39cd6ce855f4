"""Every line still on disk counts exactly once, and only a real loss gets a warning.

For a longer search: STREAMEVAL_SEEDS=1000 pytest tests/monitor/test_model.py
"""

import os
from contextlib import closing

import pytest

from streameval.monitor.logs import harvester, parsers
from tests.monitor.model import STYLES, World


@pytest.mark.long
@pytest.mark.parametrize("given", ["name", "glob", "folder"])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("STREAMEVAL_SEEDS", 5))))
def test_random_histories(tmp_path, monkeypatch, caplog, given, seed, style):
    monkeypatch.setattr(parsers, "BATCH_BYTES", 4096)
    # Every step lists the files, so that a history does not depend on the clock.
    monkeypatch.setattr(harvester.FileInput, "_is_poll_due", lambda self: True)
    with closing(World(tmp_path, given, f"{given} {seed}", style)) as world:
        for _ in range(6):
            for _ in range(12):
                world.act()
            world.check()
        assert caplog.messages == world.faults == []
        world.lose_lines()
        assert "lost" in caplog.text
