import csv
import io
import zipfile
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.tables import heading_key, limits, read_table, write_csv
from tests.tables.forms import workbook

CLEAN = "id,site,count\n007,Besançon,3\n008,Nîmes,4\n"
COLUMNS = [["007", "008"], ["Besançon", "Nîmes"], ["3", "4"]]


def read(data):
    data = data.encode() if isinstance(data, str) else data
    return read_table(data, lambda heading: heading_key(heading) in ("id", "site", "count"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n,,,\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.rstrip(),
        CLEAN + "(2 rows)\nPrinted on Monday,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Ward 4, March, all patients, by site\n\n" + CLEAN + "Printed on Monday\n",
        CLEAN.replace("008", "id,site,count\n008"),
        workbook(Notes=[["About"]], Data=[["Title"], [], *csv.reader(io.StringIO(CLEAN))]),
    ],
    ids=lambda _: "",
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    table = read(saved)
    assert [table.column(name) for name in ("ID", "Site", "count")] == COLUMNS
    assert table.faults == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("9,Lyon,3,5", "4 cells under 3"),
        ('9,"Lyon,3', "quotation mark"),
        ("9;Lyon;3", "not separated like"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_others(row, cause):
    table = read(CLEAN.replace("008", f"{row}\n008"))
    assert table.columns == COLUMNS
    assert table.row_numbers == [2, 4]
    (fault,) = table.faults
    assert fault.startswith("Row 3")
    assert cause in fault


def test_cells_with_line_breaks_stay_whole_throughout_a_long_table():
    table = read("id,site\n" + '1,"a\nb\nc"\n' * 700)
    assert table.columns[1] == ["a\nb\nc"] * 700


def test_a_short_last_row_without_a_line_end_is_read_and_marked():
    table = read(CLEAN + "009,Lyon")
    assert (table.columns[1][-1], table.unfinished_row, table.faults) == ("Lyon", 4, [])
    assert read(CLEAN + "009,Lyon\n").unfinished_row is None


@pytest.mark.parametrize("alone", ["009", "Patient 9", "009,,"])
def test_a_row_with_only_an_id_is_kept(alone):
    assert read(f"{CLEAN}{alone}\n").columns[0][2:] == [alone.strip(",")]


def test_sheets_with_the_same_headings_are_one_table_and_others_are_named():
    headings = ["id", "site", "count"]
    table = read(
        workbook(
            May=[headings, [1, date(2024, 5, 1), 1.234]],
            June=[headings, [2, "b", 2.5]],
            July=[headings[::-1], [3, "c", 3]],
        )
    )
    assert table.columns == [["1", "2"], ["2024-05-01", "b"], ["1.2340", "2.5"]]
    assert "July" in table.faults[0]


def test_two_different_columns_under_one_heading_are_refused():
    with pytest.raises(InputError, match="Two columns"):
        read("id,ID\n1,2\n").column("id")


def repacked(data, name, change):
    out = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        parts = {member: old.read(member) for member in old.namelist()}
        parts[name] = change(parts.get(name, b""))
        for member, content in parts.items():
            new.writestr(member, content)
    return out.getvalue()


SHEET = "xl/worksheets/sheet1.xml"


def test_a_workbook_with_one_far_cell_is_refused_before_it_is_laid_out():
    small = workbook(Data=[["id"], [1]])
    far = repacked(small, SHEET, lambda xml: xml.replace(b'r="A2"', b'r="XFD1048576"'))
    with pytest.raises(InputError, match="spans more than"):
        read(far)


def test_a_workbook_that_unpacks_hugely_is_refused(monkeypatch):
    monkeypatch.setattr("hemastream.tables.workbook.MAX_BYTES", 2**20)
    small = workbook(Data=[["id"], [1]])
    with pytest.raises(InputError, match="unpacks to more"):
        read(repacked(small, SHEET, lambda xml: xml + b" " * 2**21))

    long_text = b"<sst><si><t>" + b"x" * 30_000 + b"</t></si></sst>"
    uses = b'<row><c t="s"><v>0</v></c></row>' * 100 + b"</sheetData>"
    shared = repacked(small, "xl/sharedStrings.xml", lambda _: long_text)
    with pytest.raises(InputError, match="text unpacks"):
        read(repacked(shared, SHEET, lambda xml: xml.replace(b"</sheetData>", uses)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (b"a,b\n1,2\n", "expected column headings"),
        (workbook(Data=[["id"]])[:-200], "damaged or incomplete"),
        (b"\xd0\xcf\x11\xe0 and so on", "plain xlsx"),
        (b"id" + b"," * limits.MAX_COLUMNS, "columns"),
        (b"id,site\n" + b"1,2,3\n" * (limits.MAX_FAULTY_ROWS + 1), "rows are faulty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@given(st.text(st.characters(codec="utf-8", categories=["L", "N", "S"]), min_size=1))
def test_utf8_text_is_never_mistaken_for_another_encoding(text):
    assert read(f"id,site\n1,x{text.replace('|', '')}\n").columns[1] == [
        f"x{text.replace('|', '')}"
    ]


def test_written_text_cannot_become_a_formula_and_numbers_stay_numbers():
    out = io.StringIO(newline="")
    write_csv(out, ["=id", "n"], [[" @SUM(A1)", -1.5], ["a;=1", float("nan")]])
    assert out.getvalue().splitlines() == ['"\'=id","n"', '"\' @SUM(A1)",-1.5', '"a;=1",""']
