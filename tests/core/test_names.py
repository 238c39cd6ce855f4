"""A result gives any one number by its name in rules."""

import gc
import pickle
import weakref

import pytest

import streameval as se
from streameval.state.summaries import Summaries

# Each shop's pair is in the right order on each day. Counting pairs by hand: shop "a" has an AUC of 1 and shop "b" of
# 3/4, the first day has 3/4 and the second 1, and all rows have 12/16.
SCORES, LABELS = [0.9, 0.8, 0.2, 0.1, 0.85, 0.5, 0.7, 0.6], [1, 0] * 4
SHOPS, DAYS = {"shop": list("aabbaabb")}, ["2026-01-01"] * 4 + ["2026-01-02"] * 4


def result_of(shape):
    plain = se.BinaryAccumulator()
    accumulator, more = {
        "plain": (plain, {}),
        "sliced": (se.Sliced(plain), {"by": SHOPS}),
        "two keys": (se.Sliced(plain), {"by": SHOPS | {"day": DAYS}}),
        "windowed": (se.Windowed(plain, size="1d"), {"time": DAYS}),
        "kept": (se.Windowed(plain, size="1h", keep="1h"), {"time": DAYS}),
        "both": (se.Windowed(se.Sliced(plain), size="1d"), {"by": SHOPS, "time": DAYS}),
    }[shape]
    return accumulator.update(SCORES, LABELS, **more).compute()


@pytest.mark.parametrize(
    ("shape", "name", "expected"),
    [
        ("plain", "overall.auc", 12 / 16),
        ("plain", "recall@fpr=0.25", 3 / 4),
        ("plain", " Recall@0.75", 1 / 2),
        ("plain", "tp@0.5", 3),
        ("plain", "exact", True),
        ("sliced", "auc", 12 / 16),
        ("sliced", "auc[shop=b]", 3 / 4),
        ("sliced", "slices.positives[Shop=b]", 2),
        ("sliced", "gap.auc", 1 / 4),
        ("sliced", "ratio.recall@0.5", 1 / 2),
        ("sliced", "average.auc", 7 / 8),
        ("sliced", "group_auc", 7 / 8),
        ("two keys", "n[day=2026-01-02, shop=b]", 2),
        ("two keys", "gap.recall[shop=b]@0.5", 1.0),
        ("kept", "expired", 4),
        ("both", "auc[shop=b]", 3 / 4),
        ("both", "gap.auc", 1 / 4),
        ("both", "overall.group_auc", 7 / 8),
    ],
)
def test_a_name_gives_its_number(shape, name, expected):
    found = result_of(shape)[name]
    assert (found, type(found)) == (expected, type(expected))


def test_a_windows_names_are_about_that_window():
    first, second = (window.result for window in result_of("both").windows)
    assert [(it["auc"], it["recall[shop=b]"], it["gap.recall"], it["group_auc"]) for it in (first, second)] == [
        (3 / 4, 0, 1, 1),
        (1, 1, 0, 1),
    ]
    assert pickle.loads(pickle.dumps(second))["recall[shop=b]"] == 1


@pytest.mark.parametrize(
    ("shape", "name", "message"),
    [
        ("plain", "acu", "Did you mean auc"),
        ("plain", 0, "a number's name"),
        ("plain", "gap.auc", "no --by, or in Python by"),
        ("plain", "expired", "no metric"),
        ("sliced", "windows.auc", "no --window, or in Python window"),
        ("sliced", "slices.auc", "a number for each slice; write 'auc'"),
        ("sliced", "auc[shop=z]", "no slice has shop='z'"),
        ("sliced", "acu[shop=z]", "Did you mean auc"),
        ("sliced", "auc[land=a]", "not one of the columns"),
        ("two keys", "auc[shop=a]", "2 slices have shop='a'; name a value in each of 'day', 'shop'"),
        ("windowed", "windows.auc", "a number for each window"),
        ("both", "windows.gap.auc", "a number for each window; write 'gap.auc'"),
        ("both", "expired[shop=a]", "in no window or slice"),
        ("both", "overall.overall.auc", "no metric"),
    ],
)
def test_a_name_of_many_numbers_or_of_none_is_refused(shape, name, message):
    with pytest.raises(se.InputError, match=message):
        result_of(shape)[name]


def test_one_slice_has_no_number_of_all_slices():
    with pytest.raises(se.InputError, match="no metric 'group_auc'"):
        result_of("sliced").slices[0].result["group_auc"]


def test_a_table_takes_the_names_that_are_about_each_of_its_rows():
    table = result_of("sliced").to_table(["slices.auc", "recall@fpr=0"])
    assert table.to_pydict() == {"shop": ["a", "b"], "auc": [1, 3 / 4], "recall@fpr=0": [1, 1 / 2]}
    assert result_of("windowed").to_table("windows.auc")["auc"].to_pylist() == [3 / 4, 1]
    for name in "gap.auc", "group_auc", "auc[shop=a]", "overall.auc", "slices.auc", "expired":
        with pytest.raises(se.InputError, match="not about each row"):
            result_of("both").to_table([name])


def test_each_name_of_the_flat_dictionary_gives_its_number():
    classes = se.MulticlassAccumulator().update(["a\nb", "c", "c"], ["a\nb", "c", "a\nb"]).compute()
    rows = {"old": SCORES, "v2": SCORES[::-1], "v2.1": sorted(SCORES), "y": LABELS}
    several = se.compare(rows, se.BinaryAccumulator(), baseline="old", candidates=["v2", "v2.1"], actual="y")
    for result in classes, several, result_of("both"):
        flat = result.to_dict(flat=True)
        assert {name: result[name] for name in flat} == flat
        assert not any(map(result.doubt, flat))
    assert several["v2.auc.candidate"] == several.candidates[0]["auc.candidate"] == 4 / 16
    with pytest.raises(se.InputError, match=r"as in 'v2\.auc\.z'"):
        several["auc.z"]


@pytest.mark.parametrize("shape", ["plain", "sliced", "both"])
def test_a_number_that_needs_no_histogram_reads_none(shape, monkeypatch):
    histograms = vars(Summaries)["histograms"]
    read = histograms._read_part

    def only_of_no_groups(summaries):
        if len(summaries):
            raise LookupError("a histogram was read")
        return read(summaries)

    monkeypatch.setattr(histograms, "_read_part", only_of_no_groups)
    result = result_of(shape)
    assert result["mean_prediction"] == pytest.approx(sum(SCORES) / 8)
    assert sum(result.to_table(["n", "log_loss"])["n"].to_pylist()) == 8
    assert result.check("overall.n >= 8")
    with pytest.raises(LookupError, match="a histogram was read"):
        result.to_table(["auc"])


@pytest.mark.parametrize("shape", ["sliced", "both"])
def test_a_snapshot_is_freed_with_its_result_without_the_garbage_collector(shape):
    gc.disable()
    try:
        result = result_of(shape)
        result.to_dict(), result.to_table(), result["gap.auc"]
        snapshot = weakref.ref(result.snapshot)
        del result
        assert snapshot() is None
    finally:
        gc.enable()
