"""`merge` reads a monitor's folder that it cannot write to."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.monitor.rig import append, batch, events

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="write access is denied in a way that needs Linux")


def bound_by_permissions(*arguments):
    """Runs Python. Root first gives up the capabilities with which it ignores a file's mode."""
    capabilities = "-dac_override,-dac_read_search"
    prefix = ["setpriv", f"--bounding-set={capabilities}", f"--inh-caps={capabilities}"] if os.geteuid() == 0 else []
    return subprocess.run([*prefix, sys.executable, *map(str, arguments)], capture_output=True, text=True)


def merge_read_only(folder):
    for path in [*folder.iterdir(), folder]:
        path.chmod(path.stat().st_mode & 0o555)
    try:
        probe = bound_by_permissions("-c", "import sys; open(sys.argv[1], 'w')", folder / "probe")
        assert "PermissionError" in probe.stderr
        return bound_by_permissions("-m", "streameval", "merge", folder, "--json")
    finally:
        for path in [folder, *folder.iterdir()]:
            path.chmod(path.stat().st_mode | 0o600)


def assert_holds(run, rows):
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == batch(events(rows)).compute().to_dict()


@pytest.fixture
def killed(rig, tmp_path):
    """The files as a kill would leave them: 10 rows are in the database, and 15 more only in its log."""
    append(rig.log, *events(10))
    rig.run()
    append(rig.log, *events(15, first=10))
    with rig.monitor() as monitor:
        monitor.run(once=True)
        folder = shutil.copytree(rig.state, tmp_path / "killed")
    assert (folder / "monitor.sqlite-wal").stat().st_size
    return folder


def test_a_stopped_monitor(rig):
    append(rig.log, *events(10))
    rig.run()
    assert not (rig.state / "monitor.sqlite-wal").exists()
    assert_holds(merge_read_only(rig.state), 10)


@pytest.mark.long
@pytest.mark.parametrize("has_lock_file", [True, False])
def test_a_killed_monitor_keeps_its_last_commit(killed, has_lock_file):
    if not has_lock_file:
        (killed / "monitor.sqlite-shm").unlink()
    assert_holds(merge_read_only(killed), 25)


@pytest.mark.long
def test_a_log_that_cannot_be_read_is_not_left_out(killed):
    (killed / "monitor.sqlite-wal").chmod(0)
    run = merge_read_only(killed)
    assert (run.returncode, run.stdout) == (1, "")
    assert "monitor.sqlite-wal" in run.stderr
    assert "readable" in run.stderr


def test_a_running_monitor(rig):
    append(rig.log, *events(10))
    with rig.monitor() as monitor:
        monitor.run(once=True)
        assert_holds(merge_read_only(rig.state), 10)
