"""Workbooks as people save them, written by openpyxl, XlsxWriter, xlwt and odfpy."""

import io
import re
import subprocess
import sys
import zipfile
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

import streameval as se
from streameval.sources.names import UnknownColumnError
from tests.sources.reading import CSV, KEY, LABEL, ROWS, SCORE, binary, expected, piped, read, refusal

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


def edited(content, pattern, replacement):
    """The archive with this change to its XML."""
    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(sink, "w") as changed:
        assert any(re.search(pattern, original.read(name)) for name in original.namelist())
        for name in original.namelist():
            changed.writestr(name, re.sub(pattern, replacement, original.read(name)))
    return sink.getvalue()


def ods_bytes(**sheets):
    """A row is a list of cells, or a number of blank rows. A cell is a value, or a dict of its attributes."""
    document, sink = OpenDocumentSpreadsheet(), io.BytesIO()
    for name, rows in sheets.items():
        document.spreadsheet.addElement(table := Table(name=name))
        for cells in rows:
            table.addElement(row := TableRow(numberrowsrepeated=cells if isinstance(cells, int) else 1))
            for cell in [{}] if isinstance(cells, int) else cells:
                row.addElement(_ods_cell(cell))
    document.write(sink)
    return sink.getvalue()


def _ods_cell(cell):
    if isinstance(cell, str):
        cell = {"valuetype": "string", "text": cell}
    attributes = dict(cell) if isinstance(cell, dict) else {"valuetype": "float", "value": cell}
    text = attributes.pop("text", None)
    element = TableCell(**attributes)
    if text is not None:
        element.addElement(P(text=text))
    return element


