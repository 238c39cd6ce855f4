"""The command as a process: standard input, the progress bar and Ctrl-C."""

import gzip
import json
import os
import pty
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest

from streameval.sources.formats.blocks import BLOCK_BYTES
from tests.sources.reading import COLUMNS, CSV, JSONL

pytestmark = pytest.mark.long

ARGUMENTS = ["binary", "--prediction", "score", "--actual", "label", "--json"]
COMMAND = [sys.executable, "-m", "streameval", *ARGUMENTS]
# With no quiet spell at the start, any run is long enough for a bar.
EAGER = [sys.executable, "-c", "from streameval.cli import main, progress; progress._QUIET_SECONDS = 0; main()"]
EAGER += ARGUMENTS
BLOCK = b"0.5,1\n" * (BLOCK_BYTES // 6 + 1)


def arrow_stream():
    sink, table = pa.BufferOutputStream(), pa.table(COLUMNS)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


@contextmanager
def running(command, **streams):
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    with subprocess.Popen(command, env=environment, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def shown_on(terminal):
    """Everything written until the other end closes."""
    text = b""
    with suppress(OSError):
        while select.select([terminal], [], [], 20)[0] and (more := os.read(terminal, 4096)):
            text += more
    os.close(terminal)
    return text.decode()


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (CSV.encode(), []),
        (gzip.compress(JSONL.encode()), ["--format", "jsonl.gz"]),
        (arrow_stream(), ["--format", "arrow"]),
    ],
    ids=["csv", "jsonl.gz", "arrow"],
)
def test_standard_input_and_no_bar_in_a_pipe(data, flags):
    done = subprocess.run([*EAGER, "-", *flags], input=data, capture_output=True, check=True)
    result = json.loads(done.stdout)
    assert (result["n"], result["auc"]) == (4, 1)
    assert b"a second" not in done.stderr
    assert b"\x1b" not in done.stderr


@pytest.mark.parametrize(("flags", "part"), [([], "empty"), (["--format", "parquet"], "from a pipe")])
def test_standard_input_that_cannot_be_read(flags, part):
    done = subprocess.run([*COMMAND, "-", *flags], input="", capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: standard input: ")
    assert part in done.stderr


def test_a_bar_on_a_terminal(tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    terminal, screen = pty.openpty()
    with running([*EAGER, tmp_path / "a.csv"], stderr=screen) as process:
        os.close(screen)
        shown = shown_on(terminal)
        assert json.load(process.stdout)["n"] == 4
    assert all(part in shown for part in ["100%", "4 rows", "a second", "0:00:00"]), shown


@pytest.mark.parametrize(("threads", "blocks"), [(1, 3), (2, 3), (2, 0)])
def test_ctrl_c_while_waiting_on_standard_input(tmp_path, threads, blocks):
    terminal, screen = pty.openpty()
    with running([*EAGER, "-", "--threads", str(threads), "--save", tmp_path / "a.state"], stderr=screen) as process:
        os.close(screen)
        # More than a pipe holds, so that the command is reading by the time this returns.
        process.stdin.write(b"score,label\n" + BLOCK * blocks + BLOCK[:600_000])
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        shown = shown_on(terminal)
        assert process.wait(30) == 130
        assert process.stdout.read() == b""
    assert "Traceback" not in shown
    # The cursor is shown again as often as it was hidden.
    assert shown.count("\x1b[?25h") == shown.count("\x1b[?25l")
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_while_rows_keep_coming(tmp_path):
    with running([*COMMAND, "-", "--threads", "2", "--save", tmp_path / "a.state"], bufsize=0) as process:
        process.stdin.write(b"score,label\n" + BLOCK * 3)
        process.send_signal(signal.SIGINT)
        with pytest.raises(BrokenPipeError):
            process.stdin.writelines([BLOCK] * 50)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == []
