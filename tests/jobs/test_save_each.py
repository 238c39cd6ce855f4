"""After any change to its files, an incremental job gives the merge of fresh states of the files as they are."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval import storage
from streameval.inputs.errors import DataWarning
from streameval.storage.manifest import MANIFEST
from tests.jobs import killing

OPTIONS = {"prediction": "p", "actual": "y", "by": "country", "time": "t", "window": "1d"}
NIGHTLY = ["binary", "days", *(f"--{name}={value}" for name, value in OPTIONS.items()), "--save-each", "states"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def day(number, seed=0, n=40, countries=("BR", "US")):
    rng = np.random.default_rng([number, seed])
    p, time = rng.random(n), pd.Timestamp("2026-02-27") + pd.Timedelta(days=number)
    return pd.DataFrame({"t": time, "p": p, "y": (rng.random(n) < p) * 1, "country": rng.choice(countries, n)})


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(path) if str(path).endswith("parquet") else rows.to_csv(path, index=False, float_format="%.6f")


def days(count=4):
    for number in range(count):
        write(f"days/{number}.csv", day(number))


def run(source="days", accumulator=None, **options):
    return se.Job(source, accumulator or se.BinaryAccumulator(), **OPTIONS | {"save_each": "states"} | options).run()


def fresh(source="days", **options):
    return se.accumulate(source, se.BinaryAccumulator(), **OPTIONS | options)


def saved():
    return se.query("states", by="country", window="1d")


def assert_run_reads(*names, source="days", **options):
    found = run(source, **options)
    assert found.scored == list(names)
    assert found.state == saved() == fresh(source)


def test_a_run_reads_only_what_is_new_or_has_changed():
    days(2)
    assert_run_reads("days/0.csv", "days/1.csv")
    assert_run_reads()
    write("days/2.csv", day(2))
    write("days/0.csv", day(0, seed=1))
    assert_run_reads("days/0.csv", "days/2.csv")
    assert len(list(Path("states").glob("*.state"))) == 3
    assert se.accumulate("days", se.BinaryAccumulator(), **OPTIONS, save_each="states") == fresh()


def test_a_file_with_its_old_size_and_time_is_still_seen_to_have_changed():
    days(2)
    run()
    before = Path("days/1.csv").stat()
    write("days/1.csv", day(1, seed=1))
    os.utime("days/1.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("days/1.csv").stat().st_size == before.st_size
    assert_run_reads("days/1.csv")


def test_the_source_may_be_named_in_any_way_and_move_with_its_states(folder, monkeypatch):
    days()
    run()
    for source in folder / "days", "./days/*.csv", sorted(Path("days").iterdir()), f"file://{folder}/days/":
        assert_run_reads(source=source)
    Path("project").mkdir()
    for name in "days", "states":
        Path(name).rename(f"project/{name}")
    monkeypatch.chdir("project")
    assert_run_reads()


@pytest.mark.mostly_long
@pytest.mark.parametrize(
    "part",
    ["part-0000{at}-c{run}.parquet", "part.{run}{at}.parquet", "{run}123456789abcdef0123456789abcdef-{at}.parquet"],
)
@pytest.mark.parametrize("source", ["days", "days/*", "days/*/*.parquet"])
def test_a_partition_that_is_written_again_under_new_names_counts_once(part, source):
    def partition(number, parts, run):
        shutil.rmtree(f"days/day={number}", ignore_errors=True)
        for at in range(parts):
            write(f"days/day={number}/{part.format(at=at, run=run)}", day(number, 10 * run + at))

    partition(0, 2, 1)
    assert_run_reads("days/day=0", source=source)
    partition(1, 3, 1)
    assert_run_reads("days/day=1", source=source)
    for again, removed in (2, None), (3, "keep"):
        partition(1, 2, again)
        assert_run_reads("days/day=1", source=source, removed=removed)


def test_other_files_in_a_subfolder_and_parts_at_the_top_are_units_of_their_own():
    names = "days/country=BR/0.csv", "days/country=BR/1.csv", "days/part-0.csv", "days/part-1.csv"
    for at, name in enumerate(names):
        write(name, day(at, countries=["BR"]))
    assert_run_reads(*names)


class TestRemoved:
    def test_the_run_asks_and_each_answer_works(self, cli):
        days()
        everything = run().state
        Path("days/0.csv").unlink()
        write("days/4.csv", day(4))
        asked = cli(*NIGHTLY)
        assert (asked.code, asked.out) == (1, "")
        assert all(words in asked.err for words in ("days/0.csv", "--removed keep", "--removed drop"))
        assert saved() == everything
        for _ in range(2):
            assert cli(*NIGHTLY, "--removed", "keep", "--json").json["overall"]["overall"]["n"] == 200
        assert saved() == everything + fresh("days/4.csv")
        assert cli(*NIGHTLY, "--removed", "drop", "--json").json == fresh().compute().to_dict()
        assert_run_reads()

    @pytest.mark.parametrize("weight", [None, "p"])
    def test_a_renamed_or_compressed_file_counts_once_even_with_keep(self, weight):
        days()
        everything = run(weight=weight).state.compute().overall.overall
        Path("days/0.csv").unlink()
        Path("days/1.csv").rename("days/one.csv")
        # In another order, fractional weights add up to other bits.
        header, *lines = Path("days/2.csv").read_bytes().splitlines(keepends=True)
        Path("days/2.csv.gz").write_bytes(gzip.compress(b"".join([header, *reversed(lines)])))
        shutil.copystat("days/2.csv", "days/2.csv.gz")
        Path("days/2.csv").unlink()
        with pytest.raises(se.InputError, match="--removed"):
            run(weight=weight)
        found = run(weight=weight, removed="keep").result.overall.overall
        assert (found.n, found.auc) == (160, pytest.approx(everything.auc))

    def test_deleting_a_kept_state_drops_just_that_unit(self):
        days()
        expected = run().state.between("2026-02-28")
        for path in "days/0.csv", "days/1.csv", *Path("states").glob("days-0.csv.*"):
            Path(path).unlink()
        with pytest.warns(DataWarning, match="'days/0.csv' no longer count"):
            assert run(removed="keep").state.between() == expected

    def test_a_partition_whose_parts_expire_one_by_one(self):
        for at in range(3):
            write(f"days/day=0/part-{at}.csv", day(0, at))
        write("days/day=1/part-0.csv", day(1))
        everything = run().state
        Path("days/day=0/part-0.csv").unlink()
        for _ in range(2):
            with pytest.raises(se.InputError, match=r"'days/day=0'.*--removed keep"):
                run()
            assert run(removed="keep").state == everything
            Path("days/day=0/part-1.csv").chmod(0o600)
        for at in 1, 2:
            os.utime(f"days/day=0/part-{at}.csv", (1, 1))
        with pytest.raises(se.InputError, match="lost some part files while others are new") as refusal:
            run(removed="keep")
        Path(str(refusal.value).rpartition("delete ")[2]).unlink()
        assert_run_reads("days/day=0", removed="keep")
        Path("days/day=0/part-1.csv").unlink()
        assert_run_reads("days/day=0", removed="drop")

    def test_a_move_in_two_steps_or_onto_a_known_name_counts_once(self):
        days(3)
        everything = run().state
        shutil.copy("days/0.csv", "days/copy.csv")
        run()
        Path("days/0.csv").unlink()
        assert run(removed="keep").state == everything
        Path("days/2.csv").replace("days/1.csv")
        assert run(removed="keep").state == fresh()

    @pytest.mark.parametrize(
        ("before", "after"),
        [
            ({"a.csv": [0]}, {"a_v2.csv": [0]}),
            ({f"part-{at}-a.csv": [at] for at in range(3)}, {"part-0-b.csv": [0, 1, 2]}),
            ({"day=0/all.csv": [0, 1]}, {"day=0/a.csv": [0], "day=0/b.csv": [1]}),
        ],
        ids=["corrected", "compacted", "split"],
    )
    def test_keep_refuses_what_looks_like_a_replacement(self, before, after):
        write("days/later.csv", day(9))
        for name, numbers in before.items():
            write(f"days/{name}", pd.concat(map(day, numbers)))
        rows = run().result.overall.overall.n
        for name in before:
            Path("days", name).unlink()
        for name, numbers in after.items():
            write(f"days/{name}", pd.concat(day(number, seed=1) for number in numbers))
        with pytest.raises(se.InputError, match="looks like a replacement") as refusal:
            run(removed="keep")
        shutil.copytree("states", "both")
        assert run(removed="keep", allow="lookalikes", save_each="both").result.overall.overall.n == 2 * rows - 40
        shutil.copytree("states", "dropped")
        assert run(removed="drop", save_each="dropped").state == fresh()
        for state in str(refusal.value).rpartition("delete ")[2].split():
            Path(state).unlink()
        with pytest.warns(DataWarning, match="no longer count"):
            assert_run_reads(removed="keep")

    @pytest.mark.parametrize("change", ["parts at the top are written again", "a shrunk folder is renamed"])
    def test_keep_needs_no_times_to_see_that(self, change):
        top, untimed = "days" if "top" in change else "days/a", {"time": None, "window": None, "removed": "keep"}
        for at in range(2):
            write(f"{top}/part-{at}.csv", day(at))
        run(**untimed)
        Path(top, "part-0.csv").unlink()
        assert run(**untimed).result.overall.n == 80
        if top == "days":
            Path("days/part-1.csv").unlink()
            write("days/part-0-again.csv", day(1, seed=1))
        else:
            Path(top).rename("days/b")
        with pytest.raises(se.InputError, match="looks like a replacement"):
            run(**untimed)

    def test_small_files_that_happen_to_be_equal_are_not_taken_for_one(self):
        def total(**options):
            return se.evaluate("days", se.MeanAccumulator(), value="v", save_each="states", removed="keep", **options).n

        write("days/mon.csv", pd.DataFrame({"v": [1, 0, 1]}))
        os.utime("days/mon.csv", (1, 1))
        total()
        Path("days/mon.csv").unlink()
        write("days/tue.csv", pd.DataFrame({"v": [0, 1, 1]}))
        with pytest.raises(se.InputError, match="lookalikes"):
            total()
        assert total(allow="lookalikes") == total() == 6

    def test_parts_that_are_grouped_in_another_way_never_count_twice(self):
        names = ["days/part-0.csv", "days/part-1.csv"]
        for at, name in enumerate(names):
            write(name, day(at))
        for source, other, read in ("days", names, ["days"]), (names, "days", names):
            run(source)
            with pytest.raises(se.InputError, match="would count twice"):
                run(other, removed="keep")
            assert_run_reads(*read, source=other, removed="drop")


def test_equal_files_both_count_but_a_copy_of_the_folder_does_not():
    days(1)
    shutil.copy("days/0.csv", "days/1.csv")
    assert_run_reads("days/0.csv", "days/1.csv")
    shutil.copytree("states", "backup")
    with pytest.raises(se.InputError, match="would count twice"):
        se.query(["states", "backup"])


def test_a_day_without_labels_or_rows_is_no_error_unless_all_are():
    write("days/0.csv", day(0).assign(y=None))
    write("days/1.csv", day(1)[:0])
    with pytest.raises(se.InputError, match="no usable rows; all 40 lack a value"):
        run()
    write("days/2.csv", day(2))
    assert_run_reads("days/2.csv")


class TestARunThatStops:
    def test_it_resumes_and_until_then_queries_see_the_run_before(self):
        days(2)
        before = run().state
        write("days/0.csv", day(0, seed=1))
        write("days/2.csv", day(2))
        write("days/3.csv", day(3).assign(p="high"))
        with pytest.raises(se.InputError, match="high"):
            run()
        for states in "states", "states/*.state":
            assert se.query(states, by="country", window="1d") == before
        with pytest.warns(DataWarning, match="left out, since the run that saved it has not ended"):
            assert se.query(Path("states").glob("*.state"), by="country", window="1d") == before
        write("days/3.csv", day(3))
        assert_run_reads("days/3.csv")

    def test_a_first_run_leaves_nothing_to_query_and_fixes_no_setting(self):
        days(2)
        with pytest.raises(se.InputError, match="nowhere"):
            run(by="nowhere")
        with pytest.raises(se.StateError, match="no run has ended"):
            saved()
        assert_run_reads("days/0.csv", "days/1.csv")

    @pytest.mark.long
    def test_kills(self, folder):
        assert killing.main(folder, kills=3) == 3


def test_a_second_run_at_the_same_time_is_refused():
    class Second:
        def start(self, size):
            with pytest.raises(se.StateError, match="states is in use by another run"):
                run()
            self.size = size

        def advance(self, rows, size): ...

    days()
    job = se.Job("days", se.BinaryAccumulator(), **OPTIONS, save_each="states")
    assert job.run(progress=(second := Second())).state == fresh()
    assert second.size == sum(path.stat().st_size for path in Path("days").iterdir())


@pytest.mark.mostly_long
@pytest.mark.parametrize(
    "flags",
    [
        "--threshold 0.3",
        "--bucket-budget none",
        "--bucket-budget 8388608",
        "--by y",
        "--band p",
        "--cluster country",
        "--weight p",
        "--timezone Asia/Tokyo",
        "--naive-timezone Asia/Tokyo",
        "--step 12h",
        "--keep 9d",
        "--missing-value 0.5",
        "--encoding latin-1",
        "--missing error",
    ],
)
def test_changed_settings_are_refused_and_a_new_folder_helps(cli, flags):
    days(1)
    assert cli(*NIGHTLY).code == 0
    outcome = cli(*NIGHTLY, *flags.split())
    assert (outcome.code, outcome.out) == (1, "")
    assert all(words in outcome.err for words in ("other settings", "a new folder"))
    assert cli(*NIGHTLY[:-1], "new", *flags.split()).code == 0
    assert "Read no file" in cli(*NIGHTLY).err


def test_options_that_change_no_state_are_free(cli):
    days(2)
    assert cli(*NIGHTLY, "--by", "y", "--max-slices", "5").code == 0
    free = [
        "--max-slices",
        "9",
        "--threads",
        "1",
        "--confidence",
        "0.9",
        "--one-pass",
        "--allow",
        "total",
        "--top",
        "3",
    ]
    outcome = cli(*NIGHTLY[:2], "--by", "y", *NIGHTLY[2:], *free)
    assert (outcome.code, "Read no file" in outcome.err) == (0, True)


def test_a_limit_on_slices_can_be_raised_as_its_message_advises():
    for at, country in enumerate(["BR", "US", "DE"]):
        write(f"days/{at}.csv", day(at, countries=[country]))
    with pytest.raises(se.StreamevalError, match="raise max_slices"):
        run(max_slices=2)
    assert run(max_slices=3).state == saved() == fresh()


def test_each_unit_has_a_budget_and_a_summary_of_its_own():
    rows = [day(at, n=150_000, countries=range(50)) for at in range(2)]
    for at, own in enumerate(rows):
        write(f"days/{at}.parquet", own)
    found = run().state
    assert max(path.stat().st_size for path in Path("states").iterdir()) < 2e6
    assert found == sum(se.accumulate(own, se.BinaryAccumulator(bucket_budget=32_768), **OPTIONS) for own in rows)
    by_day = se.query("states", window="1d")
    assert by_day == fresh(by=None)
    low, high = by_day.compute().windows[1].result.auc_bounds
    assert low <= roc_auc_score(rows[1].y, rows[1].p) <= high < low + 1e-4
    assert run(accumulator=se.BinaryAccumulator(bucket_budget=2**23), save_each="larger").state == fresh()


def test_a_query_opens_only_the_states_of_its_days(monkeypatch):
    days(6)
    run()
    opened, read = [], storage.read
    monkeypatch.setattr(storage, "read", lambda *arguments: opened.append(arguments[2]) or read(*arguments))
    found = se.query("states", start="2026-03-01", end="2026-03-03")
    assert found == fresh(["days/2.csv", "days/3.csv"], by=None, time=None, window=None)
    assert len(opened) == 2


class TestDamage:
    @pytest.fixture(autouse=True)
    def state(self, folder):
        days(2)
        run()
        return next(Path("states").glob("days-1.csv.*"))

    def test_a_missing_state(self, state):
        state.unlink()
        for states in "states", "states/*.state":
            with pytest.raises(se.StateError, match="run the job"):
                se.query(states)
        assert_run_reads("days/1.csv")

    def test_a_damaged_state(self, state):
        state.write_bytes(state.read_bytes()[:-9])
        for action in run, saved:
            with pytest.raises(se.StateError, match=r"days-1\.csv.* is cut off.* delete it"):
                action()
        state.unlink()
        assert_run_reads("days/1.csv")

    @pytest.mark.parametrize("change", [{"units": []}, {"version": 2}, {"version": None}])
    def test_a_changed_manifest(self, change):
        manifest = Path("states", MANIFEST)
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
        for action in run, saved:
            with pytest.raises(se.StateError, match="newer release" if change.get("version") else "is damaged"):
                action()


def test_the_folder_of_version_1_still_opens_and_goes_on():
    """It has two days of values: 1 and 3 in BR and US, and then 8 in BR."""
    shutil.copytree(Path(__file__).parent.parent / "fixtures/save-each-1", "states")
    assert se.query("states", where={"country": "BR"}).compute().mean == 4.5
    assert se.query("states", start="2026-03-02").compute().mean == 8
    write("days/3.csv", pd.DataFrame({"t": ["2026-03-03"], "country": "US", "v": 4}))
    options = {"by": "country", "time": "t", "window": "1d", "save_each": "states", "removed": "keep"}
    assert se.evaluate("days", se.MeanAccumulator(), value="v", **options).overall.overall.mean == 4


class TestWhatCannotBeScoredAlone:
    @pytest.mark.parametrize(
        ("line", "code", "words"),
        [
            ("days --labels days --by-position --save-each states", 2, "in a join its labels may be in any other"),
            ("--sql select --save-each states", 2, "a query's rows may depend on every file"),
            ("days --exact --save-each states", 2, "sorts all rows together"),
            ("days --save-each s3://bucket/states", 2, "writes to a local folder"),
            ("days --removed keep", 2, "no effect without save_each"),
            ("days --save-each states --removed ignore", 2, "must be one of 'keep', 'drop'"),
            ("- --save-each states", 1, "standard input cannot"),
            ("days --save-each days/states", 1, "a folder outside the source"),
            ("days/* --save-each days/states", 1, "a folder outside the source"),
            ("days/*.csv --save-each days", 1, "name a new or empty one"),
        ],
    )
    def test_the_command(self, cli, line, code, words):
        days(1)
        outcome = cli("binary", *line.split(), "--prediction", "p", "--actual", "y")
        assert (outcome.code, words in outcome.err) == (code, True), outcome.err
        assert [path.name for path in Path().rglob("*")] == ["days", "0.csv"]

    @pytest.mark.parametrize("source", [day(0), [day(0)]])
    def test_frames(self, source):
        with pytest.raises(se.InputError, match="needs files"):
            run(source)

    def test_groups_that_span_files_in_one_run_or_in_two(self):
        def ranking(**options):
            return se.accumulate("days", se.RankingAccumulator(), prediction="p", actual="y", **options)

        write("days/0.csv", day(0).assign(user=np.arange(40) // 4))
        write("days/1.parquet", day(1).assign(user=10 + np.arange(40) // 4))
        assert ranking(group="user", save_each="states") == ranking(group="user")
        write("days/2.parquet", day(2).assign(user=[3] + [99] * 39))
        for states in "states", "new":
            with pytest.raises(se.InputError, match=r"rows in both days/0\.csv and days/2\.parquet"):
                ranking(group="user", save_each=states)
        assert ranking(group=["user", "t"], save_each="new") == ranking(group=["user", "t"])


@pytest.mark.parametrize(
    "line",
    [
        "regression --prediction p --actual y --html report.html",
        "forecast --level 0.5=p --actual y",
        "multiclass --prediction y --actual country",
        "multilabel --prediction p --actual y --name a --prediction p --actual y --name b --cluster country",
        "ranking --prediction p --actual y --group t",
        "mean --value p --quantile 0.5 --band p=0.5",
        "scores --prediction p --time t --window 2d --step 1d --keep 2d",
        "drift --prediction p --reference days/0.csv --by country",
    ],
    ids=lambda line: line.split()[0],
)
def test_every_command_is_incremental(cli, line):
    days()
    kind, *flags = line.split()
    expected = cli(kind, "days", *flags[: -2 if kind == "regression" else None], "--json").json
    for _ in range(2):
        assert cli(kind, "days", *flags, "--save-each", "states", "--json").json == expected
    assert "Read no file" in cli(kind, "days", *flags, "--save-each", "states").err
    assert kind == "drift" or cli("merge", "states", "--json").json == expected