def xlsxwriter_bytes(rows, change=lambda workbook, sheet: None):
    with xlsxwriter.Workbook(sink := io.BytesIO(), {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Scores")
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        change(workbook, sheet)
    return sink.getvalue()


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


@pytest.mark.mostly_long
@pytest.mark.parametrize("cell", ["high", "#DIV/0!", "50%", date(2024, 3, 1)])
def test_a_stray_cell_is_named_by_the_row_that_the_user_sees(book, cell):
    path = book([(), ("Report",), CLEAN[0], *ROWS * 300, (), (cell, 1)])
    refusal(path, f"{path.name}, sheet 'Scores', row 1,205, column 'score': '{cell}' is not a number")


def test_a_label_that_the_metric_refuses(book):
    refusal(book([(), *CLEAN, (), (0.5, 0.3)]), "sheet 'Scores', row 8, column 'label'")


def test_a_decimal_comma_applies_only_to_text(book):
    path = book([CLEAN[0], ("0,25", 0), (1.234, 1), ("1.234", 1)])
    refusal(path, "row 2", "--decimal ,")
    assert binary(path, decimal=",") == expected([(0.25, 0), (1.234, 1), (1234, 1)])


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


@pytest.mark.parametrize("ids", [(7, 1234567890123456789), (7, 4111111111111110), (1234567890123457, 2**53 + 1)])
def test_an_id_that_may_have_lost_digits_is_refused(book, ids):
    with pytest.raises(se.InputError, match=r"row 3, column 'key'.*15 digits.*as text"):
        read(book([("key",), *((each,) for each in ids)]), [KEY])
    assert read(book([("key",), *((str(each),) for each in ids)]), [KEY]) == [(str(each),) for each in ids]


def test_long_numbers_that_have_lost_nothing_or_are_no_ids(book):
    path = book([(1e18,), ("key", "score", "unused"), (4111111111111110, 1e18, 1e18), (4111111111111111, 1, 1)])
    assert read(path, [KEY, SCORE]) == [("4111111111111110", 1e18), ("4111111111111111", 1)]


@pytest.mark.parametrize(("unit", "per_second"), [("us", 10**6), ("ns", 10**9)])
def test_a_count_of_small_units_may_be_the_time(book, unit, per_second):
    path = book([("score", "at"), (1, 1_709_285_400 * per_second)])
    total = se.accumulate(path, se.Windowed(se.MeanAccumulator(), size="1m"), value="score", time="at", time_unit=unit)
    assert total == se.Windowed(se.MeanAccumulator(), size="1m").update([1], time=["2024-03-01T09:30:00Z"])


@pytest.mark.parametrize("shown", ["[h]:mm", "[h]:mm:ss", "[mm]:ss.0", "mm:ss"])
def test_a_duration_is_its_stored_number(write, shown):
    days = [1.5, 0.1234567890123, 0, -0.25, 40_000.5]

    def fill(workbook, sheet):
        sheet.write_column("A2", days, workbook.add_format({"num_format": {"mm:ss": 45}.get(shown, shown)}))

    assert read(write(xlsxwriter_bytes([["score"]], fill), "a.xlsx"), [SCORE]) == [(each,) for each in days]


def test_durations_in_the_other_formats_and_times_of_day_as_numbers(write):
    days = [(36.5 / 24,), (0.375,), (-0.25,), (0.5 / 86_400,)]
    stored = ["PT36H30M00S", "PT09H00M00S", "-PT6H", "P0DT0.5S"]
    ods = ods_bytes(Scores=[["score"], *([{"valuetype": "time", "timevalue": each}] for each in stored)])
    assert read(write(ods, "a.ods"), [SCORE]) == days
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Scores")
    for at, (value,) in enumerate([("score",), *days]):
        sheet.write(at, 0, value, xlwt.easyxf(num_format_str="[h]:mm"))
    workbook.save(path := write("", "a.xls"))
    assert read(path, [SCORE]) == days
    assert read(write(workbook_bytes({"a": [("score",), (time(9),)]}), "a.xlsx"), [SCORE]) == [(0.375,)]


def with_stray_cell(extension, row, column):
    """Rows and columns count from 1."""
    if extension == "ods":
        return ods_bytes(Scores=[*CLEAN, row - len(CLEAN) - 1, [{"numbercolumnsrepeated": column - 1}, "x"]])
    return xlsxwriter_bytes(CLEAN, lambda _, sheet: sheet.write(row - 1, column - 1, "x"))


def run_in_2_gb(paths):
    """A line for each file: its number of scored rows, or why it is refused."""
    code = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        import streameval as se
        for path in sys.argv[1:]:
            try:
                total = se.accumulate(path, se.BinaryAccumulator(), prediction="score", actual="label", threads=1)
                print(total.compute().n)
            except se.InputError as error:
                print(error)
    """
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_DATA")
def test_a_stray_cell_far_out_is_named_without_filling_the_memory(write):
    far = {"XFD1048576": (1_048_576, 16_384), "ZZ100000": (100_000, 702)}
    files = {f"{cell}.{kind}": with_stray_cell(kind, *far[cell]) for cell in far for kind in ("xlsx", "ods")}
    files["ZZ100000.undeclared.xlsx"] = edited(files["ZZ100000.xlsx"], rb"<dimension[^>]*>", b"")
    files["ZZ100000.understated.xlsx"] = edited(files["ZZ100000.xlsx"], b"A1:ZZ100000", b"A1:B5")
    files["ZZ100000.prefixed.xlsx"] = edited(files["ZZ100000.xlsx"], *PREFIXED)
    files["ZZ100000.reordered.xlsx"] = edited(files["ZZ100000.xlsx"], rb'<c (r="\w+") (t="s")', rb"<c \2 \1")
    lines = run_in_2_gb([write(content, name) for name, content in files.items()])
    for name, line in zip(files, lines, strict=True):
        assert f"sheet 'Scores': its cells span A1:{name.partition('.')[0]}," in line


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_DATA")
def test_the_last_cell_of_an_xls_sheet_fits_in_the_memory(write):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Scores")
    for at, row in enumerate(CLEAN):
        for column, value in enumerate(row):
            sheet.write(at, column, value)
    sheet.write(65_535, 255, "x")
    workbook.save(path := write("", "a.xls"))
    assert run_in_2_gb([path]) == ["4"]


def test_a_stray_cell_on_another_sheet(write):
    content = xlsxwriter_bytes(CLEAN, lambda workbook, _: workbook.add_worksheet("R&D").write("CW100000", "x"))
    refusal(path := write(content, "a.xlsx"), "sheet 'R&D'", "column CW or row 100,000")
    assert binary(path, sheet="Scores") == expected()
    content = ods_bytes(**{"Scores": CLEAN, "R&D": [99_999, [{"numbercolumnsrepeated": 100}, "x"]]})
    refusal(write(content, "a.ods"), "sheet 'R&D'", "column CW or row 100,000", sheet="Scores")


def test_far_cells_that_are_only_formatted_or_declared_or_not_so_far(write):
    bold = xlsxwriter_bytes(CLEAN, lambda book, sheet: sheet.write("CW100000", None, book.add_format({"bold": True})))
    files = {
        "formatted.xlsx": bold,
        "formatted, with an end tag.xlsx": edited(bold, rb'(<c r="CW100000"[^>]*)/>', rb"\1></c>"),
        "overstated.xlsx": edited(xlsxwriter_bytes(CLEAN), b"A1:B5", b"A1:XFD1048576"),
        "padded.ods": ods_bytes(Scores=[*([*row, {"numbercolumnsrepeated": 16_382}] for row in CLEAN), 1_048_571]),
        "near.xlsx": with_stray_cell("xlsx", 1000, 100),
        "near.ods": with_stray_cell("ods", 1000, 100),
    }
    for name, content in files.items():
        assert binary(write(content, name)).compute().n == 4


def test_a_large_sheet_may_have_a_note_beside_it(write, monkeypatch):
    monkeypatch.setattr("streameval.sources.formats.excel.workbook._MAX_CELLS", 10)
    assert binary(write(xlsxwriter_bytes(CLEAN, lambda _, sheet: sheet.write("Z1", "note")), "a.xlsx")) == expected()


FORMULAS = [("raw", *CLEAN[0]), *((score, f"=A{at}", label) for at, (score, label) in enumerate(ROWS, 2))]
PREFIXED = rb"<(/?)(worksheet|sheetData|row|c|f|v)\b(?: xmlns=(\S+))?", lambda tag: _with_prefix(*tag.groups())
NO_ADDRESSES = rb'(<c|<row) r="\w+"', rb"\1"


def _with_prefix(slash, name, namespace):
    return b"<%sx:%s" % (slash, name) + (b" xmlns=%s xmlns:x=%s" % (namespace, namespace) if namespace else b"")


def _xls_formulas():
    rows = [[xlwt.Formula(cell[1:]) if str(cell).startswith("=") else cell for cell in row] for row in FORMULAS]
    return workbook_bytes({"Notes": NOTES, "Scores": rows}, "xls")


UNCALCULATED = {
    "XlsxWriter.xlsx": lambda: xlsxwriter_bytes(FORMULAS),
    "manual.xlsx": lambda: xlsxwriter_bytes(FORMULAS, lambda workbook, _: workbook.set_calc_mode("manual")),
    "array.xlsx": lambda: xlsxwriter_bytes(FORMULAS, lambda _, sheet: sheet.write_array_formula("B2:B5", "=A2:A5")),
    "prefixed.xlsx": lambda: edited(xlsxwriter_bytes(FORMULAS), *PREFIXED),
    "no addresses.xlsx": lambda: edited(xlsxwriter_bytes(FORMULAS), *NO_ADDRESSES),
    "openpyxl.xlsx": lambda: workbook_bytes({"Notes": NOTES, "Scores": FORMULAS}),
    "one among values.xlsx": lambda: workbook_bytes({"Scores": [*FORMULAS[:2], *((a, a, b) for a, b in ROWS[1:])]}),
    "no value tag.xlsx": lambda: edited(xlsxwriter_bytes(FORMULAS), rb"><f>(\w+)</f><v>0</v>", rb' t="str"><f>\1</f>'),
    "xlwt.xls": _xls_formulas,
    "odfpy.ods": lambda: ods_bytes(Scores=[FORMULAS[0], *([a, {"formula": "of:=1"}, b] for a, b in ROWS)]),
}


@pytest.mark.parametrize("name", UNCALCULATED)
def test_formulas_that_were_never_calculated_are_refused_only_if_used(write, name):
    path = write(UNCALCULATED[name](), name)
    refusal(path, "sheet 'Scores', column 'score': the formula in B2 was never calculated")
    assert binary(path, prediction="raw") == expected()


def test_an_array_formula_that_reaches_into_a_used_column(write):
    content = xlsxwriter_bytes(FORMULAS[:1], lambda _, sheet: sheet.write_array_formula("A2:C5", "=D2:F5"))
    refusal(write(content, "a.xlsx"), "never calculated")


def test_formulas_whose_results_are_truly_zero_or_empty(write):
    zeros, blanks = [(0, label) for _, label in ROWS], [(None, label) for _, label in ROWS]
    # As Excel and LibreOffice save them.
    saved = edited(xlsxwriter_bytes(FORMULAS), rb"<calcPr[^>]*>", b'<calcPr calcId="191029"/>')
    assert binary(write(saved, "a.xlsx")) == expected(zeros)
    assert read(write(edited(saved, rb"><f>(\w+)</f><v>0", rb' t="str"><f>\1</f><v>'), "a.xlsx")) == blanks
    assert read(write(_xls_formulas() + "\x05SummaryInformation".encode("utf-16-le").ljust(512), "a.xls")) == blanks
    results = {"valuetype": "float", "value": 0, "text": "0"}, {"text": ""}
    ods = ods_bytes(Scores=[CLEAN[0], *([{"formula": "of:=1", **result}, 1] for result in results)])
    assert read(write(ods, "a.ods")) == [(0, 1), (None, 1)]


def test_formulas_whose_results_a_script_supplied_or_that_are_above_the_header(write):
    def supply(_, sheet):
        for at, score in enumerate([0, 0.5, 0, 0], 1):
            sheet.write_formula(at, 1, "=1", None, score)

    assert read(write(xlsxwriter_bytes(FORMULAS, supply), "a.xlsx"), [SCORE]) == [(0,), (0.5,), (0,), (0,)]
    assert binary(write(workbook_bytes({"Scores": [("=TODAY()",), *CLEAN]}), "a.xlsx")) == expected()


def test_the_sheet_with_the_columns_is_taken(book):
    assert binary(book(Notes=NOTES, Empty=[], Scores=CLEAN)) == expected()


def test_a_sheet_that_is_a_chart(write):
    workbook = openpyxl.load_workbook(io.BytesIO(workbook_bytes({"Scores": CLEAN})))
    workbook.create_chartsheet("Chart", 0).add_chart(openpyxl.chart.BarChart())
    workbook.save(path := write("", "a.xlsx"))
    assert binary(path) == expected()


def test_several_sheets_with_the_columns(book):
    path = book(Train=CLEAN[:2], Notes=NOTES, Test=[("Title",), ("score", "label", "x"), *ROWS])
    refusal(path, "'Train', 'Test'", "--sheet")
    assert binary(path, sheet="test") == expected()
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
    assert binary(write(content, "b.csv"), format="xlsx") == expected()
    assert binary(piped(tmp_path / "pipe", content), format="xlsx") == expected()


def test_a_cut_off_workbook(book):
    path = book([CLEAN[0], *ROWS * 100])
    content = path.read_bytes()
    for part in range(5, 90):
        path.write_bytes(content[: len(content) * part // 100])
        refusal(path, path.name, "cut off")


def test_an_error_cell_that_the_library_does_not_know(write):
    path = write(edited(workbook_bytes({"Scores": CLEAN, "Drafts": [("#REF!",)]}), b"#REF!", b"#SPILL!"), "a.xlsx")
    refusal(path, "a cell holds '#SPILL!'", "--sheet")
    assert binary(path, sheet="Scores") == expected()


def test_text_under_the_name_of_a_workbook(write):
    refusal(path := write(CSV, "a.xlsx"), "use --format csv")
    assert binary(path, format="csv") == expected()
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
    refusal(path := book([(2, 1), *ROWS]), "row 1: these numbers", "--no-header", prediction="2", actual="1")
    assert binary(path, prediction="2", actual="1", allow="numeric-header") == expected()
    assert binary(path, prediction="1", actual="2", header=False).compute().n == 5
    assert binary(book([(2, "y"), *ROWS]), prediction="2", actual="y") == expected()


@pytest.mark.parametrize("names", [(0, 1), (2023, 2024), (1, 3)])
def test_a_header_of_numbers_that_cannot_be_positions(book, names):
    assert binary(book([names, *ROWS]), prediction=str(names[0]), actual=str(names[1])) == expected()


def test_ids_meet_those_of_text_and_a_column_comes_from_the_side_that_has_it(book, write):
    scores = [("id", "score"), *((12345678901 + at, score) for at, (score, _) in enumerate(ROWS))]
    path = book(Weights=[("weight", "and", "others")], Scores=scores)
    lines = (f"{12345678901 + at},{label},1\n" for at, (_, label) in enumerate(ROWS))
    labels = write("id,label,weight\n" + "".join(lines))
    total = binary(path, labels=labels, id="id", weight="weight").compute()
    assert (total.n, total.auc) == (4, 1)
