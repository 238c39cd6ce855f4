"""Tables whose every cell is readable, but whose rows are not what they seem. Each has its innocent near miss."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

import streameval as se
from streameval.sources.formats import blocks
from tests.sources.reading import CSV, ROWS, binary, expected, refusal

PAIR = {"prediction": "p", "actual": "y"}


@pytest.fixture(params=["csv", "xlsx"])
def table(request, tmp_path):
    def saved(rows):
        path = tmp_path / f"rows.{request.param}"
        if request.param == "csv":
            path.write_text("".join(",".join("" if x is None else str(x) for x in row) + "\n" for row in rows))
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        return path

    return saved


def regression(source, **options):
    return se.evaluate(source, se.RegressionAccumulator(), **PAIR, **options)


def multiclass(source, classes=None, **options):
    return se.evaluate(source, se.MulticlassAccumulator(classes=classes), **PAIR, **options)


@pytest.mark.parametrize(
    ("score", "above", "below"),
    [
        (regression, ("a", 1, 2), [("b", 3, 5), ("c", 4, 4)]),
        (regression, (None, 1.5, 2), [("b", 3, 5), ("c", 4, 4)]),
        (regression, ("a", 1, 2), [(7, 3, 5), (8, 4, 4)]),
        (multiclass, (7, "ant", "ant"), [(8, "cat", "cat"), (9, "dog", "dog")]),
        (multiclass, (7, "cat", "dog"), [(8, "cat", "cat"), (9, "dog", "dog")]),
    ],
)
def test_a_row_above_the_header(table, score, above, below):
    path = table([("Title",), above, ("id", "p", "y"), *below])
    with pytest.raises(se.InputError, match=r"(line|row) 2: this looks like a row.*--allow titles"):
        score(path)
    assert score(path, allow="titles").n == 2
    assert score(table([("id", "p", "y"), above, *below])).n == 3


@pytest.mark.parametrize("title", [("Year", 2024), ("Run", 1, "of 2"), ("From", "May", 2024), (2024,), (1, None, None)])
def test_a_title_with_numbers_is_no_row(table, title):
    assert regression(table([title, ("id", "p", "y"), (1, 3, 5), (2, 4, 4)])).mae == 1


def test_a_header_that_was_sorted_to_the_end(table):
    with pytest.raises(se.InputError, match="1: this looks like a row"):
        regression(table([(1, 2), (3, 4), ("p", "y")]))


def test_a_title_above_one_column_of_numbers_is_no_row(table, cli):
    assert cli("mean", table([("Year", 2024), ("id", "v"), (1, 3)]), "--value", "v", "--json").json["sum"] == 3
    assert "looks like a row" in cli("mean", table([(2, 2024), ("id", "v"), (1, 3)]), "--value", "v").err


def test_a_title_above_classes_is_no_row(table):
    assert multiclass(table([("Model", "forest"), ("p", "y"), ("cat", "cat"), ("dog", "cat")])).accuracy == 0.5


@pytest.mark.parametrize("block", [48, 1 << 20])
@pytest.mark.parametrize(
    ("part", "options"),
    [
        (CSV, {}),
        ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
        (CSV.replace("\n", "\r"), {}),
        (CSV.replace(",", ";").replace(".", ","), {}),
        (CSV.replace("score,label", '"score","label"'), {}),
        (CSV.replace(",", "  "), {"delimiter": "whitespace"}),
    ],
)
def test_a_header_that_cat_repeats_above_numbers_is_no_row(write, monkeypatch, block, part, options):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    assert binary(write(part * 3), **options) == expected(ROWS * 3)


def test_lines_keep_their_numbers_after_a_repeated_header(write):
    refusal(write(CSV * 2 + "high,1\n"), "line 11", "'high'")
    refusal(write(CSV + "label,score\n1,0.5\n"), "line 6", "'label' is not a number")


def test_a_header_of_numbers_that_comes_again(write):
    def scored(text, **options):
        return se.evaluate(write(text), se.RegressionAccumulator(), prediction="0", actual="1", **options)

    assert scored(",0,1\n0,3,5\n" * 2).n == scored("id,0,1\n7,3,5\n" * 2).n == 2
    with pytest.raises(se.InputError, match=r"line 3: this line may be a row, or the header again.*numeric-header"):
        scored("0,1\n1,1\n0,1\n")
    assert scored("0,1\n1,1\n0,1\n", allow="numeric-header").mae == scored("0,1\n1,1\n10,11\n").mae == 0.5


def test_a_header_of_two_lines_that_comes_again(write):
    part = 'score,"a\nnote",label\n0.5,x,1\n'
    assert binary(write(part * 3)) == expected([(0.5, 1)] * 3)
    refusal(write(part * 3 + "high,x,1\n"), "line 10", "'high'")


def test_a_header_that_is_repeated_in_a_column_of_ids_is_no_class(write):
    assert multiclass(write("id,p,y\n1,cat,cat\n" * 2)).n == 2


@pytest.mark.parametrize("again", [("p", "y"), ("y", "p"), ("\ufeffP", "Y")])
def test_a_header_that_is_repeated_among_classes(table, again):
    with pytest.raises(se.InputError, match=r"(line|row) 3: this row repeats the header.*--class"):
        multiclass(table([("p", "y"), ("cat", "cat"), again, ("dog", "dog")]))


def test_classes_that_have_the_names_of_the_columns(table):
    assert multiclass(table([("p", "y"), ("p", "a"), ("a", "y"), ("a", "a")])).n == 3
    assert multiclass(table([("p", "y"), ("p", "y"), ("a", "a")]), classes=["a", "p", "y"]).accuracy == 0.5


def sales(count):
    return np.random.default_rng(count).uniform(50, 150, (count, 2))


def with_last(values, last, *notes):
    return [("shop", "p", "y"), *(("x", *row) for row in values.tolist()), ("Total", *map(float, last)), *notes]


TOTALS = {
    "exact": (sales(10), sales(10).sum(axis=0)),
    "of the values before they were rounded": (sales(200).round(), sales(200).sum(axis=0).round()),
    "rounded itself": (sales(200).round(2), sales(200).sum(axis=0).round()),
    "to six digits": (sales(200) / 7, [f"{total:g}" for total in sales(200).sum(axis=0) / 7]),
    "of both signs": (sales(30).round(2) - 100, (sales(30).round(2) - 100).sum(axis=0).round(2)),
    "of negative values": (-sales(30), -sales(30).sum(axis=0)),
}


@pytest.mark.parametrize("case", TOTALS)
def test_a_last_row_that_is_the_total(table, case):
    values, last = TOTALS[case]
    path = table(with_last(values, last, ("Source: sales", None, None)))
    with pytest.raises(se.InputError, match=rf"(line|row) {len(values) + 2}: this row is the total.*--allow total"):
        regression(path)
    assert regression(path, allow=["total"]).n == len(values) + 1


NO_TOTALS = {
    "nine rows": (sales(9), sales(9).sum(axis=0)),
    "nine rows and zeros": (np.vstack([sales(9), np.zeros((20, 2))]), sales(9).sum(axis=0)),
    "zeros": (np.zeros((20, 2)), [0, 0]),
    "one column": (sales(20), [sales(20)[:, 0].sum(), 100]),
    "a large row": (sales(20), 1.01 * sales(20).sum(axis=0)),
    "small steps that cancel": (np.array([[1, 1], [-1, -1]] * 10 + [[1, 1]]), [1, 1]),
}


@pytest.mark.parametrize("case", NO_TOTALS)
def test_a_last_row_that_is_no_total(table, case):
    values, last = NO_TOTALS[case]
    assert regression(table(with_last(values, last))).n == len(values) + 1


@pytest.mark.parametrize("threads", [1, 3])
def test_a_total_is_found_across_blocks_and_in_each_file(write, small_blocks, threads):
    text = "".join(",".join(map(str, row)) + "\n" for row in with_last(sales(300), sales(300).sum(axis=0)))
    paths = [write(gzip.compress(text.encode()), "a.csv.gz"), write("p,y\n1,2\n", "b.csv")]
    with pytest.raises(se.InputError, match=r"a\.csv\.gz, line 302: this row is the total"):
        regression(paths, threads=threads)


def test_a_total_on_top_or_before_an_average(table):
    header, *rows, total = with_last(sales(20), sales(20).sum(axis=0))
    with pytest.raises(se.InputError, match=" 2: this row is the total"):
        regression(table([header, total, *rows]))
    with pytest.raises(se.InputError, match=" 22: this row is the total"):
        regression(table([header, *rows, total, ("Average", *sales(20).mean(axis=0).tolist())]))


def test_the_total_of_a_table_that_cat_has_joined_to_others(write):
    text = "".join(",".join(map(str, row)) + "\n" for row in with_last(sales(20), sales(20).sum(axis=0)))
    with pytest.raises(se.InputError, match="line 24: this row is the total"):
        regression(write("shop,p,y\nx,1,2\n" + text * 2))


def test_a_row_that_only_sums_the_rows_near_it_is_no_total(write, monkeypatch):
    """Among the thousands of blocks of a large file, some end in such a row by chance."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 128)
    ones, near_total = "1.0,1.0\n", "15.,15.\n"
    text = "p,y    \n" + ones * 15 + (ones * 15 + near_total) + ones * 40
    assert regression(write(text), threads=1).n == 71


