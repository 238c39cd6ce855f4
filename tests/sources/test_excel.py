"""Workbooks as people save them, written by openpyxl, xlwt and odfpy."""

import io
import sys
import zipfile
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
import xlwt

import streameval as se
from streameval.core.errors import DataWarning
from streameval.sources.names import UnknownColumnError
from tests.sources.reading import CSV, KEY, LABEL, ROWS, SCORE, binary, expected, piped, read, refusal, warnings_of

CLEAN = [("score", "label"), *ROWS]
NOTES = [("Made by the risk team",), ("score", "what the model said")]


def workbook_bytes(sheets, extension="xlsx"):
    sink = io.BytesIO()
    {"xlsx": _write_xlsx, "xlsm": _write_xlsx, "xls": _write_xls, "ods": _write_ods}[extension](sheets, sink)
    return sink.getvalue()


def _write_xlsx(sheets, sink):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(sink)


def _write_xls(sheets, sink):
    workbook = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name)
        for at, row in enumerate(rows):
            for column, value in enumerate(row):
                if value in ("#DIV/0!", "#N/A"):
                    sheet.row(at).set_cell_error(column, {"#DIV/0!": 7, "#N/A": 42}[value])
                elif value is not None:
                    style = xlwt.easyxf(num_format_str="yyyy-mm-dd" if isinstance(value, date) else "General")
                    sheet.write(at, column, value, style)
    workbook.save(sink)


def _write_ods(sheets, sink):
    with pd.ExcelWriter(sink, engine="odf") as writer:
        for name, rows in sheets.items():
            cells = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
            cells.to_excel(writer, sheet_name=name, header=False, index=False)


@pytest.fixture(params=["xlsx", "xls", "ods"])
def book(request, write):
    def book(rows=None, **sheets):
        return write(workbook_bytes(sheets or {"Scores": rows}, request.param), f"a.{request.param}")

    return book


UNTIDY = {
    "clean": CLEAN,
    "titles and blank rows": [(), ("Report",), ("score", 3), (), CLEAN[0], (), *ROWS[:2], (" ", None), *ROWS[2:]],
    "an empty first column": [(None, *row) for row in CLEAN],
    "spaces and case in names": [(" Score ", "LABEL"), *ROWS],
    "numbers as text": [CLEAN[0], ("0.25", "0"), (" 0.5 ", 1), (1.75, "1.0"), ("-2", 0)],
    "booleans": [CLEAN[0], (0.25, False), (0.5, True), (1.75, "TRUE"), (-2, 0)],
    "errors in another column": [("x", *CLEAN[0]), *(("#DIV/0!", *row) for row in ROWS)],
}


@pytest.mark.parametrize("case", UNTIDY)
def test_untidy_sheets_give_the_clean_result(book, case):
    path = book(UNTIDY[case])
    assert read(path) == ROWS
    assert binary(path, threads=2) == expected()


def test_no_digit_of_a_number_is_lost(book):
    numbers = [0.1234567890123456, 1e-12, 0.9999999999999999, 123456789012.5, 1e20, -3e-300]
    path = book([("score",), *((number,) for number in numbers), ("NA",), ("0.12345678901234568",), (True,)])
    assert read(path, [SCORE]) == [(number,) for number in (*numbers, None, 0.12345678901234568, 1)]


def test_missing_cells(book):
    path = book([("score", "label", "note"), ("#N/A", 1), (1, "#N/A"), ("n/a", "NA"), (None, None, "pending")])
    assert read(path) == [(None, 1), (1, None), (None, None), (None, None)]


@pytest.mark.parametrize("cell", ["high", "#DIV/0!", "50%", date(2024, 3, 1)])
def test_a_stray_cell_is_named_by_the_row_that_the_user_sees(book, cell):
    path = book([(), ("Report",), CLEAN[0], *ROWS * 300, (), (cell, 1)])
    refusal(path, f"{path.name}, sheet 'Scores', row 1,205, column 'score': '{cell}' is not a number")


def test_a_label_that_the_metric_refuses(book):
    refusal(book([(), *CLEAN, (), (0.5, 0.3)]), "sheet 'Scores', row 8, column 'label'")


def test_a_decimal_comma_applies_only_to_text(book):
    path = book([CLEAN[0], ("0,25", 0), (1.234, 1), ("1.234", 1)])
    refusal(path, "row 2", "--decimal ,")
    assert read(path, decimal=",") == [(0.25, 0), (1.234, 1), (1234, 1)]


def test_keys_are_spelt_as_from_any_other_source(book):
    keys = {
        7: "7",
        123456789012345: "123456789012345",
        0.1234567890123: "0.1234567890123",
        True: "true",
        "007": "007",
        "7.0": "7.0",
        "NA": "NA",
        "1234567890123456789": "1234567890123456789",
        date(2024, 3, 1): "2024-03-01",
        datetime(2024, 3, 2): "2024-03-02",
        datetime(2024, 3, 1, 9, 30, 5): "2024-03-01T09:30:05",
        "2024-03-01 00:00:00": "2024-03-01 00:00:00",
    }
    assert read(book([("key",), *((key,) for key in keys)]), [KEY]) == [(text,) for text in keys.values()]


def test_fractions_of_a_second_and_times_of_day(write):
    rows = [("key",), (datetime(2024, 3, 1, 9, 30, 5, 250_000),), (time(9, 30),)]
    assert read(write(workbook_bytes({"a": rows}), "a.xlsm"), [KEY]) == [("2024-03-01T09:30:05.250000",), ("09:30:00",)]


