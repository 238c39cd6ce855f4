import itertools
import threading

import numpy as np
import pytest

import streameval as se
from streameval.jobs.fold import fold
from streameval.sources.formats import blocks
from streameval.sources.source import ProgressListener, Source
from tests.sources.reading import SCORE, binary, refusal

RANDOM = np.random.default_rng(3)
SCORES, LABELS = RANDOM.random(3000), RANDOM.integers(0, 2, 3000)
LINES = ["score,label", *(f"{score},{label}" for score, label in zip(SCORES, LABELS, strict=True))]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)

    def write(changes):
        path = tmp_path / "data.csv"
        path.write_text("\n".join(changes.get(number, line) for number, line in enumerate(LINES, 1)))
        return path

    return write


def fold_numbers(count, step, threads):
    """Chunk i holds the number i."""
    source = Source({"score": np.arange(count)})
    return fold(source, [SCORE], list, lambda state, chunk: step(state, chunk.columns[SCORE][0]), threads, 1)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads_gives_the_same_bytes(write, threads):
    assert binary(write({}), threads=threads).to_bytes() == se.BinaryAccumulator().update(SCORES, LABELS).to_bytes()


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("faults", list(itertools.permutations(["x,1", "1,1,1", '"1,1'])))
def test_the_earliest_fault_in_the_file_is_reported(write, threads, faults):
    refusal(write(dict(zip([500, 600, 700], faults, strict=True))), "line 500", threads=threads)


def test_an_earlier_error_beats_one_that_happened_first():
    later_failed = threading.Event()

    def step(_, number):
        if number == 0:
            assert later_failed.wait(30)
        later_failed.set()
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        fold_numbers(10, step, 2)


def test_each_thread_has_its_own_state_and_each_chunk_comes_once():
    together = threading.Barrier(3, timeout=30)

    def step(state, number):
        if not state:
            together.wait()
        state.append((number, threading.get_ident()))

    states = fold_numbers(200, step, 3)
    assert sorted(number for state in states for number, _ in state) == list(range(200))
    assert [len({thread for _, thread in state}) for state in states] == [1, 1, 1]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_ends_the_pass_and_its_threads(error):
    seen = []

    def step(_, number):
        seen.append(number)
        raise error

    with pytest.raises(error):
        fold_numbers(1000, step, 3)
    assert len(seen) <= 3
    assert "streameval" not in [thread.name for thread in threading.enumerate()]


def test_progress_adds_up_to_the_file(write):
    class Heard(ProgressListener):
        def start(self, size):
            self.size, self.steps = size, []

        def advance(self, rows, size):
            self.steps.append((rows, size))

    path, heard = write({}), Heard()
    fold(Source(path, progress=heard), [SCORE], list, lambda *_: None, 2)
    assert heard.size == path.stat().st_size
    assert np.sum(heard.steps, axis=0).tolist() == [3000, heard.size]


@pytest.mark.parametrize("threads", [0, -1, 1.5])
def test_a_bad_thread_count(write, threads):
    refusal(write({}), "threads", threads=threads)
