"""Against the real logrotate, with a writer that reopens its log only some time after each rotation."""

import shutil
import subprocess

import pytest

from tests.monitor.rig import append, batch, events, text

LOGROTATE = shutil.which("logrotate") or shutil.which("/usr/sbin/logrotate")
pytestmark = pytest.mark.skipif(LOGROTATE is None, reason="logrotate is not installed")

DIRECTIVES = [
    "create",
    "nocreate, compress",
    "create, compress, delaycompress",
    "copytruncate, compress",
    "create, dateext",
    "create, dateext, extension .jsonl, compress",
    "create, extension .jsonl",
    "copytruncate, extension .jsonl, compress",
    "create, extension .jsonl, compress, delaycompress",
    "create, olddir old",
    "copytruncate, olddir old, compress",
    "create, olddir old, dateext, extension .jsonl, compress",
]


def rotate(log, directives, turn):
    # logrotate refuses to use a date twice, so the hour is part of the format.
    lines = ["rotate 9", f"dateformat -%Y%m%d{turn:02}", *directives.split(", ")]
    config = log.with_name("rotate.conf")
    config.write_text("\n".join([f'"{log}" {{', *lines, "}", ""]))
    config.chmod(0o644)
    subprocess.run([LOGROTATE, "--force", "--state", log.with_name("rotate.status"), config], check=True)


@pytest.mark.parametrize("directives", DIRECTIVES)
@pytest.mark.parametrize(
    ("rows_at_first", "rotations_between_reads"),
    [pytest.param(0, 1, marks=pytest.mark.long), pytest.param(0, 3, marks=pytest.mark.long), (10, 3)],
)
def test_every_line_counts_once(rig, read, caplog, directives, rows_at_first, rotations_between_reads):
    rig.log.with_name("old").mkdir()
    records = events(rows_at_first)
    rig.log.write_bytes(text(*records))
    read()

    def write(file, count):
        records.extend(events(count, len(records)))
        file.write(text(*records[-count:]))

    # What is written to a file that has been compressed and removed is on no disk.
    is_removed_at_once = "compress" in directives and "delaycompress" not in directives
    for turn in range(1, 4):
        with rig.log.open("ab", buffering=0) as file:
            write(file, 30)
            rotate(rig.log, directives, turn)
            if not is_removed_at_once:
                write(file, 2)
        with rig.log.open("ab", buffering=0) as file:
            write(file, 5)
        if turn % rotations_between_reads == 0:
            assert read() == batch(records)
    assert caplog.messages == []


def test_a_copy_that_could_be_another_replica_waits_for_the_next_rotation(rig, read, caplog):
    """The log was empty when it was last seen, so nothing shows that log.1.jsonl came from it."""
    read()
    for turn in range(2):
        append(rig.log, *events(10, 20 * turn))
        rotate(rig.log, "copytruncate, extension .jsonl", turn)
        append(rig.log, *events(10, 20 * turn + 10))
        accumulator = read()
        assert "log.1.jsonl is not read; if it is a rotation of log.jsonl, give both with a glob" in caplog.text
    assert accumulator == batch(events(40))
