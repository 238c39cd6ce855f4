"""What every accumulator promises, checked on each entry of tests/cases.py."""

import copy
import dataclasses
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from tests.cases import CASES, WRAPPED_CASES, each_column, first_input, joined, take

seeds = st.integers(0, 2**32)
# Reading a state settles it, so each of these sends later rows down another path.
PAUSES = [
    lambda acc: acc,
    lambda acc: (acc.compute(), acc)[1],
    lambda acc: (acc.to_bytes(), acc)[1],
    lambda acc: acc.copy(),
    lambda acc: se.from_bytes(acc.to_bytes()),
]


@pytest.fixture(params=CASES, ids=lambda case: case.name, scope="module")
def case(request):
    return request.param


def test_every_accumulator_has_a_case():
    classes = [value for name in se.__all__ if isinstance(value := getattr(se, name), type)]
    accumulators = {known for known in classes if issubclass(known, se.Accumulator)} - {se.Accumulator}
    assert accumulators == {type(case.make()) for case in CASES}


def by_a_random_route(case, rows, rng, chunks):
    """Shuffles the rows, deals chunks of them to a few workers, and merges those in a random tree."""
    order = rng.permutation(len(first_input(rows)))
    parts = [case.make() for _ in range(rng.integers(1, 7))]
    for chunk in np.split(order, np.sort(rng.integers(0, len(order) + 1, chunks - 1))):
        at = rng.integers(len(parts))
        parts[at] = rng.choice(PAUSES)(parts[at].update(**take(rows, chunk)))
    while len(parts) > 1:
        first, *others = (parts.pop(rng.integers(len(parts))) for _ in range(rng.integers(2, len(parts) + 1)))
        parts.append(first.merge(*others) if rng.random() < 0.5 else sum(others, first))
    return parts[0]


@given(seed=seeds, n=st.integers(0, 400), chunks=st.integers(1, 12))
def test_any_split_gives_the_same_bytes(case, seed, n, chunks):
    rows, rng = case.sample(n, seed), np.random.default_rng(seed + 1)
    assert by_a_random_route(case, rows, rng, chunks).to_bytes() == case.make().update(**rows).to_bytes()


@pytest.mark.long
@pytest.mark.parametrize(("n", "chunks"), [(1_025, 2), (5_003, 40), (30_011, 9)])
def test_any_split_of_many_rows_gives_the_same_bytes(case, n, chunks):
    rows = case.sample(n, seed=n)
    expected = case.make().update(**rows).to_bytes()
    for seed in range(3):
        assert by_a_random_route(case, rows, np.random.default_rng(seed), chunks).to_bytes() == expected


@pytest.mark.parametrize("step", [1, -1], ids=["rising", "falling"])
def test_sorted_rows_give_the_same_bytes(case, step):
    rows = case.sample(4_000)
    order = np.argsort(first_input(rows).reshape(4_000, -1)[:, 0])[::step]
    assert case.make().update(**take(rows, order)).to_bytes() == case.make().update(**rows).to_bytes()


@pytest.mark.long
def test_one_row_at_a_time_gives_the_same_bytes(case):
    rows, acc = case.sample(900), case.make()
    for at in range(900):
        assert acc.update(**case.python_row(rows, at)) is acc
    assert acc.to_bytes() == case.make().update(**rows).to_bytes()


@pytest.mark.long
@pytest.mark.parametrize("wrapped", WRAPPED_CASES, ids=lambda case: case.name)
def test_one_row_at_a_time_gives_the_same_bytes_in_every_wrapper(wrapped):
    rows, acc = wrapped.sample(300), wrapped.make()
    for at in range(300):
        acc.update(**wrapped.python_row(rows, at))
    assert acc.to_bytes() == wrapped.make().update(**rows).to_bytes()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_single_rows_among_chunks_give_the_same_bytes(case, seed):
    rows, rng, acc = case.sample(300, seed), np.random.default_rng(seed), case.make()
    for part in np.array_split(np.arange(300), 30):
        if rng.random() < 0.3:
            acc.merge(case.make().update(**take(rows, part)))
            continue
        acc = rng.choice(PAUSES)(acc.update(**take(rows, part[:2])))
        for at in part[2:]:
            acc.update(**case.python_row(rows, at))
    assert acc.to_bytes() == case.make().update(**rows).to_bytes()


def test_every_row_with_a_weight_is_counted(case):
    rows = case.sample(500)
    is_masked = rows.get("weight", np.ones(500)) == 0
    counts = case.make().update(**rows).compute().to_dict(flat=True)
    used = counts.get("groups", counts["n"])
    assert used + counts["skipped"] + counts.get("expired", 0) == np.sum(case.counted(rows) * ~is_masked)


@pytest.mark.long
def test_many_small_parts_merge_to_the_same_bytes(case):
    rows = case.sample(3_000)
    parts = [case.make().update(**take(rows, slice(at, at + 10))) for at in range(0, 3_000, 10)]
    assert case.make().merge(*parts).to_bytes() == case.make().update(**rows).to_bytes()


@pytest.mark.parametrize("n", [1, 7, 513, 6_007])
def test_every_instruction_set_gives_the_same_bytes(case, on_each_instruction_set, n):
    rows = case.sample(n)
    states = on_each_instruction_set(lambda: case.make().update(**rows).to_bytes())
    if len(states) < 2:
        pytest.skip("this processor has one instruction set")
    assert len(set(states)) == 1


def test_empty_is_the_identity(case):
    acc, blank = case.filled(300), case.make().to_bytes()
    before, first, second = acc.to_bytes(), acc.empty(), acc.empty()
    for total in (first + second + acc, acc + first, sum([acc]), acc.copy().merge(), acc.copy().merge(first)):
        assert total is not acc
        assert total.to_bytes() == before != blank
    assert (first.to_bytes(), second.to_bytes(), acc.to_bytes()) == (blank, blank, before)
    assert acc.update(**case.sample(0)).to_bytes() == before