def test_dates_as_times(book):
    times = [date(2024, 3, 1), datetime(2024, 3, 1, 23, 59, 59), "2024-03-02T01:00:00Z", datetime(2024, 3, 4)]
    path = book([("score", "at"), *((1, at) for at in times)])
    total = se.accumulate(path, se.Windowed(se.MeanAccumulator(), size="1d"), value="score", time="at")
    clean = ["2024-03-01T00:00", "2024-03-01T23:59:59", "2024-03-02T01:00", "2024-03-04T00:00"]
    assert total == se.Windowed(se.MeanAccumulator(), size="1d").update([1] * 4, time=clean)


def test_an_id_that_the_spreadsheet_has_rounded_gets_a_warning(book):
    with pytest.warns(DataWarning, match="column 'key'.*15 digits"):
        read(book([("key",), (1234567890123456789,)]), [KEY])


def test_the_sheet_with_the_columns_is_taken(book):
    assert warnings_of(book(Notes=NOTES, Empty=[], Scores=CLEAN)) == (expected(), [])


def test_a_sheet_that_is_a_chart(write):
    workbook = openpyxl.load_workbook(io.BytesIO(workbook_bytes({"Scores": CLEAN})))
    workbook.create_chartsheet("Chart", 0).add_chart(openpyxl.chart.BarChart())
    workbook.save(path := write("", "a.xlsx"))
    assert read(path) == ROWS


def test_several_sheets_with_the_columns(book):
    path = book(Train=CLEAN[:2], Notes=NOTES, Test=[("Title",), ("score", "label", "x"), *ROWS])
    refusal(path, "'Train', 'Test'", "--sheet")
    assert read(path, sheet="test") == ROWS
    refusal(path, "no sheet 'Valid'", "'Train', 'Notes', 'Test'", sheet="Valid")
    refusal(path, "sheet 'Notes'", "no column 'label'", sheet="Notes")


def test_unknown_and_doubled_columns(book):
    with pytest.raises(UnknownColumnError, match=r"sheet 'Scores'.*'labels'.*Did you mean 'label'") as caught:
        binary(book(Notes=NOTES[:1], Scores=[("Title",), *CLEAN]), actual="labels")
    assert caught.value.name == "labels"
    refusal(book([("score", "label", "score"), (1, 1, 1)]), "'score' is doubled")
    refusal(book([]), "there is nothing in", "'Scores'")


def test_without_a_header_columns_count_from_the_first(book):
    path = book([(), *((None, *row) for row in ROWS)])
    refusal(path, "--no-header", prediction="2", actual="3")
    assert binary(path, prediction="2", actual="3", header=False) == expected()
    refusal(path, "no column '4'", prediction="2", actual="4", header=False)


def test_a_folder_serves_as_a_column(write):
    path = write(workbook_bytes({"Scores": CLEAN}), "key=a/part.xlsx")
    assert read(path, [SCORE, LABEL, KEY]) == [(*row, "a") for row in ROWS]


def test_another_name_or_a_pipe(book, write, tmp_path):
    content = book(CLEAN).read_bytes()
    refusal(write(content, "b.csv"), "use --format xlsx")
    assert read(write(content, "b.csv"), format="xlsx") == ROWS
    assert read(piped(tmp_path / "pipe", content), format="xlsx") == ROWS


def test_a_cut_off_workbook(book):
    path = book([CLEAN[0], *ROWS * 100])
    content = path.read_bytes()
    for part in range(5, 90):
        path.write_bytes(content[: len(content) * part // 100])
        refusal(path, path.name, "cut off")


def test_an_error_cell_that_the_library_does_not_know(write):
    path = write("", "a.xlsx")
    content = workbook_bytes({"Scores": CLEAN, "Drafts": [("#REF!",)]})
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(path, "w") as changed:
        for name in original.namelist():
            changed.writestr(name, original.read(name).replace(b"#REF!", b"#SPILL!"))
    refusal(path, "a cell holds '#SPILL!'", "--sheet")
    assert read(path, sheet="Scores") == ROWS


def test_text_under_the_name_of_a_workbook(write):
    refusal(write(CSV, "a.xlsx"), "use --format csv")
    refusal(write("<html><table><tr><td>score", "a.xls"), "HTML", "save it as .xlsx")


def test_a_missing_extra_gives_the_command(book, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(se.StreamevalError, match=r"pip install .*\[excel\]"):
        read(book(CLEAN))


@pytest.mark.parametrize("decimal", [None, ","])
def test_the_users_words_for_a_missing_value(book, decimal):
    path = book([CLEAN[0], ("?", 1), (-999.5, 1), ("#DIV/0!", 1), (0.5, -999.5), (0.5, "?")])
    rows = read(path, missing_values=["?", "-999.5", "#DIV/0!"], decimal=decimal)
    assert rows == [(None, 1)] * 3 + [(0.5, None)] * 2


def test_a_row_that_holds_the_numbers_of_the_columns_is_not_silently_a_header(book):
    refusal(book([(3, 4), (1, 2), (0.5, 1)]), "no column '1'", "--no-header", prediction="1", actual="2")
    _, [warning] = warnings_of(book([(1, 2), *ROWS]), prediction="1", actual="2")
    assert "row 1: this row is taken for the header" in warning


def test_ids_meet_those_of_text_and_a_column_comes_from_the_side_that_has_it(book, write):
    scores = [("id", "score"), *((12345678901 + at, score) for at, (score, _) in enumerate(ROWS))]
    path = book(Weights=[("weight", "and", "others")], Scores=scores)
    lines = (f"{12345678901 + at},{label},1\n" for at, (_, label) in enumerate(ROWS))
    labels = write("id,label,weight\n" + "".join(lines))
    total = binary(path, labels=labels, id="id", weight="weight").compute()
    assert (total.n, total.auc) == (4, 1)
