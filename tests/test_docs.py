"""Runs every example, every Python block and shell session of the manual, and every doctest, as a reader would."""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

ROOT = Path(__file__).parent.parent
TOP_PAGES = "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "examples/README.md"
PAGES = [*(ROOT / page for page in TOP_PAGES), *sorted(ROOT.glob("docs/*.md"))]
# A block of Python, and the block of text that shows its output if one follows at once.
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
# A file that the reader is told to save, or a shell session. A block marked `sh` is not run.
STEP = re.compile(r"(?:[Ss]ave this as `([^`]+)`:\n\n```\w+|^```console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A command of a session, which a backslash may continue, and what it prints. There `...` stands for any text.
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DOCTESTED = [path for path in sorted(ROOT.glob("streameval/**/*.py")) if ">>>" in path.read_text(encoding="utf-8")]
# The libraries that a page needs, beyond the extra `test`.
NEEDS = {"training.md": ["torchmetrics", "lightning", "transformers", "accelerate"]}

# What each script must print. tests/engines runs the on_*.py ones.
EXAMPLES = {
    "a_year_of_states.py": r"(?s)read 1 file.*365,000 rows.*weakest.* BR.*week of 2026-09-07.*PSI",
    "larger_than_memory.py": r"AUC",
    "lender.py": r"neg_rate",
    "live_monitor.py": r'"status": "firing", "rule": "auc < 0.7", "start": "2024-05-01T14:00',
    "report.py": r"\.html",
}


def name(path):
    return str(path.relative_to(ROOT))


def text(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=name)
def test_the_python_blocks_run_and_print_what_the_page_shows(page, monkeypatch, capsys):
    for library in NEEDS.get(page.name, []):
        pytest.importorskip(library)
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for code, output in BLOCK.findall(text(page)):
        exec(compile(code, name(page), "exec"), namespace)
        printed = capsys.readouterr().out
        assert not output or printed == output


def shell(command, last_status, folder):
    """Runs a command with `$?` as the one before it left it, and with both its outputs in a terminal's order."""
    script = f'streameval() {{ {shlex.quote(sys.executable)} -m streameval "$@"; }}; (exit {last_status}); {command}'
    return subprocess.run(
        ["sh", "-c", script],
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in text(page)], ids=name)
def test_the_shell_sessions_run_and_print_what_the_page_shows(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    status = 0
    for file, block in STEP.findall(text(page)):
        if file:
            (tmp_path / file).write_text(block, encoding="utf-8")
            continue
        assert block.startswith("$ ")
        for command, shown in COMMAND.findall(block):
            assert status == 0 or command == "echo $?", "a command failed, and the page does not show its exit code"
            done = shell(command, status, tmp_path)
            assert doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS), done.stdout
            status = done.returncode
    assert status == 0


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_headings(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#([^)]*)\)", text(page)):
        headings = re.findall(r"^#+ (.*)", text(page.parent / target if target else page), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text(PAGES[0])] == []


@pytest.mark.parametrize("path", DOCTESTED, ids=name)
def test_doctests(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    outcome = doctest.testmod(module)
    assert outcome.attempted
    assert not outcome.failed


def test_every_example_is_run():
    scripts = {path.name for path in ROOT.glob("examples/*.py") if not path.name.startswith("on_")}
    assert scripts == {*EXAMPLES, "make_data.py"}


@pytest.mark.long
@pytest.mark.parametrize("script", EXAMPLES)
def test_an_example(script, tmp_path):
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / script], cwd=tmp_path, text=True)
    assert re.search(EXAMPLES[script], printed)


@pytest.mark.long
def test_the_example_files_are_what_their_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/make_data.py", tmp_path], check=True)
    for committed in ROOT.glob("examples/*.csv"):
        theirs, ours = (pyarrow.csv.read_csv(path).to_pydict() for path in (tmp_path / committed.name, committed))
        assert theirs.keys() == ours.keys()
        for column, values in ours.items():
            # A solver's last digits differ between releases of scikit-learn.
            assert values == theirs[column] or np.allclose(values, theirs[column], rtol=0, atol=2e-3)