def test_a_total_of_a_mean_whatever_its_weight(table, cli):
    rows = [("v", "w"), *[(3, 2)] * 10, (30, 1)]
    assert "--allow total" in cli("mean", table(rows), "--value", "v", "--weight", "w").err
    assert cli("mean", table(rows), "--value", "v", "--allow", "total", "--json").json["sum"] == 60


def test_no_total_is_looked_for_in_parquet(tmp_path):
    pd.DataFrame([*sales(20), sales(20).sum(axis=0)], columns=["p", "y"]).to_parquet(tmp_path / "a.parquet")
    assert regression(tmp_path / "a.parquet").n == 21


@pytest.mark.parametrize(("na", "code"), [("NA", "EU"), ("NA", "EMEA"), ("na", "en"), ("Na", "Cl")])
def test_na_among_short_codes(table, na, code):
    path = table([("p", "y"), (code, code), (code, na), (na, na), (code, None)])
    with pytest.raises(se.InputError, match=f"'{na}' may be a missing value, or a class like '{code}'") as caught:
        multiclass(path)
    assert f"--missing-value {na}" in str(caught.value)
    assert multiclass(path, classes=[na, code]).accuracy == 2 / 3
    assert multiclass(path, missing_values=[na]).n == 1


def test_na_and_the_codes_in_different_files(write):
    with pytest.raises(se.InputError, match="a class like 'EU'"):
        multiclass([write("p,y\nNA,NA\n", "a.csv"), write("p,y\nEU,EU\n", "b.csv")])


def test_a_folder_that_is_named_na_gives_that_class(write, tmp_path):
    write("p\nEU\n", "y=NA/a.csv")
    write("p\nEU\n", "y=EU/a.csv")
    assert multiclass(tmp_path).accuracy == 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("word", "missing"), [("cat", "NA"), ("no", "NA"), (1, "NA"), ("EU", "null"), ("EU", "N/A")])
def test_a_missing_value_that_is_unlike_the_classes(table, word, missing):
    result = multiclass(table([("p", "y"), (word, word), (word, missing), (word, "NULL")]))
    assert (result.n, result.skipped, len(result.classes)) == (1, 2, 1)


def test_what_may_be_allowed_is_checked(write):
    refusal(write(CSV), "allow must be one of", "'total'", allow="totals")
