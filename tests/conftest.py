"""Fixtures for the whole suite, and a Hypothesis profile that gives the same examples on every run."""

import gc
import json
import os
import signal
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from typer.main import get_command

from streameval import kernel
from streameval.cli import _app, main

# Hugging Face's libraries read these when they are first imported.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
# BLAS's idle threads would spin on the core that another worker needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "quick", max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2_000, derandomize=False)
settings.load_profile("quick")

SLOW_MARKS = {"long", "s3", "browser", "prometheus", "engines"}


def pytest_configure():
    """At its default rate, the garbage collector would walk the tests again and again while they are collected."""
    gc.set_threshold(100_000)


def _mark_long_cases(items):
    """Of a test that is `mostly_long`, only the first case and every fifth after it are not long."""
    seen = Counter()
    for item in items:
        if item.get_closest_marker("mostly_long"):
            if seen[item.function] % 5:
                item.add_marker("long")
            seen[item.function] += 1


def _put_slow_files_first(items):
    """Otherwise one worker might begin such a file just as the others run out of work."""
    slow_files = {item.path for item in items if SLOW_MARKS.intersection(mark.name for mark in item.iter_markers())}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The long tests run with STREAMEVAL_REQUIRE_ALL=1, as in CI, or if -m chooses them."""
    _mark_long_cases(items)
    _put_slow_files_first(items)
    if os.environ.get("STREAMEVAL_REQUIRE_ALL") != "1" and not config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def pytest_collection_finish():
    """The tests and their libraries live to the end, so the garbage collector need not walk them again and again."""
    gc.freeze()


def _forbid_skip(report):
    """With STREAMEVAL_REQUIRE_ALL=1, a missing library cannot quietly turn tests off."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("STREAMEVAL_REQUIRE_ALL") == "1":
        report.outcome = "failed"
        report.longrepr = f"STREAMEVAL_REQUIRE_ALL=1 allows no skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        """Standard output of a run that succeeded, as strict JSON."""
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@cache
def _built_command(names: frozenset[str]):
    """Building a command's flags takes longer than most of the jobs in these tests, so each is built once."""
    return get_command(_app(names))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process. What a user would see as a traceback fails the test."""
    names = frozenset(_built_command(frozenset()).commands)
    monkeypatch.setattr("streameval.cli._app", lambda words: _built_command(names.intersection(words)))

    def run(*arguments: object) -> Outcome:
        monkeypatch.setattr(sys, "argv", ["streameval", *map(str, arguments)])
        capsys.readouterr()
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
        out, err = capsys.readouterr()
        # The interpreter prints an exit code that is text, and exits with 1.
        return Outcome(1, out, f"{err}{code}\n") if isinstance(code, str) else Outcome(code, out, err)

    # The command sets its own handlers, which would turn a signal to pytest into the failure of one test.
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    yield run
    for number, handler in handlers.items():
        if signal.getsignal(number) != handler:
            signal.signal(number, handler)


@pytest.fixture(scope="session")
def examples() -> Path:
    return Path(__file__).parent.parent / "examples"


@pytest.fixture
def use_instruction_set():
    """Switches the kernel's loops for the length of one test."""
    yield kernel.use_instruction_set
    kernel.use_instruction_set(kernel.instruction_sets()[0])


@pytest.fixture
def on_each_instruction_set(use_instruction_set):
    """Calls a function once on each instruction set that this processor has, and lists what it returns."""

    def call(function):
        returned = []
        for name in kernel.instruction_sets():
            use_instruction_set(name)
            returned.append(function())
        return returned

    return call


@pytest.fixture(params=["one batch", "many batches"])
def batches(request, monkeypatch):
    """Runs a test as it is, and again with results that read only a few slices or windows at a time."""
    if request.param == "many batches":
        monkeypatch.setattr("streameval.results.batches.BATCH_SIZE", 300)
        monkeypatch.setattr("streameval.results.batches.MAX_SLIDING_BATCH_SIZE", 500)


@pytest.fixture(params=kernel.instruction_sets())
def instruction_set(request, use_instruction_set) -> str:
    """Runs a test once on each instruction set that this processor has."""
    use_instruction_set(request.param)
    return request.param