def test_reset_forgets_the_rows(case):
    acc = case.filled(2_000)
    assert acc.reset() == case.make()
    assert acc.update(**case.sample(20, seed=1)) == case.filled(20, seed=1)


@pytest.mark.mostly_long
@pytest.mark.parametrize(
    "derive",
    [lambda acc: acc.empty().merge(acc), lambda acc: acc + acc.empty(), lambda acc: sum([acc]), copy.copy],
    ids=["merge", "plus", "sum", "copy"],
)
def test_merging_shares_nothing(case, derive):
    source = case.filled(300)
    before = source.to_bytes()
    derived = derive(source).update(**case.sample(300, seed=1))
    after = derived.to_bytes()
    assert source.to_bytes() == before != after
    source.update(**case.sample(300, seed=2))
    assert derived.to_bytes() == after


def test_merging_with_itself_counts_each_row_again(case):
    rows, acc = case.sample(200), case.filled(200)
    assert acc.merge(acc, acc) == case.make().update(**joined(rows, rows, rows))


def test_input_is_neither_changed_nor_kept(case):
    rows = case.sample(100)
    acc = case.make().update(**rows)
    assert pickle.dumps(rows) == pickle.dumps(case.sample(100))
    each_column(np.copyto, rows, case.sample(100, seed=1))
    assert acc == case.filled(100)


def test_zero_weight_rows_change_nothing(case):
    rows = {"weight": np.ones(60), **case.sample(60)}
    padding = {**joined(case.sample(30, seed=1), case.refused), "weight": np.zeros(31)}
    assert case.make().update(**joined(rows, padding)) == case.filled(60)


@pytest.mark.parametrize("before", [0, 100])
@pytest.mark.parametrize("good", [0, 3, 2_000])
def test_a_refused_update_changes_nothing(case, before, good):
    acc = case.filled(before)
    with pytest.raises(se.InputError):
        acc.update(**joined(case.sample(good, seed=1), case.refused))
    assert acc.to_bytes() == case.filled(before).to_bytes()


def test_columns_of_unlike_length_are_refused(case):
    acc, rows = case.make(), case.sample(5)
    for name in rows:
        with pytest.raises(se.InputError):
            acc.update(**{**rows, name: case.sample(1)[name]})
    assert acc == case.make()


def test_a_refused_merge_changes_nothing(case):
    acc, good, [setting] = case.filled(100), case.filled(100, seed=1), case.unlike
    stranger = next(other.make() for other in CASES if type(other.make()) is not type(acc))
    for bad, named in ((case.make(**case.unlike), setting), (stranger, type(stranger).__name__), (None, "NoneType")):
        with pytest.raises(se.MergeError, match=named):
            acc.merge(good, bad)
        assert acc.empty() != bad
    assert (acc, good) == (case.filled(100), case.filled(100, seed=1))


@pytest.mark.mostly_long
@pytest.mark.parametrize("n", [0, 1, 2_000])
def test_bytes_pickle_and_files_round_trip(case, n, tmp_path):
    acc = case.filled(n)
    acc.save(tmp_path / "state")
    expected = acc.compute().to_dict()
    for twin in (se.from_bytes(acc.to_bytes()), pickle.loads(pickle.dumps(acc)), se.load(tmp_path / "state")):
        assert type(twin) is type(acc)
        assert twin.to_bytes() == acc.to_bytes()
        assert twin.compute().to_dict() == expected


@pytest.mark.long
@pytest.mark.parametrize("n", [0, 1, 2, 500])
def test_a_result_prints_and_is_safe_for_json(case, n):
    acc = case.filled(n)
    result = acc.compute()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert all(hasattr(result, name) for name in result.to_dict())
    assert str(result).strip()
    assert acc == case.filled(n)


@pytest.mark.mostly_long
def test_a_result_is_a_snapshot_even_before_it_is_read(case):
    acc, expected = case.filled(300), case.filled(300).compute()
    result = acc.compute()
    acc.update(**case.sample(3_000, seed=1)).merge(case.filled(50, seed=2)).compute()
    acc.reset()
    assert result.to_table() == expected.to_table()
    assert result.to_dict() == expected.to_dict()


@pytest.mark.long
@pytest.mark.parametrize("n", [0, 300])
def test_a_result_pickles(case, n):
    result = case.filled(n).compute(confidence=0.8)
    unread, expected = pickle.dumps(result), result.to_dict()
    for twin in (pickle.loads(unread), pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert type(twin) is type(result)
        assert twin.to_dict() == expected
        assert twin.to_table() == result.to_table()
        assert twin == result


@pytest.mark.mostly_long
def test_a_result_is_frozen(case):
    acc = case.filled(100)
    result = acc.compute()
    before = result.to_dict()
    acc.update(**case.sample(100, seed=1))
    assert result.to_dict() == before != acc.compute().to_dict()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.notes = ()


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.long
@pytest.mark.usefixtures("eager_switching")
def test_threads_may_share_an_accumulator(case):
    chunks, shared = [case.sample(n, seed) for seed, n in enumerate([1, 3_000, 40, 1_500] * 8)], case.make()

    def work(at):
        if at % 3:
            shared.update(**chunks[at])
        else:
            shared.merge(case.make().update(**chunks[at]))
        # Loading checks that a snapshot's counts agree with each other.
        return shared.compute(), se.from_bytes(shared.to_bytes()), shared.copy()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(len(chunks))))
    assert shared == case.make().update(**joined(*chunks))
